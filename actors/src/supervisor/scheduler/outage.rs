//! Whether the agent is available, as all of its turns show together.
//!
//! One refusal cannot tell an agent that is down from a task that it will not take. So the next
//! try goes to another conversation, and only what comes of that decides.

use std::{collections::HashMap, time::Duration};

use jiff::Timestamp;

use super::ContextKey;
use crate::{
    backoff::{Backoff, after},
    lifecycle::{Advice, Notice, OUTAGE_GAP, OutageReason, Policy},
    model::TaskId,
};

const LONGEST_PAUSE: Duration = Duration::from_secs(60);
/// A usage limit can end early, when the operator buys more or changes the login.
const RECHECK_LIMIT_AFTER: Duration = Duration::from_mins(10);
const STRIKES_TO_FAIL: u32 = 5;
const OUTAGES_TO_SUSPECT: u32 = 3;
/// A turn that has worked for this long was not refused for what it asked.
const REAL_WORK: Duration = Duration::from_secs(60);

#[derive(Debug)]
pub(super) struct Outages {
    pub policy: Policy,
    current: Option<Current>,
    /// How many there have been.
    count: u64,
    refused: HashMap<TaskId, Refusals>,
}

/// The time since the first refusal that no good turn has followed.
#[derive(Debug)]
struct Current {
    reason: OutageReason,
    since: Timestamp,
    /// The reset that is, or was, waited out. The outage's own limit counts from it.
    awaited_reset: Option<Timestamp>,
    /// The one conversation that was refused, until another is too.
    only_context: Option<ContextKey>,
    /// How often the wait has doubled.
    rounds: u32,
    /// When a task that was refused may try again.
    retry_at: Timestamp,
    /// When any other may. `None` if they are not held back.
    paused_until: Option<Timestamp>,
}

/// One task's.
#[derive(Clone, Copy, Debug)]
struct Refusals {
    first: Timestamp,
    last: Timestamp,
    /// The number of the outage that the last was in.
    outage: u64,
    /// In how many outages it was refused. Between any two, some turn has succeeded.
    strikes: u32,
    /// Those in a row that its conversation could be the cause of.
    streak: Option<Streak>,
}

#[derive(Clone, Copy, Debug)]
struct Streak {
    since: Timestamp,
    /// In how many outages they were.
    outages: u32,
}

pub(super) struct RefusedTurn<'a> {
    pub task: &'a TaskId,
    pub queue: &'a ContextKey,
    pub reason: OutageReason,
    pub worked_for: Duration,
}

impl Outages {
    pub fn new(policy: Policy) -> Self {
        Self {
            policy,
            current: None,
            count: 0,
            refused: HashMap::new(),
        }
    }

    /// Says whether the task is to fail alone.
    pub fn refuse(&mut self, refusal: RefusedTurn<'_>, now: Timestamp) -> bool {
        let is_first = self.extend(refusal.reason, refusal.queue, now);
        let own = self.strike(&refusal, now);
        let Some(current) = &mut self.current else {
            return false;
        };
        // A task that has been refused while others succeeded does not stop them again.
        let is_everyones = current.only_context.is_none() || current.awaits_reset(now);
        if is_everyones || is_first && own.strikes <= 1 {
            current.paused_until = Some(current.retry_at);
        }
        own.strikes >= STRIKES_TO_FAIL && now >= after(own.first, self.policy.outage_limit)
    }

    /// Says whether there was an outage to end.
    pub fn end(&mut self) -> bool {
        self.current.take().is_some()
    }

    pub fn forget(&mut self, task: &TaskId) {
        self.refused.remove(task);
    }

    /// While everyone is held back, turns start one at a time.
    pub fn note_start(&mut self, now: Timestamp) {
        if let Some(current) = self.current.as_mut().filter(|it| it.paused_until.is_some()) {
            let wait = pause(&self.policy, current.rounds.saturating_sub(1));
            current.paused_until = Some(after(now, wait));
        }
    }

    pub fn paused_until(&self, now: Timestamp) -> Option<Timestamp> {
        let until = self.current.as_ref()?.paused_until;
        until.filter(|until| now < *until)
    }

    /// Until when the task is held back by its own refusals.
    pub fn held_until(&self, task: &TaskId, now: Timestamp) -> Option<Timestamp> {
        let own = self.refused.get(task)?;
        let repeats = own.strikes.checked_sub(2);
        let for_strikes = repeats.map(|repeats| after(own.last, pause(&self.policy, repeats)));
        let current = self.current.as_ref().filter(|_| own.outage == self.count);
        let until = for_strikes.max(current.map(|it| it.retry_at));
        until.filter(|until| now < *until)
    }

    /// When the task was last refused. Only during an outage does that put it behind others.
    pub fn last_refusal(&self, task: &TaskId) -> Option<Timestamp> {
        self.current.as_ref()?;
        self.refused.get(task).map(|own| own.last)
    }

    /// A service may answer 403 or 500 to what one conversation holds. Starting a new one at every outage
    /// would lose many contexts their history, so others must have been answered, or the task be about to fail.
    pub fn suspects_conversation_from(&self, task: &TaskId, now: Timestamp) -> Timestamp {
        let own = self
            .refused
            .get(task)
            .and_then(|own| Some((own.outage, own.streak?)));
        let Some((outage, streak)) = own else {
            return after(now, self.policy.outage_limit);
        };
        let others_were_answered = self.current.is_none() || outage != self.count;
        match streak.outages + u32::from(others_were_answered) >= OUTAGES_TO_SUSPECT {
            true => now,
            false => after(streak.since, self.policy.outage_limit),
        }
    }

    pub fn next_deadline(&self, now: Timestamp) -> Option<Timestamp> {
        let holds = self.refused.keys().map(|task| self.held_until(task, now));
        self.paused_until(now).or_else(|| holds.flatten().min())
    }

    pub fn notice(&self, advice: Advice) -> Option<Notice> {
        self.current.as_ref().map(|current| Notice {
            reason: current.reason,
            since: current.since,
            advice,
        })
    }

    /// Whether the outage has lasted too long, and is known not to be one conversation's alone.
    pub fn is_past_limit<'a>(
        &self,
        mut waiting: impl Iterator<Item = &'a ContextKey>,
        now: Timestamp,
    ) -> bool {
        let Some(current) = &self.current else {
            return false;
        };
        let start = current.awaited_reset.unwrap_or(current.since);
        let only_context = current.only_context.as_ref();
        // With no time to wait, there is none for another try.
        now >= after(start, self.policy.outage_limit)
            && (self.policy.outage_limit.is_zero()
                || only_context.is_none_or(|only| waiting.all(|queue| queue == only)))
    }

    /// Adds a refusal to the outage, and says whether it began one.
    fn extend(&mut self, mut reason: OutageReason, queue: &ContextKey, now: Timestamp) -> bool {
        self.current
            .take_if(|it| now > after(it.retry_at, OUTAGE_GAP));
        let is_first = self.current.is_none();
        self.count += u64::from(is_first);
        let current = self.current.get_or_insert_with(|| Current {
            reason,
            since: now,
            awaited_reset: None,
            only_context: Some(queue.clone()),
            rounds: 0,
            retry_at: now,
            paused_until: None,
        });
        current.only_context.take_if(|only| only != queue);
        // Not every refusal under a usage limit repeats its reset.
        let resets = [reason.resets_at, current.reason.resets_at];
        reason.resets_at = resets.into_iter().flatten().find(|reset| now < *reset);
        current.reason = reason;

        let latest = after(current.since, self.policy.usage_limit);
        if let Some(reset) = reason.resets_at.filter(|reset| *reset <= latest) {
            (current.awaited_reset, current.rounds) = (Some(reset), 0);
            current.retry_at = reset.min(after(now, RECHECK_LIMIT_AFTER));
        } else if now >= current.retry_at {
            // Turns that are refused together count once.
            current.retry_at = after(now, pause(&self.policy, current.rounds));
            current.rounds = current.rounds.saturating_add(1);
        }
        is_first
    }

    fn strike(&mut self, refusal: &RefusedTurn<'_>, now: Timestamp) -> Refusals {
        let own = self.refused.entry(refusal.task.clone());
        let own = own.or_insert(Refusals {
            first: now,
            last: now,
            outage: 0,
            strikes: 0,
            streak: None,
        });
        // A long task may meet many brief limits, but is not retried for ever either.
        let is_excused =
            refusal.worked_for >= REAL_WORK && now < after(own.first, self.policy.turn_timeout);
        own.strikes += u32::from(own.outage != self.count && !is_excused);
        // A reset shows that the refusal was for the account, and an answer that the conversation is sound.
        let may_be_its_fault = refusal.reason.resets_at.is_none() && refusal.worked_for.is_zero();
        let mut streak = own.streak.unwrap_or(Streak {
            since: now,
            outages: 0,
        });
        streak.outages += u32::from(own.outage != self.count || own.streak.is_none());
        own.streak = may_be_its_fault.then_some(streak);
        (own.outage, own.last) = (self.count, now);
        *own
    }
}

impl Current {
    fn awaits_reset(&self, now: Timestamp) -> bool {
        self.awaited_reset.is_some_and(|reset| now < reset)
    }
}

fn pause(policy: &Policy, round: u32) -> Duration {
    Backoff::new(policy.retry, LONGEST_PAUSE).wait(round)
}
