//! What onit and a host say to each other. Nothing in it needs them to share memory or a disk.
//!
//! A host can outlive its onit's release. So a later onit must read every [`FromHost`] of a version
//! that it supports, and send nothing that such a host cannot read. Only [`Job`] is exempt, since a
//! host gets jobs from the onit that started it and from no other.

use std::{path::PathBuf, time::Duration};

use jiff::Timestamp;
use onit_actors::{
    lifecycle::{Decision, Rejection, Spending},
    model::{AttemptId, Caller, ConversationId, DelegationId, MessageId, Outcome, TaskId},
    ports::{Failure, ModelError, Outage},
};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Redactor;
use crate::{
    agents::{Limits, Setup},
    base::{Finding, MAX_ANSWER_BYTES, os_path},
    process::{Captured, Marker, Program},
};

pub const VERSION: u32 = 1;

/// Real ids are UUIDs.
pub const MAX_CONVERSATION_ID_BYTES: usize = 512;

const MAX_FOLDER_BYTES: usize = 4096;

/// A command that was meant for a job which has ended is ignored.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ToHost {
    /// Makes the private folder of the next job, which is removed after it.
    Open(#[serde(with = "os_path")] PathBuf),
    /// Adds the payload to the end of this file in that folder.
    Write(#[serde(with = "os_path")] PathBuf),
    /// The payload is a program's input, or the body of an agent's prompt.
    Start(Box<Job>),
    Stop,
    /// How long the job may go on with no word from onit. With zero it ends when onit hangs up.
    Lease(Duration),
    /// The events up to this number are journaled. The last one's frees the host.
    Ack(u64),
    /// To the call with this number.
    Answer(u64, Answer),
    /// On the [`Event::Asked`] with this number.
    Decide(u64, Decision),
    /// The payload is a follow-up's prompt, which [`Event::Steered`] confirms by this id.
    Steer(MessageId),
}

pub type Answer = Result<Value, Refusal>;

/// Why a call changed nothing. The words are for the worker.
#[derive(Debug, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "snake_case")]
pub enum Refusal {
    #[error("this attempt is over")]
    AttemptOver,
    #[error("{0}")]
    NotFound(String),
    #[error("{0}")]
    Conflict(String),
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Job {
    Turn(TurnJob),
    /// Ends with [`Event::Captured`].
    Capture {
        program: Program,
        max_stdout_bytes: usize,
    },
    /// Ends with [`Event::Checked`].
    Check(Setup),
    /// Ends with [`Event::Summarized`].
    Summarize {
        setup: Setup,
        instructions: String,
        model: Option<String>,
    },
}

/// One attempt. It ends with [`Event::Ended`].
#[derive(Serialize, Deserialize)]
pub struct TurnJob {
    pub task: TaskId,
    pub attempt: AttemptId,
    #[serde(with = "os_path")]
    pub directory: PathBuf,
    pub lease: Duration,
    /// The wait for an approval does not count.
    pub time_limit: Duration,
    pub has_peers: bool,
    pub has_approver: bool,
    /// The onit that hears of a failure may have other secrets.
    pub redactor: Redactor,
    pub worker: WorkerJob,
    /// For a host in a pod, which shares no disk with onit.
    pub transfer: Option<Transfer>,
}

/// What a pod does before and after its worker. The files for it are in the job's private folder.
#[derive(Serialize, Deserialize)]
pub struct Transfer {
    /// `None` if the worker has no repository.
    pub checkout: Option<CheckoutJob>,
}

#[derive(Serialize, Deserialize)]
pub struct CheckoutJob {
    pub branch: String,
    /// From the top of the repository to where the worker runs.
    #[serde(with = "os_path")]
    pub subfolder: PathBuf,
    pub setup: Option<Program>,
    /// Whether the branch is more than its base.
    pub has_work: bool,
    pub commit_message: String,
}

/// The branch, with all its history.
pub const BUNDLE_FILE: &str = "branch.bundle";
/// Those of `worker.git.copy`, if there are any.
pub const COPIES_FILE: &str = "copies.tar";
/// The agent's own files from the conversation's last turn, if it has had one.
pub const SESSION_FILE: &str = "session.tar";
/// Of a file that a pod sends back.
pub const MAX_RETURNED_BYTES: u64 = 256 << 20;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WorkerJob {
    Command(Program),
    Agent(Box<AgentJob>),
}

#[derive(Serialize, Deserialize)]
pub struct AgentJob {
    pub setup: Setup,
    pub limits: Limits,
    pub caller: Caller,
    pub instructions: String,
    /// The prompt is the heading, then any history, then the payload.
    pub heading: String,
    pub history: String,
    /// Where a history would end.
    pub first_message: MessageId,
    pub resume: Option<ConversationId>,
    /// What that conversation has cost so far.
    pub cost_before: f64,
    pub has_files: bool,
}

/// Below a job's private folder, for the caller's files.
pub const FILES_FOLDER: &str = "files";

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FromHost {
    /// The first word to an onit that has found the host. Every kept event follows.
    Hello(Hello),
    Event {
        /// From 1 in each job.
        number: u64,
        /// It waits for a [`ToHost::Answer`].
        is_call: bool,
        event: Event,
    },
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Hello {
    pub version: u32,
    pub task: TaskId,
    pub attempt: AttemptId,
    pub marker: Marker,
    /// Empty if the job has no private folder.
    #[serde(with = "os_path")]
    pub scratch: PathBuf,
    /// The events up to this number came about before this onit did.
    pub last_event: u64,
}

/// Only a request for approval has room for a tool's arguments, and nothing has for its results.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    Started(String),
    Conversation(ConversationId),
    Tool(String),
    Denied(String),
    Warning(Warning),
    /// The model has answered, or a command has got past its start.
    Working,
    /// The attempt's totals so far.
    Usage(Spending),
    Asked {
        tool: String,
        request: String,
        at: Timestamp,
    },
    Withdrew(u64),
    Steered(MessageId),
    /// A call. The payload has the contents that its artifacts refer to, of these sizes.
    Outcome(Outcome, Vec<usize>),
    /// A call.
    Peers(PeerRequest),
    /// A call: a resumed conversation went wrong before any tool ran. The answer is the history
    /// for a new conversation, or null if none is to be tried.
    Suspected {
        conversation: ConversationId,
        /// The model's service was unavailable, which may be no fault of the conversation.
        was_refused: bool,
        first_message: MessageId,
    },
    /// `worker.git.setup` has begun in a pod.
    SettingUp,
    /// The payload is the next piece of a file. An event that says what file it is follows the last.
    Piece,
    /// The commit that holds a pod's work, or why there is none. The file, unless it is empty, is a bundle.
    Work(Result<String, String>),
    /// The file is the next turn's [`SESSION_FILE`].
    Session,
    Ended(End),
    Captured(Captured),
    Checked(Vec<Finding>),
    Summarized(Result<String, String>),
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PeerRequest {
    List,
    Send {
        peer: String,
        text: String,
        /// The peer's task whose question this answers.
        task_id: Option<TaskId>,
    },
    Check,
    Cancel {
        delegation: DelegationId,
    },
}

/// How an attempt ended. A `detail` is for the operator alone.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum End {
    Answered(String),
    Failed {
        failure: Failure,
        detail: String,
        model_error: Option<ModelError>,
    },
    Unavailable {
        cause: Outage,
        detail: String,
        resets_at: Option<Timestamp>,
    },
    /// It failed once the kernel had killed a process in its pod.
    OutOfMemory(String),
    /// onit told it to stop.
    #[default]
    Stopped,
    /// Its lease ran out.
    Abandoned,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Warning {
    SkippedLine,
    StartedAfresh,
    NoTools,
    SessionNotSaved,
    SetupFailed,
}

impl Event {
    /// A host keeps to these limits. Whatever speaks for it in a pod may not.
    pub fn is_within_limits(&self) -> bool {
        match self {
            Self::Started(folder) => folder.len() <= MAX_FOLDER_BYTES,
            Self::Conversation(id) => id.as_str().len() <= MAX_CONVERSATION_ID_BYTES,
            Self::Outcome(Outcome { text, .. }, _)
            | Self::Ended(End::Answered(text))
            | Self::Peers(PeerRequest::Send { text, .. }) => text.len() <= MAX_ANSWER_BYTES,
            _ => true,
        }
    }
}

impl From<Rejection> for Refusal {
    fn from(rejection: Rejection) -> Self {
        match rejection {
            Rejection::AttemptOver => Self::AttemptOver,
            Rejection::NoSuchDelegation => Self::NotFound(rejection.to_string()),
            _ => Self::Conflict(rejection.to_string()),
        }
    }
}

impl End {
    /// For a job that is no turn.
    pub fn into_detail(self) -> String {
        match self {
            Self::Failed { detail, .. }
            | Self::Unavailable { detail, .. }
            | Self::OutOfMemory(detail) => detail,
            Self::Answered(_) | Self::Stopped | Self::Abandoned => "its host was stopped".into(),
        }
    }

    pub fn failed(failure: Failure, detail: impl Into<String>) -> Self {
        Self::Failed {
            failure,
            detail: detail.into(),
            model_error: None,
        }
    }
}

impl Warning {
    pub fn words(self) -> &'static str {
        match self {
            Self::SkippedLine => "the agent wrote a line of over 16 MiB, which was skipped",
            Self::StartedAfresh => {
                "the agent cannot go on with this context's conversation, and starts a new one"
            }
            Self::SessionNotSaved => {
                "the agent's session files are over 256 MiB or cannot be read, so the next turn lacks this one"
            }
            Self::SetupFailed => {
                "worker.git.setup fails on this conversation's work, so the worker starts without it"
            }
            Self::NoTools => {
                "the agent never asked for onit's MCP tools, so it could not ask or fail"
            }
        }
    }
}
