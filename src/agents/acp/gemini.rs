//! How Gemini CLI names a tool of an MCP server, whose title is often just its arguments.

use super::wire::{PermissionRequest, ToolCall, ToolKind};

/// From a title such as `ask_caller (onit MCP Server)`.
pub fn name_in_title(call: &ToolCall) -> Option<String> {
    let (title, _arguments) = call.title.as_ref()?.split_once(" MCP Server)")?;
    let (tool, server) = title.split_once(" (")?;
    name(call, server, tool)
}

/// Its offers to allow the server and the tool for good name both.
pub fn name_in_request(request: &PermissionRequest<ToolCall>) -> Option<String> {
    let offered = |id: &str| {
        let option = request.options.iter().find(|it| it.option_id == id)?;
        option.name.strip_prefix("Always Allow ")
    };
    let call = &request.tool_call;
    let named = offered("proceed_always_server").zip(offered("proceed_always_tool"));
    named.map_or_else(
        || name_in_title(call),
        |(server, tool)| name(call, server, tool),
    )
}

/// Any other title is a command, a path or JSON, which the model chooses.
fn name(call: &ToolCall, server: &str, tool: &str) -> Option<String> {
    let is_plain = |name: &str| {
        name.chars()
            .all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c))
    };
    let is_mcp = call.kind.unwrap_or_default() == ToolKind::Other;
    (is_mcp && is_plain(server) && is_plain(tool)).then(|| format!("mcp__{server}__{tool}"))
}
