//! A running attempt's line back to its task.

use std::sync::Arc;

use actix::Addr;
use tokio::sync::{Mutex, mpsc, oneshot};
use tokio_util::sync::CancellationToken;

use super::{FromWorker, TaskActor};
use crate::{
    lifecycle::{Assignment, Checkout, Instruction, Rejection, Remark, Report, RunId},
    model::{Errand, Outcome, Standing},
    ports::Observation,
};

/// Whatever is reported through a link counts for its own attempt alone.
#[derive(Clone)]
pub struct TurnLink {
    pub(super) task: Addr<TaskActor>,
    pub(super) run: RunId,
    pub(super) stop: CancellationToken,
    pub(super) assignment: Arc<Assignment>,
    pub(super) instructions: Arc<Mutex<mpsc::UnboundedReceiver<Instruction>>>,
}

impl TurnLink {
    /// Which attempt this is.
    pub fn assignment(&self) -> &Assignment {
        &self.assignment
    }

    /// Hands over a numbered report, and waits until the task has taken it. That is not yet durable.
    pub async fn report(&self, number: u64, report: Report) {
        let report = FromWorker::Report(self.run, number, report);
        let _ = self.task.send(report).await;
    }

    /// `Ok` means that all that was reported before is journaled.
    pub async fn flush(&self) -> Result<(), Rejection> {
        let (answer, journaled) = oneshot::channel();
        self.task.do_send(FromWorker::Flush(answer));
        let journaled = journaled.await.unwrap_or(Err(Rejection::AttemptOver));
        journaled.map(drop)
    }

    /// `Ok` means that this is journaled, and that [`Worker::wrap_up`](crate::ports::Worker::wrap_up)
    /// will follow the attempt.
    pub async fn check_out(&self, checkout: Checkout) -> Result<(), Rejection> {
        let (answer, journaled) = oneshot::channel();
        self.task
            .do_send(FromWorker::CheckedOut(self.run, checkout, answer));
        let journaled = journaled.await.unwrap_or(Err(Rejection::AttemptOver));
        journaled.map(drop)
    }

    /// What the task wants of the attempt next. `None` means that it has no more to say. Cancel safe.
    pub async fn instruction(&self) -> Option<Instruction> {
        self.instructions.lock().await.recv().await
    }

    /// Waits until the task has taken the name, so that a flood of them cannot pile up.
    pub async fn used_tool(&self, name: String) -> Result<(), Rejection> {
        if self.stop.is_cancelled() {
            return Err(Rejection::AttemptOver);
        }
        let sent = self.task.send(FromWorker::Tool(self.run, name)).await;
        sent.map_err(|_| Rejection::AttemptOver)
    }

    /// Puts something in the task's timeline, unless the attempt is over.
    pub async fn remark(&self, remark: Remark) {
        let _ = self.task.send(FromWorker::Remark(self.run, remark)).await;
    }

    /// Tells the task what the attempt's end will have no room for.
    pub async fn observe(&self, observation: Observation) {
        let report = FromWorker::Observation(self.run, observation);
        let _ = self.task.send(report).await;
    }

    /// `Ok` means that the outcome is journaled, and will be delivered whatever happens next.
    pub async fn name_outcome(&self, outcome: Outcome) -> Result<(), Rejection> {
        let (answer, journaled) = oneshot::channel();
        self.task
            .do_send(FromWorker::Outcome(self.run, outcome, answer));
        journaled
            .await
            .unwrap_or(Err(Rejection::AttemptOver))
            .map(drop)
    }

    /// `Ok` means that the errand is journaled, and gives the delegations that it concerned.
    pub async fn run_errand(&self, errand: Errand) -> Result<Vec<Standing>, Rejection> {
        let (answer, journaled) = oneshot::channel();
        self.task
            .do_send(FromWorker::Errand(self.run, errand, answer));
        journaled.await.unwrap_or(Err(Rejection::AttemptOver))
    }

    /// Resolves when the attempt must stop.
    pub async fn stopped(&self) {
        self.stop.cancelled().await;
    }
}
