//! Every task that is owed something, and whether it has an actor. Pure: it only says what to do.
//!
//! ```text
//! Unloaded ─> Loading ─> Live ─> retired
//!              ^  ^ └──┐  │ └──> Suspended ─┐
//!              │  └ Rebuilding              │
//!              └────────────────────────────┘
//! ```

mod loading;

use std::{
    collections::{BTreeSet, HashMap, VecDeque},
    time::Duration,
};

use jiff::Timestamp;

use super::{Dispatcher, Messages, Route};
use crate::{
    backoff::Backoff,
    journal::Unfinished,
    lifecycle::{
        Activity, Disposition, Event, Reason, Record, Request, Shutdown, Suspension, Task, Ticket,
        Unavailable, Verdict,
    },
    model::{AgentName, TaskId},
};

const BATCH_INTERVAL: Duration = Duration::from_millis(100);

/// The supervisor's table of tasks.
pub struct Children {
    all: HashMap<TaskId, Child>,
    /// How many are loading or live.
    actors: usize,
    max_actors: usize,
    /// When suspended tasks are due to be resumed, and failed ones to be rebuilt.
    deadlines: BTreeSet<(Timestamp, TaskId)>,
    /// Those to be loaded, or to be told of an outage, oldest first. Some may have had an actor since.
    backlog: VecDeque<TaskId>,
    next_batch: Timestamp,
    incarnations: u64,
    shutdown: Shutdown,
    commands: VecDeque<Command>,
}

/// What the supervisor is to do.
#[derive(Debug)]
pub enum Command {
    /// Read the task's record, and hand it to [`Children::loaded`].
    Load(TaskId),
    /// Start an actor, which is known by this incarnation.
    Start(Box<Task>, u64),
    Tell(TaskId, Event),
    /// Stop the task's actor, if it still has one.
    Retire(TaskId),
    /// The task is no longer live.
    Forget(TaskId),
    Answer(Ticket, Result<Verdict, Unavailable>),
}

struct Child {
    /// Until the record is loaded, that which its request named.
    agent: Option<AgentName>,
    state: State,
}

enum State {
    /// This process has yet to load it.
    Unloaded,
    Loading(Box<Loading>),
    Live {
        incarnation: u64,
        /// Events sent to it. It is retired only when it has handled as many.
        routed: u64,
        failures: Failures,
        is_idle: bool,
    },
    /// It only waits in the queue, and has given up its actor, which keeps a long queue small.
    Suspended {
        suspension: Suspension,
        /// The latest word on an outage, if it has yet to be told that.
        notice: Option<Box<Event>>,
    },
    Rebuilding(Failures),
}

#[derive(Default)]
struct Loading {
    suspension: Option<Suspension>,
    events: Vec<Event>,
    failures: Failures,
}

/// How often a task's actor has had to be rebuilt.
#[derive(Clone, Copy, Default)]
struct Failures {
    all: u32,
    panics: u32,
}

impl Children {
    /// Past `max_actors`, a task that only waits in the queue gives up its own.
    pub fn new(max_actors: usize) -> Self {
        Self {
            all: HashMap::new(),
            actors: 0,
            max_actors,
            deadlines: BTreeSet::new(),
            backlog: VecDeque::new(),
            next_batch: Timestamp::MIN,
            incarnations: 0,
            shutdown: Shutdown::No,
            commands: VecDeque::new(),
        }
    }

    /// The next thing to do.
    pub fn next_command(&mut self) -> Option<Command> {
        self.commands.pop_front()
    }

    /// Whether no task is left.
    pub fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    /// Whether the task is one of these.
    pub fn contains(&self, task: &TaskId) -> bool {
        self.all.contains_key(task)
    }

    /// Whether tasks that only wait should offer to be suspended.
    pub fn is_crowded(&self) -> bool {
        self.actors > self.max_actors
    }

    /// How far the shutdown has got.
    pub fn shutdown(&self) -> Shutdown {
        self.shutdown
    }

    /// Whose the task is.
    pub fn agent_of(&self, task: &TaskId) -> Option<AgentName> {
        self.all.get(task)?.agent.clone()
    }

    /// An agent's tasks, and whether each is idle. Any other will soon read its authority by itself.
    pub fn of<'a>(&'a self, agent: &'a AgentName) -> impl Iterator<Item = (&'a TaskId, bool)> {
        let own = self
            .all
            .iter()
            .filter(|(_, child)| child.agent.as_ref() == Some(agent));
        own.map(|(task, child)| {
            (
                task,
                matches!(child.state, State::Live { is_idle: true, .. }),
            )
        })
    }

    /// When to call [`load_due`](Self::load_due).
    pub fn next_deadline(&self, now: Timestamp) -> Option<Timestamp> {
        let due = self
            .backlog
            .front()
            .map(|_| now)
            .or(self.deadlines.first().map(|(at, _)| *at));
        due.map(|at| if at <= now { self.next_batch } else { at })
    }

    /// Takes up a task that the journal has at a start.
    pub fn recover<S>(
        &mut self,
        Unfinished { id, agent, record }: Unfinished,
        dispatcher: &mut Dispatcher<S>,
        now: Timestamp,
    ) {
        let agent = Some(agent);
        match record {
            Some(record) => {
                self.put(&id, agent, State::Loading(Box::default()));
                self.loaded(&id, Some(*record), dispatcher, now);
            }
            None => {
                self.put(&id, agent, State::Unloaded);
                self.backlog.push_back(id);
            }
        }
    }

    /// Hands a request to its task, which is loaded if need be.
    pub fn submit(&mut self, Route { task, agent }: Route, ticket: Ticket, request: Request) {
        if !self.contains(&task) {
            self.put(&task, agent, State::Unloaded);
        }
        self.tell(task, Event::Request(ticket, request));
    }

    /// Hands over what the dispatcher has to say. A suspended task gets no actor at once for news alone.
    pub fn deliver(&mut self, messages: Messages) {
        for (task, event) in messages {
            match (self.all.get_mut(&task).map(|child| &mut child.state), event) {
                (Some(State::Suspended { notice, .. }), event @ Event::Outage(_)) => {
                    if notice.replace(event.into()).is_none() {
                        self.backlog.push_back(task);
                    }
                }
                (Some(State::Suspended { suspension, notice }), Event::Held(cause)) => {
                    suspension.blocker.set_budget(cause);
                    // A notice is older than the hold, and would bring the outage back.
                    notice.take_if(|_| cause.is_some());
                }
                (_, event) => self.tell(task, event),
            }
        }
    }

    /// Takes what an actor said of itself when it had handled this many events.
    pub fn note_activity(&mut self, task: &TaskId, from: u64, activity: Activity, handled: u64) {
        let Some(Child {
            agent,
            state:
                State::Live {
                    incarnation,
                    routed,
                    is_idle,
                    ..
                },
        }) = self.all.get_mut(task)
        else {
            return;
        };
        if *incarnation != from {
            return;
        }
        *is_idle = matches!(activity, Activity::Idle);
        match activity {
            Activity::Suspendable(suspension) if *routed == handled => {
                let agent = agent.clone();
                self.take(task);
                self.deadlines
                    .extend(suspension.deadline().map(|at| (at, task.clone())));
                self.put(
                    task,
                    agent,
                    State::Suspended {
                        suspension,
                        notice: None,
                    },
                );
                self.commands.push_back(Command::Retire(task.clone()));
            }
            Activity::AtRest if *routed == handled => {
                self.take(task);
                self.commands
                    .extend([Command::Retire(task.clone()), Command::Forget(task.clone())]);
            }
            // One that has more to handle will offer again.
            Activity::Busy | Activity::Idle | Activity::Suspendable(_) | Activity::AtRest => {}
        }
    }

    /// An actor has ended, and so has all that it started. Unless it was retired, it has panicked.
    pub fn gone<S>(
        &mut self,
        task: &TaskId,
        from: u64,
        dispatcher: &mut Dispatcher<S>,
        now: Timestamp,
    ) {
        if let Some(&State::Live {
            incarnation,
            mut failures,
            ..
        }) = self.all.get(task).map(|child| &child.state)
            && incarnation == from
            && let Some(Child { agent, .. }) = self.take(task)
        {
            failures.panics += 1;
            self.commands.push_back(Command::Retire(task.clone()));
            self.rebuild_later(task, agent, failures, dispatcher, now);
        }
    }

    /// Tells every actor. The tasks that have none are left for the next start.
    pub fn shut_down(&mut self, shutdown: Shutdown) {
        self.shutdown = shutdown;
        (self.deadlines, self.backlog) = Default::default();
        let mut tasks: Vec<_> = self.all.keys().cloned().collect();
        // The simulator needs the same order in every run.
        tasks.sort_unstable();
        for task in tasks {
            match self.all[&task].state {
                State::Live { .. } => self.tell(task, Event::Shutdown(shutdown)),
                State::Loading(_) => {}
                State::Unloaded | State::Suspended { .. } | State::Rebuilding(_) => {
                    self.take(&task);
                    self.commands.push_back(Command::Forget(task));
                }
            }
        }
    }

    fn tell(&mut self, task: TaskId, event: Event) {
        match self.all.get_mut(&task).map(|child| &mut child.state) {
            Some(State::Live { routed, .. }) => {
                *routed += 1;
                self.commands.push_back(Command::Tell(task, event));
            }
            Some(State::Loading(loading)) => loading.events.push(event),
            Some(State::Unloaded | State::Suspended { .. }) => {
                self.load(&task);
                self.tell(task, event);
            }
            Some(State::Rebuilding(_)) | None => {
                self.answer_all([event], Err(Unavailable::Rebuilding))
            }
        }
    }

    /// For events that no actor will get.
    fn answer_all(
        &mut self,
        events: impl IntoIterator<Item = Event>,
        answer: Result<Verdict, Unavailable>,
    ) {
        for event in events {
            if let Event::Request(ticket, _) = event {
                self.commands.push_back(Command::Answer(ticket, answer));
            }
        }
    }

    fn put(&mut self, task: &TaskId, agent: Option<AgentName>, state: State) {
        self.actors += usize::from(state.needs_actor());
        self.all.insert(task.clone(), Child { agent, state });
    }

    fn take(&mut self, task: &TaskId) -> Option<Child> {
        let child = self.all.remove(task)?;
        self.actors -= usize::from(child.state.needs_actor());
        Some(child)
    }
}

impl State {
    fn needs_actor(&self) -> bool {
        matches!(self, Self::Loading(_) | Self::Live { .. })
    }
}
