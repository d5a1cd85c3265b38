//! Wiring and start-up: puts the gateway together, runs it, and drains it.

mod banner;
mod listeners;
mod notify;
pub mod worker;

use std::{path::Path, process::ExitCode, sync::Arc};

use anyhow::Context;
use onit_actors::{
    journal::Journal,
    ports::{Authority, Ports},
    supervisor::{Gateway, Options},
};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::signal::unix::{Signal, SignalKind, signal};

use self::{listeners::Listeners, notify::Notifier};
use crate::{
    authority::{
        AuthorityKind,
        embedded::{Inbox, Intake},
        inkbox::{Inkbox, InkboxAuthority, SigningKey, Subscriber},
    },
    base::Finding,
    config::Config,
    peers::Directory,
    summary,
};

/// Serves until a signal comes. `file` is the config file as the command line named it.
pub async fn run(config: Config, file: Option<&Path>) -> anyhow::Result<ExitCode> {
    let mut signals = Signals::catch()?;
    allow_more_open_files();

    let path = config.journal_path()?;
    let cannot_use = || format!("cannot use the journal {}", path.display());
    let journal = Journal::open(&path).with_context(cannot_use)?;
    let signing_key = SigningKey::find(&config.authority, &path)?;

    let (authority, inbox, inkbox): (Arc<dyn Authority>, _, _) = match config.authority.kind {
        AuthorityKind::Embedded => {
            let inbox = Arc::new(Inbox::new(journal.clone(), config.inbox_rules()));
            (inbox.clone(), Some(inbox), None)
        }
        AuthorityKind::Inkbox => {
            let inkbox = Arc::new(Inkbox::new(&config.authority)?);
            let authority = InkboxAuthority {
                inkbox: inkbox.clone(),
                journal: journal.clone(),
            };
            (Arc::new(authority), None, Some(inkbox))
        }
    };
    let peers = Arc::new(Directory::new(
        &config.peers,
        &config.delegation,
        inkbox.clone(),
    ));
    let listeners = Listeners::bind(&config, &path)?;
    config.note_as_user_of(&path);
    let opened = (journal.clone(), &*path.canonicalize()?);
    let runner = Arc::new(worker::build(&config, opened, authority.clone(), peers.clone()).await?);
    let (hosts, own_summarizer) = (&runner.hosts, worker::summarizer(&config, &runner));
    let notifier = Notifier::new(&config, hosts.clone())?;
    let ports = Ports {
        authority,
        peers,
        worker: runner.clone(),
        summarizer: summary::build(
            &config.summary,
            &config.folder,
            hosts.clone(),
            own_summarizer,
        )?,
    };
    let mut options = Options::default();
    options.usage_limit = config.worker.usage_limit_seconds;
    options.turns = config.worker.turn_policy();
    let gateway = Gateway::start_with(config.settings(), options, journal.clone(), ports)
        .await
        .with_context(cannot_use)?;
    if let Some(notifier) = notifier {
        actix::spawn(notifier.run(gateway.new_approvals()));
    }
    let intake = inbox.map(|inbox| Intake::new(inbox, gateway.clone()));

    let banner = banner::compose(&config, file, &path, &listeners, &signing_key);
    let servers = listeners.serve(
        &config,
        gateway.clone(),
        journal.clone(),
        intake,
        signing_key.clone(),
    )?;
    banner::show(&banner);
    config.exposed_secrets().iter().for_each(Finding::log);
    let url = config
        .webhook_url()
        .filter(|_| config.manages_subscription());
    if let Some((inkbox, url)) = inkbox.zip(url) {
        let subscriber = Subscriber {
            inkbox,
            journal: journal.clone(),
            signing_key,
            url,
        };
        actix::spawn(subscriber.run(config.settings().policy.retry));
    }
    // A login can be mended while onit runs and tasks wait, so it does not stop the start.
    if let Some(agent) = runner.agent() {
        let (hosts, setup) = (hosts.clone(), agent.setup.clone());
        actix::spawn(async move { hosts.check(setup).await.iter().for_each(Finding::log) });
    }

    let leaves_attempts = matches!(signals.next().await, Stop::Terminate) && options.turns.reattach;
    log::info!("shutting down; a second signal ends onit at once");
    let drain = async {
        let departure = &runner.departure;
        if leaves_attempts {
            tokio::join!(gateway.leave(), async {
                departure.leaves_attempts.cancel()
            });
        } else {
            tokio::join!(gateway.drain(), async { departure.ends_leases.cancel() });
        }
        hosts.close().await;
        servers.stop().await;
        if let Err(error) = journal.checkpoint().await {
            log::warn!("the journal's latest changes stay in its -wal file: {error}");
        }
    };
    tokio::select! {
        () = drain => Ok(ExitCode::SUCCESS),
        // No worse than `kill -9`.
        _ = signals.next() => std::process::exit(130),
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

enum Stop {
    Terminate,
    Interrupt,
}

struct Signals {
    terminate: Signal,
    interrupt: Signal,
}

impl Signals {
    fn catch() -> std::io::Result<Self> {
        Ok(Self {
            terminate: signal(SignalKind::terminate())?,
            interrupt: signal(SignalKind::interrupt())?,
        })
    }

    async fn next(&mut self) -> Stop {
        tokio::select! {
            _ = self.terminate.recv() => Stop::Terminate,
            _ = self.interrupt.recv() => Stop::Interrupt,
        }
    }
}
