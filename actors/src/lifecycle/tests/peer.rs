//! An agent to delegate to, which takes a repeated message id for a retry.

use super::*;
use crate::model::{DelegationRequest, DelegationStatus, MessageId};

#[derive(Default)]
pub struct Peer {
    /// The first is called `p0`.
    pub tasks: Vec<PeerView>,
    /// Each distinct message, with the task that took it.
    pub messages: Vec<(MessageId, usize)>,
    pub calls: Vec<PeerCall>,
    pub mood: Mood,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Mood {
    #[default]
    Well,
    /// No connection can be made.
    Down,
    LosingResponses,
    Hanging,
    /// It refuses every message.
    Refusing,
    /// It takes an answer, and goes on showing its question.
    Lagging,
}

impl Peer {
    pub fn stop(&mut self, task: usize, state: TaskState, text: &str) {
        let task = &mut self.tasks[task];
        (task.state, task.text) = (state, text.into());
        task.question_id.push('+');
    }

    pub fn states(&self) -> Vec<TaskState> {
        self.tasks.iter().map(|task| task.state).collect()
    }

    /// `None` if no answer ever comes.
    pub fn take(&mut self, call: PeerCall) -> Option<Result<PeerView, PeerError>> {
        self.calls.push(call.clone());
        let unknown = Some(Err(PeerError::Unknown(PortError::new("no response"))));
        match self.mood {
            Mood::Refusing if matches!(call, PeerCall::Send { .. }) => {
                Some(Err(PeerError::Refused("no".into())))
            }
            Mood::Well | Mood::Lagging | Mood::Refusing => Some(Ok(self.perform(call))),
            Mood::Down => Some(Err(PeerError::NotSent(PortError::new("down")))),
            Mood::LosingResponses => Some(self.perform(call)).and(unknown),
            Mood::Hanging => None,
        }
    }

    fn perform(&mut self, call: PeerCall) -> PeerView {
        let index_of = |id: &TaskId| id.as_str()[1..].parse::<usize>().unwrap();
        let index = match call {
            PeerCall::Send { task, message, .. } => {
                self.receive(task.as_ref().map(index_of), message.id)
            }
            PeerCall::Read(task) => index_of(&task),
            PeerCall::Cancel(task) => {
                if !self.tasks[index_of(&task)].state.is_terminal() {
                    self.stop(index_of(&task), TaskState::Canceled, "");
                }
                index_of(&task)
            }
        };
        self.tasks[index].clone()
    }

    fn receive(&mut self, task: Option<usize>, message: MessageId) -> usize {
        if let Some((_, first)) = self.messages.iter().find(|(id, _)| *id == message) {
            return *first;
        }
        let index = task.unwrap_or(self.tasks.len());
        if task.is_none() {
            self.tasks.push(PeerView {
                task: Some(format!("p{index}").into()),
                state: TaskState::Working,
                text: String::new(),
                question_id: String::new(),
            });
        } else if self.mood != Mood::Lagging && !self.tasks[index].state.is_terminal() {
            self.tasks[index].state = TaskState::Working;
        }
        self.messages.push((message, index));
        index
    }
}

impl World {
    /// The first turn has delegated this many tasks, and ended.
    pub fn parked_on(tasks: usize) -> Self {
        let mut world = Self::running();
        for number in 0..tasks {
            world.delegate(&format!("job {number}")).unwrap();
        }
        world.answer("I'll wait.");
        world
    }

    pub fn delegate(&mut self, text: &str) -> Result<Vec<DelegationStatus>, Rejection> {
        self.send_to_peer(None, text)
    }

    pub fn send_to_peer(
        &mut self,
        task: Option<&str>,
        text: &str,
    ) -> Result<Vec<DelegationStatus>, Rejection> {
        self.ask_about_peers(DelegationRequest::Send {
            peer: "reviewer".into(),
            task: task.map(Into::into),
            message: PeerMessage {
                id: format!("{text} in attempt {}", self.turns.len()).into(),
                text: text.into(),
                handover: None,
            },
        })
    }

    pub fn peer_webhook(&mut self, task: &str) -> Option<Result<Disposition, Unavailable>> {
        self.ask(|ticket| Event::Request(ticket, Request::PeerHint(task.into())))
    }

    /// The texts of the results that each turn was given, as in `["", "a b"]`.
    pub fn wake_ups(&self) -> Vec<String> {
        let results = self.turns.iter().map(|turn| turn.results.iter());
        results
            .map(|all| all.map(|it| &*it.text).collect::<Vec<_>>().join(" "))
            .collect()
    }
}
