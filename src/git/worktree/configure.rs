//! A worktree's settings: one set for the worker's git, and one for onit's.

use std::{
    collections::BTreeSet,
    fs::{self, Permissions},
    os::unix::fs::PermissionsExt,
    path::Path,
};

use super::{Plan, Worktree};
use crate::git::{
    folders::{self, is_folder, remove_all, unless_missing},
    ids::GitPath,
    lfs,
    served::Refs,
    settings::entry,
    store,
};

/// In the clone's `.git`, what onit writes anew before each turn.
const OWN: &str = "onit";
/// So that the worker's commits can be pushed as they are.
const HOOK: &str = r#"#!/bin/sh
{ read -r task && read -r caller; } <"$(dirname "$0")/../onit/trailers" || exit 0
# A commit with no message is meant to fail.
git stripspace --strip-comments <"$1" | grep -q . || exit 0
exec git interpret-trailers --in-place --if-exists=addIfDifferent --trailer "$task" --trailer "$caller" "$1"
"#;
/// Git shows it to a worker that tries.
const NO_PUSH: &str = "/do not push: onit delivers this branch when the task completes";

impl Worktree {
    /// `more` is further settings for the worker's git.
    pub(super) fn configure(
        &self,
        plan: &Plan,
        private: &BTreeSet<GitPath>,
        more: &str,
    ) -> anyhow::Result<()> {
        let (rules, git_folder) = (&plan.rules, self.git_folder());
        let own = git_folder.join(OWN);
        // The worker may have put links there.
        remove_all(&own)?;
        for folder in ["info", "hooks"]
            .map(|name| git_folder.join(name))
            .iter()
            .filter(|it| !is_folder(it))
        {
            remove_all(folder)?;
        }
        let settings = |folder: &Path| {
            let path = |name| folder.join(name).to_string_lossy().into_owned();
            let mut fixed = vec![
                ("core.excludesFile", path("ignored")),
                ("core.attributesFile", path("attributes")),
                (
                    "lfs.storage",
                    git_folder.join("lfs").to_string_lossy().into_owned(),
                ),
                // No worktree has a way to the remote. What it lacks stays a pointer.
                ("lfs.skipdownloaderrors", "true".into()),
            ];
            fixed.extend(
                [
                    "core.sparseCheckout",
                    "core.ignoreStat",
                    "core.splitIndex",
                    "commit.gpgSign",
                    "tag.gpgSign",
                ]
                .map(|key| (key, "false".into())),
            );
            if !lfs::is_installed() {
                fixed.extend(
                    [
                        "filter.lfs.process",
                        "filter.lfs.clean",
                        "filter.lfs.smudge",
                        "filter.lfs.required",
                    ]
                    .map(|key| (key, String::new())),
                );
            }
            let identity = entry("user.name", "onit") + &entry("user.email", "onit@localhost");
            identity
                + &rules.settings
                + &fixed
                    .iter()
                    .map(|(key, value)| entry(key, value))
                    .collect::<String>()
        };
        let head = rules.format.clone()
            + &entry("core.bare", "false")
            + &entry("core.logAllRefUpdates", "true");
        let for_onit = head.clone() + &settings(&self.control) + &entry("checkout.workers", "0");
        let in_folder =
            |name| GitPath::from_bytes(plan.subfolder.join(name).as_os_str().as_encoded_bytes());
        let placeholders = rules.placeholders.iter().map(in_folder).collect();
        let files = [
            (self.control.join("config"), for_onit.into_bytes()),
            (self.control.join("ignored"), rules.ignored.clone().into()),
            (
                self.control.join("attributes"),
                rules.attributes.clone().into(),
            ),
            (own.join("config"), (settings(&own) + more).into()),
            (
                own.join("ignored"),
                [
                    rules.ignored.as_bytes(),
                    &patterns(&(private | &placeholders)),
                ]
                .concat(),
            ),
            (own.join("attributes"), rules.attributes.clone().into()),
            (
                own.join("trailers"),
                (plan.trailers.join("\n") + "\n").into(),
            ),
            (
                git_folder.join("info/attributes"),
                rules.own_attributes.clone().into(),
            ),
        ];
        for (file, bytes) in files {
            folders::write(&file, bytes)?;
        }
        if let Some(shallow) = unless_missing(fs::read(self.store.join("shallow")))? {
            folders::write(&git_folder.join("shallow"), shallow)?;
        }
        let (config, hook) = (
            git_folder.join("config"),
            git_folder.join("hooks/prepare-commit-msg"),
        );
        if !config.exists() {
            folders::write(&config, head + &entry("include.path", "onit/config"))?;
        }
        if !hook.exists() {
            folders::write(&hook, HOOK)?;
            fs::set_permissions(hook, Permissions::from_mode(0o755))?;
        }
        Ok(())
    }

    /// Agents fetch and pull by habit. So each remote is a stand-in, with the branches that onit knows it to have.
    pub(super) fn stand_in_for_remotes(&self, plan: &Plan) -> anyhow::Result<()> {
        let (own, mut settings) = (self.git_folder().join(OWN), String::new());
        for (number, remote) in plan.rules.remotes.iter().enumerate() {
            let (folder, prefix) = (
                own.join(format!("remote-{number}")),
                format!("refs/remotes/{remote}/"),
            );
            let of_remote = |(name, commit): (&String, &_)| {
                Some((
                    format!("refs/heads/{}", name.strip_prefix(&prefix)?),
                    Clone::clone(commit),
                ))
            };
            let refs: Refs = plan.refs.iter().filter_map(of_remote).collect();
            fs::create_dir_all(folder.join("refs"))?;
            let files = [
                ("HEAD", "ref: refs/heads/HEAD\n".into()),
                ("config", plan.rules.format.clone()),
                ("packed-refs", store::packed(&refs)),
            ];
            files
                .iter()
                .try_for_each(|(name, text)| fs::write(folder.join(name), text))?;
            unless_missing(fs::copy(self.store.join("shallow"), folder.join("shallow")))?;
            store::borrow(&folder, &[&self.branch, &self.store])?;
            settings += &entry(&format!("remote.{remote}.url"), &folder.to_string_lossy());
            settings += &entry(&format!("remote.{remote}.pushurl"), NO_PUSH);
            settings += &entry(
                &format!("remote.{remote}.fetch"),
                &format!("+refs/heads/*:{prefix}*"),
            );
        }
        let file = own.join("config");
        Ok(fs::write(&file, fs::read_to_string(&file)? + &settings)?)
    }
}

/// Lines for an ignore file that match exactly these paths.
fn patterns(paths: &BTreeSet<GitPath>) -> Vec<u8> {
    let escape = |byte: &u8| match byte {
        b'\n' => vec![b'?'],
        b'[' | b'*' | b'?' | b'\\' | b' ' => vec![b'\\', *byte],
        _ => vec![*byte],
    };
    let line = |path: &GitPath| {
        [
            b"/".into(),
            path.as_bytes().iter().flat_map(escape).collect(),
            vec![b'\n'],
        ]
        .concat()
    };
    paths.iter().flat_map(line).collect()
}
