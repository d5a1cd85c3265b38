//! The referee's own account of one task, and the rules that need nothing else.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use jiff::Timestamp;
use onit_actors::{lifecycle::*, model::*};

use crate::{
    Judged, authority::answers_a_request, peer::Peer, referee::Cause, worker::own_words_in,
};

#[derive(Default)]
pub struct Account {
    pub admitted: Vec<MessageId>,
    /// Fenced or tombstoned.
    pub closed: BTreeSet<MessageId>,
    pub cancellations: Vec<Cancellation>,
    /// The generations whose receipt the authority has taken or refused.
    pub acknowledged: BTreeSet<MessageId>,
    /// The generations whose outcome it has taken.
    pub answered: BTreeSet<MessageId>,
    /// Outcomes of which the worker was told that they will be delivered.
    pub promised: Vec<String>,
    promised_before_turn: usize,
    /// What peers said that a turn has finished with.
    pub heard: BTreeSet<String>,
    /// Of each message that onit has journaled, by its serial.
    pub kinds: BTreeMap<u64, Kind>,
    /// What the authority has taken, oldest first.
    pub arrived: Vec<Reply>,
    /// The texts that it has refused.
    pub refused: Vec<String>,
    pub anchor: Option<Timestamp>,
    /// Seconds from the anchor to the last update's tick.
    last_tick: u64,
    /// A cancellation or an overrun follow-up may have cost it a message.
    pub is_excused: bool,
    pub has_given_up_on_peer: bool,
    /// For each text of a worker: the message that its turn began with, and all that it had by then.
    pub spoken: BTreeMap<String, (MessageId, BTreeSet<MessageId>)>,
    /// The follow-ups that were handed to a turn at work.
    pub steered: BTreeSet<MessageId>,
    /// A wait for an approval has put off a deadline.
    pub has_waited: bool,
    pub live: Live,
}

/// What ends with the process.
#[derive(Default)]
pub struct Live {
    pub is_sending: bool,
    pub is_draining: bool,
    /// A report that changes only its own count is left to a later commit.
    pub has_unsaved_report: bool,
    pub run: Option<Run>,
    /// The last turn that ended as unavailable.
    pub refused: Option<Turn>,
    pub cancellations: Vec<Ticket>,
    pub read: Option<ReadId>,
    /// The latest caller message in the last read, if that showed the task active.
    pub last_read: Option<MessageId>,
}

pub struct Run {
    pub id: RunId,
    pub turn: Turn,
    pub is_stopped: bool,
    pub has_outcome: bool,

    pub started_at: Timestamp,
    /// onit has been awake since the turn's time was up.
    pub was_seen_overdue: bool,
    /// It repeats reports that an earlier onit may have taken.
    pub was_attached: bool,
}

impl Run {
    pub fn new(id: RunId, turn: Turn, started_at: Timestamp) -> Self {
        Self {
            id,
            turn,
            is_stopped: false,
            has_outcome: false,

            started_at,
            was_seen_overdue: false,
            was_attached: false,
        }
    }
}

impl Account {
    pub fn start(
        &mut self,
        id: RunId,
        turn: &Turn,
        view: Option<&TaskView>,
        peer: &Peer,
        now: Timestamp,
    ) -> Judged {
        let message = &turn.message;
        let refused = self.live.refused.take().filter(|it| it.message == *message);
        rule!(
            refused.is_none_or(|it| it.attempt == turn.attempt),
            "U1: an outage has spent an attempt"
        );
        rule!(
            self.live.last_read.as_ref() == Some(message),
            "O5: {message} is stopped or superseded, and runs"
        );
        rule!(
            turn.messages
                .last()
                .is_some_and(|it| it.id == *message
                    || view.is_some_and(|view| answers_a_request(view, message))),
            "O5: the turn lacks its message"
        );
        rule!(
            !self.closed.contains(message),
            "O2: {message} runs after its fence or tombstone"
        );
        rule!(
            !self.is_canceled(message, view),
            "C1: {message} runs after its cancellation"
        );
        rule!(
            self.acknowledged.contains(message),
            "D1: {message} runs before its receipt"
        );
        rule!(!self.live.is_draining, "S1: a turn starts during shutdown");
        rule!(
            self.live.run.is_none(),
            "R3: a turn starts beside another of its task"
        );
        rule!(
            turn.number == 1 || turn.feedback.is_some() || !turn.results.is_empty(),
            "Q1: it is woken by nothing"
        );
        for text in woken_by(turn) {
            rule!(
                peer.tasks.iter().any(|it| it.said.contains(&text)),
                "Q1: no peer said {text:?}"
            );
            rule!(!self.heard.contains(&text), "Q1: {text:?} wakes it twice");
        }
        self.promised_before_turn = self.promised.len();
        self.live.run = Some(Run::new(id, turn.clone(), now));
        Ok(())
    }

    pub fn check_repeats(&self, turn: &Turn, may_repeat: bool) -> Judged {
        let is_marked = may_repeat || turn.interrupted || turn.number > 1;
        let repeated = turn
            .messages
            .iter()
            .find(|it| self.steered.contains(&it.id));
        rule!(
            is_marked || repeated.is_none(),
            "F1: {repeated:?} comes again, unmarked"
        );
        Ok(())
    }

    pub fn send(&mut self, reply: &Reply, view: Option<&TaskView>) -> Judged {
        rule!(!self.live.is_sending, "D3: two sends are in flight");
        self.live.is_sending = true;
        rule!(
            self.live.last_read.is_some(),
            "D2: a message is sent to a task that was not seen active"
        );
        if self.kind_of(reply) == Kind::Update {
            let is_closed = self
                .admitted
                .last()
                .is_none_or(|it| self.closed.contains(it));
            rule!(!is_closed, "O1: an update starts after the fence");
            rule!(
                !self.live.is_draining,
                "S1: an update starts during shutdown"
            );
        }
        let is_superseded = self.live.last_read.as_ref() != Some(&reply.answers);
        rule!(
            reply.kind.intent().is_none() || !is_superseded,
            "O5: a superseded outcome is sent as final"
        );
        view.map_or(Ok(()), |view| self.check_all_were_taken(reply, view))
    }

    /// An outcome ends the task only if its worker had every message by then.
    fn check_all_were_taken(&self, reply: &Reply, view: &TaskView) -> Judged {
        let words = own_words_in(&reply.text).filter(|_| reply.kind.intent().is_some());
        let Some((first, taken)) = words.and_then(|it| self.spoken.get(it)) else {
            return Ok(());
        };
        let [first, last] = [first, &reply.answers].map(|it| view.position_of(it).unwrap_or(0));
        for message in view.messages[first..=last]
            .iter()
            .filter(|it| it.role == Role::Caller)
        {
            let id = &message.id;
            rule!(
                taken.contains(id)
                    || answers_a_request(view, id)
                    || self.is_canceled(id, Some(view)),
                "F1: the outcome is of a turn that never had {id}"
            );
        }
        Ok(())
    }

    pub fn kind_of(&self, reply: &Reply) -> Kind {
        self.kinds[&reply.serial]
    }

    /// The caller gets each thing once, and updates in their order.
    pub fn check_arrivals(&self) -> Judged {
        let Some((last, earlier)) = self.arrived.split_last() else {
            return Ok(());
        };
        let (kind, text) = (self.kind_of(last), &last.text);
        let names_its_task = |it: &Reply| it.text.contains(it.task.as_str());
        for other in earlier {
            let is_same = match kind {
                _ if other.serial == last.serial => true,
                // Only a task's first receipt has its id.
                Kind::Receipt if self.kind_of(other) == kind => {
                    other.answers == last.answers || names_its_task(other) && names_its_task(last)
                }
                Kind::Update if self.kind_of(other) == kind => {
                    other.serial > last.serial || other.text == *text && !is_news_of_a_request(text)
                }
                _ => own_words_in(text).is_some_and(|words| other.text.contains(words)),
            };
            rule!(!is_same, "D2: {text:?} is doubled or out of order");
        }
        Ok(())
    }

    pub fn check_cadence(&mut self, cause: &Cause, interval: u64, now: Timestamp) -> Judged {
        let age = self
            .anchor
            .map_or(0, |anchor| now.duration_since(anchor).as_secs().max(0));
        let tick = match cause {
            Cause::Summary(tick) if *tick > self.last_tick => *tick,
            _ => age as u64 / interval * interval,
        };
        rule!(
            tick > self.last_tick && tick.is_multiple_of(interval),
            "P1: an update is off the cadence"
        );
        self.last_tick = tick;
        Ok(())
    }

    /// After a sleep, the turn's end may still be on its way.
    pub fn check_timeout(
        &mut self,
        step: &Step,
        cause: &Cause,
        limit: Duration,
        now: Timestamp,
    ) -> Judged {
        let Some(run) = self
            .live
            .run
            .as_mut()
            .filter(|run| now >= run.started_at + limit && !self.has_waited)
        else {
            return Ok(());
        };
        let is_late = now > run.started_at + limit + Duration::from_secs(1);
        let times_out = !matches!(cause, Cause::Outcome(..))
            && step.effects.contains(&Effect::StopTurn)
            && step
                .notes
                .iter()
                .any(|it| matches!(it, Note::Fenced { .. } | Note::Claimed { .. }));
        rule!(
            !(times_out && is_late && !run.was_seen_overdue),
            "U6: it times out at onit's first, late look"
        );
        run.was_seen_overdue = true;
        Ok(())
    }

    pub fn promise(&mut self, id: RunId, text: &str) -> Judged {
        let Some(run) = self
            .live
            .run
            .as_mut()
            .filter(|run| run.id == id && !run.has_outcome)
        else {
            return Err(
                "O3: a second outcome, or one from an attempt that is over, is taken".into(),
            );
        };
        run.has_outcome = true;
        self.heard.extend(woken_by(&run.turn));
        self.promised.push(text.into());
        Ok(())
    }

    /// The worker has been told that its work is not delivered, and is asked for another outcome.
    pub fn withdraw_claim(&mut self) {
        self.promised.truncate(self.promised_before_turn);
    }

    pub fn check_canceled(&self, view: Option<&TaskView>) -> Judged {
        rule!(
            !self.live.is_sending,
            "C1: a cancellation is answered with a send in flight"
        );
        let running = self.live.run.as_ref().filter(|run| !run.is_stopped);
        // A decision or a follow-up can have moved the turn on to a later message.
        let may_have_moved = self.has_waited || !self.steered.is_empty();
        let latest = self.admitted.last().filter(|_| may_have_moved);
        let is_canceled = |run: &Run| self.is_canceled(latest.unwrap_or(&run.turn.message), view);
        let runs_on = running.is_some_and(is_canceled);
        rule!(!runs_on, "C1: a canceled turn is not stopped");
        Ok(())
    }

    fn is_canceled(&self, id: &MessageId, view: Option<&TaskView>) -> bool {
        let message = view.and_then(|view| view.messages.iter().find(|it| it.id == *id));
        self.cancellations.iter().any(|asked| match &asked.message {
            Some(named) => named == id,
            None => message.is_some_and(|it| it.created_at <= asked.at),
        })
    }
}

/// The peers' own texts among the results that woke a turn.
pub fn woken_by(turn: &Turn) -> Vec<String> {
    let texts = turn.results.iter().map(|result| result.text.to_string());
    texts
        .filter(|it| turn.number > 1 && it.starts_with("peer text"))
        .collect()
}

/// Such an update is off the cadence, and may have the words of an earlier one.
pub fn is_news_of_a_request(text: &str) -> bool {
    text.contains("he request") && !text.ends_with("s elapsed)")
}
