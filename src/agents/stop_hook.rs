//! Whether an agent has a hook that may refuse to let it finish.

use std::{
    fs::OpenOptions,
    io::Read,
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
};

use rustix::fs::OFlags;

use super::Setup;
use crate::base::folders::entries;

/// As JSON and TOML name the event. To find one that is not there only makes an outcome wait for the turn's end.
const SIGNS: [&str; 4] = ["\"Stop\"", "hooks.Stop", "Stop =", "Stop="];
const MANAGED: [&str; 4] = [
    "/etc/claude-code/managed-settings.json",
    "/Library/Application Support/ClaudeCode/managed-settings.json",
    "/etc/codex/config.toml",
    "/etc/codex/requirements.toml",
];
const MAX_SETTINGS_BYTES: u64 = 1 << 20;

impl Setup {
    /// For a turn in this folder.
    pub fn has_stop_hook(&self, directory: &Path) -> bool {
        let (layout, own) = (self.layout(), self.users_folder().unwrap_or_default());
        if layout.in_a_project.is_empty() {
            return false;
        }
        let arguments = self.arguments.iter().map(|it| {
            it.rsplit_once("--settings=")
                .map_or(&**it, |(_, value)| value)
        });
        let mut files = (layout.settings.iter().map(|name| own.join(name)))
            .chain(
                directory
                    .ancestors()
                    .flat_map(|folder| layout.in_a_project.iter().map(|name| folder.join(name))),
            )
            .chain(arguments.clone().map(|it| directory.join(it)))
            .chain(MANAGED.map(PathBuf::from))
            .chain(of_plugins(&own));
        arguments.into_iter().any(names_it) || files.any(|file| names_it(&start_of(&file)))
    }
}

/// Installed ones are kept by marketplace, name and version.
fn of_plugins(own: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let below = |folder: PathBuf| entries(&folder);
    let plugins = below(own.join("plugins/cache"))
        .into_iter()
        .flat_map(below)
        .flat_map(below);
    plugins
        .flat_map(|it| ["hooks/hooks.json", ".claude-plugin/plugin.json"].map(|name| it.join(name)))
}

fn names_it(settings: &str) -> bool {
    SIGNS.iter().any(|sign| settings.contains(sign))
}

/// A worker may have put a pipe or a device there.
fn start_of(file: &Path) -> String {
    let mut bytes = Vec::new();
    if file.is_file()
        && let Ok(file) = OpenOptions::new()
            .read(true)
            .custom_flags(OFlags::NONBLOCK.bits().cast_signed())
            .open(file)
    {
        let _ = file.take(MAX_SETTINGS_BYTES).read_to_end(&mut bytes);
    }
    String::from_utf8_lossy(&bytes).into_owned()
}
