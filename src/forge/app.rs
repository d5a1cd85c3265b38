//! A GitHub App, which makes itself a token that lasts an hour.

use std::{path::Path, sync::Arc};

use anyhow::Context;
use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;
use reqwest::Method;
use rustls::{
    SignatureScheme,
    pki_types::{PrivateKeyDer, pem::PemObject},
    sign::Signer,
};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};
use url::Url;

use super::{Config, Error, api::Result, http::Http, model::Identified};
use crate::base::http_client::cryptography;

/// A push may take ten minutes.
const RENEWED_EARLY_BY: SignedDuration = SignedDuration::from_mins(15);

pub struct App {
    id: u64,
    signer: Arc<dyn Signer>,
    token: Mutex<Option<Token>>,
}

#[derive(Clone, Deserialize)]
struct Token {
    token: String,
    expires_at: Timestamp,
}

impl App {
    pub fn read(config: &Config, folder: &Path) -> anyhow::Result<Self> {
        let file = folder.join(
            config
                .private_key_file
                .as_ref()
                .context("it has no token")?,
        );
        let pem =
            std::fs::read(&file).with_context(|| format!("cannot read {}", file.display()))?;
        let key = PrivateKeyDer::from_pem_slice(&pem)
            .ok()
            .and_then(|it| cryptography().key_provider.load_private_key(it).ok());
        let signer = key.and_then(|it| it.choose_scheme(&[SignatureScheme::RSA_PKCS1_SHA256]));
        let signer = signer.with_context(|| {
            format!(
                "{} is no RSA key in PEM, as GitHub gives it",
                file.display()
            )
        })?;
        Ok(Self {
            id: config.app_id.unwrap_or_default(),
            signer: signer.into(),
            token: Mutex::default(),
        })
    }

    /// For this one repository.
    pub async fn token(&self, http: &Http) -> Result<String> {
        if let Some(known) = self
            .token
            .lock()
            .clone()
            .filter(|it| http.now() + RENEWED_EARLY_BY < it.expires_at)
        {
            return Ok(known.token);
        }
        let Identified { id } = self
            .call(http, Method::GET, http.own("installation", &[]), None)
            .await?;
        let url = http.url(&["app", "installations", &id.to_string(), "access_tokens"]);
        let only = json!({ "repositories": [http.config.repository.rsplit('/').next()] });
        let made: Token = self.call(http, Method::POST, url, Some(only)).await?;
        Ok(self.token.lock().insert(made).token.clone())
    }

    pub fn forget_token(&self) {
        *self.token.lock() = None;
    }

    pub async fn login(&self, http: &Http) -> Result<String> {
        let app: Value = self
            .call(http, Method::GET, http.url(&["app"]), None)
            .await?;
        Ok(format!("{}[bot]", app["slug"].as_str().unwrap_or_default()))
    }

    /// As the App itself, with a JSON Web Token.
    async fn call<T: DeserializeOwned>(
        &self,
        http: &Http,
        method: Method,
        url: Url,
        body: Option<Value>,
    ) -> Result<T> {
        // GitHub allows ten minutes, and advises a start in the past.
        let now = http.now().as_second();
        let parts = [
            json!({ "alg": "RS256", "typ": "JWT" }),
            json!({ "iat": now - 60, "exp": now + 480, "iss": self.id }),
        ];
        let signed = parts
            .map(|it| URL_SAFE_NO_PAD.encode(it.to_string()))
            .join(".");
        let signature = self
            .signer
            .sign(signed.as_bytes())
            .map_err(|error| Error::Unavailable(error.to_string()))?;
        let result = http
            .call_with(
                &format!("{signed}.{}", URL_SAFE_NO_PAD.encode(signature)),
                method,
                url,
                body,
            )
            .await;
        result.map_err(|error| {
            Error::Unavailable(format!(
                "the App gets no token, and may not be installed on the repository: {error}"
            ))
        })
    }
}
