//! Delegations as they are journaled, and the worker's errands that make and end them.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Effect, Note, Record, Rejection, RunId, Task, Ticket, after};

use crate::model::{
    DelegationId, Errand, MessageId, PeerName, Standing, TaskId, TaskState, digest,
};

/// Of one task, to all its peers. It ends two agents that would question each other for ever.
pub const MAX_PEER_MESSAGES: usize = 200;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Delegation {
    pub id: DelegationId,
    pub peer: PeerName,
    /// The peer's task, once it is known.
    pub task: Option<TaskId>,
    /// What the peer last showed, or `Submitted` while a message is on its way there.
    pub state: TaskState,
    pub unsent: Option<Unsent>,
    /// Until when onit will try to cancel it, if that is wanted and not yet done.
    pub cancel_by: Option<Timestamp>,
    /// The mark of the last question that was passed on, since a read may show it again.
    pub asked: Option<String>,
    /// The result or the open question, for any turn that checks.
    pub said: Option<String>,
    /// Why the peer refused an answer, until a read shows whether its task has moved on.
    pub refusal: Option<String>,
    /// Of each message to the peer: the turn that sent it and its text.
    pub fingerprints: Vec<u64>,
    pub last_sent_at: Timestamp,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Unsent {
    pub message: MessageId,
    pub text: String,
    /// Set before each try, and taken back if the first one certainly failed.
    pub may_have_arrived: bool,
}

impl Delegation {
    /// Whether the peer is to say something more without being spoken to.
    pub fn is_awaited(&self) -> bool {
        self.state.is_active() && self.cancel_by.is_none()
    }

    pub fn has_ended(&self) -> bool {
        self.state.is_terminal() || self.cancel_by.is_some()
    }

    pub fn is_asking(&self) -> bool {
        !self.has_ended() && !self.state.is_active()
    }

    /// Whether it is to be canceled, and the peer is known never to have heard of it.
    pub fn is_withdrawn_in_time(&self) -> bool {
        let never_left = self.unsent.as_ref().is_some_and(|it| !it.may_have_arrived);
        never_left && self.cancel_by.is_some()
    }

    pub fn is_owed_a_call(&self) -> bool {
        self.unsent.is_some() || self.cancel_by.is_some()
    }
}

impl Record {
    pub(super) fn owes_peers(&self) -> bool {
        self.delegations.iter().any(Delegation::is_owed_a_call)
    }

    /// Whether some delegated work has not ended.
    pub fn has_open_delegations(&self) -> bool {
        !self.delegations.iter().all(Delegation::has_ended)
    }

    /// The peers' tasks that this one has started.
    pub fn peer_tasks(&self) -> impl Iterator<Item = &TaskId> {
        self.delegations.iter().filter_map(|d| d.task.as_ref())
    }

    pub(super) fn delegation(&self, id: DelegationId) -> Option<&Delegation> {
        self.delegations.iter().find(|d| d.id == id)
    }

    pub(super) fn update_delegation(
        &mut self,
        id: DelegationId,
        change: impl FnOnce(&mut Delegation),
    ) {
        if let Some(found) = self.delegations.iter_mut().find(|d| d.id == id) {
            change(found);
        }
    }
}

impl Task {
    pub(super) fn on_errand(&mut self, run: RunId, ticket: Ticket, errand: Errand) {
        let concerned = self.at_work(run).and_then(|by| match errand {
            Errand::Send {
                peer,
                task,
                message,
                text,
            } => self
                .delegate(
                    &by,
                    peer,
                    task,
                    Unsent {
                        message,
                        text,
                        may_have_arrived: false,
                    },
                )
                .map(Some),
            Errand::Cancel(id) => {
                self.record
                    .delegation(id)
                    .ok_or(Rejection::NoSuchDelegation)?;
                self.cancel_delegations(|d| d.id == id);
                Ok(Some(id))
            }
            Errand::Check => Ok(None),
        });
        let answer = concerned.map(|id| match id {
            Some(id) => self.standings(|d| d.id == id),
            None => self.standings_with_texts(),
        });
        self.perform(Effect::AnswerWorker(ticket, answer));
    }

    pub(super) fn standings(&self, wanted: impl Fn(&Delegation) -> bool) -> Vec<Standing> {
        let standing = |d: &Delegation| Standing {
            delegation: d.id,
            peer: d.peer.clone(),
            task_id: d.task.clone(),
            state: d.cancel_by.map_or(d.state, |_| TaskState::Canceled),
            text: None,
            error: self.calls.error_of(d.id),
        };
        let all = self.record.delegations.iter();
        all.filter(|d| wanted(d)).map(standing).collect()
    }

    pub(super) fn cancel_delegations(&mut self, doomed: impl Fn(&Delegation) -> bool) {
        let all = self.record.delegations.iter();
        let doomed = all.filter(|d| !d.has_ended() && doomed(d));
        let by = after(self.now, self.policy.delegation_timeout);
        for delegation in doomed.map(|d| d.id).collect::<Vec<_>>() {
            self.edit().update_delegation(delegation, |d| {
                d.cancel_by = Some(by);
                // A first message may have arrived, and only sending it again tells as which task.
                d.unsent.take_if(|_| d.task.is_some());
            });
            self.note(Note::CancelingDelegation { delegation });
        }
    }

    fn standings_with_texts(&self) -> Vec<Standing> {
        let mut standings = self.standings(|_| true);
        for (standing, delegation) in standings.iter_mut().zip(&self.record.delegations) {
            standing.text.clone_from(&delegation.said);
        }
        standings
    }

    /// Journals a message to a peer. A turn that repeats itself, as a rerun does, sends it once.
    fn delegate(
        &mut self,
        by: &MessageId,
        peer: PeerName,
        task: Option<TaskId>,
        unsent: Unsent,
    ) -> Result<DelegationId, Rejection> {
        let turn = self.record.generation(by).map_or(0, |g| g.wakes);
        let fingerprint = digest(&serde_json::json!([by, turn, task, unsent.text]).to_string());
        let all = &self.record.delegations;
        let with_peer = || all.iter().filter(|d| d.peer == peer);
        let is_live = |d: &&Delegation| d.cancel_by.is_none() && d.state != TaskState::Canceled;
        if let Some(first) = with_peer()
            .filter(is_live)
            .find(|d| d.fingerprints.contains(&fingerprint))
        {
            return Ok(first.id);
        }
        if all.iter().map(|d| d.fingerprints.len()).sum::<usize>() >= MAX_PEER_MESSAGES {
            return Err(Rejection::TooManyMessages);
        }
        let id = match with_peer().find(|d| task.is_some() && d.task == task) {
            Some(asking) if asking.is_asking() => asking.id,
            Some(_) => return Err(Rejection::NothingAsked),
            None if task.is_some() => return Err(Rejection::NoSuchDelegation),
            None if self.record.hops >= self.policy.max_hops => return Err(Rejection::TooManyHops),
            None => self.add_delegation(peer.clone()),
        };
        self.note(Note::Delegated {
            delegation: id,
            peer,
            text: unsent.text.clone(),
        });
        let now = self.now;
        self.edit().update_delegation(id, |d| {
            d.state = TaskState::Submitted;
            d.unsent = Some(unsent);
            d.said = None;
            d.fingerprints.push(fingerprint);
            d.last_sent_at = now;
        });
        self.calls.reset_backoff(id);
        Ok(id)
    }

    fn add_delegation(&mut self, peer: PeerName) -> DelegationId {
        let (id, now) = (DelegationId(self.record.delegations.len() + 1), self.now);
        self.edit().delegations.push(Delegation {
            id,
            peer,
            task: None,
            state: TaskState::Submitted,
            unsent: None,
            cancel_by: None,
            asked: None,
            said: None,
            refusal: None,
            fingerprints: Vec::new(),
            last_sent_at: now,
        });
        id
    }
}
