//! What the operator can see and do.

mod actions;
pub mod answers;
mod controls;
mod files;
mod live;
mod overview;
mod report;
mod timeline;

use std::sync::Arc;

use jiff::Timestamp;
use onit_actors::{
    journal::{Action, ActionKind, Journal, TaskRow},
    model::{AgentName, TaskId},
    supervisor::Gateway,
};
use tokio::sync::mpsc;

pub use self::{actions::OperatorMessage, controls::ReloadRequest, files::FileContent};
use super::{Agents, NO_SUCH_TASK, Problem, ServedAgent, people::People};

#[derive(Clone)]
pub struct Operator {
    /// Of whoever is acting.
    pub name: String,
    pub gateway: Gateway,
    pub journal: Journal,
    pub agents: Arc<Agents>,
    pub people: People,
    pub reloads: mpsc::Sender<ReloadRequest>,
}

impl Operator {
    pub fn agent(&self, name: &AgentName) -> Result<Arc<ServedAgent>, Problem> {
        self.agents
            .get(name)
            .ok_or_else(|| self.agents.missing(name, |_| true))
    }

    async fn find(&self, task: TaskId) -> Result<TaskRow, Problem> {
        self.journal.find_task(task).await?.ok_or(NO_SUCH_TASK)
    }

    /// Notes what the operator began to do at that time.
    async fn record(
        &self,
        at: Timestamp,
        action: ActionKind,
        task: Option<&TaskId>,
        subject: Option<&str>,
    ) {
        let (task_id, subject) = (task.cloned(), subject.map(Into::into));
        self.journal
            .record_action(Action {
                at,
                action,
                task_id,
                subject,
                by: Some(self.name.clone()),
            })
            .await;
    }
}
