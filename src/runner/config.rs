//! The `[worker]` table, and each `[agents.NAME]`.

use std::{
    collections::BTreeMap,
    fmt,
    num::{NonZeroU32, NonZeroUsize},
    path::PathBuf,
    time::Duration,
};

use onit_actors::{
    lifecycle::{Approver, FollowUps, Policy},
    model::AgentName,
};
use serde::Deserialize;

use super::kubernetes;
use crate::{
    a2a::card,
    agents::{Kind, Limits, Permissions, Setup},
    base::{ConfigError, Price, Seconds, values::zero_or_more_seconds, variables::is_secret_name},
    forge, git,
    host::Redactor,
    process::Program,
    sandbox::{self, Sandbox},
};

const DEFAULT_SLOTS: usize = 4;
const DEFAULT_ROUNDS: u32 = 2;
/// A model can think for minutes between two lines, and a test suite can run for much longer.
const DEFAULT_SILENCE: Seconds = Seconds::new(10 * 60);
const DEFAULT_TOOL_TIME: Seconds = Seconds::new(60 * 60);

/// Only a lease can end a turn in a pod that is cut off.
const DEFAULT_POD_LEASE: Duration = Duration::from_secs(60);

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// That of its table.
    #[serde(skip)]
    pub name: AgentName,
    /// It is written out as the file is read.
    #[serde(rename = "like")]
    _like: Option<AgentName>,
    pub kind: Kind,
    /// A program and its arguments. No shell reads them.
    pub command: Vec<String>,
    /// Goes in front of the command.
    pub launcher: Vec<String>,
    pub args: Vec<String>,
    pub env: Variables,
    pub directory: Option<PathBuf>,
    workspace: Option<Workspace>,
    pub git: git::Config,
    pub sandbox: sandbox::Config,
    pub check: CheckConfig,
    pub forge: Option<forge::Config>,
    /// With it, turns run in pods.
    pub kubernetes: Option<kubernetes::Config>,
    pub model: Option<String>,
    pub allow_tools: Vec<String>,
    pub permissions: Option<Permissions>,
    pub max_concurrent: Option<NonZeroUsize>,
    pub max_queued: NonZeroUsize,
    pub max_attempts: NonZeroU32,
    pub timeout_seconds: Seconds,
    pub outage_seconds: Seconds,
    #[serde(deserialize_with = "zero_or_more_seconds")]
    pub usage_limit_seconds: Duration,
    silence_seconds: Option<Seconds>,
    tool_seconds: Option<Seconds>,
    pub worktree_idle_seconds: Seconds,
    #[serde(deserialize_with = "zero_or_more_seconds")]
    reattach_seconds: Duration,
    pub approvals: Approver,
    approval_seconds: Seconds,
    follow_ups: FollowUpChoice,
    /// Whether its tool calls are kept, for the operator.
    pub log: bool,
    pub price: Option<Price>,
    pub card: Option<card::Config>,
    /// Who may send it tasks. `None` means every caller.
    pub callers: Option<Vec<String>>,
    /// The agents of this onit that it may delegate to.
    pub peers: Vec<AgentName>,
}

/// The `[worker.check]` table.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CheckConfig {
    pub command: Vec<String>,
    rounds: Option<u32>,
    pub timeout_seconds: Seconds,
}

impl Default for CheckConfig {
    fn default() -> Self {
        Self {
            command: Vec::new(),
            rounds: None,
            timeout_seconds: Seconds::new(30 * 60),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum FollowUpChoice {
    Queue,
    Steer,
}

/// Where turns work.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Workspace {
    /// All in the served folder.
    Shared,
    /// Each conversation in a git worktree of its own.
    Worktree,
}

/// What the worker's environment gets on top of onit's.
#[derive(Clone, Default, Deserialize)]
pub struct Variables(pub BTreeMap<String, String>);

impl Variables {
    pub fn has_secrets(&self) -> bool {
        self.0.keys().any(|name| is_secret_name(name))
    }
}

impl fmt::Debug for Variables {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.0.keys()).finish()
    }
}

impl Default for Config {
    fn default() -> Self {
        Self {
            name: AgentName::default(),
            kind: Kind::Command,
            command: Vec::new(),
            launcher: Vec::new(),
            args: Vec::new(),
            env: Variables::default(),
            directory: None,
            workspace: None,
            git: git::Config::default(),
            sandbox: sandbox::Config::default(),
            check: CheckConfig::default(),
            forge: None,
            _like: None,
            kubernetes: None,
            model: None,
            allow_tools: Vec::new(),
            permissions: None,
            max_concurrent: None,
            max_queued: const { NonZeroUsize::new(10_000).unwrap() },
            max_attempts: const { NonZeroU32::new(3).unwrap() },
            timeout_seconds: Seconds::new(4 * 60 * 60),
            outage_seconds: Seconds::new(15 * 60),
            usage_limit_seconds: Duration::from_hours(6),
            silence_seconds: None,
            tool_seconds: None,
            worktree_idle_seconds: Seconds::new(24 * 60 * 60),
            reattach_seconds: Duration::ZERO,
            approvals: Approver::None,
            approval_seconds: Seconds::new(60 * 60),
            follow_ups: FollowUpChoice::Queue,
            log: false,
            price: None,
            card: None,
            callers: None,
            peers: Vec::new(),
        }
    }
}

impl Config {
    /// How many turns may run at once. Two agents in one folder would trample each other's edits.
    pub fn slots(&self) -> usize {
        let default = if self.kind.is_agent() && self.shares_a_folder() {
            1
        } else {
            DEFAULT_SLOTS
        };
        self.max_concurrent.map_or(default, NonZeroUsize::get)
    }

    /// Sets the keys that follow from a forge.
    pub fn resolve(&mut self) {
        if self.forge.is_some() {
            self.git.push.get_or_insert("origin".into());
            self.git
                .protected
                .get_or_insert(forge::Config::WORKFLOWS.map(Into::into).into());
        }
    }

    /// Whether its turns all work in the served folder.
    pub fn shares_a_folder(&self) -> bool {
        !self.has_worktrees() && self.kubernetes.is_none()
    }

    /// How long a turn goes on without onit.
    pub fn lease(&self) -> Duration {
        match self.reattach_seconds {
            Duration::ZERO if self.kubernetes.is_some() => DEFAULT_POD_LEASE,
            lease => lease,
        }
    }

    /// Adds this table's keys to those that all agents share.
    pub fn policy(&self, shared: Policy) -> Policy {
        Policy {
            max_attempts: self.max_attempts.get(),
            rounds: self.check.rounds.unwrap_or(if self.kind.is_agent() {
                DEFAULT_ROUNDS
            } else {
                0
            }),
            check_timeout: self.check.timeout_seconds.0,
            turn_timeout: self.timeout_seconds.0,
            outage_limit: self.outage_seconds.0,
            usage_limit: self.usage_limit_seconds,
            reattach: !self.lease().is_zero(),
            approver: self.approvals,
            approval_timeout: self.approval_seconds.0,
            follow_ups: self.follow_ups(),
            ..shared
        }
    }

    /// What a host needs to know of an agent.
    pub fn setup(&self, program: Program, data_folder: PathBuf, sandbox: Option<Sandbox>) -> Setup {
        Setup {
            agent: self.name.clone(),
            kind: self.kind,
            program,
            arguments: self.args.clone(),
            model: self.model.clone(),
            allow_tools: self.allow_tools.clone(),
            permissions: self.permissions.unwrap_or_default(),
            asks: self.has_approver(),
            steers: self.follow_ups() == FollowUps::Steer,
            data_folder,
            sandbox,
            conversation_folder: None,
            is_in_pod: self.kubernetes.is_some(),
            ignores_project_settings: false,
            commands: None,
        }
    }

    fn follow_ups(&self) -> FollowUps {
        match self.follow_ups {
            FollowUpChoice::Steer if self.kind.can_be_steered() => FollowUps::Steer,
            FollowUpChoice::Steer if self.kind.is_agent() => FollowUps::Interrupt,
            FollowUpChoice::Steer | FollowUpChoice::Queue => FollowUps::Queue,
        }
    }

    /// It knows `env` alone, since it goes to hosts.
    pub fn redactor(&self) -> Redactor {
        Redactor::default().with(self.env.0.clone())
    }

    /// An error about one of this table's keys.
    pub fn error(&self, key: &str, what: impl Into<String>) -> ConfigError {
        ConfigError::new(self.name.key(key), what)
    }

    /// Someone who sets `permissions` for a command would believe in a limit that is not there.
    pub fn check(&self) -> Result<(), ConfigError> {
        let table = self.name.table();
        let for_agents = [
            ("model", self.model.is_some()),
            ("allow_tools", !self.allow_tools.is_empty()),
            ("permissions", self.permissions.is_some()),
            ("silence_seconds", self.silence_seconds.is_some()),
            ("tool_seconds", self.tool_seconds.is_some()),
        ];
        if let Some((key, _)) = for_agents
            .iter()
            .find(|(_, is_set)| *is_set && !self.kind.is_agent())
        {
            return Err(self.error(
                key,
                format!(
                    "is for agents, and a command would ignore it: set {table}.kind, or remove it"
                ),
            ));
        }
        if let Some(name) = self
            .env
            .0
            .keys()
            .find(|name| name.is_empty() || name.contains(['=', '\0']))
        {
            return Err(self.error("env", format!("has {name:?}, which cannot name a variable")));
        }
        if let Some(key) = self
            .key_that_needs_worktrees()
            .filter(|_| !self.has_worktrees())
        {
            return Err(self.error(&key, format!("needs a checkout for each conversation: set {table}.workspace = \"worktree\", or remove {table}.{key}")));
        }
        if let [line] = &self.check.command[..]
            && line.contains(' ')
            && !line.starts_with(['/', '.'])
        {
            return Err(self.error("check.command", "is a program and its arguments, which no shell reads: write [\"npm\", \"test\"], or [\"sh\", \"-c\", \"...\"]"));
        }
        self.check_sandbox()?;
        if let Some(forge) = &self.forge {
            forge.check(&self.name)?;
            if self.approvals == Approver::Caller {
                return Err(self.error("approvals", "cannot be \"caller\" with a forge, where a request would be shown to all who can read the thread: set \"operator\""));
            }
        }
        self.git.check(&self.name)
    }

    /// A command may report its own cost, and is taken at its word.
    pub fn has_known_cost(&self) -> bool {
        self.price.is_some() || matches!(self.kind, Kind::Claude | Kind::Command)
    }

    pub fn has_worktrees(&self) -> bool {
        self.workspace
            .map_or(self.key_that_needs_worktrees().is_some(), |it| {
                it == Workspace::Worktree
            })
    }

    fn key_that_needs_worktrees(&self) -> Option<String> {
        let of_check = (!self.check.command.is_empty()).then(|| "check.command".into());
        let of_forge = self.forge.as_ref().map(|_| "forge".into());
        of_forge
            .or(self.git.any_key().map(|key| format!("git.{key}")))
            .or(of_check)
    }

    /// The key that an error about worktrees is shown at.
    pub fn key_of_worktrees(&self) -> &'static str {
        match self.workspace {
            None if self.forge.is_some() => "forge",
            None if self.git.patch => "git.patch",
            None if !self.check.command.is_empty() => "check.command",
            _ => "workspace",
        }
    }

    pub fn has_approver(&self) -> bool {
        self.approvals != Approver::None
    }

    pub fn limits(&self) -> Limits {
        Limits {
            silence: self.silence_seconds.unwrap_or(DEFAULT_SILENCE).0,
            tool: self.tool_seconds.unwrap_or(DEFAULT_TOOL_TIME).0,
        }
    }
}
