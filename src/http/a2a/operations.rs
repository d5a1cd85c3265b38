//! What a caller can do, whichever binding it calls by.

use futures_util::FutureExt;
use onit_actors::{
    lifecycle::Ruling,
    model::{Caller, TaskId},
};
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::{
    answer::Answer,
    error::Error,
    method::{Dialect, Method},
    push::{Configs, Guard},
    render,
    requests::{GetTask, ListTasks, NamedTask, Params, SendMessage, page_token},
    streams::{self, Until},
};
use crate::authority::embedded::{Intake, Posted, Refusal, SendRequest};

#[derive(Clone)]
pub struct Operations {
    intake: Intake,
    push_configs: Configs,
    closing: CancellationToken,
}

/// One call, with its params as A2A 1.0 has them.
pub struct Call {
    pub caller: Caller,
    pub method: Method,
    pub params: Value,
    /// Push notifications come later, and must be in the caller's dialect too.
    pub dialect: Dialect,
}

impl Operations {
    pub fn new(intake: Intake, guard: Guard) -> Self {
        Self {
            push_configs: Configs::new(intake.clone(), guard),
            intake,
            closing: CancellationToken::new(),
        }
    }

    pub async fn perform(&self, call: Call) -> Result<Answer, Error> {
        let (caller, params, dialect) = (call.caller, call.params, call.dialect);
        let configs = &self.push_configs;
        let result = match call.method {
            Method::SendMessage => return self.send(caller, Params::parse(params)?, dialect).await,
            Method::SendStreamingMessage => {
                return self.stream(&caller, Params::parse(params)?, dialect).await;
            }
            Method::SubscribeToTask => {
                return self.subscribe(&caller, Params::parse(params)?).await;
            }
            Method::GetTask => {
                let GetTask { id, history_length } = Params::parse(params)?;
                self.show(&caller, &id, history_length).await
            }
            Method::ListTasks => self.list(&caller, Params::parse(params)?).await,
            Method::CancelTask => self.cancel(&caller, Params::parse(params)?).await,
            Method::CreatePushConfig => {
                configs
                    .create(&caller, Params::parse(params)?, dialect)
                    .await
            }
            Method::GetPushConfig => configs.get(&caller, Params::parse(params)?).await,
            Method::ListPushConfigs => configs.list(&caller, Params::parse(params)?).await,
            Method::DeletePushConfig => configs.delete(&caller, Params::parse(params)?).await,
            Method::GetExtendedCard => {
                Err(Error::UnsupportedOperation("there is no extended card"))
            }
        };
        result.map(Answer::Ready)
    }

    /// Ends every wait and every stream, now and from now on.
    pub fn close(&self) {
        self.closing.cancel();
    }

    async fn send(
        &self,
        caller: Caller,
        request: SendMessage,
        dialect: Dialect,
    ) -> Result<Answer, Error> {
        let id = self.post(&caller, request.sending, dialect).await?.task.id;
        let this = self.clone();
        let task = async move {
            let inbox = this.intake.inbox();
            let stopped = match request.return_immediately {
                true => None,
                false => {
                    this.closing
                        .run_until_cancelled(inbox.stopped(&caller.id, &id))
                        .await
                }
            };
            let task = match stopped {
                Some(task) => task?,
                None => inbox.task(&caller.id, &id).await?,
            };
            let task = json!(render::task(&task, request.history_length));
            Ok(Value::from_iter([("task", task)]))
        };
        Ok(Answer::Awaited(task.boxed_local()))
    }

    async fn stream(
        &self,
        caller: &Caller,
        request: SendMessage,
        dialect: Dialect,
    ) -> Result<Answer, Error> {
        let Posted { task, position } = self.post(caller, request.sending, dialect).await?;
        // It starts from the message, so the sender sees every step of even the quickest task.
        let followed = self
            .intake
            .inbox()
            .follow(&caller.id, &task.id, position)
            .await?;
        let closing = self.closing.clone();
        Ok(streams::open(
            followed,
            request.history_length,
            Until::Stopped,
            closing,
        ))
    }

    async fn subscribe(&self, caller: &Caller, NamedTask(id): NamedTask) -> Result<Answer, Error> {
        let followed = self.intake.inbox().follow(&caller.id, &id, None).await?;
        if followed.0.header.state.is_terminal() {
            return Err(Error::UnsupportedOperation(
                "the task has ended; get it instead",
            ));
        }
        Ok(streams::open(
            followed,
            None,
            Until::Ended,
            self.closing.clone(),
        ))
    }

    async fn post(
        &self,
        caller: &Caller,
        mut sending: SendRequest,
        dialect: Dialect,
    ) -> Result<Posted, Error> {
        if let Some(target) = &mut sending.push {
            self.push_configs.admit(target, dialect).await?;
        }
        let posted = self.intake.send_message(caller, sending).await;
        self.count(posted.as_ref().map(|posted| match posted.position {
            Some(_) => Ruling::Admitted,
            None => Ruling::Duplicate,
        }));
        Ok(posted?)
    }

    fn count(&self, verdict: Result<Ruling, &Refusal>) {
        let verdict = match verdict {
            Ok(ruling) => ruling.name(),
            Err(Refusal::Unavailable(_)) => "unavailable",
            Err(Refusal::Ended) => Ruling::Stopped.name(),
            Err(_) => Ruling::Stale.name(),
        };
        self.intake.metrics().count_event("a2a", verdict);
    }

    async fn list(&self, caller: &Caller, request: ListTasks) -> Result<Value, Error> {
        let page_size = request.search.page_size;
        let listed = self
            .intake
            .inbox()
            .list(&caller.id, request.search, move |task| {
                let mut task = render::task(task, request.history_length);
                task.artifacts.take_if(|_| !request.include_artifacts);
                task
            });
        let page = listed.await?;
        Ok(json!({
            "tasks": page.tasks,
            "nextPageToken": page.next.map(page_token).unwrap_or_default(),
            "pageSize": page_size,
            "totalSize": page.total,
        }))
    }

    async fn cancel(&self, caller: &Caller, NamedTask(id): NamedTask) -> Result<Value, Error> {
        let canceled = self.intake.cancel_as_caller(caller, id.clone()).await;
        self.count(canceled.as_ref().map(|()| Ruling::Canceled));
        match canceled {
            Ok(()) => self.show(caller, &id, None).await,
            Err(Refusal::Ended) => Err(Error::TaskNotCancelable),
            Err(refusal) => Err(refusal.into()),
        }
    }

    async fn show(
        &self,
        caller: &Caller,
        id: &TaskId,
        history_length: Option<usize>,
    ) -> Result<Value, Error> {
        let task = self.intake.inbox().task(&caller.id, id).await?;
        Ok(json!(render::task(&task, history_length)))
    }
}
