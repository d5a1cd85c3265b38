//! Builds the agents that a configuration asks for, at the start and at each reload.

use std::{
    cell::OnceCell,
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::Arc,
    time::SystemTime,
};

use anyhow::Context;
use futures_util::future::join_all;
use onit_actors::{
    journal::Journal,
    model::{AgentName, PeerName},
    ports::{Authority, Ports, Summarizer},
    supervisor::{Agent, Team},
};

use super::worker;
use crate::{
    authority::{
        embedded::Inbox,
        inkbox::{Inkbox, InkboxAuthority},
    },
    config::{AgentConfig, Config},
    host::Redactor,
    http::{Served, ServedAgent},
    peers::{Directory, Local, LocalPeer, Remote},
    runner::{
        self, AgentWorker, Departure, Launcher, PeerDirectory, RefusalTracker, Runner, Scratch,
        Survivors, WorkerKind,
        kubernetes::Cluster,
        local::{Hosts, Survivor, find_survivors},
        workspace::{Registry, Workspace},
    },
    summary::{self, AgentSummarizer},
};

/// What all agents share, and what lasts through a reload.
pub struct Builder {
    journal: Journal,
    journal_path: PathBuf,
    pub inbox: Inbox,
    inkbox: Option<Arc<Inkbox>>,
    pub local: Local,
    pub hosts: Hosts,
    /// For the agents whose turns may outlive onit.
    lasting_hosts: OnceCell<Hosts>,
    /// For the agents whose turns run in pods.
    cluster: OnceCell<Cluster>,
    pub departure: Departure,
    survivors: Arc<Survivors>,
    scratch: Scratch,
    registry: Registry,
}

/// The same agents, as the actors and as the listeners need them.
pub struct Built {
    pub team: Team,
    pub served: Served,
}

type Workspaces = BTreeMap<AgentName, Arc<Workspace>>;

impl Builder {
    /// Takes over what an earlier onit has left, so the journal must be ours by now.
    pub async fn start(
        config: &Config,
        journal: Journal,
        journal_path: PathBuf,
        inkbox: Option<Arc<Inkbox>>,
    ) -> anyhow::Result<(Self, Built)> {
        let hosts = Hosts::new(&journal_path)?;
        // An agent that is gone keeps onit from starting, and its attempts wait for the next try.
        let may_go_on = |name: &_| {
            config
                .agent(name)
                .is_none_or(|it| it.worker.turn_policy().reattach && it.worker.kubernetes.is_none())
        };
        let found = find_survivors(&hosts, &journal, &journal_path, may_go_on).await?;
        let in_use: Vec<&Path> = found.iter().map(|it| it.hello.scratch.as_path()).collect();
        let inbox = Inbox::new(journal.clone());
        let builder = Self {
            scratch: Scratch::for_journal(&journal_path, &in_use),
            local: Local::new(inbox.clone()),
            journal,
            journal_path,
            inbox,
            inkbox,
            hosts,
            lasting_hosts: OnceCell::new(),
            cluster: OnceCell::new(),
            departure: Departure::default(),
            survivors: Arc::default(),
            registry: Registry::default(),
        };
        let built = builder.build(config).await?;
        builder.hold(found, &built.served).await;
        Ok((builder, built))
    }

    pub async fn build(&self, config: &Config) -> anyhow::Result<Built> {
        let mut workspaces = Workspaces::new();
        for agent in config.agents() {
            let opened = self
                .open_workspace(&agent)
                .await
                .map_err(|error| agent.blame(error))?;
            workspaces.extend(opened.map(|it| (agent.name, it.into())));
        }
        let remote = Arc::new(Remote::new(
            &config.peers,
            &config.delegation,
            self.inkbox.clone(),
        ));
        let summarizer = summary::build(&config.summary, &config.folder, self.hosts.clone());
        let summarizer =
            summarizer.map_err(|error| config.fault("summary", &format!("{error:#}")))?;
        let (mut team, mut served) = (Team::default(), Served::new());
        team.budgets = config.budgets();
        for agent in config.agents() {
            let (authority, peers) = (
                self.authority(&agent),
                self.peers(&agent, &remote, &workspaces),
            );
            let runner = self.runner(
                &agent,
                authority.clone(),
                peers.clone(),
                workspaces.get(&agent.name),
            );
            let runner = Arc::new(runner.await.map_err(|error| agent.blame(error))?);
            let summarizer = summarizer
                .clone()
                .unwrap_or_else(|| own_summarizer(config, &runner));
            let ports = Ports {
                authority,
                peers,
                worker: runner.clone(),
                summarizer,
            };
            let mut member = Agent::new(agent.settings(), ports);
            member.usage_limit = agent.worker.usage_limit_seconds;
            member.turns = agent.worker.turn_policy();
            team.agents.insert(agent.name.clone(), member);
            let shown = ServedAgent {
                name: agent.name.clone(),
                card: agent.card(),
                callers: agent.worker.callers.clone(),
                rules: (!agent.is_at_inkbox()).then(|| config.inbox_rules()),
                runner,
                loaded_at: SystemTime::now(),
            };
            served.insert(agent.name, shown.into());
        }
        Ok(Built { team, served })
    }

    /// Sees that no host waits for this onit.
    pub async fn close(&self) {
        join_all(
            self.lasting_hosts
                .get()
                .into_iter()
                .chain([&self.hosts])
                .map(Hosts::close),
        )
        .await;
        if let Some(cluster) = self.cluster.get() {
            cluster.close().await;
        }
    }

    async fn hold(&self, survivors: Vec<Survivor>, served: &Served) {
        for survivor in survivors {
            let workspace = served
                .get(survivor.record.agent())
                .and_then(|it| it.runner.workspace.as_deref());
            self.survivors.hold(survivor, workspace).await;
        }
    }

    fn authority(&self, agent: &AgentConfig<'_>) -> Arc<dyn Authority> {
        match self.inkbox.clone().filter(|_| agent.is_at_inkbox()) {
            Some(inkbox) => Arc::new(InkboxAuthority {
                inkbox,
                journal: self.journal.clone(),
            }),
            None => Arc::new(self.inbox.of(&agent.name)),
        }
    }

    fn peers(
        &self,
        agent: &AgentConfig<'_>,
        remote: &Arc<Remote>,
        workspaces: &Workspaces,
    ) -> Arc<Directory> {
        let repository = |name| workspaces.get(name).map(|it| it.git_folder());
        let describe = |name| {
            let peer = LocalPeer {
                description: agent.config.agent(name)?.card().description().into(),
                shares_repository: repository(name).is_some()
                    && repository(name) == repository(&agent.name),
            };
            Some((PeerName::from(name.as_str()), peer))
        };
        let names = agent
            .worker
            .peers
            .iter()
            .filter(|_| agent.config.delegation.max_hops > 0);
        Arc::new(Directory {
            remote: remote.clone(),
            is_at_inkbox: agent.is_at_inkbox(),
            local: self.local.clone(),
            local_peers: names.filter_map(describe).collect(),
            journal: self.journal.clone(),
        })
    }

    async fn runner(
        &self,
        agent: &AgentConfig<'_>,
        authority: Arc<dyn Authority>,
        peers: Arc<dyn PeerDirectory>,
        workspace: Option<&Arc<Workspace>>,
    ) -> anyhow::Result<Runner> {
        let (worker, folder) = (agent.worker, &agent.config.folder);
        let kind = match worker::setup(agent)? {
            Some(setup) => WorkerKind::Agent(Box::new(AgentWorker {
                setup,
                limits: worker.limits(),
                journal: self.journal.clone(),
                conversations: self.journal.conversations(agent.name.clone()),
                authority,
                has_peers: !peers.is_empty(),
                refusals: RefusalTracker::new(worker.outage_seconds.0),
            })),
            None => WorkerKind::Command(worker.program(folder)?.with_arguments(&worker.args)),
        };
        let (mut launcher, lasts) = (
            Launcher {
                hosts: self.hosts.clone(),
                scratch: self.scratch.clone(),
                pods: None,
            },
            worker.turn_policy().reattach,
        );
        if let Some(table) = &worker.kubernetes {
            launcher.pods = Some(
                worker::pods(agent, table, self.cluster(agent.config)?)
                    .await?
                    .into(),
            );
        } else if lasts {
            launcher.hosts = self.lasting_hosts()?;
        }
        Ok(Runner {
            kind,
            directory: worker.directory(folder)?,
            workspace: workspace.cloned(),
            lease: worker.lease(),
            time_limit: worker.timeout_seconds.0,
            has_approver: worker.has_approver(),
            price: worker.price,
            launcher,
            survivors: self.survivors.clone(),
            departure: if lasts {
                self.departure.clone()
            } else {
                Departure::default()
            },
            journal: self.journal.clone(),
            peers,
            redactor: Redactor::default().with(worker.env.0.clone()),
        })
    }

    fn cluster(&self, config: &Config) -> anyhow::Result<&Cluster> {
        if let Some(cluster) = self.cluster.get() {
            return Ok(cluster);
        }
        let cluster =
            Cluster::of_journal(self.journal.clone(), &self.journal_path, config.retention());
        let cluster = cluster.context("cannot use worker.kubernetes")?;
        Ok(self.cluster.get_or_init(|| cluster))
    }

    fn lasting_hosts(&self) -> anyhow::Result<Hosts> {
        if let Some(hosts) = self.lasting_hosts.get() {
            return Ok(hosts.clone());
        }
        let hosts = self.hosts.lasting(&self.journal_path)?;
        Ok(self.lasting_hosts.get_or_init(|| hosts).clone())
    }

    /// `None` if the agent has nothing to do with git.
    async fn open_workspace(&self, agent: &AgentConfig<'_>) -> anyhow::Result<Option<Workspace>> {
        let worker = agent.worker;
        let open = async || {
            let settings = worker::workspace_settings(agent, &self.journal_path)?;
            let key = match settings.has_worktrees {
                true => "worker.workspace = \"worktree\"",
                false => "worker.git.patch",
            };
            let opened = Workspace::open(
                settings,
                &self.registry,
                self.hosts.clone(),
                self.journal.clone(),
            );
            opened.await.with_context(|| format!("cannot use {key}"))
        };
        if worker.uses_git() {
            if worker
                .max_concurrent
                .is_some_and(|it| it.get() > worker.slots())
            {
                log::warn!("{}", agent.reword("turns run one at a time, since they share a folder and worker.git.patch is on"));
            }
            return open().await.map(Some);
        }
        // If its folder is in a repository, it may hand work over there, or change what onit's git reads.
        let involves_git = |it: &runner::Config| it.uses_git() || !it.peers.is_empty();
        match worker.shares_a_folder() && agent.config.agents().any(|it| involves_git(it.worker)) {
            true => Ok(open().await.ok()),
            false => Ok(None),
        }
    }
}

/// The agent's own isolated call, if it has one.
fn own_summarizer(config: &Config, runner: &Runner) -> Arc<dyn Summarizer> {
    match runner
        .agent()
        .map(|it| &it.setup)
        .filter(|it| it.kind.can_summarize())
    {
        Some(setup) => Arc::new(AgentSummarizer {
            setup: setup.clone(),
            model: config.summary.model.clone().or(setup.model.clone()),
            launcher: runner.launcher.clone(),
        }),
        None => Arc::new(summary::Silent),
    }
}
