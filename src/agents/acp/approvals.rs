//! The requests for permission that are put to an approver.

use std::collections::HashMap;

use serde_json::{Map, Value};

use super::wire::{self, Notice, PermissionRequest};
use crate::agents::{
    dialogue::Step,
    request::{Request, RequestId},
};

/// The fields of a tool call that say what it would do.
const SHOWN: [&str; 4] = ["title", "rawInput", "locations", "content"];
/// Far more than wait at once. An agent need not tell of every call's end.
const MAX_CALLS: usize = 64;

type Fields = Map<String, Value>;

#[derive(Default)]
pub struct Approvals {
    /// By id. A request need not repeat what was said of its call.
    calls: HashMap<String, Fields>,
    /// With the option that would allow each.
    waiting: Vec<(RequestId, String)>,
}

impl Approvals {
    /// Takes a `tool_call` or an update of one.
    pub fn note(&mut self, line: &[u8]) -> Option<()> {
        let update = wire::params::<Notice<Fields>>(line)?.update;
        let id = update.get("toolCallId")?.as_str()?.to_owned();
        let status = update.get("status").and_then(Value::as_str);
        if matches!(status, Some("completed" | "failed")) {
            return self.calls.remove(&id).map(drop);
        }
        if self.calls.len() >= MAX_CALLS {
            self.calls.clear();
        }
        self.calls.entry(id).or_default().extend(shown(update));
        Some(())
    }

    /// `None` if there is nothing to show.
    pub fn ask(&mut self, id: &Value, allow: &str, tool: &str, line: &[u8]) -> Option<Step> {
        let call = wire::params::<PermissionRequest<Fields>>(line)?.tool_call;
        let known = self.calls.get(call.get("toolCallId")?.as_str()?);
        let mut fields = known.cloned().unwrap_or_default();
        fields.extend(shown(call));
        if fields.is_empty() {
            return None;
        }
        let input = fields.get_mut("rawInput").and_then(Value::as_object_mut);
        let command = input.and_then(|input| input.remove_entry("command"));
        fields.extend(command);
        let id = RequestId(id.clone());
        self.waiting.push((id.clone(), allow.into()));
        Some(Step::Ask(id, Request::new(tool, fields)))
    }

    pub fn allow(&mut self, id: &RequestId) -> Option<Step> {
        let index = self.waiting.iter().position(|(it, _)| it == id)?;
        let (_, option) = self.waiting.remove(index);
        Some(Step::Say(wire::permission_answer(&id.0, Some(&option))))
    }
}

fn shown(call: Fields) -> impl Iterator<Item = (String, Value)> {
    let fields = call.into_iter();
    fields.filter(|(name, value)| SHOWN.contains(&name.as_str()) && !value.is_null())
}
