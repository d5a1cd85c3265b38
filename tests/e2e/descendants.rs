//! However a turn ends, none of its processes outlives it, not even one in a session of its own.

use crate::support::*;

#[test]
fn a_turn_ends_when_the_worker_exits_though_descendants_hold_its_pipes() {
    let (_inkbox, onit) = against_inkbox();

    let task = onit.submit("leave_descendants; echo done");

    task.assert_completes_with("done");
    let turn = onit.turn(&task.id, 1);
    assert_eq!(turn.pids().len(), 4);
    turn.wait_until_gone();
}

#[test]
fn a_cancellation_stops_even_processes_that_ignore_sigterm() {
    let (_inkbox, onit) = against_inkbox();
    let task = onit.submit("trap '' TERM INT HUP; leave_descendants; pause");
    let turn = onit.paused_turn(&task.id, 1);
    assert!(turn.pids().into_iter().all(is_running));

    onit.cancel(&task);

    turn.wait_until_gone();
}

#[test]
fn a_worker_that_kills_its_own_process_group_leaves_nothing_and_harms_no_one() {
    let inkbox = StandIn::start();
    // Should the worker share onit's group, at least the tests are not in it.
    let onit = Setup::inkbox(&inkbox).in_own_process_group().start();

    let task = onit.submit("leave_descendants; kill -KILL 0");

    task.ends_as("failed");
    onit.turn(&task.id, 1).wait_until_gone();
    onit.run_another_task();
}

#[test]
fn killing_onit_ends_its_turns_without_a_restart() {
    let (_inkbox, onit) = against_inkbox();
    let task = onit.submit("leave_descendants; pause");
    let turn = onit.paused_turn(&task.id, 1);

    let _keeps_the_folder = onit.kill();

    turn.wait_until_gone();
}

#[test]
fn killing_onit_still_lets_a_worker_tidy_up() {
    let (_inkbox, onit) = against_inkbox();
    // Its pipes lead nowhere once onit is dead, and the shell reports a killed `sleep` there.
    let task = onit.submit("exec 2>/dev/null; trap ': >tidied; exit' TERM; pause");
    let turn = onit.paused_turn(&task.id, 1);
    let tidied = onit.folder().join("tidied");

    let _keeps_the_folder = onit.kill();

    turn.wait_until_gone();
    assert!(tidied.exists());
}

#[test]
fn when_onit_and_its_hosts_are_killed_together_the_restart_cleans_up_first() {
    let (_inkbox, onit) = against_inkbox();
    let task = onit.submit("leave_descendants; pause; echo done");
    let orphaned = onit.paused_turn(&task.id, 1);

    let setup = kill_with_hosts(onit);
    assert!(orphaned.is_running(), "no one was left to stop it");
    let onit = setup.start();

    onit.turn(&task.id, 2);
    assert!(!orphaned.is_running());
    onit.paused_turn(&task.id, 2).resume();
    task.assert_completes_with("done");
}

#[test]
fn when_only_the_host_is_killed_the_turn_fails_and_leaves_nothing() {
    let (_inkbox, onit) = against_inkbox();
    let task = onit.submit("leave_descendants; pause");
    let turn = onit.paused_turn(&task.id, 1);

    for host in children_of(onit.pid()) {
        send_signal(host, Signal::KILL);
    }

    task.ends_as("failed");
    turn.wait_until_gone();
}

/// Its `sleep` is the slow tidying that a restart must not cut short.
const TIDIES_SLOWLY: &str = "exec 2>/dev/null; [ -e tidied ] && echo tidy && exit; \
    [ $ONIT_ATTEMPT = 1 ] || exit; trap 'sleep 0.5; : >tidied; exit' TERM; pause";

/// Frozen, onit cannot react to the death of its hosts, nor they to its own.
fn kill_with_hosts(onit: Onit) -> Setup {
    send_signal(onit.pid(), Signal::STOP);
    for host in children_of(onit.pid()) {
        send_signal(host, Signal::KILL);
    }
    onit.kill()
}

#[test]
fn a_restart_at_once_lets_the_last_attempt_tidy_up_with_or_without_its_host() {
    for kill in [Onit::kill, kill_with_hosts] {
        let (_inkbox, onit) = against_inkbox();
        let task = onit.submit(TIDIES_SLOWLY);
        onit.paused_turn(&task.id, 1);

        let _onit = kill(onit).start();

        task.assert_completes_with("tidy");
    }
}

#[test]
fn removing_the_lock_file_hides_nothing_of_the_earlier_run() {
    let (_inkbox, onit) = against_inkbox();
    let task = onit.submit("leave_descendants; pause");
    let orphaned = onit.paused_turn(&task.id, 1);
    let setup = kill_with_hosts(onit);
    // Once deleted, its inode could come back with the next one.
    let lock = setup.folder.join("journal.db.lock");
    std::fs::rename(lock, setup.folder.join("removed")).expect("a lock file");

    let onit = setup.start();

    onit.turn(&task.id, 2);
    assert!(!orphaned.is_running());
}
