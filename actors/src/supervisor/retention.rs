//! Retention: deleting finished tasks, and whatever only they used.

use std::{error::Error, sync::Arc, time::Duration};

use jiff::Timestamp;
use tokio::time::sleep;

use crate::{journal::Journal, ports::Authority};

const PRUNE_INTERVAL: Duration = Duration::from_secs(3600);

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
    Ok(journal.prune_contents().await?)
}
