//! The settings of an agent that its tasks' rules depend on.

use std::time::Duration;

use serde::Deserialize;

/// The settings that the rules depend on.
#[derive(Clone, Copy, Debug, Default)]
pub struct Policy {
    /// Whole seconds between updates. Zero turns them off.
    pub interval_seconds: u64,
    /// The first wait after a failed read or send.
    pub retry: Duration,
    pub max_attempts: u32,
    /// How often work that cannot be delivered goes back to its worker.
    pub rounds: u32,
    pub turn_timeout: Duration,
    pub check_timeout: Duration,
    /// How long a task waits for an agent that is unavailable, and a message for its peer.
    pub outage_limit: Duration,
    /// How long a usage limit that names its reset is waited out. Zero makes it an outage like any other.
    pub usage_limit: Duration,
    /// How long a parked task waits to be woken.
    pub delegation_timeout: Duration,
    /// The longest wait between two reads of a peer's task.
    pub poll_interval: Duration,
    /// The longest chain of delegations.
    pub max_hops: u32,
    /// Whether an attempt that an earlier onit started may still be at work.
    pub reattach: bool,
    pub approver: Approver,
    pub approval_timeout: Duration,
    pub follow_ups: FollowUps,
    /// Whether the authority takes a reply while the task shows a request for approval.
    pub can_resume: bool,
}

/// Who decides what the permission level would deny.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Approver {
    /// No one is asked.
    #[default]
    None,
    Operator,
    /// The caller, or else the operator.
    Caller,
}

/// What becomes of a follow-up to a running turn.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum FollowUps {
    /// It waits for a turn of its own.
    #[default]
    Queue,
    /// It goes into the turn.
    Steer,
    /// The turn is stopped, and the next one gets both messages.
    Interrupt,
}
