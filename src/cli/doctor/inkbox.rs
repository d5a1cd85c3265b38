//! The identity's set-up at Inkbox, looked at without changing it.

use anyhow::Context;

use super::problem;
use crate::{
    authority::inkbox::{Inkbox, SigningKey},
    base::Finding,
    config::Config,
};

pub async fn check(config: &Config) -> Vec<Finding> {
    let mut findings = Vec::new();
    if let Err(error) = examine(config, &mut findings).await {
        let fix = "check authority.api_key, authority.identity and authority.base_url";
        findings.push(problem(error, fix));
    }
    findings
}

async fn examine(config: &Config, findings: &mut Vec<Finding>) -> anyhow::Result<()> {
    let inkbox = Inkbox::new(&config.authority)?;
    let identity = inkbox
        .identity()
        .await
        .context("cannot find the identity")?;
    findings.push(Finding::Good(
        "Inkbox accepts the key, and knows the identity".into(),
    ));
    if !inkbox.has_own_key(&identity).await? {
        findings.push(Finding::warning(
            "the key is not the identity's own claimed key, so Inkbox will refuse delegations",
            "claim the identity, and use a key that is scoped to it",
        ));
    }
    findings.push(match inkbox.receives_tasks().await? {
        true => Finding::Good("the identity receives A2A tasks".into()),
        false => Finding::problem(
            "the identity's A2A receiver is off",
            "enable it in the identity's A2A settings at Inkbox",
        ),
    });
    let is_here = SigningKey::find(&config.authority, &config.journal_path()?)?
        .get()
        .is_some();
    findings.push(signing_key(
        config,
        is_here,
        inkbox.has_signing_key().await?,
    ));
    subscriptions(config, &inkbox, findings).await
}

fn signing_key(config: &Config, is_here: bool, is_there: bool) -> Finding {
    let will_subscribe = config.webhook_url().is_some() && config.manages_subscription();
    match (is_here, is_there) {
        (true, true) => Finding::Good(
            "both sides have a signing key; only a webhook can show that they match".into(),
        ),
        (false, true) => Finding::warning(
            "the identity has a signing key that onit was not given, so webhooks are refused and onit polls",
            "set INKBOX_SIGNING_KEY. onit never replaces a key",
        ),
        (true, false) => Finding::warning(
            "onit has a signing key and the identity has none, so webhooks will be refused",
            "unset INKBOX_SIGNING_KEY, or make a key at Inkbox and set it to that",
        ),
        (false, false) if will_subscribe => {
            Finding::Good("Inkbox will make a signing key when onit subscribes".into())
        }
        (false, false) => Finding::Good("there is no signing key, so onit polls".into()),
    }
}

async fn subscriptions(
    config: &Config,
    inkbox: &Inkbox,
    findings: &mut Vec<Finding>,
) -> anyhow::Result<()> {
    let (found, url) = (inkbox.subscriptions().await?, config.webhook_url());
    findings.push(match url.as_ref().map(|url| found.missing_at(url)) {
        None => Finding::Good("with no public URL, onit polls and needs no subscription".into()),
        Some(missing) if missing.is_empty() => {
            Finding::Good("onit is subscribed to every A2A event".into())
        }
        Some(missing) => Finding::warning(
            format!("onit is not subscribed to {}", missing.join(", ")),
            match config.manages_subscription() {
                true => "`onit serve` mends that as it starts",
                false => "subscribe at Inkbox, or unset INKBOX_SKIP_WEBHOOK_RECONCILE",
            },
        ),
    });
    let others = found
        .all
        .iter()
        .filter(|it| !url.as_ref().is_some_and(|url| it.leads_to(url)));
    findings.extend(others.map(|other| {
        // The rest of a URL may hold a secret.
        let host = url::Url::parse(&other.url).ok().and_then(|url| Some(url.host()?.to_string()));
        Finding::warning(
            format!(
                "subscription {} also sends A2A events, to {}. A plugin there would run each task too",
                other.id,
                host.unwrap_or_default()
            ),
            "stop that plugin, and delete its A2A subscription",
        )
    }));
    Ok(())
}
