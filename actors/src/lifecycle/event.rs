//! What goes into a task, and what comes out.

use std::{ops::Not, time::Duration};

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::{Availability, Charge, Note, Notice, Unavailable, Verdict};
use crate::model::{
    ApprovalId, Assignment, CallerId, Checkout, ContextId, DelegationStatus, Delivery, Done,
    Exhausted, Instruction, Limit, MessageId, PeerCall, PeerError, PeerName, PeerView, PortError,
    Rejection, Reply, Report, Summary, SummaryRequest, TaskId, TaskRef, TaskState, TaskView, Turn,
    TurnEnd, Usage, Window, WorkError, WorkerCall, WrapUp,
};

/// Something that happens to a task.
#[derive(Debug)]
pub enum Event {
    /// Time has passed.
    Wake,
    /// The machine has slept for this long, or its clock was changed by as much.
    Slept(SignedDuration),
    Request(Ticket, Request),
    Read(ReadId, Result<Option<TaskView>, PortError>),
    Sent(Delivery),
    Summarized {
        elapsed: u64,
        summary: Option<Summary>,
    },
    PeerAnswered(CallId, Result<PeerView, PeerError>),

    /// The scheduler's answer to a claim whose entry is not ready.
    Placed(StartEstimate),
    /// The task has a slot and its context, until a claim releases them.
    Granted {
        suspects_conversation_from: Timestamp,
    },
    /// The agent is paused, so a slot that no turn has used yet goes back.
    Paused,
    /// The scheduler's word on an outage. `None` means that it is over.
    Outage(Option<Notice>),
    /// The task's entry waits for its caller's budget. `None` means that it is back in the queue.
    Held(Option<Exhausted>),
    /// The caller's budget does not cover this charge.
    OverBudget(Charge, Exhausted),
    /// The caller has this limit, and the worker has reported nothing to hold against it.
    Unmetered(Limit),

    /// With the host's number for it, unless it is the runner's own.
    Report(RunId, Option<u64>, Report),
    Call(RunId, Ticket, WorkerCall),
    TurnEnded(RunId, TurnEnd),
    /// `None` means that the step was stopped.
    WrappedUp(Option<Result<Done, WorkError>>),

    Shutdown(Shutdown),
    JournalDown,
    JournalUp,
}

/// What the world can ask of a task.
#[derive(Clone, Debug)]
pub enum Request {
    Hint(Hint),
    Cancel(Cancellation),
    OperatorCancel {
        discards: bool,
    },
    /// The operator's decision. It is `Admitted` if it was the first.
    Decide(ApprovalId, super::Ruling),
    /// Someone says that this task of a peer has stopped.
    PeerHint(TaskId),
}

/// A reason to look at the authoritative task. It is never believed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Hint {
    /// Someone says that the caller has sent a message.
    Message {
        context: ContextId,
        message: Option<MessageId>,
    },
    /// A sweep found the task active, and onit did not hold it.
    Listed,
    /// onit holds the task, and a sweep did not find it active.
    Unlisted,
}

/// A caller's withdrawal of its message, and of those before it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cancellation {
    pub context: ContextId,
    /// Without one, it covers every caller message created by `at`.
    pub message: Option<MessageId>,
    pub at: Timestamp,
    /// The work of the task is to be undone.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub discards: bool,
}

/// How far onit has got with shutting down.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Shutdown {
    #[default]
    No,
    Draining(ShutdownMode),
    GraceOver(ShutdownMode),
}

/// What becomes of the attempts that could outlive onit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ShutdownMode {
    Stop,
    /// They are left at work, for the next onit.
    Detach,
}

impl Shutdown {
    /// From then on nothing new starts.
    pub fn has_begun(self) -> bool {
        self != Self::No
    }
}

/// What one event led to.
#[derive(Debug, Default)]
#[must_use = "store the record and the notes, then perform the effects"]
pub struct Step {
    /// `None` if there is nothing to store.
    pub durability: Option<Durability>,
    pub notes: Vec<Note>,
    pub effects: Vec<Effect>,
    pub measures: Vec<Measure>,
}

/// How soon a step's record and notes must be stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Durability {
    /// They may share the commit of a later step.
    Later,
    Now,
}

/// Something that a task wants done, once its steps so far are stored.
#[derive(Debug, PartialEq)]
pub enum Effect {
    Answer(Ticket, Result<Verdict, Unavailable>),
    /// Any earlier read is no longer wanted.
    Read(ReadId, Window),
    Send(Reply),
    Summarize {
        elapsed: u64,
        request: SummaryRequest,
    },
    AbandonSummary,
    CallPeer(CallId, PeerName, PeerCall),

    Claim(Claim),
    /// Tells the scheduler what a turn has shown about the agent.
    Availability(Availability),
    Charge(Charge),

    StartTurn(RunId, Box<Assignment>, Box<Turn>),
    /// Finds the attempt that an earlier onit started, which then ends like any other.
    Attach(RunId, Box<Assignment>),
    Instruct(RunId, Instruction),
    /// With the delegations that the worker's call concerned, if any.
    AnswerWorker(Ticket, Result<Vec<DelegationStatus>, Rejection>),
    WrapUp(Box<WrapUp>),
    /// Undoes a canceled task's work. Should that be cut off, the conversation's next turn does it.
    Discard(Box<(TaskRef, Checkout)>),
    /// Stops the turn, or the step of the wrap-up.
    StopTurn,
}

impl Effect {
    /// Whether it leaves no trace outside onit, and so may come before its step's commit.
    pub fn may_precede_commit(&self) -> bool {
        matches!(
            self,
            Self::Read(..)
                | Self::Availability(_)
                | Self::Charge(_)
                | Self::Claim(Claim {
                    release: false,
                    entry: Some(_)
                })
        )
    }

    /// Whether it is no reason to commit at once.
    pub fn can_wait_for_commit(&self) -> bool {
        self.may_precede_commit() || matches!(self, Self::Answer(..))
    }
}

/// For the metrics alone.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Measure {
    /// A generation has ended so.
    Ended(TaskState),
    Used(Usage),
    ReceiptAfter(Duration),
    UpdateLateBy(Duration),
    Fallback,
    SendRetry,
}

/// What a task asks of the scheduler. Each claim replaces the one before.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Claim {
    /// Gives back what the last [`Event::Granted`] gave.
    pub release: bool,
    pub entry: Option<QueueEntry>,
}

/// A place in the queue of one caller's context.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct QueueEntry {
    pub caller: CallerId,
    /// The caller's, by which its budget goes.
    pub handle: Box<str>,
    pub context: ContextId,
    pub since: Timestamp,
    /// An entry that is not ready keeps its order in the context, and takes no slot.
    pub ready: bool,
}

/// Whether a task that has just joined the queue can start at once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StartEstimate {
    Starting,
    Queued,
}

/// Pairs a request with its answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Ticket(pub u64);

/// Pairs a read with its result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ReadId(pub(super) u64);

/// Pairs a call to a peer with its result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CallId(pub(super) u64);

/// One attempt. A report that carries an earlier one changes nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RunId(pub(super) u64);
