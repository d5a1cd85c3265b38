//! What Claude Code's settings come to, once its user's, the project's and onit's are merged.

use serde::Deserialize;
use serde_json::{Value, json};

use super::{events::first_items, permissions::LEAVING_THE_SANDBOX};

/// There is no field for the rest, which may hold keys.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Settings {
    sandbox: Sandbox,
    permissions: PermissionRules,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Sandbox {
    enabled: bool,
    fail_if_unavailable: bool,
    allow_unsandboxed_commands: Option<bool>,
    #[serde(deserialize_with = "first_items")]
    excluded_commands: Vec<String>,
    filesystem: Filesystem,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Filesystem {
    disabled: bool,
    #[serde(deserialize_with = "first_items")]
    allow_write: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PermissionRules {
    #[serde(deserialize_with = "first_items")]
    allow: Vec<String>,
    #[serde(deserialize_with = "first_items")]
    ask: Vec<String>,
    #[serde(deserialize_with = "first_items")]
    additional_directories: Vec<String>,
}

impl Settings {
    pub fn request() -> Value {
        let request = json!({"subtype": "get_settings"});
        json!({"type": "control_request", "request_id": "settings", "request": request})
    }

    pub fn from_reply(line: &[u8]) -> Option<Self> {
        #[derive(Deserialize)]
        struct Reply<T> {
            response: T,
        }
        #[derive(Deserialize)]
        struct Merged {
            effective: Settings,
        }
        let reply: Reply<Reply<Merged>> = serde_json::from_slice(line).ok()?;
        Some(reply.response.response.effective)
    }

    pub fn confine_every_command(&self) -> bool {
        let sandbox = &self.sandbox;
        self.has_strict_sandbox() && sandbox.excluded_commands.is_empty()
    }

    /// Names the settings by which a write may leave the project.
    pub fn loopholes(&self) -> Vec<&'static str> {
        let (sandbox, rules) = (&self.sandbox, &self.permissions);
        // The sandbox makes the path of such a rule writable.
        let edits_outside = |rule: &String| {
            let starts = ["Edit(//", "Edit(~", "Edit(.."];
            starts.iter().any(|start| rule.starts_with(start))
        };
        let suspects = [
            ("a sandbox that is not strict", !self.has_strict_sandbox()),
            (
                "sandbox.excludedCommands",
                !sandbox.excluded_commands.is_empty(),
            ),
            (
                "sandbox.filesystem.allowWrite",
                !sandbox.filesystem.allow_write.is_empty(),
            ),
            (
                "permissions.additionalDirectories",
                !rules.additional_directories.is_empty(),
            ),
            (
                "Edit rules in permissions.allow",
                rules.allow.iter().any(edits_outside),
            ),
        ];
        let found = suspects.into_iter().filter(|(_, is_set)| *is_set);
        found.map(|(name, _)| name).collect()
    }

    /// onit asks for one, but an organization's settings or `worker.args` can overrule it.
    fn has_strict_sandbox(&self) -> bool {
        let sandbox = &self.sandbox;
        let asks_to_leave = self
            .permissions
            .ask
            .iter()
            .any(|it| it == LEAVING_THE_SANDBOX);
        sandbox.enabled
            && sandbox.fail_if_unavailable
            && (sandbox.allow_unsandboxed_commands == Some(false) || asks_to_leave)
            && !sandbox.filesystem.disabled
    }
}
