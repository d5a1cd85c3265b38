//! What all agents' pods share until onit exits, through any reload.

use std::{collections::HashMap, net::SocketAddr, path::Path, sync::Arc, time::Duration};

use anyhow::Context;
use futures_util::future::join_all;
use onit_actors::journal::Journal;
use tokio::{net::TcpSocket, sync::Mutex, time::timeout};

use super::{
    Config, Pods,
    api::{self, Api},
    identity::Identity,
    listener::Listener,
    namespace::Namespace,
    template::Template,
};
use crate::{runner, runner::Sessions};

/// What is left then, the next onit deletes.
const TIME_TO_CLOSE: Duration = Duration::from_secs(5);
/// After a restart, every pod dials at once.
const BACKLOG: u32 = 4096;

pub struct Cluster {
    listener: Arc<Listener>,
    journal: Option<Journal>,
    sessions: Sessions,
    addresses: Mutex<Vec<SocketAddr>>,
    namespaces: Mutex<HashMap<String, Arc<Namespace>>>,
}

impl Cluster {
    /// The journal must be ours by now.
    pub fn of_journal(journal: Journal, path: &Path) -> anyhow::Result<Self> {
        api::ensure_built()?;
        Self::new(Identity::of_journal(path)?, Some(journal), path)
    }

    /// For a command that runs no turn, and must leave an onit's pods alone.
    pub fn without_journal() -> anyhow::Result<Self> {
        Self::new(Identity::new()?, None, Path::new(""))
    }

    fn new(identity: Identity, journal: Option<Journal>, path: &Path) -> anyhow::Result<Self> {
        Ok(Self {
            listener: Listener::new(identity, journal.clone())?.into(),
            journal,
            sessions: Sessions::beside(path),
            addresses: Mutex::default(),
            namespaces: Mutex::default(),
        })
    }

    /// `folder` is where relative paths start. The API server need not be up.
    pub async fn pods(
        &self,
        worker: &runner::Config,
        config: &Config,
        folder: &Path,
    ) -> anyhow::Result<Pods> {
        let agent = &worker.name;
        let file = config
            .template
            .as_ref()
            .with_context(|| worker.error("kubernetes.template", "must name a Pod manifest"))?;
        let file = folder.join(file);
        let template = Template::read(&file, &self.listener.identity.owner(), agent);
        let template = template.with_context(|| {
            worker.error("kubernetes.template", format!("names {}", file.display()))
        })?;
        let setup = Some(&worker.git.setup).filter(|words| !words.is_empty());
        let setup = setup.map(|words| worker.for_a_pod(words)).transpose()?;
        let (address, api) = (
            config.address(agent)?,
            Api::connect(config.namespace.as_deref()).await?,
        );
        let listening = self.listen(config.listen).await;
        listening.with_context(|| {
            worker.error(
                "kubernetes.listen",
                format!("is {}, where onit cannot listen", config.listen),
            )
        })?;
        let mut namespaces = self.namespaces.lock().await;
        let namespace = namespaces.entry(api.namespace().into());
        let namespace = namespace
            .or_insert_with(|| Namespace::open(api, self.listener.clone(), self.journal.clone()));
        Ok(Pods {
            agent: agent.clone(),
            listener: self.listener.clone(),
            namespace: namespace.clone(),
            journal: self.journal.clone(),
            template,
            address,
            // A pod that never starts must not pass for a turn that has timed out.
            time_to_start: config.start_seconds.0.min(worker.timeout_seconds.0 / 2),
            lease: worker.lease(),
            sessions: self.sessions.clone(),
            setup,
        })
    }

    /// Deletes every pod but those whose attempts go on.
    pub async fn close(&self) {
        let namespaces = self.namespaces.lock().await;
        let sweeps = join_all(namespaces.values().map(|it| it.sweep_now()));
        if !timeout(TIME_TO_CLOSE, sweeps)
            .await
            .is_ok_and(|all| all.iter().all(Result::is_ok))
        {
            log::warn!(
                "the API server cannot be reached, so pods that have ended stay until the next start"
            );
        }
    }

    async fn listen(&self, address: SocketAddr) -> std::io::Result<()> {
        let mut addresses = self.addresses.lock().await;
        if !addresses.contains(&address) {
            let socket = if address.is_ipv4() {
                TcpSocket::new_v4()
            } else {
                TcpSocket::new_v6()
            }?;
            socket.set_reuseaddr(true)?;
            socket.bind(address)?;
            tokio::spawn(self.listener.clone().serve(socket.listen(BACKLOG)?));
            addresses.push(address);
        }
        Ok(())
    }
}
