//! A task's side of the queue: its place in it, its slot, and what runs there. None of it is journaled.
//!
//! ```text
//! None <─> Queued ─> Granted ─> Running ─> Spent <─> WrappingUp
//!   ^        ^          │                    │
//!   └────────┴──────────┴────────────────────┘
//! ```

use std::{collections::VecDeque, mem, time::Duration};

use jiff::{SignedDuration, Timestamp};

use crate::{
    backoff::put_off,
    lifecycle::{Claim, Notice, QueueEntry, RunId, StartEstimate},
    model::Exhausted,
};

const TOOLS_KEPT: usize = 8;

#[derive(Debug, Default)]
pub struct Slot {
    state: State,
    runs: u64,
}

#[derive(Debug, Default)]
enum State {
    #[default]
    None,
    Queued(QueueEntry, Estimate),
    Granted {
        suspects_conversation_from: Timestamp,
    },
    Running(Run),
    WrappingUp(Stepping),
    /// It has served its turn, and the next turn must queue for its own.
    Spent,
}

/// How a step of a wrap-up stands.
#[derive(Debug)]
enum Stepping {
    Until(Timestamp),
    Stopping { was_late: bool },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Estimate {
    /// The scheduler must be asked again, even for the same entry.
    Outdated,
    Asked,
    Known(StartEstimate),
}

/// This process's hold on the record's attempt, and what it knows of it that is not worth storing.
#[derive(Debug)]
pub struct Run {
    pub id: RunId,
    /// The number of its last report that was applied.
    pub reported: u64,
    /// From the attempt's start until it last heard from the model.
    pub worked_for: Duration,
    /// What its deadline was put off to, because onit was late to look.
    pub overtime: Option<Timestamp>,
    /// Once it has been stopped for its time: what it had printed by then.
    pub last_output: Option<String>,
    /// Its caller's budget is spent, and by then it is stopped.
    pub overdraft: Option<(Exhausted, Timestamp)>,
    pub has_answered: bool,
    tools: VecDeque<String>,
}

/// What keeps a task from starting, beside a lack of slots. A budget takes it out of the queue,
/// where it would not hear that an outage is over, so it is never both.
#[derive(Clone, Debug, Default)]
pub struct Blocker(Option<Box<Block>>);

#[derive(Clone, Debug)]
enum Block {
    Outage(KnownOutage),
    Budget(Exhausted),
}

#[derive(Clone, Copy, Debug)]
pub struct KnownOutage {
    pub notice: Notice,
    pub first_heard: Timestamp,
}

impl Slot {
    /// For a task that had the slot before it was loaded.
    pub fn spent() -> Self {
        Self {
            state: State::Spent,
            runs: 0,
        }
    }

    /// For a task whose entry the scheduler has already.
    pub fn queued(entry: QueueEntry) -> Self {
        Self {
            state: State::Queued(entry, Estimate::Asked),
            runs: 0,
        }
    }

    pub fn is_held(&self) -> bool {
        !matches!(self.state, State::None | State::Queued(..))
    }

    pub fn is_in_use(&self) -> bool {
        matches!(self.state, State::Running(_) | State::WrappingUp(_))
    }

    pub fn is_ready_in_queue(&self) -> bool {
        matches!(&self.state, State::Queued(entry, _) if entry.ready)
    }

    /// What came with the grant, while no turn has used that.
    pub fn unused_grant(&self) -> Option<Timestamp> {
        let State::Granted {
            suspects_conversation_from,
        } = self.state
        else {
            return None;
        };
        Some(suspects_conversation_from)
    }

    pub fn estimate(&self) -> Option<StartEstimate> {
        let State::Queued(_, Estimate::Known(estimate)) = self.state else {
            return self.is_in_use().then_some(StartEstimate::Queued);
        };
        Some(estimate)
    }

    pub fn run(&self) -> Option<&Run> {
        let State::Running(run) = &self.state else {
            return None;
        };
        Some(run)
    }

    pub fn run_mut(&mut self) -> Option<&mut Run> {
        let State::Running(run) = &mut self.state else {
            return None;
        };
        Some(run)
    }

    pub fn is_run(&self, id: RunId) -> bool {
        self.run().is_some_and(|run| run.id == id)
    }

    pub fn is_wrapping_up(&self) -> bool {
        matches!(self.state, State::WrappingUp(_))
    }

    /// `None` once the step has been told to stop.
    pub fn wrap_up_deadline(&self) -> Option<Timestamp> {
        let State::WrappingUp(Stepping::Until(deadline)) = self.state else {
            return None;
        };
        Some(deadline)
    }

    /// The last few tools of the running attempt.
    pub fn tools(&self) -> Vec<String> {
        self.run()
            .map(|run| run.tools.clone().into())
            .unwrap_or_default()
    }

    /// Gives up the slot, and takes this entry. The claim tells the scheduler, if that is news to it.
    pub fn claim(&mut self, entry: Option<QueueEntry>) -> Option<Claim> {
        let release = self.is_held();
        let (is_news, estimate) = match mem::take(&mut self.state) {
            State::None => (entry.is_some(), Estimate::Asked),
            State::Queued(_, Estimate::Outdated) => (true, Estimate::Asked),
            State::Queued(old, estimate) => (Some(old) != entry, estimate),
            State::Granted { .. } | State::Running(_) | State::WrappingUp(_) | State::Spent => {
                (true, Estimate::Asked)
            }
        };
        let claim = is_news.then(|| Claim {
            release,
            entry: entry.clone(),
        });
        self.state = entry.map_or(State::None, |entry| State::Queued(entry, estimate));
        claim
    }

    /// With `None`, the next claim asks the scheduler afresh.
    pub fn set_estimate(&mut self, estimate: Option<StartEstimate>) {
        if let State::Queued(_, known) = &mut self.state {
            *known = estimate.map_or(Estimate::Outdated, Estimate::Known);
        }
    }

    pub fn grant(&mut self, suspects_conversation_from: Timestamp) {
        self.state = State::Granted {
            suspects_conversation_from,
        };
    }

    pub fn begin_run(&mut self, reported: u64) -> RunId {
        self.runs += 1;
        let id = RunId(self.runs);
        self.state = State::Running(Run {
            id,
            reported,
            worked_for: Duration::ZERO,
            overtime: None,
            last_output: None,
            overdraft: None,
            has_answered: false,
            tools: VecDeque::new(),
        });
        id
    }

    pub fn begin_wrap_up(&mut self, deadline: Timestamp) {
        self.state = State::WrappingUp(Stepping::Until(deadline));
    }

    pub fn put_off(&mut self, time: SignedDuration) {
        match &mut self.state {
            State::Running(run) => run.overtime = None,
            State::WrappingUp(Stepping::Until(deadline)) => put_off(deadline, time),
            _ => {}
        }
    }

    /// Says whether that is news to the step.
    pub fn stop_wrap_up(&mut self, was_late: bool) -> bool {
        let is_news = self.wrap_up_deadline().is_some();
        if is_news {
            self.state = State::WrappingUp(Stepping::Stopping { was_late });
        }
        is_news
    }

    /// Says whether the step was stopped for being late.
    pub fn end_wrap_up(&mut self) -> bool {
        let ended = mem::replace(&mut self.state, State::Spent);
        matches!(
            ended,
            State::WrappingUp(Stepping::Stopping { was_late: true })
        )
    }

    /// What ran in it has ended.
    pub fn spend(&mut self) {
        self.state = State::Spent;
    }
}

impl Run {
    pub fn add_tool(&mut self, name: &String) {
        if self.tools.back() != Some(name) {
            self.tools.push_back(name.clone());
        }
        if self.tools.len() > TOOLS_KEPT {
            self.tools.pop_front();
        }
    }
}

impl Blocker {
    pub fn outage(&self) -> Option<KnownOutage> {
        match self.0.as_deref()? {
            Block::Outage(outage) => Some(*outage),
            Block::Budget(_) => None,
        }
    }

    pub fn budget(&self) -> Option<Exhausted> {
        match self.0.as_deref()? {
            Block::Budget(cause) => Some(*cause),
            Block::Outage(_) => None,
        }
    }

    pub fn set_outage(&mut self, outage: Option<KnownOutage>) {
        if outage.is_some() || self.outage().is_some() {
            self.0 = outage.map(|outage| Block::Outage(outage).into());
        }
    }

    pub fn set_budget(&mut self, cause: Option<Exhausted>) {
        if cause.is_some() || self.budget().is_some() {
            self.0 = cause.map(|cause| Block::Budget(cause).into());
        }
    }
}
