//! A host as onit holds it, on this machine or in a pod.

use std::{path::PathBuf, sync::Arc};

use onit_actors::{model::TurnEnd, ports::TurnLink};

use super::{
    Scratch,
    kubernetes::{Pod, Pods},
    local::{Hosts, Process},
};
use crate::host::{
    connection::Connection, end_before_start, pod::SCRATCH_FOLDER, protocol::ToHost,
};

/// Dropping it hangs up, at which a job with no lease is stopped.
pub struct Host {
    pub connection: Connection,
    /// The private folder of its job, if that has one.
    pub scratch: Option<PathBuf>,
    pub place: Place,
}

pub enum Place {
    Local(Process),
    Pod(Box<Pod>),
}

/// Starts the hosts in which one agent's program runs.
#[derive(Clone)]
pub struct Launcher {
    /// They also free the hosts of `pods`.
    pub hosts: Hosts,
    pub scratch: Scratch,
    pub pods: Option<Arc<Pods>>,
}

impl Launcher {
    /// A host for one job: the attempt of `link`, if there is one. The error is how such an attempt ends.
    pub async fn take(
        &self,
        link: Option<&TurnLink>,
        needs_scratch: bool,
    ) -> Result<Host, TurnEnd> {
        self.take_with(link, needs_scratch.then(|| self.scratch.new_path()))
            .await
    }

    /// The same, with the private folder that it has on this machine.
    pub async fn take_with(
        &self,
        link: Option<&TurnLink>,
        scratch: Option<PathBuf>,
    ) -> Result<Host, TurnEnd> {
        let (mut host, scratch) = match &self.pods {
            Some(pods) => (pods.start(link).await?, Some(SCRATCH_FOLDER.into())),
            None => {
                let host = self
                    .hosts
                    .take()
                    .map_err(|error| end_before_start(&error.into()))?;
                (host, scratch)
            }
        };
        if let Some(folder) = scratch.clone() {
            host.connection.sender.send(ToHost::Open(folder)).await;
        }
        host.scratch = scratch;
        Ok(host)
    }
}
