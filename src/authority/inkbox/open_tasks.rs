//! The list of tasks that have not ended, which tells a task that is gone from a stray 404.

use std::{collections::HashSet, time::Instant};

use onit_actors::model::{PortError, TaskId};
use tokio::sync::Mutex;

use super::{api::Api, wire::ListedTask};

/// Those who ask at the same time share one listing, since a fault can strike every task at once.
#[derive(Default)]
pub struct OpenTasks(Mutex<Option<Listing>>);

struct Listing {
    started_at: Instant,
    ids: Result<HashSet<TaskId>, PortError>,
}

impl OpenTasks {
    /// Whether the task is in a listing that starts after this call.
    pub async fn contains(&self, api: &Api, id: &TaskId) -> Result<bool, PortError> {
        let asked_at = Instant::now();
        let mut latest = self.0.lock().await;
        let listing = match &mut *latest {
            Some(listing) if listing.started_at > asked_at => listing,
            outdated => outdated.insert(Listing {
                started_at: Instant::now(),
                ids: list(api).await,
            }),
        };
        Ok(listing.ids.as_ref().map_err(Clone::clone)?.contains(id))
    }
}

async fn list(api: &Api) -> Result<HashSet<TaskId>, PortError> {
    let mut ids = HashSet::new();
    for state in ["submitted", "working", "input_required"] {
        let tasks: Vec<ListedTask> = api.list("tasks", &[("state", state)]).await?;
        ids.extend(tasks.into_iter().map(|task| task.id));
    }
    Ok(ids)
}
