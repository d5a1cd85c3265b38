//! The work that a task has handed to peers, and what they have said of it.
//!
//! ```text
//! Sending ─> Awaited ─> Ended       any that has not ended ─> Canceling ─> Ended
//!    ^          v
//!    └─────  Asking
//! ```

use std::ops::Not;
use std::{mem, sync::Arc};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::model::{
    DelegationId, MAX_PEER_MESSAGES, PeerMessage, PeerName, PeerResult, Rejection, TaskId,
    TaskState,
};

/// They belong to the task, so they outlast a question to the caller.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Delegations {
    #[serde(rename = "delegations", default, skip_serializing_if = "Vec::is_empty")]
    all: Vec<Delegation>,
    /// What peers have said that no turn has finished with, oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    results: Vec<PeerResult>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Delegation {
    pub id: DelegationId,
    pub peer: PeerName,
    /// The peer's task, once it is known.
    task: Option<TaskId>,
    state: State,
    /// Of the last question that was passed on, since a read may show it again.
    last_question_id: Option<String>,
    /// The result or the open question, for any turn that checks.
    last_text: Option<Arc<str>>,
    /// That text is onit's own, on why the peer gave none.
    #[serde(default, skip_serializing_if = "Not::not")]
    is_unanswered: bool,
    /// Of each message to the peer: the turn that sent it and its text.
    fingerprints: Vec<u64>,
    last_sent_at: Timestamp,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum State {
    Sending(Unsent),
    Awaited {
        /// Why the peer refused an answer, until a read shows whether its task has moved on.
        refusal: Option<String>,
    },
    Asking(TaskState),
    Canceling {
        /// When onit stops trying.
        by: Timestamp,
        /// A first message may have arrived, and only sending it again tells as which task.
        unsent: Option<Unsent>,
    },
    Ended(TaskState),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Unsent {
    pub message: PeerMessage,
    /// Set before each try, and taken back if the first one certainly failed.
    pub may_have_arrived: bool,
}

impl Delegations {
    pub fn iter(&self) -> impl Iterator<Item = &Delegation> {
        self.all.iter()
    }

    pub fn get(&self, id: DelegationId) -> Option<&Delegation> {
        self.iter().find(|delegation| delegation.id == id)
    }

    pub fn update(&mut self, id: DelegationId, change: impl FnOnce(&mut Delegation)) {
        if let Some(found) = self.all.iter_mut().find(|delegation| delegation.id == id) {
            change(found);
        }
    }

    pub fn results(&self) -> &[PeerResult] {
        &self.results
    }

    /// The one that has sent this message already, and is not withdrawn.
    pub fn repeated_by(&self, peer: &PeerName, fingerprint: u64) -> Option<DelegationId> {
        let mut live = self
            .iter()
            .filter(|d| d.shown_state() != TaskState::Canceled);
        Some(
            live.find(|d| d.peer == *peer && d.fingerprints.contains(&fingerprint))?
                .id,
        )
    }

    /// The one whose question a message to this task answers. `None` means that it starts one.
    pub fn answered_by(
        &self,
        peer: &PeerName,
        task: Option<&TaskId>,
    ) -> Result<Option<DelegationId>, Rejection> {
        if self.iter().map(|d| d.fingerprints.len()).sum::<usize>() >= MAX_PEER_MESSAGES {
            return Err(Rejection::TooManyMessages);
        }
        if task.is_none() {
            return Ok(None);
        }
        match self.iter().find(|d| d.peer == *peer && d.task() == task) {
            Some(asking) if asking.is_asking() => Ok(Some(asking.id)),
            Some(_) => Err(Rejection::NothingAsked),
            None => Err(Rejection::NoSuchDelegation),
        }
    }

    /// Adds one, which must be given its first message at once.
    pub fn add(&mut self, peer: PeerName) -> DelegationId {
        let id = DelegationId(self.all.len() + 1);
        self.all.push(Delegation {
            id,
            peer,
            task: None,
            state: State::Awaited { refusal: None },
            last_question_id: None,
            last_text: None,
            is_unanswered: false,
            fingerprints: Vec::new(),
            last_sent_at: Timestamp::UNIX_EPOCH,
        });
        id
    }

    pub fn add_result(&mut self, result: PeerResult) {
        self.update(result.delegation, |d| {
            d.last_text = Some(result.text.clone())
        });
        self.results.push(result);
    }

    /// Drops this many of the oldest.
    pub fn forget_results(&mut self, count: usize) {
        self.results.drain(..count.min(self.results.len()));
    }

    /// The size of the texts that can be long.
    pub fn text_bytes(&self) -> usize {
        let said = self.iter().filter_map(Delegation::last_text);
        let unsent = self.iter().filter_map(|d| Some(&d.unsent()?.message.text));
        let results = self.results.iter().map(|result| &result.text);
        said.chain(unsent)
            .chain(results)
            .map(|text| text.len())
            .sum()
    }
}

impl Delegation {
    pub fn task(&self) -> Option<&TaskId> {
        self.task.as_ref()
    }

    pub fn last_text(&self) -> Option<&Arc<str>> {
        self.last_text.as_ref()
    }

    /// What the peer itself has said last.
    pub fn last_answer(&self) -> Option<&str> {
        self.last_text.as_deref().filter(|_| !self.is_unanswered)
    }

    pub fn mark_unanswered(&mut self) {
        self.is_unanswered = true;
    }

    pub fn last_sent_at(&self) -> Timestamp {
        self.last_sent_at
    }

    /// Its state, as a worker is told it.
    pub fn shown_state(&self) -> TaskState {
        match self.state {
            State::Sending(_) => TaskState::Submitted,
            State::Awaited { .. } => TaskState::Working,
            State::Canceling { .. } => TaskState::Canceled,
            State::Asking(state) | State::Ended(state) => state,
        }
    }

    /// Whether the peer is to say something more without being spoken to.
    pub fn is_awaited(&self) -> bool {
        matches!(self.state, State::Sending(_) | State::Awaited { .. })
    }

    pub fn is_asking(&self) -> bool {
        matches!(self.state, State::Asking(_))
    }

    pub fn is_open(&self) -> bool {
        self.is_awaited() || self.is_asking()
    }

    pub fn is_owed_a_call(&self) -> bool {
        matches!(self.state, State::Sending(_) | State::Canceling { .. })
    }

    /// Until when onit will try to cancel it, if that is wanted and not yet done.
    pub fn cancel_by(&self) -> Option<Timestamp> {
        let State::Canceling { by, .. } = self.state else {
            return None;
        };
        Some(by)
    }

    pub fn unsent(&self) -> Option<&Unsent> {
        match &self.state {
            State::Sending(unsent) => Some(unsent),
            State::Canceling { unsent, .. } => unsent.as_ref(),
            State::Awaited { .. } | State::Asking(_) | State::Ended(_) => None,
        }
    }

    pub fn refusal(&self) -> Option<&str> {
        let State::Awaited { refusal } = &self.state else {
            return None;
        };
        refusal.as_deref()
    }

    pub fn has_passed_on(&self, question_id: &str) -> bool {
        self.last_question_id.as_deref() == Some(question_id)
    }

    pub fn send(&mut self, message: PeerMessage, fingerprint: u64, now: Timestamp) {
        self.state = State::Sending(Unsent {
            message,
            may_have_arrived: false,
        });
        (self.last_text, self.last_sent_at) = (None, now);
        self.fingerprints.push(fingerprint);
    }

    pub fn set_may_have_arrived(&mut self, may_have_arrived: bool) {
        if let State::Sending(unsent)
        | State::Canceling {
            unsent: Some(unsent),
            ..
        } = &mut self.state
        {
            unsent.may_have_arrived = may_have_arrived;
        }
    }

    /// The peer has taken the message as this task, or has refused it.
    pub fn end_sending(&mut self, taken: Result<Option<TaskId>, String>) {
        let refusal = taken
            .map(|task| self.task = self.task.take().or(task))
            .err();
        match &mut self.state {
            State::Sending(_) => self.state = State::Awaited { refusal },
            State::Canceling { unsent, .. } => *unsent = None,
            State::Awaited { .. } | State::Asking(_) | State::Ended(_) => {}
        }
    }

    pub fn ask(&mut self, state: TaskState, question_id: String) {
        if self.is_open() {
            (self.state, self.last_question_id) = (State::Asking(state), Some(question_id));
        }
    }

    pub fn cancel(&mut self, by: Timestamp) {
        let earlier = mem::replace(&mut self.state, State::Canceling { by, unsent: None });
        if let (State::Sending(first), None) = (earlier, &self.task) {
            self.state = State::Canceling {
                by,
                unsent: Some(first),
            };
        }
    }

    pub fn end(&mut self, state: TaskState) {
        self.state = State::Ended(state);
    }
}
