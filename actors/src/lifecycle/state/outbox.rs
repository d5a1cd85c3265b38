//! The messages that are journaled and not yet confirmed, in order.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use crate::model::{Artifact, Kind, MessageId, Outcome, Part, Role, TaskView, digest};

/// Only messages close together can be taken for one another, since a read comes between any two.
pub const FINGERPRINTS_KEPT: usize = 8;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Outbox {
    #[serde(rename = "outbox")]
    messages: VecDeque<Outgoing>,
    /// The serial of the last message written.
    written: u64,
    /// The last few messages known to have arrived, oldest first.
    delivered: VecDeque<Fingerprint>,
}

/// Its text never changes once it may have been sent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Outgoing {
    pub serial: u64,
    /// The caller message that it was first written for.
    pub answers: MessageId,
    pub kind: Kind,
    pub text: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub artifacts: Vec<Artifact>,
}

/// Enough of a message to find it in a history.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fingerprint {
    pub answers: MessageId,
    pub digest: u64,
}

impl Outbox {
    /// An empty one, whose serials go on after this one.
    pub fn after(written: u64) -> Self {
        Self {
            written,
            ..Self::default()
        }
    }

    pub fn written(&self) -> u64 {
        self.written
    }

    pub fn is_empty(&self) -> bool {
        self.messages.is_empty()
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = &Outgoing> {
        self.messages.iter()
    }

    /// The only message that can be sent, or can have been.
    pub fn next(&self) -> Option<&Outgoing> {
        self.messages.front()
    }

    pub fn is_next(&self, serial: u64) -> bool {
        self.next().is_some_and(|message| message.serial == serial)
    }

    pub fn has(&self, kind: Kind) -> bool {
        self.iter().any(|message| message.kind == kind)
    }

    /// Whether a reply to this message is unsent, or among the last few delivered.
    pub fn has_reply_to(&self, message: &MessageId) -> bool {
        self.iter().any(|unsent| unsent.answers == *message)
            || self.delivered.iter().any(|sent| sent.answers == *message)
    }

    /// Whether the history holds this message, apart from the copies that are other, delivered ones.
    pub fn has_arrived(&self, wanted: &Fingerprint, view: &TaskView) -> bool {
        let mut claimed = 0;
        let mut claim = |print: &Fingerprint| {
            let start = claimed.max(view.position_of(&print.answers)?);
            let offset = view.messages[start..].iter().position(|m| {
                m.role == Role::Worker
                    && m.parts.iter().find_map(Part::text_digest) == Some(print.digest)
            })?;
            claimed = start + offset + 1;
            Some(())
        };
        for copy in self
            .delivered
            .iter()
            .filter(|print| print.digest == wanted.digest)
        {
            claim(copy);
        }
        claim(wanted).is_some()
    }

    /// Gives the message its serial, and the last place.
    pub fn push(&mut self, message: Outgoing) -> &Outgoing {
        self.insert(self.messages.len(), message)
    }

    /// Gives the message its serial, and the first place.
    pub fn push_front(&mut self, message: Outgoing) -> &Outgoing {
        self.insert(0, message)
    }

    pub fn remove(&mut self, serial: u64) {
        self.messages.retain(|message| message.serial != serial);
    }

    pub fn note_delivered(&mut self, print: Fingerprint) {
        if self.delivered.len() == FINGERPRINTS_KEPT {
            self.delivered.pop_front();
        }
        self.delivered.push_back(print);
    }

    fn insert(&mut self, index: usize, mut message: Outgoing) -> &Outgoing {
        self.written += 1;
        message.serial = self.written;
        self.messages.insert_mut(index, message)
    }
}

impl Outgoing {
    /// It has no serial until it is in the outbox.
    pub fn new(answers: &MessageId, kind: Kind, text: String) -> Self {
        let answers = answers.clone();
        Self {
            serial: 0,
            answers,
            kind,
            text,
            artifacts: Vec::new(),
        }
    }

    pub fn outcome(answers: &MessageId, outcome: Outcome) -> Self {
        Self {
            artifacts: outcome.artifacts,
            ..Self::new(answers, Kind::Outcome(outcome.intent), outcome.text)
        }
    }

    pub fn fingerprint(&self) -> Fingerprint {
        Fingerprint {
            answers: self.answers.clone(),
            digest: digest(&self.text),
        }
    }
}
