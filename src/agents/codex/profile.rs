//! Codex's own wall around its commands, as a permission profile.

use std::path::Path;

use serde_json::{Map, Value, json};

use crate::agents::{Permissions, confine::Commands};

const NAME: &str = "onit-turn";

/// Named in the request, it holds whatever `sandbox_mode` the user's settings have.
pub fn apply(
    thread: &mut Value,
    commands: &Commands,
    level: Permissions,
    git_folder: Option<&Path>,
) {
    let (limits, mut files) = (&commands.restrictions, Map::new());
    let mut set =
        |path: &Path, access: &str| files.insert(path.to_string_lossy().into(), access.into());
    if level == Permissions::Edit {
        limits
            .writable
            .iter()
            .for_each(|path| drop(set(path, "write")));
        if let Some(folder) = git_folder {
            set(folder, "write");
            // Codex runs git there itself, beside its login.
            ["config", "hooks", "onit"]
                .iter()
                .for_each(|name| drop(set(&folder.join(name), "read")));
        }
    }
    limits
        .readable
        .iter()
        .for_each(|path| drop(set(path, "read")));
    limits
        .hidden
        .iter()
        .filter(|it| it.exists())
        .for_each(|path| drop(set(path, "deny")));
    let domains: Map<_, _> = commands
        .network
        .patterns()
        .iter()
        .map(|it| (it.clone(), "allow".into()))
        .collect();
    let profile = json!({
        "extends": if level == Permissions::Edit { ":workspace" } else { ":read-only" },
        "filesystem": files,
        // Its proxy gives commands a loopback of their own.
        "network": {"enabled": true, "domains": domains, "allow_local_binding": true},
    });
    thread.as_object_mut().map(|it| it.remove("sandbox"));
    thread["permissions"] = NAME.into();
    let config = &mut thread["config"];
    config["default_permissions"] = NAME.into();
    config["permissions"] = json!({ NAME: profile });
    config["features"]["network_proxy"] = true.into();
    // A snapshot is a file with all of Codex's variables.
    config["features"]["shell_snapshot"] = false.into();
    config["shell_environment_policy"] = json!({ "exclude": limits.hidden_variables });
}
