//! Choosing one of a card's interfaces, and wording a call for it.

use a2a_types::Message;
use reqwest::{Client, RequestBuilder};
use serde_json::{Value, json};
use url::Url;

use super::{Address, Error};
use crate::{
    a2a::{CARD_PATH, RPC_PATH, VERSION, ids, start::DISCARD_KEY},
    base::http_client::below,
};

#[derive(Clone, Copy)]
pub enum Call<'a> {
    Send(&'a Message),
    Stream(&'a Message),
    Get(&'a str),
    /// With whether the work is to be undone.
    Cancel(&'a str, bool),
    Subscribe(&'a str),
    /// With the page's token, which is empty for the first.
    List(&'a str),
}

#[derive(Debug)]
pub struct Interface {
    url: Url,
    is_rest: bool,
    tenant: Option<String>,
    pub can_stream: bool,
    /// Without one, a token is a bearer token.
    pub token_header: Option<String>,
}

impl Interface {
    pub fn choose(address: &Address, card: &Value) -> Result<Self, Error> {
        let offered = |binding: &str| {
            let mut all = card["supportedInterfaces"].as_array()?.iter();
            all.find(|it| it["protocolBinding"] == binding && is_current(&it["protocolVersion"]))
        };
        let unusable = || Error::NotA2a("its card offers neither JSON-RPC nor HTTP+JSON at 1.0");
        let chosen = offered("JSONRPC").or_else(|| offered("HTTP+JSON"));
        let chosen = chosen.ok_or_else(unusable)?;
        let named = chosen["url"].as_str().and_then(|url| Url::parse(url).ok());
        let tenant = chosen["tenant"].as_str().filter(|it| !it.is_empty());
        let token_header = address.token_header.or_else(|| key_header(card));
        Ok(Self {
            url: endpoint(address, named.ok_or_else(unusable)?)?,
            is_rest: chosen["protocolBinding"] != "JSONRPC",
            tenant: tenant.map(Into::into),
            can_stream: card["capabilities"]["streaming"] == true,
            token_header: token_header.map(Into::into),
        })
    }

    pub fn request(&self, http: &Client, call: Call<'_>) -> RequestBuilder {
        let (method, mut params) = match call {
            Call::Send(message) => (
                "SendMessage",
                json!({ "message": message, "configuration": { "returnImmediately": true } }),
            ),
            Call::Stream(message) => ("SendStreamingMessage", json!({ "message": message })),
            Call::Get(id) => ("GetTask", json!({ "id": id })),
            Call::Cancel(id, false) => ("CancelTask", json!({ "id": id })),
            Call::Cancel(id, true) => (
                "CancelTask",
                json!({ "id": id, "metadata": { DISCARD_KEY: true } }),
            ),
            Call::Subscribe(id) => ("SubscribeToTask", json!({ "id": id })),
            Call::List(page) => (
                "ListTasks",
                json!({ "pageSize": 100, "pageToken": page, "historyLength": 0 }),
            ),
        };
        if !self.is_rest {
            if let Some(tenant) = &self.tenant {
                params["tenant"] = tenant.as_str().into();
            }
            let call = json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params });
            return http.post(self.url.clone()).json(&call);
        }
        let task = |id, verb| ids::url(&self.route(&["tasks"]), id, verb);
        match call {
            Call::Send(_) => http.post(self.route(&["message:send"])).json(&params),
            Call::Stream(_) => http.post(self.route(&["message:stream"])).json(&params),
            Call::Get(id) => http.get(task(id, "")),
            Call::Cancel(id, _) => http.post(task(id, ":cancel")).json(&params),
            Call::Subscribe(id) => http.post(task(id, ":subscribe")),
            Call::List(_) => http.get(self.route(&["tasks"])).query(&params),
        }
    }

    fn route(&self, segments: &[&str]) -> Url {
        below(
            &below(&self.url, self.tenant.as_deref().as_slice()),
            segments,
        )
    }
}

fn is_current(version: &Value) -> bool {
    let patch = version.as_str().and_then(|it| it.strip_prefix(VERSION));
    patch.is_some_and(|patch| patch.is_empty() || patch.starts_with('.'))
}

/// The header that the card asks for, if it takes nothing but API keys.
fn key_header(card: &Value) -> Option<&str> {
    let schemes = card["securitySchemes"].as_object()?.values();
    let keys: Option<Vec<_>> = schemes.map(|it| it.get("apiKeySecurityScheme")).collect();
    keys?.into_iter().find(|key| key["location"] == "header")?["name"].as_str()
}

fn endpoint(address: &Address, named: Url) -> Result<Url, Error> {
    let card = &address.card_url;
    if named.origin() == card.origin() || (address.may_leave_origin && address.token.is_none()) {
        return Ok(named);
    }
    // An onit with a public URL, reached here by another address.
    let base = card.as_str().strip_suffix(CARD_PATH);
    let beside_card = base.filter(|_| named.path().ends_with(RPC_PATH));
    beside_card
        .and_then(|base| format!("{base}{RPC_PATH}").parse().ok())
        .ok_or(Error::OtherOrigin)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn choose(token: Option<&str>, card: Value) -> Result<Interface, Error> {
        let card_url = format!("http://localhost:8767{CARD_PATH}");
        let address = Address {
            card_url: card_url.parse().expect("a URL"),
            token: token.map(|token| token.parse().expect("a token")),
            token_header: None,
            is_card_private: false,
            may_leave_origin: true,
        };
        Interface::choose(&address, &card)
    }

    fn card(binding: &str, url: &str) -> Value {
        let it = json!({ "url": url, "protocolBinding": binding, "protocolVersion": "1.0" });
        json!({ "supportedInterfaces": [it] })
    }

    #[test]
    fn a_token_stays_on_the_cards_own_origin() {
        let endpoint =
            |token, url| choose(token, card("JSONRPC", url)).map(|it| it.url.to_string());
        let (own, other) = ("http://localhost:8767/rpc", "https://agents.example/rpc");

        assert_eq!(endpoint(Some("key"), own), Ok(own.into()));
        assert_eq!(endpoint(None, other), Ok(other.into()));
        assert_eq!(endpoint(Some("key"), other), Err(Error::OtherOrigin));
        assert_eq!(
            endpoint(Some("key"), "https://agents.example/x/a2a"),
            Ok("http://localhost:8767/a2a".into())
        );
        assert!(choose(None, json!([])).is_err());
    }

    #[test]
    fn a_card_can_ask_for_rest_a_tenant_and_a_header_of_its_own() {
        let mut card = card("HTTP+JSON", "http://localhost:8767/v1/");
        card["supportedInterfaces"][0]["tenant"] = "acme".into();
        card["securitySchemes"]["key"]["apiKeySecurityScheme"] =
            json!({ "location": "header", "name": "X-Key" });

        let chosen = choose(Some("key"), card).expect("an interface");

        assert_eq!(
            chosen.route(&["tasks", "a/b"]).path(),
            "/v1/acme/tasks/a%2Fb"
        );
        assert_eq!(chosen.token_header.as_deref(), Some("X-Key"));
    }
}
