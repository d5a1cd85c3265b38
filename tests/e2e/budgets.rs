//! Usage by caller, agent and day, and the callers' budgets.

use crate::support::*;

const ALICE: &str = "a-token-for-alice-00";
const BOB: &str = "a-token-for-bob-0000";

fn setup() -> Setup {
    Setup::embedded()
        .with("callers.alice", ALICE)
        .with("callers.bob", BOB)
}

fn spend(input: u32, more: &str) -> String {
    format!(r#"call usage '{{"input_tokens": {input}, "output_tokens": 10{more}}}'"#)
}

fn usage(onit: &Onit, by: &str) -> Value {
    let rows = onit.admin(&format!("/admin/usage?by={by}")).json()["usage"].take();
    let brief = |it: &Value| json!([it[by], it["tasks"], it["input_tokens"], it["cost_usd"]]);
    rows.as_array().into_iter().flatten().map(brief).collect()
}

#[test]
fn usage_adds_up_by_caller_and_by_agent_and_outlives_its_tasks() {
    let setup = setup()
        .with_named_agent("priced")
        .with_named_agent("unpriced");
    let setup = setup
        .with("agents.priced.price.input", 1000)
        .with("agents.priced.price.output", 10_000);
    let onit = setup
        .with("worker.peers", vec!["priced"])
        .with("agents.priced.env.SCRIPT", spend(400, ""))
        .start();
    let (alice, bob) = (onit.holding(ALICE), onit.holding(BOB));

    let id = alice.start_task(&format!(
        "{}; delegate priced Work",
        spend(100, r#", "cost_usd": 0.25"#)
    ));
    onit.paused_turn(&id, 2).complete("done");
    bob.at("unpriced").run_in("c", &spend(7, ""));
    onit.wait_until_idle();

    let by_agent = json!([
        ["priced", 1, 400, 0.5],
        ["unpriced", 1, 7, null],
        ["worker", 1, 100, 0.25]
    ]);
    assert_eq!(usage(&onit, "agent"), by_agent);
    assert_eq!(
        usage(&onit, "caller"),
        json!([["alice", 2, 500, 0.75], ["bob", 1, 7, null]])
    );
    let table = onit.operate("usage");
    let rows: Vec<_> = table.lines().collect();
    assert!(
        rows[1].ends_with("$0.7500")
            && rows[2].ends_with("unknown")
            && rows[3].ends_with("unknown for 17 tokens"),
        "{table}"
    );
    let metrics = onit.admin("/metrics").body;
    assert!(
        metrics
            .lines()
            .any(|it| it.contains("tokens") && it.contains("\"priced\"") && it.ends_with(" 400")),
        "{metrics}"
    );
    assert!(
        onit.refuse("usage --since yesterday")
            .contains("since must be")
    );

    let onit = onit
        .terminate()
        .with("journal.retention_days", 1e-9)
        .start();
    wait_until("the tasks to be pruned", || !onit.knows(&id));
    assert_eq!(usage(&onit, "agent"), by_agent);
}

#[test]
fn a_caller_past_its_tasks_gets_429_and_can_still_read_and_cancel() {
    let onit = setup()
        .with("budgets.default.tasks_per_day", 3)
        .with("budgets.bob.tokens_per_day", 1)
        .with_notifier()
        .start();
    let alice = onit.holding(ALICE);
    let first = without_waiting(user_message("pause"));
    let id = alice.call("SendMessage", first.clone())["result"]["task"]["id"].take();

    let statuses = std::thread::scope(|scope| {
        [(); 8]
            .map(|()| scope.spawn(|| alice.offer("true")))
            .map(|it| it.join().expect("a status"))
    });
    assert_eq!(statuses.iter().filter(|it| **it == 200).count(), 2);
    assert!(
        onit.folder().notified_of("budget")["text"]
            .to_string()
            .contains("alice has used up tasks_per_day")
    );

    let onit = onit.kill().start();
    let alice = onit.holding(ALICE);
    for refused in [
        alice.rpc("SendMessage", user_message("true")).send(),
        alice
            .webhook(embedded_event("created", "m1", "true"))
            .send(),
    ] {
        assert!(
            refused.status == 429 && refused.body.contains("tasks_per_day"),
            "{refused:?}"
        );
        let seconds = refused.headers["retry-after"]
            .to_str()
            .ok()
            .and_then(|it| it.parse().ok());
        assert!(seconds.is_some_and(|it| (1..=86_400).contains(&it)));
    }
    assert!(
        onit.refuse("send true --as alice")
            .contains("tasks_per_day")
    );
    assert_eq!(usage(&onit, "caller")[0][1], 3);
    assert_eq!(alice.call("SendMessage", first)["result"]["task"]["id"], id);
    assert_eq!(
        alice.call("CancelTask", json!({ "id": id }))["result"]["id"],
        id
    );
    assert_eq!([(); 4].map(|()| onit.holding(BOB).offer("true")), [200; 4]);
}

#[test]
fn a_turn_that_passes_the_budget_is_stopped_and_queued_tasks_wait_and_say_so() {
    let setup = setup()
        .with("budgets.alice.dollars_per_day", 1)
        .with("worker.max_concurrent", 1);
    let mut onit = setup.with_updates_every_second().start();
    let (alice, bob) = (onit.holding(ALICE), onit.holding(BOB));
    let [running, queued] = ["pause", "echo later"].map(|it| alice.start_task(it));
    let turn = onit.paused_turn(&running, 1);

    turn.call("usage", json!({ "cost_usd": 1.5 })).json();

    assert!(status_text(&alice.wait_for_state(&running, "FAILED")).contains("dollars_per_day"));
    turn.wait_until_gone();
    assert_eq!(answer_of(&bob.run_in("c", "echo free")), "free");
    onit.waiting_for(&queued, "the next day");
    wait_until("an update", || {
        status_text(&alice.wait_for_state(&queued, "WORKING")).contains("budget")
    });
    assert_eq!((alice.offer("true"), onit.runs(&queued)), (429, 0));

    onit.edit(|it| it.with("budgets.alice.dollars_per_day", 2));
    onit.operate("reload");
    assert_eq!(alice.answer_to(&queued), "later");
}

#[test]
fn with_inkbox_a_task_past_the_budget_fails_with_that_cause() {
    let inkbox = StandIn::start();
    let onit = Setup::inkbox(&inkbox)
        .with("budgets.default.tasks_per_day", 1)
        .start();
    onit.run_another_task();

    let task = onit.submit("echo never");

    assert!(task.ends_as("failed").contains("tasks_per_day"));
    assert_eq!(onit.runs(&task.id), 0);
}

#[test]
fn a_budget_in_dollars_needs_every_cost_that_it_covers() {
    let setup = setup()
        .with("budgets.alice.dollars_per_day", 5)
        .with_home_apart()
        .with("agents.reviewer.kind", "codex")
        .with("agents.reviewer.command", vec!["true"]);
    let for_bob = setup.clone().with("agents.reviewer.callers", vec!["bob"]);

    for refused in [
        setup.clone(),
        for_bob.clone().with("worker.peers", vec!["reviewer"]),
    ] {
        assert!(refused.refusal().contains("set agents.reviewer.price"));
    }
    for_bob
        .start()
        .terminate()
        .with("worker.peers", vec!["reviewer"])
        .with("agents.reviewer.price.input", 1)
        .with("agents.reviewer.price.output", 10)
        .start();
}

#[test]
fn a_budget_for_no_one_is_warned_of() {
    let onit = setup().with("budgets.alcie.tasks_per_day", 1).start();

    assert!(
        onit.command("reload")
            .stderr
            .contains("budgets.alcie names alcie, who has no token")
    );
}

#[test]
fn a_budget_in_dollars_for_a_command_with_no_price_is_warned_of() {
    let onit = setup().with("budgets.alice.dollars_per_day", 1).start();

    assert!(
        onit.command("doctor")
            .stdout
            .contains("only if its command reports cost_usd")
    );
}

#[test]
fn an_answer_that_was_paid_for_is_delivered_past_the_budget() {
    let onit = setup().with("budgets.alice.tokens_per_day", 50).start();

    let task = onit
        .holding(ALICE)
        .run_in("c", &format!("{}; echo Paid.", spend(100, "")));

    assert_eq!(
        (answer_of(&task), onit.holding(ALICE).offer("true")),
        ("Paid.", 429)
    );
}

#[test]
fn a_worker_that_reports_nothing_under_a_budget_is_told_to_the_operator() {
    let onit = setup()
        .with("budgets.alice.tokens_per_day", 50)
        .with_notifier()
        .start();

    let [unbounded, bounded] =
        [BOB, ALICE].map(|token| onit.holding(token).run_in("c", "echo done"));

    wait_until("a notice", || {
        onit.folder()
            .read("events")
            .contains("that budget does not hold")
    });
    wait_until("a warning", || {
        onit.story_of(&bounded).contains("has reported nothing")
    });
    assert!(!onit.story_of(&unbounded).contains("has reported nothing"));
}

#[test]
fn a_task_that_is_refused_at_inkbox_leaves_the_days_count_alone() {
    let inkbox = StandIn::start();
    let onit = Setup::inkbox(&inkbox)
        .with("budgets.default.tasks_per_day", 1)
        .start();
    onit.run_another_task();

    onit.submit("echo second").ends_as("failed");

    assert_eq!(usage(&onit, "agent"), json!([["worker", 1, 0, null]]));
    onit.terminate()
        .with("budgets.default.tasks_per_day", 2)
        .start()
        .run_another_task();
}

/// With the wall clock set by the file `clock`. As in a sleep, the monotonic one is left alone.
fn with_a_false_clock(setup: Setup, clock: &str) -> Setup {
    set_clock(&setup, clock);
    let file = setup.folder.join("clock").display().to_string();
    let setup = setup
        .with_env("FAKETIME_TIMESTAMP_FILE", &file)
        .with_env("FAKETIME_NO_CACHE", "1")
        .with_env("FAKETIME_DONT_FAKE_MONOTONIC", "1");
    setup
        .with_env("LD_PRELOAD", "/usr/$LIB/faketime/libfaketimeMT.so.1")
        .with("worker.env.LD_PRELOAD", "")
}

fn set_clock(setup: &Setup, clock: &str) {
    std::fs::write(setup.folder.join("next"), clock).expect("a file");
    std::fs::rename(setup.folder.join("next"), setup.folder.join("clock")).expect("a file");
}

#[test]
fn a_night_asleep_is_no_time_at_work_and_a_late_correction_is_the_day_befores() {
    let onit = with_a_false_clock(setup().with_updates_every_second(), "+0").start();
    let alice = onit.holding(ALICE);
    let [estimate, truth] = [2, 1].map(|usd| spend(1, &format!(r#", "cost_usd": {usd}"#)));
    let id = alice.start_task(&format!("{estimate}; pause; {truth}; echo Done."));
    let turn = onit.paused_turn(&id, 1);
    wait_until("its usage", || usage(&onit, "day")[0][3] == 2.0);

    set_clock(&onit.setup, "+24h");
    // The catching up that any late look allows would be over by then.
    wait_until("updates after the night", || {
        onit.story_of(&json!({ "id": id })).matches("(864").count() >= 8
    });
    turn.resume();

    assert_eq!(alice.answer_to(&id), "Done.");
    let days = onit.admin("/admin/usage?by=day&since=7d").json()["usage"].take();
    assert_eq!(
        [&days[0]["cost_usd"], &days[1]["cost_usd"]],
        [1.0, 0.0],
        "{days}"
    );
}
