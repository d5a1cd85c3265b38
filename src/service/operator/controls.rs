//! What the operator can do to the whole of onit: pause it, reload it, and change its callers.

use jiff::Timestamp;
use onit_actors::{journal::ActionKind, lifecycle::Unavailable, model::AgentName, monitor::Gate};
use tokio::sync::oneshot;

use super::{
    Operator,
    answers::{AgentList, Collected, IssuedToken, Reloaded},
};
use crate::{
    base::uninterrupted,
    runner::workspace::sweep,
    service::{NO_SUCH_AGENT, Problem},
};

/// Where the outcome of a reload goes.
pub type ReloadRequest = oneshot::Sender<anyhow::Result<Reloaded>>;

impl Operator {
    /// It goes on if the operator hangs up.
    pub async fn collect_garbage(&self, dry_run: bool) -> Result<Collected, Problem> {
        let runners = self.agents.runners();
        let found =
            uninterrupted(async move { Ok::<_, Problem>(sweep(&runners, dry_run).await) }).await?;
        Ok(Collected { dry_run, found })
    }

    /// `None` means every agent.
    pub async fn set_paused(
        &self,
        agent: Option<AgentName>,
        is_paused: bool,
    ) -> Result<AgentList, Problem> {
        if let Some(agent) = &agent {
            self.agents.get(agent).ok_or(NO_SUCH_AGENT)?;
        }
        let action = if is_paused {
            ActionKind::Pause
        } else {
            ActionKind::Resume
        };
        let (gateway, subject) = (
            self.gateway.clone(),
            agent.as_ref().map(AgentName::to_string),
        );
        self.change(action, subject, async move {
            Ok(gateway.set_paused(agent, is_paused).await?)
        })
        .await?;
        Ok(AgentList {
            agents: self.gateway.monitor.agents(),
        })
    }

    pub async fn reload(&self) -> Result<Reloaded, Problem> {
        if self.gateway.monitor.gate() == Gate::Closed {
            return Err(Unavailable::Draining.into());
        }
        let (request, outcome) = oneshot::channel();
        // A request that cannot be sent is dropped, which the wait then shows.
        let _ = self.reloads.send(request).await;
        let outcome = outcome.await.map_err(|_| Unavailable::Draining)?;
        outcome.map_err(|error| Problem::Failed(format!("{error:#}. Nothing was changed")))
    }

    pub async fn add_caller(&self, name: String) -> Result<IssuedToken, Problem> {
        let callers = self.callers.clone();
        self.change(ActionKind::AddCaller, Some(name.clone()), async move {
            let token = callers.add(&name).await?.expose().into();
            Ok(IssuedToken { name, token })
        })
        .await
    }

    pub async fn rotate_caller(&self, name: String) -> Result<IssuedToken, Problem> {
        let callers = self.callers.clone();
        self.change(ActionKind::RotateCaller, Some(name.clone()), async move {
            let token = callers.rotate(&name).await?.expose().into();
            Ok(IssuedToken { name, token })
        })
        .await
    }

    pub async fn remove_caller(&self, name: String) -> Result<(), Problem> {
        let callers = self.callers.clone();
        self.change(ActionKind::RemoveCaller, Some(name.clone()), async move {
            callers.remove(&name).await
        })
        .await
    }

    /// Makes a change and records it, even if the operator hangs up meanwhile.
    async fn change<T: Send + 'static>(
        &self,
        action: ActionKind,
        subject: Option<String>,
        change: impl Future<Output = Result<T, Problem>> + Send + 'static,
    ) -> Result<T, Problem> {
        let (operator, now) = (self.clone(), Timestamp::now());
        uninterrupted(async move {
            let result = change.await?;
            operator.record(now, action, None, subject.as_deref()).await;
            Ok(result)
        })
        .await
    }
}
