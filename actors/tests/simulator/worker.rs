//! A model worker, which does anything that the contract allows.

use std::time::Duration;

use jiff::Timestamp;
use onit_actors::model::*;

use crate::{host::HostEvent, world::World};

/// A worker's own text is marked, so that it is found inside whatever onit says around it.
pub fn own_words_in(text: &str) -> Option<&str> {
    text.get(text.find('«')?..text.find('»')? + '»'.len_utf8())
}

impl World {
    pub fn let_a_worker_act(&mut self) {
        let at_work = self.at_work();
        let Some(index) = self.dice.among(at_work.len()).map(|it| at_work[it]) else {
            return;
        };
        if self.has_team && self.dice.one_in(2) {
            let report = self.report_usage(index);
            self.tell(index, report);
            // Agents often report just before they act or end.
            if self.dice.one_in(2) {
                return;
            }
        }
        let host = &self.hosts[index];
        let (waits, has_offer) = (host.request.is_some(), !host.offered.is_empty());
        let event = match self.dice.below(28) {
            _ if self.always_refused.contains(&host.turn.task.id) => {
                return self.refuse(index, None);
            }
            _ if has_offer && self.dice.one_in(2) => self.take_follow_up(index),
            // One that waits for a decision seldom gives up.
            _ if waits && !self.dice.one_in(6) => return,
            0..=5 => return self.answer(index),
            6 => {
                let failures = [Failure::Exited(1), Failure::Killed, Failure::NoAnswer];
                let (failure, detail) = (self.dice.pick(&failures), String::new());
                return self.end_attempt(index, TurnEnd::Failed { failure, detail });
            }
            7 | 8 => {
                let minutes = self.dice.pick(&[None, None, Some(2), Some(8), Some(600)]);
                let reset = minutes.map(|it| self.clock() + Duration::from_mins(it));
                return self.refuse(index, reset);
            }
            9..=12 => HostEvent::Outcome(self.outcome_from(index)),
            13..=17 => self.message_to_peer(index),
            18 => HostEvent::Delegation(DelegationRequest::Cancel(DelegationId(1))),
            19 => HostEvent::Report(Report::Tool("Bash".into())),
            _ => self.ask_or_withdraw(index),
        };
        self.tell(index, event);
    }

    pub fn answer(&mut self, index: usize) {
        if self
            .always_refused
            .contains(&self.hosts[index].turn.task.id)
        {
            return self.refuse(index, None);
        }
        let text = self.own_words(index);
        self.end_attempt(index, TurnEnd::Answered(text));
    }

    pub fn refuse(&mut self, index: usize, resets_at: Option<Timestamp>) {
        let (cause, detail) = (Outage::RateLimited, String::new());
        self.end_attempt(
            index,
            TurnEnd::Unavailable {
                cause,
                detail,
                resets_at,
            },
        );
    }

    /// A worker that is told to stop may have been about to finish anyway.
    pub fn stop_attempt(&mut self, index: usize) {
        match self.is_unlucky(4) {
            true => self.answer(index),
            false => self.end_attempt(index, TurnEnd::Stopped),
        }
    }

    fn end_attempt(&mut self, index: usize, end: TurnEnd) {
        self.hosts[index].request = None;
        self.tell(index, HostEvent::Ended(end));
        if self.is_unlucky(6) {
            let too_late = self.outcome_from(index);
            self.tell_after_the_end(index, too_late);
        }
    }

    fn own_words(&mut self, index: usize) -> String {
        let words = format!("«{}»", self.ticket().0);
        self.referee.spoke(&self.hosts[index], &words);
        words
    }

    fn outcome_from(&mut self, index: usize) -> Outcome {
        let intents = [
            Intent::Complete,
            Intent::AskCaller,
            Intent::AskCaller,
            Intent::Fail,
        ];
        Outcome::new(self.dice.pick(&intents), self.own_words(index))
    }

    /// Its texts are few, so that a rerun is likely to repeat one.
    fn message_to_peer(&mut self, index: usize) -> HostEvent {
        let mut results = self.hosts[index].turn.results.iter();
        let asking = results.find(|it| it.state == TaskState::InputRequired);
        HostEvent::Delegation(DelegationRequest::Send {
            peer: "peer".into(),
            task: asking.and_then(|question| question.task_id.clone()),
            message: PeerMessage {
                text: format!("job {}", self.dice.below(2)).into(),
                ..PeerMessage::default()
            },
        })
    }

    fn ask_or_withdraw(&mut self, index: usize) -> HostEvent {
        let (request, at) = (format!("request {}.", self.ticket().0), self.clock());
        let host = &mut self.hosts[index];
        if let Some((number, _)) = host.request.take() {
            return HostEvent::Report(Report::Withdrew(number));
        }
        let (number, tool) = (host.next_number(), "shell".into());
        host.request = Some((number, request.clone()));
        HostEvent::Report(Report::Asked {
            tool,
            request,
            at,
            approved_by: None,
        })
    }

    fn take_follow_up(&mut self, index: usize) -> HostEvent {
        let host = &mut self.hosts[index];
        let last = host.offered.last().cloned().expect("a follow-up");
        host.taken.extend(host.offered.drain(..));
        HostEvent::Report(Report::Steered(last))
    }
}
