//! What the operator can do to the whole of onit: pause it,  reload it, and tidy it.

use jiff::Timestamp;
use onit_actors::{journal::ActionKind, lifecycle::Unavailable, model::AgentName, monitor::Gate};
use tokio::sync::oneshot;

use super::{
    Operator,
    answers::{AgentList, Collected, Reloaded},
};
use crate::{base::uninterrupted, runner::workspace::sweep, service::Problem};

pub struct ReloadRequest {
    /// The operator's name. A signal has none.
    pub by: Option<String>,
    pub outcome: oneshot::Sender<anyhow::Result<Reloaded>>,
}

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
            self.agent(agent)?;
        }
        let action = if is_paused {
            ActionKind::Pause
        } else {
            ActionKind::Resume
        };
        let (operator, now) = (self.clone(), Timestamp::now());
        uninterrupted(async move {
            operator
                .gateway
                .set_paused(agent.clone(), is_paused)
                .await?;
            operator
                .record(now, action, None, agent.as_ref().map(AgentName::as_str))
                .await;
            Ok::<_, Problem>(())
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
        let _ = self
            .reloads
            .send(ReloadRequest {
                by: Some(self.name.clone()),
                outcome: request,
            })
            .await;
        let outcome = outcome.await.map_err(|_| Unavailable::Draining)?;
        outcome.map_err(|error| Problem::Failed(format!("{error:#}. Nothing was changed")))
    }
}
