//! A model peer, which takes a repeated message id for a retry.

use onit_actors::model::*;

#[derive(Default)]
pub struct Peer {
    pub tasks: Vec<Delegated>,
    pub is_down: bool,
}

pub struct Delegated {
    /// The task that delegated it.
    pub owner: TaskId,
    pub view: PeerView,
    /// All that it has ever asked or answered.
    pub said: Vec<String>,
    messages: Vec<MessageId>,
}

impl Delegated {
    pub fn stop(&mut self, state: TaskState) {
        let text = format!("peer text {} of {:?}", self.said.len(), self.view.task);
        self.said.push(text.clone());
        (self.view.state, self.view.question_id, self.view.text) = (state, text.clone(), text);
    }
}

impl Peer {
    pub fn take(&mut self, owner: &TaskId, call: &PeerCall) -> PeerView {
        let task = match call {
            PeerCall::Read(id) | PeerCall::Cancel(id) | PeerCall::Send { task: Some(id), .. } => {
                let mut all = self.tasks.iter_mut();
                all.find(|it| it.view.task.as_ref() == Some(id))
                    .expect("a task of this peer")
            }
            PeerCall::Send { message, .. } => self.opened_by(owner, &message.id),
        };
        match call {
            _ if task.view.state.is_terminal() => {}
            PeerCall::Cancel(_) => task.stop(TaskState::Canceled),
            PeerCall::Send { message, .. } if !task.messages.contains(&message.id) => {
                task.messages.push(message.id.clone());
                task.view.state = TaskState::Working;
            }
            _ => {}
        }
        task.view.clone()
    }

    fn opened_by(&mut self, owner: &TaskId, message: &MessageId) -> &mut Delegated {
        let known = self
            .tasks
            .iter()
            .position(|it| it.messages.contains(message));
        let index = known.unwrap_or(self.tasks.len());
        if known.is_none() {
            self.tasks.push(Delegated {
                owner: owner.clone(),
                view: PeerView {
                    task: Some(format!("p{index}").into()),
                    state: TaskState::Submitted,
                    text: String::new(),
                    question_id: String::new(),
                },
                said: Vec::new(),
                messages: Vec::new(),
            });
        }
        &mut self.tasks[index]
    }
}
