//! The agent card, which tells a client where to call and how.

use actix_web::{HttpRequest, HttpResponse, http::header::HOST, web};
use serde_json::{Value, json};
use url::Url;

use super::{RPC_PATH, VERSION, below};

#[derive(Clone, Debug)]
pub struct CardSettings {
    /// Without one, the card names the host that it was asked for by.
    pub public_url: Option<Url>,
    pub needs_token: bool,
}

pub async fn serve(request: HttpRequest, settings: web::Data<CardSettings>) -> HttpResponse {
    let base = match &settings.public_url {
        Some(url) => url.to_string(),
        None => format!("http://{}", host(&request)),
    };
    HttpResponse::Ok().json(card(&base, settings.needs_token))
}

fn host(request: &HttpRequest) -> String {
    let named = request
        .headers()
        .get(HOST)
        .and_then(|host| host.to_str().ok());
    named.map_or_else(|| request.app_config().local_addr().to_string(), Into::into)
}

fn card(base: &str, needs_token: bool) -> Value {
    let mut card = json!({
        "name": "onit",
        "description": "Takes a task, says how it is going, and answers once.",
        "version": env!("CARGO_PKG_VERSION"),
        "supportedInterfaces": [{
            "url": below(base, RPC_PATH),
            "protocolBinding": "JSONRPC",
            "protocolVersion": VERSION,
        }],
        "capabilities": { "streaming": false, "pushNotifications": false },
        "defaultInputModes": ["text/plain", "application/json"],
        "defaultOutputModes": ["text/plain"],
        "skills": [{
            "id": "work",
            "name": "Work",
            "description": "Does what the message asks.",
            "tags": ["general"],
        }],
    });
    if needs_token {
        card["securitySchemes"] = json!({
            "bearer": { "httpAuthSecurityScheme": { "scheme": "Bearer" } },
            "apiKey": { "apiKeySecurityScheme": { "location": "header", "name": "X-API-Key" } },
        });
        card["securityRequirements"] = json!([
            { "schemes": { "bearer": { "list": [] } } },
            { "schemes": { "apiKey": { "list": [] } } },
        ]);
    }
    card
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_official_types_read_a_card_that_keeps_the_public_path() {
        let card = card("https://agents.example/coder/", true);

        let card: a2a_types::AgentCard = serde_json::from_value(card).expect("a valid card");

        assert_eq!(
            card.supported_interfaces[0].url,
            "https://agents.example/coder/a2a"
        );
    }
}
