//! A model worker, which does anything that the contract allows.

use std::time::Duration;

use jiff::Timestamp;
use onit_actors::{
    lifecycle::{Event, Input, RunId},
    model::{DelegationId, Errand, Intent, Outcome, TaskId, TaskState},
    ports::{Failure, Observation, Outage, Turn, TurnEnd},
};

use crate::world::World;

pub struct Attempt {
    pub run: RunId,
    pub turn: Turn,
    pub must_stop: bool,
}

impl Attempt {
    pub fn new(run: RunId, turn: Turn) -> Self {
        let must_stop = false;
        Self {
            run,
            turn,
            must_stop,
        }
    }
}

/// A worker's text, marked so that it is found inside whatever onit says around it.
fn own_words(number: u64) -> String {
    format!("«{number}»")
}

pub fn own_words_in(text: &str) -> Option<&str> {
    text.get(text.find('«')?..text.find('»')? + '»'.len_utf8())
}

impl World {
    pub fn let_a_worker_act(&mut self) {
        let Some(index) = self.dice.among(self.onit.attempts.len()) else {
            return;
        };
        let Attempt { run, turn, .. } = &self.onit.attempts[index];
        let (run, task) = (*run, turn.task.clone());
        let asking = turn
            .results
            .iter()
            .find(|it| it.state == TaskState::InputRequired);
        let asking = asking.and_then(|question| question.task_id.clone());
        let event = match self.dice.below(20) {
            _ if self.always_refused.contains(&task) => return self.refuse(index, None),
            0..=5 => return self.answer(index),
            6 => {
                let failure =
                    self.dice
                        .pick(&[Failure::Exited(1), Failure::Killed, Failure::NoAnswer]);
                let detail = String::new();
                return self.end_attempt(index, TurnEnd::Failed { failure, detail });
            }
            7 | 8 => {
                let minutes = self.dice.pick(&[None, None, Some(2), Some(8), Some(600)]);
                let reset = minutes.map(|it| self.clock() + Duration::from_mins(it));
                return self.refuse(index, reset);
            }
            9..=12 => self.outcome_from(run),
            13..=17 => self.message_to_peer(run, asking),
            18 => Event::Errand(run, self.ticket(), Errand::Cancel(DelegationId(1))),
            _ => Event::ToolUsed(run, "Bash".into()),
        };
        self.onit.post(&task, event);
    }

    pub fn answer(&mut self, index: usize) {
        if self
            .always_refused
            .contains(&self.onit.attempts[index].turn.task)
        {
            return self.refuse(index, None);
        }
        let text = own_words(self.ticket().0);
        self.end_attempt(index, TurnEnd::Answered(text));
    }

    pub fn refuse(&mut self, index: usize, resets_at: Option<Timestamp>) {
        let Attempt { run, turn, .. } = &self.onit.attempts[index];
        if let Some(reset) = resets_at {
            let observed = Input::Observed(*run, Observation::LimitResetsAt(reset));
            self.onit.post(&turn.task.clone(), observed);
        }
        let (cause, detail) = (Outage::RateLimited, String::new());
        self.end_attempt(index, TurnEnd::Unavailable { cause, detail });
    }

    /// A worker that is told to stop may have been about to finish anyway.
    pub fn stop_attempt(&mut self, index: usize) {
        match self.is_unlucky(4) {
            true => self.answer(index),
            false => self.end_attempt(index, TurnEnd::Stopped),
        }
    }

    fn end_attempt(&mut self, index: usize, end: TurnEnd) {
        let Attempt { run, turn, .. } = self.onit.attempts.swap_remove(index);
        self.onit.post(&turn.task, Event::TurnEnded(run, end));
        if self.is_unlucky(6) {
            let too_late = self.outcome_from(run);
            self.onit.post(&turn.task, too_late);
        }
    }

    fn outcome_from(&mut self, run: RunId) -> Event {
        let intents = [
            Intent::Complete,
            Intent::AskCaller,
            Intent::AskCaller,
            Intent::Fail,
        ];
        let (ticket, intent) = (self.ticket(), self.dice.pick(&intents));
        let outcome = Outcome::new(intent, own_words(ticket.0));
        Event::OutcomeNamed(run, ticket, outcome)
    }

    /// Its texts are few, so that a rerun is likely to repeat one.
    fn message_to_peer(&mut self, run: RunId, task: Option<TaskId>) -> Event {
        let ticket = self.ticket();
        let errand = Errand::Send {
            peer: "peer".into(),
            task,
            message: format!("d{}", ticket.0).into(),
            text: format!("job {}", self.dice.below(2)),
        };
        Event::Errand(run, ticket, errand)
    }
}
