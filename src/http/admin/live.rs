//! What a live task is waiting for, in words.

use onit_actors::{
    lifecycle::{Approval, Phase, Status, Wait},
    supervisor::{Gate, SupervisorStatus},
};
use serde::Serialize;

#[derive(Serialize)]
pub struct Live {
    #[serde(flatten)]
    status: Status,
    /// It completes the sentence "It is waiting for".
    waiting_for: String,
}

impl Live {
    pub fn new(mut status: Status, supervisor: &SupervisorStatus, approvals: &[Approval]) -> Self {
        let pause = supervisor.paused_until.and(supervisor.outage);
        if let (Wait::Slot, Some(cause)) = (status.wait, pause) {
            (status.wait, status.until) = (Wait::Agent(cause), supervisor.paused_until);
        }
        let mut waiting_for = match approvals.iter().find(|it| it.task_id == status.task_id) {
            Some(approval) => format!("a decision on approval {}", approval.id),
            None => words(&status, supervisor),
        };
        let peers_error = status.delegations.iter().find_map(|it| it.error.as_ref());
        if let Some(error) = status.error.as_ref().or(peers_error) {
            waiting_for += &format!(". The last try failed: {error}");
        }
        Self {
            status,
            waiting_for,
        }
    }
}

fn words(status: &Status, supervisor: &SupervisorStatus) -> String {
    match status.wait {
        Wait::Journal => "the journal, which cannot be written".into(),
        Wait::Read => "the authority to show the task".into(),
        Wait::Send => match status.phase {
            Phase::Acknowledging => "the authority to take the receipt".into(),
            Phase::Replying => "the authority to take the outcome".into(),
            _ => "a reply that is on its way".into(),
        },
        Wait::Slot if supervisor.gate == Gate::Closed => "onit's next start".into(),
        Wait::Slot if supervisor.running < supervisor.slots => {
            "an earlier task of its context".into()
        }
        Wait::Slot => format!("a worker slot, with {0} of {0} taken", supervisor.slots),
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
