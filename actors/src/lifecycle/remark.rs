//! What a running attempt tells the operator. None of it changes what becomes of the task.

use serde::Serialize;

use super::{Note, RunId, Task, sentence};

/// An agent that is refused in a loop must not fill the journal.
const COMPLAINTS_KEPT: u32 = 50;

/// Something that a worker adds to its task's timeline.
#[derive(Clone, Debug, PartialEq)]
pub enum Remark {
    /// The named tool was refused a permission.
    Denied(String),
    /// In onit's own words, since it is logged.
    Warning(&'static str),
    Usage(Usage),
}

/// What an agent says that one attempt has cost.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Usage {
    pub input_tokens: u64,
    pub output_tokens: u64,
    /// Of the whole conversation so far, which is how agents count it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub conversation_cost_usd: Option<f64>,
}

impl Task {
    pub(super) fn on_remark(&mut self, id: RunId, remark: Remark) {
        if !self.turns.is_run(id) {
            return;
        }
        let complaint = match remark {
            Remark::Usage(usage) => return self.note(Note::Usage(usage)),
            Remark::Warning(warning) => Note::Warned { warning },
            Remark::Denied(name) => Note::Denied {
                tool: sentence::tool_name(&name).unwrap_or_default(),
            },
        };
        let attempt = self.record.attempt.as_ref();
        if attempt.is_some_and(|it| it.complaints < COMPLAINTS_KEPT) {
            self.edit_attempt(|it| it.complaints += 1);
            self.note(complaint);
        }
    }
}
