//! Admission, slots, sweeps and retirement.

use std::time::{Duration, Instant};

use futures_util::{
    FutureExt,
    future::{join, join_all},
};
use onit_actors::{
    lifecycle::{Disposition, Note, Phase, Request, Unavailable},
    model::{Report, TaskState},
    supervisor::Route,
};

use crate::rig::{Rig, soon, until};

#[actix::test]
async fn a_task_is_shown_while_it_runs_and_retired_when_it_ends() {
    let mut rig = Rig::start(|_| {}).await;
    let attempt = rig.run("t").await;
    attempt.link.report(None, Report::Tool("Bash".into())).await;
    let status = &rig.gateway.monitor.tasks(usize::MAX)[0];
    assert_eq!(
        (status.phase, status.tools.concat()),
        (Phase::Running, "bash".into())
    );
    attempt.answer("3 words");
    rig.ends("t", TaskState::Completed).await;
    assert_eq!(rig.gateway.monitor.supervisor().running, 0);
}

#[actix::test]
async fn webhooks_that_race_with_commits_and_retirement_are_each_judged_once() {
    let mut rig = Rig::start(|_| {}).await;
    let attempt = rig.run("t").await;
    let sender = async || {
        for _ in 0..10 {
            assert_eq!(rig.webhook("t").await, Ok(Disposition::Duplicate));
        }
    };
    join(join_all([sender(), sender(), sender()]), async {
        attempt.answer("3 words")
    })
    .await;
    rig.ends("t", TaskState::Completed).await;
    sender().await;
    until(|| rig.gateway.monitor.tasks(usize::MAX).is_empty()).await;
    let timeline = rig.journal.timeline("t".into()).await.unwrap();
    let count = |is: fn(&Note) -> bool| timeline.iter().filter(|it| is(&it.note)).count();
    assert_eq!(
        (
            count(|note| matches!(note, Note::Judged { .. })),
            count(|note| matches!(note, Note::Started { .. })),
            count(|note| matches!(note, Note::Wrote { .. }))
        ),
        (41, 1, 2)
    );
}

#[actix::test]
async fn a_webhook_for_no_task_leaves_nothing_behind() {
    let rig = Rig::start(|_| {}).await;
    assert_eq!(rig.webhook("unknown").await, Ok(Disposition::Stale));
    until(|| rig.gateway.monitor.tasks(usize::MAX).is_empty()).await;
    assert_eq!(rig.journal.status().commits, 0);
}

#[actix::test]
async fn a_full_queue_refuses_work_and_a_cancellation_frees_a_slot() {
    let mut rig = Rig::start(|s| (s.max_concurrent, s.max_queued) = (1, 1)).await;
    let first = rig.run("first").await;
    assert_eq!(rig.submit("second").await, Ok(Disposition::Admitted));
    assert_eq!(rig.submit("third").await, Err(Unavailable::QueueFull));
    rig.gateway
        .submit(
            Route::to_known(&"first".into()),
            Request::OperatorCancel { discards: false },
        )
        .await
        .unwrap();
    soon(first.link.stopped()).await;
    assert_eq!(rig.next_attempt().await.turn.task.id.as_str(), "second");
}

#[actix::test]
async fn sweeps_make_up_for_lost_webhooks() {
    let mut rig = Rig::start(|s| s.sweep_interval = Duration::from_millis(10)).await;
    rig.create("poison");
    rig.create("t");
    let attempt = rig.next_attempt().await;
    rig.stage
        .tasks
        .lock()
        .unwrap()
        .remove(&attempt.turn.task.id);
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
    let mut rig = Rig::start_with(0, |settings| {
        settings.max_concurrent = 1;
        settings.policy.interval_seconds = 1;
    })
    .await;
    rig.set_grace(Duration::ZERO).await;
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
    assert_eq!(rig.webhook("b").await, Ok(Disposition::Duplicate));
    assert_eq!(rig.gateway.monitor.tasks(9).len(), 4);

    busy.answer("done");
    let first = rig.next_attempt().await;
    assert_eq!(first.turn.task.id.as_str(), "a");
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
async fn a_task_without_an_actor_is_told_of_an_outage() {
    let mut rig = Rig::start_with(0, |settings| {
        settings.max_concurrent = 1;
        settings.policy.outage_limit = Duration::ZERO;
    })
    .await;
    let busy = rig.run("busy").await;
    rig.submit("queued").await.unwrap();
    until(|| rig.gateway.monitor.phases().contains_key(&Phase::Queued)).await;

    busy.hit_rate_limit();

    rig.ends("queued", TaskState::Failed).await;
}

#[actix::test]
async fn ports_run_on_the_callers_thread_and_one_that_blocks_it_stalls_no_actor() {
    let mut rig = Rig::start(|_| {}).await;
    let attempt = rig.run("t").await;
    let threads = rig.stage.threads.lock().unwrap().clone();
    assert_eq!(threads, [std::thread::current().id()].into());

    // Nothing else runs on the ports' thread from here on.
    let mut report = Box::pin(attempt.link.report(None, Report::Tool("Bash".into())));
    (&mut report).now_or_never();
    let began = Instant::now();
    while rig.gateway.monitor.tasks(1)[0].tools.is_empty() {
        assert!(began.elapsed() < Duration::from_secs(20));
        std::thread::yield_now();
    }
}
