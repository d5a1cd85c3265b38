//! Runs `notify.command`, to tell the operator of the events that are asked for.

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use onit_actors::{lifecycle::Approval, monitor::Alert};
use serde_json::{Value, json};
use tokio::{
    sync::{
        Semaphore,
        broadcast::{Receiver, error::RecvError},
        watch,
    },
    time::sleep,
};

use crate::{
    config::{Notice, Notifier},
    process::{Exit, Program},
    runner::local::Hosts,
};

const TIME_LIMIT: Duration = Duration::from_secs(30);
const AT_ONCE: usize = 4;
const MAX_WAITING: usize = 1000;
/// What it prints is not used.
const MAX_OUTPUT_BYTES: usize = 1 << 20;

/// `notifier` is as the config last had it. Events that are not asked for take no room from those that are.
pub async fn run(
    mut alerts: Receiver<Alert>,
    notifier: watch::Receiver<Option<Notifier>>,
    hosts: Hosts,
) {
    let [running, waiting] = [AT_ONCE, MAX_WAITING].map(|it| Arc::new(Semaphore::new(it)));
    loop {
        let received = alerts.recv().await;
        let (alert, Notifier { program, events }) = match (received, notifier.borrow().clone()) {
            (Err(RecvError::Closed), _) => return,
            (_, None) => continue,
            (Err(RecvError::Lagged(count)), _) => {
                log::warn!("notify.command missed {count} events");
                continue;
            }
            (Ok(alert), Some(notifier)) => (alert, notifier),
        };
        let (notice, event) = describe(alert);
        if !events.contains(&notice) {
            continue;
        }
        let Ok(place) = waiting.clone().try_acquire_owned() else {
            log::warn!("notify.command missed an event");
            continue;
        };
        let (hosts, running) = (hosts.clone(), running.clone());
        actix::spawn(async move {
            let _permits = (place, running.acquire().await);
            tell(program, &event, &hosts).await;
        });
    }
}

/// It holds nothing that a caller or a worker wrote, but for ids.
fn describe(alert: Alert) -> (Notice, Value) {
    let (event, task, text) = match alert {
        Alert::Approval(Approval { id, task_id, .. }) => {
            let text = format!(
                "Approval {id} waits. `onit approvals` shows it, and `onit approve {id}` or `onit deny {id}` decides."
            );
            (Notice::Approval, task_id, text)
        }
        Alert::Outage {
            agent,
            task,
            reason,
        } => {
            let reason = reason.describe(Timestamp::now());
            (
                Notice::Outage,
                task,
                format!("The agent {agent} is unavailable: {reason}. Its tasks wait."),
            )
        }
        Alert::Budget {
            caller,
            task,
            cause,
        } => (
            Notice::Budget,
            task,
            format!("{caller} has used up {} until 00:00 UTC.", cause.limit),
        ),
        Alert::Unmetered { agent, task, limit } => (
            Notice::Budget,
            task,
            format!(
                "The agent {agent} reports nothing that counts toward {limit}, so that budget does not hold for it."
            ),
        ),
        Alert::Question { agent, task } => (
            Notice::Question,
            task,
            format!(
                "A task of the agent {agent} asks a question. `onit tasks --state input_required` lists it."
            ),
        ),
        Alert::Completed { agent, task } => (
            Notice::Completed,
            task,
            format!("A task of the agent {agent} has completed."),
        ),
        Alert::Failed { agent, task } => (
            Notice::Failed,
            task,
            format!(
                "A task of the agent {agent} has failed. `onit tasks --state failed` lists it."
            ),
        ),
    };
    (
        event,
        json!({"event": event, "task_id": task, "text": text}),
    )
}

async fn tell(program: Program, event: &Value, hosts: &Hosts) {
    let input = format!("{event}\n");
    let ran = hosts.capture(
        program,
        input.as_bytes(),
        MAX_OUTPUT_BYTES,
        sleep(TIME_LIMIT),
    );
    // Its stderr may quote a webhook's URL, which is a secret.
    match ran.await.exit {
        Exit::Code(0) => {}
        exit => log::warn!(
            "notify.command failed for the event {} of task {}: {exit}",
            event["event"],
            event["task_id"]
        ),
    }
}
