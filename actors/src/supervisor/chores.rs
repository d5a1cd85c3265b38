//! What is done by the clock: the sweep, and retention.

use std::{
    collections::{HashMap, HashSet},
    error::Error,
    sync::Arc,
    time::Duration,
};

use futures_util::{StreamExt, stream};
use jiff::Timestamp;
use tokio::time::{sleep, timeout};

use super::{Gate, Gateway, Request, Settings};
use crate::{
    journal::Journal,
    lifecycle::{Hint, Phase},
    model::{ContextId, TaskId},
    ports::{Authority, AuthorityError, Listed},
};

const SWEPT_AT_ONCE: usize = 16;
const PRUNE_INTERVAL: Duration = Duration::from_secs(3600);

pub async fn sweep_forever(
    gateway: Gateway,
    journal: Journal,
    authority: Arc<dyn Authority>,
    settings: Settings,
) {
    let mut retry = settings.policy.retry;
    while gateway.status().gate == Gate::Open {
        let failure = sweep(
            &gateway,
            &journal,
            authority.as_ref(),
            settings.sweep_interval,
        )
        .await
        .err();
        let cause = failure.as_ref().map(ToString::to_string);
        gateway
            .board
            .update_supervisor(|status| status.sweep_error = cause);
        let Some(error) = failure else {
            retry = settings.policy.retry;
            sleep(settings.sweep_interval).await;
            continue;
        };
        log::warn!("cannot list the authority's tasks: {error}");
        sleep(
            retry
                .min(settings.sweep_interval)
                .max(error.retry_after.unwrap_or_default()),
        )
        .await;
        retry = retry.saturating_mul(2);
    }
}

/// Compares the tasks that onit holds with those that the authority lists as active.
/// A task that takes longer than `patience` goes on by itself, and holds up no later sweep.
async fn sweep(
    gateway: &Gateway,
    journal: &Journal,
    authority: &dyn Authority,
    patience: Duration,
) -> Result<(), AuthorityError> {
    let mut unlisted = gateway.board.phase_of_each();
    // These have no actor, and a lost cancellation would leave their peers at work.
    for task in journal.asking_with_delegations().await.unwrap_or_default() {
        unlisted.entry(task).or_insert(Phase::Parked);
    }
    let mut listed = authority.list_active().await?;
    listed.sort();

    let mut seen = HashSet::new();
    let mut contexts: HashMap<ContextId, usize> = HashMap::new();
    // Each run is one context's tasks, which are admitted one after another to keep their order.
    let mut runs: Vec<Vec<(TaskId, Hint)>> = Vec::new();
    for Listed { task, context, .. } in listed {
        // A task in any other phase will soon read by itself, and so find a follow-up.
        let is_idle = |phase| matches!(phase, Phase::Parked | Phase::Stopping);
        if seen.insert(task.clone()) && unlisted.remove(&task).is_none_or(is_idle) {
            let run = *contexts.entry(context).or_insert_with(|| {
                runs.push(Vec::new());
                runs.len() - 1
            });
            runs[run].push((task, Hint::Listed));
        }
    }
    runs.extend(
        unlisted
            .into_keys()
            .map(|task| vec![(task, Hint::Unlisted)]),
    );

    stream::iter(runs)
        .for_each_concurrent(SWEPT_AT_ONCE, |run| async {
            for (task, hint) in run {
                let verdict = gateway.submit(&task, Request::Hint(hint));
                match timeout(patience, verdict).await {
                    Ok(Ok(_)) => {}
                    Ok(Err(cause)) => {
                        log::debug!("task {task:?}: left for the next sweep: {cause}")
                    }
                    Err(_slow) => break,
                }
            }
        })
        .await;
    Ok(())
}

pub async fn prune_forever(journal: Journal, authority: Arc<dyn Authority>, retention: Duration) {
    loop {
        let before = Timestamp::now()
            .checked_sub(retention)
            .unwrap_or(Timestamp::MIN);
        if let Err(error) = prune(&journal, authority.as_ref(), before).await {
            log::warn!("cannot prune finished tasks: {error}");
        }
        sleep(retention.clamp(Duration::from_secs(1), PRUNE_INTERVAL)).await;
    }
}

async fn prune(
    journal: &Journal,
    authority: &dyn Authority,
    before: Timestamp,
) -> Result<(), Box<dyn Error>> {
    while authority.prune(before).await? > 0 {}
    let leaves_stubs = !authority.refuses_pruned_tasks();
    while journal.prune_tasks(before, leaves_stubs).await? > 0 {}
    while journal.prune_conversations(before).await? > 0 {}
    Ok(())
}
