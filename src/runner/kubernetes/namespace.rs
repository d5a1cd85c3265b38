//! onit's pods in one namespace: how each stands, and deleting those that no one wants.

use std::{collections::HashMap, pin::pin, sync::Arc, time::Duration};

use futures_util::{StreamExt, stream};
use onit_actors::{journal::Journal, model::AttemptId};
use parking_lot::{Mutex, MutexGuard};
use serde_json::Value;
use tokio::{
    sync::{Notify, watch},
    time::sleep,
};

use super::{
    Change,
    api::Api,
    listener::Listener,
    state::State,
    template::{OWNER_LABEL, attempt_of, pod_name},
};

/// Ends that come together share a sweep.
const SWEEP_PAUSE: Duration = Duration::from_millis(250);
const SWEEP_RETRY: Duration = Duration::from_secs(1);
const DELETES_AT_ONCE: usize = 8;

pub struct Namespace {
    pub api: Api,
    listener: Arc<Listener>,
    journal: Option<Journal>,
    pods: Mutex<HashMap<AttemptId, Known>>,
    may_have_strays: Notify,
}

#[derive(Default)]
struct Known {
    state: watch::Sender<State>,
    /// The API server has it, and is not deleting it yet.
    needs_deleting: bool,
}

impl Namespace {
    pub fn open(api: Api, listener: Arc<Listener>, journal: Option<Journal>) -> Arc<Self> {
        let this = Arc::new(Self {
            api,
            listener,
            journal,
            pods: Mutex::default(),
            may_have_strays: Notify::new(),
        });
        tokio::spawn(this.clone().watch());
        tokio::spawn(this.clone().sweep_forever());
        this
    }

    pub fn follow(&self, attempt: &AttemptId) -> watch::Receiver<State> {
        self.pods()
            .entry(attempt.clone())
            .or_default()
            .state
            .subscribe()
    }

    pub fn sweep_soon(&self) {
        self.may_have_strays.notify_one();
    }

    /// Asks the API server, since the watch may not have shown the latest pods.
    pub async fn sweep_now(&self) -> anyhow::Result<()> {
        let listed = self.api.list(&self.labels()).await?;
        self.delete_unwanted(listed.iter().filter_map(attempt_of).collect())
            .await
    }

    async fn watch(self: Arc<Self>) {
        let (mut changes, mut has_warned) = (pin!(self.api.watch(&self.labels())), false);
        while let Some(change) = changes.next().await {
            let was_failing = std::mem::replace(&mut has_warned, change.is_err());
            match change {
                Ok(Change::Seen(pod)) => self.note(
                    &pod,
                    State::of(&pod),
                    pod["metadata"].get("deletionTimestamp").is_none(),
                ),
                Ok(Change::Deleted(pod)) => self.note(&pod, State::of(&pod).gone(), false),
                Ok(Change::Listed(names)) => {
                    // One that is unseen may have been made since the list.
                    for (_, known) in self.pods().iter_mut().filter(|(attempt, it)| {
                        !names.contains(&pod_name(attempt)) && *it.state.borrow() != State::Unseen
                    }) {
                        known
                            .state
                            .send_modify(|state| *state = state.clone().gone());
                        known.needs_deleting = false;
                    }
                }
                Err(_) if was_failing => {}
                Err(error) => log::warn!(
                    "cannot watch the pods in {}, and running turns go on: {error:#}",
                    self.api.namespace()
                ),
            }
        }
    }

    fn note(&self, pod: &Value, state: State, needs_deleting: bool) {
        let Some(attempt) = attempt_of(pod) else {
            return;
        };
        if !self.listener.expects(&attempt) {
            self.sweep_soon();
        }
        let mut pods = self.pods();
        let known = pods.entry(attempt).or_default();
        known.needs_deleting = needs_deleting;
        known.state.send_replace(state);
    }

    /// The one way in which pods are deleted after their jobs, and so after a crash too.
    async fn sweep_forever(self: Arc<Self>) {
        loop {
            self.may_have_strays.notified().await;
            sleep(SWEEP_PAUSE).await;
            let strays = self.strays();
            if strays.is_empty() {
                continue;
            }
            if let Err(error) = self.delete_unwanted(strays).await {
                log::debug!("cannot delete a pod yet: {error:#}");
            }
            // An attempt's end may not have been journaled yet.
            sleep(SWEEP_RETRY).await;
            self.sweep_soon();
        }
    }

    fn strays(&self) -> Vec<AttemptId> {
        let mut pods = self.pods();
        pods.retain(|_, it| it.needs_deleting || !it.state.is_closed());
        let strays = pods
            .iter()
            .filter(|(_, it)| it.needs_deleting && it.state.is_closed());
        strays.map(|(attempt, _)| attempt.clone()).collect()
    }

    /// An attempt is journaled before its pod is made, so a pod that was seen before this read is judged rightly.
    async fn delete_unwanted(&self, mut pods: Vec<AttemptId>) -> anyhow::Result<()> {
        if let Some(journal) = &self.journal {
            let open = journal.open_attempts().await?;
            pods.retain(|attempt| !open.contains(attempt));
        }
        let deletes = pods
            .into_iter()
            .map(|attempt| async move { self.api.delete(&pod_name(&attempt)).await });
        let deleted: Vec<_> = stream::iter(deletes)
            .buffer_unordered(DELETES_AT_ONCE)
            .collect()
            .await;
        deleted.into_iter().collect()
    }

    fn labels(&self) -> String {
        format!("{OWNER_LABEL}={}", self.listener.identity.owner())
    }

    fn pods(&self) -> MutexGuard<'_, HashMap<AttemptId, Known>> {
        self.pods.lock()
    }
}
