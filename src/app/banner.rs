//! What onit tells the person who started it.

use std::{io::Write, path::Path, thread};

use super::listeners::Listeners;
use crate::{
    authority::{AuthorityKind, inkbox::SigningKey},
    base::Finding,
    config::Config,
};

pub fn compose(
    config: &Config,
    file: Option<&Path>,
    journal: &Path,
    listeners: &Listeners,
    signing_key: &SigningKey,
) -> String {
    let (public, admin) = (&listeners.public, &listeners.admin);
    let mut lines = vec![
        format!("Tasks:  http://{}", public.address),
        format!("Admin:  http://{}  (the dashboard)", admin.address),
        format!("Journal: {}", journal.display()),
    ];
    for (holder, listener) in [("Caller", public), ("Admin", admin)] {
        let file = listener.access.token_file.as_ref();
        lines.extend(file.map(|file| format!("{holder} token: {}", file.display())));
    }
    lines.push(match config.authority.kind {
        AuthorityKind::Embedded => {
            let mut command = vec!["Try:    onit send \"Say hello in a few words\"".to_owned()];
            command.extend(file.map(|file| format!("--config {file:?}")));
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
