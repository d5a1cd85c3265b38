//! Wiring and start-up: puts the gateway together, runs it, and drains it.

mod banner;
mod listeners;
mod notify;
mod running;
mod signals;
mod team;
pub mod worker;

use std::{path::Path, process::ExitCode, rc::Rc, sync::Arc};

use anyhow::Context;
use onit_actors::{journal::Journal, lifecycle::ShutdownMode};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::sync::{mpsc, oneshot};

use self::{
    listeners::{Listeners, Servers},
    running::Running,
    signals::Signals,
};
use crate::{
    authority::{
        AuthorityKind,
        inkbox::{Inkbox, SigningKey, Subscriber},
    },
    config::Config,
    service::{OPERATOR, Operator, operator::ReloadRequest},
};

/// Serves until a signal comes. `file` is the config file as the command line named it.
pub async fn run(
    load: impl Fn() -> anyhow::Result<Config> + Send + Sync + 'static,
    file: Option<&Path>,
) -> anyhow::Result<ExitCode> {
    let config = load()?;
    config.check()?;
    let mut signals = Signals::catch()?;
    allow_more_open_files();
    for agent in config.agents() {
        worker::sandbox(&agent).map_err(|error| agent.with_config_line(error))?;
    }
    let path = config.journal_path()?;
    config.ensure_same_journal(&path)?;
    let journal = Journal::open(&path);
    let journal = journal.with_context(|| format!("cannot use the journal {}", path.display()))?;
    let signing_key = SigningKey::find(&config.authority, &path)?;
    let inkbox = match config.authority.kind {
        AuthorityKind::Embedded => None,
        AuthorityKind::Inkbox => Some(Arc::new(Inkbox::new(&config.authority)?)),
    };
    let listeners = Listeners::bind(&config, &path)?;
    config.note_as_user_of(&path);

    let running =
        Rc::new(Running::start(config, journal.clone(), path.clone(), inkbox.clone()).await?);
    let config = &running.started;
    // One that waits will read whatever was written before it starts.
    let (reloads, requests) = mpsc::channel(1);
    actix::spawn(running.clone().serve_reloads(Arc::new(load), requests));
    let admin = Operator {
        gateway: running.gateway.clone(),
        journal: journal.clone(),
        agents: running.agents.clone(),
        people: running.people.clone(),
        name: OPERATOR.into(),
        reloads: reloads.clone(),
    };
    let banner = banner::compose(&running, file, &path, &listeners, &signing_key).await;
    let servers = listeners.serve(config, admin, signing_key.clone())?;
    banner::show(&banner);
    running.warn_of(config).await;
    let url = config
        .webhook_url()
        .filter(|_| config.manages_subscription());
    if let Some((inkbox, url)) = inkbox.zip(url) {
        let subscriber = Subscriber {
            inkbox,
            journal,
            signing_key,
            url,
        };
        actix::spawn(subscriber.run(config.authority.retry_seconds.0));
    }

    let stop = signals
        .until_stop(|| {
            drop(reloads.try_send(ReloadRequest {
                by: None,
                outcome: oneshot::channel().0,
            }))
        })
        .await;
    log::info!("shutting down; a second signal ends onit at once");
    tokio::select! {
    () = shut_down(&running, stop, servers) => Ok(ExitCode::SUCCESS),
    // No worse than `kill -9`.
    () = signals.second_stop() => std::process::exit(130),
    }
}

async fn shut_down(running: &Running, mode: ShutdownMode, servers: Servers) {
    // The actors must hear of it before any attempt is left.
    let (drained, signals) = (running.gateway.shut_down(mode), &running.builder.shutdown);
    match mode {
        ShutdownMode::Detach => signals.detach.cancel(),
        ShutdownMode::Stop => signals.stop.cancel(),
    }
    drained.await;
    running.builder.close().await;
    servers.stop().await;
    if let Err(error) = running.journal.checkpoint().await {
        log::warn!("the journal's latest changes stay in its -wal file: {error}");
    }
}

/// Each stream and each turn needs a few, and the usual soft limit is 1,024.
fn allow_more_open_files() {
    // Workers inherit it, and some programs loop over every possible descriptor.
    const ENOUGH: u64 = 65_536;
    let limit = getrlimit(Resource::Nofile);
    let wanted = limit.maximum.map_or(ENOUGH, |hard| hard.min(ENOUGH));
    let current = limit.current.map(|soft| soft.max(wanted));
    if let Err(error) = setrlimit(Resource::Nofile, Rlimit { current, ..limit }) {
        log::debug!("cannot raise the limit on open files: {error}");
    }
}
