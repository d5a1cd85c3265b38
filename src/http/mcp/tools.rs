//! The tools, and what each does.

use std::time::Duration;

use onit_actors::model::{Caller, TaskId};
use serde_json::{Value, json};
use tokio::time::timeout;

use super::render::{self, Position};
use crate::{
    a2a::{fields::Fields, parse_parts, start::Asked},
    authority::embedded::{Search, SendRequest, StoredMessage},
    base::{mcp::text_result, new_id, received::Upload},
    http::a2a::{Dialect, Error, Operations},
};

/// Codex and MCP's TypeScript client give up on a call after 60 seconds.
const LONGEST_WAIT_SECONDS: f64 = 50.0;
const USUAL_WAIT_SECONDS: f64 = 25.0;
const TASKS_LISTED: usize = 20;

pub struct Tools<'a> {
    pub operations: &'a Operations,
    pub caller: Caller,
}

/// `about` is what the operator says of the agent.
pub fn list(about: &str) -> Value {
    let string = |description: &str| json!({ "type": "string", "description": description });
    let task_id = string("The task, as send_task gave it.");
    let message_id = string(
        "Any id of your own. Should you repeat the call with it, the message is taken only once.",
    );
    let wait = |default: f64| {
        let description = format!(
            "How long to wait for the task to end or ask a question. At most {LONGEST_WAIT_SECONDS}, and by default {default}."
        );
        json!({ "type": "number", "minimum": 0, "description": description })
    };
    let tool = |name: &str, description: &str, properties: Value, required: &[&str]| {
        json!({
            "name": name,
            "description": description,
            "inputSchema": { "type": "object", "properties": properties, "required": required },
            "annotations": { "readOnlyHint": matches!(name, "get_task" | "list_tasks") },
        })
    };
    json!([
        tool(
            "send_task",
            &format!(
                "Hand a task to an agent on another machine. It sees only this text, and none of your files. Its operator says of it: {about}"
            ),
            json!({
                "text": string("All that the agent needs to know."),
                "context_id": string("An earlier task's context_id, to go on in that conversation."),
                "from": string("For a new conversation: the branch, tag or pushed commit to start from, if not the agent's usual base."),
                "branch": string("For a new conversation: a branch of the remote to start from and push to, if the operator allows it."),
                "message_id": message_id,
                "wait_seconds": wait(USUAL_WAIT_SECONDS),
            }),
            &["text"],
        ),
        tool(
            "get_task",
            "Check on a task, or wait for it. Gives its answer or question, and its patch if it changed files.",
            json!({
                "task_id": task_id,
                "wait_seconds": wait(0.0),
                "patch_offset": { "type": "integer", "minimum": 0, "description": "To read on in a long patch." },
                "text_offset": { "type": "integer", "minimum": 0, "description": "To read on in a long answer or review." },
                "review": string("To read the review with this id in place of the answer."),
            }),
            &["task_id"],
        ),
        tool(
            "reply",
            "Answer a task's question, or add to a task that is still at work.",
            json!({ "task_id": task_id, "text": string("Your message."), "message_id": message_id, "wait_seconds": wait(USUAL_WAIT_SECONDS) }),
            &["task_id", "text"],
        ),
        tool(
            "cancel_task",
            "Stop a task.",
            json!({ "task_id": task_id, "discard": { "type": "boolean", "description": "Also undo its edits." } }),
            &["task_id"]
        ),
        tool(
            "list_tasks",
            &format!("List your {TASKS_LISTED} latest tasks."),
            json!({}),
            &[]
        ),
    ])
}

impl Tools<'_> {
    /// `None` if there is no such tool.
    pub async fn call(&self, name: &str, arguments: Value, upload: Upload) -> Option<Value> {
        let arguments = Fields::of(arguments, "arguments").unwrap_or_default();
        let result = match name {
            "send_task" => self.send(arguments, false, upload).await,
            "reply" => self.send(arguments, true, upload).await,
            "get_task" => self.get(arguments).await,
            "cancel_task" => self.cancel(arguments).await,
            "list_tasks" => self.list().await,
            _ => return None,
        };
        Some(result.unwrap_or_else(|error| text_result(Err(error))))
    }

    async fn send(
        &self,
        mut arguments: Fields,
        is_reply: bool,
        upload: Upload,
    ) -> Result<Value, Error> {
        let wait = wait(&mut arguments, USUAL_WAIT_SECONDS)?;
        let is_filled = |text: &Value| text.as_str().is_none_or(|it| !it.trim().is_empty());
        let text = arguments.content("text")?.filter(is_filled);
        let text = text.ok_or_else(|| "text is required".to_owned())?;
        let task = is_reply.then(|| arguments.required_id("task_id"));
        let asked = Asked {
            from: arguments.filled_text("from")?,
            branch: arguments.filled_text("branch")?,
            ..Asked::default()
        };
        let sending = SendRequest {
            task: task.transpose()?,
            context: arguments.id("context_id")?,
            message: StoredMessage {
                metadata: asked.to_metadata(),
                ..StoredMessage::new(
                    arguments.id("message_id")?.unwrap_or_else(new_id),
                    parse_parts(json!([{ "text": text }]))?,
                )
            },
            push: None,
        };
        let posted = self
            .operations
            .post(&self.caller, sending, upload, Dialect::Current);
        self.show(&posted.await?.task.id, wait, Position::default())
            .await
    }

    async fn get(&self, mut arguments: Fields) -> Result<Value, Error> {
        let (id, wait) = (
            arguments.required_id("task_id")?,
            wait(&mut arguments, 0.0)?,
        );
        let at = Position {
            text_offset: arguments.count("text_offset")?.unwrap_or(0),
            patch_offset: arguments.count("patch_offset")?.unwrap_or(0),
            review: arguments.filled_text("review")?,
        };
        self.show(&id, wait, at).await
    }

    async fn cancel(&self, mut arguments: Fields) -> Result<Value, Error> {
        let id = arguments.required_id("task_id")?;
        self.operations
            .cancel(&self.caller, &id, arguments.flag("discard")?)
            .await?;
        self.show(&id, Duration::ZERO, Position::default()).await
    }

    async fn list(&self) -> Result<Value, Error> {
        let search = Search {
            context: None,
            state: None,
            changed_since: None,
            after: None,
            page_size: TASKS_LISTED,
            messages: Some(0),
        };
        let inbox = self.operations.inbox();
        let page = inbox.list(&self.caller.id, search, |task| (task.header.clone(), 0));
        let mut tasks = Vec::new();
        for header in page.await?.tasks {
            let summary = inbox.journal().find_task(header.id.clone()).await;
            tasks.push(render::brief(
                &header,
                summary.ok().flatten().map(|it| it.title),
            ));
        }
        Ok(render::list(tasks))
    }

    async fn show(&self, id: &TaskId, wait: Duration, at: Position) -> Result<Value, Error> {
        let (operations, caller, messages) = (self.operations, &self.caller, Some(1));
        let task = match timeout(wait, operations.stopped(caller, id, messages)).await {
            Ok(task) => task?,
            Err(_) => operations.inbox().task(&caller.id, id, messages).await?,
        };
        let branch = operations.branch_if_canceled(&task.header).await;
        render::task(&task, branch, at, operations.journal()).await
    }
}

/// A longer wait than clients allow is cut short, and the caller asks again.
fn wait(arguments: &mut Fields, default: f64) -> Result<Duration, String> {
    let given = arguments.take("wait_seconds");
    let seconds = given.map_or(Some(default), |it| {
        it.as_f64().or_else(|| it.as_str()?.parse().ok())
    });
    let seconds = seconds.filter(|it| *it >= 0.0);
    let seconds = seconds.ok_or("wait_seconds must be a number, 0 or more")?;
    Ok(Duration::from_secs_f64(seconds.min(LONGEST_WAIT_SECONDS)))
}
