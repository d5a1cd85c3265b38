//! Requests to a forge: one at a time for each token, conditional, and within its limits.

use std::{
    collections::HashMap,
    path::Path,
    sync::{Arc, LazyLock, OnceLock, Weak},
    time::Duration,
};

use jiff::{SignedDuration, Timestamp, fmt::rfc2822::DateTimeParser};
use parking_lot::Mutex;
use reqwest::{
    Client, Method, RequestBuilder, Response, StatusCode,
    header::{self, HeaderMap, HeaderValue},
};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;
use tokio::time::{Instant, sleep_until};
use url::Url;

use super::{Config, Error, Kind, api::Result, app::App};
use crate::base::{Secret, http_client};

const TIMEOUT: Duration = Duration::from_secs(30);
/// A page of 100 posts of the largest size fits.
const MAX_ANSWER_BYTES: usize = 32 << 20;
const LOG_BYTES_KEPT: usize = 8 << 10;
const REASON_CHARS: usize = 300;
/// GitHub asks for this between writes, and for that after a limit that names no end.
const BETWEEN_WRITES: Duration = Duration::from_secs(1);
const USUAL_WAIT: Duration = Duration::from_mins(1);
const LONGEST_WAIT: Duration = Duration::from_hours(2);
const CACHED_FOR: Duration = Duration::from_mins(30);

pub struct Http {
    pub config: Config,
    api: Url,
    client: Client,
    pub(super) login: Credential,
    pace: Arc<tokio::sync::Mutex<Pace>>,
    cache: Mutex<HashMap<Url, Cached>>,
    /// How far the forge's clock is ahead.
    skew: Mutex<SignedDuration>,
}

pub(super) enum Credential {
    Token(Secret),
    App(Box<App>),
}

/// Limits go by the account, so all that use a token share this, through any reload.
#[derive(Default)]
struct Pace {
    next_write: Option<Instant>,
    limited_until: Option<Instant>,
}

struct Cached {
    etag: HeaderValue,
    /// Only the fields that onit reads.
    json: String,
    has_next: bool,
    used_at: Instant,
}

impl Http {
    pub fn new(config: &Config, folder: &Path) -> anyhow::Result<Self> {
        type Paces = HashMap<(Url, [u8; 32], Option<u64>), Weak<tokio::sync::Mutex<Pace>>>;
        static PACES: LazyLock<Mutex<Paces>> = LazyLock::new(Mutex::default);
        let (api, mut paces) = (config.api_url(), PACES.lock());
        let known = paces
            .entry((
                api.clone(),
                config
                    .token
                    .as_ref()
                    .map(Secret::hash)
                    .unwrap_or_default()
                    .0,
                config.app_id,
            ))
            .or_default();
        let pace = known.upgrade().unwrap_or_default();
        *known = Arc::downgrade(&pace);
        let login = match &config.token {
            Some(token) => Credential::Token(token.clone()),
            None => Credential::App(App::read(config, folder)?.into()),
        };
        Ok(Self {
            config: config.clone(),
            client: client_for(&api)?,
            api,
            login,
            pace,
            cache: Mutex::default(),
            skew: Mutex::default(),
        })
    }

    pub fn now(&self) -> Timestamp {
        Timestamp::now() + *self.skew.lock()
    }

    pub async fn token(&self) -> Result<String> {
        match &self.login {
            Credential::Token(token) => Ok(token.expose().into()),
            Credential::App(app) => app.token(self).await,
        }
    }

    pub fn url(&self, steps: &[&str]) -> Url {
        http_client::below(&self.api, steps)
    }

    /// Below the repository. `path` holds nothing that anyone else has chosen.
    pub fn own(&self, path: &str, query: &[(&str, &str)]) -> Url {
        let path = format!("repos/{}/{path}", self.config.repository);
        let mut url = self.url(&Vec::from_iter(path.split_terminator('/')));
        for (name, value) in query {
            url.query_pairs_mut().append_pair(name, value);
        }
        url
    }

    pub async fn get<T: Serialize + DeserializeOwned>(&self, url: Url) -> Result<T> {
        Ok(self.page(url).await?.0)
    }

    /// Also says whether the answer names a next page.
    pub async fn page<T: Serialize + DeserializeOwned>(&self, url: Url) -> Result<(T, bool)> {
        let (mut request, known) = (
            self.request(Method::GET, &url, &self.token().await?),
            self.cache.lock().remove(&url),
        );
        if let Some(known) = &known {
            request = request.header(header::IF_NONE_MATCH, &known.etag);
        }
        let (status, headers, body) = self.send(request, false).await?;
        let (json, etag, has_next) = match &known {
            Some(known) if status == StatusCode::NOT_MODIFIED => {
                (known.json.as_bytes(), Some(&known.etag), known.has_next)
            }
            _ => (
                &body[..],
                headers.get(header::ETAG),
                text(&headers, "link").is_some_and(|it| it.contains("rel=\"next\"")),
            ),
        };
        let value: T = parse(json)?;
        if let Some((etag, json)) = etag.cloned().zip(serde_json::to_string(&value).ok()) {
            let mut cache = self.cache.lock();
            cache.retain(|_, it| it.used_at.elapsed() < CACHED_FOR);
            cache.insert(
                url,
                Cached {
                    etag,
                    json,
                    has_next,
                    used_at: Instant::now(),
                },
            );
        }
        Ok((value, has_next))
    }

    pub async fn write<T: DeserializeOwned>(
        &self,
        method: Method,
        url: Url,
        body: Value,
    ) -> Result<T> {
        self.call_with(&self.token().await?, method, url, Some(body))
            .await
    }

    pub(super) async fn call_with<T: DeserializeOwned>(
        &self,
        token: &str,
        method: Method,
        url: Url,
        body: Option<Value>,
    ) -> Result<T> {
        let request = body
            .iter()
            .fold(self.request(method, &url, token), RequestBuilder::json);
        parse(&self.send(request, body.is_some()).await?.2)
    }

    /// Whether git would be let push.
    pub async fn can_push(&self) -> Result<bool> {
        let request = self.client.get(format!(
            "{}/info/refs?service=git-receive-pack",
            self.config.git_url()
        ));
        let response = request
            .basic_auth("x-access-token", Some(self.token().await?))
            .timeout(TIMEOUT)
            .send()
            .await
            .map_err(unreachable)?;
        Ok(response.status().is_success())
    }

    /// The end of a log. GitHub keeps it on another host, which gets no token.
    pub async fn log(&self, url: Url) -> Result<String> {
        let mut response = self
            .start(self.request(Method::GET, &url, &self.token().await?), false)
            .await?
            .1;
        let elsewhere = text(response.headers(), "location").and_then(|it| url.join(it).ok());
        if let Some(place) =
            elsewhere.filter(|it| it.scheme() == "https" || it.scheme() == url.scheme())
        {
            response = self
                .client
                .get(place)
                .timeout(TIMEOUT)
                .send()
                .await
                .map_err(unreachable)?;
        }
        let mut end = Vec::new();
        while response.status().is_success()
            && let Some(piece) = response.chunk().await.map_err(unreachable)?
        {
            end.extend(piece);
            end.drain(..end.len().saturating_sub(LOG_BYTES_KEPT));
        }
        Ok(String::from_utf8_lossy(&end).into_owned())
    }

    fn request(&self, method: Method, url: &Url, token: &str) -> RequestBuilder {
        let request = self
            .client
            .request(method, url.clone())
            .bearer_auth(token)
            .timeout(TIMEOUT);
        match self.config.kind {
            Kind::Github => request
                .header(header::ACCEPT, "application/vnd.github+json")
                .header("X-GitHub-Api-Version", "2022-11-28"),
            Kind::Gitea => request,
        }
    }

    async fn start(
        &self,
        request: RequestBuilder,
        is_write: bool,
    ) -> Result<(tokio::sync::MutexGuard<'_, Pace>, Response)> {
        let mut pace = self.pace.lock().await;
        if pace
            .limited_until
            .is_some_and(|until| Instant::now() < until)
        {
            return Err(limited());
        }
        if let Some(at) = pace.next_write.filter(|_| is_write) {
            sleep_until(at).await;
        }
        let response = request.send().await;
        if is_write && self.config.kind == Kind::Github {
            pace.next_write = Some(Instant::now() + BETWEEN_WRITES);
        }
        let response = response.map_err(unreachable)?;
        if let Some(date) = text(response.headers(), "date").and_then(date_in) {
            *self.skew.lock() = date.duration_since(Timestamp::now());
        }
        pace.limited_until = self
            .wait_in(response.headers())
            .map(|wait| Instant::now() + wait.min(LONGEST_WAIT));
        Ok((pace, response))
    }

    async fn send(
        &self,
        request: RequestBuilder,
        is_write: bool,
    ) -> Result<(StatusCode, HeaderMap, Vec<u8>)> {
        let (mut pace, mut response) = self.start(request, is_write).await?;
        let (status, mut body) = (response.status(), Vec::new());
        while let Some(piece) = response.chunk().await.map_err(unreachable)? {
            body.extend(piece);
            if body.len() > MAX_ANSWER_BYTES {
                return Err(Error::Refused(
                    status.as_u16(),
                    "its answer is too large".into(),
                ));
            }
        }
        if status.is_success() || status == StatusCode::NOT_MODIFIED {
            return Ok((status, response.headers().clone(), body));
        }
        let answer: Value = serde_json::from_slice(&body).unwrap_or_default();
        let reason = format!(
            "{:.REASON_CHARS$}",
            answer["message"]
                .as_str()
                .unwrap_or_default()
                .replace(char::is_control, " ")
        );
        let is_limit = pace.limited_until.is_some() || reason.to_lowercase().contains("rate limit");
        Err(match status.as_u16() {
            code if code == 429 || code == 403 && is_limit => {
                pace.limited_until
                    .get_or_insert(Instant::now() + USUAL_WAIT);
                limited()
            }
            401 => {
                if let Credential::App(app) = &self.login {
                    app.forget_token();
                }
                Error::Unavailable(format!(
                    "the forge does not take the token, which may have lapsed: {reason}"
                ))
            }
            300..=399 => Error::Refused(
                status.as_u16(),
                "it has moved. Correct the url or the repository".into(),
            ),
            code @ (408 | 500..) => Error::Unavailable(format!("the forge answered {code}")),
            code => Error::Refused(code, reason),
        })
    }

    fn wait_in(&self, headers: &HeaderMap) -> Option<Duration> {
        let until = |time: Timestamp| Duration::try_from(time.duration_since(self.now())).ok();
        let asked = text(headers, "retry-after").and_then(|it| {
            it.parse()
                .ok()
                .map(Duration::from_secs)
                .or_else(|| until(date_in(it)?))
        });
        let reset = text(headers, "x-ratelimit-reset")
            .filter(|_| text(headers, "x-ratelimit-remaining") == Some("0"));
        asked.or_else(|| until(Timestamp::from_second(reset?.parse().ok()?).ok()?))
    }
}

/// Each holds all of the machine's certificates, so repositories share one.
fn client_for(api: &Url) -> reqwest::Result<Client> {
    static CLIENTS: [OnceLock<Client>; 2] = [const { OnceLock::new() }; 2];
    let shared = &CLIENTS[usize::from(http_client::is_loopback(api))];
    match shared.get() {
        Some(client) => Ok(client.clone()),
        None => http_client::builder_for(api)
            .build()
            .map(|client| shared.get_or_init(|| client).clone()),
    }
}

fn parse<T: DeserializeOwned>(json: &[u8]) -> Result<T> {
    // serde's own words would quote the answer.
    serde_json::from_slice(json).map_err(|error| {
        Error::Unavailable(format!(
            "the forge's answer is not of its API, at column {}. Are the kind and the url right?",
            error.column()
        ))
    })
}

fn text<'h>(headers: &'h HeaderMap, name: &str) -> Option<&'h str> {
    headers.get(name)?.to_str().ok()
}

fn date_in(text: &str) -> Option<Timestamp> {
    DateTimeParser::new().parse_timestamp(text).ok()
}

fn limited() -> Error {
    Error::Unavailable("the forge has asked onit to wait".into())
}

fn unreachable(error: reqwest::Error) -> Error {
    Error::Unavailable(format!(
        "the forge cannot be reached: {}",
        http_client::describe(error)
    ))
}
