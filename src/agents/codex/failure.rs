//! What Codex's errors mean for a task.

pub use crate::agents::errors::codex::error_of;

/// The errors of `thread/resume` share one code, so only their words tell them apart.
pub fn is_lost_thread(error: &str) -> bool {
    let signs = ["no rollout found", "invalid session id", "is archived"];
    signs.iter().any(|sign| error.contains(sign))
}
