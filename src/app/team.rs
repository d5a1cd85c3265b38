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
    ports::{Agent, Authority, LimitedSummarizer, Summarizer},
    supervisor::{MAX_ACTORS, Team},
};
use tokio::sync::Semaphore;

use super::worker;
use crate::{
    authority::{
        embedded::Inbox,
        inkbox::{Inkbox, InkboxAuthority},
    },
    base::ConfigError,
    config::{AgentConfig, Config},
    git::{Find, Place},
    peers::{Directory, Local, LocalPeer, Remote},
    runner::{
        Launcher, PeerDirectory, Runner, Scratch, Sessions, ShutdownSignals, Survivors, WorkerKind,
        kubernetes::Cluster,
        local::{Hosts, find_survivors},
        workspace::{Workspaces, take_step},
    },
    service::{Served, ServedAgent},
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
    pub shutdown: ShutdownSignals,
    survivors: Arc<Survivors>,
    scratch: Scratch,
    workspaces: Arc<Workspaces>,
}

/// The same agents, as the actors and as the listeners need them.
pub struct Built {
    pub team: Team,
    pub served: Served,
}

type Repositories = BTreeMap<AgentName, PathBuf>;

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
                .is_none_or(|it| !it.worker.lease().is_zero() && it.worker.kubernetes.is_none())
        };
        let found = find_survivors(&hosts, &journal, &journal_path, may_go_on).await?;
        let in_use: Vec<&Path> = found.iter().map(|it| it.hello.scratch.as_path()).collect();
        let inbox = Inbox::new(journal.clone());
        let scratch = Scratch::for_journal(&journal_path, &in_use);
        tokio::spawn(Sessions::beside(&journal_path).prune_forever(config.retention()));
        let builder = Self {
            local: Local::new(inbox.clone()),
            workspaces: Workspaces::new(hosts.clone(), journal.clone(), scratch.clone()).into(),
            scratch,
            journal,
            journal_path,
            inbox,
            inkbox,
            hosts,
            lasting_hosts: OnceCell::new(),
            cluster: OnceCell::new(),
            shutdown: ShutdownSignals::default(),
            survivors: Survivors::new(found).into(),
        };
        let built = builder.build(config).await?;

        Ok((builder, built))
    }

    pub async fn build(&self, config: &Config) -> anyhow::Result<Built> {
        let mut repositories = Repositories::new();
        for agent in config.agents() {
            let found = self
                .repository(&agent)
                .await
                .map_err(|error| agent.with_config_line(error))?;
            repositories.extend(found.map(|it| (agent.name.clone(), it)));
        }
        let remote = Arc::new(Remote::new(
            &config.peers,
            &config.delegation,
            self.inkbox.clone(),
        ));
        let summarizer = summary::build(&config.summary, &config.folder, self.hosts.clone());
        let summarizer = summarizer.map_err(|error| {
            config.with_line(error.context(ConfigError::new("summary", "cannot be used")))
        })?;
        let (mut agents, mut served) = (BTreeMap::new(), Served::new());
        for agent in config.agents() {
            let (authority, peers) = (
                self.authority(&agent),
                self.peers(&agent, &remote, &repositories),
            );
            let runner = self.runner(&agent, authority.clone(), peers.clone());
            let runner = Arc::new(
                runner
                    .await
                    .map_err(|error| agent.with_config_line(error))?,
            );
            let summarizer = Arc::new(LimitedSummarizer {
                inner: summarizer
                    .clone()
                    .unwrap_or_else(|| own_summarizer(config, &runner)),
                permits: Semaphore::new(
                    config
                        .summary
                        .max_concurrent
                        .get()
                        .min(Semaphore::MAX_PERMITS),
                ),
                timeout: config.summary.timeout_seconds.0,
            });
            let member = Agent {
                settings: agent.settings(),
                authority,
                worker: runner.clone(),
                summarizer,
                peers,
            };
            agents.insert(agent.name.clone(), member);
            let shown = ServedAgent {
                name: agent.name.clone(),
                card: agent.card(),
                rules: (!agent.is_at_inkbox()).then(|| config.inbox_rules()),
                runner,
                loaded_at: SystemTime::now(),
            };
            served.insert(agent.name.clone(), shown.into());
        }
        let team = Team {
            agents,
            budgets: config.budgets.clone(),
            grace: config.grace(),
            retention: config.retention(),
            max_actors: MAX_ACTORS,
        };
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

    fn authority(&self, agent: &AgentConfig<'_>) -> Arc<dyn Authority> {
        match self.inkbox.clone().filter(|_| agent.is_at_inkbox()) {
            Some(inkbox) => Arc::new(InkboxAuthority {
                inkbox,
                journal: self.journal.clone(),
            }),
            None => Arc::new(self.inbox.of(agent.name)),
        }
    }

    fn peers(
        &self,
        agent: &AgentConfig<'_>,
        remote: &Arc<Remote>,
        repositories: &Repositories,
    ) -> Arc<Directory> {
        let repository = |name| repositories.get(name);
        let describe = |name| {
            let peer = LocalPeer {
                description: agent.config.agent(name)?.card().description().into(),
                shares_repository: repository(name).is_some()
                    && repository(name) == repository(agent.name),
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
            rules: agent.config.inbox_rules().among(2),
            local_peers: names.filter_map(describe).collect(),
            journal: self.journal.clone(),
        })
    }

    async fn runner(
        &self,
        agent: &AgentConfig<'_>,
        authority: Arc<dyn Authority>,
        peers: Arc<dyn PeerDirectory>,
    ) -> anyhow::Result<Runner> {
        let (worker, folder) = (agent.worker, &agent.config.folder);
        let sandbox = worker::sandbox(agent)?;
        let kind = match worker::setup(agent, sandbox.clone())? {
            Some(setup) => WorkerKind::Agent(setup.into()),
            None => WorkerKind::Command(worker.program(folder)?.with_arguments(&worker.args)),
        };
        let (mut launcher, lasts) = (
            Launcher {
                hosts: self.hosts.clone(),
                scratch: self.scratch.clone(),
                pods: None,
            },
            !worker.lease().is_zero(),
        );
        if let Some(table) = &worker.kubernetes {
            let cluster = self
                .cluster()
                .with_context(|| worker.error("kubernetes", "cannot be used"))?;
            launcher.pods = Some(cluster.pods(worker, table, folder).await?.into());
        } else if lasts {
            launcher.hosts = self.lasting_hosts()?;
        }
        let forge = worker::forge(agent)?;
        let place = worker::place(agent, &self.journal_path)
            .ok()
            .map(|place| Place {
                login: forge.clone().map(|it| it as _),
                ..place
            });
        Ok(Runner {
            config: worker.clone(),
            kind,
            directory: worker.directory(folder)?,
            sandbox,
            sessions: Sessions::beside(&self.journal_path),
            place,
            forge,
            workspaces: self.workspaces.clone(),
            retention: agent.config.retention(),

            launcher,
            survivors: self.survivors.clone(),
            shutdown: if lasts {
                self.shutdown.clone()
            } else {
                ShutdownSignals::default()
            },
            journal: self.journal.clone(),
            peers,
            authority,
        })
    }

    fn cluster(&self) -> anyhow::Result<&Cluster> {
        if let Some(cluster) = self.cluster.get() {
            return Ok(cluster);
        }
        let cluster = Cluster::of_journal(self.journal.clone(), &self.journal_path)?;
        Ok(self.cluster.get_or_init(|| cluster))
    }

    fn lasting_hosts(&self) -> anyhow::Result<Hosts> {
        if let Some(hosts) = self.lasting_hosts.get() {
            return Ok(hosts.clone());
        }
        let hosts = self.hosts.lasting(&self.journal_path)?;
        Ok(self.lasting_hosts.get_or_init(|| hosts).clone())
    }

    /// The `.git` folder of the agent's repository, if it has worktrees or may be handed work there.
    async fn repository(&self, agent: &AgentConfig<'_>) -> anyhow::Result<Option<PathBuf>> {
        let worker = agent.worker;
        let find = async || {
            take_step(
                &self.hosts,
                Find {
                    served: worker.directory(&agent.config.folder)?,
                },
            )
            .await
        };
        if worker.has_worktrees() {
            let own = async {
                let repository = find().await?;
                self.workspaces
                    .own(&worker::place(agent, &self.journal_path)?.data)?;
                anyhow::Ok(Some(repository.git_folder))
            };

            return own
                .await
                .with_context(|| worker.error(worker.key_of_worktrees(), "cannot be used"));
        }
        let has_teams = agent.config.agents().any(|it| !it.worker.peers.is_empty());
        match worker.shares_a_folder() && has_teams {
            true => Ok(find().await.ok().map(|it| it.git_folder)),
            false => Ok(None),
        }
    }
}

/// The agent's own isolated call, if it has one.
fn own_summarizer(config: &Config, runner: &Runner) -> Arc<dyn Summarizer> {
    match runner.agent().filter(|it| it.kind.can_summarize()) {
        Some(setup) => Arc::new(AgentSummarizer {
            setup: setup.clone(),
            model: config.summary.model.clone().or(setup.model.clone()),
            price: config
                .summary
                .price
                .or(runner.price().filter(|_| config.summary.model.is_none())),
            launcher: runner.launcher.clone(),
        }),
        None => Arc::new(summary::Silent),
    }
}
