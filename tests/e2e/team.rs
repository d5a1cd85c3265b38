//! Several agents in one onit.

use crate::support::*;

const ALICE: &str = "a-token-for-alice-00";
const BOB: &str = "a-token-for-bob-0000";

fn team() -> Setup {
    Setup::embedded().with_named_agent("reviewer")
}

#[test]
fn each_agent_has_its_own_card_routes_and_tasks() {
    let onit = team()
        .with("agents.reviewer.card.description", "Reviews.")
        .with("agents.reviewer.env.WHO", "reviewer")
        .start();
    let reviewer = onit.at("reviewer");
    let card = |client: &Client| get(&format!("{}/.well-known/agent-card.json", client.url)).send();

    let shown = card(&reviewer).json();
    assert_eq!(
        [&shown["name"], &shown["description"]],
        ["reviewer", "Reviews."]
    );
    assert_eq!(
        shown["supportedInterfaces"][0]["url"],
        format!("{}/a2a", reviewer.url)
    );
    assert_eq!(card(&onit).json()["name"], "onit");
    assert_eq!(
        (
            card(&onit.at("nobody")).status,
            onit.at("nobody").offer("true")
        ),
        (404, 404)
    );

    let (theirs, ours) = (
        reviewer.start_task("echo I am $WHO"),
        onit.start_task("echo I am ${WHO:-worker}"),
    );
    assert_eq!(
        [
            reviewer.answer_to(&theirs),
            onit.at("worker").answer_to(&ours)
        ],
        ["I am reviewer", "I am worker"]
    );
    for method in ["GetTask", "CancelTask"] {
        assert_eq!(
            onit.call(method, json!({ "id": theirs }))["error"]["code"],
            -32001
        );
    }
    let listed = get(&format!("{}/a2a/rest/tasks", reviewer.url))
        .send()
        .json();
    assert_eq!(
        (&listed["totalSize"], &listed["tasks"][0]["id"]),
        (&json!(1), &json!(theirs))
    );
    assert_eq!(
        get(&format!("{}/a2a/rest/tasks/{theirs}", reviewer.url))
            .send()
            .json()["id"],
        theirs
    );
    let call = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "send_task", "arguments": {"text": "echo $WHO"}}});
    let by_mcp = post(&format!("{}/mcp", reviewer.url), call).send().json();
    assert_eq!(by_mcp["result"]["structuredContent"]["text"], "reviewer");
    let event = embedded_event("created", "m1", "echo $WHO");
    assert_eq!(reviewer.webhook(&event).send().result(), "admitted");
    assert_eq!(reviewer.answer_to("t1"), "reviewer");
    assert_eq!(onit.webhook(&event).send().status, 409);
}

#[test]
fn tasks_metrics_and_doctor_name_the_agent() {
    let onit = team().start();
    assert_eq!(
        onit.operate("send pwd --agent reviewer"),
        onit.operate("send pwd")
    );
    onit.wait_until_idle();

    let listed = onit.operate("tasks --agent reviewer");
    assert!(
        listed.contains("AGENT") && listed.contains("reviewer") && listed.lines().count() == 2,
        "{listed}"
    );
    let metrics = onit.admin("/metrics").body;
    assert!(
        metrics
            .lines()
            .any(|it| it.contains("agent=\"reviewer\"") && it.ends_with(" 1")),
        "{metrics}"
    );
    let broken = onit
        .terminate()
        .with("agents.reviewer.command", vec!["no-such-program"]);
    assert!(
        broken
            .refusal()
            .contains("line 5: agents.reviewer.command cannot be run"),
        "{}",
        broken.refusal()
    );
    let report = broken
        .run(&["doctor", "--config", "config.toml"])
        .wait()
        .stdout;
    assert!(
        report.contains("problem reviewer   agents.reviewer.command cannot be run"),
        "{report}"
    );
}

#[test]
fn a_backlog_or_a_full_queue_delays_no_other_agent() {
    let onit = team()
        .with("worker.max_concurrent", 1)
        .with("worker.max_queued", 1)
        .start();
    let busy = onit.start_task("pause");
    onit.paused_turn(&busy, 1);
    onit.start_task("true");

    assert_eq!(onit.offer("true"), 503);
    assert_eq!(
        answer_of(&onit.at("reviewer").run_in("c", "echo free")),
        "free"
    );
}

#[test]
fn an_outage_is_one_agents_own_and_is_told_once() {
    let setup = team().with_agent("begin c1; refuse 429").with_notifier();
    let onit = setup.with("callers.alice", ALICE).start();
    let alice = onit.holding(ALICE);
    let id = alice.start_task("Work.");
    let told = onit.folder().notified_of("outage");
    onit.turn("agent", 3);

    assert_eq!(
        answer_of(&alice.at("reviewer").run_in("c", "echo free")),
        "free"
    );
    assert_eq!(told["task_id"], id);
    assert_eq!(onit.folder().read("events").lines().count(), 1);
    let agents = &onit.actors()["agents"];
    assert_eq!(
        (&agents[0]["name"], &agents[0]["outage"]),
        (&json!("reviewer"), &Value::Null)
    );
}

#[test]
fn an_agent_takes_tasks_only_from_its_callers() {
    let setup = team().with("callers.alice", ALICE).with("callers.bob", BOB);
    let onit = setup.with("agents.reviewer.callers", vec!["alice"]).start();
    let (reviewer, event) = (onit.at("reviewer"), embedded_event("created", "m1", "true"));

    assert_eq!(
        [ALICE, BOB, "wrong"].map(|it| reviewer.holding(it).offer("true")),
        [200, 403, 401]
    );
    assert_eq!(reviewer.holding(BOB).webhook(event).send().status, 403);
    assert_eq!(onit.holding(BOB).offer("true"), 200);
}

#[test]
fn the_worker_is_optional() {
    let mut onit = team().without("worker").start();

    assert_eq!(onit.offer("true"), 404);
    assert!(!onit.operate("send pwd").is_empty());
    onit.edit(|it| it.with_named_agent("tester"));
    assert!(
        onit.refuse("send pwd")
            .contains("--agent: reviewer, tester")
    );
}

#[test]
fn with_inkbox_the_worker_is_the_identitys_and_the_others_have_the_inbox() {
    let inkbox = StandIn::start();
    let setup = Setup::inkbox(&inkbox).with_named_agent("reviewer");
    assert!(
        setup
            .clone()
            .without("worker")
            .refusal()
            .contains("[worker]")
    );
    assert!(
        setup
            .clone()
            .with("agents.reviewer.peers", vec!["worker"])
            .refusal()
            .contains("from Inkbox alone")
    );
    let onit = setup
        .with("callers.alice", ALICE)
        .with("worker.peers", vec!["reviewer"])
        .start();

    assert_eq!(
        answer_of(
            &onit
                .at("reviewer")
                .holding(ALICE)
                .run_in("c", "echo direct")
        ),
        "direct"
    );
    assert_eq!(
        [
            onit.holding(ALICE).offer("true"),
            onit.at("reviewer").offer("true")
        ],
        [404, 401]
    );
    let task = onit.submit("delegate reviewer 'echo reviewed'");
    let woken = onit.paused_turn(&task.id, 2);
    woken.complete(woken.results()[0]["text"].as_str().expect("a text"));
    task.assert_completes_with("reviewed");
}

#[test]
fn an_agent_with_open_tasks_cannot_be_removed() {
    let mut onit = team().with("agents.reviewer.reattach_seconds", 600).start();
    let id = onit
        .at("reviewer")
        .start_task("pause; outcome ask_caller Which");
    let turn = onit.paused_turn(&id, 1);
    let whole = onit.setup.clone();

    onit.edit(|it| it.without("agents"));
    let refusal = onit.refuse("reload");
    assert!(
        refusal.contains("reviewer is gone, and 1 of its tasks"),
        "{refusal}"
    );
    assert!(
        onit.terminate()
            .refusal()
            .contains("onit tasks --agent reviewer")
    );

    let mut onit = whole.start();
    turn.resume();
    onit.at("reviewer").wait_for_state(&id, "INPUT_REQUIRED");
    assert_eq!(onit.runs(&id), 1);
    onit.edit(|it| it.without("agents"));
    onit.refuse("reload");
    onit.cancel_as_operator(&id);
    onit.wait_until_idle();
    onit.operate("reload");
    assert_eq!(
        (
            onit.at("reviewer").offer("true"),
            &onit.inspect(&id)["agent"]
        ),
        (404, &json!("reviewer"))
    );
}

#[test]
fn a_team_that_cannot_work_says_why() {
    for (key, value, cause) in [
        ("agents.worker.command", "true", "it is that of [worker]"),
        ("agents.a/b.command", "true", "no agent can have"),
        ("worker.peers", "nobody", "is no agent of this onit"),
    ] {
        let refusal = team().with(key, vec![value]).refusal();
        assert!(
            refusal.contains(cause) && refusal.contains("config.toml: line"),
            "{refusal}"
        );
    }
}

#[test]
fn a_change_to_the_worker_does_not_quietly_move_a_teams_journal() {
    let setup = team()
        .without("journal")
        .with("worker.directory", "project");
    Repository::empty(&setup);
    let renamed = setup.start().terminate().without("worker");

    assert!(renamed.refusal().contains("set journal.path = "));
    renamed.with("journal.path", "new.db").start();
}

#[test]
fn a_named_agents_turn_names_its_own_keys() {
    let setup = team()
        .with("agents.reviewer.directory", "project")
        .with("agents.reviewer.workspace", "worktree")
        .with("agents.reviewer.git.setup", vec!["true"]);
    Repository::with_origin(&setup);
    let onit = setup.start();
    let reviewer = onit.at("reviewer");

    let task = reviewer.start_task("approval ls");

    assert!(
        reviewer
            .answer_to(&task)
            .contains("agents.reviewer.approvals is")
    );
    let shown = onit.operate(&format!("tasks {task}"));
    for key in ["agents.reviewer.git.setup", "agents.reviewer.permissions"] {
        assert!(shown.contains(key), "{shown}");
    }
    assert!(!shown.contains("worker."), "{shown}");
}

#[test]
fn an_agent_with_no_git_settings_does_not_fail_on_git() {
    let setup = team()
        .with("worker.peers", vec!["reviewer"])
        .with("agents.reviewer.directory", "project");
    let (project, _origin) = Repository::with_origin(&setup);
    let onit = setup.start();
    let reviewer = onit.at("reviewer");

    project.write(".git/index", "damaged");

    assert_eq!(
        reviewer.answer_to(&reviewer.start_task("echo fine")),
        "fine"
    );
}
