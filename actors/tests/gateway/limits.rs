//! Pauses and budgets, through the actors and a restart.

use jiff::Timestamp;
use onit_actors::{
    self,
    model::{Report, TaskState, Usage, day_of},
};

use crate::rig::{Rig, until};

#[actix::test]
async fn a_pause_outlives_a_restart_and_keeps_the_queue() {
    let mut rig = Rig::start(|_| {}).await;
    rig.gateway.set_paused(None, true).await.unwrap();
    rig.submit("t").await.unwrap();

    rig.restart().await;
    until(|| rig.gateway.monitor.agents()[0].queued == 1).await;
    assert!(rig.gateway.monitor.agents()[0].paused);

    rig.gateway.set_paused(None, false).await.unwrap();
    rig.next_attempt().await.answer("done");
    rig.ends("t", TaskState::Completed).await;
}

#[actix::test]
async fn a_turn_past_the_budget_fails_and_the_next_waits_through_a_restart_for_a_larger_one() {
    let today = day_of(Timestamp::now());
    let mut rig = Rig::start(|it| it.max_concurrent = 1).await;
    rig.allow_tokens(100).await;
    let costly = rig.run("costly").await;
    rig.submit("next").await.unwrap();
    let spending = Usage {
        input_tokens: 101,
        ..Usage::default()
    };

    costly.link.report(Some(1), Report::Usage(spending)).await;
    rig.ends("costly", TaskState::Failed).await;
    assert!(rig.last_said("costly").contains("tokens_per_day"));

    rig.restart().await;
    // Midnight rightly ends the hold.
    until(|| rig.gateway.monitor.agents()[0].queued == 1 || day_of(Timestamp::now()) != today)
        .await;

    rig.allow_tokens(200).await;
    rig.next_attempt().await.answer("done");
    rig.ends("next", TaskState::Completed).await;
}
