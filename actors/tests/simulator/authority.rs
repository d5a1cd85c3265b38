//! A model authority, which is either exact like the embedded inbox or loose like Inkbox.

use std::collections::BTreeSet;

use jiff::Timestamp;
use onit_actors::model::*;

use crate::team::{CALLERS, TASK_PREFIXES};

#[derive(Default)]
pub struct Authority {
    pub tasks: Vec<TaskView>,
    /// It knows a repeated reply, refuses an outcome that a follow-up has overtaken, and lets a
    /// worker go on from a request for approval.
    pub is_exact: bool,
    pub is_down: bool,
    taken: BTreeSet<(TaskId, u64)>,
}

impl Authority {
    pub fn create(&mut self, agent: usize, caller: usize, context: usize, now: Timestamp) -> usize {
        let handle = CALLERS[caller].to_owned();
        self.tasks.push(TaskView {
            id: format!("{}{}", TASK_PREFIXES[agent], self.tasks.len()).into(),
            context: format!("c{context}").into(),
            caller: Caller {
                id: handle.as_str().into(),
                handle,
                organization: None,
            },
            ..TaskView::default()
        });
        self.hear(self.tasks.len() - 1, "work", now);
        self.tasks.len() - 1
    }

    /// Adds a caller's message.
    pub fn hear(&mut self, index: usize, text: &str, now: Timestamp) {
        let task = &mut self.tasks[index];
        append(task, Role::Caller, text, now);
        task.state = TaskState::Working;
    }

    pub fn task(&self, id: &TaskId) -> Option<&TaskView> {
        self.tasks.iter().find(|task| task.id == *id)
    }

    pub fn take(&mut self, reply: &Reply, now: Timestamp) -> Delivery {
        let Some(task) = self.tasks.iter_mut().find(|task| task.id == reply.task) else {
            return Delivery::Stopped;
        };
        let key = (reply.task.clone(), reply.serial);
        if self.is_exact && self.taken.contains(&key) {
            return Delivery::Delivered;
        }
        let is_open = task.state.is_active() || self.is_exact && request_shown(task).is_some();
        if !is_open {
            return Delivery::Stopped;
        }
        if self.is_exact && reply.kind.intent().is_some() && *latest(task) != reply.answers {
            return Delivery::Superseded;
        }
        self.taken.insert(key);
        append(task, Role::Worker, &reply.text, now);
        task.state = reply.kind.intent().map_or(TaskState::Working, Into::into);
        Delivery::Delivered
    }
}

pub fn latest(task: &TaskView) -> &MessageId {
    &task.latest_caller_message().expect("a first message").id
}

/// The request in a question that asks for approval.
pub fn request_in(text: &str) -> Option<&str> {
    text.strip_prefix("Approval ")?.lines().last()
}

pub fn request_shown(task: &TaskView) -> Option<&str> {
    let last = task.messages.last()?.texts().next()?;
    request_in(last).filter(|_| task.state == TaskState::InputRequired)
}

/// Whether a caller's message is its first since a question that asked for approval.
pub fn answers_a_request(task: &TaskView, id: &MessageId) -> bool {
    let before = task.messages[..task.position_of(id).unwrap_or(0)]
        .iter()
        .rev();
    let mut replies = before.take_while(|it| it.role == Role::Worker);
    replies.any(|it| it.texts().any(|text| request_in(text).is_some()))
}

fn append(task: &mut TaskView, role: Role, text: &str, created_at: Timestamp) {
    task.messages.push(Message {
        metadata: None,
        id: format!("m{}", task.messages.len()).into(),
        role,
        parts: vec![Part::from_text(text)],
        created_at,
    });
}
