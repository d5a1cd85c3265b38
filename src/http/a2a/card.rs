//! The agent card, which tells a client where to call and how.

use actix_web::{
    HttpMessage, HttpRequest, HttpResponse,
    http::header::{CACHE_CONTROL, ETag, EntityTag, HOST, IfNoneMatch, LastModified},
    web::Data,
};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{Service, legacy};
use crate::{
    a2a::{
        REST_PATH, RPC_PATH, VERSION, below,
        card::{Config, Skill},
    },
    base::NonBlank,
    http::{NO_SUCH_ROUTE, Problem, agents::TargetAgent},
    service::Access,
};

pub async fn serve(
    request: HttpRequest,
    TargetAgent {
        agent,
        intake,
        prefix,
    }: TargetAgent,
    service: Data<Service>,
    access: Data<Access>,
) -> Result<HttpResponse, Problem> {
    intake.ok_or(NO_SUCH_ROUTE)?;
    let base = match &service.public_url {
        Some(url) => url.to_string(),
        None => format!("http://{}", host(&request)),
    };
    let card = card(&below(&base, &prefix), &agent.card, access.needs_token()).to_string();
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
        .insert_header(LastModified(agent.loaded_at.into()))
        .insert_header(ETag(tag));
    if is_cached {
        return Ok(response.finish());
    }
    Ok(response.content_type("application/json").body(card))
}

fn host(request: &HttpRequest) -> String {
    let named = request
        .headers()
        .get(HOST)
        .and_then(|host| host.to_str().ok());
    named.map_or_else(|| request.app_config().local_addr().to_string(), Into::into)
}

fn card(base: &str, config: &Config, needs_token: bool) -> Value {
    let or = |text: &Option<NonBlank>, default: &str| {
        text.as_ref().map_or(json!(default), |it| json!(it))
    };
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
        let config = toml::from_str(config).expect("a config");
        let card = card("https://agents.example/coder/", &config, true);
        let card: a2a_types::AgentCard = serde_json::from_value(card).expect("a valid card");
        assert_eq!(
            card.supported_interfaces[0].url,
            "https://agents.example/coder/a2a"
        );
        assert_eq!((&*card.name, &*card.skills[0].tags[0]), ("Coder", "fix"));
    }
}
