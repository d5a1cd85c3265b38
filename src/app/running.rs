//! All that a reload changes, and how a configuration takes effect in it.

use std::{
    cell::RefCell,
    path::{Path, PathBuf},
    rc::Rc,
    sync::Arc,
};

use anyhow::{anyhow, ensure};
use futures_util::future::join_all;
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
    config::Config,
    connector::Connector,
    process::Program,
    runner::workspace::sweep_forever,
    service::{
        Access, Admission, Agents, Listener, OPERATOR, Served, ServedAgent,
        callers::{Callers, Configured},
        operator::{ReloadRequest, answers::Reloaded},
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
    pub callers: Arc<Callers>,
    pub operator: Access,
    notify_program: watch::Sender<Option<Program>>,
    upkeep: RefCell<DropGuard>,
}

impl Running {
    pub async fn start(
        config: Config,
        journal: Journal,
        journal_path: PathBuf,
        inkbox: Option<Arc<Inkbox>>,
    ) -> anyhow::Result<Self> {
        let (operator, callers) = (
            Access::default(),
            Arc::new(Callers::new(journal.clone(), journal_path.clone())),
        );
        operator.admit(operators_admission(&config, &journal_path, true)?);
        callers
            .configure(configured_callers(&config), async { Ok(()) })
            .await?;
        let notify_program = watch::Sender::new(config.notify_program()?);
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
            notify_program.subscribe(),
            builder.hosts.clone(),
        ));
        let upkeep = start_upkeep(&served, connectors(&served, &builder, &gateway).await).into();
        let agents = Agents::new(
            served,
            config.budgets.clone(),
            builder.inbox.clone(),
            gateway.clone(),
            callers.access.clone(),
        );
        Ok(Self {
            started: config,
            journal,
            journal_path,
            builder,
            gateway,
            agents: agents.into(),
            callers,
            operator,
            notify_program,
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
            let outcome = self.reload(load.clone()).await;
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
            let _ = request.send(outcome);
        }
    }

    /// What is amiss in a config that works all the same. It is logged too.
    pub async fn warn_of(&self, config: &Config) -> Vec<String> {
        let mut findings = [config.exposed_secrets(), config.doubtful_budgets()].concat();
        if let Ok(callers) = self.callers.list().await {
            findings
                .extend(config.unknown_callers(|name| callers.iter().any(|it| it.name == name)));
        }
        findings.iter().for_each(Finding::log);
        findings.iter().map(Finding::to_string).collect()
    }

    async fn reload(&self, load: Load) -> anyhow::Result<Reloaded> {
        ensure!(
            self.started.file.is_some(),
            "onit was started with no --config, so there is no file to read"
        );
        let at = Timestamp::now();
        // It may wait for a disk, or for DNS.
        let mut config = spawn_blocking(move || load()).await??;
        let needs_restart = config.keep_from(&self.started)?;
        config.check()?;
        let notify_program = config.notify_program()?;
        let Built { team, served } = self.builder.build(&config).await?;
        let operator =
            operators_admission(&config, &self.journal_path, !self.operator.needs_token())?;
        ensure!(
            self.gateway.monitor.gate() == Gate::Open,
            "onit is shutting down"
        );
        let change_agents = async { self.gateway.reconfigure(team).await.map_err(explain) };
        self.callers
            .configure(configured_callers(&config), change_agents)
            .await?;

        self.operator.admit(operator);
        self.notify_program.send_replace(notify_program);
        self.upkeep.replace(start_upkeep(
            &served,
            connectors(&served, &self.builder, &self.gateway).await,
        ));
        self.agents.replace(served, config.budgets.clone());
        self.journal
            .record_action(Action {
                at,
                action: ActionKind::Reload,
                task_id: None,
                subject: None,
            })
            .await;
        Ok(Reloaded {
            needs_restart,
            warnings: self.warn_of(&config).await,
        })
    }
}

fn configured_callers(config: &Config) -> Configured {
    Configured {
        tokens: config
            .callers
            .iter()
            .map(|(name, token)| (name.clone(), token.hash()))
            .collect(),
        may_be_open: config.allows_anonymous_callers(),
        has_inbox: config.agents().any(|it| !it.is_at_inkbox()),
    }
}

fn operators_admission(
    config: &Config,
    journal: &Path,
    may_be_open: bool,
) -> anyhow::Result<Admission> {
    let token = match &config.admin.token {
        Some(token) => token.hash(),
        None if may_be_open && config.is_open_mode() => return Ok(Admission::Open),
        None => Listener::Admin.own_token(journal)?.hash(),
    };
    Ok(Admission::Tokens(vec![(OPERATOR.into(), token)]))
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

/// Keeps the workspaces tidy, checks the agents' logins and follows their forges, until the guard is dropped.
fn start_upkeep(served: &Served, connectors: Vec<Connector>) -> DropGuard {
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
            join_all(connectors.into_iter().map(Connector::run))
        )
    }));
    stop.drop_guard()
}
