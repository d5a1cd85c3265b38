//! What onit and a host say to each other. Nothing in it needs them to share memory or a disk.
//!
//! A host can outlive its onit's release. So a later onit must read every [`FromHost`] of a version
//! that it supports, and send nothing that such a host cannot read. Only [`Job`] is exempt, since a
//! host gets jobs from the onit that started it and from no other.

use std::collections::BTreeMap;
use std::{path::PathBuf, time::Duration};

use onit_actors::model::{
    AgentName, AttemptId, Caller, CheckFailure, CheckKind, ConversationId, Decision, DelegationId,
    MAX_ANSWER_BYTES, MessageId, Outcome, Rejection, Report, Summary, TaskId, ToolNote, TurnEnd,
    WorkError,
};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Redactor;
use crate::git::{Create, PlannedCheck};
use crate::{
    agents::{Limits, Setup},
    base::{Finding, os_path},
    git::Plan,
    process::{Captured, Marker, Program},
    sandbox::Sandbox,
};

pub const VERSION: u32 = 2;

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
    /// On the [`Report::Asked`] with this number.
    Decide(u64, Decision),
    /// The payload is a follow-up's prompt, which [`Report::Steered`] confirms by this id.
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
    Turn(Box<TurnJob>),
    /// Ends with [`JobResult::Captured`].
    Capture {
        program: Program,
        max_stdout_bytes: usize,
    },
    /// Ends with [`JobResult::Checked`].
    Check(Box<CheckJob>),
    /// Ends with [`JobResult::Diagnosed`].
    Diagnose(Setup),
    /// Ends with [`JobResult::Summarized`].
    Summarize {
        setup: Setup,
        instructions: String,
        model: Option<String>,
    },
}

/// One attempt. It ends with [`JobResult::Ended`].
#[derive(Serialize, Deserialize)]
pub struct TurnJob {
    pub agent: AgentName,
    pub task: TaskId,
    pub attempt: AttemptId,
    #[serde(with = "os_path")]
    pub directory: PathBuf,
    pub lease: Duration,
    /// The wait for an approval does not count.
    pub time_limit: Duration,
    pub has_peers: bool,
    pub has_approver: bool,
    /// `worker.log`.
    pub logs: bool,
    /// The onit that hears of a failure may have other secrets.
    pub redactor: Redactor,
    pub worker: WorkerJob,
    /// For a host in a pod, which shares no disk with onit.
    pub transfer: Option<Transfer>,
}

/// Checks on one commit, in a worktree of their own.
#[derive(Serialize, Deserialize)]
pub struct CheckJob {
    pub kinds: Vec<CheckKind>,
    pub planned: PlannedCheck,
    pub command: Vec<String>,
    /// For all of them together.
    pub time_limit: Duration,
    pub variables: BTreeMap<String, String>,
    /// That of the agent whose keys they must not get.
    pub setup: Option<Setup>,
    pub sandbox: Option<Sandbox>,
    pub create: Create,
}

/// What a pod does before and after its worker. The files for it are in the job's private folder.
#[derive(Serialize, Deserialize)]
pub struct Transfer {
    /// `None` if the worker has no repository.
    pub checkout: Option<CheckoutJob>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct CheckoutJob {
    pub plan: Plan,
    pub copy: Vec<PathBuf>,
    pub setup: Option<Program>,
}

/// The objects that a pod's worktree borrows, and the files of `git.copy`.
pub const BORROWED_FILE: &str = "borrowed.tar";
/// The agent's own files from the conversation's last turn, if it has had one.
pub const SESSION_FILE: &str = "session.tar";
/// Of a file that a pod sends back.
pub const MAX_RETURNED_BYTES: u64 = 256 << 20;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WorkerJob {
    Command(Program, Option<Box<Sandbox>>),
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
    pub totals: ConversationTotals,
    pub has_files: bool,
    pub git_folder: Option<PathBuf>,
}

/// What a conversation has used so far, for an agent that counts on from there.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct ConversationTotals {
    pub cost_usd: f64,
    /// Input and output.
    pub tokens: Option<[u64; 2]>,
}

/// Below a job's private folder, for the caller's files.
pub const FILES_FOLDER: &str = "files";
/// Beside that, for what the agent gets and its commands do not.
pub const AGENT_FOLDER: &str = "agent";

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

/// What a job tells onit.
#[derive(Serialize, Deserialize)]
#[serde(untagged)]
pub enum Event {
    Report(Report),
    Call(Call),
    File(FileEvent),
    Tool(ToolNote),
    Result(JobResult),
}

/// What a turn asks of onit.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Call {
    /// The payload has the contents that its artifacts refer to, of these sizes.
    Outcome(Outcome, Vec<usize>),
    Peers(PeerRequest),
    /// A resumed conversation went wrong before any tool ran. The answer is the history
    /// for a new conversation, or null if none is to be tried.
    Suspected {
        /// The model's service was unavailable, which may be no fault of the conversation.
        was_refused: bool,
        first_message: MessageId,
    },
}

/// A file that a pod sends back: its pieces, and then what it is.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FileEvent {
    /// It is in the payload.
    Piece,
    /// The file is a snapshot of the pod's worktree.
    Snapshot,
    /// Why there is no snapshot. Protocol version 1 also names a commit here, and its file is then a bundle.
    Work(Result<String, String>),
    /// The file is the next turn's [`SESSION_FILE`].
    Session,
}

/// The last event of each kind of [`Job`].
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum JobResult {
    Ended(#[serde(deserialize_with = "super::upgrade::turn_end")] TurnEnd),
    Captured(Captured),
    /// `None` if all have passed.
    Checked(Result<Option<CheckFailure>, WorkError>),
    Diagnosed(Vec<Finding>),
    Summarized(Result<Summary, String>),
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

impl WorkerJob {
    pub fn program_mut(&mut self) -> &mut Program {
        match self {
            Self::Agent(job) => &mut job.setup.program,
            Self::Command(program, _) => program,
        }
    }
}

impl Event {
    /// A host keeps to these limits. Whatever speaks for it in a pod may not.
    pub fn is_within_limits(&self) -> bool {
        match self {
            Self::Report(report) => report.is_within_limits(),
            Self::Call(
                Call::Outcome(Outcome { text, .. }, _)
                | Call::Peers(PeerRequest::Send { text, .. }),
            )
            | Self::Result(JobResult::Ended(TurnEnd::Answered(text))) => {
                text.len() <= MAX_ANSWER_BYTES
            }
            Self::Call(_) | Self::File(_) | Self::Tool(_) | Self::Result(_) => true,
        }
    }
}

impl From<Rejection> for Refusal {
    fn from(rejection: Rejection) -> Self {
        match rejection {
            Rejection::AttemptOver => Self::AttemptOver,
            Rejection::NoSuchDelegation => Self::NotFound(rejection.to_string()),
            Rejection::AlreadyDecided
            | Rejection::NothingAsked
            | Rejection::TooManyHops
            | Rejection::TooManyMessages => Self::Conflict(rejection.to_string()),
        }
    }
}
