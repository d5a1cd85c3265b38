//! What a caller can do, whichever binding it calls by.

use futures_util::FutureExt;
use onit_actors::{
    content::Document,
    journal::Journal,
    lifecycle::Disposition,
    model::{Caller, TaskId, TaskState},
};
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::{
    answer::Answer,
    error::Error,
    method::{Dialect, Method},
    object,
    push::{Configs, Guard},
    render,
    requests::{GetTask, ListTasks, NamedTask, Params, SendMessage, page_token},
    streams::{self, Until},
};
use crate::{
    a2a::start::{BRANCH_KEY, asks_to_discard},
    authority::embedded::{Header, Inbox, InboxTask, Intake, Posted, Refusal, Search, SendRequest},
    base::received::Upload,
};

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
    /// What the params refer to.
    pub upload: Upload,
    /// Push notifications come later, and must be in the caller's dialect too.
    pub dialect: Dialect,
}

impl Operations {
    /// `closing` ends every wait and every stream.
    pub fn new(intake: Intake, guard: Guard, closing: CancellationToken) -> Self {
        Self {
            push_configs: Configs::new(intake.clone(), guard),
            intake,
            closing,
        }
    }

    pub fn inbox(&self) -> &Inbox {
        self.intake.inbox()
    }

    pub fn journal(&self) -> &Journal {
        self.intake.inbox().journal()
    }

    pub async fn perform(&self, call: Call) -> Result<Answer, Error> {
        let Call {
            caller,
            method,
            params,
            upload,
            dialect,
        } = call;
        let configs = &self.push_configs;
        let result = match method {
            Method::SendMessage | Method::SendStreamingMessage => {
                let SendMessage {
                    sending,
                    return_immediately,
                    history_length,
                } = Params::parse(params)?;
                let posted = self.post(&caller, sending, upload, dialect).await?;
                return match method {
                    Method::SendMessage => {
                        Ok(self.answer(caller, posted.task.id, return_immediately, history_length))
                    }
                    _ => self.stream(&caller, posted, history_length).await,
                };
            }
            Method::SubscribeToTask => {
                return self.subscribe(&caller, Params::parse(params)?).await;
            }
            Method::GetTask => {
                let GetTask { id, history_length } = Params::parse(params)?;
                self.show(&caller, &id, history_length).await
            }
            Method::ListTasks => self.list(&caller, Params::parse(params)?).await,
            Method::CancelTask => {
                let discards = asks_to_discard(params["metadata"].as_object());
                let NamedTask(id) = Params::parse(params)?;
                self.cancel(&caller, &id, discards).await?;
                self.show(&caller, &id, None).await
            }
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

    fn answer(
        &self,
        caller: Caller,
        id: TaskId,
        at_once: bool,
        history_length: Option<usize>,
    ) -> Answer {
        let this = self.clone();
        let task = async move {
            let task = match at_once {
                true => this.inbox().task(&caller.id, &id, history_length).await?,
                false => this.stopped(&caller, &id, history_length).await?,
            };
            Ok(object([("task", this.render(&task, history_length).await)]))
        };
        Answer::Awaited(task.boxed_local())
    }

    /// The task once it has ended or asks a question, or as it stands when onit shuts down.
    pub async fn stopped(
        &self,
        caller: &Caller,
        id: &TaskId,
        messages: Option<usize>,
    ) -> Result<InboxTask, Refusal> {
        let stopped = self.inbox().stopped(&caller.id, id, messages);
        match self.closing.run_until_cancelled(stopped).await {
            Some(task) => task,
            None => self.inbox().task(&caller.id, id, messages).await,
        }
    }

    /// Any other task names its branch in its outcome.
    pub async fn branch_if_canceled(&self, task: &Header) -> Option<String> {
        if task.state != TaskState::Canceled {
            return None;
        }
        let work = self.journal().work_of(task.id.clone()).await.ok()?;
        work.branch().map(Into::into)
    }

    async fn render(&self, task: &InboxTask, history_length: Option<usize>) -> Value {
        let mut shown = render::task(task, history_length);
        if let Some(branch) = self.branch_if_canceled(&task.header).await {
            shown["metadata"] = object([(BRANCH_KEY, branch.into())]);
        }
        shown
    }

    /// It starts from the message, so the sender sees every step of even the quickest task.
    async fn stream(
        &self,
        caller: &Caller,
        Posted { task, position }: Posted,
        history_length: Option<usize>,
    ) -> Result<Answer, Error> {
        let inbox = self.intake.inbox();
        let followed = inbox
            .follow(&caller.id, &task.id, position, history_length)
            .await?;
        let closing = self.closing.clone();
        Ok(streams::open(
            followed,
            history_length,
            Until::Stopped,
            closing,
        ))
    }

    async fn subscribe(&self, caller: &Caller, NamedTask(id): NamedTask) -> Result<Answer, Error> {
        let followed = self
            .intake
            .inbox()
            .follow(&caller.id, &id, None, None)
            .await?;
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

    pub async fn post(
        &self,
        caller: &Caller,
        mut sending: SendRequest,
        upload: Upload,
        dialect: Dialect,
    ) -> Result<Posted, Error> {
        if let Some(target) = &mut sending.push {
            self.push_configs.admit(target, dialect).await?;
        }
        let posted = self.intake.send_message(caller, sending, upload).await;
        self.count(posted.as_ref().map(|posted| match posted.position {
            Some(_) => Disposition::Admitted,
            None => Disposition::Duplicate,
        }));
        Ok(posted?)
    }

    /// Ones that take a repeated id for a retry, whatever the rules say.
    #[must_use]
    pub fn deduplicating(self) -> Self {
        Self {
            intake: self.intake.deduplicating(),
            ..self
        }
    }

    fn count(&self, verdict: Result<Disposition, &Refusal>) {
        let verdict = match verdict {
            Ok(disposition) => &disposition.to_string(),
            Err(Refusal::Unavailable(_)) => "unavailable",
            Err(Refusal::OverBudget(_)) => "over_budget",
            Err(Refusal::Ended) => "stopped",
            Err(_) => "stale",
        };
        self.intake.metrics().count_event("a2a", verdict);
    }

    async fn list(&self, caller: &Caller, request: ListTasks) -> Result<Value, Error> {
        let Search {
            page_size,
            messages,
            ..
        } = request.search;
        let show = move |task: &_| {
            let mut task = render::task(task, messages);
            if let Some(fields) = task.as_object_mut().filter(|_| !request.include_artifacts) {
                fields.remove("artifacts");
            }
            let bytes = Document::new(&task).size_without_content();
            (task, bytes)
        };
        let page = self
            .intake
            .inbox()
            .list(&caller.id, request.search, show)
            .await?;
        Ok(object([
            ("tasks", page.tasks.into()),
            (
                "nextPageToken",
                page.next.map(page_token).unwrap_or_default().into(),
            ),
            ("pageSize", page_size.into()),
            ("totalSize", page.total.into()),
        ]))
    }

    pub async fn cancel(&self, caller: &Caller, id: &TaskId, discards: bool) -> Result<(), Error> {
        let canceled = self
            .intake
            .cancel_as_caller(caller, id.clone(), discards)
            .await;
        self.count(canceled.as_ref().map(|()| Disposition::Canceled));
        match canceled {
            Err(Refusal::Ended) => Err(Error::TaskNotCancelable),
            other => Ok(other?),
        }
    }

    async fn show(
        &self,
        caller: &Caller,
        id: &TaskId,
        history_length: Option<usize>,
    ) -> Result<Value, Error> {
        let task = self
            .intake
            .inbox()
            .task(&caller.id, id, history_length)
            .await?;
        Ok(self.render(&task, history_length).await)
    }
}
