//! Blocking HTTP, with the whole response in hand.

use std::io::{BufRead, BufReader};
use std::sync::LazyLock;

use reqwest::blocking::{Client, RequestBuilder};
use reqwest::header::{CONTENT_TYPE, HeaderMap, RETRY_AFTER};
use serde_json::Value;

use super::wait::PATIENCE;

static CLIENT: LazyLock<Client> = LazyLock::new(|| {
    // This fails only if a provider is installed already.
    #[allow(deprecated, reason = "the provider that onit itself uses")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    Client::builder()
        .no_proxy()
        // A kept connection could outlive its server, whose port the next test may get.
        .pool_max_idle_per_host(0)
        .timeout(PATIENCE)
        .build()
        .expect("an HTTP client")
});

pub fn get(url: &str) -> Request {
    Request(CLIENT.get(url))
}

pub fn post(url: &str, json: impl ToString) -> Request {
    let request = CLIENT.post(url).header(CONTENT_TYPE, "application/json");
    Request(request.body(json.to_string()))
}

pub fn delete(url: &str) -> Request {
    Request(CLIENT.delete(url))
}

#[must_use]
pub struct Request(RequestBuilder);

impl Request {
    pub fn header(self, name: &str, value: &str) -> Self {
        Self(self.0.header(name, value))
    }

    pub fn bearer(self, token: &str) -> Self {
        Self(self.0.bearer_auth(token))
    }

    /// Opens a stream of server-sent events.
    #[track_caller]
    pub fn stream(self) -> Stream {
        let response = self.0.send().expect("an answer");
        assert_eq!(response.headers()[CONTENT_TYPE], "text/event-stream");
        Stream(BufReader::new(response))
    }

    #[track_caller]
    pub fn send(self) -> Response {
        self.try_send().expect("an answer")
    }

    pub fn try_send(self) -> reqwest::Result<Response> {
        let response = self.0.send()?;
        Ok(Response {
            status: response.status().as_u16(),
            headers: response.headers().clone(),
            body: response.text()?,
        })
    }
}

#[derive(Debug)]
pub struct Response {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: String,
}

impl Response {
    /// The body of a 200.
    #[track_caller]
    pub fn json(&self) -> Value {
        assert_eq!(self.status, 200, "{}", self.body);
        serde_json::from_str(&self.body).expect("a JSON body")
    }

    /// What onit made of a webhook that it accepted.
    #[track_caller]
    pub fn result(&self) -> String {
        let body = self.json();
        body["result"].as_str().expect("a result").to_owned()
    }

    #[track_caller]
    pub fn assert_try_later(&self) {
        assert_eq!(self.status, 503, "{}", self.body);
        assert!(self.headers.contains_key(RETRY_AFTER), "{self:?}");
    }
}

/// Its items are the events, out of any JSON-RPC envelope. It panics if the connection is cut.
pub struct Stream(BufReader<reqwest::blocking::Response>);

impl Stream {
    pub fn line(&mut self) -> Option<String> {
        let mut line = String::new();
        let length = self.0.read_line(&mut line).expect("a clean end");
        (length > 0).then_some(line)
    }
}

impl Iterator for Stream {
    type Item = Value;

    fn next(&mut self) -> Option<Value> {
        loop {
            if let Some(data) = self.line()?.strip_prefix("data:") {
                let mut event: Value = serde_json::from_str(data).expect("a JSON event");
                return Some(event.get_mut("result").map(Value::take).unwrap_or(event));
            }
        }
    }
}
