//! The three levels, as Claude Code's options.
//!
//! Its user's allow rules add to whatever is set here. So a level rests on what they cannot undo:
//! a tool that is absent, a block that holds in every mode, or an ask rule.

use serde_json::{Value, json};

use super::sandbox;
use crate::agents::{Permissions, Setup, confine::Commands};

const NO_EDITS_OUTSIDE: &str = "blockWritesOutsideWorkingDirectories";
const READING_TOOLS: [&str; 3] = ["Read", "Glob", "Grep"];
const WRITING_TOOLS: [&str; 3] = ["Bash", "Edit", "Write"];
/// As an ask rule. Without it, an allow rule for a command would let that leave the sandbox unasked.
pub const LEAVING_THE_SANDBOX: &str = "Bash(dangerouslyDisableSandbox:true)";
/// These are offered once there is someone to ask, and want more than a yes or a no.
const FOR_A_PERSON: [&str; 3] = ["AskUserQuestion", "EnterPlanMode", "ExitPlanMode"];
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

/// With `asks`, what the level would deny comes to onit as a request.
pub fn options(setup: &Setup) -> Vec<String> {
    let (level, allow_tools, asks, commands) = (
        setup.permissions,
        &setup.allow_tools,
        setup.asks,
        setup.commands.as_ref(),
    );
    let named: Vec<&str> = allow_tools.iter().map(|rule| tool_of(rule)).collect();
    let mut options = match level {
        Permissions::ReadOnly => read_only(&named, asks, commands),
        Permissions::Edit => edit(asks, commands),
        Permissions::Full => vec!["--permission-mode=bypassPermissions".into()],
    };
    let withheld = BEYOND_THE_TURN.iter().filter(|tool| !named.contains(tool));
    let withheld = withheld.chain(FOR_A_PERSON.iter().filter(|_| asks));
    options.extend(withheld.map(|tool| format!("--disallowedTools={tool}")));
    options.extend(
        allow_tools
            .iter()
            .map(|rule| format!("--allowedTools={rule}")),
    );
    let denied = commands.into_iter().flat_map(sandbox::deny_rules);
    options.extend(denied.map(|rule| format!("--disallowedTools={rule}")));
    let prompts = match asks {
        true => "--permission-prompt-tool=stdio",
        false => "--permission-prompts=none",
    };
    options.extend(["--allowedTools=mcp__onit", prompts].map(String::from));
    options
}

/// For a sandbox that confines every command. By itself, Claude Code approves only those that it
/// can analyse, which leaves out loops, `export` and here-documents.
pub fn allow_every_command(asks: bool) -> Value {
    // This takes the place of the `permissions` in `edit`.
    let mut permissions = edit_rules(asks);
    permissions["allow"] = json!(["Bash"]);
    let request =
        json!({"subtype": "apply_flag_settings", "settings": {"permissions": permissions}});
    json!({"type": "control_request", "request_id": "allow", "request": request})
}

/// `Bash`, for the rule `Bash(git log *)`.
fn tool_of(rule: &str) -> &str {
    rule.split_once('(').map_or(rule, |(tool, _)| tool)
}

fn read_only(named: &[&str], asks: bool, commands: Option<&Commands>) -> Vec<String> {
    let on_request = WRITING_TOOLS.into_iter();
    let on_request: Vec<_> = on_request
        .filter(|it| asks && !named.contains(it))
        .collect();
    let mut settings = json!({"permissions": {"ask": on_request}, "sandbox": {}});
    if commands.is_some() && (asks || named.contains(&"Bash")) {
        settings["sandbox"] = strict_sandbox(asks, commands);
        settings["permissions"]["ask"] = json!([&on_request[..], &[LEAVING_THE_SANDBOX]].concat());
    }
    // If the shell is there, a sandbox must not approve its commands.
    settings["sandbox"]["autoAllowBashIfSandboxed"] = false.into();
    let tools = [&READING_TOOLS, named, &on_request].concat().join(",");
    vec![
        format!(
            "--permission-mode={}",
            if asks { "default" } else { "dontAsk" }
        ),
        format!("--tools={tools}"),
        "--strict-mcp-config".into(),
        format!("--settings={settings}"),
    ]
}

fn strict_sandbox(asks: bool, commands: Option<&Commands>) -> Value {
    let mut settings = json!({
        "enabled": true,
        "autoAllowBashIfSandboxed": true,
        "allowUnsandboxedCommands": asks,
        // Otherwise, what an allow rule covers would run with no sandbox at all.
        "failIfUnavailable": true,
    });
    commands.inspect(|it| sandbox::restrict(&mut settings, it));
    settings
}

fn edit(asks: bool, commands: Option<&Commands>) -> Vec<String> {
    let settings =
        json!({"permissions": edit_rules(asks), "sandbox": strict_sandbox(asks, commands)});
    vec![
        "--permission-mode=acceptEdits".into(),
        format!("--settings={settings}"),
    ]
}

fn edit_rules(asks: bool) -> Value {
    json!({NO_EDITS_OUTSIDE: true, "ask": Vec::from_iter(asks.then_some(LEAVING_THE_SANDBOX))})
}
