//! The three levels, as Claude Code's options.
//!
//! Its user's allow rules add to whatever is set here. So a level rests on what they cannot undo:
//! a tool that is absent, or a block that holds in every mode.

use serde_json::{Value, json};

use crate::agents::Permissions;

const NO_EDITS_OUTSIDE: &str = "blockWritesOutsideWorkingDirectories";
const READING_TOOLS: [&str; 3] = ["Read", "Glob", "Grep"];
/// These work on after the turn, take it to another folder, or reach the user's other sessions.
const BEYOND_THE_TURN: [&str; 8] = [
    "CronCreate",
    "EnterWorktree",
    "ListAgents",
    "Monitor",
    "RemoteTrigger",
    "ScheduleWakeup",
    "SendMessage",
    "Workflow",
];

pub fn options(level: Permissions, allow_tools: &[String]) -> Vec<String> {
    let named: Vec<&str> = allow_tools.iter().map(|rule| tool_of(rule)).collect();
    let mut options = match level {
        Permissions::ReadOnly => read_only(&named),
        Permissions::Edit => edit(),
        Permissions::Full => vec!["--permission-mode=bypassPermissions".into()],
    };
    let withheld = BEYOND_THE_TURN.iter().filter(|tool| !named.contains(tool));
    options.extend(withheld.map(|tool| format!("--disallowedTools={tool}")));
    options.extend(
        allow_tools
            .iter()
            .map(|rule| format!("--allowedTools={rule}")),
    );
    options.extend(["--allowedTools=mcp__onit", "--permission-prompts=none"].map(String::from));
    options
}

/// For a sandbox that confines every command. By itself, Claude Code approves only those that it
/// can analyse, which leaves out loops, `export` and here-documents.
pub fn allow_every_command() -> Value {
    // This takes the place of the `permissions` in `edit`.
    let permissions = json!({"allow": ["Bash"], NO_EDITS_OUTSIDE: true});
    let request =
        json!({"subtype": "apply_flag_settings", "settings": {"permissions": permissions}});
    json!({"type": "control_request", "request_id": "allow", "request": request})
}

/// `Bash`, for the rule `Bash(git log *)`.
fn tool_of(rule: &str) -> &str {
    rule.split_once('(').map_or(rule, |(tool, _)| tool)
}

fn read_only(named: &[&str]) -> Vec<String> {
    // If `allow_tools` brings the shell back, a sandbox of the user's must not approve the rest.
    let settings = json!({"sandbox": {"autoAllowBashIfSandboxed": false}});
    vec![
        "--permission-mode=dontAsk".into(),
        format!("--tools={}", [&READING_TOOLS, named].concat().join(",")),
        "--strict-mcp-config".into(),
        format!("--settings={settings}"),
    ]
}

fn edit() -> Vec<String> {
    let settings = json!({
        "permissions": {NO_EDITS_OUTSIDE: true},
        "sandbox": {
            "enabled": true,
            "autoAllowBashIfSandboxed": true,
            "allowUnsandboxedCommands": false,
            // Otherwise, what an allow rule covers would run with no sandbox at all.
            "failIfUnavailable": true,
        },
    });
    vec![
        "--permission-mode=acceptEdits".into(),
        format!("--settings={settings}"),
    ]
}
