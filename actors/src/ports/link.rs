//! A running attempt's line back to its task.

use std::sync::Arc;

use actix::Recipient;
use tokio::sync::{Mutex, mpsc, oneshot};
use tokio_util::sync::CancellationToken;

use crate::{
    lifecycle::RunId,
    model::{Assignment, DelegationStatus, Instruction, Rejection, Report, WorkerCall},
};

/// Whatever goes through a link counts for its own attempt alone.
#[derive(Clone)]
pub struct TurnLink {
    pub(crate) task: Recipient<FromWorker>,
    pub(crate) run: RunId,
    pub(crate) stop: CancellationToken,
    pub(crate) assignment: Arc<Assignment>,
    pub(crate) instructions: Arc<Mutex<mpsc::UnboundedReceiver<Instruction>>>,
}

#[derive(actix::Message)]
#[rtype(result = "()")]
pub(crate) enum FromWorker {
    Report(RunId, Option<u64>, Report),
    Call(RunId, WorkerCall, WorkerAnswer),
}

pub(crate) type WorkerAnswer = oneshot::Sender<Result<Vec<DelegationStatus>, Rejection>>;

impl TurnLink {
    /// Which attempt this is.
    pub fn assignment(&self) -> &Assignment {
        &self.assignment
    }

    /// Waits until the task has taken the report, so that a flood cannot pile up. It is not yet durable.
    /// A host numbers its reports from 1, and each is applied once however often it comes.
    pub async fn report(&self, number: Option<u64>, report: Report) {
        let report = FromWorker::Report(self.run, number, report);
        // A task that is gone has stopped the attempt.
        let _ = self.task.send(report).await;
    }

    /// `Ok` means that the call is journaled, and gives the delegations that it concerned.
    pub async fn call(&self, call: WorkerCall) -> Result<Vec<DelegationStatus>, Rejection> {
        let (answer, journaled) = oneshot::channel();
        self.task.do_send(FromWorker::Call(self.run, call, answer));
        journaled.await.unwrap_or(Err(Rejection::AttemptOver))
    }

    /// What the task wants of the attempt next. `None` means that it has no more to say. Cancel safe.
    pub async fn instruction(&self) -> Option<Instruction> {
        self.instructions.lock().await.recv().await
    }

    /// Resolves when the attempt must stop.
    pub async fn stopped(&self) {
        self.stop.cancelled().await;
    }
}
