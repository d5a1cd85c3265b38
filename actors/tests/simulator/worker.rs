//! A model worker, which does anything that the contract allows.

use onit_actors::{
    lifecycle::{Event, RunId},
    model::{DelegationId, Errand, Intent, Outcome, TaskId, TaskState},
    ports::{Failure, Outage, Turn, TurnEnd},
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
            0..=5 => return self.answer(index),
            6 => {
                let failure =
                    self.dice
                        .pick(&[Failure::Exited(1), Failure::Killed, Failure::NoAnswer]);
                let detail = String::new();
                return self.end_attempt(index, TurnEnd::Failed { failure, detail });
            }
            7 | 8 => {
                let (cause, detail) = (Outage::RateLimited, String::new());
                return self.end_attempt(index, TurnEnd::Unavailable { cause, detail });
            }
            9..=12 => self.outcome_from(run),
            13..=17 => self.message_to_peer(run, asking),
            18 => Event::Errand(run, self.ticket(), Errand::Cancel(DelegationId(1))),
            _ => Event::ToolUsed(run, "Bash".into()),
        };
        self.onit.post(&task, event);
    }

    pub fn answer(&mut self, index: usize) {
        let text = format!("answer {}.", self.ticket().0);
        self.end_attempt(index, TurnEnd::Answered(text));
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
        let outcome = Outcome::new(intent, format!("answer {}.", ticket.0));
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
