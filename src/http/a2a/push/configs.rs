//! The operations on a task's push configs.

use onit_actors::model::{Caller, TaskId};
use serde_json::{Value, json};

use super::Guard;
use crate::{
    authority::embedded::{Intake, PushTarget},
    http::a2a::{
        error::Error,
        method::Dialect,
        requests::{CreatePushConfig, ListPushConfigs, NamedPushConfig},
    },
};

#[derive(Clone)]
pub struct Configs {
    intake: Intake,
    guard: Guard,
}

impl Configs {
    pub fn new(intake: Intake, guard: Guard) -> Self {
        Self { intake, guard }
    }

    /// Makes a target fit to be stored, or refuses it.
    pub async fn admit(&self, target: &mut PushTarget, dialect: Dialect) -> Result<(), Error> {
        target.is_legacy = dialect == Dialect::Legacy;
        let checked = self.guard.check(&target.url).await;
        checked.map_err(|private| Error::InvalidParams(private.to_string()))
    }

    pub async fn create(
        &self,
        caller: &Caller,
        request: CreatePushConfig,
        dialect: Dialect,
    ) -> Result<Value, Error> {
        let CreatePushConfig { task, mut target } = request;
        // A missing task is the first thing to tell.
        self.targets(caller, &task).await?;
        self.admit(&mut target, dialect).await?;
        let shown = show(&task, &target);
        self.intake.subscribe(caller, task, target).await?;
        Ok(shown)
    }

    pub async fn get(&self, caller: &Caller, request: NamedPushConfig) -> Result<Value, Error> {
        let targets = self.targets(caller, &request.task).await?;
        let found = targets.iter().find(|target| target.id == request.id);
        Ok(show(&request.task, found.ok_or(Error::PushConfigNotFound)?))
    }

    pub async fn list(&self, caller: &Caller, request: ListPushConfigs) -> Result<Value, Error> {
        let mut targets = self.targets(caller, &request.task).await?;
        targets.retain(|target| target.id > request.after);
        let has_more = targets.len() > request.page_size;
        targets.truncate(request.page_size);
        let configs: Vec<Value> = targets.iter().map(|it| show(&request.task, it)).collect();
        let last = targets.last().filter(|_| has_more);
        Ok(json!({ "configs": configs, "nextPageToken": last.map_or("", |it| &it.id) }))
    }

    pub async fn delete(&self, caller: &Caller, request: NamedPushConfig) -> Result<Value, Error> {
        self.intake
            .inbox()
            .unsubscribe(&caller.id, &request.task, request.id)
            .await?;
        Ok(json!({}))
    }

    async fn targets(&self, caller: &Caller, task: &TaskId) -> Result<Vec<PushTarget>, Error> {
        Ok(self.intake.inbox().push_targets(&caller.id, task).await?)
    }
}

/// Credentials are never shown again.
fn show(task: &TaskId, target: &PushTarget) -> Value {
    let mut config = json!({ "id": target.id, "taskId": task, "url": target.url });
    if let Some(token) = &target.token {
        config["token"] = token.as_str().into();
    }
    if let Some(scheme) = &target.scheme {
        config["authentication"] = json!({ "scheme": scheme });
    }
    config
}
