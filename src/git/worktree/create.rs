//! Making a worktree: a commit's files, the copied ones, and `setup`.

use std::{
    collections::BTreeSet,
    fs, io,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    time::SystemTime,
};

use anyhow::Context;
use onit_actors::model::AgentName;
use serde::{Deserialize, Serialize};

use super::{Plan, Record, Worktree, changed_at, directory_in};
use crate::{
    base::os_path,
    git::{
        Git, Oid, REPOSITORY_VARIABLES,
        command::{end_of, read_beside},
        error::failure,
        folders::{create_private, entries, is_folder, remove_all},
        helper::Step,
        ids::GitPath,
        leftovers,
        served::Refs,
        settings::Settings,
        workbench::Workbench,
    },
    process::Program,
};

#[derive(Clone, Serialize, Deserialize)]
pub struct Create {
    pub worktree: Worktree,
    pub plan: Plan,
    pub agent: AgentName,
    /// The served folder, or a pod's copy of what is wanted of it.
    #[serde(with = "os_path")]
    pub source: PathBuf,
    pub copy: Vec<PathBuf>,
    pub setup: Option<Program>,
    /// There `setup` is confined like the worker, and sees the branch. Here it has the operator's
    /// rights and remotes, and so sees only the base.
    pub in_pod: bool,
}

impl Step for Create {
    /// Whether `setup` has succeeded, or there is none.
    type Output = bool;

    fn take(self) -> anyhow::Result<bool> {
        let worktree = &self.worktree;
        let _bench = Workbench::take(&worktree.branch, &worktree.control)?;
        if worktree.is_ready() {
            return Ok(true);
        }
        create_private(worktree.folder.parent().unwrap_or(&worktree.folder))?;
        if worktree.holds_work() {
            leftovers::set_aside_whole(&worktree.folder)?;
        }
        worktree.delete()?;
        worktree.set_disposable(true)?;
        let filled = self.fill();
        match filled.is_ok() {
            true => worktree.set_disposable(false)?,
            // The disk may be full of it.
            false => worktree.delete()?,
        }
        filled
    }
}

impl Create {
    fn fill(&self) -> anyhow::Result<bool> {
        let (worktree, plan) = (&self.worktree, &self.plan);
        let is_prepared = self.setup.is_some() || !self.copy.is_empty();
        let head = if is_prepared && !self.in_pod {
            &plan.fork
        } else {
            &plan.position.head
        };
        let mut refs = plan.refs.clone();
        refs.insert(format!("refs/heads/{}", plan.branch), head.clone());
        worktree.init(&worktree.git_folder(), &plan.branch, &refs)?;
        let remotes = match self.setup.is_some() && !self.in_pod {
            true => Settings::read(&Git::at(&self.source))?.for_onit(),
            false => String::new(),
        };
        worktree.configure(plan, &BTreeSet::new(), &remotes)?;
        let git = worktree.git();
        let check_out = [
            "read-tree",
            "--reset",
            "-u",
            "--no-recurse-submodules",
            head,
        ];
        git.run(&check_out)?;
        let mut record = Record::new(
            plan.branch.clone(),
            head.clone(),
            git.tree_of(head)?,
            plan.refs.clone(),
        );
        let mut is_set_up = true;
        if is_prepared {
            let directory = directory_in(&worktree.folder, &plan.subfolder)?;
            self.copy_into(&directory)
                .with_context(|| self.agent.key("git.copy") + " failed")?;
            match self
                .set_up(&directory)
                .with_context(|| self.agent.key("git.setup") + " failed")
            {
                // An earlier turn may have broken it, and only a later one can mend that.
                Err(_) if *head != plan.fork => is_set_up = false,
                other => other?,
            }
            git.run(&check_out)?;
            record.private = self.added(&git)?;
            worktree.configure(plan, &record.private, "")?;
            record.ready_at = changed_at(&fs::metadata(worktree.control.join("config"))?);
        }
        worktree.write_record(&record)?;
        Ok(is_set_up)
    }

    fn copy_into(&self, directory: &Path) -> anyhow::Result<()> {
        // With a slash at its end, some versions of `cp` would copy only what is in a folder.
        for path in self
            .copy
            .iter()
            .map(|path| PathBuf::from_iter(path.components()))
        {
            let from = self.source.join(&path);
            if from.exists() {
                let parent = directory_in(directory, path.parent().unwrap_or(Path::new("")))?;
                let mut cp = Command::new("cp");
                cp.arg("-RHfp").args([from, parent]);
                run("cp", cp)?;
            }
        }
        Ok(())
    }

    fn set_up(&self, directory: &Path) -> anyhow::Result<()> {
        let Some(program) = self.setup.clone() else {
            return Ok(());
        };
        let name = program.path().to_string_lossy().into_owned();
        run(
            &name,
            program
                .in_directory(directory.into())
                .without_variables(REPOSITORY_VARIABLES)
                .into_command(),
        )
    }

    /// A new folder counts whole, unless it was made only to hold a copied file.
    fn added(&self, git: &Git) -> anyhow::Result<BTreeSet<GitPath>> {
        let (top, subfolder) = (&self.worktree.folder, &self.plan.subfolder);
        let mut pending = GitPath::all_in(
            &git.call(&["ls-files", "-z", "--others", "--directory"])
                .bytes()?,
        );
        let copied: Vec<_> = self.copy.iter().map(|path| subfolder.join(path)).collect();
        let mut added = BTreeSet::new();
        while let Some(path) = pending.pop() {
            let only_holds = |copy: &PathBuf| copy.starts_with(&*path) && **copy != *path;
            if subfolder.starts_with(&*path) || copied.iter().any(only_holds) {
                let inside = entries(&top.join(&*path));
                pending.extend(
                    inside
                        .iter()
                        .flat_map(|it| it.strip_prefix(top))
                        .map(GitPath::from),
                );
            } else {
                added.insert(path);
            }
        }
        Ok(added)
    }
}

impl Worktree {
    /// Makes a clone of one of git's own worktrees, out of these files from its `records`.
    /// Its branch stands at the commit and the tree of `tip`.
    pub(in crate::git) fn convert(
        &self,
        records: &Path,
        files: Vec<PathBuf>,
        refs: Refs,
        (tip, tree): (&Oid, Oid),
        private: BTreeSet<GitPath>,
        ready_at: Option<SystemTime>,
    ) -> anyhow::Result<()> {
        let draft = self.control.join("draft");
        remove_all(&draft)?;
        self.init(&draft, "", &refs)?;
        for file in files {
            let copy = draft.join(file.strip_prefix(records)?);
            fs::create_dir_all(copy.parent().unwrap_or(&draft))?;
            super::scan::copy_index(&file, &copy)?;
        }
        if !is_folder(&self.git_folder()) {
            remove_all(&self.git_folder())?;
            fs::rename(draft, self.git_folder())?;
        }
        let record = Record::new(String::new(), tip.clone(), tree, Refs::new());
        self.write_record(&Record {
            private,
            ready_at: ready_at.unwrap_or(record.ready_at),
            ..record
        })
    }
}

/// What a build tool prints is only for the operator, should it fail.
fn run(name: &str, mut command: Command) -> anyhow::Result<()> {
    let (printed, writer) = io::pipe()?;
    command
        .stdin(Stdio::null())
        .stdout(writer.try_clone()?)
        .stderr(writer);
    let (printed, mut child) = (
        read_beside(printed)?,
        command
            .spawn()
            .with_context(|| format!("cannot run {name}"))?,
    );
    drop(command);
    let status = child.wait()?;
    match status.success() {
        true => Ok(()),
        false => Err(failure(name, status, &format!("{status}. {}", end_of(printed))).into()),
    }
}
