//! How the sending of the outbox's next message stands. None of it is journaled.

use std::mem;

use jiff::Timestamp;

use super::{
    outbox::{Fingerprint, Outgoing},
    retries::{Pace, Retries},
};
use crate::model::{Kind, PortError};

#[derive(Debug, Default)]
pub struct Sends {
    state: State,
    last_read: LastRead,
    retries: Retries,
}

#[derive(Debug, Default)]
enum State {
    #[default]
    Idle,
    InFlight(Sent),
    /// The next read tells whether the text was at fault, or the task had stopped.
    Refused,
}

/// What the last read means for the next send.
#[derive(Debug, Default, PartialEq, Eq)]
enum LastRead {
    #[default]
    Other,
    /// It admitted a generation, and so also clears its receipt for sending.
    Admitted,
    /// It showed a question, and the authority takes no reply until the caller has answered.
    Paused,
}

/// What is kept of a message in flight, which a fence or a cancellation may take out of the outbox.
#[derive(Debug)]
pub struct Sent {
    pub serial: u64,
    pub kind: Kind,
    pub print: Fingerprint,
}

impl From<&Outgoing> for Sent {
    fn from(message: &Outgoing) -> Self {
        Self {
            serial: message.serial,
            kind: message.kind,
            print: message.fingerprint(),
        }
    }
}

impl Sends {
    pub fn is_busy(&self) -> bool {
        matches!(self.state, State::InFlight(_))
    }

    pub fn is_idle(&self) -> bool {
        !self.is_busy() && self.retries.error().is_none()
    }

    pub fn is_sending(&self, kind: Kind) -> bool {
        matches!(&self.state, State::InFlight(sent) if sent.kind == kind)
    }

    pub fn was_refused(&self) -> bool {
        matches!(self.state, State::Refused)
    }

    pub fn is_paused(&self) -> bool {
        self.last_read == LastRead::Paused
    }

    pub fn retries(&self) -> &Retries {
        &self.retries
    }

    pub fn begin(&mut self, message: Sent) {
        (self.state, self.last_read) = (State::InFlight(message), LastRead::Other);
    }

    pub fn end(&mut self) -> Option<Sent> {
        let State::InFlight(sent) = mem::take(&mut self.state) else {
            return None;
        };
        Some(sent)
    }

    pub fn refuse(&mut self) {
        self.state = State::Refused;
    }

    pub fn retry(&mut self, error: PortError, pace: &Pace) {
        self.retries.fail(error, pace);
    }

    pub fn pass_time(&mut self, now: Timestamp) {
        self.retries.expire(now);
    }

    /// Another message is next. If it only rewords the last, a wait that the authority asked for holds for it too.
    pub fn move_on(&mut self, is_rewording: bool) {
        match is_rewording {
            true => self.retries.reset_unless_asked_to_wait(),
            false => self.retries = Retries::default(),
        }
        if self.was_refused() {
            self.state = State::Idle;
        }
    }

    pub fn set_paused(&mut self, is_paused: bool) {
        self.set_last_read(LastRead::Paused, is_paused);
    }

    pub fn set_receipt_cleared(&mut self, is_cleared: bool) {
        self.set_last_read(LastRead::Admitted, is_cleared);
    }

    /// Whether the read that admitted a generation still counts for its receipt. It does so once.
    pub fn take_receipt_clearance(&mut self) -> bool {
        let is_cleared = self.last_read == LastRead::Admitted;
        self.set_receipt_cleared(false);
        is_cleared
    }

    fn set_last_read(&mut self, shown: LastRead, holds: bool) {
        if holds {
            self.last_read = shown;
        } else if self.last_read == shown {
            self.last_read = LastRead::Other;
        }
    }
}
