//! What no single key shows: whether the agents, callers, peers and budgets fit together.

use std::path::Path;

use super::{AgentConfig, Config};
use crate::{
    agents::Permissions,
    authority::AuthorityKind,
    base::{ConfigError, Finding, TokenHash},
    service::{
        Listener,
        callers::{Configured, RESERVED_NAMES},
    },
};

impl Config {
    pub fn check(&self) -> anyhow::Result<()> {
        self.check_all()
            .map_err(|error| self.with_line(error.into()))
    }

    fn check_all(&self) -> Result<(), ConfigError> {
        self.check_tokens()?;
        if self.authority.kind == AuthorityKind::Inkbox
            && !self.agents().any(|agent| agent.is_at_inkbox())
        {
            return Err(ConfigError::new(
                "authority.kind",
                "is inkbox, whose tasks go to [worker], and there is none",
            ));
        }
        self.agents().try_for_each(|agent| agent.check())?;
        self.check_dollar_budgets()
    }

    /// A slip in a name would leave a caller with no budget, or shut it out.
    pub fn unknown_callers(&self, has_token: impl Fn(&str) -> bool) -> Vec<Finding> {
        // Inkbox's handles have budgets too, and so do the people on a forge.
        let budgets = self.budgets.0.keys().filter(|_| {
            self.authority.kind == AuthorityKind::Embedded
                && self.agents().all(|it| it.worker.forge.is_none())
        });
        let mut named: Vec<_> = budgets
            .map(|name| (format!("budgets.{name}"), name))
            .collect();
        for agent in self.agents() {
            let listed = agent.worker.callers.iter().flatten();
            named.extend(listed.map(|name| (agent.name.key("callers"), name)));
        }
        named.retain(|(_, name)| !has_token(name) && !RESERVED_NAMES.contains(&name.as_str()));
        let warning = |(key, name)| {
            Finding::warning(
                format!("{key} names {name}, who has no token"),
                format!("correct the name, or run `onit callers add {name}`"),
            )
        };
        named.into_iter().map(warning).collect()
    }

    pub fn configured_callers(&self) -> Configured {
        Configured {
            tokens: self
                .callers
                .iter()
                .map(|(name, token)| (name.clone(), token.hash()))
                .collect(),
            may_be_open: self.allows_anonymous_callers(),
            has_inbox: self.agents().any(|it| !it.is_at_inkbox()),
        }
    }

    /// The admin listener's own token, which onit makes if it must. `None` if it can do without.
    pub fn admin_token(
        &self,
        journal: &Path,
        may_be_open: bool,
    ) -> anyhow::Result<Option<TokenHash>> {
        Ok(match &self.admin.token {
            Some(token) => Some(token.hash()),
            None if may_be_open && self.is_open_mode() => None,
            None => Some(Listener::Admin.own_token(journal)?.hash()),
        })
    }

    fn check_tokens(&self) -> Result<(), ConfigError> {
        let mut seen = Vec::new();
        for (name, token) in &self.callers {
            if seen.contains(&token.hash()) {
                return Err(ConfigError::new(
                    format!("callers.{name}"),
                    "has the same token as another caller",
                ));
            }
            seen.push(token.hash());
        }
        Ok(())
    }
}

impl AgentConfig<'_> {
    fn check(&self) -> Result<(), ConfigError> {
        self.worker.check()?;
        let refuse = |key, what: &str| Err(self.worker.error(key, what));
        if self.is_at_inkbox() && self.worker.callers.is_some() {
            return refuse(
                "callers",
                "is not for Inkbox, where authority.allowed_callers says who may call",
            );
        }
        if self.is_at_inkbox() && self.worker.forge.is_some() {
            return refuse(
                "forge",
                "needs an agent that is not Inkbox's: move this table's keys to an [agents.NAME]",
            );
        }
        let may_edit = |it: &AgentConfig<'_>| {
            it.worker.shares_a_folder() && it.worker.permissions != Some(Permissions::ReadOnly)
        };
        let mut others = self
            .config
            .agents()
            .filter(|it| it.name != self.name && may_edit(it));
        if self.worker.git.patch
            && self.worker.shares_a_folder()
            && let Some(other) = others.find(|it| it.served_folder() == self.served_folder())
        {
            let what = format!(
                "would hand out the edits of {}, which works in the same folder. Give either worktrees",
                other.name
            );
            return refuse("git.patch", &what);
        }
        for name in &self.worker.peers {
            let is_remote = self.config.peers.contains_key(&name.as_str().into());
            let what = match self.config.agent(name) {
                None if is_remote => {
                    "is in [peers], which every agent may delegate to. Leave it out here"
                }
                None => "is no agent of this onit",
                Some(_) if is_remote => "is both an agent and one of [peers]. Rename one",
                Some(peer) if peer.is_at_inkbox() => "takes its tasks from Inkbox alone",
                Some(_) => continue,
            };
            return refuse("peers", &format!("names {name:?}, which {what}"));
        }
        Ok(())
    }
}
