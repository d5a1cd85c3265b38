//! onit's hold on one pod. Once that is dropped and the attempt has ended, the pod is deleted.

use std::{future::pending, sync::Arc, time::Duration};

use onit_actors::model::{AttemptId, Failure, TurnEnd};
use tokio::{
    sync::watch,
    time::{Instant, sleep, sleep_until, timeout},
};

use super::{
    listener::{Call, Calls, Listener},
    namespace::Namespace,
    state::{Ending, State},
    template::pod_name,
};
use crate::{
    base::TokenHash,
    host::{
        connection::Connection,
        pod::{BREAK_AFTER, SCRATCH_FOLDER},
        protocol::VERSION,
    },
    runner::host::{Host, Place},
};

/// onit's last word may be on its way for as long as a connection takes to break. The host then needs
/// a moment to kill its worker.
const LEASE_MARGIN: Duration = BREAK_AFTER.saturating_add(Duration::from_secs(5));
/// A host that is told to stop still sends its work.
const TIME_TO_STOP: Duration = Duration::from_mins(2);
const TIME_FOR_STATUS: Duration = Duration::from_secs(10);
const DELETE_RETRY: Duration = Duration::from_secs(5);

pub struct Pod {
    name: String,
    namespace: Arc<Namespace>,
    calls: Calls,
    state: watch::Receiver<State>,
    /// That of the host which called first.
    pub(super) key: Option<TokenHash>,
    pub(super) lease: Duration,
}

pub(super) enum Event {
    Call(Box<Call>),
    State(State),
}

impl Pod {
    pub(super) fn new(
        attempt: &AttemptId,
        listener: &Arc<Listener>,
        namespace: Arc<Namespace>,
        lease: Duration,
    ) -> Self {
        let (calls, mut state) = (listener.expect(attempt), namespace.follow(attempt));
        state.mark_changed();
        Self {
            name: pod_name(attempt),
            namespace,
            calls,
            state,
            key: None,
            lease,
        }
    }

    /// For a pod with no connection. Also gives the number of its host's last event.
    /// An error comes only once the node has seen the host end, or its lease has run out.
    pub async fn wait_for_host(mut self: Box<Self>) -> Result<(Host, u64), TurnEnd> {
        let deadline = Instant::now() + self.lease + LEASE_MARGIN;
        self.state.mark_changed();
        log::info!("waiting for pod {} to dial in", self.name);
        let cause = loop {
            let event = tokio::select! {
            event = self.next() => event,
            () = sleep_until(deadline) => break "its lease has run out".into(),
            };
            match event {
                Event::Call(call) => match call.greeting.hello {
                    // One of a later release is left to its lease.
                    Some(hello) if hello.version > VERSION => {}
                    Some(hello) => return Ok((self.into_host(call.connection), hello.last_event)),
                    None => break "its connection broke before its job had arrived".into(),
                },
                Event::State(State::Ended(Ending::OutOfMemory, cause)) => {
                    return Err(TurnEnd::failed(
                        Failure::OutOfMemory,
                        format!("pod {}: {cause}", self.name),
                    ));
                }
                Event::State(State::Ended(Ending::OverLimit, cause)) => {
                    return Err(over_limit(&self.name, &cause));
                }
                Event::State(State::Ended(_, cause)) => break cause,
                Event::State(_) => {}
            }
        };
        log::warn!("pod {} is given up: {cause}", self.name);
        Err(TurnEnd::Lost)
    }

    /// For a host that has been told to go by its node, and has ended its turn as lost. Only the pod's status says why.
    pub fn cause_of_loss(&self) -> impl Future<Output = TurnEnd> + use<> {
        let (name, mut state) = (self.name.clone(), self.state.clone());
        async move {
            let ended = state.wait_for(|it| matches!(it, State::Ended(..) | State::Missing(_)));
            let state = timeout(TIME_FOR_STATUS, ended)
                .await
                .ok()
                .and_then(|it| Some(it.ok()?.clone()));
            match state {
                Some(State::Ended(Ending::OverLimit, cause)) => over_limit(&name, &cause),
                _ => TurnEnd::Lost,
            }
        }
    }

    /// For a host that has been told to stop, and may not listen.
    pub async fn delete_if_slow(&self) {
        sleep(TIME_TO_STOP).await;
        while self.namespace.api.delete(&self.name).await.is_err() {
            sleep(DELETE_RETRY).await;
        }
    }

    pub(super) fn into_host(self: Box<Self>, connection: Connection) -> Host {
        Host {
            connection,
            scratch: Some(SCRATCH_FOLDER.into()),
            place: Place::Pod(self),
        }
    }

    /// Cancel safe.
    pub(super) async fn next(&mut self) -> Event {
        loop {
            tokio::select! {
            biased;
            call = self.calls.next() => if self.key.is_none_or(|key| key == TokenHash::of(&call.greeting.key)) {
            return Event::Call(call);
            },
            changed = self.state.changed() => match changed {
            Ok(()) => return Event::State(self.state.borrow_and_update().clone()),
            Err(_) => pending().await,
            },
            }
        }
    }
}

fn over_limit(pod: &str, cause: &str) -> TurnEnd {
    TurnEnd::failed(Failure::OverPodLimit, format!("pod {pod}: {cause}"))
}

impl Drop for Pod {
    fn drop(&mut self) {
        self.namespace.sweep_soon();
    }
}
