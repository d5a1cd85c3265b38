//! A caller's command line, as a person or a CI job uses it.

use crate::support::*;

const TOKEN: &str = "alices-token-0000";

/// Runs `onit LINE --to URL`, in a folder below the test's.
fn remote(onit: &Onit, folder: &str, line: &str) -> Exit {
    let line = format!("export ONIT_TOKEN={TOKEN}; onit {line} --to {}", onit.url);
    onit.setup.shell(folder, &line)
}

fn for_alice() -> Setup {
    Setup::embedded().with("callers.alice", TOKEN)
}

fn serving_patches() -> (Onit, Repository) {
    let setup = for_alice().with_worktrees().with("worker.git.patch", true);
    let (project, _origin) = Repository::with_origin(&setup);
    project.commit("app/main", "old\n");
    (setup.start(), project.clone_as("mine"))
}

#[test]
fn a_patch_is_applied_from_any_subfolder_and_a_rerun_is_safe() {
    let (onit, mine) = serving_patches();
    let line = "send 'echo new >>readme; echo done' --apply --message-id job-1";

    let runs = [(); 2].map(|()| remote(&onit, "mine/app", line));

    assert!(
        runs.iter()
            .all(|it| it.code == Some(0) && it.stdout.starts_with("done\n\nBranch: ")),
        "{runs:?}"
    );
    assert!(runs[1].stderr.contains("has the patch already"), "{runs:?}");
    assert_eq!(mine.read("readme"), "original\nnew\n");
    assert_eq!(
        onit.admin("/admin/tasks").json()["tasks"]
            .as_array()
            .map(Vec::len),
        Some(1)
    );
}

#[test]
fn a_patch_that_does_not_fit_changes_nothing_and_can_be_saved() {
    let (onit, mine) = serving_patches();
    mine.write("readme", "my own\n");
    let id = remote(
        &onit,
        ".",
        "send 'echo new | tee readme app/main' --no-wait",
    )
    .stdout;

    let exit = remote(&onit, "mine", &format!("get {} --wait --apply", id.trim()));

    assert_eq!(
        (exit.code, mine.read("app/main").as_str()),
        (Some(1), "old\n")
    );
    assert!(
        exit.stderr.contains("readme") && exit.stderr.contains("--save ."),
        "{exit:?}"
    );
    remote(&onit, "mine", &format!("get {} --save .", id.trim()));
    assert!(mine.read("changes.patch").contains("+new"));
}

#[test]
fn a_patch_that_fails_halfway_is_undone() {
    let (onit, mine) = serving_patches();
    mine.write("app/mine", "untracked");

    let line = "send 'echo new >>readme; rm -r app; echo >app; echo >added; echo done' --apply";
    let exit = remote(&onit, "mine", line);

    assert!(exit.stderr.contains("nothing was changed"), "{exit:?}");
    assert_eq!(mine.git("status --porcelain"), "?? app/mine");
}

#[test]
fn a_patch_that_fits_twice_is_applied_once() {
    let (onit, mine) = serving_patches();
    let lines = |count| format!("yes | head -{count} >readme; echo done");
    remote(
        &onit,
        "mine",
        &format!("send '{}' --context c --apply", lines(9)),
    );

    let line = format!("send '{}' --context c --apply --message-id m", lines(10));
    let runs = [(); 2].map(|()| remote(&onit, "mine", &line));

    assert_eq!(mine.read("readme"), "y\n".repeat(10), "{runs:?}");
    assert!(runs[1].stderr.contains("has the patch already"), "{runs:?}");
}

#[test]
fn apply_fails_if_the_patch_is_too_large() {
    let (onit, _mine) = serving_patches();

    let exit = remote(
        &onit,
        "mine",
        "send 'seq 2000000 >numbers; echo done' --apply",
    );

    assert_eq!(exit.code, Some(1), "{exit:?}");
    assert!(exit.stderr.contains("the patch is missing"), "{exit:?}");
}

#[test]
fn apply_outside_a_checkout_is_refused_before_any_work() {
    let onit = for_alice().start();

    let exit = remote(&onit, ".", "send true --apply");

    assert!(exit.stderr.contains("needs a git checkout"), "{exit:?}");
    assert_eq!(onit.admin("/admin/tasks").json()["tasks"], json!([]));
}

#[test]
fn a_task_that_is_not_done_gives_status_5_and_its_caller_can_cancel_it() {
    let onit = for_alice()
        .with("admin.token", "the-operators-token")
        .start();
    let id = remote(&onit, ".", "send pause --no-wait --message-id m").stdout;
    let (id, end) = (id.trim(), &id.trim()[28..]);
    let turn = onit.paused_turn(id, 1);

    for line in [
        "send pause --message-id m --timeout 3",
        &format!("get {end}"),
        &format!("get {id} --timeout 0.1"),
    ] {
        let exit = remote(&onit, ".", line);
        assert_eq!((exit.code, exit.stdout.as_str()), (Some(5), ""), "{exit:?}");
        assert!(
            exit.stderr
                .contains(&format!("onit get {id} --wait --to {}", onit.url))
        );
    }

    assert_eq!(
        remote(&onit, ".", &format!("cancel {end}")).stdout,
        format!("Task {id} is canceled.\n")
    );
    turn.wait_until_gone();
    assert_eq!(remote(&onit, ".", &format!("get {id}")).code, Some(4));
}

#[test]
fn the_hint_to_answer_can_be_pasted_and_shows_no_token() {
    let (onit, mine) = serving_patches();

    let asked = remote(
        &onit,
        "mine",
        "send 'echo 1 >a; outcome ask_caller Which' --apply",
    );
    let hint = asked
        .stderr
        .lines()
        .find_map(|it| it.strip_prefix("To answer: "));
    let line = hint.expect("a hint").replace("...", "echo 2 >b; echo done");
    let answered = onit
        .setup
        .shell("mine", &format!("export ONIT_TOKEN={TOKEN}; {line}"));

    assert_eq!(answered.code, Some(0), "{answered:?}");
    assert_eq!(mine.read("a") + &mine.read("b"), "1\n2\n");
    let by_flag = remote(
        &onit,
        ".",
        &format!("send 'outcome ask_caller Which' --token {TOKEN}"),
    );
    assert!(by_flag.stderr.contains("--token TOKEN") && !by_flag.stderr.contains(TOKEN));
}

#[test]
fn with_a_config_file_the_caller_is_named_and_can_be_chosen() {
    let onit = for_alice().with("callers.bob", "bobs-token-000000").start();
    let run = |flags| {
        onit.setup.shell(
            ".",
            &format!("onit --config config.toml send 'echo $ONIT_CALLER' {flags}"),
        )
    };

    let (first, chosen) = (run(""), run("--as bob"));

    assert!(
        first.stderr.contains("Acting as the caller alice"),
        "{first:?}"
    );
    assert_eq!(
        (first.stdout.as_str(), chosen.stdout.as_str()),
        ("alice\n", "bob\n")
    );
    assert!(run("--as eve").stderr.contains("no such caller"));
}

#[test]
fn stdin_is_added_after_a_hyphen_and_otherwise_warned_of() {
    let onit = Setup::embedded().start();
    let run = |words| {
        onit.setup.shell(
            ".",
            &format!("echo 'echo piped' | onit send {words} --to {}", onit.url),
        )
    };

    let (added, ignored) = (run("'echo typed' -"), run("'echo typed'"));

    assert_eq!(
        (added.stdout.as_str(), ignored.stdout.as_str()),
        ("piped\n", "typed\n")
    );
    assert!(ignored.stderr.contains("stdin was not sent") && !added.stderr.contains("stdin"));
}

#[test]
fn the_operator_names_a_task_by_a_unique_start_or_end_of_its_id() {
    let onit = Setup::embedded().start();
    for id in ["build-one", "build-two"] {
        let mut event = embedded_event("created", "m1", "pause");
        event["data"]["task_id"] = id.into();
        onit.webhook(event).send().result();
    }
    let run = |line| {
        onit.setup
            .shell(".", &format!("onit --config config.toml {line}"))
    };

    assert!(run("cancel build").stderr.contains("build-one, build-two"));
    assert!(run("cancel two").stderr.contains("needs 4 characters"));
    assert_eq!(run("cancel d-two").stdout, "Task build-two is canceled.\n");
    assert!(run("tasks build-o").stdout.contains("build-one"));
    assert!(run("tasks none").stderr.contains("no such task"));
}

#[test]
fn commands_find_the_gateway_and_its_tokens_from_a_subfolder() {
    let setup = Setup::embedded().with_env("ONIT_SERVER__PUBLIC_URL", "https://agents.example");
    let server = setup.run(&["serve", "--port", "0", "--", "cat"]);
    wait_until("onit to start", || server.stdout().contains("Admin:"));

    let exit = setup.shell(".", "mkdir -p a/b; cd a/b; onit send hello && onit tasks");

    assert!(
        exit.stdout.starts_with("hello\n") && exit.stdout.contains("completed"),
        "{exit:?}"
    );
}

#[test]
fn a_slip_gets_a_suggestion_that_works() {
    let setup = Setup::embedded();
    for (line, advice) in [
        ("onit task", "onit tasks"),
        ("onit serve claude", "onit serve --worker claude"),
        ("onit claude", "onit serve --worker claude"),
        ("onit serve wc", "onit serve -- wc"),
        ("onit serve --threads 3", "config file"),
        ("onit send fix the build", r#"onit send "fix the build""#),
        ("onit fix the build", "onit send"),
        ("onit --worker claude tasks", "go after `serve`"),
        ("touch onit.toml; onit serve", "--config onit.toml"),
        (
            "onit doctor --port 0 -- /missing/claude",
            "onit serve --worker claude",
        ),
        (
            "onit serve --port 0 --model big -- cat",
            "worker.model is for agents",
        ),
    ] {
        let exit = setup.shell(".", line);
        assert!(
            exit.stderr.contains(advice) && !exit.stderr.contains("as a value"),
            "{line}: {exit:?}"
        );
        assert_ne!(exit.code, Some(0));
    }
}
