//! Putting a request for approval to the person at the terminal.

use std::io::{self, IsTerminal, Write};

use a2a_types::{Message, Part, Role, Task, TaskState};
use onit_actors::model::Kind;
use tokio::task::spawn_blocking;

use crate::{
    a2a::{KIND_KEY, client::reading::text},
    cli::terminal::note,
};

/// The request that the task shows, if it shows one.
pub fn request_in(task: &Task) -> Option<&Message> {
    let message = task.status.message.as_ref()?;
    let kind = message.metadata.as_ref()?.get(KIND_KEY)?;
    (task.status.state == TaskState::InputRequired && *kind == Kind::ApprovalRequest.to_string())
        .then_some(message)
}

/// The answer to the task's request. `None` if there is no request, or no one to answer it.
pub async fn ask(task: &Task) -> anyhow::Result<Option<Message>> {
    let has_person = io::stdin().is_terminal() && io::stderr().is_terminal();
    let Some(request) = request_in(task).filter(|_| has_person) else {
        return Ok(None);
    };
    note(&text(&request.parts));
    write!(io::stderr(), "\nAllow it? Type yes, or why not: ")?;
    let Some(line) = spawn_blocking(|| io::stdin().lines().next()).await? else {
        return Ok(None);
    };
    let line = line?;
    let answer = match line.trim() {
        "y" | "Y" => "yes",
        "" => "no",
        other => other,
    };
    Ok(Some(Message {
        task_id: Some(task.id.clone()),
        ..Message::new(Role::User, vec![Part::text(answer)])
    }))
}
