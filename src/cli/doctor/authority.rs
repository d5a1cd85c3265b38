//! Where tasks come from, and where they can be delegated.

use super::inkbox;
use crate::{
    authority::AuthorityKind, base::Finding, config::Config, peers::Remote,
    service::callers::Callers,
};

pub async fn check(config: &Config) -> Vec<Finding> {
    match config.authority.kind {
        AuthorityKind::Embedded => vec![embedded(config)],
        AuthorityKind::Inkbox => inkbox::check(config).await,
    }
}

pub async fn peers(config: &Config) -> Vec<Finding> {
    let finding = |(name, card): (_, Result<_, _>)| match card {
        Ok(_) => Finding::Good(format!("{name} has a card that onit can use")),
        Err(cause) => Finding::warning(
            format!("{name} cannot be used: {cause}"),
            format!("start it, or correct peers.{name}.card_url"),
        ),
    };
    let directory = Remote::new(&config.peers, &config.delegation, None);
    directory
        .describe()
        .await
        .into_iter()
        .map(finding)
        .collect()
}

fn embedded(config: &Config) -> Finding {
    let who = if !config.callers.is_empty() {
        "the holders of the tokens in [callers]"
    } else if config.allows_anonymous_callers() {
        "anyone on this machine"
    } else {
        "the holder of a token that onit makes, and `onit send` finds"
    };
    Finding::Good(format!(
        "the embedded inbox takes tasks from {who}, or those that `onit callers list` shows"
    ))
}

pub fn unknown_callers(config: &Config) -> Vec<Finding> {
    match config
        .journal_path()
        .and_then(|it| Callers::added_beside(&it))
    {
        Ok(added) => config.unknown_callers(|name| {
            config.callers.contains_key(name) || added.iter().any(|it| it == name)
        }),
        Err(error) => vec![super::problem(
            error,
            "run this as the user that onit runs as",
        )],
    }
}
