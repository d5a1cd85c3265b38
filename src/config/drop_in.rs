//! With no config file, the environment of one of Inkbox's plugins sets onit up as it did that.

use anyhow::Context;
use toml::Table;

use super::load::set;
use crate::agents::Kind;

/// Settings that onit's own variables go on top of. There are none without Inkbox's key and handle.
pub fn settings(worker: Option<Kind>, variables: &[(String, String)]) -> anyhow::Result<Table> {
    let first_of = |names: &[&'static str]| {
        names.iter().find_map(|wanted| {
            let (_, value) = variables.iter().find(|(name, _)| name == wanted)?;
            Some((*wanted, value.trim())).filter(|(_, value)| !value.is_empty())
        })
    };
    let value = |name| first_of(&[name]).map(|(_, value)| value);
    let mut table = Table::new();
    let is_told_otherwise = value("ONIT_AUTHORITY__KIND").is_some_and(|kind| kind != "inkbox");
    if value("INKBOX_API_KEY")
        .and(value("INKBOX_IDENTITY"))
        .is_none()
        || is_told_otherwise
    {
        return Ok(table);
    }
    let mut apply = |name: &str, section: &str, key: &str, text: &str| {
        table = set(&table, section, key, text).with_context(|| format!("the variable {name}"))?;
        anyhow::Ok(())
    };
    apply("INKBOX_API_KEY", "authority", "kind", "inkbox")?;

    for (key, names) in worker_variables(worker) {
        if let Some((name, text)) = first_of(names) {
            apply(name, "worker", key, text)?;
        }
    }
    if worker == Some(Kind::Codex) {
        if let Some(program) = value("CODEX_BIN") {
            let command = toml::Value::from(vec![program]).to_string();
            apply("CODEX_BIN", "worker", "command", &command)?;
        }
        match value("CODEX_SANDBOX") {
            Some("read-only") => apply("CODEX_SANDBOX", "worker", "permissions", "read-only")?,
            Some("danger-full-access") => apply("CODEX_SANDBOX", "worker", "permissions", "full")?,
            _ => {}
        }
    }

    // A proxy that led to the plugin must lead to onit. With none, there is no call to leave loopback.
    let (host, port, usual_port) = match worker {
        Some(Kind::Hermes) => ("INKBOX_HOST", "INKBOX_LISTEN_PORT", "8765"),
        _ => ("INKBOX_BRIDGE_HOST", "INKBOX_BRIDGE_PORT", "8767"),
    };
    let usual_host = value("INKBOX_PUBLIC_URL").map_or("127.0.0.1", |_| "0.0.0.0");
    let address = format!(
        "{}:{}",
        value(host).unwrap_or(usual_host),
        value(port).unwrap_or(usual_port)
    );
    apply(&format!("{host} or {port}"), "server", "listen", &address)?;
    Ok(table)
}

/// Each `worker` key, and the variables that set it in order of preference.
fn worker_variables(worker: Option<Kind>) -> &'static [(&'static str, &'static [&'static str])] {
    match worker {
        Some(Kind::Claude) => &[
            ("directory", &["CLAUDE_PROJECT_DIR"]),
            ("model", &["CLAUDE_MODEL"]),
        ],
        Some(Kind::Codex) => &[
            ("directory", &["CODEX_PROJECT_DIR", "CLAUDE_PROJECT_DIR"]),
            ("model", &["CODEX_MODEL", "CLAUDE_MODEL"]),
            ("timeout_seconds", &["CODEX_TURN_TIMEOUT_S"]),
        ],
        _ => &[],
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        agents::Permissions,
        authority::AuthorityKind,
        config::{Config, load::with_overrides},
    };

    fn load(worker: Kind, variables: &str) -> Config {
        let pairs = variables
            .split_whitespace()
            .filter_map(|it| it.split_once('='));
        let variables: Vec<_> = pairs.map(|(k, v)| (k.into(), v.into())).collect();
        let defaults = settings(Some(worker), &variables).expect("settings");
        with_overrides(defaults, variables.into_iter()).expect("a config")
    }

    #[test]
    fn a_plugins_variables_count_only_beside_inkboxs_key_and_handle() {
        let config = load(Kind::Claude, "INKBOX_API_KEY=k CLAUDE_MODEL=small");

        assert_eq!(config.authority.kind, AuthorityKind::Embedded);
        assert_eq!(config.worker.as_ref().unwrap().model, None);
    }

    #[test]
    fn codex_falls_back_to_claudes_variables_and_onits_own_come_last() {
        let config = load(
            Kind::Codex,
            "INKBOX_API_KEY=k INKBOX_IDENTITY=coder CLAUDE_PROJECT_DIR=/project CODEX_MODEL=a \
             ONIT_WORKER__MODEL=b CODEX_SANDBOX=read-only CODEX_BIN=/opt/codex \
             INKBOX_PUBLIC_URL=https://a.example INKBOX_SKIP_WEBHOOK_RECONCILE=Yes",
        );

        assert_eq!(config.authority.kind, AuthorityKind::Inkbox);
        assert_eq!(
            config.worker.as_ref().unwrap().directory,
            Some("/project".into())
        );
        assert_eq!(config.worker.as_ref().unwrap().model.as_deref(), Some("b"));
        assert_eq!(
            config.worker.as_ref().unwrap().permissions,
            Some(Permissions::ReadOnly)
        );
        assert_eq!(config.worker.as_ref().unwrap().command, ["/opt/codex"]);
        assert_eq!(config.server.listen.to_string(), "0.0.0.0:8767");
        assert!(!config.manages_subscription());
    }
}
