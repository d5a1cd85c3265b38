//! What a live task is waiting for, in words.

use onit_actors::{
    lifecycle::{Approval, Phase, Wait},
    supervisor::{AgentStatus, Gate, LiveTask},
};
use serde::Serialize;

#[derive(Serialize)]
pub struct Live {
    #[serde(flatten)]
    task: LiveTask,
    /// It completes the sentence "It is waiting for".
    waiting_for: String,
    /// Its phase, for people.
    activity: &'static str,
}

impl Live {
    pub fn new(
        mut task: LiveTask,
        gate: Gate,
        agents: &[AgentStatus],
        approvals: &[Approval],
    ) -> Self {
        let removed = AgentStatus::default();
        let agent = agents
            .iter()
            .find(|it| it.name == task.agent)
            .unwrap_or(&removed);
        if task.status.wait == Wait::Slot {
            if let Some(hold) = task.hold {
                task.status.until = Some(hold.until);
            } else if let Some(cause) = agent.retry_at.and(agent.outage) {
                (task.status.wait, task.status.until) = (Wait::Agent(cause), agent.retry_at);
            }
        }
        let status = &task.status;
        let mut waiting_for = match approvals.iter().find(|it| it.task_id == status.task_id) {
            Some(approval) => format!("a decision on approval {}", approval.id),
            None => words(&task, gate, agent),
        };
        let peers_error = status.delegations.iter().find_map(|it| it.error.as_ref());
        if let Some(error) = status.error.as_ref().or(peers_error) {
            waiting_for += &format!(". The last try failed: {error}");
        }
        let activity = match status.phase {
            _ if approvals.iter().any(|it| it.task_id == status.task_id) => "needs approval",
            Phase::Verifying => "arriving",
            Phase::Acknowledging => "sending receipt",
            Phase::Queued => "queued",
            Phase::Running => "running",
            Phase::Parked => "delegated",
            Phase::Replying => "sending result",
            Phase::Stopping => "finishing",
        };
        Self {
            task,
            waiting_for,
            activity,
        }
    }
}

fn words(task: &LiveTask, gate: Gate, agent: &AgentStatus) -> String {
    let status = &task.status;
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
        Wait::Slot if let Some(hold) = task.hold => format!("the next day, since {hold}"),
        Wait::Slot if agent.running < agent.slots => "an earlier task of its conversation".into(),
        Wait::Slot => format!("a worker slot, with {0} of {0} taken", agent.slots),
        Wait::Agent(cause) => format!("the agent, which is unavailable: {cause}"),
        Wait::Turn => format!("the worker to finish attempt {}", status.attempt),
        Wait::Exit => "the worker to exit, or its work to be saved".into(),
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
