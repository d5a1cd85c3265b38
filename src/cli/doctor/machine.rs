//! What onit needs of this machine: its journal, its ports, and a safe place for secrets.

use std::{
    io::ErrorKind,
    net::{SocketAddr, TcpListener},
    path::Path,
};

use anyhow::{Context, ensure};
use onit_actors::journal::{self, OpenError};
use rustix::fs::{Access, access};

use super::problem;
use crate::{base::Finding, config::Config, service::Listener};

/// Also says whether an onit with this config is running on it.
pub fn journal(config: &Config) -> (Finding, bool) {
    let path = match config.journal_path() {
        Ok(path) => path,
        Err(error) => return (problem(error, "set HOME or journal.path"), false),
    };
    let state = state_of(&path).with_context(|| path.display().to_string());
    let other_config = config.other_user_of(&path);
    let is_served = matches!(state, Ok(JournalState::Served)) && other_config.is_none();
    let good = |state| Finding::Good(format!("{} {state}", path.display()));
    let finding = match state {
        Ok(JournalState::Absent) => good("will be made at the first start"),
        Ok(JournalState::Sound) => good("is sound"),
        Ok(JournalState::Served) => in_use(config, &path, other_config),
        Err(error) => match error.downcast_ref() {
            Some(OpenError::TooNew(_)) => problem(error, "upgrade onit"),
            _ => problem(error, "mend that, or set journal.path to another file"),
        },
    };
    (finding, is_served)
}

fn in_use(config: &Config, path: &Path, other_config: Option<String>) -> Finding {
    let journal = path.display();
    if let Some(other) = other_config {
        return Finding::problem(
            format!("{journal} is in use by an onit with another config ({other})"),
            "stop that onit, or set journal.path to another file",
        );
    }
    let elsewhere = listeners(config)
        .into_iter()
        .find_map(|(_, listener, wanted)| {
            let actual = listener.stored_address(path)?;
            (wanted.port() != 0 && actual != wanted).then_some(actual)
        });
    match elsewhere {
        Some(address) => Finding::warning(
            format!(
                "{journal} is in use by an onit with other settings, which listens on {address}"
            ),
            "stop that onit before you start this one, or set journal.path to another file",
        ),
        None => Finding::Good(format!("{journal} is sound, and an onit is running on it")),
    }
}

enum JournalState {
    Absent,
    Sound,
    Served,
}

fn state_of(path: &Path) -> anyhow::Result<JournalState> {
    let folder = path.ancestors().skip(1).find(|folder| folder.exists());
    let folder = folder.context("it is in no folder")?;
    ensure!(
        folder.is_dir() && access(folder, Access::WRITE_OK).is_ok(),
        "{} is not a folder that you can write to",
        folder.display()
    );
    if !path.exists() {
        return Ok(JournalState::Absent);
    }
    access(path, Access::WRITE_OK).context("it cannot be written")?;
    journal::inspect(path)?;
    Ok(if journal::is_in_use(path) {
        JournalState::Served
    } else {
        JournalState::Sound
    })
}

fn listeners(config: &Config) -> [(&'static str, Listener, SocketAddr); 2] {
    [
        ("server.listen", Listener::Public, config.server.listen),
        ("admin.listen", Listener::Admin, config.admin.listen),
    ]
}

pub fn ports(config: &Config, is_served: bool) -> Vec<Finding> {
    let journal = config.journal_path().ok().filter(|_| is_served);
    // Both are held at once, as a start would hold them.
    let bound = listeners(config).map(|(key, listener, address)| {
        let own = journal.as_ref().and_then(|it| listener.stored_address(it));
        let is_own = own.is_some_and(|own| own.port() == address.port());
        (key, address, is_own, TcpListener::bind(address))
    });
    let findings = bound
        .iter()
        .map(|(key, address, is_own, socket)| match socket {
            Ok(_) => Finding::Good(format!("{key} {address} is free")),
            Err(error) if *is_own && error.kind() == ErrorKind::AddrInUse => Finding::Good(
                format!("{key} {address} is in use, as expected while onit runs"),
            ),
            Err(error) => Finding::problem(
                format!("cannot listen on {address}: {error}"),
                format!("free that address, or change {key}"),
            ),
        });
    findings.collect()
}

pub fn secrets(config: &Config) -> Vec<Finding> {
    let exposed = config.exposed_secrets();
    if exposed.is_empty() {
        let all_clear = "none of onit's are inside the served folder";
        return vec![Finding::Good(all_clear.into())];
    }
    exposed
}
