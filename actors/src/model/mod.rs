//! The words that the lifecycle, the actors and the ports share.

mod content;
mod delegation;
mod ids;
mod view;

pub use content::{Artifact, Intent, Outcome, Part};
pub use delegation::{DelegationId, Errand, PeerResult, Standing};
pub use ids::{CallerId, ContextId, ConversationId, MessageId, PeerName, TaskId};
pub use view::{Caller, Message, Role, TaskState, TaskView};
