//! `--apply`: putting a task's patch into the caller's own checkout.

use std::{
    collections::HashSet,
    ffi::OsStr,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

use a2a_types::{Artifact, PartContent};
use anyhow::{Context, bail, ensure};

use super::backup::{Backup, file_or_link};
use crate::{
    cli::terminal::note,
    git::{Git, Oid, Output},
};

pub struct Checkout {
    /// From a subfolder, `git apply` would skip the files outside it and still succeed.
    top: PathBuf,
    pub(super) git: Git,
}

impl Checkout {
    /// `flag` is what needs one.
    pub fn find(flag: &str) -> anyhow::Result<Self> {
        let top = Git::at(Path::new("."))
            .call(&["rev-parse", "--show-toplevel"])
            .output();
        let top = top.with_context(|| format!("{flag} needs git"))?;
        ensure!(
            top.status.success(),
            "{flag} needs a git checkout, and this folder is in none"
        );
        let top = PathBuf::from(String::from_utf8(top.stdout)?.trim_end_matches('\n'));
        Ok(Self {
            git: Git::at(&top),
            top,
        })
    }

    /// Changes the files, whole or not at all, and neither the index nor a branch.
    pub fn apply(&self, changes: Option<&Artifact>) -> anyhow::Result<()> {
        let (mut patch, mut files) = (None, 0);
        for part in changes.iter().flat_map(|it| &it.parts) {
            match &part.content {
                PartContent::Raw(bytes) => patch = Some(bytes),
                PartContent::Data(data) if data["patch_missing"] == true => {
                    bail!("nothing was applied: the patch is missing, and the answer says why")
                }
                PartContent::Data(data) => {
                    files = data["files"].as_array().map_or(0, Vec::len);
                    self.note_start(data["start"].as_str());
                }
                _ => {}
            }
        }
        match patch.map(|patch| self.merge(patch)).transpose()? {
            None => note(
                "Nothing to apply: the task changed no file, or its server has worker.git.patch off.",
            ),
            Some(merged) if merged.is_empty() => note("This checkout has the patch already."),
            Some(merged) => {
                self.apply_whole(&merged)?;
                let plural = if files == 1 { "" } else { "s" };
                note(&format!("Applied the patch, to {files} file{plural}."));
            }
        }
        Ok(())
    }

    fn note_start(&self, start: Option<&str>) {
        let Some(start) = start.and_then(|it| Oid::parse(it).ok()) else {
            return;
        };
        let lacking = self
            .git
            .run(&["rev-list", "--count", &format!("{start}..HEAD")]);
        note(&match lacking.as_deref() {
            Ok("0") | Err(_) => format!("The work started from {start:.12}."),
            Ok(count) => {
                format!("The work started from {start:.12}, which lacks {count} of your commits.")
            }
        });
    }

    /// Merges the patch three ways in an index of its own, and gives a patch for the files as they are.
    fn merge(&self, patch: &[u8]) -> anyhow::Result<Vec<u8>> {
        if self.has(patch)? {
            return Ok(Vec::new());
        }
        let (git, _index) = self.git.with_new_index()?;
        if git.commit("HEAD")?.is_some() {
            git.run(&["read-tree", "HEAD"])?;
        }
        let (present, absent): (Vec<_>, Vec<_>) = self
            .paths_in(patch)?
            .into_iter()
            .partition(|it| file_or_link(&self.top.join(it)).is_some());
        for (paths, option) in [(absent, "--force-remove"), (present, "--add")] {
            let names = paths
                .iter()
                .flat_map(|path| [path.as_os_str().as_bytes(), b"\0"]);
            git.call(&["update-index", option, "--replace", "-z", "--stdin"])
                .input(names.collect::<Vec<_>>().concat())
                .bytes()?;
        }
        let before = git.call(&["write-tree"]).oid()?;
        ensure_fits(&git_apply(&git, patch, &["--cached", "--3way"])?)?;
        let after = git.call(&["write-tree"]).oid()?;
        git.call(&[
            "diff-tree",
            "--patch",
            "--binary",
            "--no-renames",
            "--no-ext-diff",
            "--no-textconv",
            &before,
            &after,
        ])
        .bytes()
    }

    fn apply_whole(&self, patch: &[u8]) -> anyhow::Result<()> {
        let mut result = self.git_apply(patch, &["--check"])?;
        if result.status.success() {
            let backup = Backup::take(&self.top, &self.paths_in(patch)?)?;
            result = self.git_apply(patch, &[])?;
            if !result.status.success() {
                let restored = backup.restore();
                restored.context("the patch failed halfway, and that could not be undone")?;
            }
        }
        ensure_fits(&result)
    }

    fn has(&self, patch: &[u8]) -> anyhow::Result<bool> {
        let fits = |options| anyhow::Ok(self.git_apply(patch, options)?.status.success());
        if !fits(&["--check", "--reverse"])? {
            return Ok(false);
        }
        if !fits(&["--check"])? {
            return Ok(true);
        }
        // Among lines that repeat it fits both ways, and only whole files tell.
        let mut present = HashSet::new();
        for path in self.paths_in(patch)? {
            let hash = self
                .git
                .call(&["hash-object", "--", &path.to_string_lossy()])
                .output()?;
            present.insert(String::from_utf8(hash.stdout)?.trim_end().to_owned());
        }
        let text = String::from_utf8_lossy(patch);
        let ids = |line| {
            str::strip_prefix(line, "index ")?
                .split(' ')
                .next()?
                .split_once("..")
        };
        let (before, after): (Vec<_>, Vec<_>) = text.lines().filter_map(ids).unzip();
        match [before, after].map(|ids| ids.iter().all(|id| present.contains(*id))) {
            [true, _] => Ok(false),
            [_, true] => Ok(true),
            _ => bail!("this checkout may have the patch already, so nothing was changed"),
        }
    }

    /// Git lists one name for a renamed file, and the other in reverse.
    fn paths_in(&self, patch: &[u8]) -> anyhow::Result<Vec<PathBuf>> {
        let mut listed = self.git_apply(patch, &["--numstat", "-z"])?.stdout;
        listed.extend(self.git_apply(patch, &["--numstat", "-z", "-R"])?.stdout);
        let lines = listed.split(|byte| *byte == 0);
        let names = lines.filter_map(|line| line.splitn(3, |byte| *byte == b'\t').nth(2));
        let names: HashSet<_> = names.collect();
        Ok(names
            .iter()
            .map(|it| OsStr::from_bytes(it).into())
            .collect())
    }

    fn git_apply(&self, patch: &[u8], options: &[&str]) -> anyhow::Result<Output> {
        git_apply(&self.git, patch, options)
    }
}

fn git_apply(git: &Git, patch: &[u8], options: &[&str]) -> anyhow::Result<Output> {
    // The caller's own settings might mend white space, or refuse it.
    git.call(&[&["apply", "--whitespace=nowarn"], options].concat())
        .input(patch)
        .output()
}

fn ensure_fits(result: &Output) -> anyhow::Result<()> {
    let causes = result
        .stderr
        .lines()
        .filter(|line| !line.ends_with(" cleanly."));
    let causes = causes.map(|line| {
        line.strip_prefix("U ")
            .map_or(line.into(), |path| format!("conflict: {path}"))
    });
    let causes: Vec<_> = causes
        .filter(|line| !line.starts_with("Applied patch"))
        .collect();
    ensure!(
        result.status.success(),
        "the patch does not fit this checkout, and nothing was changed:\n{}",
        causes.join("\n")
    );
    Ok(())
}
