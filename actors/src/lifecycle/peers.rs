//! Calling peers: each delegation sends, polls and cancels by itself, one call at a time.
//!
//! None of this touches the outbox, so a peer that is down holds up no message to the caller.

use std::{collections::BTreeMap, mem, time::Duration};

use jiff::Timestamp;

use super::{
    CallId, Effect, Note, Ruling, Task, Ticket, Unavailable, Verdict, after, backoff::Retries,
    delegation::Delegation,
};
use crate::{
    model::{DelegationId, TaskId, TaskState},
    ports::{AuthorityError, PeerCall, PeerError, PeerView},
};

const NOT_AWAITED: Verdict = Ruling::Duplicate.because("nothing more is awaited of that task");

#[derive(Debug, Default)]
pub(super) struct Calls {
    states: BTreeMap<DelegationId, CallState>,
    made: u64,
}

#[derive(Debug, Default)]
struct CallState {
    in_flight: Option<InFlight>,
    /// Webhooks that wait for a read which has yet to start.
    hints: Vec<Ticket>,
    /// `None` means at once.
    next_poll: Option<Timestamp>,
    backoff: Retries,
}

#[derive(Debug)]
struct InFlight {
    id: CallId,
    purpose: Purpose,
    hints: Vec<Ticket>,
    /// It sends a message of which no earlier try can have arrived.
    is_first_try: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Purpose {
    Send,
    Read,
    Cancel,
}

impl Calls {
    pub fn is_busy(&self) -> bool {
        self.states.values().any(|state| state.in_flight.is_some())
    }

    pub fn deadline(&self) -> Option<Timestamp> {
        let states = self.states.values();
        let waits = states.flat_map(|state| [state.next_poll, state.backoff.until()]);
        waits.flatten().min()
    }

    pub fn error_of(&self, id: DelegationId) -> Option<String> {
        self.states
            .get(&id)?
            .backoff
            .error()
            .map(ToString::to_string)
    }

    pub fn reset_backoff(&mut self, id: DelegationId) {
        self.states.entry(id).or_default().backoff = Retries::default();
    }

    pub fn poll_all_now(&mut self) {
        self.states.values_mut().for_each(|it| it.next_poll = None);
    }
}

impl Task {
    /// Someone says that a peer's task has stopped. Only a read is believed.
    pub(super) fn on_peer_hint(&mut self, ticket: Ticket, task: &TaskId) {
        let mut all = self.record.delegations.iter();
        match all.find(|d| d.task.as_ref() == Some(task)).map(|d| d.id) {
            Some(id) => self.calls.states.entry(id).or_default().hints.push(ticket),
            None => self.answer(ticket, NOT_AWAITED),
        }
    }

    pub(super) fn call_peers(&mut self) {
        for index in 0..self.record.delegations.len() {
            let id = self.record.delegations[index].id;
            if self.record.delegations[index].is_withdrawn_in_time() {
                self.end_delegation(id, TaskState::Canceled);
            }
            let mut state = self.calls.states.remove(&id).unwrap_or_default();
            self.start_due_call(index, &mut state);
            self.calls.states.insert(id, state);
        }
    }

    pub(super) fn on_peer_answered(&mut self, call: CallId, answer: Result<PeerView, PeerError>) {
        let ended = self.calls.states.iter_mut().find_map(|(id, state)| {
            Some((*id, state.in_flight.take_if(|flight| flight.id == call)?))
        });
        let Some((
            id,
            InFlight {
                purpose,
                hints,
                is_first_try,
                ..
            },
        )) = ended
        else {
            return;
        };
        if is_first_try && matches!(answer, Err(PeerError::NotSent(_))) {
            self.mark_unsent(id, false);
        }
        let Some(delegation) = self.record.delegation(id).cloned() else {
            return;
        };
        if let Err(error) = &answer {
            self.note_failure(&delegation, purpose, error);
        }
        let results_before = self.record.results.len();
        match answer {
            Err(PeerError::NotSent(error) | PeerError::Unknown(error))
                if !self.gives_up(&delegation, purpose) =>
            {
                self.retry_call(id, error);
                for ticket in hints {
                    self.perform(Effect::Answer(ticket, Err(Unavailable::Peer)));
                }
                return;
            }
            _ if purpose == Purpose::Cancel => self.end_delegation(id, TaskState::Canceled),
            Ok(view) => self.on_peer_view(&delegation, purpose, view),
            Err(error) => self.on_given_up(&delegation, purpose, &error),
        }
        let next_poll = after(self.now, self.poll_interval(&delegation));
        let state = self.calls.states.entry(id).or_default();
        (state.backoff, state.next_poll) = (Retries::default(), Some(next_poll));

        let mut has_news = self.record.results.len() > results_before;
        for ticket in hints {
            let verdict = match mem::take(&mut has_news) {
                true => Ruling::Admitted.because("the result is journaled"),
                false => Ruling::Stale.because("the peer shows nothing new"),
            };
            self.answer(ticket, verdict);
        }
    }

    /// Starts the call that is due, if one is.
    fn start_due_call(&mut self, index: usize, state: &mut CallState) {
        state.backoff.expire(self.now);
        state.next_poll.take_if(|due| *due <= self.now);
        let delegation = &self.record.delegations[index];
        let is_followed = delegation.is_awaited() && self.record.open_generation().is_some();
        let is_polled = is_followed && !self.draining;
        // A poll that nothing will come of must keep neither an answer nor a shutdown waiting.
        let is_useless = |call: &mut InFlight| {
            call.purpose == Purpose::Read && (!is_followed || !is_polled && call.hints.is_empty())
        };
        let dropped = state.in_flight.take_if(is_useless);
        let may_call = !state.backoff.holds_back(self.draining) && !self.journal_down;
        let can_be_read = is_followed && delegation.unsent.is_none();
        let wants_read =
            !state.hints.is_empty() || is_polled && may_call && state.next_poll.is_none();

        let call = match (&delegation.unsent, &delegation.task) {
            _ if state.in_flight.is_some() => None,
            (Some(unsent), task) if may_call => Some((
                Purpose::Send,
                PeerCall::Send {
                    task: task.clone(),
                    message: unsent.message.clone(),
                    text: unsent.text.clone(),
                    hops: self.record.hops.saturating_add(1),
                    is_retry: unsent.may_have_arrived,
                    is_withdrawn: delegation.cancel_by.is_some(),
                },
            )),
            (None, Some(task)) if may_call && delegation.cancel_by.is_some() => {
                Some((Purpose::Cancel, PeerCall::Cancel(task.clone())))
            }
            (None, Some(task)) if can_be_read && wants_read => {
                Some((Purpose::Read, PeerCall::Read(task.clone())))
            }
            _ => None,
        };
        let (delegation_id, peer) = (delegation.id, delegation.peer.clone());
        let mut moot = dropped.map(|call| call.hints).unwrap_or_default();
        // Hints can wait for a send in flight, and for nothing slower.
        if !is_followed || !can_be_read && state.in_flight.is_none() {
            moot.append(&mut state.hints);
        }
        for ticket in moot {
            self.answer(ticket, NOT_AWAITED);
        }
        if let Some((purpose, call)) = call {
            self.calls.made += 1;
            let (id, hints) = (CallId(self.calls.made), mem::take(&mut state.hints));
            let is_first_try = matches!(
                call,
                PeerCall::Send {
                    is_retry: false,
                    ..
                }
            );
            if is_first_try {
                self.mark_unsent(delegation_id, true);
            }
            state.in_flight = Some(InFlight {
                id,
                purpose,
                hints,
                is_first_try,
            });
            self.perform(Effect::CallPeer(id, peer, call));
        }
    }

    fn mark_unsent(&mut self, id: DelegationId, may_have_arrived: bool) {
        self.edit().update_delegation(id, |delegation| {
            if let Some(unsent) = &mut delegation.unsent {
                unsent.may_have_arrived = may_have_arrived;
            }
        });
    }

    /// Reads go on for as long as the task waits, which has a deadline of its own.
    fn gives_up(&self, delegation: &Delegation, purpose: Purpose) -> bool {
        let send_by = after(delegation.last_sent_at, self.policy.outage_limit);
        let by = delegation.cancel_by.unwrap_or(send_by);
        purpose != Purpose::Read && by <= self.now
    }

    /// A peer that stays down gives one note, and not one for each try.
    fn note_failure(&mut self, delegation: &Delegation, purpose: Purpose, error: &PeerError) {
        let error = error.to_string();
        let is_repeat = self.calls.error_of(delegation.id).as_ref() == Some(&error);
        if !is_repeat || self.gives_up(delegation, purpose) {
            self.note(Note::PeerCallFailed {
                delegation: delegation.id,
                peer: delegation.peer.clone(),
                error,
            });
        }
    }

    fn retry_call(&mut self, id: DelegationId, error: AuthorityError) {
        let mut state = self.calls.states.remove(&id).unwrap_or_default();
        state.backoff = self.back_off(&state.backoff, error);
        self.calls.states.insert(id, state);
    }

    /// Quick work is noticed quickly, and long work costs few calls.
    fn poll_interval(&self, delegation: &Delegation) -> Duration {
        let longest = self.policy.poll_interval;
        (self.time_since(delegation.last_sent_at) / 4).clamp(longest / 20, longest)
    }
}
