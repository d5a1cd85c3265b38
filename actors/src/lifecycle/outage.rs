//! A task's side of an outage. The scheduler keeps the outage itself, and nothing of it is journaled.

use std::time::Duration;

use jiff::Timestamp;

use super::{Task, state::slot::KnownOutage};
use crate::{
    backoff::after,
    model::{Intent, Outage, Outcome, day_of},
};

/// Two refusals further apart than this are two outages. An agent may retry for minutes by itself.
pub(crate) const OUTAGE_GAP: Duration = Duration::from_mins(10);

/// What a turn shows about the agent, for the scheduler.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Availability {
    /// The turn has just heard from the model.
    Working,
    /// The turn has ended, and not because the agent was unavailable.
    Finished,
    /// The turn has ended as unavailable.
    Refused {
        reason: OutageReason,
        /// From the turn's start until it last heard from the model.
        worked_for: Duration,
    },
}

/// Why the agent is unavailable.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OutageReason {
    pub cause: Outage,
    /// When a usage limit ends, if the agent said so.
    pub resets_at: Option<Timestamp>,
}

/// What the scheduler tells a task about an outage.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Notice {
    pub reason: OutageReason,
    /// When the outage began, which tells it from an earlier one.
    pub since: Timestamp,
    pub advice: Advice,
}

/// What a task is to do about an outage.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Advice {
    Wait,
    /// The outage is past its limit. A task that came later still gets that long itself.
    FailIfWaitedLong,
    /// This task is refused while others succeed.
    Fail,
}

impl OutageReason {
    /// It completes the sentence "The agent is unavailable:".
    pub fn describe(self, now: Timestamp) -> String {
        let Some(reset) = self.resets_at else {
            return self.cause.to_string();
        };

        let format = match day_of(reset) == day_of(now) {
            true => "%H:%M UTC",
            false => "%H:%M UTC on %F",
        };
        format!("it is over its limit until {}", reset.strftime(format))
    }
}

impl Task {
    pub(super) fn on_outage(&mut self, notice: Option<Notice>) {
        let Some(notice) = notice else {
            return self.blocker.set_outage(None);
        };
        let earlier = self
            .blocker
            .outage()
            .filter(|known| known.notice.since == notice.since);
        let first_heard = earlier.map_or(self.now, |known| known.first_heard);
        self.blocker.set_outage(Some(KnownOutage {
            notice,
            first_heard,
        }));
        let gives_up = match notice.advice {
            Advice::Wait => false,
            Advice::FailIfWaitedLong => self.time_since(first_heard) >= self.policy.outage_limit,
            Advice::Fail => true,
        };
        let is_waiting = self.record.attempt.is_none() && self.parked_until().is_none();
        if let Some(generation) = self
            .record
            .open_generation()
            .filter(|_| gives_up && is_waiting)
        {
            let outcome = Outcome::new(Intent::Fail, self.say_unavailable(notice.reason));
            self.conclude(&generation.message.clone(), outcome);
        }
    }

    pub(super) fn say_unavailable(&self, reason: OutageReason) -> String {
        format!("The agent is unavailable: {}.", reason.describe(self.now))
    }

    /// Why the task cannot start. A reset that has passed is left out.
    pub(super) fn outage_reason(&self) -> Option<OutageReason> {
        let mut reason = self.blocker.outage()?.notice.reason;
        reason.resets_at.take_if(|reset| *reset <= self.now);
        Some(reason)
    }

    /// The limit's reset, or else the earliest time at which the task may give up.
    pub(super) fn outage_ends_at(&self) -> Option<Timestamp> {
        let gives_up_at = after(self.blocker.outage()?.first_heard, self.policy.outage_limit);
        let until = self.outage_reason()?.resets_at.unwrap_or(gives_up_at);
        (until > self.now).then_some(until)
    }
}
