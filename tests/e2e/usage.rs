//! What a task keeps of its attempts, for the operator.

use crate::support::*;

fn totals(onit: &Onit, id: &str) -> Value {
    let usage = onit.inspect(id)["usage"].take();
    json!([
        usage["input_tokens"],
        usage["output_tokens"],
        usage["cost_usd"]
    ])
}

#[test]
fn usage_is_kept_however_an_attempt_ends_and_the_attempts_add_up() {
    let onit = Setup::embedded().start();
    let id = onit.start_task("pause");
    let usage = |tokens, usd| json!({"input_tokens": tokens, "output_tokens": 1, "cost_usd": usd});
    let first = onit.paused_turn(&id, 1);
    first.call("usage", usage(10, 0.25)).json();
    first.call("usage", usage(30, 0.5)).json();
    wait_until("the usage", || totals(&onit, &id) == json!([30, 1, 0.5]));

    let onit = onit.kill().start();
    onit.paused_turn(&id, 2)
        .call("usage", usage(5, 0.25))
        .json();
    onit.cancel_as_operator(&id);
    onit.wait_until_idle();

    assert_eq!(totals(&onit, &id), json!([35, 2, 0.75]));
}

#[test]
fn usage_that_makes_no_sense_is_refused() {
    let onit = Setup::embedded().start();
    let id = onit.start_task("pause");
    let turn = onit.paused_turn(&id, 1);

    for body in [
        json!({"input_tokens": -1}),
        json!({"cost_usd": -1}),
        json!({"tokens": 1}),
    ] {
        assert_eq!(turn.call("usage", body).status, 400);
    }
    turn.call("usage", json!({"input_tokens": u64::MAX})).json();
    turn.complete("done");
    assert_eq!(onit.answer_to(&id), "done");
}

#[test]
fn a_finished_task_names_its_tools_its_conversation_and_its_folder() {
    let inkbox = StandIn::start();
    let script = "begin c1; start_tool t1; end_tool t1; answer done";
    let onit = Setup::inkbox(&inkbox).with_agent(script).start();
    let task = onit.submit("Work.");
    task.assert_completes_with("done");
    onit.wait_until_idle();

    let onit = onit.terminate().start();

    let shown = onit.inspect(&task.id);
    assert_eq!(
        (&shown["tools"], &shown["conversation_id"]),
        (&json!(["bash"]), &json!("c1"))
    );
    assert_eq!(shown["folder"], json!(onit.folder().path()));
}

#[test]
fn a_total_that_a_report_leaves_out_stays_as_it_was() {
    let onit = Setup::embedded().start();
    let id = onit.start_task("pause; echo done");
    let turn = onit.paused_turn(&id, 1);

    turn.call("usage", json!({"input_tokens": 900, "output_tokens": 40}))
        .json();
    turn.call("usage", json!({"cost_usd": 0.5})).json();

    wait_until("the usage", || totals(&onit, &id) == json!([900, 40, 0.5]));
}
