//! Turns that outlive onit.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::support::*;

fn setup() -> Setup {
    Setup::embedded()
        .with_turns_that_outlive_onit()
        .with("worker.max_attempts", 1)
}

#[test]
fn a_turn_goes_on_through_a_kill_and_a_sigterm_and_spends_no_attempt() {
    // A shutdown that waited for the turn would fail the test.
    let onit = setup().with("shutdown.grace_seconds", 3600).start();
    let id = onit.start_task("leave_descendants; pause; echo done");
    let turn = onit.paused_turn(&id, 1);

    let onit = onit.kill().start().terminate().start();

    assert!(turn.pids().into_iter().all(is_running));
    turn.resume();
    assert_eq!(onit.answer_to(&id), "done");
    assert_eq!(onit.runs(&id), 1);
    turn.wait_until_gone();
    let events = onit.events(&id);
    assert!(events.contains(&"attached".into()), "{events:?}");
    assert!(!events.contains(&"interrupted".into()), "{events:?}");
}

#[test]
fn the_end_of_the_grace_period_stops_no_turn_that_is_left() {
    let onit = setup().with("shutdown.grace_seconds", 0).start();
    let id = onit.start_task("pause; echo done");
    let turn = onit.paused_turn(&id, 1);

    let onit = onit.terminate().start().terminate().start();

    assert!(turn.is_running());
    turn.resume();
    assert_eq!((onit.answer_to(&id), onit.runs(&id)), ("done".into(), 1));
}

#[test]
fn a_turn_goes_on_when_the_binary_is_replaced() {
    let setup = setup();
    let installed = setup.folder.join("onit");
    let install = || {
        let staged = setup.folder.join("onit.new");
        // A file that this process has open for writing could not be run.
        let mut copy = std::process::Command::new("cp");
        let copied = copy.arg(env!("CARGO_BIN_EXE_onit")).arg(&staged).status();
        assert!(copied.expect("cp").success());
        fs::rename(staged, &installed).expect("a binary");
    };
    install();
    let from_there = setup.clone().under(&["sh", "-c", r#"exec ./onit "$@""#]);
    let onit = from_there.start();
    let id = onit.start_task("pause; outcome complete done");
    let turn = onit.paused_turn(&id, 1);

    install();
    let onit = onit.terminate().start();

    turn.resume();
    assert_eq!(onit.answer_to(&id), "done");
    assert_eq!(onit.answer_to(&onit.start_task("echo next")), "next");
}

#[test]
fn a_turn_that_ends_while_onit_is_away_keeps_its_result() {
    let onit = setup().start();
    let id = onit.start_task("pause; echo done");
    let turn = onit.paused_turn(&id, 1);
    let (host, setup) = (turn.host(), onit.kill());

    turn.resume();
    turn.wait_until_gone();

    let onit = setup.start();
    assert_eq!(onit.answer_to(&id), "done");
    wait_until("the host to exit", || !is_running(host));
}

#[test]
fn a_call_to_a_turn_route_waits_through_onits_absence() {
    let onit = setup().start();
    let id = onit.start_task(
        r#"pause; touch "$run/calling"; outcome complete named; touch "$run/answered""#,
    );
    let turn = onit.paused_turn(&id, 1);
    let setup = onit.kill();

    turn.resume();
    turn.wait_for_file("calling");

    let onit = setup.start();
    assert_eq!(onit.answer_to(&id), "named");
    turn.wait_for_file("answered");
}

#[test]
fn a_turn_that_is_found_again_still_holds_its_slot() {
    let onit = setup().with("worker.max_concurrent", 1).start();
    let first = onit.start_task("pause; echo done");
    let turn = onit.paused_turn(&first, 1);

    let onit = onit.kill().start();
    let second = onit.start_task("echo done");

    onit.wait_for_phase(&second, "queued");
    assert_eq!(onit.runs(&second), 0);
    turn.resume();
    assert_eq!(onit.answer_to(&second), "done");
}

#[test]
fn ctrl_c_stops_a_turn_which_the_next_onit_resumes() {
    let onit = setup().with("shutdown.grace_seconds", 0).start();
    let id = onit.start_task("leave_descendants; pause; echo done");
    let turn = onit.paused_turn(&id, 1);

    send_signal(onit.pid(), Signal::INT);
    let setup = onit.wait_for_clean_exit();

    assert!(!turn.is_running());
    let onit = setup.start();
    onit.paused_turn(&id, 2).resume();
    assert_eq!(onit.answer_to(&id), "done");
}

#[test]
fn a_turn_stops_itself_when_its_lease_runs_out_and_is_then_run_again() {
    let onit = Setup::embedded().with("worker.reattach_seconds", 3).start();
    let id = onit.start_task("leave_descendants; pause; echo done");
    let turn = onit.paused_turn(&id, 1);
    let host = turn.host();

    let setup = onit.kill();

    turn.wait_until_gone();
    wait_until("the host to exit", || !is_running(host));
    let onit = setup.with_turns_that_outlive_onit().start();
    let rerun = onit.paused_turn(&id, 2);
    assert_eq!(rerun.env("ONIT_ATTEMPT").as_deref(), Some("2"));
    rerun.resume();
    assert_eq!(onit.answer_to(&id), "done");
}

#[test]
fn the_lease_runs_out_beside_an_onit_that_is_frozen() {
    let onit = Setup::embedded().with("worker.reattach_seconds", 3).start();
    let id = onit.start_task(r#"[ "$ONIT_ATTEMPT" = 1 ] && pause; echo done"#);
    let turn = onit.paused_turn(&id, 1);

    send_signal(onit.pid(), Signal::STOP);
    turn.wait_until_gone();
    send_signal(onit.pid(), Signal::CONT);

    assert_eq!(onit.answer_to(&id), "done");
    assert_eq!(onit.runs(&id), 2);
}

#[test]
fn a_turns_time_limit_holds_while_onit_is_away() {
    let onit = setup().with("worker.timeout_seconds", 5).start();
    let id = onit.start_task("pause; echo done");
    let turn = onit.paused_turn(&id, 1);

    let setup = onit.kill();

    turn.wait_until_gone();
    let task = setup.start().wait_for_state(&id, "FAILED");
    assert_eq!(status_text(&task), "The work timed out.");
}

#[test]
fn a_turn_is_run_again_only_if_its_host_is_lost_and_not_beside_what_that_left() {
    let onit = setup().with("worker.max_attempts", 2).start();
    let id = onit.start_task("leave_descendants; pause; echo done");
    let turn = onit.paused_turn(&id, 1);
    let setup = onit.kill();

    send_signal(turn.host(), Signal::KILL);

    let onit = setup.start();
    let rerun = onit.paused_turn(&id, 2);
    assert!(!turn.is_running());
    rerun.resume();
    assert_eq!(onit.answer_to(&id), "done");
}

#[test]
fn a_turn_that_was_canceled_meanwhile_is_stopped() {
    let inkbox = StandIn::start();
    let onit = Setup::inkbox(&inkbox)
        .with_turns_that_outlive_onit()
        .start();
    let task = onit.submit("leave_descendants; pause");
    let turn = onit.paused_turn(&task.id, 1);
    let setup = onit.kill();

    task.set_state("canceled");

    let onit = setup.start();
    turn.wait_until_gone();
    onit.wait_until_idle();
    assert_eq!((onit.runs(&task.id), task.story()), (1, vec![Receipt]));
}

#[test]
fn a_turn_that_a_restored_journal_does_not_know_is_stopped() {
    let setup = setup().start().terminate();
    let (journal, copy) = (setup.folder.join("journal.db"), setup.folder.join("copy"));
    fs::copy(&journal, &copy).expect("a copy");
    let onit = setup.start();
    let turn = onit.paused_turn(&onit.start_task("leave_descendants; pause"), 1);
    let setup = onit.terminate();

    fs::rename(copy, journal).expect("the copy");

    let _onit = setup.start();
    assert!(!turn.is_running());
}

#[test]
fn turning_it_off_stops_a_turn_that_is_left_and_runs_that_again() {
    let onit = setup().with("worker.max_attempts", 2).start();
    let id = onit.start_task("pause; echo done");
    let turn = onit.paused_turn(&id, 1);

    let onit = onit.terminate().without("worker.reattach_seconds").start();

    assert!(!turn.is_running());
    onit.paused_turn(&id, 2).resume();
    assert_eq!(onit.answer_to(&id), "done");
}

#[test]
fn a_host_ends_when_its_journals_folder_is_removed() {
    let onit = setup().with("journal.path", "state/journal.db").start();
    let turn = onit.paused_turn(&onit.start_task("pause"), 1);
    let (host, setup) = (turn.host(), onit.kill());

    fs::remove_dir_all(setup.folder.join("state")).expect("the folder");

    wait_until("the host to exit", || !is_running(host));
    assert!(!turn.is_running());
}

#[test]
fn only_onits_user_can_reach_a_hosts_socket() {
    let onit = setup().start();
    onit.paused_turn(&onit.start_task("pause"), 1);

    let sockets = onit.folder().join("journal.db.hosts");

    let mode = fs::metadata(&sockets)
        .expect("the folder")
        .permissions()
        .mode();
    assert_eq!((mode & 0o777, files_below(&sockets).len()), (0o700, 1));
}

#[test]
fn the_work_of_a_turn_that_is_found_again_is_committed_from_its_worktree() {
    let setup = setup().with_worktrees();
    let repository = Repository::empty(&setup);
    repository.commit("a.txt", "first");
    let onit = setup.start();
    let id = onit.start_task("echo before >b.txt; pause; echo after >c.txt; echo done");
    let turn = onit.paused_turn(&id, 1);

    let onit = onit.kill().start();
    turn.resume();

    let answer = onit.answer_to(&id);
    let branch = repository.git("branch --list onit/* --format=%(refname:short)");
    assert!(answer.contains(&branch), "{answer}");
    let files = ["b.txt", "c.txt"].map(|name| repository.file_on(&branch, name));
    assert_eq!(files, ["before", "after"]);
}

#[test]
fn a_delegation_that_was_canceled_is_not_made_again_after_a_restart() {
    let peer = Setup::embedded().start();
    let onit = setup()
        .with_peer("b", &peer.url, "unused-token-0000")
        .start();
    let id = onit.start_task("pause");
    let turn = onit.paused_turn(&id, 1);
    turn.call("delegate", json!({ "peer": "b", "text": "pause" }))
        .json();
    turn.call("delegations/cancel", json!({ "delegation": 1 }))
        .json();

    let _onit = onit.kill().start();

    assert_eq!(
        turn.get("delegations")["delegations"]
            .as_array()
            .map(Vec::len),
        Some(1)
    );
}

/// Moves the journal away, which makes it unwritable, and shuts onit down after `meanwhile`.
fn restart_after_journal_trouble(onit: Onit, meanwhile: impl FnOnce()) -> Onit {
    let (journal, aside) = (
        onit.folder().join("journal.db"),
        onit.folder().join("aside"),
    );
    fs::rename(&journal, &aside).expect("a move");
    meanwhile();
    wait_until("a write to fail", || {
        onit.folder().log().contains("cannot write the journal")
    });
    let setup = onit.terminate();
    fs::rename(aside, journal).expect("a move");
    setup.start()
}

#[test]
fn a_result_or_a_call_that_could_not_be_journaled_is_kept_for_the_next_onit() {
    for ending in ["echo done", "delegate b true; outcome complete done"] {
        let peer = Setup::embedded().start();
        let setup = setup().with_peer("b", &peer.url, "unused-token-0000");
        let onit = setup.with("shutdown.grace_seconds", 0).start();
        let id = onit.start_task(&format!("pause; {ending}"));
        let turn = onit.paused_turn(&id, 1);
        wait_until("the start to be journaled", || {
            onit.inspect(&id)["folder"].is_string()
        });

        let onit = restart_after_journal_trouble(onit, || turn.resume());

        assert_eq!((onit.answer_to(&id), onit.runs(&id)), ("done".into(), 1));
    }
}

#[test]
fn a_secret_that_only_the_last_onit_knew_stays_out_of_the_journal() {
    let onit = setup().with_env("API_TOKEN", "the-old-secret").start();
    let id = onit.start_task("pause; echo $API_TOKEN >&2; exit 1");
    let turn = onit.paused_turn(&id, 1);

    let onit = onit
        .terminate()
        .with_env("API_TOKEN", "the-new-secret")
        .start();
    turn.resume();

    onit.wait_for_state(&id, "FAILED");
    assert!(!onit.folder().has_kept("the-old-secret"));
}
