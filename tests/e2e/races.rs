//! Whatever meets at the end of a task, it ends once.

use std::collections::BTreeMap;
use std::fs::File;
use std::sync::Barrier;
use std::thread;

use crate::support::*;

const ROUNDS: usize = 200;
const AT_ONCE: usize = 20;

#[test]
fn a_cancel_an_update_and_an_outcome_that_race_give_one_outcome_and_nothing_after_it() {
    // Each turn's summarizer starts the race, so an update is on its way in every round.
    let onit = Setup::embedded()
        .with("worker.max_concurrent", AT_ONCE as i64)
        .with("summary.max_concurrent", AT_ONCE as i64)
        .with_updates_every_second()
        .with_summarizer(r#"round=${input##*round }; : >"tick.${round%%\"*}"; echo "I'm busy.""#)
        .start();

    let endings: Vec<(String, Vec<String>)> = thread::scope(|scope| {
        let lane = |first| {
            let rounds = (first..ROUNDS).step_by(AT_ONCE);
            scope.spawn(|| rounds.map(|round| race(&onit, round)).collect::<Vec<_>>())
        };
        let lanes: Vec<_> = (0..AT_ONCE).map(lane).collect();
        let ended = lanes.into_iter().map(|lane| lane.join().expect("a lane"));
        ended.flatten().collect()
    });

    onit.wait_until_idle();
    let mut winners = BTreeMap::new();
    for (id, streamed) in &endings {
        let (last, earlier) = streamed.split_last().expect("events");
        let is_progress = |gist: &String| gist.ends_with("WORKING") || gist == "artifact";
        assert!(earlier.iter().all(is_progress), "{streamed:?}");
        let task = onit.wait_for_state(id, last);
        let answers = task["history"].to_string().matches("the answer").count();
        assert_eq!(answers, usize::from(last == "COMPLETED"), "{task}");
        *winners.entry(last.clone()).or_insert(0) += 1;
    }
    assert_eq!(endings.len(), ROUNDS);
    println!("won: {winners:?}");
}

/// Returns the task's id, and the gist of what a subscriber saw.
fn race(onit: &Onit, round: usize) -> (String, Vec<String>) {
    let script = format!(r#"mkfifo "$run/end"; : >"$run/paused"; : <"$run/end" # round {round}"#);
    let id = onit.start_task(&script);
    let turn = onit.paused_turn(&id, 1);
    let events = onit.rpc("SubscribeToTask", json!({ "id": id })).stream();
    let tick = onit.folder().join(&format!("tick.{round}"));
    wait_until("an update to begin", || tick.exists());

    let start = Barrier::new(2);
    let canceled = thread::scope(|scope| {
        scope.spawn(|| {
            start.wait();
            turn.call(
                "outcome",
                json!({ "intent": "complete", "text": "the answer" }),
            );
        });
        start.wait();
        // An outcome takes a few commits to land, so a cancel that never waits would always win.
        for _ in 0..round % 8 {
            onit.call("GetTask", json!({ "id": id }));
        }
        onit.call("CancelTask", json!({ "id": id }))["error"].is_null()
    });

    let streamed: Vec<_> = events.map(|event| gist(&event)).collect();
    let ending = if canceled { "CANCELED" } else { "COMPLETED" };
    assert_eq!(streamed.last().map(String::as_str), Some(ending));
    let at_the_end = onit.wait_for_state(&id, ending);
    // Opening the pipe lets the worker exit. Twenty workers that polled would keep both cores busy.
    let pipe = onit.folder().join(&format!("run.{id}.1/end"));
    let _open = File::options().read(true).write(true).open(pipe);
    wait_until("the actor to retire", || {
        onit.inspect(&id)["actor"].is_null()
    });
    assert_eq!(onit.wait_for_state(&id, ending), at_the_end);
    (id, streamed)
}

#[test]
fn a_follow_up_that_races_an_outcome_is_refused_or_reaches_the_worker() {
    let onit = Setup::embedded().start();

    for round in 0..40 {
        let id = onit.start_task("echo first");
        for _ in 0..round % 10 {
            onit.call("GetTask", json!({ "id": id }));
        }
        let sent = onit.call("SendMessage", follow_up(&id, "echo second"));

        let task = onit.wait_for_state(&id, "COMPLETED");
        let answer = &task["artifacts"][0]["parts"][0]["text"];
        match sent["error"]["code"].as_i64() {
            Some(code) => assert_eq!((code, answer), (-32004, &json!("first"))),
            None => assert_eq!(answer, "second"),
        }
    }
}
