//! A model authority, which is either exact like the embedded inbox or loose like Inkbox.

use std::collections::BTreeSet;

use jiff::Timestamp;
use onit_actors::{
    model::{Caller, Message, MessageId, Part, Role, TaskId, TaskState, TaskView},
    ports::{Delivery, Reply},
};

#[derive(Default)]
pub struct Authority {
    pub tasks: Vec<TaskView>,
    /// It knows a repeated reply, and refuses an outcome that a follow-up has overtaken.
    pub is_exact: bool,
    pub is_down: bool,
    taken: BTreeSet<(TaskId, u64)>,
}

impl Authority {
    pub fn create(&mut self, caller: usize, context: usize, now: Timestamp) -> usize {
        let handle = format!("caller{caller}");
        self.tasks.push(TaskView {
            id: format!("t{}", self.tasks.len()).into(),
            context: format!("c{context}").into(),
            caller: Caller {
                id: handle.as_str().into(),
                handle,
                organization: None,
            },
            ..TaskView::default()
        });
        self.hear(self.tasks.len() - 1, now);
        self.tasks.len() - 1
    }

    /// Adds a caller's message, whose text is its id.
    pub fn hear(&mut self, index: usize, now: Timestamp) {
        let task = &mut self.tasks[index];
        let id = format!("m{}", task.messages.len());
        append(task, Role::Caller, &id, now);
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
        if !task.state.is_active() {
            return Delivery::Stopped;
        }
        if self.is_exact && reply.intent.is_some() && *latest(task) != reply.answers {
            return Delivery::Superseded;
        }
        self.taken.insert(key);
        append(task, Role::Worker, &reply.text, now);
        task.state = reply.intent.map_or(TaskState::Working, Into::into);
        Delivery::Delivered
    }
}

pub fn latest(task: &TaskView) -> &MessageId {
    &task.latest_caller_message().expect("a first message").id
}

fn append(task: &mut TaskView, role: Role, text: &str, created_at: Timestamp) {
    let (id, parts) = (text.into(), vec![Part::from_text(text)]);
    task.messages.push(Message {
        id,
        role,
        parts,
        created_at,
    });
}
