//! An agent's forge, and its token's rights there.

use super::problem;
use crate::{app::worker, base::Finding, config::AgentConfig};

pub async fn check(agent: &AgentConfig<'_>) -> Option<Finding> {
    let (key, repository) = (
        agent.name.key("forge"),
        &agent.worker.forge.as_ref()?.repository,
    );
    let ask = async {
        let Some(forge) = worker::forge(agent)? else {
            return anyhow::Ok(None);
        };
        let login = forge.api.own_login().await?;
        forge.api.default_branch().await?;
        let missing = forge.api.missing_rights().await?;
        Ok(Some(match missing.is_empty() {
            true => Finding::Good(format!(
                "@{} may push to {repository}, and post there",
                login.trim_end_matches("[bot]")
            )),
            false => Finding::problem(
                format!(
                    "on {repository}, the token of {login} may not {}",
                    missing.join(", or ")
                ),
                "give its account write access, and the token the rights to write contents, issues and pull requests",
            ),
        }))
    };
    ask.await.unwrap_or_else(|error| {
        Some(problem(
            error.context(format!("{repository} cannot be read")),
            &format!("correct the url, the repository or the token in [{key}]"),
        ))
    })
}
