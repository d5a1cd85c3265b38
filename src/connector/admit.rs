//! Handing requests to the inbox, in their order. None of it needs the forge.

use onit_actors::model::{Caller, Part, TaskId, TaskRef};
use serde_json::Map;

use super::{Connector, Result};
use crate::{
    a2a::start::Asked,
    authority::embedded::{Refusal, Search, SendRequest, StoredMessage},
    base::received::Upload,
    forge::store::{Action, Conversation, Request},
};

/// Far more than a thread's cap lets be open.
const MAX_CANCELED: usize = 1000;

impl Connector {
    pub(super) async fn admit(&self, request: &mut Request) -> Result<()> {
        let sent = match request.action.clone() {
            None | Some(Action::Say(_) | Action::Free) => return Ok(()),
            Some(Action::Start { text, asked }) => self
                .send(request, None, text, asked)
                .await
                .map(|task| request.task = Some(task)),
            Some(Action::Answer { text, task }) => {
                // Whatever is said next is no answer, even if the task's next event has yet to come.
                for mut asked in self
                    .store
                    .requests_on(request.thread)
                    .await?
                    .into_iter()
                    .filter(|it| it.task.as_ref() == Some(&task))
                {
                    asked.question = None;
                    self.store.save(&asked).await?;
                }
                self.send(request, Some(task), text, Asked::default())
                    .await
                    .map(drop)
            }
            Some(Action::Cancel | Action::End) => self.cancel_all(request).await,
        };
        request.action = match sent {
            Err(refusal @ Refusal::Unavailable(_)) => return Err(refusal.into()),
            Err(Refusal::OverBudget(cause)) => {
                Some(Action::Say(format!("The task was not started: {cause}.")))
            }
            Ok(()) if request.action == Some(Action::End) => Some(Action::Free),
            // The task is over, and the thread has its outcome.
            Ok(()) | Err(_) => None,
        };
        Ok(self.store.save(request).await?)
    }

    /// It waits for what was canceled there to stop.
    pub(super) async fn free(&self, request: &mut Request) -> Result<()> {
        if self
            .runner
            .release(&self.task_in(&request.conversation))
            .await
        {
            request.action = None;
            self.store.save(request).await?;
        }
        Ok(())
    }

    /// It stands for any task of the conversation.
    pub(super) fn task_in(&self, Conversation { caller, context }: &Conversation) -> TaskRef {
        let caller = Caller {
            id: caller.clone(),
            ..Caller::default()
        };
        TaskRef {
            id: TaskId::default(),
            agent: self.forge.agent.clone(),
            context: context.clone(),
            caller,
        }
    }

    /// The tasks of its conversation that have not ended, whoever sent them.
    pub(super) async fn open_tasks(
        &self,
        conversation: &Conversation,
    ) -> std::result::Result<Vec<TaskId>, Refusal> {
        let search = Search {
            context: Some(conversation.context.clone()),
            state: None,
            changed_since: None,
            after: None,
            page_size: MAX_CANCELED,
            messages: Some(0),
        };
        let page = self
            .intake
            .inbox()
            .list(&conversation.caller, search, |task| {
                (task.header.clone(), 0)
            })
            .await?;
        Ok(page
            .tasks
            .into_iter()
            .filter(|it| !it.state.is_terminal())
            .map(|it| it.id)
            .collect())
    }

    /// The inbox takes one id once.
    async fn send(
        &self,
        request: &Request,
        task: Option<TaskId>,
        text: String,
        asked: Asked,
    ) -> std::result::Result<TaskId, Refusal> {
        let id = format!("forge-{}-{}", request.thread, request.id).into();
        let message = StoredMessage {
            metadata: asked.to_metadata(),
            ..StoredMessage::new(id, vec![Part::Text(text.into(), Map::new())])
        };
        let sending = SendRequest {
            task,
            context: Some(request.conversation.context.clone()),
            message,
            push: None,
        };
        Ok(self
            .intake
            .send_message(&caller_of(request), sending, Upload::default())
            .await?
            .task
            .id)
    }

    async fn cancel_all(&self, request: &Request) -> std::result::Result<(), Refusal> {
        for task in self.open_tasks(&request.conversation).await? {
            if let Err(refusal @ Refusal::Unavailable(_)) = self
                .intake
                .cancel_as_caller(&caller_of(request), task, false)
                .await
            {
                return Err(refusal);
            }
        }
        Ok(())
    }
}

fn caller_of(request: &Request) -> Caller {
    Caller {
        id: request.conversation.caller.clone(),
        handle: request.person.clone(),
        organization: None,
    }
}
