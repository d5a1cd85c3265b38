//! Calls an A2A 1.0 agent over JSON-RPC. Each method tries once, and says if a retry could help.

use std::time::Duration;

use a2a_types::{Message, SendMessageResponse, Task};
use reqwest::{RequestBuilder, StatusCode, header::RETRY_AFTER};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use url::Url;

use super::{CARD_PATH, RPC_PATH, VERSION, VERSION_HEADER, below};
use crate::client::{builder_for, describe};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// No call here waits for the agent's work, so a longer silence is a lost connection.
const CALL_TIMEOUT: Duration = Duration::from_secs(30);

pub struct Client {
    http: reqwest::Client,
    endpoint: String,
    token: Option<String>,
}

/// These may hold the server's own words.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The call may or may not have arrived, and may work later.
    #[error("{cause}")]
    Unavailable {
        cause: String,
        retry_after: Option<Duration>,
    },
    #[error("it needs a token that it knows")]
    Unauthorized,
    #[error("{0}")]
    Refused(String),
    #[error("it does not answer as an A2A 1.0 agent does: {0}")]
    NotA2a(&'static str),
}

impl Client {
    /// Reads the card of the agent at `base`.
    pub async fn connect(base: &Url, token: Option<&str>) -> Result<Self, Error> {
        let http = builder_for(base)
            .connect_timeout(CONNECT_TIMEOUT)
            .timeout(CALL_TIMEOUT)
            .build()?;
        let card = match fetch(http.get(below(base.as_str(), CARD_PATH))).await {
            // A card is public, so no token would have helped.
            Err(Error::Unauthorized | Error::Refused(_)) => Err(Error::NotA2a("it has no card")),
            card => card,
        }?;
        Ok(Self {
            endpoint: endpoint(base, &card)?,
            http,
            token: token.map(Into::into),
        })
    }

    /// Returns as soon as the task exists. A retry must bring the same message id.
    pub async fn send_message(&self, message: &Message) -> Result<SendMessageResponse, Error> {
        let params = json!({ "message": message, "configuration": { "returnImmediately": true } });
        self.call("SendMessage", params).await
    }

    pub async fn get_task(&self, id: &str) -> Result<Task, Error> {
        self.call("GetTask", json!({ "id": id })).await
    }

    async fn call<T: DeserializeOwned>(&self, method: &str, params: Value) -> Result<T, Error> {
        let call = json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params });
        let mut request = self
            .http
            .post(&self.endpoint)
            .header(VERSION_HEADER, VERSION);
        if let Some(token) = &self.token {
            request = request.bearer_auth(token);
        }
        let response = fetch(request.json(&call)).await?;
        if let Some(message) = response["error"]["message"].as_str() {
            return Err(Error::Refused(message.into()));
        }
        T::deserialize(&response["result"]).map_err(|_| Error::NotA2a("its result is malformed"))
    }
}

impl From<reqwest::Error> for Error {
    fn from(error: reqwest::Error) -> Self {
        if error.is_builder() {
            return Self::Refused(describe(error));
        }
        Self::Unavailable {
            cause: describe(error),
            retry_after: None,
        }
    }
}

async fn fetch(request: RequestBuilder) -> Result<Value, Error> {
    let response = request.send().await?;
    let status = response.status();
    let retry_after = response.headers().get(RETRY_AFTER);
    let retry_after = retry_after.and_then(|seconds| seconds.to_str().ok()?.parse().ok());
    let body = serde_json::from_slice::<Value>(&response.bytes().await?);
    if status.is_success() {
        return body.map_err(|_| Error::NotA2a("its answer is not JSON"));
    }

    let cause = match body.unwrap_or_default()["error"].as_str() {
        Some(reason) => format!("{reason} ({status})"),
        None => format!("it answered {status}"),
    };
    Err(match status {
        StatusCode::UNAUTHORIZED => Error::Unauthorized,
        StatusCode::TOO_MANY_REQUESTS
        | StatusCode::BAD_GATEWAY
        | StatusCode::SERVICE_UNAVAILABLE
        | StatusCode::GATEWAY_TIMEOUT => Error::Unavailable {
            cause,
            retry_after: retry_after.map(Duration::from_secs),
        },
        _ => Error::Refused(cause),
    })
}

/// Where to call. A card cannot send the token elsewhere: one that names another origin is taken
/// for that of an onit with a public URL, reached here by its local address.
fn endpoint(base: &Url, card: &Value) -> Result<String, Error> {
    let mut interfaces = card["supportedInterfaces"].as_array().into_iter().flatten();
    let named = interfaces
        .find(|it| it["protocolBinding"] == "JSONRPC" && it["protocolVersion"] == VERSION)
        .and_then(|it| Url::parse(it["url"].as_str()?).ok())
        .ok_or(Error::NotA2a(
            "its card offers no JSON-RPC interface of that version",
        ))?;
    Ok(if named.origin() == base.origin() {
        named.into()
    } else {
        below(base.as_str(), RPC_PATH)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_card_is_followed_only_within_its_own_origin() {
        let base = Url::parse("http://localhost:8767").expect("a URL");
        let endpoint_for = |url: &str| {
            let it = json!({ "url": url, "protocolBinding": "JSONRPC", "protocolVersion": "1.0" });
            endpoint(&base, &json!({ "supportedInterfaces": [it] })).expect("an endpoint")
        };

        assert_eq!(
            endpoint_for("http://localhost:8767/rpc"),
            "http://localhost:8767/rpc"
        );
        assert_eq!(
            endpoint_for("https://agents.example/x/a2a"),
            "http://localhost:8767/a2a"
        );
        assert!(endpoint(&base, &json!([])).is_err());
    }
}
