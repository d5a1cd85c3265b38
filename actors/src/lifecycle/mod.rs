//! The rules that a task follows, with no clock and no I/O.
//!
//! [`Task::apply`] takes in one [`Input`], and then looks at the whole task for whatever has
//! become due. Recovery is therefore no special path: a task built from its [`Record`] finds
//! what is due like any other.

mod admit;
mod approval;
mod attempt;
mod backoff;
mod budget;
mod cancel;
mod delegation;
mod deliver;
mod event;
mod note;
mod outage;
mod outcome;
mod park;
mod peer_results;
mod peers;
mod progress;
mod question;
mod read;
mod receipt;
mod record;
mod remark;
mod report;
pub mod sentence;
mod status;
mod steer;
mod suspend;
#[cfg(test)]
mod tests;
mod turn;
mod wrap_up;

use std::{mem, time::Duration};

use jiff::Timestamp;

pub use self::{
    approval::{Approval, Approver, Decider, Decision},
    budget::{Charge, Exhausted, Limit},
    event::*,
    note::{AttemptNote, Note},
    outage::{Availability, Notice, Reason},
    record::{Kind, Record},
    remark::{Remark, Usage},
    report::{Assignment, Instruction, Report, Spending, Work},
    status::{Phase, Status, Wait},
    steer::FollowUps,
    suspend::Suspension,
    wrap_up::{Checkout, WrapUp},
};
pub(crate) use self::{
    note::AnyNote,
    outage::{Advice, OUTAGE_GAP},
};
use crate::model::TaskId;

/// The settings that the rules depend on.
#[derive(Clone, Copy, Debug)]
pub struct Policy {
    /// Whole seconds between updates. Zero turns them off.
    pub interval_seconds: u64,
    /// The first wait after a failed read or send.
    pub retry: Duration,
    pub max_attempts: u32,
    pub turn_timeout: Duration,
    /// How long a task waits for an agent that is unavailable, and a message for its peer.
    pub outage_limit: Duration,
    /// How long a parked task waits to be woken.
    pub delegation_timeout: Duration,
    /// The longest wait between two reads of a peer's task.
    pub poll_interval: Duration,
    /// The longest chain of delegations.
    pub max_hops: u32,
}

/// What turns may do, each with a default. [`Policy`] is closed to new fields, and this is not.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct TurnPolicy {
    /// Whether an attempt that an earlier onit started may still be at work.
    pub reattach: bool,
    pub approver: Approver,
    pub approval_timeout: Duration,
    pub follow_ups: FollowUps,
    /// Whether the authority takes a reply while the task shows a request for approval.
    pub can_resume: bool,
}

/// What one event led to.
#[derive(Debug, Default)]
#[must_use = "store the record and the notes, then perform the effects"]
pub struct Step {
    /// Whether the [`Record`] differs from the last one stored.
    pub changed: bool,
    pub notes: Vec<Note>,
    pub effects: Vec<Effect>,
    pub measures: Vec<Measure>,
}

/// What one input led to. [`Step`] is closed to new fields, and this is not.
#[derive(Debug)]
#[must_use = "store the record and the notes, then perform the effects"]
#[non_exhaustive]
pub struct Transition {
    pub step: Step,
    /// For the scheduler, which must get it before any claim of this step.
    pub availability: Option<Availability>,
    /// For the caller's budget, which must get it before any claim too.
    pub charge: Option<Charge>,
    /// To be stored before the step's own notes.
    pub notes: Vec<AttemptNote>,
    pub commands: Vec<Command>,
}

/// For the metrics alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Measure {
    ReceiptAfter(Duration),
    UpdateLateBy(Duration),
    Fallback,
}

/// One task. Only `record` outlives the process.
#[derive(Debug)]
pub struct Task {
    id: TaskId,
    policy: Policy,
    turn_policy: TurnPolicy,
    record: Record,
    reads: read::Reads,
    sends: deliver::Sends,
    turns: turn::Turns,
    progress: progress::Progress,
    calls: peers::Calls,
    /// Set while a parked task takes a last look at its peers.
    gathering_until: Option<Timestamp>,
    /// Cancellations that wait for the send in flight.
    cancellations: Vec<cancel::Unanswered>,
    outage: Option<outage::Heard>,
    hold: Option<Exhausted>,
    draining: bool,
    leaves_attempt: bool,
    grace_is_over: bool,
    journal_down: bool,
    now: Timestamp,
    step: Step,
    availability: Option<Availability>,
    charge: Option<Charge>,
    attempt_notes: Vec<AttemptNote>,
    commands: Vec<Command>,
}

impl Task {
    /// A task that goes on from this record, which is blank for a new one.
    pub fn new(id: TaskId, record: Record, policy: Policy) -> Self {
        Self {
            id,
            policy,
            turn_policy: TurnPolicy::default(),
            reads: read::Reads::new(record.owes_caller()),
            record,
            sends: Default::default(),
            turns: Default::default(),
            progress: Default::default(),
            calls: Default::default(),
            gathering_until: None,
            cancellations: Vec::new(),
            outage: None,
            hold: None,
            draining: false,
            leaves_attempt: false,
            grace_is_over: false,
            journal_down: false,
            now: Timestamp::UNIX_EPOCH,
            step: Step::default(),
            availability: None,
            charge: None,
            attempt_notes: Vec::new(),
            commands: Vec::new(),
        }
    }

    /// Only [`apply`](Self::apply) can tell all that follows from such a policy.
    #[must_use]
    pub fn with_turn_policy(self, turn_policy: TurnPolicy) -> Self {
        Self {
            turn_policy,
            ..self
        }
    }

    /// Goes by these settings from now on, unless an attempt or its wrap-up is under way. Says whether it does.
    pub fn adopt(&mut self, policy: Policy, turn_policy: TurnPolicy) -> bool {
        let is_free = self.record.attempt.is_none() && !self.record.owes_wrap_up();
        if is_free {
            (self.policy, self.turn_policy) = (policy, turn_policy);
        }
        is_free
    }

    /// Takes one input at this time, and says what to store and to do.
    pub fn apply(&mut self, input: Input, now: Timestamp) -> Transition {
        self.take_in(input, now);
        Transition {
            step: mem::take(&mut self.step),
            availability: self.availability.take(),
            charge: self.charge.take(),
            notes: mem::take(&mut self.attempt_notes),
            commands: mem::take(&mut self.commands),
        }
    }

    /// [`apply`](Self::apply), for a program that knows only [`Event`] and [`Effect`].
    pub fn handle(&mut self, event: Event, now: Timestamp) -> Step {
        self.take_in(event.into(), now);
        if let Some(Availability::Refused { reason, .. }) = self.availability.take() {
            self.step
                .effects
                .insert(0, Effect::ReportOutage(reason.cause));
            self.take_in(Event::Outage(reason.cause).into(), now);
        }
        mem::take(&mut self.step)
    }

    /// When to send [`Event::Wake`]. Sending it early, or once too often, is harmless.
    pub fn next_deadline(&self) -> Option<Timestamp> {
        let deadlines = [
            self.progress.next_tick,
            self.turn_deadline(),
            self.reads.backoff.until(),
            self.sends.backoff.until(),
            self.calls.deadline(),
            self.parking_deadline(),
        ];
        deadlines.into_iter().flatten().min()
    }

    /// Whether the task has nothing under way, and nothing more to do in this process.
    pub fn is_at_rest(&self) -> bool {
        let busy = self.reads.is_busy()
            || self.sends.is_busy()
            || self.turns.is_busy()
            || self.calls.is_busy();
        !busy && (self.draining || !self.record.is_unfinished())
    }

    /// The task's id.
    pub fn id(&self) -> &TaskId {
        &self.id
    }

    /// What must be stored before a step's effects are performed.
    pub fn record(&self) -> &Record {
        &self.record
    }

    fn take_in(&mut self, input: Input, now: Timestamp) {
        self.now = now;
        self.recover_attempt();
        match input {
            Input::Event(event) => self.on_event(event),
            Input::Observed(run, observation) => self.on_observed(run, observation),
            Input::Outage(notice) => self.on_notice(notice),
            Input::Reported(run, number, report) => self.on_report(run, number, report),
            Input::Flush(ticket) => self.on_flush(ticket),
            Input::Decided(ticket, id, decision) => self.on_decision(ticket, &id, decision),
            Input::CheckedOut(run, ticket, checkout) => self.on_checked_out(run, ticket, checkout),
            Input::WrappedUp(done) => self.on_wrapped_up(done),
            Input::Held(hold) => self.on_held(hold),
            Input::OverBudget(charge, cause) => self.on_over_budget(&charge, cause),
            Input::Leave => {
                self.leaves_attempt = self.turn_policy.reattach;
                self.on_drain();
            }
        }
        self.advance();
        self.turns.has_unsaved_report &= !self.step.changed;
    }

    fn on_event(&mut self, event: Event) {
        match event {
            Event::Wake => {}
            Event::Hint(ticket, hint) => self.on_hint(ticket, hint),
            Event::Cancel(ticket, cancellation) => self.on_cancel(ticket, cancellation),
            Event::OperatorCancel(ticket) => self.on_operator_cancel(ticket),
            Event::Read(id, result) => self.on_read(id, result),
            Event::Sent(delivery) => self.on_sent(delivery),
            Event::Placed(outlook) => self.on_placed(outlook),
            Event::Granted => self.on_granted(),
            Event::Outage(cause) => self.on_outage(cause),
            Event::ToolUsed(run, name) => self.on_tool_used(run, &name),
            Event::Remarked(run, remark) => self.on_remark(run, remark),
            Event::OutcomeNamed(run, ticket, outcome) => self.on_outcome(run, ticket, outcome),
            Event::Errand(run, ticket, errand) => self.on_errand(run, ticket, errand),
            Event::PeerHint(ticket, task) => self.on_peer_hint(ticket, &task),
            Event::PeerAnswered(call, answer) => self.on_peer_answered(call, answer),
            Event::TurnEnded(run, end) => self.on_turn_ended(run, end),
            Event::Summarized { elapsed, sentence } => self.on_summarized(elapsed, sentence),
            Event::Drain => self.on_drain(),
            Event::GraceOver => self.on_grace_over(),
            Event::JournalDown => self.journal_down = true,
            Event::JournalUp => self.journal_down = false,
        }
    }

    fn on_drain(&mut self) {
        self.draining = true;
        // Shutdown need not wait for a read that nothing will come of.
        self.reads.abandon_if_unawaited();
    }

    fn on_grace_over(&mut self) {
        self.grace_is_over = true;
        if self.turns.wrap_up.is_some() {
            self.perform(Effect::StopTurn);
        } else if !(self.leaves_attempt && self.record.has_live_attempt()) {
            self.stop_turn();
        }
    }

    /// Does whatever has become due. Each rule comes after those that can give it work.
    fn advance(&mut self) {
        self.reads.backoff.expire(self.now);
        self.sends.backoff.expire(self.now);
        // The attempt may have just been cut off from onit.
        self.recover_attempt();
        self.expire_request();
        // It may end the task, whose delegations must then be canceled.
        self.enforce_turn_limits();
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
        // It keeps the slot that the task would otherwise give back.
        self.wrap_up_if_due();
        self.keep_place_in_line();
        // One read then serves every message and turn that the rules above have made due.
        self.read_if_needed();
        // Only now is it known that no send is in flight.
        self.answer_cancellations();
    }

    /// The only way to change the record, so that no change goes unstored.
    fn edit(&mut self) -> &mut Record {
        self.step.changed = true;
        &mut self.record
    }

    fn edit_attempt(&mut self, change: impl FnOnce(&mut attempt::Attempt)) {
        if let Some(attempt) = &mut self.edit().attempt {
            change(attempt);
        }
    }

    fn note_attempt(&mut self, note: AttemptNote) {
        self.attempt_notes.push(note);
    }

    fn note(&mut self, note: Note) {
        self.step.notes.push(note);
    }

    fn time_since(&self, start: Timestamp) -> Duration {
        self.now
            .duration_since(start)
            .try_into()
            .unwrap_or_default()
    }

    fn perform(&mut self, effect: Effect) {
        self.step.effects.push(effect);
    }
}

/// A limit may be set so high as to mean "never", which must not overflow the clock.
pub(crate) fn after(start: Timestamp, wait: Duration) -> Timestamp {
    start.checked_add(wait).unwrap_or(Timestamp::MAX)
}
