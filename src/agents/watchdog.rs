//! Telling a hang from slow work.

use std::{
    collections::HashSet,
    hash::{BuildHasher, RandomState},
    time::Duration,
};

use onit_actors::model::AgentName;
use serde::{Deserialize, Serialize};
use tokio::time::Instant;

/// Far more than run at once. An agent that never reports their ends cannot grow the set past it.
const MAX_OPEN_TOOLS: usize = 1024;
/// A check that is later than this shows that the host itself was held up.
const LATE: Duration = Duration::from_millis(100);
/// For reading what the agent wrote meanwhile.
const TIME_TO_CATCH_UP: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Limits {
    /// How long an agent may make no progress while no tool runs.
    pub silence: Duration,
    /// How long a tool may run. Output is no sign of life here, since a stuck test can print for ever.
    pub tool: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stall {
    Silence,
    Tool,
}

impl Stall {
    pub fn describe(self, agent: &AgentName) -> String {
        match self {
            Self::Silence => format!(
                "the agent made no progress for {}",
                agent.key("silence_seconds")
            ),
            Self::Tool => format!("a tool ran for longer than {}", agent.key("tool_seconds")),
        }
    }
}

pub struct Watchdog {
    limits: Limits,
    /// Hashes, because an agent's ids can have any length.
    open_tools: HashSet<u64>,
    hasher: RandomState,
    last_progress: Instant,
    last_tool_change: Instant,
    /// A deadline that the host was late for, and what it was put off to.
    put_off: Option<(Instant, Instant)>,
}

impl Watchdog {
    pub fn new(limits: Limits, now: Instant) -> Self {
        Self {
            limits,
            open_tools: HashSet::new(),
            hasher: RandomState::new(),
            last_progress: now,
            last_tool_change: now,
            put_off: None,
        }
    }

    pub fn progressed(&mut self, now: Instant) {
        self.last_progress = now;
    }

    /// After a wait that was not the agent's doing.
    pub fn start_over(&mut self, now: Instant) {
        (self.last_progress, self.last_tool_change) = (now, now);
    }

    pub fn tool_started(&mut self, id: &str) {
        if self.open_tools.len() < MAX_OPEN_TOOLS {
            self.open_tools.insert(self.hasher.hash_one(id));
        }
        self.last_tool_change = self.last_progress;
    }

    pub fn tool_ended(&mut self, id: &str) {
        if self.open_tools.remove(&self.hasher.hash_one(id)) {
            self.last_tool_change = self.last_progress;
        }
    }

    pub fn all_tools_ended(&mut self) {
        self.open_tools.clear();
    }

    /// When the agent will have stalled, and how.
    pub fn deadline(&self) -> (Instant, Stall) {
        let (due, stall) = self.due();
        let put_off = self.put_off.filter(|(missed, _)| *missed == due);
        (put_off.map_or(due, |(_, until)| until), stall)
    }

    /// Puts the deadline off, once, if it passed a while ago. Says whether it did.
    pub fn allow_for_lateness(&mut self, now: Instant) -> bool {
        let (due, _) = self.due();
        let is_late = now > due + LATE && self.deadline().0 == due;
        if is_late {
            self.put_off = Some((due, now + TIME_TO_CATCH_UP));
        }
        is_late
    }

    fn due(&self) -> (Instant, Stall) {
        if self.open_tools.is_empty() {
            (self.last_progress + self.limits.silence, Stall::Silence)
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

        watchdog.progressed(at(5));
        assert_eq!(watchdog.deadline(), (at(15), Stall::Silence));

        watchdog.tool_started("build");
        watchdog.progressed(at(50));
        watchdog.tool_ended("one that never started");
        assert_eq!(watchdog.deadline(), (at(105), Stall::Tool));

        watchdog.tool_ended("build");
        assert_eq!(watchdog.deadline(), (at(60), Stall::Silence));
    }

    #[test]
    fn a_late_look_puts_the_deadline_off_once() {
        let start = Instant::now();
        let at = |seconds| start + Duration::from_secs(seconds);
        let mut watchdog = Watchdog::new(LIMITS, start);

        assert!(!watchdog.allow_for_lateness(at(10)));
        assert!(watchdog.allow_for_lateness(at(60)));
        assert_eq!(watchdog.deadline().0, at(60) + TIME_TO_CATCH_UP);
        assert!(!watchdog.allow_for_lateness(at(70)));
    }

    #[test]
    fn a_sub_agent_lives_as_long_as_its_own_tools_come_and_go() {
        let start = Instant::now();
        let mut watchdog = Watchdog::new(LIMITS, start);
        watchdog.tool_started("sub-agent");

        watchdog.progressed(start + Duration::from_secs(90));
        watchdog.tool_started("grep");
        watchdog.tool_ended("grep");

        let deadline = start + Duration::from_secs(190);
        assert_eq!(watchdog.deadline(), (deadline, Stall::Tool));
    }
}
