//! What goes into a task, and what comes out.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{
    Charge, Checkout, Decision, Exhausted, Instruction, Notice, Remark, Report, WrapUp,
    delegation::MAX_PEER_MESSAGES,
};
use crate::{
    model::{
        ApprovalId, CallerId, ContextId, Errand, MessageId, Outcome, PeerName, Standing, TaskId,
        TaskView,
    },
    ports::{
        AuthorityError, Delivery, Observation, Outage, PeerCall, PeerError, PeerView, Reply,
        SummaryRequest, Turn, TurnEnd,
    },
};

/// All that can happen to a task. [`Event`] is closed to new variants, and this is not.
#[derive(Debug)]
#[non_exhaustive]
pub enum Input {
    Event(Event),
    Observed(RunId, Observation),
    /// The scheduler's word on an outage. `None` means that it is over.
    Outage(Option<Notice>),
    /// An attempt numbers its reports from 1.
    Reported(RunId, u64, Report),
    /// Asks for an [`Effect::AnswerWorker`] once all that was reported is journaled.
    Flush(Ticket),
    /// The operator's decision. The verdict is `Admitted` if it was the first.
    Decided(Ticket, ApprovalId, Decision),
    /// Like [`Event::Drain`], but the worker leaves a live attempt at work for the next onit.
    Leave,
    /// The attempt is about to work here, and so is owed a wrap-up. It is answered like a flush.
    CheckedOut(RunId, Ticket, Checkout),
    /// What came of a [`Command::WrapUp`]. `None` means that it was stopped.
    WrappedUp(Option<Box<WrapUp>>),
    /// The task's place waits for its caller's budget. `None` means that it is back in the queue.
    Held(Option<Exhausted>),
    /// The caller's budget does not cover this charge.
    OverBudget(Charge, Exhausted),
}

/// What [`Effect`] has no room for. A step's commands come before its effects.
#[derive(Debug, PartialEq)]
#[non_exhaustive]
pub enum Command {
    /// Find the attempt that an earlier onit started. It ends like one from [`Effect::StartTurn`].
    Attach(RunId),
    Instruct(RunId, Instruction),
    /// Have the worker save an attempt's work. [`Effect::StopTurn`] stops that too.
    WrapUp(Box<WrapUp>),
}

impl From<Event> for Input {
    fn from(event: Event) -> Self {
        Self::Event(event)
    }
}

/// Something that happens to a task.
#[derive(Debug)]
pub enum Event {
    /// Time has passed.
    Wake,
    Hint(Ticket, Hint),
    Cancel(Ticket, Cancellation),
    OperatorCancel(Ticket),
    Read(ReadId, Result<Option<TaskView>, AuthorityError>),
    Sent(Delivery),
    /// The scheduler's answer to a claim that asks for a place.
    Placed(Outlook),
    /// The task has a slot and its context, until a claim releases them.
    Granted,
    /// Another task's turn found the agent unavailable. [`Input::Outage`] says more.
    Outage(Outage),
    ToolUsed(RunId, String),
    Remarked(RunId, Remark),
    OutcomeNamed(RunId, Ticket, Outcome),
    Errand(RunId, Ticket, Errand),
    TurnEnded(RunId, TurnEnd),
    /// Someone says that this task of a peer has stopped.
    PeerHint(Ticket, TaskId),
    PeerAnswered(CallId, Result<PeerView, PeerError>),
    Summarized {
        elapsed: u64,
        sentence: Option<String>,
    },
    Drain,
    GraceOver,
    JournalDown,
    JournalUp,
}

/// Something that a task wants done, once its step is stored.
#[derive(Debug, PartialEq)]
pub enum Effect {
    /// Read the task. Any earlier read is no longer wanted.
    Read(ReadId),
    Send(Reply),
    Claim(Claim),
    StartTurn(RunId, Box<Turn>),
    StopTurn,
    Summarize {
        elapsed: u64,
        request: SummaryRequest,
    },
    AbandonSummary,
    /// Only from [`Task::handle`](super::Task::handle). A [`Transition`](super::Transition) says more.
    ReportOutage(Outage),
    Answer(Ticket, Result<Verdict, Unavailable>),
    /// With the delegations that the worker's request concerned, if any.
    AnswerWorker(Ticket, Result<Vec<Standing>, Rejection>),
    CallPeer(CallId, PeerName, PeerCall),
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
}

/// What became of an event, and why.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Verdict {
    pub result: Ruling,
    pub reason: &'static str,
}

/// What became of a webhook or a call, in one word.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Ruling {
    Admitted,
    Duplicate,
    Stale,
    Stopped,
    Canceled,
    Ignored,
}

impl Ruling {
    /// The word, as answers and metrics have it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Admitted => "admitted",
            Self::Duplicate => "duplicate",
            Self::Stale => "stale",
            Self::Stopped => "stopped",
            Self::Canceled => "canceled",
            Self::Ignored => "ignored",
        }
    }

    /// The ruling with its reason.
    pub const fn because(self, reason: &'static str) -> Verdict {
        Verdict {
            result: self,
            reason,
        }
    }
}

/// Why an event has no verdict. Sending it again later may get one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unavailable {
    #[error("onit is shutting down")]
    Draining,
    #[error("the queue is full")]
    QueueFull,
    #[error("the caller has too many open tasks; wait for some to end, or cancel them")]
    TooManyOpenTasks,
    #[error("the authority cannot be read")]
    Authority,
    #[error("the peer cannot be read")]
    Peer,
    #[error("the journal cannot be used")]
    Journal,
    #[error("the task is being rebuilt")]
    Rebuilding,
}

/// Why a worker's report changed nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Rejection {
    #[error("this attempt is over")]
    AttemptOver,
    #[error("the task has an outcome already")]
    AlreadyDecided,
    #[error("this task has no such delegation")]
    NoSuchDelegation,
    #[error("that task has no open question")]
    NothingAsked,
    #[error("this task has come through too many delegations to be delegated again")]
    TooManyHops,
    #[error("a task may send its peers {MAX_PEER_MESSAGES} messages")]
    TooManyMessages,
}

/// What a task asks of the scheduler. Each claim replaces the one before.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Claim {
    /// Gives back what the last [`Event::Granted`] gave.
    pub release: bool,
    pub place: Option<Place>,
}

/// A place in the line of one caller's context.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Place {
    pub caller: CallerId,
    pub context: ContextId,
    pub since: Timestamp,
    /// A place that is not ready keeps its order in the context, and takes no slot.
    pub ready: bool,
}

/// Whether a task that has just joined the queue can start at once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outlook {
    Starting,
    Queued,
}
