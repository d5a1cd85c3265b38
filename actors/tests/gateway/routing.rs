//! Admission, slots, sweeps and retirement.

use std::time::Duration;

use futures_util::future::{join, join_all};
use onit_actors::{
    content::Contents,
    lifecycle::{Phase, Ruling, Unavailable},
    model::TaskState,
    supervisor::Request,
};

use crate::rig::{Rig, soon, until};

#[actix::test]
async fn a_task_is_shown_while_it_runs_and_retired_when_it_ends() {
    let mut rig = Rig::start(|_| {}).await;
    let attempt = rig.run("t").await;
    attempt.link.used_tool("Bash".into()).await.unwrap();
    let status = &rig.gateway.tasks(usize::MAX)[0];
    assert_eq!(
        (status.phase, status.tools.concat()),
        (Phase::Running, "bash".into())
    );
    attempt.answer("3 words");
    rig.ends("t", TaskState::Completed).await;
    assert_eq!(rig.gateway.status().running, 0);
}

#[actix::test]
async fn webhooks_that_race_with_commits_and_retirement_are_each_judged_once() {
    let mut rig = Rig::start(|_| {}).await;
    let attempt = rig.run("t").await;
    let sender = async || {
        for _ in 0..10 {
            assert_eq!(rig.webhook("t").await, Ok(Ruling::Duplicate));
        }
    };
    join(join_all([sender(), sender(), sender()]), async {
        attempt.answer("3 words")
    })
    .await;
    rig.ends("t", TaskState::Completed).await;
    sender().await;
    until(|| rig.gateway.tasks(usize::MAX).is_empty()).await;
    let timeline = rig
        .journal
        .inspect_task("t".into())
        .await
        .unwrap()
        .unwrap()
        .timeline;
    let count = |event| {
        timeline
            .iter()
            .filter(|entry| entry.note["event"] == event)
            .count()
    };
    assert_eq!(
        (count("judged"), count("started"), count("wrote")),
        (41, 1, 2)
    );
}

#[actix::test]
async fn a_webhook_for_no_task_leaves_nothing_behind() {
    let rig = Rig::start(|_| {}).await;
    assert_eq!(rig.webhook("unknown").await, Ok(Ruling::Stale));
    until(|| rig.gateway.tasks(usize::MAX).is_empty()).await;
    assert_eq!(rig.journal.status().commits, 0);
}

#[actix::test]
async fn a_full_queue_refuses_work_and_a_cancellation_frees_a_slot() {
    let mut rig = Rig::start(|s| (s.max_concurrent, s.max_queued) = (1, 1)).await;
    let first = rig.run("first").await;
    assert_eq!(rig.submit("second").await, Ok(Ruling::Admitted));
    assert_eq!(rig.submit("third").await, Err(Unavailable::QueueFull));
    rig.gateway
        .submit(&"first".into(), Request::OperatorCancel)
        .await
        .unwrap();
    soon(first.link.stopped()).await;
    assert_eq!(rig.next_attempt().await.turn.task.as_str(), "second");
}

#[actix::test]
async fn sweeps_make_up_for_lost_webhooks() {
    let mut rig = Rig::start(|s| s.sweep_interval = Duration::from_millis(10)).await;
    rig.create("poison");
    rig.create("t");
    let attempt = rig.next_attempt().await;
    rig.stage.tasks.lock().unwrap().remove(&attempt.turn.task);
    soon(attempt.link.stopped()).await;
}

#[actix::test]
async fn a_summarizer_that_hangs_costs_only_its_sentence() {
    let mut rig = Rig::start(|s| s.policy.interval_seconds = 1).await;
    let _attempt = rig.run("t").await;
    until(|| rig.last_said("t").starts_with("I'm continuing")).await;
}

#[actix::test]
async fn queued_tasks_that_give_up_their_actors_keep_their_updates_and_their_order() {
    let mut rig = Rig::start_with(Some(0), |settings| {
        settings.max_concurrent = 1;
        settings.policy.interval_seconds = 1;
        settings.grace = Duration::ZERO;
    })
    .await;
    let busy = rig.run("busy").await;
    for id in ["a", "b", "c"] {
        rig.submit(id).await.unwrap();
    }
    until(|| {
        ["a", "b", "c"]
            .iter()
            .all(|id| rig.last_said(id).contains("is queued and"))
    })
    .await;
    assert_eq!(rig.webhook("b").await, Ok(Ruling::Duplicate));
    assert_eq!(rig.gateway.tasks(9).len(), 4);

    busy.answer("done");
    let first = rig.next_attempt().await;
    assert_eq!(first.turn.task.as_str(), "a");
    first.answer("done");
    let _second = rig.next_attempt().await;
    rig.restart().await;

    for _ in 0..2 {
        rig.next_attempt().await.answer("done");
    }
    for id in ["b", "c"] {
        rig.ends(id, TaskState::Completed).await;
    }
}

#[actix::test]
async fn an_authority_that_knows_nothing_of_references_gets_the_content() {
    let mut rig = Rig::start(|_| {}).await;
    let attempt = rig.run("t").await;
    let (mut contents, long) = (Contents::default(), "x".repeat(9000));
    let part = serde_json::json!({ "text": contents.add_text(long.clone()) });
    rig.journal.store(&"t".into(), contents).await.unwrap();
    let outcome = serde_json::json!({ "intent": "complete", "text": "done", "artifacts": [{ "artifactId": "a", "parts": [part] }] });

    attempt
        .link
        .name_outcome(serde_json::from_value(outcome).unwrap())
        .await
        .unwrap();

    rig.ends("t", TaskState::Completed).await;
    assert!(rig.view("t").messages[2].texts().eq(["done", &long]));
}

#[actix::test]
async fn a_task_without_an_actor_is_told_of_an_outage() {
    let mut rig = Rig::start_with(Some(0), |settings| {
        settings.max_concurrent = 1;
        settings.policy.outage_limit = Duration::ZERO;
    })
    .await;
    let busy = rig.run("busy").await;
    rig.submit("queued").await.unwrap();
    until(|| rig.gateway.phases().contains_key(&Phase::Queued)).await;

    busy.hit_rate_limit();

    rig.ends("queued", TaskState::Failed).await;
}
