//! Which conversation an agent's turn goes on with, and what that must be told.

use std::path::Path;

use jiff::Timestamp;
use onit_actors::{
    journal::{ContentReader, Conversation, JournalError},
    model::{Assignment, Message, MessageId, Role, TaskId, TaskRef, Turn},
};

use super::{Runner, files, prompt, workspace::WorkDir};
use crate::{
    agents::Setup,
    host::{
        pod,
        protocol::{AgentJob, ConversationTotals},
    },
    sandbox::Sandbox,
};

impl Runner {
    pub(super) fn in_conversation(
        &self,
        setup: &Setup,
        task: &TaskRef,
        sandbox: Option<Sandbox>,
    ) -> Setup {
        let folder = match setup.is_in_pod {
            true => pod::DATA_FOLDER.into(),
            false => self.sessions.folder_of(task, setup.kind),
        };
        Setup {
            sandbox,
            conversation_folder: Some(folder),
            ..setup.clone()
        }
    }

    pub(super) async fn agent_job(
        &self,
        setup: Setup,
        turn: &Turn,
        assignment: &Assignment,
        work_dir: &WorkDir,
        has_files: bool,
    ) -> Result<AgentJob, JournalError> {
        let task = &turn.task;
        let known = self
            .journal
            .conversation(task.clone(), setup.kind.name())
            .await?;
        let first_message = turn
            .messages
            .first()
            .map_or(&turn.message, |message| &message.id);
        let mut history = String::new();
        if !turn.history.is_empty() && !is_tasks_own(known.as_ref(), assignment) {
            history = self.history(&task.id, first_message, &turn.history).await?;
        }
        Ok(AgentJob {
            setup,
            limits: self.config.limits(),
            caller: task.caller.clone(),
            instructions: prompt::instructions(!self.peers.is_empty()),
            heading: prompt::heading(&task.id, &task.caller),
            history,
            first_message: first_message.clone(),
            totals: known
                .as_ref()
                .map(|it| ConversationTotals {
                    cost_usd: it.cost_usd,
                    tokens: it.tokens,
                })
                .unwrap_or_default(),
            resume: known.map(|known| known.id),
            has_files,
            git_folder: work_dir.place.as_ref().map(|place| match place.in_pod {
                true => Path::new(pod::PROJECT_FOLDER).join(".git"),
                false => place.worktree().folder.join(".git"),
            }),
        })
    }

    /// The history for a conversation that replaces the attempt's, if one is to be tried.
    pub(super) async fn history_to_replace(
        &self,
        assignment: &Assignment,
        was_refused: bool,
        first_message: &MessageId,
    ) -> Option<String> {
        let is_suspected = assignment
            .suspects_conversation_from
            .is_some_and(|from| from <= Timestamp::now());
        if was_refused && !is_suspected {
            return None;
        }
        self.history(&assignment.task.id, first_message, &[])
            .await
            .ok()
    }

    /// What was said before this message. `known` is used if the authority cannot be read.
    async fn history(
        &self,
        task: &TaskId,
        first_message: &MessageId,
        known: &[Message],
    ) -> Result<String, JournalError> {
        // Among those, a receipt cannot be told from what the agent has said.
        let callers = || {
            known
                .iter()
                .filter(|message| message.role == Role::Caller)
                .cloned()
        };
        let read = self.authority.dialogue(task).await;
        let mut history = read.unwrap_or_else(|_| callers().collect());
        let end = history
            .iter()
            .position(|message| message.id == *first_message);
        history.truncate(end.unwrap_or(usize::MAX));
        files::forget_paths(&mut history);
        files::parts_of(&mut history).for_each(|part| drop(files::take_bytes(part)));
        let render = move |db: &_| prompt::render_history(&history, ContentReader(db));
        Ok(prompt::history(&self.journal.read(render).await?))
    }
}

/// Another task of the context may have replaced the conversation while this one waited for its caller.
fn is_tasks_own(known: Option<&Conversation>, assignment: &Assignment) -> bool {
    known.is_some_and(|known| assignment.conversation.as_ref() == Some(&known.id))
}
