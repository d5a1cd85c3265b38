//! Turns: waiting in line, launching an attempt, and the limits on it.

use std::{collections::VecDeque, mem, time::Duration};

use jiff::Timestamp;

use super::{
    Availability, Claim, Effect, Note, Outlook, Place, Rejection, RunId, Task, after,
    record::Stage, sentence,
};
use crate::{
    model::{Message, MessageId, Role, TaskView},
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
    launched: u64,
    has_slot: bool,
    /// The slot has served its turn, and the next turn must queue for its own.
    slot_is_spent: bool,
    /// The place that the scheduler was last asked for.
    place: Option<Place>,
    outlook: Option<Outlook>,
}

#[derive(Debug)]
pub(super) struct Run {
    pub id: RunId,
    pub message: MessageId,
    /// When it will be stopped. `None` once it has been told to.
    pub deadline: Option<Timestamp>,
    /// It has its outcome, and is only being given time to exit.
    pub fenced: bool,
    /// How many denials and warnings it has put in the timeline.
    pub complaints: u32,
    /// How many of the record's results it was woken for.
    pub told: usize,
    tools: VecDeque<String>,
    started_at: Timestamp,
    /// From its start until it last heard from the model.
    pub worked_for: Duration,
    pub limit_resets_at: Option<Timestamp>,
    model_error: Option<ModelError>,
    /// Its deadline was put off once, because onit was late to look.
    is_overtime: bool,
}

impl Run {
    /// A failure in the best words that are known for it.
    pub fn explain(&self, failure: Failure) -> String {
        match (failure, self.model_error) {
            (Failure::AgentError, Some(error)) => error.to_string(),
            _ => failure.to_string(),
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

    /// Whether an attempt is at work, as opposed to on its way out.
    pub fn has_live_run(&self) -> bool {
        self.run
            .as_ref()
            .is_some_and(|run| run.deadline.is_some() && !run.fenced)
    }

    /// The generation that an attempt works for, if it may still act.
    pub fn at_work(&self, id: RunId) -> Result<MessageId, Rejection> {
        match self
            .run
            .as_ref()
            .filter(|run| run.id == id && run.deadline.is_some())
        {
            Some(run) if run.fenced => Err(Rejection::AlreadyDecided),
            Some(run) => Ok(run.message.clone()),
            None => Err(Rejection::AttemptOver),
        }
    }

    pub fn deadline(&self) -> Option<Timestamp> {
        self.run.as_ref()?.deadline
    }

    pub fn tools(&self) -> Vec<String> {
        self.run
            .iter()
            .flat_map(|run| run.tools.iter().cloned())
            .collect()
    }

    /// Makes the next claim ask the scheduler afresh how soon the task can start.
    pub fn forget_place(&mut self) {
        self.place = None;
        self.outlook = None;
    }

    pub fn end(&mut self, id: RunId) -> Option<Run> {
        let run = self.run.take_if(|run| run.id == id)?;
        self.slot_is_spent = true;
        Some(run)
    }
}

impl Task {
    pub(super) fn on_placed(&mut self, outlook: Outlook) {
        self.turns.outlook = Some(outlook);
    }

    pub(super) fn on_granted(&mut self) {
        self.turns.has_slot = true;
        self.turns.place = None;
    }

    pub(super) fn on_observed(&mut self, id: RunId, observation: Observation) {
        let Some(run) = self.turns.run.as_mut().filter(|run| run.id == id) else {
            return;
        };
        match observation {
            Observation::Working => self.note_working(id),
            Observation::LimitResetsAt(reset) => run.limit_resets_at = Some(reset),
            Observation::ModelError(error) => run.model_error = Some(error),
        }
    }

    pub(super) fn note_working(&mut self, id: RunId) {
        if let Some(run) = self.turns.run.as_mut().filter(|run| run.id == id) {
            let worked_for = self.now.duration_since(run.started_at);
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
            run.tools.push_back(name);
        }
        if run.tools.len() > TOOLS_KEPT {
            run.tools.pop_front();
        }
    }

    pub(super) fn outlook(&self) -> Option<Outlook> {
        if self.turns.run.is_some() || self.draining {
            return Some(Outlook::Queued);
        }
        self.turns.outlook
    }

    /// Tells the scheduler whenever what the task needs from it has changed.
    pub(super) fn keep_place_in_line(&mut self) {
        if self.turns.run.is_some() || self.turn_is_due() {
            return;
        }
        let place = self.place();
        // The scheduler tells only those in line that an outage is over.
        self.outage.take_if(|_| place.is_none());
        let release = mem::take(&mut self.turns.has_slot);
        self.turns.slot_is_spent = false;
        if release || place != self.turns.place {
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
            && self.turns.run.is_none()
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
            (generation.started, generation.is_running) = (true, true);
        });
        self.turns.launched += 1;
        let id = RunId(self.turns.launched);
        self.turns.run = Some(Run {
            id,
            message: turn.message.clone(),
            deadline: Some(after(self.now, self.policy.turn_timeout)),
            fenced: false,
            complaints: 0,
            // A first turn is about the caller's message, and its worker may look at nothing else.
            told: if turn.number > 1 {
                turn.results.len()
            } else {
                0
            },
            tools: VecDeque::new(),
            started_at: self.now,
            worked_for: Duration::ZERO,
            limit_resets_at: None,
            model_error: None,
            is_overtime: false,
        });
        self.note(Note::Started {
            attempt: turn.attempt,
        });
        self.perform(Effect::StartTurn(id, Box::new(turn)));
    }

    pub(super) fn notice_interruption(&mut self) {
        let all = &self.record.generations;
        let cut_off = all.iter().position(|g| g.is_running);
        if let Some(index) = cut_off.filter(|_| self.turns.run.is_none()) {
            let generation = &mut self.edit().generations[index];
            generation.is_running = false;
            let attempt = generation.attempts;
            self.note(Note::Interrupted { attempt });
        }
    }

    pub(super) fn stop_turn(&mut self) {
        if self
            .turns
            .run
            .as_mut()
            .and_then(|run| run.deadline.take())
            .is_some()
        {
            self.perform(Effect::StopTurn);
        }
    }

    pub(super) fn enforce_turn_limits(&mut self) {
        let is_late = |deadline| after(deadline, LATE) < self.now;
        match &mut self.turns.run {
            Some(run) if run.deadline.is_some_and(is_late) && !run.fenced && !run.is_overtime => {
                (run.deadline, run.is_overtime) = (Some(after(self.now, TIME_TO_CATCH_UP)), true);
            }
            Some(run) if run.deadline.is_some_and(|deadline| deadline <= self.now) => {
                let message = run.message.clone();
                self.stop_turn();
                self.fence(&message, Failure::TimedOut.into());
            }
            None if self.reads.verified => {
                let spent = self.record.open_generation();
                if let Some(spent) = spent.filter(|g| g.attempts >= self.policy.max_attempts) {
                    self.fence(&spent.message.clone(), Failure::TooManyAttempts.into());
                }
            }
            Some(_) | None => {}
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
        (past, since.iter().filter(|m| from_caller(m)).collect())
    }

    fn place(&self) -> Option<Place> {
        let wants_none = self.draining || self.parked_until().is_some();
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
