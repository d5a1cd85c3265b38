//! What onit keeps of an agent between its turns: its conversations, and which may be damaged.

use std::{sync::Arc, time::Instant};

use onit_actors::{
    journal::{ContentReader, Conversation, ConversationKey, Conversations, Journal, JournalError},
    lifecycle::Assignment,
    model::{ConversationId, Message, MessageId, Role},
    ports::{Authority, Turn},
};

use super::{RefusalTracker, files, prompt};
use crate::{
    agents::{Limits, Setup},
    host::protocol::AgentJob,
};

pub struct AgentWorker {
    pub setup: Setup,
    pub limits: Limits,
    pub journal: Journal,
    pub conversations: Conversations,
    pub authority: Arc<dyn Authority>,
    pub has_peers: bool,
    pub refusals: RefusalTracker,
}

impl AgentWorker {
    pub async fn job(
        &self,
        turn: &Turn,
        assignment: &Assignment,
        has_files: bool,
    ) -> Result<AgentJob, JournalError> {
        let key = self.key(assignment);
        let known = self.conversations.find(key.clone()).await?;
        let first_message = turn.messages.first().map_or(&turn.message, |it| &it.id);
        let mut history = String::new();
        if lacks_history(known.as_ref(), turn, assignment) {
            history = self
                .history(assignment, first_message, &turn.history)
                .await?;
        }
        let cost_before = match known {
            Some(_) => self.conversations.cost(key).await?,
            None => 0.0,
        };
        Ok(AgentJob {
            setup: self.setup.clone(),
            limits: self.limits,
            caller: turn.caller.clone(),
            instructions: prompt::instructions(self.has_peers),
            heading: prompt::heading(&turn.task, &turn.caller),
            history,
            first_message: first_message.clone(),
            resume: known.map(|known| known.id),
            cost_before,
            has_files,
        })
    }

    /// Without the id, the next turn starts afresh and is told the history. So this one goes on.
    pub async fn remember(&self, assignment: &Assignment, id: ConversationId) {
        let saved = self.conversations.save(self.key(assignment), id);
        warn_unless_saved(assignment, saved.await);
    }

    pub async fn remember_cost(&self, assignment: &Assignment, usd: f64) {
        let saved = self.conversations.save_cost(self.key(assignment), usd);
        warn_unless_saved(assignment, saved.await);
    }

    /// The history for a conversation that replaces this one, if one is to be tried.
    pub async fn history_to_replace(
        &self,
        assignment: &Assignment,
        (conversation, was_refused): (&ConversationId, bool),
        first_message: &MessageId,
    ) -> Option<String> {
        if was_refused && !self.refusals.suspects(conversation, Instant::now()) {
            return None;
        }
        self.history(assignment, first_message, &[]).await.ok()
    }

    /// What was said before this message. `known` is used if the authority cannot be read.
    async fn history(
        &self,
        assignment: &Assignment,
        first_message: &MessageId,
        known: &[Message],
    ) -> Result<String, JournalError> {
        // Among those, a receipt cannot be told from what the agent has said.
        let callers = || known.iter().filter(|it| it.role == Role::Caller).cloned();
        let read = self.authority.dialogue(&assignment.task).await;
        let mut history = read.unwrap_or_else(|_| callers().collect());
        let end = history.iter().position(|it| it.id == *first_message);
        history.truncate(end.unwrap_or(usize::MAX));
        files::forget_paths(&mut history);
        files::forget_bytes(&mut history);
        let render = move |db: &_| prompt::render_history(&history, ContentReader(db));
        Ok(prompt::history(&self.journal.read(render).await?))
    }

    fn key(&self, assignment: &Assignment) -> ConversationKey {
        ConversationKey {
            caller: assignment.caller.id.clone(),
            context: assignment.context.clone(),
            agent: self.setup.kind.name(),
        }
    }
}

/// Another task of the context may have replaced the conversation while this one waited for its caller.
fn lacks_history(known: Option<&Conversation>, turn: &Turn, assignment: &Assignment) -> bool {
    let Some(last) = turn.history.last() else {
        return false;
    };
    known.is_none_or(|known| match &assignment.conversation {
        Some(own) => *own != known.id,
        // A task from a journal of format 1 does not name its own.
        None => known.started_at > last.created_at,
    })
}

fn warn_unless_saved(assignment: &Assignment, saved: Result<usize, JournalError>) {
    if let Err(error) = saved {
        let task = &assignment.task;
        log::warn!("task {task:?}: cannot save its conversation: {error}");
    }
}
