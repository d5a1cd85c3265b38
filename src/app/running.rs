//! All that a reload changes, and how a configuration takes effect in it.

use std::{cell::RefCell, path::PathBuf, rc::Rc, sync::Arc};

use anyhow::{anyhow, ensure};
use futures_util::future::{OptionFuture, join_all};
use jiff::Timestamp;
use onit_actors::{
    journal::{Action, ActionKind, Journal},
    monitor::Gate,
    supervisor::{Gateway, TeamError},
};
use tokio::{
    sync::{mpsc, watch},
    task::spawn_blocking,
};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::{
    notify,
    team::{Builder, Built},
};
use crate::{
    authority::{
        embedded::{Intake, Rules},
        inkbox::Inkbox,
    },
    base::Finding,
    config::{Config, Notifier},
    connector::Connector,
    runner::workspace::sweep_forever,
    service::{
        Agents, Served, ServedAgent,
        operator::{ReloadRequest, answers::Reloaded},
        people::People,
    },
};

type Load = Arc<dyn Fn() -> anyhow::Result<Config> + Send + Sync>;

pub struct Running {
    /// Some of its keys hold until onit exits.
    pub started: Config,
    pub journal: Journal,
    journal_path: PathBuf,
    pub builder: Builder,
    pub gateway: Gateway,
    pub agents: Arc<Agents>,
    pub people: People,
    notifier: watch::Sender<Option<Notifier>>,
    upkeep: RefCell<DropGuard>,
}

impl Running {
    pub async fn start(
        config: Config,
        journal: Journal,
        journal_path: PathBuf,
        inkbox: Option<Arc<Inkbox>>,
    ) -> anyhow::Result<Self> {
        let people = People::open(
            journal.clone(),
            &journal_path,
            config.admin_token(&journal_path, true)?,
        )
        .await?;
        people
            .callers
            .configure(config.configured_callers(), async { Ok(()) })
            .await?;
        let notifier = watch::Sender::new(config.notifier()?);
        let (builder, Built { team, served }) = Builder::start(
            &config,
            journal.clone(),
            journal_path.canonicalize()?,
            inkbox,
        )
        .await?;
        let gateway = Gateway::start(team, journal.clone()).await;
        let gateway = gateway.map_err(|error| match error {
            TeamError::Journal(error) => {
                anyhow!("cannot use the journal {}: {error}", journal_path.display())
            }
            TeamError::OpenTasks { .. } => explain(error),
        })?;
        builder.local.connect(gateway.clone());
        actix::spawn(notify::run(
            gateway.monitor.alerts(),
            notifier.subscribe(),
            builder.hosts.clone(),
        ));
        let upkeep = start_upkeep(&config, &served, &builder, &gateway)
            .await
            .into();
        let agents = Agents::new(
            served,
            config.budgets.clone(),
            builder.inbox.clone(),
            gateway.clone(),
            people.callers.access.clone(),
        );
        Ok(Self {
            started: config,
            journal,
            journal_path,
            builder,
            gateway,
            agents: agents.into(),
            people,
            notifier,
            upkeep,
        })
    }

    /// Serves requests one at a time, so that the last file that was read is the one that holds.
    pub async fn serve_reloads(
        self: Rc<Self>,
        load: Load,
        mut requests: mpsc::Receiver<ReloadRequest>,
    ) {
        while let Some(request) = requests.recv().await {
            let outcome = self.reload(load.clone(), request.by).await;
            match &outcome {
                Ok(Reloaded { needs_restart, .. }) if needs_restart.is_empty() => {
                    log::info!("reloaded the config")
                }
                Ok(Reloaded { needs_restart, .. }) => log::warn!(
                    "reloaded the config, but these keys need a restart: {}",
                    needs_restart.join(", ")
                ),
                Err(error) => {
                    log::error!("cannot reload the config, and nothing was changed: {error:#}")
                }
            }
            // A signal waits for no answer.
            let _ = request.outcome.send(outcome);
        }
    }

    /// What is amiss in a config that works all the same. It is logged too.
    pub async fn warn_of(&self, config: &Config) -> Vec<String> {
        let mut findings = [config.exposed_secrets(), config.doubtful_budgets()].concat();
        if let Ok(callers) = self.people.callers.list().await {
            findings
                .extend(config.unknown_callers(|name| callers.iter().any(|it| it.name == name)));
        }
        findings.iter().for_each(Finding::log);
        findings.iter().map(Finding::to_string).collect()
    }

    async fn reload(&self, load: Load, by: Option<String>) -> anyhow::Result<Reloaded> {
        ensure!(
            self.started.file.is_some(),
            "onit was started with no --config, so there is no file to read"
        );
        let at = Timestamp::now();
        // It may wait for a disk, or for DNS.
        let mut config = spawn_blocking(move || load()).await??;
        let needs_restart = config.keep_from(&self.started)?;
        config.check()?;
        let notifier = config.notifier()?;
        let Built { team, served } = self.builder.build(&config).await?;
        let admin_token = config.admin_token(
            &self.journal_path,
            !self.people.operators.access.needs_token(),
        )?;
        ensure!(
            self.gateway.monitor.gate() == Gate::Open,
            "onit is shutting down"
        );
        let change_agents = async { self.gateway.reconfigure(team).await.map_err(explain) };
        self.people
            .callers
            .configure(config.configured_callers(), change_agents)
            .await?;

        if let Some(token) = admin_token {
            self.people.operators.replace_own(token);
        }
        self.notifier.send_replace(notifier);
        self.upkeep
            .replace(start_upkeep(&config, &served, &self.builder, &self.gateway).await);
        self.agents.replace(served, config.budgets.clone());
        self.journal
            .record_action(Action {
                at,
                action: ActionKind::Reload,
                task_id: None,
                subject: None,
                by,
            })
            .await;
        Ok(Reloaded {
            needs_restart,
            warnings: self.warn_of(&config).await,
        })
    }
}

fn explain(error: TeamError) -> anyhow::Error {
    match &error {
        TeamError::OpenTasks { agent, .. } => anyhow!(
            "{error}. Put its table back until they have, or cancel them: `onit tasks --agent {agent}` lists them"
        ),
        TeamError::Journal(_) => error.into(),
    }
}

async fn connectors(served: &Served, builder: &Builder, gateway: &Gateway) -> Vec<Connector> {
    let connect = |agent: &Arc<ServedAgent>| {
        Connector::new(
            &agent.runner,
            Intake::new(&agent.name, &builder.inbox, gateway, Rules::default()),
        )
    };
    let mut all: Vec<_> = served.values().filter_map(connect).collect();
    join_all(all.iter_mut().map(Connector::begin)).await;
    all
}

/// Keeps the workspaces tidy, checks the agents' logins, follows their forges and ends orphaned questions, until the guard is dropped.
async fn start_upkeep(
    config: &Config,
    served: &Served,
    builder: &Builder,
    gateway: &Gateway,
) -> DropGuard {
    let connectors = connectors(served, builder, gateway).await;
    let has_peers = config.agents().any(|it| !it.worker.peers.is_empty());
    let questions = OptionFuture::from(has_peers.then(|| {
        builder
            .local
            .clone()
            .end_orphaned_questions(config.delegation.clone())
    }));
    let runners: Vec<_> = served.values().map(|agent| agent.runner.clone()).collect();
    let tidy = sweep_forever(runners.clone());
    // A login can be mended while onit runs and tasks wait, so it does not stop the start.
    let check = async move {
        for runner in runners {
            // A pod for each agent at each reload would be too much. `onit doctor` checks those.
            let Some(setup) = runner.agent().filter(|_| runner.launcher.pods.is_none()) else {
                continue;
            };
            for finding in runner.launcher.diagnose(setup.clone()).await {
                finding.log();
            }
        }
    };
    let stop = CancellationToken::new();
    actix::spawn(stop.clone().run_until_cancelled_owned(async {
        tokio::join!(
            tidy,
            check,
            questions,
            join_all(connectors.into_iter().map(Connector::run))
        )
    }));
    stop.drop_guard()
}
