//! Panics, a journal that cannot be written, and an agent that is unavailable.

use std::time::Duration;

use onit_actors::{
    lifecycle::{Phase, Unavailable},
    model::{Intent, Outage, Outcome, TaskState, WorkerCall},
};

use crate::rig::{Rig, soon, until};

#[actix::test]
async fn a_panic_costs_no_other_task_and_its_own_is_rebuilt() {
    let mut rig = Rig::start(|_| {}).await;
    let bystander = rig.run("bystander").await;
    assert_eq!(rig.webhook("poison").await, Err(Unavailable::Rebuilding));
    drop(rig.run("t").await);
    let second = rig.next_attempt().await;
    assert_eq!((second.turn.attempt, second.turn.interrupted), (2, true));
    second.answer("3 words");
    bystander.answer("4 words");
    rig.ends("t", TaskState::Completed).await;
    rig.ends("bystander", TaskState::Completed).await;
    assert_eq!(
        rig.view("t").messages.len(),
        3,
        "request, receipt and answer"
    );
}

#[actix::test]
async fn a_task_whose_actor_keeps_panicking_is_failed() {
    let mut rig = Rig::start(|settings| settings.policy.max_attempts = 100).await;
    drop(rig.run("t").await);
    for _ in 0..4 {
        drop(rig.next_attempt().await);
    }

    rig.ends("t", TaskState::Failed).await;

    assert!(rig.last_said("t").contains("could not go on"));
}

#[actix::test]
async fn a_journal_thread_that_dies_is_replaced_and_no_result_is_lost() {
    let mut rig = Rig::start(|_| {}).await;
    let attempt = rig.run("t").await;

    let stop = rig.journal.write(|_| {
        Ok((
            actix::Arbiter::current().stop(),
            std::thread::current().id(),
        ))
    });
    let (_, first_thread) = stop.await.unwrap();
    attempt.answer("3 words");

    rig.ends("t", TaskState::Completed).await;
    let thread = rig.journal.write(|_| Ok(std::thread::current().id()));
    assert_ne!(thread.await.unwrap(), first_thread);
    assert_eq!(
        (&*rig.last_said("t"), rig.journal.status().pending),
        ("3 words", 0)
    );
}

#[actix::test]
async fn a_step_that_joins_the_line_says_nothing_before_its_commit_and_gets_one_by_itself() {
    let mut rig = Rig::start(|settings| settings.max_concurrent = 1).await;
    let _busy = rig.run("busy").await;
    let (release, held) = std::sync::mpsc::channel::<()>();
    drop(rig.journal.write(move |_| Ok(held.recv())));

    let mut verdict = std::pin::pin!(rig.submit("t"));
    tokio::select! {
        early = &mut verdict => panic!("{early:?} came before the commit"),
        () = until(|| rig.journal.status().pending == 2) => {}
    }
    assert_eq!(rig.view("t").messages.len(), 1);
    drop(release);

    assert!(verdict.await.is_ok());
    // Only a commit puts this on the board, and no later step comes to share one.
    until(|| {
        rig.gateway
            .monitor
            .task(&"t".into())
            .is_some_and(|it| it.phase == Phase::Queued)
    })
    .await;
}

#[actix::test]
async fn an_unwritable_journal_admits_nothing_and_loses_no_result() {
    let mut rig = Rig::start(|_| {}).await;
    let attempt = rig.run("t").await;
    rig.break_journal().await;
    let link = attempt.link.clone();
    let named = actix::spawn(async move {
        link.call(WorkerCall::Outcome(Outcome::new(
            Intent::Complete,
            "3 words",
        )))
        .await
    });
    until(|| rig.gateway.monitor.tasks(usize::MAX)[0].phase == Phase::Replying).await;
    assert_eq!(rig.submit("new").await, Err(Unavailable::Journal));
    assert!(!named.is_finished());
    assert_eq!(
        (rig.view("t").state, rig.view("new").state),
        (TaskState::Working, TaskState::Submitted)
    );

    rig.mend_journal().await;
    assert_eq!(soon(named).await.unwrap(), Ok(vec![]));
    attempt.answer("");
    rig.ends("t", TaskState::Completed).await;
    assert_eq!(rig.last_said("t"), "3 words");
}

#[actix::test]
async fn an_outage_pauses_every_new_turn() {
    let mut rig = Rig::start(|s| s.policy.retry = Duration::from_secs(60)).await;
    rig.run("first").await.hit_rate_limit();
    until(|| rig.gateway.monitor.supervisor().outage == Some(Outage::RateLimited)).await;
    rig.submit("second").await.unwrap();
    until(|| rig.last_said("second").contains("queued")).await;
    assert_eq!(
        (
            rig.gateway.monitor.supervisor().running,
            rig.gateway.monitor.supervisor().queued
        ),
        (0, 2)
    );
}

#[actix::test]
async fn a_turn_runs_again_after_an_outage_with_no_attempt_spent() {
    let mut rig = Rig::start(|s| s.policy.max_attempts = 1).await;
    rig.run("t").await.hit_rate_limit();
    rig.next_attempt().await.hit_rate_limit();
    rig.next_attempt().await.answer("3 words");
    rig.ends("t", TaskState::Completed).await;
}

#[actix::test]
async fn an_outage_past_its_limit_fails_the_waiting_tasks_too() {
    let mut rig =
        Rig::start(|s| (s.max_concurrent, s.policy.outage_limit) = (1, Duration::ZERO)).await;
    let attempt = rig.run("first").await;
    rig.submit("second").await.unwrap();
    attempt.hit_rate_limit();
    for id in ["first", "second"] {
        rig.ends(id, TaskState::Failed).await;
        assert!(rig.last_said(id).contains("rate limited"));
    }
}
