//! `--apply`: putting a task's patch into the caller's own checkout.

use std::{
    collections::HashSet,
    ffi::OsStr,
    io::{Seek, Write},
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    process::{Command, Output},
};

use a2a_types::{Artifact, PartContent};
use anyhow::{Context, bail, ensure};

use super::backup::Backup;
use crate::cli::terminal::note;

pub struct Checkout {
    /// From a subfolder, `git apply` would skip the files outside it and still succeed.
    top: PathBuf,
}

impl Checkout {
    pub fn find() -> anyhow::Result<Self> {
        let top = git(Path::new("."), &["rev-parse", "--show-toplevel"], b"")?;
        ensure!(
            top.status.success(),
            "--apply needs a git checkout, and this folder is in none"
        );
        let top = String::from_utf8(top.stdout)?;
        Ok(Self {
            top: top.trim_end_matches('\n').into(),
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
                PartContent::Data(data) => files = data["files"].as_array().map_or(0, Vec::len),
                _ => {}
            }
        }
        match patch {
            None => note(
                "Nothing to apply: the task changed no file, or its server has worker.git.patch off.",
            ),
            Some(patch) if self.has(patch)? => note("This checkout has the patch already."),
            Some(patch) => {
                self.apply_whole(patch)?;
                let plural = if files == 1 { "" } else { "s" };
                note(&format!("Applied the patch, to {files} file{plural}."));
            }
        }
        Ok(())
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
        ensure!(
            result.status.success(),
            "the patch does not fit this checkout, and nothing was changed:\n{}",
            String::from_utf8_lossy(&result.stderr).trim_end()
        );
        Ok(())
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
            let hash = [OsStr::new("hash-object"), OsStr::new("--"), path.as_ref()];
            let id = String::from_utf8(git(&self.top, &hash, b"")?.stdout)?;
            present.insert(id.trim_end().to_owned());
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
        // The caller's own settings might mend white space, or refuse it.
        let apply = [&["apply", "--whitespace=nowarn"], options].concat();
        git(&self.top, &apply, patch)
    }
}

fn git(folder: &Path, arguments: &[impl AsRef<OsStr>], input: &[u8]) -> anyhow::Result<Output> {
    let mut stdin = tempfile::tempfile()?;
    stdin.write_all(input)?;
    stdin.rewind()?;
    let mut git = Command::new("git");
    git.args(arguments).current_dir(folder).stdin(stdin);
    git.output().context("--apply needs git")
}
