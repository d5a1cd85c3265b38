//! `onit reload` and SIGHUP.

use std::fs;

use crate::support::*;

#[test]
fn a_running_turn_keeps_what_it_started_with_and_a_queued_one_gets_the_new() {
    let setup = Setup::embedded().with("worker.max_concurrent", 1);
    let mut onit = setup.with("worker.env.MODEL", "old").start();
    let running = onit.start_task("pause; echo $MODEL");
    let turn = onit.paused_turn(&running, 1);
    let queued = onit.start_task("echo $MODEL");

    onit.edit(|it| {
        it.with("worker.env.MODEL", "new")
            .with("worker.max_concurrent", 2)
            .with("worker.timeout_seconds", 3600)
    });
    assert_eq!(onit.operate("reload"), "Reloaded.");

    assert_eq!(onit.answer_to(&queued), "new");
    turn.resume();
    assert_eq!(
        (onit.answer_to(&running), onit.runs(&running)),
        ("old".into(), 1)
    );
}

#[test]
fn sighup_adds_an_agent_a_peer_and_a_caller() {
    let mut onit = Setup::embedded().start();
    let token = "a-token-for-ci-00000";

    onit.edit(|it| {
        it.with_named_agent("reviewer")
            .with("worker.peers", vec!["reviewer"])
            .with("callers.ci", token)
    });
    send_signal(onit.pid(), Signal::HUP);

    wait_until("the reload", || {
        onit.folder().log().contains("reloaded the config")
    });
    let id = onit
        .holding(token)
        .start_task("delegate reviewer 'echo $ONIT_CALLER'");
    assert_eq!(onit.paused_turn(&id, 2).results()[0]["text"], "ci");
    assert_eq!(onit.offer("true"), 401);
}

#[test]
fn a_bad_file_changes_nothing_and_names_its_line() {
    let onit = Setup::embedded().with("worker.env.MODEL", "old").start();
    let good = onit.folder().read("config.toml").replace("old", "new");
    let line = format!("line {}", good.lines().count() + 4);

    for bad in [
        "max_concurent = 2",
        "max_concurrent = ",
        "command = ['no-such-program']",
        "peers = ['nobody']",
        "directory = 'nowhere'",
    ] {
        let command = if bad.starts_with("command") {
            ""
        } else {
            "command = ['true']"
        };
        let text =
            format!("{good}[callers]\nci = 'a-token-for-ci-00000'\n[agents.x]\n{bad}\n{command}\n");
        fs::write(onit.folder().join("config.toml"), text).expect("a file");

        let refusal = post(&format!("{}/admin/reload", onit.admin_url), "").send();
        assert!(
            refusal.status == 422 && refusal.body.contains(&line),
            "{bad}: {refusal:?}"
        );
        assert!(onit.refuse("reload").contains(&line));
        assert_eq!(answer_of(&onit.run_in("c", "echo $MODEL")), "old");
    }
}

#[test]
fn keys_that_need_a_restart_are_named_until_there_is_one() {
    let mut onit = Setup::embedded().start();

    onit.edit(|it| {
        it.with("server.public_url", "https://a.example")
            .with("push.allow_private", true)
            .with("card.name", "Coder")
    });

    for _ in 0..2 {
        assert!(
            onit.operate("reload")
                .ends_with("restart: push.allow_private, server.public_url")
        );
    }
    let card = get(&format!("{}/.well-known/agent-card.json", onit.url))
        .send()
        .json();
    assert_eq!(
        (&card["name"], &card["url"]),
        (&json!("Coder"), &json!(format!("{}/a2a", onit.url)))
    );
}

#[test]
fn a_worktree_stays_its_turns_own_through_a_reload() {
    let setup = Setup::embedded().with_worktrees();
    let (project, _) = Repository::with_origin(&setup);
    let mut onit = setup.start();
    onit.run_in("idle", "true");
    let idle = project.git("worktree list");
    let id = onit.start_task("echo work >added; pause; cat added");
    let turn = onit.paused_turn(&id, 1);

    onit.edit(|it| it.with("worker.worktree_idle_seconds", 0.05));
    onit.operate("reload");

    wait_until("the idle one to go", || {
        project.git("worktree list").lines().count() == idle.lines().count()
    });
    turn.resume();
    assert!(onit.answer_to(&id).starts_with("work"));
}

#[test]
fn a_terminal_that_closes_drains_onit() {
    // Python has the only portable way to a terminal that needs no unsafe code.
    let terminal = "import os, pty, subprocess, sys, time
ours, theirs = pty.openpty()
onit = subprocess.Popen(['setsid', '--ctty', *sys.argv[1:]], stdin=theirs)
while not os.path.exists('close'): time.sleep(0.01)
os.close(ours)
sys.exit(onit.wait())";
    let onit = Setup::embedded()
        .under(&["python3", "-c", terminal])
        .start();
    let id = onit.start_task("pause; echo done");
    let turn = onit.paused_turn(&id, 1);
    send_signal(children_of(onit.pid())[0], Signal::HUP);
    wait_until("a reload", || {
        onit.folder().log().contains("reloaded the config")
    });

    fs::write(onit.folder().join("close"), "").expect("a file");

    wait_until("the gate to close", || onit.health() == 503);
    turn.resume();
    let onit = onit.wait_for_clean_exit().under(&[]).start();
    assert_eq!((onit.answer_to(&id), onit.runs(&id)), ("done".into(), 1));
}

#[test]
fn a_new_admin_token_takes_effect_by_the_old_one() {
    let mut onit = Setup::embedded()
        .with("admin.token", "the-old-admin-token")
        .start();
    onit.edit(|it| it.with("admin.token", "the-new-admin-token"));
    assert!(onit.refuse("reload").contains("give the old token"));

    onit.operate("reload --token the-old-admin-token");

    onit.operate("tasks");
    onit.refuse("tasks --token the-old-admin-token");
}
