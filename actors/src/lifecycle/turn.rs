//! Turns: waiting in line, launching an attempt, and the limits on it.

use std::{collections::VecDeque, mem, time::Duration};

use jiff::Timestamp;

use super::{
    AttemptNote, Availability, Claim, Command, Effect, Instruction, Note, Outlook, Place,
    Rejection, RunId, Task, after, attempt::Attempt, record::Stage, sentence, wrap_up::Pending,
};
use crate::{
    model::{Message, MessageId, Role, TaskView, digest},
    ports::{Failure, ModelError, Observation, Turn},
};

const TOOLS_KEPT: usize = 8;
/// A timer that is later than this shows that onit itself was held up.
const LATE: Duration = Duration::from_millis(100);
/// For the end of a turn that came meanwhile to get through.
const TIME_TO_CATCH_UP: Duration = Duration::from_secs(5);

#[derive(Debug, Default)]
pub(super) struct Turns {
    pub run: Option<Run>,
    /// The wrap-up that is under way, as it was when it started.
    pub wrap_up: Option<Pending>,
    launched: u64,
    has_slot: bool,
    /// The slot has served its turn, and the next turn must queue for its own.
    slot_is_spent: bool,
    /// The place that the scheduler was last asked for.
    place: Option<Place>,
    /// The scheduler has a place that `place` no longer shows, which a claim must replace.
    has_forgotten_place: bool,
    outlook: Option<Outlook>,
    /// A report has changed the record, and left it to a later commit.
    pub has_unsaved_report: bool,
}

/// This process's hold on the record's attempt, and what it knows of it that is not worth storing.
#[derive(Debug)]
pub(super) struct Run {
    id: RunId,
    tools: VecDeque<String>,
    /// From the attempt's start until it last heard from the model.
    pub worked_for: Duration,
    pub limit_resets_at: Option<Timestamp>,
    model_error: Option<ModelError>,
    cause: Option<&'static str>,
    pub parting: Option<Parting>,
    /// What its deadline was put off to, because onit was late to look.
    overtime: Option<Timestamp>,
}

/// Why a run ends although onit has not seen its attempt end.
#[derive(Clone, Copy, Debug)]
pub(super) enum Parting {
    Detached,
    Lost,
}

impl Run {
    /// A failure in the best words that are known for it.
    pub fn explain(&self, failure: Failure) -> String {
        match (failure, self.model_error) {
            (Failure::AgentError, Some(error)) => error.to_string(),
            _ => self.cause.map_or_else(|| failure.to_string(), Into::into),
        }
    }
}

impl Turns {
    pub fn is_busy(&self) -> bool {
        self.has_slot
    }

    pub fn is_ready_in_line(&self) -> bool {
        !self.has_slot && self.place.as_ref().is_some_and(|place| place.ready)
    }

    pub fn is_run(&self, id: RunId) -> bool {
        self.run.as_ref().is_some_and(|run| run.id == id)
    }

    fn begin(&mut self) -> RunId {
        self.launched += 1;
        let id = RunId(self.launched);
        self.run = Some(Run {
            id,
            tools: VecDeque::new(),
            worked_for: Duration::ZERO,
            limit_resets_at: None,
            model_error: None,
            cause: None,
            parting: None,
            overtime: None,
        });
        id
    }

    /// After a restart, the supervisor has given the task its slot again.
    pub fn begin_wrap_up(&mut self, wrap_up: Pending) {
        (self.has_slot, self.slot_is_spent) = (true, true);
        self.wrap_up = Some(wrap_up);
    }

    pub fn tools(&self) -> Vec<String> {
        self.run
            .iter()
            .flat_map(|run| run.tools.iter().cloned())
            .collect()
    }

    /// Makes the next claim ask the scheduler afresh how soon the task can start.
    pub fn forget_place(&mut self) {
        self.has_forgotten_place |= self.place.take().is_some();
        self.outlook = None;
    }

    pub fn end(&mut self, id: RunId) -> Option<Run> {
        let run = self.run.take_if(|run| run.id == id)?;
        self.slot_is_spent = true;
        Some(run)
    }
}

impl Task {
    /// Whether a worker has been given the task's attempt, and has not returned.
    pub fn has_run(&self) -> bool {
        self.turns.run.is_some()
    }

    /// The generation that an attempt works for, if it may still act.
    pub(super) fn at_work(&self, id: RunId) -> Result<MessageId, Rejection> {
        let attempt = self.record.attempt.as_ref();
        match attempt.filter(|it| self.turns.is_run(id) && !it.is_stopping()) {
            Some(attempt) if attempt.has_outcome() => Err(Rejection::AlreadyDecided),
            Some(attempt) => Ok(attempt.message.clone()),
            None => Err(Rejection::AttemptOver),
        }
    }

    pub(super) fn turn_deadline(&self) -> Option<Timestamp> {
        let (run, attempt) = self.turns.run.as_ref().zip(self.record.attempt.as_ref())?;
        let is_working = attempt.is_live() && attempt.request().is_none();
        let overtime = run.overtime.filter(|_| is_working);
        attempt.deadline().max(overtime)
    }

    pub(super) fn instruct(&mut self, instruction: Instruction) {
        let run = self.turns.run.as_ref().map(|run| run.id);
        let command = run.map(|run| Command::Instruct(run, instruction));
        self.commands.extend(command);
    }

    pub(super) fn on_placed(&mut self, outlook: Outlook) {
        self.turns.outlook = Some(outlook);
    }

    pub(super) fn on_granted(&mut self) {
        self.turns.has_slot = true;
        self.turns.place = None;
        self.hold = None;
    }

    pub(super) fn on_observed(&mut self, id: RunId, observation: Observation) {
        let Some(run) = self.turns.run.as_mut().filter(|run| run.id == id) else {
            return;
        };
        match observation {
            Observation::Working => self.note_working(id),
            Observation::LimitResetsAt(reset) => run.limit_resets_at = Some(reset),
            Observation::ModelError(error) => run.model_error = Some(error),
            Observation::Cause(words) => run.cause = Some(words),
            Observation::Preparing(step) => self.note_attempt(AttemptNote::Preparing { step }),
            Observation::Attached => self.note_attempt(AttemptNote::Attached),
            Observation::Detached => run.parting = Some(Parting::Detached),
            Observation::Lost => run.parting = Some(Parting::Lost),
        }
    }

    pub(super) fn note_working(&mut self, id: RunId) {
        let run = self.turns.run.as_mut().filter(|run| run.id == id);
        if let Some((run, attempt)) = run.zip(self.record.attempt.as_ref()) {
            let worked_for = self.now.duration_since(attempt.started_at);
            run.worked_for = worked_for.try_into().unwrap_or_default();
            (self.availability, self.outage) = (Some(Availability::Working), None);
        }
    }

    pub(super) fn on_tool_used(&mut self, id: RunId, name: &str) {
        self.note_working(id);
        let run = self.turns.run.as_mut().filter(|run| run.id == id);
        let (Some(run), Some(name)) = (run, sentence::tool_name(name)) else {
            return;
        };
        if run.tools.back() != Some(&name) {
            run.tools.push_back(name.clone());
        }
        if run.tools.len() > TOOLS_KEPT {
            run.tools.pop_front();
        }
        self.keep_tool_name(&name);
    }

    pub(super) fn outlook(&self) -> Option<Outlook> {
        if self.turns.run.is_some() || self.turns.wrap_up.is_some() || self.draining {
            return Some(Outlook::Queued);
        }
        self.turns.outlook
    }

    /// Tells the scheduler whenever what the task needs from it has changed.
    pub(super) fn keep_place_in_line(&mut self) {
        if self.turns.run.is_some() || self.turns.wrap_up.is_some() || self.turn_is_due() {
            return;
        }
        let place = self.place();
        // Only those in line are told that an outage or a hold is over.
        self.outage.take_if(|_| place.is_none());
        self.hold.take_if(|_| place.is_none());
        let release = mem::take(&mut self.turns.has_slot);
        self.turns.slot_is_spent = false;
        let is_stale = mem::take(&mut self.turns.has_forgotten_place);
        if release || is_stale || place != self.turns.place {
            self.turns.place.clone_from(&place);
            self.perform(Effect::Claim(Claim { release, place }));
        }
    }

    /// For a task whose claim the scheduler has already.
    pub(super) fn recall_place(&mut self) {
        // A record that was rebuilt wants no place, and must take back the one that it had.
        self.turns.place = self.place();
        if self.turns.place.is_none() {
            self.perform(Effect::Claim(Claim::default()));
        }
    }

    /// Whether only a fresh read stands between the task and its turn.
    pub(super) fn turn_is_due(&self) -> bool {
        self.turns.has_slot
            && !self.turns.slot_is_spent
            && self.record.attempt.is_none()
            && self.place().is_some_and(|place| place.ready)
    }

    pub(super) fn start_turn(&mut self, view: &TaskView) {
        let Some(generation) = self.record.current().filter(|_| self.turn_is_due()) else {
            return;
        };
        let (history, messages) = self.split_history(view);
        let turn = Turn {
            task: self.id.clone(),
            context: self.record.context.clone(),
            message: generation.message.clone(),
            caller: self.record.caller.clone(),
            number: generation.wakes + 1,
            attempt: generation.attempts + 1,
            interrupted: generation.started,
            messages: messages.into_iter().cloned().collect(),
            history: history.to_vec(),
            results: self.record.results.clone(),
            delegations: self.standings(|delegation| !delegation.has_ended()),
        };
        self.remember_request(&turn.messages);
        self.edit().update(&turn.message, |generation| {
            generation.attempts += 1;
            generation.started = true;
        });
        self.edit().work.attempts += 1;
        // With the time in it, a journal that was restored gives no id twice.
        let name = format!("{}/{}/{}", self.id, self.record.work.attempts, self.now);
        let id = format!("{:016x}", digest(&name)).into();
        let mut attempt =
            Attempt::new(id, turn.message.clone(), self.now, self.policy.turn_timeout);
        // A first turn is about the caller's message, and its worker may look at nothing else.
        if turn.number > 1 {
            attempt.told = turn.results.len();
        }
        self.edit().attempt = Some(attempt.into());
        self.note(Note::Started {
            attempt: turn.attempt,
        });
        let run = self.turns.begin();
        self.perform(Effect::StartTurn(run, Box::new(turn)));
    }

    /// Looks for an attempt that no worker of this process holds, or else counts it as lost.
    pub(super) fn recover_attempt(&mut self) {
        if let Some(index) = self.record.generations.iter().position(|g| g.is_running) {
            let generation = &mut self.edit().generations[index];
            generation.is_running = false;
            let attempt = generation.attempts;
            self.note(Note::Interrupted { attempt });
        }
        let Some(attempt) = self.record.attempt.as_ref().filter(|_| !self.has_run()) else {
            return;
        };
        if !self.turn_policy.reattach {
            return self.lose_attempt();
        }
        if self.draining {
            return;
        }
        let (decided, is_stopping) = (attempt.decided.clone(), attempt.is_stopping());
        self.turns.has_slot = true;
        let run = self.turns.begin();
        self.commands.push(Command::Attach(run));
        self.recheck_budget();
        if let Some((number, decision)) = decided {
            self.instruct(Instruction::Decide(number, decision));
        }
        if is_stopping {
            self.perform(Effect::StopTurn);
        }
    }

    /// Gives the summarizer the request of a turn that an earlier onit started.
    pub(super) fn recall_request(&mut self, view: &TaskView) {
        if self.record.has_live_attempt() && self.progress.lacks_excerpt() {
            let messages: Vec<_> = self.split_history(view).1.into_iter().cloned().collect();
            self.remember_request(&messages);
        }
    }

    /// The attempt stays spent.
    pub(super) fn lose_attempt(&mut self) {
        if let Some(lost) = self.end_attempt() {
            let generation = self.record.generation(&lost.message);
            let attempt = generation.map_or(0, |g| g.attempts);
            self.note(Note::Interrupted { attempt });
        }
    }

    pub(super) fn end_attempt(&mut self) -> Option<Box<Attempt>> {
        self.void_request();
        let attempt = self.edit().attempt.take()?;
        self.note_usage(&attempt.id);
        Some(attempt)
    }

    pub(super) fn stop_turn(&mut self) {
        let attempt = self.record.attempt.as_ref();
        if attempt.is_some_and(|it| !it.is_stopping()) {
            self.void_request();
            self.edit_attempt(Attempt::stop);
            self.perform(Effect::StopTurn);
        }
    }

    pub(super) fn enforce_turn_limits(&mut self) {
        let Some(attempt) = &self.record.attempt else {
            let spent = self
                .record
                .open_generation()
                .filter(|_| self.reads.verified);
            if let Some(spent) = spent.filter(|g| g.attempts >= self.policy.max_attempts) {
                self.fence(&spent.message.clone(), Failure::TooManyAttempts.into());
            }
            return;
        };
        let deadline = self.turn_deadline().filter(|at| *at <= self.now);
        let Some((run, deadline)) = self.turns.run.as_mut().zip(deadline) else {
            return;
        };
        if after(deadline, LATE) < self.now && attempt.is_live() && run.overtime.is_none() {
            run.overtime = Some(after(self.now, TIME_TO_CATCH_UP));
        } else {
            let message = attempt.message.clone();
            self.stop_turn();
            self.fence(&message, Failure::TimedOut.into());
        }
    }

    /// What is past, and the caller's messages since: those neither answered nor canceled.
    fn split_history<'v>(&self, view: &'v TaskView) -> (&'v [Message], Vec<&'v Message>) {
        let is_settled = |message: &Message| match self.record.generation(&message.id) {
            Some(known) => known.stage.is_settled(),
            None => self.record.has_tombstone_for(message),
        };
        let from_caller = |message: &Message| message.role == Role::Caller;
        let all = &view.messages;
        let settled = all.iter().rposition(|m| from_caller(m) && is_settled(m));
        let first = (settled.map_or(0, |last| last + 1)..all.len()).find(|&i| from_caller(&all[i]));
        let (past, since) = all.split_at(first.unwrap_or(all.len()));
        let (decisions, requests): (Vec<_>, Vec<_>) =
            (since.iter().filter(|m| from_caller(m))).partition(|m| self.record.is_decision(&m.id));
        // What came before a decision can have been canceled, and then it is all that the caller says.
        (
            past,
            if requests.is_empty() {
                decisions
            } else {
                requests
            },
        )
    }

    fn place(&self) -> Option<Place> {
        let wants_none = self.draining || self.parked_until().is_some() || self.sends.is_paused;
        let generation = self.record.open_generation().filter(|_| !wants_none)?;
        // A task that cannot be read would only sit on its slot.
        let can_start = self.reads.verified && self.reads.backoff.until().is_none();
        Some(Place {
            caller: self.record.caller.id.clone(),
            context: self.record.context.clone(),
            since: generation.created_at,
            ready: generation.stage == Stage::Ready && can_start && !self.journal_down,
        })
    }
}
