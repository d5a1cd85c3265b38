//! Calling peers: each delegation sends, polls and cancels by itself, one call at a time.
//!
//! None of this touches the outbox, so a peer that is down holds up no message to the caller.

use std::{collections::BTreeMap, mem, time::Duration};

use jiff::Timestamp;

use super::{
    CallId, Disposition, Effect, Note, Reason, Task, Ticket, Unavailable, Verdict,
    state::{delegations::Delegation, retries::Retries},
};
use crate::{
    backoff::after,
    model::{DelegationId, PeerCall, PeerError, PeerView, TaskId, TaskState},
};

const NOT_AWAITED: Verdict = Disposition::Duplicate.because(Reason::NotAwaited);

#[derive(Debug, Default)]
pub(super) struct Calls {
    states: BTreeMap<DelegationId, CallState>,
    made: u64,
    /// Set while a parked task takes a last look at its peers.
    pub gathering_until: Option<Timestamp>,
}

#[derive(Debug, Default)]
struct CallState {
    in_flight: Option<InFlight>,
    /// Webhooks that wait for a read which has yet to start.
    hints: Vec<Ticket>,
    /// `None` means at once.
    next_poll: Option<Timestamp>,
    retries: Retries,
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
        let waits = states.flat_map(|state| [state.next_poll, state.retries.until()]);
        waits.flatten().min()
    }

    pub fn error_of(&self, id: DelegationId) -> Option<String> {
        self.states
            .get(&id)?
            .retries
            .error()
            .map(ToString::to_string)
    }

    pub fn reset_retries(&mut self, id: DelegationId) {
        self.states.entry(id).or_default().retries = Retries::default();
    }

    pub fn poll_all_now(&mut self) {
        self.states.values_mut().for_each(|it| it.next_poll = None);
    }
}

impl Task {
    /// Someone says that a peer's task has stopped. Only a read is believed.
    pub(super) fn on_peer_hint(&mut self, ticket: Ticket, task: &TaskId) {
        let found = self
            .record
            .delegations
            .iter()
            .find(|d| d.task() == Some(task));
        match found.map(|d| d.id) {
            Some(id) => self.calls.states.entry(id).or_default().hints.push(ticket),
            None => self.answer(ticket, NOT_AWAITED),
        }
    }

    pub(super) fn call_peers(&mut self) {
        let all = self.record.delegations.iter();
        // One that the peer is known never to have heard of needs no call to cancel it.
        let never_left = |d: &Delegation| {
            d.cancel_by().is_some() && d.unsent().is_some_and(|unsent| !unsent.may_have_arrived)
        };
        for (id, never_left) in all.map(|d| (d.id, never_left(d))).collect::<Vec<_>>() {
            if never_left {
                self.end_delegation(id, TaskState::Canceled);
            }
            let mut state = self.calls.states.remove(&id).unwrap_or_default();
            self.start_due_call(id, &mut state);
            self.calls.states.insert(id, state);
        }
    }

    pub(super) fn on_peer_answered(&mut self, call: CallId, answer: Result<PeerView, PeerError>) {
        let ended = self.calls.states.iter_mut().find_map(|(id, state)| {
            Some((*id, state.in_flight.take_if(|flight| flight.id == call)?))
        });
        let Some((id, flight)) = ended else {
            return;
        };
        let (purpose, hints) = (flight.purpose, flight.hints);
        if flight.is_first_try && matches!(answer, Err(PeerError::NotSent(_))) {
            self.mark_unsent(id, false);
        }
        let Some(delegation) = self.record.delegations.get(id).cloned() else {
            return;
        };
        if let Err(error) = &answer {
            self.note_failure(&delegation, purpose, error);
        }
        let results_before = self.record.delegations.results().len();
        match answer {
            Err(PeerError::NotSent(error) | PeerError::Unknown(error))
                if !self.gives_up(&delegation, purpose) =>
            {
                let pace = self.pace();
                self.calls
                    .states
                    .entry(id)
                    .or_default()
                    .retries
                    .fail(error, &pace);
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
        (state.retries, state.next_poll) = (Retries::default(), Some(next_poll));

        let mut has_news = self.record.delegations.results().len() > results_before;
        for ticket in hints {
            let verdict = match mem::take(&mut has_news) {
                true => Disposition::Admitted.because(Reason::ResultStored),
                false => Disposition::Stale.because(Reason::NothingNew),
            };
            self.answer(ticket, verdict);
        }
    }

    /// Starts the call that is due, if one is.
    fn start_due_call(&mut self, delegation_id: DelegationId, state: &mut CallState) {
        state.retries.expire(self.now);
        state.next_poll.take_if(|due| *due <= self.now);
        let Some(delegation) = self.record.delegations.get(delegation_id) else {
            return;
        };
        let is_followed = delegation.is_awaited() && self.record.open_generation().is_some();
        let is_polled = is_followed && !self.shutdown.has_begun();
        // A poll that nothing will come of must keep neither an answer nor a shutdown waiting.
        let is_useless = |call: &mut InFlight| {
            call.purpose == Purpose::Read && (!is_followed || !is_polled && call.hints.is_empty())
        };
        let dropped = state.in_flight.take_if(is_useless);
        let may_call = !state.retries.holds_back(self.shutdown.has_begun()) && !self.journal_down;
        let can_be_read = is_followed && delegation.unsent().is_none();
        let wants_read =
            !state.hints.is_empty() || is_polled && may_call && state.next_poll.is_none();

        let call = match (delegation.unsent(), delegation.task()) {
            _ if state.in_flight.is_some() => None,
            (Some(unsent), task) if may_call => Some((
                Purpose::Send,
                PeerCall::Send {
                    task: task.cloned(),
                    message: unsent.message.clone(),
                    hops: self.record.hops.saturating_add(1),
                    is_retry: unsent.may_have_arrived,
                    is_withdrawn: delegation.cancel_by().is_some(),
                },
            )),
            (None, Some(task)) if may_call && delegation.cancel_by().is_some() => {
                Some((Purpose::Cancel, PeerCall::Cancel(task.clone())))
            }
            (None, Some(task)) if can_be_read && wants_read => {
                Some((Purpose::Read, PeerCall::Read(task.clone())))
            }
            _ => None,
        };
        let peer = delegation.peer.clone();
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
        self.edit()
            .delegations
            .update(id, |d| d.set_may_have_arrived(may_have_arrived));
    }

    /// Reads go on for as long as the task waits, which has a deadline of its own.
    fn gives_up(&self, delegation: &Delegation, purpose: Purpose) -> bool {
        let send_by = after(delegation.last_sent_at(), self.policy.outage_limit);
        let by = delegation.cancel_by().unwrap_or(send_by);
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

    /// Quick work is noticed quickly, and long work costs few calls.
    fn poll_interval(&self, delegation: &Delegation) -> Duration {
        let longest = self.policy.poll_interval;
        (self.time_since(delegation.last_sent_at()) / 4).clamp(longest / 20, longest)
    }
}
