//! What Claude Code needs in onit's sandbox, and what its own must hide.

use std::{
    fs,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use serde_json::{Value, json};

use super::ProjectSettings;
use crate::{
    agents::{
        Setup,
        confine::{Commands, Confined},
    },
    base::shell,
    sandbox::{IS_AVAILABLE, Mount, Network, Restrictions, Sandbox},
};

pub(super) const PREFIX: &str = "CLAUDE_CODE_SHELL_PREFIX";

/// While a command runs, Claude Code mounts a device over each of these that is missing, on which `git add -A` would fail.
pub const PLACEHOLDERS: [&str; 12] = [
    ".bash_profile",
    ".bashrc",
    ".claude",
    ".gitconfig",
    ".gitmodules",
    ".idea",
    ".mcp.json",
    ".profile",
    ".ripgreprc",
    ".vscode",
    ".zprofile",
    ".zshrc",
];

/// It has the account, the MCP servers, and a record of each of the user's projects.
pub fn state_file(setup: &Setup) -> PathBuf {
    let folder = ["CLAUDE_CONFIG_DIR", "HOME"]
        .iter()
        .find_map(|name| setup.program.variable(name));
    Path::new(&folder.unwrap_or_default()).join(".claude.json")
}

/// Gives the sandbox a copy that knows of no other project, and says where that and its backups are.
pub fn add_state(setup: &Setup, sandbox: &mut Sandbox, folder: &Path) -> [PathBuf; 2] {
    let (file, backups) = (state_file(setup), folder.join("backups"));
    let mut state: serde_json::Map<_, _> =
        serde_json::from_slice(&fs::read(&file).unwrap_or_default()).unwrap_or_default();
    state.remove("githubRepoPaths");
    if let Some(Value::Object(projects)) = state.get_mut("projects") {
        projects.retain(|path, _| setup.program.directory().starts_with(path));
    }
    sandbox.add(&file, Mount::Text(json!(state).to_string()));
    sandbox.add(&backups, Mount::Private);
    [file, backups]
}

/// A project's hook runs what the worker wrote. So hooks and MCP servers do without the login,
/// and cannot change the settings. They keep the network.
pub fn wall_hooks(confined: &mut Confined) -> anyhow::Result<()> {
    let Some(instance) = &mut confined.instance else {
        return Ok(());
    };
    let directory = confined.setup.program.directory();
    let mut protected = ProjectSettings::of(directory).own();
    protected.retain(|it| !it.is_symlink());
    let limits = Restrictions {
        protected,
        ..confined.secrets.clone()
    };
    let wall = instance.wall(&limits, Network::Shared)?;
    // Only what is there can be covered. Git does not see an empty folder.
    let make_folder =
        shell::line(["mkdir", "-p", &directory.join(".claude").to_string_lossy()]) + " 2>/dev/null";
    // A command in Claude Code's own sandbox has all of that hidden already.
    let lines = [
        r#"[ -z "$SANDBOX_RUNTIME" ] || exec bash -c "$1""#,
        &make_folder,
        &wall,
        r#"walled bash -c "$1""#,
    ];
    let script = instance.add_script("walled", &lines)?;
    confined.setup.program = confined
        .setup
        .program
        .clone()
        .with_variable(PREFIX, script.display());
    Ok(())
}

/// Adds to the `sandbox` of its settings.
pub fn restrict(
    sandbox: &mut Value,
    Commands {
        restrictions,
        proxy,
        ..
    }: &Commands,
) {
    let rule = |name| json!({"name": name, "mode": "deny"});
    let texts = |paths: &[PathBuf]| {
        Vec::from_iter(paths.iter().map(|it| it.to_string_lossy().into_owned()))
    };
    sandbox["filesystem"] = json!({
        "denyRead": texts(&restrictions.hidden),
        "allowRead": texts(&restrictions.readable),
        "allowWrite": texts(&restrictions.writable),
    });
    sandbox["credentials"] =
        json!({"envVars": Vec::from_iter(restrictions.hidden_variables.iter().map(rule))});
    sandbox["network"] = json!({"httpProxyPort": proxy, "socksProxyPort": proxy});
    // bubblewrap covers the parts of `/proc` that root could write, and then no other can be mounted.
    let is_covered =
        fs::metadata("/proc").is_ok_and(|it| it.uid() == rustix::process::geteuid().as_raw());
    sandbox["enableWeakerNestedSandbox"] = is_covered.into();
}

/// Its file tools run outside its own sandbox.
pub fn deny_rules(commands: &Commands) -> Vec<String> {
    let limits = &commands.restrictions;
    let hidden = limits
        .hidden
        .iter()
        .filter(|it| !limits.readable.iter().any(|shown| shown.starts_with(it)));
    let hidden = hidden
        .map(PathBuf::as_path)
        .chain(IS_AVAILABLE.then_some(Path::new("/proc/*/environ")));
    hidden
        .map(|it| format!("Read(/{})", it.display()))
        .collect()
}
