//! Outcomes: the first one wins, and however a turn ends, no caller is left waiting.

use super::{
    AttemptNote, Availability, Effect, Kind, Note, Reason, RunId, Task, Ticket, record::Stage,
    turn::Parting,
};
use crate::{
    model::{Intent, MessageId, Outcome},
    ports::{Failure, TurnEnd},
};

impl From<Failure> for Outcome {
    fn from(failure: Failure) -> Self {
        Self::new(Intent::Fail, failure.to_string())
    }
}

impl Task {
    pub(super) fn on_outcome(&mut self, id: RunId, ticket: Ticket, outcome: Outcome) {
        self.note_working(id);
        let answer = self.at_work(id).map(|message| {
            self.forget_results(self.record.attempt.as_ref().map_or(0, |it| it.told));
            self.fence(&message, outcome);
            Vec::new()
        });
        self.perform(Effect::AnswerWorker(ticket, answer));
    }

    pub(super) fn on_turn_ended(&mut self, id: RunId, end: TurnEnd) {
        let Some(run) = self.turns.end(id) else {
            return;
        };
        match (&end, run.parting) {
            (TurnEnd::Stopped, Some(Parting::Detached)) => {
                return self.note_attempt(AttemptNote::Detached);
            }
            (TurnEnd::Stopped, Some(Parting::Lost)) => return self.lose_attempt(),
            _ => {}
        }
        let Some(attempt) = self.end_attempt() else {
            return;
        };
        let end = match end {
            // A worker owes no final text once it has named its outcome, or delegated.
            TurnEnd::Failed {
                failure: Failure::NoAnswer,
                ..
            } if attempt.has_outcome() || self.has_reason_to_wait(&attempt) => {
                TurnEnd::Answered(String::new())
            }
            end => end,
        };
        let reason = |cause| Reason {
            cause,
            resets_at: run.limit_resets_at,
        };
        let (cause, detail) = match &end {
            TurnEnd::Answered(_) => ("It exited normally.".into(), String::new()),
            TurnEnd::Failed { failure, detail } => (run.explain(*failure), detail.clone()),
            TurnEnd::Unavailable { cause, detail } => {
                (self.say_unavailable(reason(*cause)), detail.clone())
            }
            TurnEnd::Stopped => ("It was stopped.".into(), String::new()),
        };
        self.note(Note::Ended { cause, detail });

        self.availability = match &end {
            TurnEnd::Unavailable { cause, .. } => Some(Availability::Refused {
                reason: reason(*cause),
                worked_for: run.worked_for,
            }),
            // These say nothing of the agent's model.
            TurnEnd::Stopped
            | TurnEnd::Failed {
                failure: Failure::Stalled | Failure::Killed | Failure::CouldNotStart,
                ..
            } => None,
            TurnEnd::Answered(_) | TurnEnd::Failed { .. } => Some(Availability::Finished),
        };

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
                self.forget_results(attempt.told);
                self.fence(message, Outcome::new(Intent::Complete, text));
            }
            // A service manager may signal onit and its workers all at once.
            TurnEnd::Failed {
                failure: Failure::Killed,
                ..
            } if self.draining => self.refund(message),
            TurnEnd::Failed { failure, .. } => {
                self.fence(message, Outcome::new(Intent::Fail, run.explain(failure)))
            }
            TurnEnd::Unavailable { .. } | TurnEnd::Stopped => self.refund(message),
        }
    }

    /// Gives a generation its outcome, unless it has one or a tombstone.
    pub(super) fn fence(&mut self, message: &MessageId, mut outcome: Outcome) {
        if !self
            .record
            .generation(message)
            .is_some_and(|g| g.stage.is_open())
        {
            return;
        }
        if outcome.text.trim().is_empty() && outcome.artifacts.is_empty() {
            outcome = Failure::NoAnswer.into();
        }
        self.edit().update(message, |g| g.stage = Stage::Fenced);
        self.note(Note::Fenced {
            message_id: message.clone(),
            intent: outcome.intent,
        });
        if self.record.has_attempt_for(message) {
            self.void_request();
            let now = self.now;
            self.edit_attempt(|attempt| attempt.fence(now));
        }
        if !self.hold_next_message() {
            outcome = self.naming_branch(outcome);
        }
        self.write_outcome(message, outcome);
    }

    pub(super) fn write_outcome(&mut self, message: &MessageId, outcome: Outcome) {
        if self.record.is_current(message) {
            self.edit().outcome = Some(outcome.clone());
            self.recall_update();
            self.drop_messages("the outcome overtook it", |m| m.kind == Kind::Update);
        }
        self.write(
            message,
            Kind::Outcome(outcome.intent),
            outcome.text,
            outcome.artifacts,
        );
        // Trouble with updates must not delay an outcome.
        self.reads.abandon_if_unawaited();
        self.reads.reset_backoff();
        self.sends.is_paused = false;
    }

    fn refund(&mut self, message: &MessageId) {
        self.edit()
            .update(message, |g| g.attempts = g.attempts.saturating_sub(1));
    }
}
