//! What a live task is waiting for, in words.

use onit_actors::{
    journal::TaskRow,
    lifecycle::{Phase, Status, Wait, WrapUpStep},
    monitor::{AgentStatus, Gate},
};

use super::{
    Operator,
    answers::{Live, TaskOverview},
};

impl Operator {
    pub fn live_tasks(&self, limit: usize) -> Vec<Live> {
        let monitor = &self.gateway.monitor;
        let (gate, agents) = (monitor.gate(), monitor.agents());
        monitor
            .tasks(limit)
            .into_iter()
            .map(|status| Live::new(status, gate, &agents))
            .collect()
    }

    pub(super) fn with_status(&self, row: TaskRow) -> TaskOverview {
        let monitor = &self.gateway.monitor;
        let actor = monitor
            .task(&row.task_id)
            .map(|status| Live::new(status, monitor.gate(), &monitor.agents()));
        TaskOverview { row, actor }
    }
}

impl Live {
    fn new(mut status: Status, gate: Gate, agents: &[AgentStatus]) -> Self {
        let removed = AgentStatus::default();
        let agent = agents
            .iter()
            .find(|it| it.name == status.agent)
            .unwrap_or(&removed);
        if status.wait == Wait::Slot {
            if let Some(hold) = status.hold {
                status.until = Some(hold.until);
            } else if let Some(cause) = agent.retry_at.and(agent.outage) {
                (status.wait, status.until) = (Wait::Agent(cause), agent.retry_at);
            }
        }
        let mut waiting_for = match &status.approval {
            Some(approval) => format!("a decision on approval {}", approval.id),
            None => words(&status, gate, agent),
        };
        let peers_error = status.delegations.iter().find_map(|it| it.error.as_ref());
        if let Some(error) = status.error.as_ref().or(peers_error) {
            waiting_for += &format!(". The last try failed: {error}");
        }
        let activity = match status.phase {
            _ if status.approval.is_some() => "needs approval",
            Phase::Verifying => "arriving",
            Phase::Acknowledging => "sending receipt",
            // A follow-up is queued behind its turn.
            Phase::Queued if status.wait == Wait::Turn => "running",
            Phase::Queued => "queued",
            Phase::Running => "running",
            Phase::Saving => "saving work",
            Phase::Checking => "checking work",
            Phase::Delivering => "delivering work",
            Phase::Parked => "delegated",
            Phase::Replying => "sending result",
            Phase::Stopping => "finishing",
        };
        Self {
            status,
            waiting_for,
            activity: activity.into(),
        }
    }
}

fn words(status: &Status, gate: Gate, agent: &AgentStatus) -> String {
    match status.wait {
        Wait::Journal => "the journal, which cannot be written".into(),
        Wait::Read => "its inbox to show the task".into(),
        Wait::Send => match status.phase {
            Phase::Acknowledging => "its inbox to take the receipt".into(),
            Phase::Replying => "its inbox to take the result".into(),
            _ => "a reply that is on its way".into(),
        },
        Wait::Slot if gate == Gate::Closed => "onit's next start".into(),
        Wait::Slot if agent.paused => "`onit resume`, since the agent is paused".into(),
        Wait::Slot if let Some(hold) = status.hold => format!("the next day, since {hold}"),
        Wait::Slot if agent.running < agent.slots => "an earlier task of its conversation".into(),
        Wait::Slot => format!("a worker slot, with {0} of {0} taken", agent.slots),
        Wait::Agent(cause) => format!("the agent, which is unavailable: {cause}"),
        Wait::Turn => format!("the worker to finish attempt {}", status.attempt),
        Wait::Exit => "the worker to exit".into(),
        Wait::WrapUp(WrapUpStep::Saving) => "its work to be saved".into(),
        Wait::WrapUp(WrapUpStep::Checking) => "its work to be checked".into(),
        Wait::WrapUp(WrapUpStep::CheckingBase) => {
            "the check that has failed to be tried on the base".into()
        }
        Wait::WrapUp(WrapUpStep::Pushing) => "the remote to take its branch".into(),
        Wait::WrapUp(WrapUpStep::Publishing) => status.agent.key("git.publish"),
        Wait::Peers => {
            let mut peers: Vec<_> = status
                .delegations
                .iter()
                .map(|it| it.peer.as_str())
                .collect();
            peers.sort_unstable();
            peers.dedup();
            match status.phase {
                Phase::Parked => format!("work that it delegated to {}", peers.join(", ")),
                _ => format!("its last calls to reach {}", peers.join(", ")),
            }
        }
    }
}
