//! Where tasks come from.

use super::problem;
use crate::{
    authority::inkbox::Inkbox,
    config::{AuthorityKind, Config},
    finding::Finding,
    http::Access,
};

pub async fn check(config: &Config) -> Vec<Finding> {
    match config.authority.kind {
        AuthorityKind::Embedded => vec![embedded(config)],
        AuthorityKind::Inkbox => match Inkbox::new(&config.authority) {
            Ok(inkbox) => vec![task_list(&inkbox).await, signing_key(config)],
            Err(error) => vec![problem(error, "correct the [authority] settings")],
        },
    }
}

fn embedded(config: &Config) -> Finding {
    if let Err(error) = Access::check_callers(config) {
        return problem(error, "give each caller a token of its own");
    }
    let who = if !config.callers.is_empty() {
        "the holders of the tokens in [callers]"
    } else if config.is_open_mode() && config.authority.signing_key.is_none() {
        "anyone on this machine"
    } else {
        "the holder of a token that onit makes, and `onit send` finds"
    };
    Finding::Good(format!("the embedded inbox takes tasks from {who}"))
}

async fn task_list(inkbox: &Inkbox) -> Finding {
    match inkbox.try_listing().await {
        Ok(()) => Finding::Good("Inkbox accepts the key, and lists the identity's tasks".into()),
        Err(error) => Finding::problem(
            error,
            "check authority.api_key, authority.identity and authority.base_url",
        ),
    }
}

fn signing_key(config: &Config) -> Finding {
    match config.authority.signing_key {
        Some(_) => Finding::Good("a signing key is set for webhooks".into()),
        None => Finding::warning(
            "with no signing key, webhooks are refused and onit polls",
            "set authority.signing_key, or INKBOX_SIGNING_KEY",
        ),
    }
}
