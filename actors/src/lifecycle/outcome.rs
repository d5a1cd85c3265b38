//! Outcomes: the first one wins, and however a turn ends, no caller is left waiting.

use std::{mem, time::Duration};

use super::{
    Availability, Effect, Measure, Note, OutageReason, RunId, Task,
    state::{generation::Stage, outbox::Outgoing},
};
use crate::model::{Failure, Instruction, Intent, Kind, MessageId, Outcome, TurnEnd};

impl Task {
    pub(super) fn on_turn_ended(&mut self, id: RunId, mut end: TurnEnd) {
        let Some(run) = self.slot.run().filter(|run| run.id == id) else {
            return;
        };
        let (worked_for, last_output) = (run.worked_for, run.last_output.clone());
        self.instruct(Instruction::Release);
        self.slot.spend();
        if end == TurnEnd::Detached {
            return self.note(Note::Detached);
        } else if end == TurnEnd::Lost {
            return self.lose_attempt();
        }
        let Some(attempt) = self.end_attempt() else {
            return;
        };
        if matches!(end, TurnEnd::Answered(_)) || attempt.has_outcome() && !worked_for.is_zero() {
            self.tell_of_missing_usage(&attempt.id);
        }
        // A worker owes no final text once it has named its outcome, or delegated.
        if end.failure() == Some(Failure::NoAnswer)
            && (attempt.has_outcome() || self.has_reason_to_wait(&attempt))
        {
            end = TurnEnd::Answered(String::new());
        }
        match last_output.filter(|_| end == TurnEnd::Stopped) {
            Some(detail) => self.note(Note::Ended {
                cause: Failure::TimedOut.to_string(),
                detail,
            }),
            None => self.tell_of_end(&mut end, worked_for),
        }

        let (message, was_stopped) = (&attempt.message, attempt.is_stopping());
        match end {
            // How a worker goes down once it is told to stop is no fault of the task.
            TurnEnd::Failed { .. } if was_stopped => self.refund(message),
            TurnEnd::Answered(text) if was_stopped && text.trim().is_empty() => {
                self.refund(message)
            }
            TurnEnd::Answered(_) if attempt.has_outcome() => {}
            TurnEnd::Answered(_) if self.has_reason_to_wait(&attempt) => self.park(&attempt),
            TurnEnd::Answered(text) => {
                self.forget_results(attempt.results_seen);
                self.conclude(message, Outcome::new(Intent::Complete, text));
            }
            // A service manager may signal onit and its workers all at once.
            TurnEnd::Failed {
                failure: Failure::Killed,
                ..
            } if self.shutdown.has_begun() => self.refund(message),
            TurnEnd::Failed { failure, .. } => self.conclude(message, failure.into()),
            TurnEnd::Refused(words) => self.conclude(message, Outcome::new(Intent::Fail, words)),
            TurnEnd::Unavailable { .. } | TurnEnd::Stopped | TurnEnd::Lost | TurnEnd::Detached => {
                self.refund(message)
            }
        }
    }

    /// Tells the timeline how an attempt has ended, and the scheduler what that shows about the agent.
    fn tell_of_end(&mut self, end: &mut TurnEnd, worked_for: Duration) {
        let detail = end.detail_mut().map(mem::take).unwrap_or_default();
        let (cause, availability) = match *end {
            TurnEnd::Answered(_) => ("It exited normally.".into(), Some(Availability::Finished)),
            TurnEnd::Failed { failure, .. } => {
                let says_nothing_of_model = matches!(
                    failure,
                    Failure::Stalled
                        | Failure::Killed
                        | Failure::OutOfMemory
                        | Failure::OverPodLimit
                        | Failure::CouldNotStart
                );
                (
                    failure.to_string(),
                    (!says_nothing_of_model).then_some(Availability::Finished),
                )
            }
            TurnEnd::Unavailable {
                cause, resets_at, ..
            } => {
                let reason = OutageReason { cause, resets_at };
                (
                    self.say_unavailable(reason),
                    Some(Availability::Refused { reason, worked_for }),
                )
            }
            TurnEnd::Refused(_) => ("Its start was refused.".into(), None),
            TurnEnd::Stopped | TurnEnd::Lost | TurnEnd::Detached => {
                ("It was stopped.".into(), None)
            }
        };
        self.note(Note::Ended { cause, detail });
        self.step
            .effects
            .extend(availability.map(Effect::Availability));
    }

    /// Gives a generation its outcome, unless it has one or a tombstone. In a checkout the wrap-up comes first.
    pub(super) fn conclude(&mut self, message: &MessageId, mut outcome: Outcome) {
        let is_open = self
            .record
            .generation(message)
            .is_some_and(|g| g.stage.is_open());
        if !is_open || self.record.is_pending(message) {
            return;
        }
        if outcome.text.trim().is_empty() && outcome.artifacts.is_empty() {
            outcome = Failure::NoAnswer.into();
        }
        if self.record.has_attempt_for(message) {
            self.void_request();
            self.keep_time_left();
            let now = self.now;
            self.edit_attempt(|attempt| attempt.fence(now));
        }
        self.set_apart_from_evidence(&mut outcome);
        if let Some(outcome) = self.hold_for_wrap_up(message, outcome) {
            self.fence(message, self.with_change(outcome));
        }
    }

    pub(super) fn fence(&mut self, message: &MessageId, outcome: Outcome) {
        self.edit()
            .update(message, |g| (g.stage, g.feedback) = (Stage::Fenced, None));
        self.note(Note::Fenced {
            message_id: message.clone(),
            intent: outcome.intent,
        });
        self.step
            .measures
            .push(Measure::Ended(outcome.intent.into()));
        self.write_outcome(message, outcome);
    }

    pub(super) fn write_outcome(&mut self, message: &MessageId, outcome: Outcome) {
        if self.record.is_current(message) {
            self.edit().outcome = Some(outcome.clone());
            self.recall_update();
            self.drop_messages("the outcome overtook it", |m| m.kind == Kind::Update);
        }
        self.write(Outgoing::outcome(message, outcome));
        // Trouble with updates must not delay an outcome.
        self.reads.abandon_if_unawaited();
        self.reads.retries.reset_unless_asked_to_wait();
        self.sends.set_paused(false);
    }

    fn refund(&mut self, message: &MessageId) {
        self.edit().update(message, |g| {
            g.turn.attempts = g.turn.attempts.saturating_sub(1)
        });
    }
}
