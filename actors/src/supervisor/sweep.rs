//! The sweep, which finds the tasks and cancellations whose webhooks were lost.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    time::Duration,
};

use futures_util::{StreamExt, stream};
use tokio::time::{sleep, timeout};

use super::{Gate, Gateway, Request, Route};
use crate::{
    backoff::Backoff,
    lifecycle::Hint,
    model::{AgentName, ContextId, Listed, PortError, TaskId},
    ports::{Agent, Authority},
};

const SWEPT_AT_ONCE: usize = 16;

pub async fn sweep_forever(gateway: Gateway, name: AgentName, agent: Arc<Agent>) {
    let settings = agent.settings;
    let interval = settings.sweep_interval;
    let (backoff, mut failures) = (
        Backoff::new(settings.policy.retry.min(interval), interval),
        0,
    );
    while gateway.monitor.gate() == Gate::Open {
        let failure = sweep(&gateway, &name, &*agent.authority, settings.sweep_interval)
            .await
            .err();
        let (name, cause) = (name.clone(), failure.as_ref().map(ToString::to_string));
        let _ = gateway
            .ask(move |supervisor| supervisor.note_sweep(&name, cause))
            .await;
        let Some(error) = failure else {
            failures = 0;
            sleep(settings.sweep_interval).await;
            continue;
        };
        log::warn!("cannot list the authority's tasks: {error}");
        let asked = error.retry_after.unwrap_or_default();
        sleep(backoff.wait(failures).max(asked)).await;
        failures += 1;
    }
}

/// Compares the tasks that onit holds with those that the authority lists as active.
/// A task that takes longer than `time_limit` goes on by itself, and holds up no later sweep.
async fn sweep(
    gateway: &Gateway,
    agent: &AgentName,
    authority: &dyn Authority,
    time_limit: Duration,
) -> Result<(), PortError> {
    let name = agent.clone();
    let mut unlisted = gateway
        .ask(move |supervisor| supervisor.tasks_of(&name))
        .await
        .map_err(PortError::new)?;
    // These have no actor, and a lost cancellation would leave their peers at work.
    let asking = gateway.journal.asking_tasks_of(agent.clone());
    for task in asking.await.unwrap_or_default() {
        unlisted.entry(task).or_insert(true);
    }
    let mut listed = authority.list_active().await?;
    listed.sort();

    let mut seen = HashSet::new();
    let mut contexts: HashMap<ContextId, usize> = HashMap::new();
    // Each run is one context's tasks, which are admitted one after another to keep their order.
    let mut runs: Vec<Vec<(TaskId, Hint)>> = Vec::new();
    for Listed { task, context, .. } in listed {
        if seen.insert(task.clone()) && unlisted.remove(&task).unwrap_or(true) {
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
                let verdict = gateway.submit(Route::to(agent, &task), Request::Hint(hint));
                match timeout(time_limit, verdict).await {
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
