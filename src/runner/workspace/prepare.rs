//! Filling a new worktree: the base, the copied files, `setup`, and only then the branch's own work.

use std::{
    future::pending,
    path::{Path, PathBuf},
};

use anyhow::Context;
use onit_actors::{
    model::{Preparation, Report},
    ports::TurnLink,
};

use super::{Worktree, baseline::Baseline, git, remote};
use crate::process::Program;

/// What a build tool prints is only for the operator, should it fail.
const MAX_OUTPUT_BYTES: usize = 64 << 20;

impl Worktree {
    pub(super) async fn create(&self, link: Option<&TurnLink>) -> anyhow::Result<()> {
        let (repository, git) = (&self.repository, &self.files.git);
        let (config, project) = (&repository.settings.git, &repository.project);
        let key = |key| repository.settings.agent.key(key);
        let announce = async |step, is_set: bool| {
            if let Some(link) = link.filter(|_| is_set) {
                link.report(None, Report::Preparing(step)).await;
            }
        };
        announce(Preparation::Fetching, config.base.is_some()).await;
        let base = config.base.as_deref().unwrap_or("HEAD");
        let base = remote::fetch(&project.git, base, &self.name).await;
        let base = base.with_context(|| format!("cannot get {}", key("git.base")))?;
        let branch = self.name.reference();
        if project.git.resolve(&branch).await?.is_none() {
            project.git.run(&["update-ref", &branch, &base, ""]).await?;
        }
        // It is in the base's history, so no worker wrote it.
        let start = project.git.ask(&["merge-base", &base, &branch]).await?;
        let mut start = start.unwrap_or(base.clone());
        project.add_worktree(&self.name, &self.files.folder).await?;
        let was_never_ready = self.files.baseline().await?.start.is_none();
        if was_never_ready && start != base && remote::resolve(git, &branch).await? == start {
            // The base may have moved on to mend the very `setup` that failed.
            git.run(&["update-ref", &branch, &base, &start]).await?;
            start = base;
        }

        let mut baseline = Baseline::default();
        if config.copy.is_empty() && config.setup.is_empty() {
            self.check_out(&branch).await?;
        } else {
            git.run(&["update-ref", "--no-deref", "HEAD", &start])
                .await?;
            self.check_out(&start).await?;
            announce(Preparation::Copying, !config.copy.is_empty()).await;
            self.copy()
                .await
                .with_context(|| key("git.copy") + " failed")?;
            announce(Preparation::SettingUp, !config.setup.is_empty()).await;
            self.set_up()
                .await
                .with_context(|| key("git.setup") + " failed")?;
            self.check_out(&branch).await?;
            git.run(&["symbolic-ref", "HEAD", &branch]).await?;
            baseline.exclude_ignored(git).await?;
            baseline.exclude_untracked(git, &[]).await?;
        }
        baseline.start = Some(start);
        baseline.write(self.files.baseline_file.clone()).await
    }

    pub(super) async fn check_out(&self, commit: &str) -> anyhow::Result<()> {
        let reset = [
            "read-tree",
            "--reset",
            "-u",
            "--no-recurse-submodules",
            commit,
        ];
        self.files.git.run(&reset).await.map(drop)
    }

    async fn copy(&self) -> anyhow::Result<()> {
        let settings = &self.repository.settings;
        let directory = self.directory().await?;
        for path in &settings.git.copy {
            let (from, to) = (settings.served.join(path), directory.join(path));
            if !tokio::fs::try_exists(&from).await? {
                log::warn!(
                    "{}: there is no {}",
                    settings.agent.key("git.copy"),
                    from.display()
                );
                continue;
            }
            let parent = to.parent().unwrap_or(&directory);
            tokio::fs::create_dir_all(parent).await?;
            // With a slash at its end, some versions of `cp` would copy only what is in a folder.
            let from: PathBuf = from.components().collect();
            let paths = [&from, parent].map(|it: &Path| it.display().to_string());
            let cp = Program::find(&["cp".into(), "-RHfp".into()], &directory)?;
            self.run("cp", cp.with_arguments(paths)).await?;
        }
        Ok(())
    }

    async fn set_up(&self) -> anyhow::Result<()> {
        let settings = &self.repository.settings;
        let Some(name) = settings.git.setup.first() else {
            return Ok(());
        };
        let program = Program::find(&settings.git.setup, &self.directory().await?)?;
        let mut program = program.without_variables(git::REPOSITORY_VARIABLES);
        for (name, value) in &settings.variables {
            program = program.with_variable(name, value);
        }
        self.run(name, program).await
    }

    /// The turn's time limit covers it.
    async fn run(&self, name: &str, program: Program) -> anyhow::Result<()> {
        let hosts = &self.repository.hosts;
        let ran = hosts
            .capture(program, b"", MAX_OUTPUT_BYTES, pending())
            .await;
        ran.error_text()
            .map_or(Ok(()), |said| Err(git::failure(name, &ran.exit, &said)))
    }
}
