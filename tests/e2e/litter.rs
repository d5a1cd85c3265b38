//! What is removed once a conversation is idle, and `onit gc`.

use std::path::Path;

use crate::support::*;

fn everything_in(onit: &Onit, kind: &str) -> Vec<std::path::PathBuf> {
    let mut files = files_below(&onit.folder().join(".local/share/onit"));
    files.retain(|file| file.ancestors().any(|it| it.ends_with(kind)));
    files
}

#[test]
fn what_copy_and_setup_brought_goes_with_the_worktree_read_only_or_not() {
    let (setup, project, _origin) = pushing();
    project.write(".env", "KEY=the-operators");
    let onit = (setup.with("worker.git.copy", vec![".env"]))
        .with(
            "worker.git.setup",
            vec![
                "sh",
                "-c",
                "mkdir -p mod/a; echo >mod/a/f; chmod -R a-w mod",
            ],
        )
        .with("worker.worktree_idle_seconds", 0.05)
        .start();

    let task = onit.run_in("c", "pwd");

    wait_until("all of it to go", || {
        everything_in(&onit, "branches").is_empty()
    });
    assert!(!Path::new(answer_of(&task)).exists());
    assert!(everything_in(&onit, "leftovers").is_empty());
}

#[test]
fn a_branch_goes_once_the_base_has_its_work_and_not_for_a_copy_of_it() {
    let (setup, project, origin) = pushing();
    let onit = setup.with("worker.worktree_idle_seconds", 0.05).start();
    onit.run_in("c", "echo 1 >work; echo done");
    let branch = project.onits_branch();
    project.git(&format!("branch review {branch}"));

    wait_until("the reason", || {
        onit.operate("gc").contains("its work is not in the base")
    });
    assert_eq!(project.onits_branch(), branch);
    origin.receive("main", "work", "1\n");

    wait_until("the squashed branch to go", || {
        project.onits_branch().is_empty()
    });
}

#[test]
fn a_renamed_agents_worktrees_are_removed_and_its_work_is_kept() {
    let setup = Setup::embedded()
        .with_named_agent("old")
        .with("worker.directory", "project");
    let (project, _origin) = Repository::with_origin(&setup);
    let onit = (setup.with("agents.old.directory", "project"))
        .with("agents.old.workspace", "worktree")
        .start();
    let task = onit.at("old").run_in("c", "echo 1 >work; pwd");
    let folder = answer_of(&task).lines().next().expect("a folder");
    assert!(
        onit.operate("gc --dry-run")
            .contains("it has been in use within")
    );

    let _onit = (onit.terminate().without("agents"))
        .with("worker.worktree_idle_seconds", 0.05)
        .with_worktrees()
        .start();

    wait_until("the worktree to go", || !Path::new(folder).exists());
    assert_eq!(project.file_on(&project.onits_branch(), "work"), "1");
}
