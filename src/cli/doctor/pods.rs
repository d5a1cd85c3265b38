//! An agent whose turns run in pods, tried in real ones.

use anyhow::ensure;

use crate::{
    app::worker,
    base::{Finding, http_client},
    cli::target::local_url,
    config::AgentConfig,
    runner::{
        Launcher, Scratch,
        kubernetes::{self, Cluster},
        local::Hosts,
    },
    service::{Listener, operator::answers::Findings},
};

pub async fn check(
    agent: &AgentConfig<'_>,
    table: &kubernetes::Config,
    cluster: &mut Option<Cluster>,
    hosts: Hosts,
) -> anyhow::Result<Vec<Finding>> {
    let launcher = launcher(agent, table, cluster, hosts).await?;
    let (program, setup) = (
        agent.worker.program(&agent.config.folder)?,
        worker::setup(agent, None)?,
    );
    Ok(launcher
        .check_pods(&program, setup, agent.worker.has_worktrees())
        .await)
}

pub async fn launcher(
    agent: &AgentConfig<'_>,
    table: &kubernetes::Config,
    cluster: &mut Option<Cluster>,
    hosts: Hosts,
) -> anyhow::Result<Launcher> {
    let cluster = match cluster {
        Some(cluster) => cluster,
        None => cluster.insert(Cluster::without_journal()?),
    };
    let pods = Some(
        cluster
            .pods(agent.worker, table, &agent.config.folder)
            .await?
            .into(),
    );
    Ok(Launcher {
        hosts,
        scratch: Scratch::without_journal(),
        pods,
    })
}

/// Pods dial the onit that is running, so that one must try them.
pub async fn ask_running_onit(agent: &AgentConfig<'_>) -> anyhow::Result<Vec<Finding>> {
    let (config, journal) = (agent.config, agent.config.journal_path()?);
    let admin = local_url(
        Listener::Admin
            .stored_address(&journal)
            .unwrap_or(config.admin.listen),
    )?;
    let url = http_client::below(&admin, &["admin", "agents", agent.name.as_str(), "check"]);
    let mut request = http_client::builder_for(&url).build()?.post(url);
    if let Some(token) = config
        .admin
        .token
        .clone()
        .or(Listener::Admin.stored_token(&journal)?)
    {
        request = request.bearer_auth(token.expose());
    }
    let answer = request.send().await?.json().await.ok();
    let mut findings = answer
        .map(|Findings { findings }| findings)
        .unwrap_or_default();
    ensure!(
        !findings.is_empty(),
        "the running onit has no pods for this agent. Run `onit reload` first"
    );
    findings.insert(
        0,
        Finding::Good(
            "the running onit has tried its pods, with the config as it last read that".into(),
        ),
    );
    Ok(findings)
}
