//! Retention: deleting finished tasks, and whatever only they used.

use std::{error::Error, rc::Rc, sync::Arc, time::Duration};

use jiff::Timestamp;
use tokio::time::sleep;

use crate::{ports::Authority, task::Services};

const PRUNE_INTERVAL: Duration = Duration::from_secs(3600);

pub async fn prune_forever(services: Rc<Services>, retention: Duration) {
    loop {
        let before = Timestamp::now()
            .checked_sub(retention)
            .unwrap_or(Timestamp::MIN);
        if let Err(error) = prune(&services, before).await {
            log::warn!("cannot prune finished tasks: {error}");
        }
        sleep(retention.clamp(Duration::from_secs(1), PRUNE_INTERVAL)).await;
    }
}

async fn prune(services: &Services, before: Timestamp) -> Result<(), Box<dyn Error>> {
    let authorities: Vec<Arc<dyn Authority>> = (services.agents.borrow().values())
        .map(|agent| agent.ports.authority.clone())
        .collect();
    for authority in &authorities {
        while authority.prune(before).await? > 0 {}
    }
    let journal = &services.journal;
    let leaves_stubs = !authorities.iter().all(|it| it.refuses_pruned_tasks());
    while journal.prune_tasks(before, leaves_stubs).await? > 0 {}
    while journal.prune_conversations(before).await? > 0 {}
    journal.prune_actions(before).await?;
    Ok(journal.prune_contents().await?)
}
