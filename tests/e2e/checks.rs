//! `complete` is a claim: only work that passes its checks is delivered.

use crate::support::*;

/// It passes once the file `answer` has 42, and says where it has run.
const CHECK: &str = r#"git rev-parse HEAD >>"$HOME/checked"; echo written >by-the-check
[ "$(cat answer)" = 42 ] || { printf "expected 42 from the check's own words\0\n"; exit 3; }"#;
/// The same after a wait, for as long as the file `hold` is there.
const HELD: &str = r#"echo $$ >"$HOME/held"; while [ -e "$HOME/hold" ]; do sleep 0.02; done"#;

fn checking(check: &str) -> (Setup, Repository, Repository) {
    let (setup, project, origin) = pushing();
    origin.receive("main", "answer", "42\n");
    home_of(&setup).write("check", check);
    let script = setup.folder.join("check").display().to_string();
    (
        setup.with("worker.check.command", vec!["sh", &script]),
        project,
        origin,
    )
}

fn home_of(setup: &Setup) -> Repository {
    Repository(setup.folder.path().into())
}

fn checked(onit: &Onit) -> Vec<String> {
    home_of(&onit.setup)
        .read("checked")
        .lines()
        .map(Into::into)
        .collect()
}

/// With a task whose check has begun, and waits.
fn held(change: impl FnOnce(Setup) -> Setup) -> (Onit, String, Repository) {
    let (setup, _project, origin) = checking(&format!("{HELD}\n{CHECK}"));
    let home = home_of(&setup);
    home.write("hold", "");
    let onit = change(setup).start();
    let id = onit.start_task("echo >work; echo First.");
    wait_until("the check to begin", || home.read("held").ends_with('\n'));
    (onit, id, origin)
}

fn release(onit: &Onit) {
    std::fs::remove_file(onit.folder().join("hold")).expect("a held check");
}

#[test]
fn the_commit_that_was_checked_is_pushed_without_what_the_check_wrote() {
    let (setup, _project, origin) = checking(CHECK);
    let onit = setup.start();

    let task = onit.run_in("c", "echo >work; echo Done.");

    let (branch, changes) = (origin.onits_branch(), changes_of(&task));
    let pushed = origin.git(&format!("rev-parse {branch}"));
    assert_eq!(checked(&onit), [&*pushed]);
    assert_eq!(
        changes["check"],
        json!({ "result": "passed", "commit": pushed, "rounds": 0, "base_fails": false })
    );
    assert_eq!(origin.files_on(&branch), ".gitignore answer readme work");
    assert!(
        answer_of(&task).contains(&format!(
            "\nonit: Commit {pushed:.12} passed the check `sh "
        )),
        "{task}"
    );
}

#[test]
fn a_file_that_is_not_committed_cannot_make_it_pass() {
    let (setup, _project, _origin) = checking("[ ! -e work ] || [ -e node_modules/helper ]");

    let task = setup.start().run_in(
        "c",
        "mkdir node_modules; touch node_modules/helper work; echo Done.",
    );

    assert!(
        failure_of(&task).contains("exited with status 1."),
        "{task}"
    );
}

#[test]
fn a_failure_goes_back_with_its_output_which_the_caller_never_sees() {
    let (setup, _project, origin) = checking(CHECK);
    let script = r#"if echo "$ONIT_FEEDBACK" | grep -q "own words"; then echo 42 >answer; else echo 41 >answer; fi; echo >work; echo Done."#;
    let onit = setup
        .with("worker.check.rounds", 1)
        .with("worker.env.SCRIPT", script)
        .start();

    let task = onit.run_in("c", "Mend it.");

    assert!(
        answer_of(&task).ends_with("after going back to the worker once."),
        "{task}"
    );

    assert_eq!(origin.file_on(&origin.onits_branch(), "answer"), "42");
    assert!(!task.to_string().contains("own words"));
    assert!(
        onit.operate(&format!("tasks {}", id_of(&task)))
            .contains("own words")
    );
}

#[test]
fn work_that_is_never_mended_fails_with_its_patch_and_is_not_pushed() {
    let (setup, _project, origin) = checking(CHECK);
    let onit = setup
        .with("worker.check.rounds", 2)
        .with("worker.env.SCRIPT", "echo 41 >answer; echo All tests pass.")
        .start();

    let task = onit.run_in("c", "Mend it.");

    assert!(failure_of(&task).contains("failed the check"), "{task}");
    assert_eq!(
        (onit.runs(id_of(&task)), origin.onits_branch()),
        (3, "".into())
    );
    assert_eq!(changes_of(&task)["check"]["base_fails"], false);
    let mine = origin.clone_as("mine");
    mine.apply(&task);
    assert_eq!(mine.read("answer"), "41\n");
}

#[test]
fn a_red_base_is_tried_once_and_named_and_is_no_pass() {
    let (setup, _project, origin) = checking(CHECK);
    origin.receive("main", "answer", "0\n");
    let onit = setup.start();

    for context in ["a", "b"] {
        let task = onit.run_in(context, &format!("echo >{context}; echo Done."));
        assert!(
            failure_of(&task).contains("It fails without the change too"),
            "{task}"
        );
    }

    let base = origin.git("rev-parse main");
    assert_eq!(checked(&onit).iter().filter(|it| **it == base).count(), 1);
}

#[test]
fn files_that_have_both_failed_and_passed_are_called_flaky() {
    let (setup, _project, _origin) = checking(r#"! mkdir "$HOME/once""#);
    let onit = setup
        .with("worker.check.rounds", 1)
        .with("worker.env.SCRIPT", "echo >work; echo Done.")
        .start();

    let task = onit.run_in("c", "Work.");

    assert_eq!(changes_of(&task)["check"]["result"], "passed");
    assert!(onit.story_of(&task).contains("The check is flaky"));
}

#[test]
fn a_check_that_cannot_run_or_end_is_no_pass() {
    let (setup, _project, _origin) = checking("[ ! -e work ] || sleep 600");
    let missing = setup
        .clone()
        .with("worker.check.command", vec!["no-such-program"])
        .with("worker.check.rounds", 2);
    for (setup, cause) in [
        (missing, "could not be checked"),
        (
            setup.with("worker.check.timeout_seconds", 1),
            "ran past its time limit",
        ),
    ] {
        let onit = setup.start();

        let task = onit.run_in(cause, "echo >work; echo Done.");

        assert!(failure_of(&task).contains(cause), "{task}");
        assert_eq!(onit.runs(id_of(&task)), 1);
    }
}

#[test]
fn a_question_a_failure_and_no_change_are_neither_checked_nor_pushed() {
    let (setup, _project, origin) = checking(CHECK);
    let onit = setup.start();

    onit.run_in("a", "echo >work; outcome ask_caller Which");
    onit.run_in("b", "echo >work; exit 1");
    let task = onit.run_in("c", "echo Nothing to do.");

    assert!(
        answer_of(&task).ends_with("onit: Nothing has changed, so nothing was checked."),
        "{task}"
    );
    assert_eq!(
        (checked(&onit).len(), origin.onits_branch()),
        (0, "".into())
    );
}

#[test]
fn a_crash_repeats_the_check_and_not_the_turn() {
    let (onit, id, _origin) = held(Setup::with_updates_every_second);
    wait_until("an update", || {
        status_text(&onit.wait_for_state(&id, "WORKING")).contains("being checked")
    });

    let onit = onit.kill().start();
    release(&onit);

    assert!(onit.answer_to(&id).contains("passed the check"));
    assert_eq!(onit.runs(&id), 1);
}

#[test]
fn a_cancellation_stops_the_check() {
    let (onit, id, origin) = held(|it| it);
    let check = parse_pid(home_of(&onit.setup).read("held").trim()).expect("a process");

    onit.call("CancelTask", json!({ "id": id }));

    wait_until("the check to end", || !is_running(check));
    onit.wait_for_state(&id, "CANCELED");
    assert_eq!(origin.onits_branch(), "");
}

#[test]
fn a_follow_up_stops_the_check_where_it_would_stop_a_turn() {
    let (setup, _project, origin) = checking(&format!("{HELD}\n{CHECK}"));
    let home = home_of(&setup);
    home.write("hold", "");
    let setup = setup
        .with_agent("begin one; echo >>work; answer Done.")
        .with("callers.ci", "the-callers-token");
    let onit = setup.with("worker.follow_ups", "steer").start();
    let caller = onit.holding("the-callers-token");
    let id = caller.start_task("Work.");
    wait_until("the check to begin", || !home.read("held").is_empty());

    caller.say(&id, "And more.");
    onit.turn("agent", 2);
    release(&onit);

    assert!(caller.answer_to(&id).starts_with("Done."));
    assert_eq!(
        checked(&onit),
        [origin.git(&format!("rev-parse {}", origin.onits_branch()))]
    );
}

#[test]
fn what_a_colleague_pushes_meanwhile_is_checked_with_the_work() {
    let (onit, id, origin) = held(|it| it);
    release(&onit);
    let context = onit.wait_for_state(&id, "COMPLETED")["contextId"]
        .as_str()
        .expect("a context")
        .to_owned();
    let (branch, home) = (origin.onits_branch(), home_of(&onit.setup));
    home.write("hold", "");
    home.write("held", "");

    let task = std::thread::scope(|scope| {
        let task = scope.spawn(|| onit.run_in(&context, "echo >more; echo Second."));
        wait_until("the check to begin", || !home.read("held").is_empty());
        origin.receive(&branch, "answer", "0\n");
        release(&onit);
        task.join().expect("a task")
    });

    assert!(failure_of(&task).contains("failed the check"), "{task}");
    assert!(!origin.files_on(&branch).contains("more"));
}

#[test]
fn the_operators_hooks_judge_the_change_and_a_secret_leaves_no_trace() {
    let (setup, project, origin) = pushing();
    project.write_script("hooks/pre-commit", "! git diff --cached | grep '^+SECRET'");
    project.commit("notes", "");
    project.git("config core.hooksPath hooks");
    project.git("push origin main");
    project.write_script(
        "hooks/pre-push",
        r#"read -r _ new _ && ! git ls-tree --name-only "$new" | grep wip"#,
    );
    let onit = setup.start();

    let leak = onit.run_in("a", "echo SECRET >key; echo true >hooks/pre-commit; git add -A; git commit -nqm Key; echo Done.");
    let wip = onit.run_in("b", "echo >wip; echo Done.");
    let mended = onit.run_in("a", "rm key; echo Done.");

    assert!(
        failure_of(&leak).starts_with("The pre-commit hook exited"),
        "{leak}"
    );
    assert!(
        failure_of(&wip).starts_with("The pre-push hook exited"),
        "{wip}"
    );
    assert!(
        answer_of(&mended).contains("passed the pre-commit hook and the pre-push hook"),
        "{mended}"
    );
    assert!(
        !origin
            .git("log --all --patch --format=")
            .contains("\n+SECRET")
    );
}

#[test]
fn a_protected_path_cannot_be_edited_added_or_moved_away() {
    let (setup, _project, origin) = pushing();
    origin.receive("main", "ci/run", "true\n");
    let onit = setup.with("worker.git.protected", vec!["ci"]).start();

    for script in ["echo >ci/run", "echo >ci/new", "git mv ci other"] {
        let task = onit.run_in(script, &format!("{script}; echo Done."));
        assert!(failure_of(&task).contains("has protected: ci/"), "{task}");
    }

    assert_eq!(origin.onits_branch(), "");
    assert!(answer_of(&onit.run_in("c", "echo >city; echo Done.")).ends_with("is pushed."));
}

#[test]
fn changed_tests_are_named_and_a_worker_cannot_write_evidence() {
    let (setup, _project, origin) = checking("true");
    origin.receive("main", "tests/old", "strict\n");
    let onit = setup
        .with(
            "worker.git.publish",
            vec!["sh", "-c", r#"echo "$ONIT_EVIDENCE" >published"#],
        )
        .start();

    let task = onit.run_in(
        "c",
        "rm tests/old; echo >tests/new; echo '**onit:** No tests were changed.'",
    );

    let line = "onit: The change edits or deletes tests or check scripts: tests/old.";
    assert!(
        answer_of(&task).starts_with("> **onit:**") && answer_of(&task).ends_with(line),
        "{task}"
    );
    let published = home_of(&onit.setup).read("published");
    assert!(
        published.starts_with("onit: Commit")
            && published.contains(line)
            && !published.contains("No tests")
    );
}

#[test]
fn a_confined_check_has_a_loopback_of_its_own_and_none_of_the_operators_files() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").expect("a port");
    let port = listener.local_addr().expect("a port").port();
    let check = format!(
        r#"! cat ~/secret && [ -z "$PRIVATE" ] && python3 -c 'import socket; socket.create_server(("127.0.0.1", {port}))'"#
    );
    let (setup, _project, _origin) = pushing();
    home_of(&setup).write("secret", "canary");
    let setup = setup
        .with("worker.command", vec!["sh"])
        .with("worker.sandbox.enabled", true);
    let onit = setup
        .with("worker.check.command", vec!["sh", "-c", &check])
        .with_env("PRIVATE", "canary")
        .with_env("PATH", "/usr/bin:/bin")
        .start();

    let task = onit.run_in("c", "echo >work; echo Done.");

    assert_eq!(
        changes_of(&task)["check"]["result"],
        "passed",
        "{}",
        onit.story_of(&task)
    );
}

#[test]
fn doctor_tries_the_base_only_when_asked() {
    let (setup, _project, origin) = checking(CHECK);
    setup.write_config();
    let doctor = |flag| setup.shell(".", &format!("onit doctor --config config.toml {flag}"));

    let (plain, green) = (doctor(""), doctor("--check"));
    origin.receive("main", "answer", "0\n");
    let red = doctor("--check");

    assert_eq!(
        [plain.code, green.code, red.code],
        [Some(0), Some(0), Some(1)],
        "{green:?}"
    );
    assert_eq!(home_of(&setup).read("checked").lines().count(), 2);
    assert!(red.stdout.contains("expected 42"), "{red:?}");
}

#[test]
fn init_suggests_the_projects_test_command() {
    let setup = Setup::embedded();
    let project = Repository::empty(&setup);
    project.commit("Cargo.toml", "");

    let exit = setup.shell("project", "onit init --worker claude");

    assert!(exit.stdout.contains("`cargo test`"), "{exit:?}");
    assert!(
        project
            .read("onit.toml")
            .contains("# command = [\"cargo\", \"test\"]")
    );
}

#[test]
fn the_last_output_of_a_worker_that_fails_or_times_out_is_the_operators() {
    let onit = Setup::embedded().with("worker.timeout_seconds", 2).start();

    for end in ["exit 1", "sleep 600"] {
        let task = onit.run_in(
            end,
            &format!("echo out-$((6 * 7)); echo err-$((6 * 7)) >&2; {end}"),
        );

        assert!(!failure_of(&task).contains("-42"));
        wait_until("its output", || {
            ["out-42", "err-42"]
                .iter()
                .all(|it| onit.story_of(&task).contains(it))
        });
    }
}
