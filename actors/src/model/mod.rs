//! The types that the lifecycle, the actors and the ports share.

mod budget;
mod change;
mod check;
mod delegation;
mod failure;
mod ids;
mod parts;
mod reply;
mod report;
mod tool_note;
mod turn;
mod view;

pub(crate) use self::parts::{digest, most_bytes};
pub use self::{
    budget::{Budget, Budgets, Dollars, Exhausted, Limit, Usage, day_of, end_of_day},
    change::{
        Action, CHANGES_ARTIFACT, Change, Checkout, Done, LeftOut, MAX_PATCH_BYTES, Omission,
        PATCH_FILE, Patch, REVIEW_ARTIFACT, WorkError, WrapUp, is_review,
    },
    check::{CheckEnd, CheckFailure, CheckKind, CheckResult, CheckRun, Checks},
    delegation::{
        DelegationId, DelegationRequest, DelegationStatus, Handover, MAX_PEER_MESSAGES, PeerCall,
        PeerError, PeerMessage, PeerResult, PeerView,
    },
    failure::{Failure, ModelError, Outage, PortError},
    ids::{
        AgentName, ApprovalId, AttemptId, CallerId, ContextId, ConversationId, MessageId, PeerName,
        TaskId,
    },
    parts::{Artifact, Part},
    reply::{Delivery, Intent, Kind, Outcome, Reply, Summary, SummaryRequest},
    report::{MAX_ANSWER_BYTES, MAX_DETAIL_BYTES, Preparation, Report, TurnEnd, Warning},
    tool_note::{ToolNote, ToolStatus},
    turn::{
        Assignment, Decision, Instruction, MAX_REASON_CHARS, Rejection, TaskRef, Turn, WorkerCall,
    },
    view::{Caller, Listed, Message, Role, TaskState, TaskView, Window},
};
