//! The words that the lifecycle, the actors and the ports share.

mod content;
mod ids;
mod view;

pub use content::{Artifact, Intent, Outcome, Part};
pub use ids::{CallerId, ContextId, ConversationId, MessageId, TaskId};
pub use view::{Caller, Message, Role, TaskState, TaskView};
