//! One attempt at a turn, as it is journaled. The task's rules drive it, and it knows none of them.
//!
//! ```text
//! Running <─> AwaitingApproval
//!    └─> Exiting ─> Stopping       any state can stop, and any can end
//! ```

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::{
    backoff::{after, put_off},
    model::{ApprovalId, AttemptId, Decision, MessageId},
};

/// How long a worker may take to exit once its generation has an outcome.
const TIME_TO_EXIT: Duration = Duration::from_secs(5);

/// An attempt that has not ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Attempt {
    pub id: AttemptId,
    /// The generation that it answers. A decision or a steered follow-up moves it on.
    pub message: MessageId,
    state: State,
    pub started_at: Timestamp,
    /// How many of the record's results it was woken for.
    pub results_seen: usize,
    /// The number of its last report that changed the record.
    pub reported: u64,
    /// How many denials and warnings it has put in the timeline.
    pub diagnostics_logged: u32,
    /// Its last request's number and answer, which the next onit repeats.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub decided: Option<(u64, Decision)>,
    /// A follow-up that it was given, and has not confirmed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub steering: Option<MessageId>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum State {
    Running {
        deadline: Timestamp,
    },
    /// Its own clock stands still meanwhile.
    AwaitingApproval {
        request: Box<PendingRequest>,
        time_left: Duration,
    },
    /// Its generation has an outcome, and it is only being given time to exit.
    Exiting {
        deadline: Timestamp,
    },
    /// It has been told to stop.
    Stopping {
        has_outcome: bool,
    },
}

/// A request that waits for its approver.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PendingRequest {
    pub id: ApprovalId,
    /// The worker's own number for it.
    pub number: u64,
    pub tool: String,
    pub text: String,
    pub expires_at: Timestamp,
    /// `None` if an earlier release has taken the request.
    #[serde(default)]
    pub fingerprint: Option<String>,
}

impl Attempt {
    pub fn new(id: AttemptId, message: MessageId, now: Timestamp, limit: Duration) -> Self {
        let deadline = after(now, limit);
        Self {
            id,
            message,
            state: State::Running { deadline },
            started_at: now,
            results_seen: 0,
            reported: 0,
            diagnostics_logged: 0,
            decided: None,
            steering: None,
        }
    }

    /// Whether it is at work, as opposed to on its way out.
    pub fn is_live(&self) -> bool {
        !matches!(self.state, State::Exiting { .. } | State::Stopping { .. })
    }

    pub fn is_stopping(&self) -> bool {
        matches!(self.state, State::Stopping { .. })
    }

    pub fn has_outcome(&self) -> bool {
        matches!(
            self.state,
            State::Exiting { .. } | State::Stopping { has_outcome: true }
        )
    }

    pub fn request(&self) -> Option<&PendingRequest> {
        let State::AwaitingApproval { request, .. } = &self.state else {
            return None;
        };
        Some(request)
    }

    /// When its present state runs out.
    pub fn deadline(&self) -> Option<Timestamp> {
        match &self.state {
            State::Running { deadline } | State::Exiting { deadline } => Some(*deadline),
            State::AwaitingApproval { request, .. } => Some(request.expires_at),
            State::Stopping { .. } => None,
        }
    }

    /// `None` once it is on its way out.
    pub fn time_left(&self, now: Timestamp) -> Option<Duration> {
        match self.state {
            State::Running { deadline } => {
                Some(now.duration_until(deadline).try_into().unwrap_or_default())
            }
            State::AwaitingApproval { time_left, .. } => Some(time_left),
            State::Exiting { .. } | State::Stopping { .. } => None,
        }
    }

    /// `since` is when the worker began to wait, which may be before onit heard of it.
    pub fn await_approval(&mut self, request: PendingRequest, since: Timestamp) {
        if let (State::Running { .. }, Some(time_left)) = (&self.state, self.time_left(since)) {
            self.state = State::AwaitingApproval {
                request: request.into(),
                time_left,
            };
        }
    }

    /// Goes back to work, and gives the request that it waited for.
    pub fn resume(&mut self, now: Timestamp) -> Option<PendingRequest> {
        let State::AwaitingApproval { request, time_left } = &self.state else {
            return None;
        };
        let (request, deadline) = (request.as_ref().clone(), after(now, *time_left));
        self.state = State::Running { deadline };
        Some(request)
    }

    pub fn put_off(&mut self, time: SignedDuration) {
        match &mut self.state {
            State::Running { deadline } | State::Exiting { deadline } => put_off(deadline, time),
            State::AwaitingApproval { request, .. } => put_off(&mut request.expires_at, time),
            State::Stopping { .. } => {}
        }
    }

    /// Its generation has been given an outcome.
    pub fn fence(&mut self, now: Timestamp) {
        self.state = match self.is_stopping() {
            true => State::Stopping { has_outcome: true },
            false => State::Exiting {
                deadline: now + TIME_TO_EXIT,
            },
        };
    }

    pub fn stop(&mut self) {
        let has_outcome = self.has_outcome();
        self.state = State::Stopping { has_outcome };
    }
}
