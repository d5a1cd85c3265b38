//! The `[worker]` table, and each `[agents.NAME]`.

use std::{
    collections::BTreeMap,
    fmt,
    num::{NonZeroU32, NonZeroUsize},
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, bail, ensure};
use onit_actors::{
    lifecycle::{Approver, FollowUps, Spending, TurnPolicy},
    model::AgentName,
};
use serde::Deserialize;

use super::{
    kubernetes,
    workspace::{self, REPOSITORY_VARIABLES},
};
use crate::{
    a2a::card,
    agents::{Kind, Limits, Permissions},
    base::{
        Seconds,
        values::{Dollars, zero_or_more_seconds},
        variables::is_secret_name,
    },
    host::pod,
    process::{Program, proxy},
};

const DEFAULT_SLOTS: usize = 4;
/// A model can think for minutes between two lines, and a test suite can run for much longer.
const DEFAULT_SILENCE: Seconds = Seconds::new(10 * 60);
const DEFAULT_TOOL_TIME: Seconds = Seconds::new(60 * 60);

/// Only a lease can end a turn in a pod that is cut off.
const DEFAULT_POD_LEASE: Duration = Duration::from_secs(60);

#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub kind: Kind,
    /// A program and its arguments. No shell reads them.
    pub command: Vec<String>,
    /// Goes in front of the command, to run it in a sandbox.
    pub launcher: Vec<String>,
    pub args: Vec<String>,
    pub env: Variables,
    pub directory: Option<PathBuf>,
    pub workspace: Workspace,
    pub git: workspace::Config,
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
    pub price: Option<Price>,
    pub card: Option<card::Config>,
    /// Who may send it tasks. `None` means every caller.
    pub callers: Option<Vec<String>>,
    /// The agents of this onit that it may delegate to.
    pub peers: Vec<AgentName>,
}

/// For a million tokens.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Price {
    input: Dollars,
    output: Dollars,
}

impl Price {
    pub fn of(self, used: &Spending) -> f64 {
        (used.input_tokens as f64 * self.input.0 + used.output_tokens as f64 * self.output.0) / 1e6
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
pub enum Workspace {
    /// All in the served folder.
    Shared,
    /// Each conversation in a git worktree of its own.
    Worktree,
}

/// What the worker's environment gets on top of onit's.
#[derive(Default, Deserialize)]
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
            kind: Kind::Command,
            command: Vec::new(),
            launcher: Vec::new(),
            args: Vec::new(),
            env: Variables::default(),
            directory: None,
            workspace: Workspace::Shared,
            git: workspace::Config::default(),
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
        // A patch would hold the edits of every turn that ran beside its own.
        if self.git.patch && self.workspace == Workspace::Shared {
            return 1;
        }
        let default = if self.kind.is_agent() && self.shares_a_folder() {
            1
        } else {
            DEFAULT_SLOTS
        };
        self.max_concurrent.map_or(default, NonZeroUsize::get)
    }

    /// Whether its turns all work in the served folder.
    pub fn shares_a_folder(&self) -> bool {
        self.workspace == Workspace::Shared && self.kubernetes.is_none()
    }

    /// How long a turn goes on without onit.
    pub fn lease(&self) -> Duration {
        match self.reattach_seconds {
            Duration::ZERO if self.kubernetes.is_some() => DEFAULT_POD_LEASE,
            lease => lease,
        }
    }

    pub fn turn_policy(&self) -> TurnPolicy {
        let mut policy = TurnPolicy::default();
        policy.reattach = !self.lease().is_zero();
        policy.approver = self.approvals;
        policy.approval_timeout = self.approval_seconds.0;
        policy.follow_ups = match self.follow_ups {
            FollowUpChoice::Steer if self.kind.can_be_steered() => FollowUps::Steer,
            FollowUpChoice::Steer if self.kind.is_agent() => FollowUps::Interrupt,
            FollowUpChoice::Steer | FollowUpChoice::Queue => FollowUps::Queue,
        };
        policy
    }

    /// A command may report its own cost, and is taken at its word.
    pub fn has_known_cost(&self) -> bool {
        self.price.is_some() || matches!(self.kind, Kind::Claude | Kind::Command)
    }

    pub fn uses_git(&self) -> bool {
        self.workspace == Workspace::Worktree || self.git.patch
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

    /// The launcher and the command, with `env` and in `directory`.
    pub fn program(&self, folder: &Path) -> anyhow::Result<Program> {
        self.check_keys()?;
        if self.kubernetes.is_some() {
            return self.for_a_pod(&[&self.launcher[..], &self.command()?].concat());
        }
        let mut program = self.find(folder)?.in_directory(self.directory(folder)?);
        if self.workspace == Workspace::Worktree {
            program = program.without_variables(REPOSITORY_VARIABLES);
        }
        Ok(proxy::exempt_loopback(self.with_variables(program)?))
    }

    /// The pod looks for it, and has an environment of its own.
    pub fn for_a_pod(&self, argv: &[String]) -> anyhow::Result<Program> {
        self.with_variables(Program::named(argv, pod::TEMPORARY_FOLDER.as_ref())?)
    }

    fn with_variables(&self, mut program: Program) -> anyhow::Result<Program> {
        for (name, value) in &self.env.0 {
            let is_a_name = !name.is_empty() && !name.contains(['=', '\0']);
            ensure!(is_a_name, "worker.env: {name:?} cannot name a variable");
            program = program.with_variable(name, value);
        }
        Ok(program)
    }

    pub fn directory(&self, folder: &Path) -> anyhow::Result<PathBuf> {
        let directory = folder.join(self.directory.as_deref().unwrap_or(Path::new(".")));
        ensure!(
            directory.is_dir(),
            "worker.directory: {directory:?} is not a folder"
        );
        Ok(directory.canonicalize()?)
    }

    fn command(&self) -> anyhow::Result<Vec<String>> {
        Ok(match self.kind {
            _ if !self.command.is_empty() => self.command.clone(),
            Kind::Claude | Kind::Codex | Kind::Hermes => vec![self.kind.name().into()],
            Kind::Acp => {
                bail!("an acp worker needs worker.command, such as [\"opencode\", \"acp\"]")
            }
            Kind::Command => bail!(
                "no worker is named: try `onit serve --worker claude` or `onit serve -- wc -w`, \
                 or set worker.command in a config file. A config file is read only if --config names it"
            ),
        })
    }

    fn find(&self, folder: &Path) -> anyhow::Result<Program> {
        let (name, command) = (self.kind.name(), self.command()?);
        if !self.launcher.is_empty() {
            // The command may exist only inside the sandbox, so finding it is the launcher's job.
            let argv = [&self.launcher[..], &command[..]].concat();
            return Program::find(&argv, folder).context("cannot run worker.launcher");
        }
        Program::find(&command, folder).with_context(|| {
            if self.command.is_empty() {
                format!("cannot run {name}; install it, or give its path as worker.command")
            } else {
                "cannot run worker.command".into()
            }
        })
    }

    /// Someone who sets `permissions` for a command would believe in a limit that is not there.
    fn check_keys(&self) -> anyhow::Result<()> {
        let for_agents = [
            ("model", self.model.is_some()),
            ("allow_tools", !self.allow_tools.is_empty()),
            ("permissions", self.permissions.is_some()),
            ("silence_seconds", self.silence_seconds.is_some()),
            ("tool_seconds", self.tool_seconds.is_some()),
        ];
        for (key, is_set) in for_agents {
            ensure!(
                self.kind.is_agent() || !is_set,
                "worker.{key} is for agents, and a command would ignore it: set worker.kind, or remove it"
            );
        }
        ensure!(
            self.kubernetes.is_none() || !self.git.patch || self.workspace == Workspace::Worktree,
            "worker.git.patch needs worker.workspace = \"worktree\", since a pod shares no folder"
        );
        self.git.check(self.workspace == Workspace::Worktree)
    }
}
