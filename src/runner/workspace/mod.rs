//! The git repository that turns work in, and the way of their work out of it.
//!
//! ```text
//! enter ─> the attempt ─> wrap_up
//!   fetch, copy, setup      commit, push, publish, patch
//! ```

mod baseline;
mod bundle;
mod check;
mod commit;
mod config;
mod files;
mod filters;
mod git;
mod handover;
mod hidden;
mod index;
mod leftovers;
mod name;
mod patch;
mod prepare;
mod project;
mod registry;
mod remote;
mod trust;
mod worktree;
mod worktrees;
mod wrap_up;

use std::{
    collections::BTreeMap,
    fs::DirBuilder,
    io,
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use anyhow::Context;
use onit_actors::{
    journal::{Journal, sibling},
    model::{AgentName, Caller, Checkout, ContextId, TaskRef, Turn, WrapUp},
    ports::TurnLink,
};
use sha2::{Digest, Sha256};

use self::{
    baseline::Baseline,
    files::Files,
    handover::Commits,
    name::Name,
    project::Project,
    trust::{TrustedSettings, WorkerRunningGuard},
    worktree::Worktree,
    worktrees::Worktrees,
};
pub use self::{
    check::check, config::Config, git::REPOSITORY_VARIABLES, handover::handover_part,
    registry::Registry,
};
use crate::{process::Program, runner::local::Hosts};

pub struct Settings {
    pub agent: AgentName,
    /// The served folder, which must be in a git repository.
    pub served: PathBuf,
    /// The worktrees are made below it.
    pub data_folder: PathBuf,
    pub journal: PathBuf,
    /// Otherwise turns work in the served folder.
    pub has_worktrees: bool,
    /// How long an unused worktree is kept.
    pub idle_limit: Duration,
    pub git: Config,
    /// The worker's, which `setup` gets too.
    pub variables: BTreeMap<String, String>,
    pub publish: Option<Program>,
    /// The agent may pass its work to another.
    pub hands_over: bool,
}

impl Settings {
    /// It is beside the journal, which a sandbox hides.
    fn state_folder(&self, project: &Project) -> PathBuf {
        sibling(&self.journal, "git").join(short_hash(&project.git_folder))
    }
}

pub struct Workspace {
    repository: Arc<Repository>,
    /// `None` if turns share the served folder.
    worktrees: Option<Worktrees>,
}

/// What all turns share.
struct Repository {
    settings: Settings,
    project: Project,
    trusted: Arc<TrustedSettings>,
    hosts: Hosts,
    journal: Journal,
}

/// An attempt's hold on the place where it works.
pub struct CheckoutGuard {
    worktree: Option<Worktree>,
    files: Files,
    /// Where the work starts that it would hand over. `None` means the start of its branch.
    base: Option<String>,
    commit_message: String,
    _running: WorkerRunningGuard,
}

impl Workspace {
    pub async fn open(
        settings: Settings,
        registry: &Registry,
        hosts: Hosts,
        journal: Journal,
    ) -> anyhow::Result<Self> {
        let mut project = Project::find(&settings.served, hosts.clone()).await?;
        let (folder, git) = (settings.state_folder(&project), project.plain_git.clone());
        let open = TrustedSettings::open(folder, &project.git_folder, git);
        let trusted = registry
            .settings
            .get_or_make(&project.git_folder, open)
            .await?;
        let list = registry
            .worktree_lists
            .get_or_make(&project.git_folder, async { Ok(Default::default()) });
        project.worktree_list = list.await?;
        project.git = project
            .git
            .with_variable("GIT_COMMON_DIR", trusted.folder.display());
        let repository = Arc::new(Repository {
            settings,
            project,
            trusted,
            hosts,
            journal,
        });
        let mut worktrees = None;
        if repository.settings.has_worktrees {
            repository.project.ensure_room_for_branches().await?;
            worktrees = Some(Worktrees::open(repository.clone(), registry).await?);
        }
        Ok(Self {
            repository,
            worktrees,
        })
    }

    /// Two workspaces with the same one see the same commits.
    pub fn git_folder(&self) -> &Path {
        &self.repository.project.git_folder
    }

    /// Brings back a conversation's worktree that was removed as idle.
    pub async fn restore(&self, caller: &Caller, context: &ContextId) -> anyhow::Result<()> {
        let worktrees = self
            .worktrees
            .as_ref()
            .context("the agent has no worktrees")?;
        worktrees
            .hold(self.name_of(caller, context))
            .await
            .reopen()
            .await
    }

    /// To be run once every attempt of the last onit has rejoined.
    pub async fn keep_tidy(self: Arc<Self>) {
        if let Err(error) = self.repository.trusted.refresh().await {
            log::warn!("cannot read the repository's settings: {error:#}");
        }
        if let Some(worktrees) = &self.worktrees {
            worktrees.remove_idle_forever().await;
        }
    }

    /// Gets the turn's place ready. Gives the folder to work in, and what the task must remember.
    pub async fn enter(
        &self,
        turn: &Turn,
        link: &TurnLink,
    ) -> anyhow::Result<(CheckoutGuard, PathBuf, Checkout)> {
        let repository = &self.repository;
        repository.trusted.refresh().await?;
        let mut checkout = link.assignment().checkout.clone().unwrap_or_default();
        if checkout.title.is_empty() {
            checkout.title = commit::subject(&turn.messages);
        }
        let handed = Commits::in_messages(&turn.messages, &turn.task.caller);
        checkout.inherited_base = handed
            .as_ref()
            .map(|it| it.base.clone())
            .or(checkout.inherited_base);
        let (worktree, files, directory) = match &self.worktrees {
            Some(worktrees) => {
                let worktree = worktrees
                    .enter(self.name_of(&turn.task.caller, &turn.task.context), link)
                    .await;
                let worktree = worktree.context("cannot prepare a worktree")?;
                if let Some(Commits { head, .. }) = handed.filter(|_| turn.number == 1) {
                    worktree
                        .start_from(&head)
                        .await
                        .context("cannot start from the delegator's commit")?;
                }
                checkout.branch = Some(worktree.name.branch());
                let (files, directory) = (worktree.files.clone(), worktree.directory().await?);
                (Some(worktree), files, directory)
            }
            None => {
                repository.note_shared_baseline().await?;
                (
                    None,
                    repository.shared_files(),
                    repository.settings.served.clone(),
                )
            }
        };
        if repository.settings.git.patch || (repository.settings.hands_over && worktree.is_none()) {
            let marked = mark_start(&files, &mut checkout).await;
            marked.context("cannot note where the patch starts")?;
        }
        let running = repository.trusted.expose().await?;
        let guard = self.occupy(worktree, &checkout, &turn.task, running);
        Ok((guard, directory, checkout))
    }

    /// For an attempt that is at work already, and whose files must be left as they are.
    pub async fn rejoin(&self, task: &TaskRef, checkout: Option<&Checkout>) -> CheckoutGuard {
        let worktree = match &self.worktrees {
            Some(all) => Some(all.hold(self.name_of(&task.caller, &task.context)).await),
            None => None,
        };
        let checkout = checkout.cloned().unwrap_or_default();
        self.occupy(
            worktree,
            &checkout,
            task,
            self.repository.trusted.exposure(),
        )
    }

    fn occupy(
        &self,
        worktree: Option<Worktree>,
        checkout: &Checkout,
        task: &TaskRef,
        running: WorkerRunningGuard,
    ) -> CheckoutGuard {
        let (files, own_base) = match &worktree {
            Some(worktree) => (worktree.files.clone(), None),
            None => (self.repository.shared_files(), checkout.base.clone()),
        };
        CheckoutGuard {
            worktree,
            files,
            base: checkout.inherited_base.clone().or(own_base),
            commit_message: commit::message(&checkout.title, &task.id, &task.caller),
            _running: running,
        }
    }

    pub async fn wrap_up(&self, work: &mut WrapUp) {
        let repository = &self.repository;
        if let Err(error) = repository.trusted.refresh().await {
            work.problems
                .push(format!("cannot read the repository's settings: {error:#}"));
        }
        let Some(worktrees) = &self.worktrees else {
            return repository
                .attach_change(&repository.shared_files(), work, false)
                .await;
        };
        let worktree = worktrees
            .hold(self.name_of(&work.task.caller, &work.task.context))
            .await;
        match worktree.reopen().await {
            Ok(()) => repository.wrap_up_worktree(&worktree, work).await,
            Err(error) => {
                let words = "\nThe work is not committed. The operator has the cause.";
                wrap_up::fail(work, words, &error);
                repository.admit_missing_patch(work, false);
            }
        }
    }

    fn name_of(&self, caller: &Caller, context: &ContextId) -> Name {
        let Settings { served, agent, .. } = &self.repository.settings;
        Name::of(served, agent, &caller.id, context)
    }
}

impl Repository {
    fn shared_files(&self) -> Files {
        Files {
            git: self.project.git.clone(),
            folder: self.project.top.clone(),
            records: self.project.records.clone(),
            baseline_file: (self.trusted.folder)
                .join(format!("shared-{}.json", short_hash(&self.project.top))),
        }
    }

    /// Keeps the user's ignored files out of a patch, and a journal that is in the served folder.
    async fn note_shared_baseline(&self) -> anyhow::Result<()> {
        let (files, mut baseline) = (self.shared_files(), Baseline::default());
        baseline.exclude_ignored(&files.git).await?;
        baseline
            .keep_excluding(&files.baseline().await?, &files.git)
            .await?;
        if let Ok(journal) = self.settings.journal.strip_prefix(&files.folder) {
            // The names of the files beside it begin with its own.
            let pattern = format!("{}*", journal.display());
            let git = files.git.with_variable("GIT_LITERAL_PATHSPECS", 0);
            baseline
                .exclude_untracked(&git, &["--directory", "--", &pattern])
                .await?;
        }
        baseline.write(files.baseline_file).await
    }
}

impl CheckoutGuard {
    /// Commits what the worker has done so far, so that a peer can see it.
    pub async fn save(&self) {
        if let Some(worktree) = &self.worktree {
            worktree.save(&self.commit_message).await;
        }
    }

    /// Keeps the worktree from being taken for idle before its wrap-up.
    pub async fn leave(self) {
        if let Some(worktree) = self.worktree {
            let _ = worktree.on_disk(Worktree::touch).await;
        }
    }
}

/// Notes where the task's patch starts. What others have changed since its last turn stays out of it.
async fn mark_start(files: &Files, checkout: &mut Checkout) -> anyhow::Result<()> {
    let Some((base, head)) = checkout.base.as_ref().zip(checkout.head.as_ref()) else {
        if checkout.base.is_none() {
            checkout.base = Some(files.snapshot("HEAD").await?);
        }
        return Ok(());
    };
    if files
        .git
        .resolve(&format!("{base}^{{commit}}"))
        .await?
        .is_none()
    {
        // Git has pruned it, so only what the task changes from now on can be told.
        (checkout.base, checkout.head) = (Some(files.snapshot("HEAD").await?), None);
        return Ok(());
    }
    let now = files.snapshot(head).await?;
    if !patch::changed_files(&files.git, head, &now)
        .await?
        .is_empty()
    {
        checkout.base = Some(files.without_change(&now, base, head).await?);
        checkout.head = Some(now);
    }
    Ok(())
}

fn short_hash(folder: &Path) -> String {
    hex::encode(&Sha256::digest(folder.as_os_str().as_encoded_bytes())[..6])
}

fn create_private(folder: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)
}

fn unless_missing(result: io::Result<()>) -> io::Result<()> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        other => other,
    }
}
