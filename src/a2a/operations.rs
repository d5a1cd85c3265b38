//! What a caller can do, whichever binding it calls by.

use a2a_types::{SendMessageResponse, Task};
use onit_actors::model::{Caller, TaskId};
use tokio_util::sync::CancellationToken;

use super::{
    error::Error,
    render,
    requests::{CancelTask, GetTask, SendMessage},
};
use crate::authority::embedded::{Desk, Refusal};

pub struct Operations {
    desk: Desk,
    closing: CancellationToken,
}

impl Operations {
    pub fn new(desk: Desk) -> Self {
        Self {
            desk,
            closing: CancellationToken::new(),
        }
    }

    pub async fn send_message(
        &self,
        caller: &Caller,
        request: SendMessage,
    ) -> Result<SendMessageResponse, Error> {
        if request.wants_push {
            return Err(Error::PushNotSupported);
        }
        let sent = self
            .desk
            .send_message(caller, request.task, request.context, request.letter);
        let id = sent.await?;
        if !request.return_immediately {
            let stopped = self.desk.inbox().stopped(&id);
            self.closing
                .run_until_cancelled(stopped)
                .await
                .transpose()?;
        }
        let task = self.show(caller, &id, request.history_length).await?;
        Ok(SendMessageResponse::Task(task))
    }

    pub async fn get_task(&self, caller: &Caller, request: GetTask) -> Result<Task, Error> {
        self.show(caller, &request.id, request.history_length).await
    }

    pub async fn cancel_task(&self, caller: &Caller, request: CancelTask) -> Result<Task, Error> {
        match self.desk.cancel_as_caller(caller, request.id.clone()).await {
            Ok(()) => self.show(caller, &request.id, None).await,
            Err(Refusal::Ended) => Err(Error::TaskNotCancelable),
            Err(refusal) => Err(refusal.into()),
        }
    }

    /// Ends every wait, now and from now on.
    pub fn close(&self) {
        self.closing.cancel();
    }

    async fn show(
        &self,
        caller: &Caller,
        id: &TaskId,
        history_length: Option<usize>,
    ) -> Result<Task, Error> {
        let task = self.desk.inbox().task(&caller.id, id).await?;
        Ok(render::task(&task, history_length))
    }
}
