//! Retention: deleting finished tasks, and whatever only they used.

use std::time::Duration;

use jiff::Timestamp;
use tokio::time::sleep;

use super::Gateway;

const PRUNE_INTERVAL: Duration = Duration::from_secs(3600);

pub async fn prune_forever(gateway: Gateway, retention: Duration) {
    loop {
        let before = Timestamp::now()
            .checked_sub(retention)
            .unwrap_or(Timestamp::MIN);
        if let Err(error) = prune(&gateway, before).await {
            log::warn!("cannot prune finished tasks: {error}");
        }
        sleep(retention.clamp(Duration::from_secs(1), PRUNE_INTERVAL)).await;
    }
}

async fn prune(gateway: &Gateway, before: Timestamp) -> anyhow::Result<()> {
    let authorities = gateway.ask(|supervisor| supervisor.authorities()).await?;
    let mut leaves_stubs = false;
    for authority in authorities {
        leaves_stubs |= !authority.prune(before).await?;
    }
    let journal = &gateway.journal;
    while journal.prune_tasks(before, leaves_stubs).await? > 0 {}
    while journal.prune_conversations(before).await? > 0 {}
    journal.prune_actions(before).await?;
    Ok(journal.prune_contents().await?)
}
