//! What onit and its pods know each other by. It is beside the journal, so that it lasts through a
//! restart, and so that an onit on a copy of the journal leaves these pods alone.

use std::{fs, io::ErrorKind, path::Path, sync::Arc};

use anyhow::Context;
use base64::{Engine, engine::general_purpose::STANDARD};
use hmac::{Hmac, KeyInit, Mac};
use onit_actors::{journal::sibling, model::AttemptId};
use rustls::{ServerConfig, pki_types::PrivatePkcs8KeyDer, version::TLS13};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use tokio_rustls::TlsAcceptor;

use super::api;
use crate::base::{http_client, secret_file};

/// Both are DER, in base64.
#[derive(Serialize, Deserialize)]
pub struct Identity {
    pub certificate: String,
    key: String,
}

impl Identity {
    pub fn new() -> anyhow::Result<Self> {
        let (certificate, key) = api::new_certificate()?;
        Ok(Self {
            certificate: STANDARD.encode(certificate),
            key: STANDARD.encode(key),
        })
    }

    pub fn of_journal(journal: &Path) -> anyhow::Result<Self> {
        let file = sibling(journal, "pod-key");
        let read = match fs::read(&file) {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                let identity = Self::new()?;
                return secret_file::write_whole(&file, &serde_json::to_vec(&identity)?)
                    .map(|()| identity);
            }
            read => read
                .map_err(anyhow::Error::from)
                .and_then(|it| Ok(serde_json::from_slice(&it)?)),
        };
        read.with_context(|| format!("cannot read {}", file.display()))
    }

    /// The label's value on all of this onit's pods.
    pub fn owner(&self) -> String {
        hex::encode(&Sha256::digest(&self.certificate)[..12])
    }

    pub fn token_for(&self, attempt: &AttemptId) -> anyhow::Result<String> {
        let mac =
            Hmac::<Sha256>::new_from_slice(self.key.as_bytes())?.chain_update(attempt.as_str());
        Ok(hex::encode(mac.finalize().into_bytes()))
    }

    pub fn acceptor(&self) -> anyhow::Result<TlsAcceptor> {
        let (certificate, key) = (
            STANDARD.decode(&self.certificate)?,
            PrivatePkcs8KeyDer::from(STANDARD.decode(&self.key)?),
        );
        let mut tls = ServerConfig::builder_with_provider(http_client::cryptography().into())
            .with_protocol_versions(&[&TLS13])?
            .with_no_client_auth()
            .with_single_cert(vec![certificate.into()], key.into())?;
        tls.send_tls13_tickets = 0;
        Ok(Arc::new(tls).into())
    }
}
