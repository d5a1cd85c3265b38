//! `worker.git.push` and `publish`.

use std::fs;

use crate::support::*;

const RECIPE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/open-pr.sh");
/// For the origin's hook: the first push hangs.
const HANG_ONCE: &str =
    "mkdir ../pushing 2>/dev/null || exit 0; while [ -d ../pushing ]; do sleep 0.1; done";
/// It has the two commands that the recipe uses.
const STAND_IN_GH: &str = r#"cd "$HOME"; case $2 in
list) cat url 2>/dev/null || true ;;
create) printf '%s\n' "$@" >>created; cat >>created; echo https://github.example/pull/1 | tee url ;;
esac"#;

fn project() -> (Setup, Repository, Repository) {
    let setup = Setup::embedded().with_worktrees();
    let (project, origin) = Repository::with_origin(&setup);
    let setup = setup
        .with("worker.git.patch", true)
        .with("worker.max_attempts", 1);
    (setup.with("worker.git.push", "origin"), project, origin)
}

#[test]
fn a_branch_with_work_on_it_is_pushed_before_the_outcome() {
    let (setup, project, origin) = project();
    let onit = setup.start();

    let idle = onit.run_in("c", "echo done");
    assert_eq!(origin.onits_branch(), "");
    let task = onit.run_in("c", "echo new >work; echo done");

    let branch = project.onits_branch();
    assert_eq!(answer_of(&idle), format!("done\n\nBranch: {branch}"));
    assert_eq!(
        answer_of(&task),
        format!("done\n\nBranch: {branch}\nThe branch is pushed.")
    );
    let changes = json!({
        "base": origin.git("rev-parse main"), "head": origin.git(&format!("rev-parse {branch}")),
        "branch": branch, "files": ["work"], "pushed": true,
    });
    assert_eq!(*changes_of(&task), changes);
}

#[test]
fn a_push_that_a_crash_cuts_off_is_repeated_and_the_turn_is_not() {
    let (setup, _project, origin) = project();
    origin.write_script("hooks/pre-receive", HANG_ONCE);
    let onit = setup.start();
    let id = onit.start_task("echo new >work; echo done");
    wait_until("the push", || onit.folder().join("pushing").exists());

    let onit = onit.kill().start();

    assert_eq!(onit.answer_to(&id).matches("pushed").count(), 1);
    assert_eq!(
        origin.git(&format!("rev-list --count main..{}", origin.onits_branch())),
        "1"
    );
    assert_eq!(onit.runs(&id), 1);
}

#[test]
fn a_shutdown_gives_up_a_push_that_hangs_and_the_next_onit_finishes_it() {
    let (setup, _project, origin) = project();
    origin.write_script("hooks/pre-receive", HANG_ONCE);
    let onit = setup.with("shutdown.grace_seconds", 0).start();
    let id = onit.start_task("echo new >work; outcome complete done");
    wait_until("the push", || onit.folder().join("pushing").exists());

    let onit = onit.terminate().start();

    assert!(onit.answer_to(&id).ends_with("The branch is pushed."));
}

#[test]
fn a_cancel_ends_a_push_and_nothing_is_published() {
    let (setup, project, origin) = project();
    origin.write_script("hooks/pre-receive", HANG_ONCE);
    let onit = setup
        .with("worker.git.publish", vec!["touch", "published"])
        .start();
    let id = onit.start_task("echo new >work; echo done");
    wait_until("the push", || onit.folder().join("pushing").exists());

    onit.call("CancelTask", json!({ "id": id }));

    onit.wait_until_idle();
    assert_eq!(project.file_on(&project.onits_branch(), "work"), "new");
    assert_eq!(origin.onits_branch(), "");
    assert!(!onit.folder().join("published").exists());
}

#[test]
fn a_refused_push_is_owned_up_to_and_the_next_task_makes_up_for_it() {
    let (setup, _project, origin) = project();
    origin.write_script("hooks/pre-receive", "echo a-private-reason >&2; exit 1");
    let onit = setup
        .with("worker.git.publish", vec!["echo", "published"])
        .start();

    let task = onit.run_in("c", "echo new >work; echo done");

    assert!(answer_of(&task).ends_with("not pushed: the push failed. The operator has the cause."));
    assert_eq!(changes_of(&task)["pushed"], false);
    assert!(!task.to_string().contains("a-private-reason"));
    assert!(onit.story_of(&task).contains("a-private-reason"));
    fs::remove_file(origin.0.join("hooks/pre-receive")).expect("the hook");
    assert!(answer_of(&onit.run_in("c", "echo again")).ends_with("is pushed.\npublished"));
}

#[test]
fn someone_elses_commit_on_the_branch_is_never_overwritten() {
    let (setup, _project, origin) = project();
    let onit = setup.start();
    onit.run_in("c", "echo 1 >work; echo done");
    let (reviewer, branch) = (origin.clone_as("reviewer"), origin.onits_branch());
    reviewer.git(&format!("switch {branch}"));
    reviewer.commit("work", "reviewed");
    reviewer.git("push");

    let task = onit.run_in("c", "echo 2 >work; echo done");

    assert!(answer_of(&task).ends_with("the remote's branch has commits that it lacks."));
    assert_eq!(origin.file_on(&branch, "work"), "reviewed");
}

#[test]
fn neither_another_branch_nor_a_copied_file_is_pushed() {
    let (setup, project, origin) = project();
    project.write(".env", "KEY=1");
    let onit = setup.with("worker.git.copy", vec![".env"]).start();
    let before = origin.git("for-each-ref");
    let commit = "git -c user.name=A -c user.email=a@localhost commit -qm Mine";

    let switched = onit.run_in(
        "a",
        &format!("git switch -qc release; echo >new; git add new; {commit}; echo done"),
    );
    let leaky = onit.run_in(
        "b",
        &format!("git add -f .env; {commit}; echo >new; echo done"),
    );

    assert!(answer_of(&switched).ends_with("the worker left its own branch."));
    assert!(answer_of(&leaky).ends_with("must stay on this machine."));
    assert_eq!(changes_of(&leaky)["files"], json!(["new"]));
    assert_eq!(origin.git("for-each-ref"), before);
}

#[test]
fn the_recipe_opens_one_pull_request_for_a_conversation() {
    let (setup, project, _origin) = project();
    Repository(setup.folder.join("bin")).write_script("gh", STAND_IN_GH);
    let path = format!("{}:{}", setup.folder.join("bin").display(), env!("PATH"));
    let onit = (setup.with_env("PATH", &path))
        .with("worker.git.base", "origin/main")
        .with("worker.git.publish", vec!["sh", RECIPE, "team/app"])
        .start();

    let asked = onit.run_in("c", "--fix $(it)\necho 1 >work; outcome ask_caller Which");
    assert!(status_text(&asked).ends_with("The branch is pushed."));
    let id = asked["id"].as_str().expect("a task");
    onit.say(id, "echo 2 >work; echo Fixed.");
    let (first, second) = (
        onit.answer_to(id),
        onit.run_in("c", "echo 3 >work; echo done"),
    );

    let link = "\nPull request: https://github.example/pull/1";
    assert!(first.ends_with(link) && answer_of(&second).ends_with(link));
    let created = onit.folder().read("created").replace('\n', " ");
    let branch = project.onits_branch();
    assert_eq!(
        created,
        format!(
            "pr create --repo team/app --head {branch} --base main --title=--fix $(it) --body-file - Fixed."
        )
    );
}

#[test]
fn a_failure_to_publish_costs_no_answer() {
    let (setup, _project, _origin) = project();
    let publish = vec!["sh", "-c", "echo half; echo no-login >&2; exit 1"];
    let onit = setup.with("worker.git.publish", publish).start();

    let task = onit.run_in("c", "echo new >work; echo done");

    assert!(
        answer_of(&task).ends_with("is pushed.\nPublishing it failed. The operator has the cause.")
    );
    assert!(onit.story_of(&task).contains("no-login"));
}
