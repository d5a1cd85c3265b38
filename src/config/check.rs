//! What no single key shows: whether the agents, callers, peers and budgets fit together.

use super::{AgentConfig, Config};
use crate::{
    agents::Permissions,
    authority::AuthorityKind,
    base::{Finding, is_plain_name},
    http::callers::RESERVED_NAMES,
};

impl Config {
    pub fn check(&self) -> anyhow::Result<()> {
        self.check_tokens()?;
        for name in self.agents.keys() {
            let key = format!("agents.{name}");
            if name.is_default() {
                return Err(self.fault(&key, "the name worker is taken: it is that of [worker]"));
            }
            if let Err(rule) = is_plain_name(name.as_str()) {
                return Err(self.fault(&key, &format!("{name:?} cannot name an agent: {rule}")));
            }
        }
        if self.worker.is_none() && self.authority.kind == AuthorityKind::Inkbox {
            let what = "with Inkbox, the identity's tasks go to [worker], and there is none";
            return Err(self.fault("authority.kind", what));
        }
        self.agents().try_for_each(|agent| agent.check())?;
        self.check_dollar_budgets()
    }

    /// A slip in a name would leave a caller with no budget, or shut it out.
    pub fn unknown_callers(&self, has_token: impl Fn(&str) -> bool) -> Vec<Finding> {
        // Inkbox's handles have budgets too.
        let budgets = self
            .budgets
            .keys()
            .filter(|_| self.authority.kind == AuthorityKind::Embedded);
        let mut named: Vec<_> = budgets
            .map(|name| (format!("budgets.{name}"), name))
            .collect();
        for agent in self.agents() {
            let listed = agent.worker.callers.iter().flatten();
            named.extend(listed.map(|name| (format!("{}.callers", agent.table()), name)));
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

    fn check_tokens(&self) -> anyhow::Result<()> {
        let mut seen = Vec::new();
        for (name, token) in &self.callers {
            if seen.contains(&token.hash()) {
                let key = format!("callers.{name}");
                return Err(
                    self.fault(&key, &format!("{key} has the same token as another caller"))
                );
            }
            seen.push(token.hash());
        }
        Ok(())
    }
}

impl AgentConfig<'_> {
    fn check(&self) -> anyhow::Result<()> {
        let refuse = |key: &str, what: &str| {
            let key = format!("{}.{key}", self.table());
            Err(self.config.fault(&key, &format!("{key}: {what}")))
        };
        if self.name.is_default() && self.worker.card.is_some() {
            return refuse("card", "the worker's card is the [card] table");
        }
        if self.is_at_inkbox() && self.worker.callers.is_some() {
            return refuse(
                "callers",
                "with Inkbox, authority.allowed_callers says who may call",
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
                "a patch would hold the edits of {}, which works in the same folder. Give either worktrees",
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
            return refuse("peers", &format!("{name:?} {what}"));
        }
        Ok(())
    }
}
