//! Draining.

use std::time::Duration;

use futures_util::future::join;
use onit_actors::{
    lifecycle::{Disposition, Hint, Request, ShutdownMode, Unavailable},
    model::{AgentName, TaskState},
    supervisor::{Purpose, Route},
};

use crate::rig::{Rig, soon, until};

#[actix::test]
async fn the_gate_closes_and_what_is_under_way_finishes() {
    let mut rig = Rig::start(|_| {}).await;
    let attempt = rig.run("running").await;
    rig.create("entered");
    let pass = rig
        .gateway
        .enter(
            Route::to(&AgentName::default(), &"entered".into()),
            Purpose::Hint,
        )
        .await
        .unwrap();
    let meanwhile = async {
        assert_eq!(rig.submit("late").await, Err(Unavailable::Draining));
        attempt.answer("3 words");
        rig.ends("running", TaskState::Completed).await;
        let verdict = pass.submit(Request::Hint(Hint::Listed)).await.unwrap();
        assert_eq!(verdict.disposition, Disposition::Admitted);
    };
    soon(join(rig.gateway.shut_down(ShutdownMode::Stop), meanwhile)).await;
    assert!(rig.last_said("entered").contains("queued"));
}

#[actix::test]
async fn a_turn_that_outlasts_the_grace_resumes_at_the_next_start() {
    let mut rig = Rig::start(|_| {}).await;
    rig.set_grace(Duration::ZERO).await;
    let _stopped = rig.run("t").await;
    rig.restart().await;
    let turn = rig.next_attempt().await.turn;
    assert_eq!((turn.attempt, turn.interrupted), (1, true));
}

#[actix::test]
async fn a_task_that_waits_to_be_rebuilt_holds_nothing_up() {
    let rig = Rig::start(|_| {}).await;
    assert_eq!(rig.webhook("poison").await, Err(Unavailable::Rebuilding));
    let at_once = tokio::time::timeout(
        Duration::from_millis(200),
        rig.gateway.shut_down(ShutdownMode::Stop),
    );
    at_once.await.unwrap();
    assert!(rig.gateway.monitor.tasks(usize::MAX).is_empty());
}

#[actix::test]
async fn a_result_that_cannot_be_stored_gets_the_grace_period() {
    let mut rig = Rig::start(|_| {}).await;
    let attempt = rig.run("t").await;
    rig.break_journal().await;
    let meanwhile = async {
        attempt.answer("3 words");
        until(|| rig.gateway.monitor.supervisor().running == 0).await;
        rig.mend_journal().await;
    };
    soon(join(rig.gateway.shut_down(ShutdownMode::Stop), meanwhile)).await;
    assert_eq!(rig.last_said("t"), "3 words");
}

#[actix::test]
async fn a_journal_that_stays_broken_does_not_prevent_the_end() {
    let mut rig = Rig::start(|_| {}).await;
    rig.set_grace(Duration::ZERO).await;
    let _attempt = rig.run("t").await;
    rig.break_journal().await;
    soon(rig.gateway.shut_down(ShutdownMode::Stop)).await;
}
