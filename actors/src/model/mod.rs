//! The types that the lifecycle, the actors and the ports share.

mod delegation;
mod ids;
mod parts;
mod view;

pub use delegation::{DelegationId, Errand, PeerResult, Standing};
pub use ids::{
    AgentName, ApprovalId, AttemptId, CallerId, ContextId, ConversationId, MessageId, PeerName,
    TaskId,
};
pub(crate) use parts::digest;
pub use parts::{Artifact, Intent, Outcome, Part};
pub use view::{Caller, Message, Role, TaskState, TaskView};
