//! The agent card, which tells a client where to call and how.

use std::time::SystemTime;

use actix_web::{
    HttpMessage, HttpRequest, HttpResponse,
    http::header::{CACHE_CONTROL, ETag, EntityTag, HOST, IfNoneMatch, LastModified},
    web,
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use url::Url;

use super::legacy;
use crate::{
    a2a::{REST_PATH, RPC_PATH, VERSION, below},
    base::Text,
};

/// The `[card]` table.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    name: Option<Text>,
    description: Option<Text>,
    version: Option<Text>,
    skills: Vec<Skill>,
}

impl Config {
    pub fn description(&self) -> &str {
        let default = "Takes a task, says how it is going, and answers once.";
        self.description.as_ref().map_or(default, Text::as_str)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Skill {
    id: Text,
    name: Text,
    description: Text,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    tags: Vec<Text>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    examples: Vec<Text>,
}

#[derive(Clone, Debug)]
pub struct CardSettings {
    pub config: Config,
    /// Without one, the card names the host that it was asked for by.
    pub public_url: Option<Url>,
    pub needs_token: bool,
    pub loaded_at: SystemTime,
}

pub async fn serve(request: HttpRequest, settings: web::Data<CardSettings>) -> HttpResponse {
    let base = match &settings.public_url {
        Some(url) => url.to_string(),
        None => format!("http://{}", host(&request)),
    };
    let card = card(&base, &settings).to_string();
    let tag = EntityTag::new_strong(hex::encode(&Sha256::digest(&card)[..16]));
    let is_cached = match request.get_header::<IfNoneMatch>() {
        Some(IfNoneMatch::Any) => true,
        Some(IfNoneMatch::Items(cached)) => cached.iter().any(|it| it.weak_eq(&tag)),
        None => false,
    };
    let mut response = if is_cached {
        HttpResponse::NotModified()
    } else {
        HttpResponse::Ok()
    };
    response
        .insert_header((CACHE_CONTROL, "max-age=300"))
        .insert_header(LastModified(settings.loaded_at.into()))
        .insert_header(ETag(tag));
    if is_cached {
        return response.finish();
    }
    response.content_type("application/json").body(card)
}

fn host(request: &HttpRequest) -> String {
    let named = request
        .headers()
        .get(HOST)
        .and_then(|host| host.to_str().ok());
    named.map_or_else(|| request.app_config().local_addr().to_string(), Into::into)
}

fn card(base: &str, settings: &CardSettings) -> Value {
    let config = &settings.config;
    let or =
        |text: &Option<Text>, default: &str| text.as_ref().map_or(json!(default), |it| json!(it));
    let (rpc, rest) = (below(base, RPC_PATH), below(base, REST_PATH));
    let modes = ["text/plain", "application/json", "application/octet-stream"];
    let mut card = json!({
        "name": or(&config.name, "onit"),
        "description": config.description(),
        "version": or(&config.version, env!("CARGO_PKG_VERSION")),
        "supportedInterfaces": [
            { "url": rpc, "protocolBinding": "JSONRPC", "protocolVersion": VERSION },
            { "url": rest, "protocolBinding": "HTTP+JSON", "protocolVersion": VERSION },
            { "url": rpc, "protocolBinding": "JSONRPC", "protocolVersion": "0.3" },
        ],
        "capabilities": { "streaming": true, "pushNotifications": true, "extendedAgentCard": false },
        "defaultInputModes": modes,
        "defaultOutputModes": modes,
        "skills": skills(&config.skills),
    });
    if settings.needs_token {
        card["securitySchemes"] = json!({
            "bearer": { "httpAuthSecurityScheme": { "scheme": "Bearer" } },
            "apiKey": { "apiKeySecurityScheme": { "location": "header", "name": "X-API-Key" } },
        });
        card["securityRequirements"] = json!([
            { "schemes": { "bearer": { "list": [] } } },
            { "schemes": { "apiKey": { "list": [] } } },
        ]);
    }
    legacy::card_fields(&mut card, &rpc);
    card
}

/// A2A wants at least one skill, and at least one tag on each.
fn skills(configured: &[Skill]) -> Vec<Value> {
    let mut skills: Vec<Value> = configured.iter().map(|skill| json!(skill)).collect();
    if skills.is_empty() {
        skills.push(
            json!({ "id": "work", "name": "Work", "description": "Does what the message asks." }),
        );
    }
    for skill in skills.iter_mut().filter(|skill| skill["tags"].is_null()) {
        skill["tags"] = json!([skill["id"]]);
    }
    skills
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_official_types_read_a_card_that_keeps_the_public_path() {
        let config =
            "name = 'Coder'\nskills = [{ id = 'fix', name = 'Fix', description = 'Fixes.' }]";
        let settings = CardSettings {
            config: toml::from_str(config).expect("a config"),
            public_url: None,
            needs_token: true,
            loaded_at: SystemTime::now(),
        };

        let card = card("https://agents.example/coder/", &settings);

        let card: a2a_types::AgentCard = serde_json::from_value(card).expect("a valid card");
        assert_eq!(
            card.supported_interfaces[0].url,
            "https://agents.example/coder/a2a"
        );
        assert_eq!((&*card.name, &*card.skills[0].tags[0]), ("Coder", "fix"));
    }
}
