//! Telling a conversation that the model service will not take from an outage.
//!
//! A service may answer 403 or 500 to what one conversation holds. Starting a new one at every
//! outage would lose many contexts their history, so it takes more evidence than one refusal.

use std::{
    collections::HashMap,
    sync::{Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use onit_actors::model::ConversationId;

const REFUSALS_TO_SUSPECT: u32 = 3;
/// A conversation whose task was canceled is never heard of again.
const MAX_REMEMBERED: usize = 1024;

pub struct RefusalTracker {
    outage_limit: Duration,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// How often the model has answered, in any conversation.
    answers: u64,
    refused: HashMap<ConversationId, Streak>,
}

struct Streak {
    since: Instant,
    refusals: u32,
    /// How many of them came after the model had answered another conversation.
    lone_refusals: u32,
    answers: u64,
}

impl RefusalTracker {
    pub fn new(outage_limit: Duration) -> Self {
        let state = Mutex::default();
        Self {
            outage_limit,
            state,
        }
    }

    pub fn note_answer(&self) {
        self.state().answers += 1;
    }

    pub fn forget(&self, conversation: &ConversationId) {
        self.state().refused.remove(conversation);
    }

    /// Counts a refusal, and says whether the conversation itself may be at fault.
    pub fn suspects(&self, conversation: &ConversationId, now: Instant) -> bool {
        let State { answers, refused } = &mut *self.state();
        if refused.len() > MAX_REMEMBERED {
            refused.clear();
        }
        let streak = refused.entry(conversation.clone()).or_insert(Streak {
            since: now,
            refusals: 0,
            lone_refusals: 1,
            answers: *answers,
        });
        streak.refusals += 1;
        streak.lone_refusals += u32::from(streak.answers != *answers);
        streak.answers = *answers;
        let is_lasting = now - streak.since >= self.outage_limit;
        streak.lone_refusals >= REFUSALS_TO_SUSPECT
            || is_lasting && streak.refusals >= REFUSALS_TO_SUSPECT
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_outage_casts_no_suspicion_until_it_has_lasted_or_others_are_answered() {
        let (limit, now) = (Duration::from_secs(900), Instant::now());
        let (refusals, one, other) = (RefusalTracker::new(limit), "one".into(), "other".into());
        assert!((0..10).all(|_| !refusals.suspects(&one, now)));
        assert!(refusals.suspects(&one, now + limit));

        let after_an_answer = |_| {
            refusals.note_answer();
            refusals.suspects(&other, now)
        };
        assert_eq!([1, 2, 3].map(after_an_answer), [false, false, true]);
    }
}
