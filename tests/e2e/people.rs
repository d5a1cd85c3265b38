//! Operators with names, approvers, and what a caller can see of its own.

use crate::support::*;

fn with_approvals() -> Onit {
    Setup::embedded()
        .with("worker.approvals", "operator")
        .start()
}

fn approval_id(onit: &Onit, request: &str) -> String {
    onit.wait_for_approval(request)["id"]
        .as_str()
        .expect("an id")
        .into()
}

fn guarded() -> Setup {
    Setup::embedded().with("admin.token", OPERATOR_TOKEN)
}

#[test]
fn an_action_has_its_operators_name_until_that_is_removed() {
    let onit = guarded().start();
    let token = onit.operate("operators add olga");
    let id = onit.start_task("pause");

    onit.operate(&format!("cancel {id} --token {token}"));
    onit.operate(&format!("reload --token {token}"));
    onit.operate("operators remove olga");

    assert!(
        onit.operate(&format!("tasks {id}"))
            .contains("olga canceled it")
    );
    let actions = onit.admin("/admin/actions").json();
    let by: Vec<_> = (0..4).map(|it| &actions["actions"][it]["by"]).collect();
    assert_eq!(by, ["operator", "olga", "olga", "operator"]);
    assert!(
        onit.refuse(&format!("pause --token {token}"))
            .contains("needs its admin token")
    );
}

#[test]
fn an_approver_only_reads_and_decides() {
    let onit = guarded().with("worker.approvals", "operator").start();
    let token = onit.operate("operators add ann --approver");
    let id = onit.start_task("approval 'git push'");
    let request = approval_id(&onit, "git push");

    for command in [
        &format!("cancel {id}"),
        "pause",
        "reload",
        "callers add bob",
        "operators add eve",
        "operators rotate ann",
    ] {
        let error = onit.refuse(&format!("{command} --token {token}"));
        assert!(
            error.contains("may only read and decide"),
            "{command}: {error}"
        );
    }
    onit.operate(&format!("approve {request} --token {token}"));

    assert!(
        onit.operate(&format!("tasks {id} --token {token}"))
            .contains("approved by ann.")
    );
    assert!(onit.operate("operators list").contains("read and decide"));
}

#[test]
fn the_first_operator_closes_an_open_listener_for_good() {
    let onit = Setup::embedded()
        .with("callers.ci", "a-token-for-ci-00000")
        .start();
    let is_said_to_be_open = || {
        onit.command("doctor")
            .stdout
            .contains("admin listener is open")
    };
    assert!(is_said_to_be_open());

    onit.operate("operators add olga");
    assert!(!is_said_to_be_open());
    onit.operate("operators remove olga");
    onit.operate("reload");

    assert_eq!(onit.admin("/admin/actors").status, 401);
    let onit = onit.kill().start_without_waiting_for_a_sweep();
    assert_eq!(onit.admin("/admin/actors").status, 401);
}

#[test]
fn tokens_can_be_made_while_onit_is_stopped() {
    let setup = guarded();
    setup.write_config();
    let [caller, operator] = ["callers", "operators"].map(|group| {
        let exit = setup
            .run(&[group, "add", "alice", "--config", "config.toml"])
            .wait();
        assert_eq!(exit.code, Some(0), "{exit:?}");
        exit.stdout.trim().to_owned()
    });

    let onit = setup.start();

    assert_eq!(
        [
            onit.holding(&caller).offer("true"),
            onit.holding(&operator).offer("true")
        ],
        [200, 401]
    );
    onit.operate(&format!("pause --token {operator}"));
}

#[test]
fn a_remembered_approval_covers_exactly_that_request_in_that_conversation() {
    let onit = with_approvals();
    let start = |context: &str, text: &str| {
        let mut request = without_waiting(user_message(text));
        request["message"]["contextId"] = context.into();
        id_of(&onit.call("SendMessage", request)["result"]["task"]).to_owned()
    };
    let first = start("c", "approval 'pip install x'; approval 'pip install x'");

    onit.operate(&format!(
        "approve {} --remember",
        approval_id(&onit, "pip install x")
    ));

    assert_eq!(
        onit.answer_to(&first).matches("\"approved\":true").count(),
        2
    );
    let later = start("c", "approval 'pip install x'; approval 'pip install xy'");
    onit.decide(&onit.wait_for_approval("pip install xy"), false, "");
    assert!(onit.answer_to(&later).starts_with("{\"approved\":true"));
    let elsewhere = start("d", "approval 'pip install x'");
    assert_eq!(
        onit.wait_for_approval("pip install x")["task_id"],
        elsewhere
    );
}

#[test]
fn a_caller_lists_its_own_tasks_and_usage() {
    let onit = guarded().start();
    let [alice, bob] = ["alice", "bob"].map(|it| onit.operate(&format!("callers add {it}")));
    onit.holding(&alice).run_in("c", "echo hers");
    onit.holding(&bob).run_in("c", "echo his");

    let [tasks, usage] =
        ["tasks", "usage"].map(|it| onit.operate(&format!("{it} --token {alice}")));

    assert!(
        tasks.contains("echo hers") && !tasks.contains("echo his"),
        "{tasks}"
    );
    assert!(usage.contains("alice") && !usage.contains("bob"), "{usage}");
    assert_eq!(get(&format!("{}/usage", onit.url)).send().status, 401);
}

#[test]
fn an_agent_that_must_be_named_is_listed_to_those_who_may_use_it() {
    let setup = guarded()
        .without("worker")
        .with_named_agent("api")
        .with_named_agent("secret");
    let onit = setup.with("agents.secret.callers", vec!["bob"]).start();
    let token = onit.operate("callers add alice");

    for command in ["send hello", "tasks"] {
        let error = onit.refuse(&format!("{command} --to {} --token {token}", onit.url));
        assert!(
            error.contains("--agent: api") && !error.contains("secret"),
            "{error}"
        );
    }
    assert!(
        !get(&format!("{}/tasks", onit.url))
            .send()
            .body
            .contains("api")
    );
    assert!(
        onit.refuse("pause --agent apo")
            .contains("--agent: api, secret")
    );
}

#[test]
fn doctor_names_a_budget_that_is_no_ones() {
    let setup = guarded()
        .with("budgets.alice.tasks_per_day", 1)
        .with("budgets.alcie.tasks_per_day", 1);
    let onit = setup.start();
    onit.operate("callers add alice");

    let report = onit.command("doctor").stdout;

    assert!(
        report.contains("names alcie") && !report.contains("names alice"),
        "{report}"
    );
}

#[test]
fn questions_and_results_are_told_to_whoever_lists_them() {
    let setup = Setup::embedded()
        .with_notifier()
        .with("notify.events", vec!["question", "completed"]);
    let onit = setup.start();
    onit.run_in("a", "exit 1");

    let [asking, done] = ["outcome ask_caller Which", "echo done"].map(|it| onit.start_task(it));

    assert_eq!(onit.folder().notified_of("question")["task_id"], asking);
    assert_eq!(onit.folder().notified_of("completed")["task_id"], done);
    assert!(!onit.folder().read("events").contains("failed"));
}

#[test]
fn an_agent_starts_from_the_keys_of_the_one_that_it_is_like() {
    let onit = Setup::embedded()
        .with("worker.env.COLOR", "red")
        .with("agents.twin.like", "worker")
        .start();

    assert_eq!(
        answer_of(&onit.at("twin").run_in("c", "echo $COLOR")),
        "red"
    );
}

#[test]
fn an_exported_operators_token_serves_the_commands_and_reaches_no_worker() {
    let onit = guarded()
        .with_env("ONIT_OPERATOR_TOKEN", "a-wrong-token")
        .start();

    assert!(onit.refuse("pause").contains("needs its admin token"));
    assert_eq!(
        answer_of(&onit.run_in("c", "echo x$ONIT_OPERATOR_TOKEN")),
        "x"
    );
}
