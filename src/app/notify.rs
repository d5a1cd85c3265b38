//! Runs `notify.command`, to tell the operator of a request, an outage, a spent budget or a failure.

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
    process::{Exit, Program},
    runner::local::Hosts,
};

const TIME_LIMIT: Duration = Duration::from_secs(30);
const AT_ONCE: usize = 4;
/// What it prints is not used.
const MAX_OUTPUT_BYTES: usize = 1 << 20;

/// `program` is the command as the config last had it.
pub async fn run(
    mut alerts: Receiver<Alert>,
    program: watch::Receiver<Option<Program>>,
    hosts: Hosts,
) {
    let permits = Arc::new(Semaphore::new(AT_ONCE));
    while let Ok(permit) = permits.clone().acquire_owned().await {
        let alert = match alerts.recv().await {
            Ok(alert) => alert,
            Err(RecvError::Lagged(count)) if program.borrow().is_some() => {
                log::warn!("notify.command missed {count} events");
                continue;
            }
            Err(RecvError::Lagged(_)) => continue,
            Err(RecvError::Closed) => return,
        };
        if let Some(program) = program.borrow().clone() {
            let (hosts, event) = (hosts.clone(), describe(alert));
            actix::spawn(async move {
                tell(program, &event, &hosts).await;
                drop(permit);
            });
        }
    }
}

/// It holds nothing that a caller or a worker wrote, but for ids.
fn describe(alert: Alert) -> Value {
    let (event, task, text) = match alert {
        Alert::Approval(Approval { id, task_id, .. }) => {
            let text = format!(
                "Approval {id} waits. `onit approvals` shows it, and `onit approve {id}` or `onit deny {id}` decides."
            );
            ("approval", task_id, text)
        }
        Alert::Outage {
            agent,
            task,
            reason,
        } => {
            let reason = reason.describe(Timestamp::now());
            (
                "outage",
                task,
                format!("The agent {agent} is unavailable: {reason}. Its tasks wait."),
            )
        }
        Alert::Budget {
            caller,
            task,
            cause,
        } => (
            "budget",
            task,
            format!("{caller} has used up {} until 00:00 UTC.", cause.limit),
        ),
        Alert::Unmetered { agent, task, limit } => (
            "budget",
            task,
            format!(
                "The agent {agent} reports nothing that counts toward {limit}, so that budget does not hold for it."
            ),
        ),
        Alert::Failed { agent, task } => (
            "failed",
            task,
            format!(
                "A task of the agent {agent} has failed. `onit tasks --state failed` lists it."
            ),
        ),
    };
    json!({"event": event, "task_id": task, "text": text})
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
