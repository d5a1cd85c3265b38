//! Telling a hang from slow work.

use std::{
    collections::HashSet,
    hash::{BuildHasher, RandomState},
    time::Duration,
};

use tokio::time::Instant;

/// Far more than run at once. An agent that never reports their ends cannot grow the set past it.
const MAX_OPEN_TOOLS: usize = 1024;

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// How long an agent may say nothing while no tool runs.
    pub silence: Duration,
    /// How long a tool may run. Output is no sign of life here, since a stuck test can print for ever.
    pub tool: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Stall {
    #[error("the agent said nothing for worker.silence_seconds")]
    Silence,
    #[error("a tool ran for longer than worker.tool_seconds")]
    Tool,
}

pub struct Watchdog {
    limits: Limits,
    /// Hashes, because an agent's ids can have any length.
    open_tools: HashSet<u64>,
    hasher: RandomState,
    last_heard: Instant,
    last_tool_change: Instant,
}

impl Watchdog {
    pub fn new(limits: Limits, now: Instant) -> Self {
        Self {
            limits,
            open_tools: HashSet::new(),
            hasher: RandomState::new(),
            last_heard: now,
            last_tool_change: now,
        }
    }

    pub fn heard(&mut self, now: Instant) {
        self.last_heard = now;
    }

    pub fn tool_started(&mut self, id: &str) {
        if self.open_tools.len() < MAX_OPEN_TOOLS {
            self.open_tools.insert(self.hasher.hash_one(id));
        }
        self.last_tool_change = self.last_heard;
    }

    pub fn tool_ended(&mut self, id: &str) {
        if self.open_tools.remove(&self.hasher.hash_one(id)) {
            self.last_tool_change = self.last_heard;
        }
    }

    pub fn all_tools_ended(&mut self) {
        self.open_tools.clear();
    }

    /// When the agent will have stalled, and how.
    pub fn deadline(&self) -> (Instant, Stall) {
        if self.open_tools.is_empty() {
            (self.last_heard + self.limits.silence, Stall::Silence)
        } else {
            (self.last_tool_change + self.limits.tool, Stall::Tool)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LIMITS: Limits = Limits {
        silence: Duration::from_secs(10),
        tool: Duration::from_secs(100),
    };

    #[test]
    fn an_open_tool_has_its_own_limit_which_chatter_does_not_extend() {
        let start = Instant::now();
        let at = |seconds| start + Duration::from_secs(seconds);
        let mut watchdog = Watchdog::new(LIMITS, start);

        watchdog.heard(at(5));
        assert_eq!(watchdog.deadline(), (at(15), Stall::Silence));

        watchdog.tool_started("build");
        watchdog.heard(at(50));
        watchdog.tool_ended("one that never started");
        assert_eq!(watchdog.deadline(), (at(105), Stall::Tool));

        watchdog.tool_ended("build");
        assert_eq!(watchdog.deadline(), (at(60), Stall::Silence));
    }

    #[test]
    fn a_sub_agent_lives_as_long_as_its_own_tools_come_and_go() {
        let start = Instant::now();
        let mut watchdog = Watchdog::new(LIMITS, start);
        watchdog.tool_started("sub-agent");

        watchdog.heard(start + Duration::from_secs(90));
        watchdog.tool_started("grep");
        watchdog.tool_ended("grep");

        let deadline = start + Duration::from_secs(190);
        assert_eq!(watchdog.deadline(), (deadline, Stall::Tool));
    }
}
