//! What onit tells the person who started it.

use std::{io::Write, path::Path, thread};

use super::{listeners::Listeners, running::Running};
use crate::{
    a2a::AGENTS_PATH,
    authority::{AuthorityKind, inkbox::SigningKey},
    base::Finding,
    service::{Listener, callers::Source},
};

pub async fn compose(
    running: &Running,
    file: Option<&Path>,
    journal: &Path,
    listeners: &Listeners,
    signing_key: &SigningKey,
) -> String {
    let config = &running.started;
    let (public, admin) = (&listeners.public, &listeners.admin);
    let mut lines = vec![
        format!("Tasks:  http://{}", public.address),
        format!("Admin:  http://{}  (the dashboard)", admin.address),
        format!("Journal: {}", journal.display()),
    ];
    for agent in config.agents().filter(|it| !it.name.is_default()) {
        lines.push(format!(
            "Agent:  http://{}{AGENTS_PATH}/{}",
            public.address, agent.name
        ));
    }
    let callers = running.people.callers.list().await.unwrap_or_default();
    if callers.iter().any(|it| it.source == Source::TokenFile) {
        lines.push(format!(
            "Caller token: {}",
            Listener::Public.token_file(journal).display()
        ));
    }
    if running.people.operators.access.needs_token() && config.admin.token.is_none() {
        lines.push(format!(
            "Admin token: {}",
            Listener::Admin.token_file(journal).display()
        ));
    }
    lines.push(match config.authority.kind {
        AuthorityKind::Embedded => {
            let mut command = vec!["Try:    onit send \"Say hello in a few words\"".to_owned()];
            command.extend(file.map(|file| format!("--config {file:?}")));
            let first = config.agents().next().filter(|it| !it.name.is_default());
            command.extend(first.map(|it| format!("--agent {}", it.name)));
            if public.address != config.server.listen {
                command.push(format!("--to http://{}", public.address));
            }
            command.join(" ")
        }
        AuthorityKind::Inkbox => format!("Try:    curl http://{}/health", public.address),
    });
    if config.authority.kind == AuthorityKind::Inkbox {
        let identity = config.authority.identity.as_deref().unwrap_or_default();
        lines.push(format!("Taking the Inkbox tasks of {identity}."));
        if signing_key.get().is_none() {
            lines.push("With no signing key, webhooks are refused and onit polls Inkbox.".into());
        }
    }
    if running.gateway.monitor.agents().iter().any(|it| it.paused) {
        lines.push("Paused: turns wait for `onit resume`.".into());
    }
    if let Some(Finding::Warning { what, fix }) = config.open_admin() {
        lines.push(format!("Warning: {what}. To close it, {fix}."));
    }
    lines.join("\n")
}

pub fn show(banner: &str) {
    // A gateway whose stdout is closed, or full and unread, serves all the same.
    let text = format!("{banner}\n");
    let _ = thread::Builder::new().spawn(move || std::io::stdout().write_all(text.as_bytes()));
}
