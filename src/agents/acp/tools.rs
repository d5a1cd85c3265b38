//! The tools that are running.

use std::collections::HashMap;

use super::{policy::Tool, wire::ToolCall};
use crate::agents::dialogue::Step;

/// Far more than run at once, and far longer than real ids and names.
const MAX_REMEMBERED: usize = 1024;
const MAX_LABEL_BYTES: usize = 512;

/// A request for permission need say no more of a tool than its id.
#[derive(Default)]
pub struct Tools {
    running: HashMap<String, Tool>,
    pub were_used: bool,
}

impl Tools {
    pub fn start(&mut self, call: &ToolCall, name_in_title: Option<String>) -> Step {
        let (id, tool) = (call.tool_call_id.clone(), Tool::new(call, name_in_title));
        let name = tool.name.clone();
        if self.running.len() < MAX_REMEMBERED && id.len().max(name.len()) <= MAX_LABEL_BYTES {
            self.running.insert(id.clone(), tool);
        }
        self.were_used = true;
        Step::ToolStarted { id, name }
    }

    pub fn end_if_over(&mut self, call: ToolCall) -> Option<Step> {
        let is_over = matches!(call.status.as_deref(), Some("completed" | "failed"));
        is_over.then(|| self.end(call.tool_call_id))
    }

    pub fn end(&mut self, id: String) -> Step {
        self.running.remove(&id);
        Step::ToolEnded { id }
    }

    pub fn is_running(&self, call: &ToolCall) -> bool {
        self.running.contains_key(&call.tool_call_id)
    }

    pub fn end_all(&mut self) -> Option<Step> {
        let were_running = self.running.drain().count() > 0;
        were_running.then_some(Step::AllToolsEnded)
    }

    /// A request of another kind than its tool is for something more, such as leaving the project.
    pub fn asking(&self, call: &ToolCall) -> Tool {
        let known = self.running.get(&call.tool_call_id);
        let known = known.filter(|tool| call.kind.is_none_or(|kind| kind == tool.kind));
        known.cloned().unwrap_or_else(|| Tool::new(call, None))
    }
}
