//! Keeping onit's own webhook subscription in order. No other is ever changed, and none deleted.

use std::{sync::Arc, time::Duration};

use onit_actors::{backoff::Backoff, journal::Journal};
use tokio::time::sleep;
use url::Url;

use super::{Inkbox, SigningKey, account::Subscriptions};

const EVENTS: [&str; 4] = [
    "a2a.task.created",
    "a2a.task.message",
    "a2a.task.canceled",
    "a2a.sent_task.updated",
];
const LONGEST_WAIT: Duration = Duration::from_secs(600);

pub struct Subscriber {
    pub inkbox: Arc<Inkbox>,
    pub journal: Journal,
    pub signing_key: SigningKey,
    pub url: Url,
}

impl Subscriptions {
    /// The events that Inkbox does not send to this URL.
    pub fn missing_at(&self, url: &Url) -> Vec<String> {
        let here = || self.all.iter().filter(|it| it.leads_to(url));
        let is_sent = |event: &String| here().any(|it| it.event_types.contains(event));
        let wanted = EVENTS.into_iter().map(String::from);
        wanted.filter(|event| !is_sent(event)).collect()
    }
}

impl Subscriber {
    /// Tries until it works. Sweeps find the tasks meanwhile.
    pub async fn run(self, first_wait: Duration) {
        let backoff = Backoff::new(first_wait, LONGEST_WAIT);
        let mut failures = 0;
        while let Err(error) = self.reconcile().await {
            log::warn!("cannot set up the webhook subscription yet: {error:#}");
            sleep(backoff.wait(failures)).await;
            failures += 1;
        }
    }

    async fn reconcile(&self) -> anyhow::Result<()> {
        if self.signing_key.get().is_none() && self.inkbox.has_signing_key().await? {
            log::warn!(
                "the identity has a signing key that onit was not given, so onit only polls: \
                 set INKBOX_SIGNING_KEY"
            );
            return Ok(());
        }
        let found = self.inkbox.subscriptions().await?;
        // The id and the URL that it was left with. If that has changed, someone else has it now.
        let fact = format!("subscription of {}", found.identity.id);
        let made = self.journal.fact(fact.clone()).await?;
        let here = found.all.iter().find(|it| it.leads_to(&self.url));
        let mut all = found.all.iter();
        let own = here.or_else(|| all.find(|it| made == Some(format!("{} {}", it.id, it.url))));

        let mut events = own.map(|it| it.event_types.clone()).unwrap_or_default();
        let mut missing = found.missing_at(&self.url);
        let is_in_order = missing.is_empty();
        missing.retain(|event| !events.contains(event));
        events.extend(missing);
        let made = match own {
            Some(own) if is_in_order => format!("{} {}", own.id, own.url),
            _ => {
                let id = own.map(|own| own.id.as_str());
                let saved = self
                    .inkbox
                    .subscribe(&found, id, &self.url, &events)
                    .await?;
                log::info!("Inkbox now sends its A2A events to {}", self.url);
                if let Some(key) = saved.signing_key {
                    self.signing_key.keep(key).await?;
                    let file = self.signing_key.file.display();
                    log::info!("Inkbox made the identity's first signing key. It is in {file}");
                }
                format!("{} {}", saved.id, saved.url)
            }
        };
        Ok(self.journal.save_fact(fact, made).await?)
    }
}
