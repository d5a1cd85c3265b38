//! What `onit doctor` says of the repository. Nothing is changed.

use std::fs;

use super::{
    Settings, filters, leftovers,
    project::Project,
    remote,
    trust::{self, TrustedSettings},
    worktrees::{FOLDER, names_in},
};
use crate::{base::Finding, process::Program, runner::local::Hosts};

/// `slots` turns run at once.
pub async fn check(
    settings: &Settings,
    slots: usize,
    hosts: Hosts,
) -> anyhow::Result<Vec<Finding>> {
    let mut project = Project::find(&settings.served, hosts).await?;
    let mut findings = Vec::new();
    let copy = settings.state_folder(&project);
    let distrusted = TrustedSettings::distrusted_in(&copy);
    if !distrusted.is_empty() {
        let keys: Vec<_> = distrusted.iter().map(|key| trust::shown(key)).collect();
        findings.push(Finding::warning(
            format!("onit ignores these git settings, which changed while a turn ran: {keys:?}"),
            format!(
                "look at `git config --local --list`. If all of it is yours, stop onit and delete {}",
                copy.join(trust::STATE_FILE).display()
            ),
        ));
        project.git = project.git.with_variable("GIT_COMMON_DIR", copy.display());
    }
    if !settings.has_worktrees {
        return Ok(findings);
    }
    project.ensure_room_for_branches().await?;
    let folder = settings.data_folder.join(FOLDER);
    findings.push(Finding::Good(format!(
        "turns run {slots} at a time, in worktrees under {} ({} at present)",
        folder.display(),
        names_in(&folder).len()
    )));
    findings.extend(filters::check(&project.git).await?);
    findings.extend(check_remotes(settings, &project).await?);
    findings.extend(check_preparation(settings));
    let leftovers = settings.data_folder.join(leftovers::FOLDER);
    if fs::read_dir(&leftovers).is_ok_and(|mut inside| inside.next().is_some()) {
        findings.push(Finding::warning(
            format!("{} holds files of removed worktrees", leftovers.display()),
            "take what you need, and delete the rest",
        ));
    }
    Ok(findings)
}

async fn check_remotes(settings: &Settings, project: &Project) -> anyhow::Result<Vec<Finding>> {
    let (git, table) = (&project.git, settings.agent.table());
    let judge = |key: &str, found: anyhow::Result<()>| match found {
        Ok(()) => Finding::Good(format!("{table}.git.{key} can be reached")),
        Err(error) => Finding::problem(
            format!("{table}.git.{key} cannot be reached: {error:#}"),
            "correct the name, or give git a login that needs no prompt",
        ),
    };
    let mut findings = Vec::new();
    if let Some(base) = &settings.git.base {
        let found = match remote::split(git, base).await? {
            Some((remote, branch)) => remote::probe(git, remote, Some(branch)).await,
            None => remote::resolve(git, base).await.map(drop),
        };
        findings.push(judge("base", found));
    }
    if let Some(remote) = &settings.git.push {
        findings.push(judge("push", remote::probe(git, remote, None).await));
    }
    Ok(findings)
}

fn check_preparation(settings: &Settings) -> Vec<Finding> {
    let table = settings.agent.table();
    let copied = settings.git.copy.iter().map(|it| settings.served.join(it));
    let missing = copied.filter(|it| !it.exists()).map(|path| {
        let what = format!("{table}.git.copy: there is no {}", path.display());
        Finding::warning(what, "name a file or folder. Patterns are not expanded")
    });
    let setup = Some(&settings.git.setup).filter(|it| !it.is_empty());
    let unfound = setup.and_then(|it| Program::find(it, &settings.served).err());
    let unfound = unfound.map(|error| {
        let what = format!("cannot run {table}.git.setup: {error:#}");
        Finding::problem(
            what,
            "give a program and its arguments, as in [\"npm\", \"ci\"]",
        )
    });
    missing.chain(unfound).collect()
}
