//! Answering for the operator when an agent asks for permission.

use std::path::{Component, Path, PathBuf};

use super::{
    Quirks,
    wire::{self, PermissionRequest, Places, ToolCall, ToolKind},
};
use crate::agents::Permissions;

/// How agents name the tools of the MCP server `onit`.
const ONIT_PREFIXES: [&str; 2] = ["mcp__onit__", "onit_"];

pub struct Policy {
    pub level: Permissions,
    pub allow_tools: Vec<String>,
    pub project: PathBuf,
    /// What it does not grant is put to an approver.
    pub asks: bool,
}

/// What is safe to keep of a tool call.
#[derive(Clone)]
pub struct Tool {
    pub name: String,
    pub kind: ToolKind,
    pub is_onits: bool,
}

impl Tool {
    pub fn new(call: &ToolCall, name_in_title: Option<String>) -> Self {
        let kind = call.kind.unwrap_or_default();
        let name = call.name.clone().or(name_in_title);
        let label = name.as_ref().or(call.title.as_ref());
        Self {
            // The title of another kind is a command or a path, which the model chooses.
            is_onits: kind == ToolKind::Other && label.is_some_and(|it| names_onits_tool(it)),
            name: name.unwrap_or_else(|| kind.name().into()),
            kind,
        }
    }
}

impl Policy {
    /// `line` holds the request for this tool.
    pub fn grants(&self, tool: &Tool, line: &[u8], quirks: &impl Quirks) -> bool {
        self.level == Permissions::Full
            || tool.is_onits
            || self.is_listed(tool)
            || quirks.grants(self.level, tool.kind, self.stays_in_project(line))
    }

    fn is_listed(&self, tool: &Tool) -> bool {
        let mut listed = self.allow_tools.iter();
        listed.any(|entry| *entry == tool.name || entry == tool.kind.name())
    }

    fn stays_in_project(&self, line: &[u8]) -> bool {
        wire::params::<PermissionRequest<Places>>(line).is_some_and(|request| {
            let mut locations = request.tool_call.locations.iter().flatten();
            locations.all(|location| is_inside(&self.project, &location.path))
        })
    }
}

pub fn grants(level: Permissions, kind: ToolKind, stays_in_project: bool) -> bool {
    let may_edit = level != Permissions::ReadOnly;
    match kind {
        ToolKind::Read | ToolKind::Search | ToolKind::Think => true,
        ToolKind::Edit | ToolKind::Delete | ToolKind::Move => may_edit && stays_in_project,
        ToolKind::Execute => may_edit,
        ToolKind::Fetch | ToolKind::SwitchMode | ToolKind::Other => false,
    }
}

fn names_onits_tool(label: &str) -> bool {
    let mut tools = ONIT_PREFIXES.iter().filter_map(|it| label.strip_prefix(it));
    tools.any(|tool| tool.bytes().all(|it| it.is_ascii_lowercase() || it == b'_'))
}

fn is_inside(folder: &Path, path: &Path) -> bool {
    let climbs = path.components().any(|part| part == Component::ParentDir);
    !climbs && folder.join(path).starts_with(folder)
}
