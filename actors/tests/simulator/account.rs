//! The referee's own account of one task, and the rules that need nothing else.

use std::collections::BTreeSet;

use onit_actors::{
    lifecycle::{Cancellation, ReadId, RunId},
    model::{MessageId, TaskView},
    ports::{Reply, Turn},
};

use crate::{Judged, peer::Peer};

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
    /// What peers said that a turn has finished with.
    pub heard: BTreeSet<String>,
    /// A refusal, a cancellation or an overrun follow-up may have cost it a message.
    pub is_excused: bool,
    pub has_given_up_on_peer: bool,
    pub live: Live,
}

/// What ends with the process.
#[derive(Default)]
pub struct Live {
    pub is_sending: bool,
    pub is_draining: bool,
    pub run: Option<Run>,
    pub read: Option<ReadId>,
    /// The latest caller message in the last read, if that showed the task active.
    pub last_read: Option<MessageId>,
}

pub struct Run {
    pub id: RunId,
    pub turn: Turn,
    pub is_stopped: bool,
    pub has_outcome: bool,
}

impl Account {
    pub fn start(
        &mut self,
        id: RunId,
        turn: &Turn,
        view: Option<&TaskView>,
        peer: &Peer,
    ) -> Judged {
        let message = &turn.message;
        rule!(
            self.live.last_read.as_ref() == Some(message),
            "O5: {message} is stopped or superseded, and runs"
        );
        rule!(
            turn.messages.last().is_some_and(|it| it.id == *message),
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
            turn.number == 1 || !turn.results.is_empty(),
            "Q1: it is woken by nothing"
        );
        for text in woken_by(turn) {
            rule!(
                peer.tasks.iter().any(|it| it.said.contains(&text)),
                "Q1: no peer said {text:?}"
            );
            rule!(!self.heard.contains(&text), "Q1: {text:?} wakes it twice");
        }
        self.live.run = Some(Run {
            id,
            turn: turn.clone(),
            is_stopped: false,
            has_outcome: false,
        });
        Ok(())
    }

    pub fn send(&mut self, reply: &Reply) -> Judged {
        rule!(!self.live.is_sending, "D3: two sends are in flight");
        self.live.is_sending = true;
        rule!(
            self.live.last_read.is_some(),
            "D2: a message is sent to a task that was not seen active"
        );
        if elapsed_in(&reply.text).is_some() {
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
            reply.intent.is_none() || !is_superseded,
            "O5: a superseded outcome is sent as final"
        );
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

    pub fn check_canceled(&self, view: Option<&TaskView>) -> Judged {
        rule!(
            !self.live.is_sending,
            "C1: a cancellation is answered with a send in flight"
        );
        let running = self.live.run.as_ref().filter(|run| !run.is_stopped);
        let runs_on = running.is_some_and(|run| self.is_canceled(&run.turn.message, view));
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
    let texts = turn.results.iter().map(|result| result.text.clone());
    texts
        .filter(|it| turn.number > 1 && it.starts_with("peer text"))
        .collect()
}

pub fn is_receipt(text: &str) -> bool {
    text.contains(" received. ")
}

pub fn elapsed_in(text: &str) -> Option<u64> {
    text.strip_suffix("s elapsed)")?
        .rsplit_once('(')?
        .1
        .parse()
        .ok()
}
