//! Calls an A2A 1.0 agent. Each method tries once, and says if a retry could help.

mod error;
mod events;
mod interface;
pub mod reading;

use std::time::Duration;

use a2a_types::{Message, SendMessageResponse, Task};
use reqwest::{RequestBuilder, Response, header::CONTENT_TYPE};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use url::Url;

use self::interface::{Call, Interface};
pub use self::{error::Error, events::Events};
use super::{CARD_PATH, VERSION, VERSION_HEADER, below};
use crate::{client::builder_for, config::Secret};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// No call but a stream waits for the agent's work, so a longer one has lost its connection.
const CALL_TIMEOUT: Duration = Duration::from_secs(60);
/// A task with several of the largest messages that onit itself takes.
const MAX_ANSWER_BYTES: usize = 128 << 20;

/// Where an agent is, and what to show it.
#[derive(Clone, Debug)]
pub struct Address {
    pub card_url: Url,
    pub token: Option<Secret>,
    /// The header that carries the token, whatever the card says.
    pub token_header: Option<&'static str>,
    /// Whether the card may name an endpoint on another origin. A token never goes there.
    pub may_leave_origin: bool,
}

pub struct Client {
    http: reqwest::Client,
    interface: Interface,
    token: Option<Secret>,
    /// In the agent's own words.
    pub description: String,
}

/// The card of the agent at `url`, which may be that of the card already.
pub fn card_url(url: &Url) -> Url {
    let mut card = url.clone();
    if !url.path().ends_with(".json") && !url.path().ends_with("/card") {
        card.set_path(&below(url.path(), CARD_PATH));
    }
    card
}

impl Client {
    /// Reads the agent's card.
    pub async fn connect(address: &Address) -> Result<Self, Error> {
        let http = builder_for(&address.card_url)
            .connect_timeout(CONNECT_TIMEOUT)
            .read_timeout(CALL_TIMEOUT)
            .build()?;
        let request = http.get(address.card_url.clone()).timeout(CALL_TIMEOUT);
        let card = match read_json(request.send().await?).await {
            // A card is public, so no token would have helped.
            Err(Error::Unauthorized | Error::Refused(_)) => Err(Error::NotA2a("it has no card")),
            card => card,
        }?;
        Ok(Self {
            interface: Interface::choose(address, &card)?,
            http,
            token: address.token.clone(),
            description: card["description"].as_str().unwrap_or_default().into(),
        })
    }

    pub fn can_stream(&self) -> bool {
        self.interface.can_stream
    }

    /// Returns as soon as the task exists. A retry must bring the same message id.
    pub async fn send_message(&self, message: &Message) -> Result<SendMessageResponse, Error> {
        self.call(Call::Send(message)).await
    }

    pub async fn get_task(&self, id: &str) -> Result<Task, Error> {
        self.call(Call::Get(id)).await
    }

    pub async fn cancel_task(&self, id: &str) -> Result<Task, Error> {
        self.call(Call::Cancel(id)).await
    }

    pub async fn stream_message(&self, message: &Message) -> Result<Events, Error> {
        self.open(Call::Stream(message)).await
    }

    pub async fn subscribe(&self, id: &str) -> Result<Events, Error> {
        self.open(Call::Subscribe(id)).await
    }

    async fn call<T: DeserializeOwned>(&self, call: Call<'_>) -> Result<T, Error> {
        let response = self.request(call).timeout(CALL_TIMEOUT).send().await?;
        unwrap_result(read_json(response).await?)
    }

    async fn open(&self, call: Call<'_>) -> Result<Events, Error> {
        let response = self.request(call).send().await?;
        let kind = response.headers().get(CONTENT_TYPE);
        if kind.is_some_and(|kind| kind.as_bytes().starts_with(b"text/event-stream")) {
            return Ok(Events::new(response));
        }
        unwrap_result::<Value>(read_json(response).await?)?;
        Err(Error::NotA2a("it does not answer with a stream"))
    }

    fn request(&self, call: Call<'_>) -> RequestBuilder {
        let request = self.interface.request(&self.http, call);
        let request = request.header(VERSION_HEADER, VERSION);
        match (&self.token, &self.interface.token_header) {
            (Some(token), Some(header)) => request.header(header, token.expose()),
            (Some(token), None) => request.bearer_auth(token.expose()),
            (None, _) => request,
        }
    }
}

/// Takes a result out of its JSON-RPC envelope, if it has one.
fn unwrap_result<T: DeserializeOwned>(mut answer: Value) -> Result<T, Error> {
    if let Some(message) = answer["error"]["message"].as_str() {
        return Err(Error::named_in(&answer).unwrap_or(Error::Refused(message.into())));
    }
    let result = answer.get_mut("result").map(Value::take);
    T::deserialize(result.unwrap_or(answer)).map_err(|_| Error::NotA2a("its result is malformed"))
}

async fn read_json(mut response: Response) -> Result<Value, Error> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        body.extend_from_slice(&chunk);
        if body.len() > MAX_ANSWER_BYTES {
            return Err(Error::TooLarge);
        }
    }
    let body = crate::json::parse(&body);
    if response.status().is_success() {
        return body.map_err(|_| Error::NotA2a("its answer is not JSON"));
    }
    Err(Error::of(&response, &body.unwrap_or(json!({}))))
}
