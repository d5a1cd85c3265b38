//! Giving a task an actor: at a request, from the backlog, at its deadline, or after a failure.

use std::time::Duration;

use jiff::Timestamp;

use super::{
    BATCH_INTERVAL, Backoff, Child, Children, Command, Disposition, Event, Failures, Loading,
    Reason, Record, State, Task, TaskId,
};
use crate::supervisor::{AgentName, Dispatcher, Unavailable, Verdict};

/// A task whose actor fails every time must not keep a core busy.
const REBUILD_BACKOFF: Backoff = Backoff::new(Duration::from_millis(250), Duration::from_secs(64));

/// Room past `max_actors` for tasks that are loaded or resumed, and soon suspended.
const HEADROOM: usize = 1024;

/// Should even that be taken by tasks that stay, this many more get an actor in each interval.
const BATCH: usize = 100;

/// After this many the task is failed, so that its caller does not wait for ever.
const MAX_PANICS: u32 = 5;

impl Children {
    /// Loads the tasks that are due. It is paced, so that a restart with a long queue needs no more memory than the queue did.
    pub fn load_due(&mut self, now: Timestamp) {
        let mut allowance: usize = 0;
        // The clock may have been set back.
        if self.next_batch <= now || self.next_batch > now + BATCH_INTERVAL {
            (allowance, self.next_batch) = (BATCH, now + BATCH_INTERVAL);
        }
        while (self.actors < self.max_actors.saturating_add(HEADROOM) || allowance > 0)
            && let Some(task) = self.next_due(now)
        {
            self.load(&task);
            allowance = allowance.saturating_sub(1);
        }
    }

    /// Takes what came of a [`Command::Load`]. There is no record of a new task.
    pub fn loaded<S>(
        &mut self,
        task: &TaskId,
        record: Option<Record>,
        dispatcher: &mut Dispatcher<S>,
        now: Timestamp,
    ) {
        let Some(Child {
            agent,
            state: State::Loading(loading),
        }) = self.take(task)
        else {
            return;
        };
        let Loading {
            suspension,
            events,
            failures,
        } = *loading;
        let Some(mut record) = record.or(agent.map(Record::new)) else {
            return self.turn_away(
                task,
                events,
                Ok(Disposition::Stale.because(Reason::NoSuchTask)),
            );
        };
        // An agent is removed only once its tasks have ended.
        let Some(agent) = dispatcher.agents.get_mut(&record.agent) else {
            let answer = match record.is_blank() {
                true => Err(Unavailable::AgentRemoved),
                false => Ok(Disposition::Stopped.because(Reason::Ended)),
            };
            return self.turn_away(task, events, answer);
        };
        record.is_given_up |= failures.panics >= MAX_PANICS;
        self.incarnations += 1;
        let (incarnation, policy) = (self.incarnations, agent.settings.policy);
        self.put(
            task,
            Some(record.agent.clone()),
            State::Live {
                incarnation,
                routed: 0,
                failures,
                is_idle: false,
            },
        );
        let started = match suspension {
            Some(suspension) => Task::resume(task.clone(), record, policy, suspension),
            None => {
                agent.seat(task, &record, now);
                Task::new(task.clone(), record, policy)
            }
        };
        self.commands
            .push_back(Command::Start(started.into(), incarnation));
        let shutdown = self
            .shutdown
            .has_begun()
            .then_some(Event::Shutdown(self.shutdown));
        for event in shutdown.into_iter().chain(events) {
            self.tell(task.clone(), event);
        }
    }

    /// For a [`Command::Load`] that could not read the journal.
    pub fn load_failed<S>(
        &mut self,
        task: &TaskId,
        dispatcher: &mut Dispatcher<S>,
        now: Timestamp,
    ) {
        if let Some(Child {
            agent,
            state: State::Loading(loading),
        }) = self.take(task)
        {
            self.answer_all(loading.events, Err(Unavailable::Journal));
            self.rebuild_later(task, agent, loading.failures, dispatcher, now);
        }
    }

    pub(super) fn load(&mut self, task: &TaskId) {
        let Some(Child { agent, state }) = self.take(task) else {
            return;
        };
        let mut loading = Loading::default();
        if let State::Suspended { suspension, notice } = state {
            if let Some(deadline) = suspension.deadline() {
                self.deadlines.remove(&(deadline, task.clone()));
            }
            loading.events.extend(notice.map(|event| *event));
            loading.suspension = Some(suspension);
        } else if let State::Rebuilding(failures) = state {
            loading.failures = failures;
        }
        self.put(task, agent, State::Loading(loading.into()));
        self.commands.push_back(Command::Load(task.clone()));
    }

    /// One from the backlog, or else one whose deadline has come.
    fn next_due(&mut self, now: Timestamp) -> Option<TaskId> {
        while let Some(task) = self.backlog.pop_front() {
            let state = self.all.get(&task).map(|child| &child.state);
            if matches!(
                state,
                Some(
                    State::Unloaded
                        | State::Suspended {
                            notice: Some(_),
                            ..
                        }
                )
            ) {
                return Some(task);
            }
        }
        self.deadlines.first().filter(|(at, _)| *at <= now)?;
        Some(self.deadlines.pop_first()?.1)
    }

    pub(super) fn rebuild_later<S>(
        &mut self,
        task: &TaskId,
        agent: Option<AgentName>,
        mut failures: Failures,
        dispatcher: &mut Dispatcher<S>,
        now: Timestamp,
    ) {
        if let Some(agent) = agent
            .as_ref()
            .and_then(|name| dispatcher.agents.get_mut(name))
        {
            agent.withdraw(task, now);
        }
        if self.shutdown.has_begun() {
            return self.commands.push_back(Command::Forget(task.clone()));
        }
        let wait = REBUILD_BACKOFF.wait(failures.all);
        log::error!("task {task:?}: its actor failed, and will be rebuilt in {wait:?}");
        failures.all += 1;
        self.deadlines.insert((now + wait, task.clone()));
        self.put(task, agent, State::Rebuilding(failures));
    }

    fn turn_away(
        &mut self,
        task: &TaskId,
        events: Vec<Event>,
        answer: Result<Verdict, Unavailable>,
    ) {
        self.answer_all(events, answer);
        self.commands.push_back(Command::Forget(task.clone()));
    }
}
