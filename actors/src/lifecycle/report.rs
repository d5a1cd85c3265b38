//! What passes between a task and an attempt that can outlive onit.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Checkout, Decision, Effect, Note, Remark, RunId, Task, Ticket, Usage};
use crate::model::{
    AgentName, AttemptId, Caller, ContextId, ConversationId, Message, MessageId, TaskId,
};

/// More than any agent has, and few enough that invented names cannot swell the record.
const TOOL_NAMES_KEPT: usize = 64;

/// One of an attempt's numbered reports. Each is applied once, however often it comes.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Report {
    /// The worker runs in this folder.
    Started(String),
    /// The agent's conversation, which has all of the task's messages so far.
    Conversation(ConversationId),
    Tool(String),
    Remark(Remark),
    Usage(Spending),
    /// The worker waits for a decision. It asks for one thing at a time.
    Asked {
        number: u64,
        tool: String,
        request: String,
        at: Timestamp,
    },
    /// The worker no longer waits for the request with this number.
    Withdrew(u64),
    /// The agent has taken the follow-up of an [`Instruction::Steer`].
    Steered(MessageId),
}

/// What a task tells its attempt, once the cause is journaled.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Instruction {
    /// The answer to the request with this number. It may come more than once.
    Decide(u64, Decision),
    /// Follow-ups for the turn at work. The last one's id confirms them all.
    Steer(Vec<Message>),
    /// The last word, once the worker has returned: its result is journaled.
    Release,
}

/// What one attempt has cost so far.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Spending {
    pub input_tokens: u64,
    pub output_tokens: u64,
    /// The attempt's own share.
    pub cost_usd: Option<f64>,
    /// Of the whole conversation so far, if the agent counts it so.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub conversation_cost_usd: Option<f64>,
}

/// Which attempt a worker is to start or find, and what [`Turn`](crate::ports::Turn) has no room for.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Assignment {
    /// It is journaled before the attempt starts.
    pub attempt: AttemptId,
    pub agent: AgentName,
    pub task: TaskId,
    pub context: ContextId,
    pub caller: Caller,
    /// The conversation that has the task's earlier messages, if one is known.
    pub conversation: Option<ConversationId>,
    /// An earlier turn may have been given some of this one's messages.
    pub may_repeat: bool,
    /// As the task's attempts have left it so far.
    pub checkout: Option<Checkout>,
}

/// What a task keeps of all its attempts, for the operator.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Work {
    /// How many have started.
    pub attempts: u64,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub tools: BTreeSet<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub conversation: Option<ConversationId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub folder: Option<String>,
    /// Of the last attempt that reported any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub spending: Option<(AttemptId, Spending)>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub checkout: Option<Box<Checkout>>,
}

impl Work {
    /// The branch that it is on, if the task's conversation has one of its own.
    pub fn branch(&self) -> Option<&str> {
        self.checkout.as_ref()?.branch.as_deref()
    }
}

impl Task {
    /// The attempt that has not ended, as its worker needs to know it.
    pub fn assignment(&self) -> Option<Assignment> {
        let record = &self.record;
        let unsettled = &record.generations[record.last_settled().map_or(0, |last| last + 1)..];
        Some(Assignment {
            attempt: record.attempt_id()?.clone(),
            agent: record.agent.clone(),
            task: self.id.clone(),
            context: record.context.clone(),
            caller: record.caller.clone(),
            conversation: record.work.conversation.clone(),
            may_repeat: unsettled.iter().any(|g| g.was_given),
            checkout: record.work.checkout.as_deref().cloned(),
        })
    }

    pub(super) fn on_report(&mut self, run: RunId, number: u64, report: Report) {
        let is_its_run = self.turns.is_run(run);
        let attempt = self.record.attempt.as_mut().filter(|_| is_its_run);
        let Some(attempt) = attempt.filter(|it| it.reported < number) else {
            return;
        };
        // These need no commit of their own: a report that changes nothing else may come again.
        attempt.reported = number;
        attempt.run();
        let id = attempt.id.clone();
        match report {
            Report::Started(folder) => {
                // Most turns are short, and store it with their outcome.
                self.record.work.folder = Some(folder);
                self.turns.has_unsaved_report = true;
            }
            Report::Conversation(id) => self.edit().work.conversation = Some(id),
            Report::Tool(name) => self.on_tool_used(run, &name),
            Report::Remark(remark) => self.on_remark(run, remark),
            Report::Usage(spending) => self.on_usage(id, spending),
            Report::Asked {
                number,
                tool,
                request,
                at,
            } => self.on_asked(number, &tool, &request, at),
            Report::Withdrew(number) => self.on_withdrawn(number),
            Report::Steered(message) => self.on_steered(&message),
        }
    }

    pub(super) fn on_flush(&mut self, ticket: Ticket) {
        self.step.changed |= self.turns.has_unsaved_report;
        self.perform(Effect::AnswerWorker(ticket, Ok(Vec::new())));
    }

    pub(super) fn keep_tool_name(&mut self, name: &str) {
        let known = &self.record.work.tools;
        if known.len() < TOOL_NAMES_KEPT && !known.contains(name) {
            // It goes with the next commit, so that the live status shows the tool at once.
            self.record.work.tools.insert(name.into());
            self.turns.has_unsaved_report = true;
        }
    }

    /// The timeline gets one entry for an attempt's usage, when the attempt ends.
    pub(super) fn note_usage(&mut self, attempt: &AttemptId) {
        let spending = self.record.work.spending.as_ref();
        if let Some((_, spending)) = spending.filter(|(id, _)| id == attempt) {
            self.note(Note::Usage(Usage {
                input_tokens: spending.input_tokens,
                output_tokens: spending.output_tokens,
                conversation_cost_usd: spending.conversation_cost_usd,
            }));
        }
    }
}
