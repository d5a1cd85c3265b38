//! A turn of any agent: its conversation, and what its end means for the task.

use std::{mem::discriminant, sync::Arc, time::Instant};

use async_trait::async_trait;
use onit_actors::{
    journal::{ContentReader, Conversation, ConversationKey, Journal},
    lifecycle::Remark,
    model::MessageId,
    ports::{Authority, Failure, Observation, Outage, Turn, TurnEnd},
};

use super::{RefusalTracker, files, prompt};
use crate::{
    agents::{
        Agent, Limits, TurnSpec,
        dialogue::Ending,
        session::{ExitReport, Session, SessionEvent},
    },
    base::MAX_ANSWER_BYTES,
    process::Launcher,
    runner::attempt::{Attempt, WorkerKind, end_of},
};

/// Real ids are UUIDs.
const MAX_CONVERSATION_ID_BYTES: usize = 512;
const STARTED_AFRESH: &str =
    "the agent cannot go on with this context's conversation, and starts a new one";
const NO_TOOLS: &str = "the agent never asked for onit's MCP tools, so it could not ask or fail";

pub struct AgentWorker {
    pub agent: Arc<dyn Agent>,
    /// Tells its conversations from another agent's.
    pub name: &'static str,
    pub launcher: Launcher,
    pub limits: Limits,
    pub journal: Journal,
    pub authority: Arc<dyn Authority>,
    pub has_peers: bool,
    pub refusals: RefusalTracker,
}

/// How one run of the agent went.
struct Run {
    end: TurnEnd,
    /// Details that `end` has no field for. They count only if this run decides the attempt.
    observations: Vec<Observation>,
    is_open: bool,
    reached_model: bool,
    used_tools: bool,
}

#[async_trait]
impl WorkerKind for AgentWorker {
    async fn run(&self, attempt: &Attempt) -> anyhow::Result<TurnEnd> {
        let run = match self.journal.conversation(self.key(&attempt.turn)).await? {
            Some(known) => self.resume(attempt, &known).await?,
            None => self.run_session(attempt, ConversationStart::First).await?,
        };
        for observation in run.observations {
            attempt.link.observe(observation).await;
        }
        Ok(run.end)
    }

    fn needs_scratch(&self) -> bool {
        true
    }
}

#[derive(Clone, Copy)]
enum ConversationStart<'a> {
    First,
    Resuming(&'a Conversation),
    /// The old conversation is given up only once the model has answered in the new one.
    Replacing,
}

impl AgentWorker {
    /// Starts once more, in a new conversation, if the old one may be what went wrong.
    async fn resume(&self, attempt: &Attempt, known: &Conversation) -> anyhow::Result<Run> {
        let resumed = self
            .run_session(attempt, ConversationStart::Resuming(known))
            .await?;
        if !self.may_be_damaged(known, &resumed) {
            return Ok(resumed);
        }
        attempt.link.remark(Remark::Warning(STARTED_AFRESH)).await;
        let fresh = self
            .run_session(attempt, ConversationStart::Replacing)
            .await?;
        let may_pass = matches!(resumed.end, TurnEnd::Unavailable { .. });
        Ok(if may_pass && !fresh.reached_model {
            resumed
        } else {
            fresh
        })
    }

    fn may_be_damaged(&self, known: &Conversation, run: &Run) -> bool {
        let names_a_reset = |it: &Observation| matches!(it, Observation::LimitResetsAt(_));
        if run.reached_model || run.observations.iter().any(names_a_reset) {
            self.refusals.forget(&known.id);
        }
        match &run.end {
            _ if run.used_tools => false,
            TurnEnd::Unavailable { cause, .. } => {
                *cause != Outage::Shortage && self.refusals.suspects(&known.id, Instant::now())
            }
            TurnEnd::Failed { failure, .. } => match failure {
                Failure::AgentError | Failure::Exited(_) => true,
                Failure::Stalled | Failure::NoAnswer => !run.is_open,
                _ => false,
            },
            TurnEnd::Answered(_) | TurnEnd::Stopped => false,
        }
    }

    async fn run_session(
        &self,
        attempt: &Attempt,
        start: ConversationStart<'_>,
    ) -> anyhow::Result<Run> {
        let turn = &attempt.turn;
        let known = match start {
            ConversationStart::Resuming(known) => Some(known),
            ConversationStart::First | ConversationStart::Replacing => None,
        };
        let spec = TurnSpec {
            instructions: &prompt::instructions(self.has_peers),
            prompt: &prompt::compose(
                turn,
                &attempt.messages,
                &self.missing_history(turn, known).await?,
            ),
            resume: known.map(|known| known.id.as_str()),
            caller: &turn.caller,
            directory: &attempt.directory,
            scratch: attempt.scratch()?,
            files: attempt.files.as_deref(),
            mcp_url: &format!("{}/mcp", attempt.routes_url),
            token: attempt.token.expose(),
        };
        let launch = self.agent.turn(&spec).await?;
        let mut session = Session::start(&self.launcher, launch, self.limits).await?;
        let mut run = Run {
            end: TurnEnd::Stopped,
            observations: Vec::new(),
            is_open: false,
            reached_model: false,
            used_tools: false,
        };
        let last_event = tokio::select! {
            event = self.follow(&mut session, attempt, start, &mut run) => Some(event),
            () = attempt.link.stopped() => None,
        };
        run.used_tools = session.used_tools;
        let report = session.end().await;
        run.end = last_event.map_or(TurnEnd::Stopped, |event| turn_end(event, report));
        Ok(run)
    }

    /// Passes on what the agent does, and returns the event that ends its work.
    async fn follow(
        &self,
        session: &mut Session,
        attempt: &Attempt,
        start: ConversationStart<'_>,
        run: &mut Run,
    ) -> SessionEvent {
        let link = &attempt.link;
        let (mut usage, mut conversation, mut saved) = (None, None, None);
        let last_event = loop {
            let event = session.next().await;
            if matches!(
                event,
                SessionEvent::Tool(_)
                    | SessionEvent::Observed(Observation::Working)
                    | SessionEvent::Ended(Ending::Answered(_))
            ) {
                run.reached_model = true;
                run.observations.clear();
                self.refusals.note_answer();
            }
            if let SessionEvent::Conversation(id) = &event {
                (conversation, run.is_open) = (Some(id.clone()), true);
            }
            let may_save = run.reached_model || !matches!(start, ConversationStart::Replacing);
            if let Some(id) = conversation.take_if(|_| may_save)
                && saved.as_ref() != Some(&id)
            {
                self.remember(&attempt.turn, saved.insert(id)).await;
            }
            match event {
                SessionEvent::Conversation(_) => {}
                SessionEvent::Tool(name) => drop(link.used_tool(name).await),
                SessionEvent::Remark(total @ Remark::Usage(_)) => usage = Some(total),
                SessionEvent::Remark(remark) => link.remark(remark).await,
                SessionEvent::Observed(Observation::Working) => {
                    link.observe(Observation::Working).await
                }
                SessionEvent::Observed(new) => {
                    run.observations
                        .retain(|old| discriminant(old) != discriminant(&new));
                    run.observations.push(new);
                }
                last @ (SessionEvent::Ended(_)
                | SessionEvent::Exited
                | SessionEvent::Stalled(_)) => break last,
            }
        };
        if let Some(usage) = usage {
            link.remark(usage).await;
        }
        if let SessionEvent::Ended(Ending::Answered(_)) = last_event {
            if !attempt.token.has_listed_tools() {
                link.remark(Remark::Warning(NO_TOOLS)).await;
            }
            session.wait_for_exit().await;
        }
        last_event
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

    /// The task's earlier messages, unless the conversation has them already. Another task of the
    /// context may have replaced the conversation while this one waited for its caller.
    async fn missing_history(
        &self,
        turn: &Turn,
        known: Option<&Conversation>,
    ) -> anyhow::Result<String> {
        let last = turn.history.last();
        if last.is_none_or(|last| known.is_some_and(|known| known.started_at <= last.created_at)) {
            return Ok(String::new());
        }
        let read = self.authority.dialogue(&turn.task).await;
        let mut history = read.unwrap_or_else(|_| turn.history.clone());
        let new = |id: &MessageId| turn.messages.iter().any(|message| message.id == *id);
        let end = history.iter().position(|message| new(&message.id));
        history.truncate(end.unwrap_or(usize::MAX));
        files::forget_paths(&mut history);
        files::forget_bytes(&mut history);
        let render = move |db: &_| prompt::render_history(&history, ContentReader(db));
        Ok(self.journal.read(render).await?)
    }

    fn key(&self, turn: &Turn) -> ConversationKey {
        ConversationKey {
            caller: turn.caller.id.clone(),
            context: turn.context.clone(),
            agent: self.name,
        }
    }
}

fn turn_end(last_event: SessionEvent, report: ExitReport) -> TurnEnd {
    let with_stderr = |cause: String| match report.stderr.as_str() {
        "" => cause,
        stderr => format!("{cause}; stderr: {stderr}"),
    };
    let failed = |failure, cause: String| TurnEnd::Failed {
        failure,
        detail: with_stderr(cause),
    };
    let ending = match (last_event, report.explanation) {
        (SessionEvent::Ended(ending), _) | (SessionEvent::Exited, Some(ending)) => ending,
        (SessionEvent::Stalled(stall), _) => return failed(Failure::Stalled, stall.to_string()),
        _ => return end_of(&report.exit, with_stderr(report.exit.to_string())),
    };
    match ending {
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
        Ending::ConversationLost => failed(
            Failure::AgentError,
            "the agent has no such conversation".into(),
        ),
    }
}
