//! A follow-up that comes while a turn is at work.

use super::{FollowUps, Note, Task, state::generation::Stage};
use crate::model::{Instruction, Message, MessageId, Role, TaskView};

impl Task {
    /// Whether only a fresh read stands between a follow-up and the turn at work.
    pub(super) fn steering_is_due(&self) -> bool {
        let record = &self.record;
        let Some((attempt, current)) = record.attempt.as_ref().zip(record.current()) else {
            return false;
        };
        self.policy.follow_ups != FollowUps::Queue
            && self.has_run()
            && attempt.is_live()
            && attempt.steering.is_none()
            && attempt.message != current.message
            && current.stage == Stage::Ready
            && !self.shutdown.has_begun()
            && !self.journal_down
    }

    pub(super) fn steer(&mut self, view: &TaskView) {
        let Some(attempt) = self
            .record
            .attempt
            .as_ref()
            .filter(|_| self.steering_is_due())
        else {
            return;
        };
        let answered = attempt.message.clone();
        let unheard = view
            .position_of(&answered)
            .map(|it| &view.messages[it + 1..]);
        let is_new =
            |m: &&Message| m.role == Role::Caller && !self.record.approvals.is_decision(&m.id);
        let messages: Vec<Message> = unheard
            .into_iter()
            .flatten()
            .filter(is_new)
            .cloned()
            .collect();
        let latest = self.record.current().map(|g| g.message.clone());
        let can_steer = self.policy.follow_ups == FollowUps::Steer;
        match (messages.last(), latest) {
            (Some(last), Some(latest)) if can_steer => {
                self.edit().update(&latest, |g| g.maybe_delivered = true);
                self.edit_attempt(|it| it.steering = Some(last.id.clone()));
                self.instruct(Instruction::Steer(messages));
            }
            // A follow-up was taken, and only decisions have come since.
            (None, Some(latest)) if unheard.is_some() => self.hand_over(&answered, &latest),
            _ => {
                self.edit().update(&answered, |g| g.maybe_delivered = true);
                self.stop_turn();
            }
        }
    }

    /// A confirmation that comes after the outcome is too late, and the follow-up gets its own turn.
    pub(super) fn on_steered(&mut self, message: &MessageId) {
        let attempt = self.record.attempt.as_ref().filter(|it| it.is_live());
        let attempt = attempt.filter(|it| it.steering.as_ref() == Some(message));
        let is_open = self.record.generation(message).map(|g| g.stage.is_open());
        let (Some(attempt), Some(true)) = (attempt, is_open) else {
            return;
        };
        let later = self.record.generations.iter();
        let later = later.skip_while(|g| g.message != *message).skip(1);
        // Decisions may have come since the follow-up was passed on.
        let last_decision = later.take_while(|g| g.only_decides).last();
        let latest = last_decision.map_or(message, |g| &g.message).clone();
        self.hand_over(&attempt.message.clone(), &latest);
        self.edit_attempt(|it| it.steering = None);
        let message_id = message.clone();
        self.note(Note::Steered { message_id });
    }

    /// Lets a later generation go on with the turn of an earlier one.
    pub(super) fn hand_over(&mut self, from: &MessageId, to: &MessageId) {
        let Some(earlier) = self.record.generation(from).cloned() else {
            return;
        };
        self.edit().update(to, |later| {
            later.turn = earlier.turn;
            later.maybe_delivered |= earlier.maybe_delivered;
            later.feedback = earlier.feedback;
        });
        let pending = self
            .edit()
            .wrap_up
            .as_mut()
            .and_then(|it| it.pending.as_mut());
        if let Some(pending) = pending.filter(|it| it.message == *from) {
            pending.message = to.clone();
        }
        self.edit_attempt(|attempt| {
            if attempt.message == *from {
                attempt.message = to.clone();
            }
        });
    }
}
