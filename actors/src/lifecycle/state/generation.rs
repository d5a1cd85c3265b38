//! One task with one caller message: the unit of admission.

use std::ops::Not;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::model::{Message, MessageId};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Generation {
    pub message: MessageId,
    /// When the authority recorded the message.
    pub created_at: Timestamp,
    pub stage: Stage,
    #[serde(flatten)]
    pub turn: TurnCount,
    /// A turn that did not answer it may have been given its message.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub maybe_delivered: bool,
    /// It holds nothing but decisions, so it goes on with the turn of the one before it.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub only_decides: bool,
    /// Why the work of its last turn could not be delivered.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub feedback: Option<Box<str>>,
}

/// Which turn a generation is at, and how often that has been tried.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TurnCount {
    /// How often delegated work has woken it, each time for a further turn.
    #[serde(default)]
    pub wakes: u32,
    /// How often its work has been sent back to the worker.
    #[serde(default)]
    pub rounds: u32,
    /// What earlier rounds have left of this turn's time.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub time_left: Option<Duration>,
    /// Attempts spent on this turn. One that onit itself stops is given back.
    pub attempts: u32,
    /// Whether any attempt at this turn was ever launched.
    pub started: bool,
}

/// A generation can take over a turn, and that turn can park before the receipt is confirmed.
/// The stages before `Ready` therefore say until when it is to be parked, if it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    /// Its receipt is not written yet.
    Admitted { parks_until: Option<Timestamp> },
    /// Its receipt is in the outbox.
    Acknowledging { parks_until: Option<Timestamp> },
    /// It waits for a slot, or runs.
    Ready,
    /// It waits for delegated work, and holds neither slot nor context.
    Parked { until: Timestamp },
    /// It has its outcome.
    Fenced,
    /// Tombstoned by a cancellation.
    Canceled,
    /// Tombstoned because the task stopped in another way. No one withdrew its message.
    Stopped,
}

impl Generation {
    pub fn new(message: &Message, only_decides: bool) -> Self {
        Self {
            message: message.id.clone(),
            created_at: message.created_at,
            stage: Stage::Admitted { parks_until: None },
            turn: TurnCount::default(),
            maybe_delivered: false,
            only_decides,
            feedback: None,
        }
    }

    pub fn confirm_receipt(&mut self) {
        if let Stage::Acknowledging { parks_until } = self.stage {
            self.stage = parks_until.map_or(Stage::Ready, |until| Stage::Parked { until });
        }
    }

    /// Its turn is over, and the next one has attempts of its own.
    pub fn park(&mut self, until: Timestamp) {
        match &mut self.stage {
            Stage::Admitted { parks_until } | Stage::Acknowledging { parks_until } => {
                *parks_until = Some(until)
            }
            Stage::Ready | Stage::Parked { .. } => self.stage = Stage::Parked { until },
            Stage::Fenced | Stage::Canceled | Stage::Stopped => {}
        }
        (self.turn.attempts, self.turn.started, self.feedback) = (0, false, None);
        self.turn.time_left = None;
    }

    /// Its work goes back to the worker, for a turn that has attempts of its own.
    pub fn begin_round(&mut self, feedback: String, time_left: Option<Duration>) {
        self.turn.rounds += 1;
        self.turn.time_left = time_left.or(self.turn.time_left);
        (self.turn.attempts, self.turn.started) = (0, false);
        (self.feedback, self.maybe_delivered) = (Some(feedback.into()), true);
    }
}

impl Stage {
    pub fn is_open(self) -> bool {
        self.is_acknowledged() || matches!(self, Self::Admitted { .. } | Self::Acknowledging { .. })
    }

    /// Whether no later turn gets its message.
    pub fn is_settled(self) -> bool {
        matches!(self, Self::Fenced | Self::Canceled)
    }

    /// Whether it is open, and past its receipt.
    pub fn is_acknowledged(self) -> bool {
        matches!(self, Self::Ready | Self::Parked { .. })
    }
}
