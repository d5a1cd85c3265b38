//! Calling Inkbox's REST API: addresses, the key, paging and errors.

use std::{collections::HashSet, time::Duration};

use anyhow::{Context, ensure};
use onit_actors::model::{PortError, TaskId};
use reqwest::{
    Client, Method, RequestBuilder, Response, StatusCode,
    header::{ACCEPT, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue, RETRY_AFTER},
};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::sync::Semaphore;
use url::Url;

use super::wire::Page;
use crate::{
    a2a::ids,
    authority::Config,
    base::{
        budget::BUDGET_BYTES,
        http_client::{self, below},
        json,
        received::Received,
    },
};

const DEFAULT_BASE_URL: &str = "https://inkbox.ai";
/// Keeps a recovery of thousands of tasks within the usual limit of 1,024 open files.
const CALLS_AT_ONCE: usize = 256;
/// A validation error repeats what was sent, which can be megabytes.
const MAX_ERROR_BYTES: usize = 64 << 10;
/// A task comes with its whole history.
const MAX_ANSWER_BYTES: usize = 256 << 20;
const MAX_CODE_BYTES: usize = 64;

pub struct Api {
    client: Client,
    pub base: Url,
    pub identity: String,
    free_calls: Semaphore,
}

pub struct CallError {
    /// `None` if no answer came.
    pub status: Option<StatusCode>,
    pub error: PortError,
}

impl CallError {
    /// 422 is the answer to an id that is not even well formed.
    pub fn says_missing(&self) -> bool {
        matches!(
            self.status.map(|status| status.as_u16()),
            Some(404 | 410 | 422)
        )
    }
}

impl From<CallError> for PortError {
    fn from(failed: CallError) -> Self {
        failed.error
    }
}

impl From<reqwest::Error> for CallError {
    fn from(error: reqwest::Error) -> Self {
        Self {
            status: None,
            error: PortError::new(http_client::describe(error)),
        }
    }
}

impl Api {
    pub fn new(config: &Config) -> anyhow::Result<Self> {
        let identity = config
            .identity
            .as_deref()
            .context("Inkbox needs authority.identity, or INKBOX_IDENTITY")?;
        let key = config
            .api_key
            .as_ref()
            .context("Inkbox needs authority.api_key, or INKBOX_API_KEY")?;
        let base = config
            .base_url
            .clone()
            .map_or_else(|| DEFAULT_BASE_URL.parse(), Ok)?;
        ensure!(
            base.scheme() == "https" || http_client::is_loopback(&base),
            "authority.base_url must use https, because the API key is sent to it"
        );
        let mut key = HeaderValue::from_str(key.expose())?;
        key.set_sensitive(true);
        let headers = [
            (HeaderName::from_static("x-api-key"), key),
            (ACCEPT, HeaderValue::from_static("application/json")),
        ];
        Ok(Self {
            client: http_client::builder_for(&base)
                .default_headers(HeaderMap::from_iter(headers))
                .timeout(config.timeout_seconds.0)
                .build()?,
            base,
            identity: identity.trim_start_matches('@').into(),
            free_calls: Semaphore::new(CALLS_AT_ONCE),
        })
    }

    /// Reads one of the identity's A2A routes.
    pub async fn get<T: DeserializeOwned + Send + 'static>(
        &self,
        path: &[&str],
        query: &[(&str, &str)],
    ) -> Result<T, CallError> {
        self.read(self.client.get(self.a2a_url(path)).query(query))
            .await
    }

    /// Starts a call to any route below `/api`.
    pub fn request(&self, method: Method, path: &[&str]) -> RequestBuilder {
        self.client
            .request(method, below(&self.base, &[&["api"], path].concat()))
    }

    pub async fn read<T: DeserializeOwned + Send + 'static>(
        &self,
        request: RequestBuilder,
    ) -> Result<T, CallError> {
        let body = self.call(request).await?;
        // serde's own message could quote a caller's text.
        body.parse().await.map_err(|error| CallError {
            status: None,
            error: PortError::new(format!(
                "Inkbox's answer is not the JSON expected, at byte {}",
                error.column()
            )),
        })
    }

    pub async fn task<T: DeserializeOwned + Send + 'static>(
        &self,
        id: &TaskId,
    ) -> Result<T, CallError> {
        self.read(self.client.get(self.task_url(id, ""))).await
    }

    /// Starts a reply, which lacks only its body.
    pub fn reply(&self, id: &TaskId) -> RequestBuilder {
        let request = self.client.post(self.task_url(id, "/reply"));
        request.header(CONTENT_TYPE, "application/json")
    }

    /// The items of every page, newest first.
    pub async fn list<T: DeserializeOwned + Send + 'static>(
        &self,
        path: &str,
        filters: &[(&str, &str)],
    ) -> Result<Vec<T>, PortError> {
        let (mut items, mut cursors) = (Vec::new(), HashSet::new());
        let mut cursor: Option<String> = None;
        loop {
            let mut query = [filters, &[("limit", "100")]].concat();
            query.extend(cursor.as_deref().map(|cursor| ("cursor", cursor)));
            let page: Page<T> = self.get(&[path], &query).await?;
            items.extend(page.items);
            cursor = page.next_cursor.filter(|next| !next.is_empty());
            match &cursor {
                None => return Ok(items),
                Some(next) if cursors.insert(next.clone()) => {}
                Some(_) => return Err(PortError::new("Inkbox's pages run in a circle")),
            }
        }
    }

    fn task_url(&self, id: &TaskId, ending: &str) -> Url {
        ids::url(&self.a2a_url(&["tasks"]), id.as_str(), ending)
    }

    fn a2a_url(&self, path: &[&str]) -> Url {
        let root = ["api", "v1", "identities", &self.identity, "a2a"];
        below(&self.base, &[&root, path].concat())
    }

    pub async fn call(&self, request: RequestBuilder) -> Result<Received, CallError> {
        let _permit = self.free_calls.acquire().await;
        let response = request.send().await?;
        let status = response.status();
        if status.is_success() {
            return read_body(response).await;
        }
        let seconds = response
            .headers()
            .get(RETRY_AFTER)
            .and_then(|value| value.to_str().ok()?.parse().ok());
        let cause = match (status.as_u16(), error_code(response).await) {
            (401 | 403, None) => format!("Inkbox rejected the API key ({status})"),
            (401, Some(code)) => format!("Inkbox rejected the API key ({status}: {code})"),
            // A 403 has other causes too, and its code names them.
            (_, Some(code)) => format!("Inkbox answered {status}: {code}"),
            (_, None) => format!("Inkbox answered {status}"),
        };
        let error = PortError {
            cause,
            retry_after: seconds.map(Duration::from_secs),
        };
        Err(CallError {
            status: Some(status),
            error,
        })
    }
}

async fn read_body(mut response: Response) -> Result<Received, CallError> {
    let mut body = Received::default();
    while let Some(chunk) = response.chunk().await? {
        let cause = match body.push(&chunk, BUDGET_BYTES) {
            true if body.bytes().len() <= MAX_ANSWER_BYTES => continue,
            true => format!(
                "Inkbox's answer is larger than {} MiB",
                MAX_ANSWER_BYTES >> 20
            ),
            false => "too many large bodies are in memory at once".into(),
        };
        let error = PortError::new(cause);
        return Err(CallError {
            status: None,
            error,
        });
    }
    Ok(body)
}

/// Inkbox's own name for an error. The rest of the body can quote what was sent.
async fn error_code(mut response: Response) -> Option<String> {
    let mut body = Vec::new();
    while body.len() <= MAX_ERROR_BYTES
        && let Some(chunk) = response.chunk().await.ok()?
    {
        body.extend_from_slice(&chunk);
    }
    let body: Value = json::parse(&body).ok()?;
    let code = body["detail"]["error"].as_str()?;
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "_.-".contains(c);
    ((1..=MAX_CODE_BYTES).contains(&code.len()) && code.chars().all(is_plain)).then(|| code.into())
}
