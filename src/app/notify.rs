//! Runs `notify.command`, to tell the operator that something waits.

use std::{sync::Arc, time::Duration};

use onit_actors::lifecycle::Approval;
use serde_json::json;
use tokio::{
    sync::{
        Semaphore,
        broadcast::{Receiver, error::RecvError},
    },
    time::sleep,
};

use crate::{
    config::Config,
    process::{Exit, Program},
    runner::local::Hosts,
};

const TIME_LIMIT: Duration = Duration::from_secs(30);
const AT_ONCE: usize = 4;
/// What it prints is not used.
const MAX_OUTPUT_BYTES: usize = 1 << 20;

#[derive(Clone)]
pub struct Notifier {
    program: Program,
    hosts: Hosts,
}

impl Notifier {
    pub fn new(config: &Config, hosts: Hosts) -> anyhow::Result<Option<Self>> {
        let program = config.notify_program()?;
        Ok(program.map(|program| Self { program, hosts }))
    }

    pub async fn run(self, mut approvals: Receiver<Approval>) {
        let permits = Arc::new(Semaphore::new(AT_ONCE));
        while let Ok(permit) = permits.clone().acquire_owned().await {
            match approvals.recv().await {
                Ok(approval) => {
                    let notifier = self.clone();
                    actix::spawn(async move {
                        notifier.tell(&approval).await;
                        drop(permit);
                    });
                }
                Err(RecvError::Lagged(count)) => log::warn!("notify.command missed {count} events"),
                Err(RecvError::Closed) => return,
            }
        }
    }

    async fn tell(&self, Approval { id, task_id, .. }: &Approval) {
        let text = format!(
            "Approval {id} waits. `onit approvals` shows it, and `onit approve {id}` or `onit deny {id}` decides."
        );
        let event = json!({"event": "approval", "task_id": task_id, "text": text});
        let (program, input) = (self.program.clone(), format!("{event}\n"));
        let ran = (self.hosts).capture(
            program,
            input.as_bytes(),
            MAX_OUTPUT_BYTES,
            sleep(TIME_LIMIT),
        );
        // Its stderr may quote a webhook's URL, which is a secret.
        match ran.await.exit {
            Exit::Code(0) => {}
            exit => log::warn!("notify.command failed for approval {id}: {exit}"),
        }
    }
}
