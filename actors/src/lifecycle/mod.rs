//! The rules that a task follows, with no clock and no I/O.
//!
//! [`Task::apply`] takes in one [`Event`], and then looks at the whole task for whatever has
//! become due. Recovery is therefore no special path: a task built from its [`Record`] finds
//! what is due like any other.

mod admit;
mod approval;
mod budget;
mod cancel;
mod change;
mod check;
mod delegation;
mod deliver;
mod describe;
mod event;
mod evidence;
mod note;
mod outage;
mod outcome;
mod park;
mod peer_results;
mod peers;
mod policy;
mod progress;
mod question;
mod read;
mod receipt;
mod report;
pub mod sentence;
mod state;
mod status;
mod steer;
mod suspend;
#[cfg(test)]
mod tests;
mod turn;
mod verdict;
mod wrap_up;

use std::{mem, time::Duration};

use jiff::Timestamp;

pub(crate) use self::outage::OUTAGE_GAP;
use self::state::{
    attempt::Attempt,
    retries::{Pace, Retries},
    sends::Sends,
    slot::{Blocker, Slot},
};
pub use self::{
    approval::{Approval, Decider, Ruling, fingerprint},
    budget::Charge,
    describe::{Description, Weight},
    event::*,
    note::{Note, Tombstone},
    outage::{Advice, Availability, Notice, OutageReason},
    policy::{Approver, FollowUps, Policy},
    state::{
        record::{Midnight, Record, Work},
        wrap_up::WrapUpStep,
    },
    status::{Activity, Phase, Status, Wait},
    suspend::Suspension,
    verdict::{Disposition, Reason, Unavailable, Verdict},
};
use crate::model::{TaskId, TaskRef};

/// One task. Only `record` outlives the process.
#[derive(Debug)]
pub struct Task {
    id: TaskId,
    policy: Policy,
    record: Record,
    reads: read::Reads,
    sends: Sends,
    slot: Slot,
    blocker: Blocker,
    wrap_up_retries: Retries,

    progress: progress::Progress,
    calls: peers::Calls,
    /// Cancellations that wait for the send in flight.
    cancellations: Vec<cancel::Unanswered>,
    shutdown: Shutdown,
    journal_down: bool,
    /// An earlier actor has charged the task, and not lived to hear whether there was room.
    owes_recheck: bool,
    now: Timestamp,
    step: Step,
}

impl Task {
    /// A task that goes on from this record, which is blank for a new one.
    pub fn new(id: TaskId, record: Record, policy: Policy) -> Self {
        Self {
            id,
            policy,
            reads: read::Reads::new(record.owes_caller()),
            sends: Sends::default(),
            slot: if record.holds_slot(&policy) {
                Slot::spent()
            } else {
                Slot::default()
            },
            owes_recheck: record.awaits_budget,
            record,
            blocker: Blocker::default(),
            wrap_up_retries: Retries::default(),
            progress: Default::default(),
            calls: Default::default(),
            cancellations: Vec::new(),
            shutdown: Shutdown::No,
            journal_down: false,
            now: Timestamp::UNIX_EPOCH,
            step: Step::default(),
        }
    }

    /// Goes by this policy from now on, unless an attempt or its wrap-up is under way. Says whether it does.
    pub fn adopt(&mut self, policy: Policy) -> bool {
        let is_free = self.record.attempt.is_none() && !self.record.owes_wrap_up();
        if is_free {
            self.policy = policy;
        }
        is_free
    }

    /// Takes one event at this time, and says what to store and to do.
    pub fn apply(&mut self, event: Event, now: Timestamp) -> Step {
        self.now = now;
        self.recover_attempt();
        self.follow_admission_charge(&event);
        match event {
            Event::Wake => {}
            Event::Slept(time) => self.on_slept(time),
            Event::Paused if self.slot.unused_grant().is_some() => self.slot.spend(),
            Event::Paused => {}
            Event::Unmetered(limit) => self.on_unmetered(limit),
            Event::Request(ticket, request) => self.on_request(ticket, request),
            Event::Read(id, result) => self.on_read(id, result),
            Event::Sent(delivery) => self.on_sent(delivery),
            Event::Summarized { elapsed, summary } => self.on_summarized(elapsed, summary),
            Event::PeerAnswered(call, answer) => self.on_peer_answered(call, answer),
            Event::Placed(estimate) => self.slot.set_estimate(Some(estimate)),
            Event::Granted {
                suspects_conversation_from,
            } => {
                self.slot.grant(suspects_conversation_from);
                self.blocker.set_budget(None);
            }
            Event::Outage(notice) => self.on_outage(notice),
            Event::Held(cause) => self.blocker.set_budget(cause),
            Event::OverBudget(charge, cause) => self.on_over_budget(&charge, cause),
            Event::Report(run, number, report) => self.on_report(run, number, report),
            Event::Call(run, ticket, call) => self.on_call(run, ticket, call),
            Event::TurnEnded(run, end) => self.on_turn_ended(run, end),
            Event::WrappedUp(result) => self.on_wrapped_up(result),
            Event::Shutdown(shutdown) => self.on_shutdown(shutdown),
            Event::JournalDown => self.journal_down = true,
            Event::JournalUp => self.journal_down = false,
        }
        self.advance();
        self.finish_step()
    }

    /// When to send [`Event::Wake`]. Sending it early, or once too often, is harmless.
    pub fn next_deadline(&self) -> Option<Timestamp> {
        let deadlines = [
            self.progress.next_tick,
            self.turn_deadline(),
            self.overdraft_deadline(),
            self.wrap_up_deadline(),
            self.reads.retries.until(),
            self.sends.retries().until(),
            self.calls.deadline(),
            self.parking_deadline(),
        ];
        deadlines.into_iter().flatten().min()
    }

    /// The task's id.
    pub fn id(&self) -> &TaskId {
        &self.id
    }

    /// What a step has to store.
    pub fn record(&self) -> &Record {
        &self.record
    }

    /// The task, and whose it is.
    pub fn reference(&self) -> TaskRef {
        self.record.task(&self.id)
    }

    fn on_request(&mut self, ticket: Ticket, request: Request) {
        match request {
            Request::Hint(hint) => self.on_hint(ticket, hint),
            Request::Cancel(cancellation) => self.on_cancel(ticket, cancellation),
            Request::OperatorCancel { discards } => self.on_operator_cancel(ticket, discards),
            Request::Decide(id, ruling) => self.on_decision(ticket, &id, ruling),
            Request::PeerHint(task) => self.on_peer_hint(ticket, &task),
        }
    }

    fn on_shutdown(&mut self, shutdown: Shutdown) {
        if !mem::replace(&mut self.shutdown, shutdown).has_begun() {
            // Shutdown need not wait for a read that nothing will come of.
            self.reads.abandon_if_unawaited();
        }
        let Shutdown::GraceOver(mode) = shutdown else {
            return;
        };
        let may_detach = mode == ShutdownMode::Detach && self.policy.reattach;
        if !(may_detach && self.record.has_live_attempt()) {
            self.stop_turn();
        }
    }

    /// Does whatever has become due. Each rule comes after those that can give it work.
    fn advance(&mut self) {
        self.reads.retries.expire(self.now);
        self.sends.pass_time(self.now);
        self.wrap_up_retries.expire(self.now);
        // The attempt may have just been cut off from onit.
        self.recover_attempt();
        self.expire_request();
        self.enforce_budget();
        // It may end the task, whose delegations must then be canceled.
        self.enforce_turn_limits();
        // It may end the task too.
        self.wrap_up_if_due();
        self.release_peers();
        // It asks for a last read of each peer, and the task wakes only once those are over.
        self.gather_results();
        self.call_peers();
        self.wake_if_gathered();
        // A receipt goes into the outbox ahead of an update.
        self.acknowledge();
        // A question goes out alone, and holds back updates from then on.
        self.ask_caller();
        self.keep_cadence();

        self.keep_place_in_queue();
        // One read then serves every message and turn that the rules above have made due.
        self.read_if_needed();
        // Only now is it known that no send is in flight.
        self.answer_cancellations();
    }

    fn finish_step(&mut self) -> Step {
        let mut step = mem::take(&mut self.step);
        let is_claim = |effect: &Effect| matches!(effect, Effect::Claim(_));
        if self.record.is_blank() {
            // An event that came to nothing leaves nothing in the journal.
            step.durability = None;
        } else if step.effects.iter().any(is_claim)
            && step.effects.iter().all(Effect::can_wait_for_commit)
        {
            // The scheduler answers within microseconds, which leads straight to a receipt or a turn.
            step.durability = step.durability.and(Some(Durability::Later));
        }
        step
    }

    /// With [`edit_lazily`](Self::edit_lazily), the only way to change the record, so that no change goes unstored.
    fn edit(&mut self) -> &mut Record {
        self.step.durability = Some(Durability::Now);
        &mut self.record
    }

    /// For a change that is not worth a commit of its own.
    fn edit_lazily(&mut self) -> &mut Record {
        self.step.durability.get_or_insert(Durability::Later);
        &mut self.record
    }

    fn edit_attempt(&mut self, change: impl FnOnce(&mut Attempt)) {
        if let Some(attempt) = &mut self.edit().attempt {
            change(attempt);
        }
    }

    fn note(&mut self, note: Note) {
        self.step.durability = Some(Durability::Now);
        self.step.notes.push(note);
    }

    fn perform(&mut self, effect: Effect) {
        self.step.effects.push(effect);
    }

    fn pace(&self) -> Pace {
        Pace {
            task: self.id.clone(),
            first_wait: self.policy.retry,
            now: self.now,
        }
    }

    fn time_since(&self, start: Timestamp) -> Duration {
        self.now
            .duration_since(start)
            .try_into()
            .unwrap_or_default()
    }
}
