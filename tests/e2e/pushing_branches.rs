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
    let (setup, project, origin) = pushing();
    (setup.with("worker.max_attempts", 1), project, origin)
}

#[test]
fn a_branch_with_work_on_it_is_pushed_before_the_outcome() {
    let (setup, project, origin) = project();
    let onit = setup.start();

    let idle = onit.run_in("c", "echo done");
    assert_eq!(origin.onits_branch(), "");
    let task = onit.run_in("c", "echo new >work; echo done");

    let branch = project.onits_branch();
    assert_eq!(answer_of(&idle), "done");
    assert_eq!(
        answer_of(&task),
        format!("done\n\nBranch: {branch}\nThe branch is pushed.")
    );
    let changes = json!({
        "base": origin.git("rev-parse main"), "head": origin.git(&format!("rev-parse {branch}")),
        "branch": branch, "files": ["work"], "pushed": true, "left_out": [],
        "start": origin.git("rev-parse main"),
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
fn a_refused_push_fails_the_task_with_the_rule_and_the_next_task_makes_up_for_it() {
    let (setup, _project, origin) = project();
    origin.write_script(
        "hooks/pre-receive",
        "echo Commits need a ticket >&2; exit 1",
    );
    let onit = setup
        .with("worker.git.publish", vec!["echo", "published"])
        .start();

    let task = onit.run_in("c", "echo new >work; echo done");

    let cause = failure_of(&task);
    assert!(
        cause.starts_with("The remote refused the push: Commits need a ticket"),
        "{cause}"
    );
    assert!(cause.contains("The worker's answer: done") && !cause.contains("published"));
    assert_eq!(changes_of(&task)["pushed"], false);
    fs::remove_file(origin.0.join("hooks/pre-receive")).expect("the hook");
    assert!(answer_of(&onit.run_in("c", "echo again")).ends_with("is pushed.\npublished"));
}

#[test]
fn a_file_that_the_remote_refuses_blocks_nothing_once_it_is_deleted() {
    let (setup, _project, origin) = project();
    let refuse = "read _ new _; ! git rev-list --objects $new | grep ' dump$'";
    origin.write_script("hooks/pre-receive", refuse);
    let onit = setup.start();

    let first = onit.run_in("c", "echo 1 >work; echo huge >dump; echo done");
    onit.run_in("c", "rm dump; echo done");

    assert!(failure_of(&first).contains("dump"));
    assert_eq!(
        origin.files_on(&origin.onits_branch()),
        ".gitignore readme work"
    );
}

#[test]
fn updates_go_on_while_a_push_hangs() {
    let (setup, _project, origin) = project();
    origin.write_script("hooks/pre-receive", HANG_ONCE);
    let onit = setup.with_updates_every_second().start();
    let id = onit.start_task("echo new >work; echo done");
    onit.wait_for_phase(&id, "delivering");
    let messages = || onit.inspect(&id)["messages"].as_array().map(Vec::len);

    let before = messages();

    wait_until("an update", || messages() > before);
    assert_eq!(onit.inspect(&id)["actor"]["phase"], "delivering");
}

#[test]
fn a_remote_that_is_down_delays_the_push_and_then_fails_it_with_the_patch() {
    let (setup, _project, origin) = project();
    let onit = setup.with("worker.outage_seconds", 3).start();
    let away = origin.0.with_extension("away");
    let leave = format!("echo new >work; mv {:?} {away:?}; echo done", origin.0);

    let failed = onit.run_in("c", &leave);

    assert!(failure_of(&failed).starts_with("The work could not be pushed"));
    assert_eq!(changes_of(&failed)["files"], json!(["work"]));
    assert_eq!(onit.runs(id_of(&failed)), 1);
}

#[test]
fn a_publish_that_is_killed_or_asks_for_it_runs_again() {
    for mishap in ["kill -TERM $$", "exit 75"] {
        let (setup, _project, _origin) = project();
        let script = format!("mkdir once 2>/dev/null && {mishap}; echo published");
        let onit = setup
            .with("worker.git.publish", vec!["sh", "-c", &script])
            .start();

        let task = onit.run_in("c", "echo new >work; echo done");

        assert!(answer_of(&task).ends_with("is pushed.\npublished"));
        assert_eq!(onit.runs(id_of(&task)), 1);
    }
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
fn a_failure_to_publish_fails_the_task_and_costs_no_answer() {
    let (setup, _project, _origin) = project();
    let publish = vec!["sh", "-c", "echo half; echo no-login >&2; exit 1"];
    let onit = setup.with("worker.git.publish", publish).start();

    let task = onit.run_in("c", "echo new >work; echo done");

    assert!(failure_of(&task).starts_with(
        "The work could not be published. The operator has the cause.\n\nThe worker's answer: done"
    ));
    assert!(onit.story_of(&task).contains("no-login"));
}
