//! Calls an A2A 1.0 agent. Each method tries once, and says if a retry could help.

mod answer;
mod card;
mod error;
mod events;
mod flatten;
mod interface;
pub mod reading;

use std::time::Duration;

use a2a_types::{Message, SendMessageResponse, Task};
use reqwest::{RequestBuilder, header::CONTENT_TYPE};
use serde_json::Value;
use url::Url;

use self::interface::{Call, Interface};
pub use self::{error::Error, events::Events};
use super::{CARD_PATH, VERSION, VERSION_HEADER, below};
use crate::base::{Secret, http_client::builder_for, json};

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
    /// Whether to send the token for the card unasked. Inkbox hides a card from strangers.
    pub is_card_private: bool,
    /// Whether the card may name an endpoint on another origin. A token never goes there.
    pub may_leave_origin: bool,
}

pub struct Client {
    http: reqwest::Client,
    interface: Interface,
    token: Option<Secret>,
    parse: answer::Parse,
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

impl Address {
    /// Making one reads the machine's certificates, so whoever connects again should keep it.
    pub fn http_client(&self) -> Result<reqwest::Client, Error> {
        let builder = builder_for(&self.card_url).connect_timeout(CONNECT_TIMEOUT);
        Ok(builder.read_timeout(CALL_TIMEOUT).build()?)
    }
}

impl Client {
    /// Reads the agent's card.
    pub async fn connect(http: reqwest::Client, address: &Address) -> Result<Self, Error> {
        let card = card::fetch(&http, address).await?;
        Ok(Self {
            interface: Interface::choose(address, &card)?,
            http,
            token: address.token.clone(),
            parse: json::parse,
            description: card["description"].as_str().unwrap_or_default().into(),
        })
    }

    /// Makes it give large `data` as text, so that no answer can take far more memory than its size.
    pub fn flattening(self) -> Self {
        Self {
            parse: flatten::parse,
            ..self
        }
    }

    pub fn can_stream(&self) -> bool {
        self.interface.can_stream
    }

    /// Returns as soon as the task exists. A retry must bring the same message id.
    pub async fn send_message(&self, message: &Message) -> Result<SendMessageResponse, Error> {
        self.call(Call::Send(message), answer::result).await
    }

    pub async fn get_task(&self, id: &str) -> Result<Task, Error> {
        self.call(Call::Get(id), answer::task).await
    }

    pub async fn cancel_task(&self, id: &str) -> Result<Task, Error> {
        self.call(Call::Cancel(id, false), answer::task).await
    }

    /// Asks an onit to undo the task's edits too.
    pub async fn cancel_and_discard(&self, id: &str) -> Result<Task, Error> {
        self.call(Call::Cancel(id, true), answer::task).await
    }

    /// The ids of all the caller's tasks.
    pub async fn task_ids(&self) -> Result<Vec<String>, Error> {
        let (mut ids, mut token) = (Vec::new(), String::new());
        loop {
            let page: Value = self.call(Call::List(&token), answer::result).await?;
            let tasks = page["tasks"].as_array().into_iter().flatten();
            ids.extend(tasks.filter_map(|task| task["id"].as_str().map(String::from)));
            match page["nextPageToken"].as_str() {
                Some(next) if !next.is_empty() && next != token => token = next.into(),
                _ => return Ok(ids),
            }
        }
    }

    pub async fn stream_message(&self, message: &Message) -> Result<Events, Error> {
        self.open(Call::Stream(message)).await
    }

    pub async fn subscribe(&self, id: &str) -> Result<Events, Error> {
        self.open(Call::Subscribe(id)).await
    }

    async fn call<T: Send + 'static>(
        &self,
        call: Call<'_>,
        shape: fn(Value) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let response = self.request(call).timeout(CALL_TIMEOUT).send().await?;
        answer::read_with(response, self.parse, shape).await
    }

    async fn open(&self, call: Call<'_>) -> Result<Events, Error> {
        let response = self.request(call).send().await?;
        let kind = response.headers().get(CONTENT_TYPE);
        if kind.is_some_and(|kind| kind.as_bytes().starts_with(b"text/event-stream")) {
            return Ok(Events::new(response));
        }
        answer::result::<Value>(answer::read_json(response).await?)?;
        Err(Error::NotA2a("it does not answer with a stream"))
    }

    fn request(&self, call: Call<'_>) -> RequestBuilder {
        let request = self.interface.request(&self.http, call);
        let request = request.header(VERSION_HEADER, VERSION);
        with_token(
            request,
            self.token.as_ref(),
            self.interface.token_header.as_deref(),
        )
    }
}

/// Without a header of its own, a token is a bearer token.
fn with_token(
    request: RequestBuilder,
    token: Option<&Secret>,
    header: Option<&str>,
) -> RequestBuilder {
    match (token, header) {
        (Some(token), Some(header)) => request.header(header, token.expose()),
        (Some(token), None) => request.bearer_auth(token.expose()),
        (None, _) => request,
    }
}
