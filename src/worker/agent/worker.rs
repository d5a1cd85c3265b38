//! A turn of any agent: its conversation, and what its end means for the task.

use std::sync::Arc;

use async_trait::async_trait;
use onit_actors::{
    journal::{Conversation, ConversationKey, Journal},
    lifecycle::Remark,
    model::Message,
    ports::{Failure, Turn, TurnEnd},
};

use super::{
    Agent, Brief, Limits,
    dialogue::Ending,
    prompt,
    session::{News, Remains, Session},
};
use crate::{
    process::Launcher,
    worker::{
        MAX_ANSWER_BYTES,
        attempt::{Attempt, Performer, end_of},
    },
};

/// Real ids are UUIDs.
const MAX_CONVERSATION_ID_BYTES: usize = 512;
const STARTED_AFRESH: &str = "the agent has lost this context's conversation, and starts a new one";
const NO_TOOLS: &str = "the agent never asked for onit's MCP tools, so it could not ask or fail";

pub struct AgentWorker {
    pub agent: Arc<dyn Agent>,
    /// Tells its conversations from another agent's.
    pub name: &'static str,
    pub launcher: Launcher,
    pub limits: Limits,
    pub journal: Journal,
    pub has_peers: bool,
}

struct ConversationLost;

#[async_trait]
impl Performer for AgentWorker {
    async fn perform(&self, attempt: &Attempt) -> anyhow::Result<TurnEnd> {
        let known = self.journal.conversation(self.key(&attempt.turn)).await?;
        if let Some(known) = &known {
            match self.converse(attempt, Some(known)).await? {
                Ok(end) => return Ok(end),
                Err(ConversationLost) => attempt.link.remark(Remark::Warning(STARTED_AFRESH)).await,
            }
        }
        let end = self.converse(attempt, None).await?;
        Ok(end.unwrap_or_else(|ConversationLost| TurnEnd::Failed {
            failure: Failure::AgentError,
            detail: "the agent refused a new conversation".into(),
        }))
    }

    fn needs_scratch(&self) -> bool {
        true
    }
}

impl AgentWorker {
    async fn converse(
        &self,
        attempt: &Attempt,
        known: Option<&Conversation>,
    ) -> anyhow::Result<Result<TurnEnd, ConversationLost>> {
        let turn = &attempt.turn;
        let brief = Brief {
            instructions: &prompt::instructions(self.has_peers),
            prompt: &prompt::compose(turn, &attempt.messages, unheard(turn, known)),
            resume: known.map(|known| known.id.as_str()),
            caller: &turn.caller,
            directory: &attempt.directory,
            scratch: attempt.scratch()?,
            files: attempt.files.as_deref(),
            mcp_url: &format!("{}/mcp", attempt.routes_url),
            token: attempt.token.expose(),
        };
        let launch = self.agent.turn(&brief).await?;
        let mut session = Session::start(&self.launcher, launch, self.limits).await?;
        let last_news = tokio::select! {
            news = self.follow(&mut session, attempt) => Some(news),
            () = attempt.link.stopped() => None,
        };
        let remains = session.end().await;
        Ok(last_news.map_or(Ok(TurnEnd::Stopped), |news| judge(news, remains)))
    }

    /// Passes on what the agent does, and returns the news that ends its work.
    async fn follow(&self, session: &mut Session, attempt: &Attempt) -> News {
        let link = &attempt.link;
        let (mut usage, mut conversation) = (None, None);
        let last_news = loop {
            match session.next().await {
                News::Conversation(id) if conversation.as_ref() != Some(&id) => {
                    self.remember(&attempt.turn, conversation.insert(id)).await;
                }
                News::Conversation(_) => {}
                News::Tool(name) => drop(link.used_tool(name).await),
                News::Remark(total @ Remark::Usage(_)) => usage = Some(total),
                News::Remark(remark) => link.remark(remark).await,
                last @ (News::Ended(_) | News::Exited | News::Stalled(_)) => break last,
            }
        };
        if let Some(usage) = usage {
            link.remark(usage).await;
        }
        if let News::Ended(Ending::Answered(_)) = last_news {
            if !attempt.token.has_listed_tools() {
                link.remark(Remark::Warning(NO_TOOLS)).await;
            }
            session.wait_for_exit().await;
        }
        last_news
    }

    /// Without the id, the next turn starts afresh and is told the history. So this one goes on.
    async fn remember(&self, turn: &Turn, id: &str) {
        if id.len() > MAX_CONVERSATION_ID_BYTES {
            return;
        }
        let saved = self.journal.save_conversation(self.key(turn), id.into());
        if let Err(error) = saved.await {
            log::warn!(
                "task {:?}: cannot save its conversation: {error}",
                turn.task
            );
        }
    }

    fn key(&self, turn: &Turn) -> ConversationKey {
        ConversationKey {
            caller: turn.caller.id.clone(),
            context: turn.context.clone(),
            agent: self.name,
        }
    }
}

/// The task's history, unless the conversation was there for it. Another task of the context may
/// have replaced the conversation while this one waited for its caller.
fn unheard<'t>(turn: &'t Turn, known: Option<&Conversation>) -> &'t [Message] {
    match (known, turn.history.last()) {
        (Some(known), Some(last)) if known.started_at <= last.created_at => &[],
        _ => &turn.history,
    }
}

fn judge(last_news: News, remains: Remains) -> Result<TurnEnd, ConversationLost> {
    let with_stderr = |cause: String| match remains.stderr.as_str() {
        "" => cause,
        stderr => format!("{cause}; stderr: {stderr}"),
    };
    let failed = |failure, cause: String| TurnEnd::Failed {
        failure,
        detail: with_stderr(cause),
    };
    let ending = match (last_news, remains.explanation) {
        (News::Ended(ending), _) | (News::Exited, Some(ending)) => ending,
        (News::Stalled(stall), _) => return Ok(failed(Failure::Stalled, stall.to_string())),
        _ => return Ok(end_of(&remains.exit, with_stderr(remains.exit.to_string()))),
    };
    Ok(match ending {
        Ending::Answered(text) if text.trim().is_empty() => failed(
            Failure::NoAnswer,
            "the agent's last message was empty".into(),
        ),
        Ending::Answered(text) if text.len() > MAX_ANSWER_BYTES => {
            failed(Failure::TooMuchOutput, "the answer is over 8 MiB".into())
        }
        Ending::Answered(text) => TurnEnd::Answered(text.trim().into()),
        Ending::Failed(cause) => failed(Failure::AgentError, cause),
        Ending::Unavailable(cause, detail) => TurnEnd::Unavailable { cause, detail },
        Ending::ConversationLost => return Err(ConversationLost),
    })
}
