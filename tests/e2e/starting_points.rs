//! Where a conversation starts: `--from`, `--branch` and `--apply`.

use crate::support::*;

fn send(onit: &Onit, folder: &str, line: &str) -> Exit {
    onit.setup
        .shell(folder, &format!("onit send {line} --to {}", onit.url))
}

#[test]
fn a_conversation_starts_from_a_branch_tag_commit_or_pull_request() {
    let (setup, project, origin) = pushing();
    origin.git("branch feature");
    origin.receive("feature", "readme", "feature");
    let commit = origin.git("rev-parse feature");
    origin.git("tag v1 feature");
    origin.git("update-ref refs/pull/7/head feature");
    project.git("switch -c local");
    project.commit("readme", "local");
    let onit = setup.start();

    for from in [
        "feature",
        "origin/feature",
        "v1",
        &commit,
        &commit[..10],
        "refs/pull/7/head",
        "local",
    ] {
        let task = onit.run_with(from, "cat readme", json!({ "onit.from": from }));

        assert_eq!(
            answer_of(&task),
            if from == "local" { from } else { "feature" }
        );
    }
}

#[test]
fn a_start_that_cannot_be_had_is_refused_before_any_work() {
    let (setup, project, _origin) = pushing();
    let onit = setup.without("worker.git.push").start();
    let other = onit.run_in("other", "echo unpushed >work; echo done");
    let head = changes_of(&other)["head"].as_str().expect("a commit");

    for from in [
        "missing",
        "--upload-pack=x",
        "main~1",
        head,
        &project.onits_branch(),
    ] {
        let task = onit.run_with(from, "cat work", json!({ "onit.from": from }));

        assert!(failure_of(&task).contains("to start from"), "{task}");
        assert_eq!(onit.runs(id_of(&task)), 0);
    }
    let peek = onit.run_in("peek", &format!("git cat-file -t {head} || echo unknown"));
    assert_eq!(answer_of(&peek), "unknown");
}

#[test]
fn a_task_pushes_to_a_branch_of_its_choice_only_if_the_operator_allows_it() {
    let (setup, _project, origin) = pushing();
    origin.git("branch feature/a");
    let onit = setup.with("worker.git.branches", vec!["feature/*"]).start();

    let allowed = send(
        &onit,
        ".",
        "'git branch --show-current | tee work' --branch feature/a",
    );
    let refused = send(&onit, ".", "'echo >work; echo done' --branch main");

    assert!(
        allowed
            .stdout
            .starts_with("feature/a\n\nBranch: feature/a\n"),
        "{allowed:?}"
    );
    assert_eq!(origin.file_on("feature/a", "work"), "feature/a");
    assert!(
        refused.stderr.contains("worker.git.branches"),
        "{refused:?}"
    );
    assert_eq!(origin.files_on("main"), ".gitignore readme");
}

#[test]
fn apply_starts_from_the_commit_that_a_job_has_checked_out() {
    let (setup, _project, origin) = pushing();
    origin.git("branch feature");
    origin.receive("feature", "readme", "broken\n");
    let (job, onit) = (origin.clone_as("job"), setup.start());
    job.git("switch --detach origin/feature");

    let exit = send(
        &onit,
        "job",
        "'sed -i s/broken/mended/ readme; echo done' --apply",
    );

    assert_eq!(job.read("readme"), "mended\n", "{exit:?}");
    assert!(exit.stderr.contains("Context: ") && exit.stderr.contains("The work started from"));
}

#[test]
fn from_head_sends_the_callers_commits_and_setup_sees_none_of_them() {
    let (setup, _project, origin) = pushing();
    let setup = setup.with(
        "worker.git.setup",
        vec!["sh", "-c", "cat readme >$HOME/seen"],
    );
    let (mine, onit) = (origin.clone_as("mine"), setup.start());
    mine.commit("readme", "unpushed\n");

    let exit = send(
        &onit,
        "mine",
        "'echo more >>readme; echo done' --from HEAD --apply",
    );

    assert_eq!(mine.read("readme"), "unpushed\nmore\n", "{exit:?}");
    assert_eq!(onit.folder().read("seen"), "original\n");
}

#[test]
fn apply_refuses_a_checkout_of_another_repository_before_any_work() {
    let (setup, _project, _origin) = pushing();
    let onit = setup.start();
    onit.setup.shell(".", "git init -q other");
    Repository(onit.folder().join("other")).commit("unrelated", "");

    let exit = send(&onit, "other", "'touch $HOME/ran' --apply");

    assert!(exit.stderr.contains("no commit in common"), "{exit:?}");
    assert!(!onit.folder().join("ran").exists());
}

#[test]
fn apply_merges_with_what_the_caller_has_changed_nearby() {
    let (setup, _project, origin) = pushing();
    origin.receive("main", "list", "1\n2\n3\n4\n");
    let (mine, onit) = (origin.clone_as("mine"), setup.start());
    mine.commit("list", "one\n2\n3\n4\n");

    let exit = send(&onit, "mine", "'sed -i s/3/three/ list; echo done' --apply");

    assert_eq!(mine.read("list"), "one\n2\nthree\n4\n", "{exit:?}");
    assert_eq!(mine.git("status --porcelain"), "M list");
}

#[test]
fn with_what_init_writes_two_callers_with_the_same_bug_each_get_the_fix() {
    let setup = Setup::embedded();
    let (project, origin) = Repository::with_origin(&setup);
    setup.shell(
        "project",
        "onit init --worker claude && mv onit.toml ../written.toml",
    );
    let written: toml::Table = setup.folder.read("written.toml").parse().expect("a config");
    let onit = (setup.with("worker.directory", "project"))
        .with("worker.workspace", written["worker"]["workspace"].clone())
        .with("worker.git", written["worker"]["git"].clone())
        .start();

    for name in ["first", "second"] {
        let mine = origin.clone_as(name);
        send(&onit, name, "'echo fixed >readme; echo done' --apply");
        assert_eq!(mine.read("readme"), "fixed\n");
    }
    assert_eq!(project.git("status --porcelain"), "");
}
