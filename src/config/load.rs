//! Reading the config file, and laying the environment over it.

use std::{env, fs, path::Path};

use anyhow::{Context, anyhow, ensure};
use toml::{Table, Value};

use super::{Config, Source, drop_in, like};
use crate::{agents::Kind, authority::AuthorityKind, base::variables::section_and_key, runner};

const INKBOX_SKIP_RECONCILE: &str = "INKBOX_SKIP_WEBHOOK_RECONCILE";
const INKBOX_INTERVAL: &str = "INKBOX_A2A_PROGRESS_INTERVAL_SECONDS";

/// Inkbox's own variables, and the keys that they set.
const INKBOX_VARIABLES: [(&str, &str, &str); 7] = [
    ("INKBOX_API_KEY", "authority", "api_key"),
    ("INKBOX_IDENTITY", "authority", "identity"),
    ("INKBOX_SIGNING_KEY", "authority", "signing_key"),
    ("INKBOX_BASE_URL", "authority", "base_url"),
    ("INKBOX_PUBLIC_URL", "server", "public_url"),
    (INKBOX_SKIP_RECONCILE, "authority", "manage_subscription"),
    (INKBOX_INTERVAL, "progress", "interval_seconds"),
];

impl Config {
    pub fn load(file: Option<&Path>) -> anyhow::Result<Self> {
        Self::load_with(file, None, |_| Ok(()))
    }

    /// `adjust` lays the command line over `[worker]`. `kind` is the one that it names, whose Inkbox plugin onit may stand in for.
    pub fn load_with(
        file: Option<&Path>,
        kind: Option<Kind>,
        adjust: impl FnOnce(&mut Option<runner::Config>) -> anyhow::Result<()>,
    ) -> anyhow::Result<Self> {
        let mut config = Self::read(file, kind)?;
        adjust(&mut config.worker)?;
        config
            .resolve_agents()
            .map_err(|error| config.with_line(error.into()))?;
        Ok(config)
    }

    fn read(file: Option<&Path>, worker: Option<Kind>) -> anyhow::Result<Self> {
        let variables = env::vars_os().filter_map(|(name, value)| {
            Some((name.into_string().ok()?, value.into_string().ok()?))
        });
        let Some(file) = file else {
            let folder = env::current_dir().context("cannot find the current folder")?;
            let variables: Vec<_> = variables.collect();
            let defaults = drop_in::settings(worker, &variables)?;
            return Ok(Self {
                folder,
                ..with_overrides(defaults, variables.into_iter())?
            });
        };
        let bytes = fs::read(file).with_context(|| format!("cannot read {}", file.display()))?;
        let name = || file.display().to_string();
        let text = as_text(&bytes).with_context(name)?;
        let (table, has_secrets) = parse(text).with_context(name)?;
        let file = std::path::absolute(file)?;
        Ok(Self {
            folder: file.parent().unwrap_or(&file).to_owned(),
            file: Some(file.clone()),
            source: Source::of(text, &table),
            file_with_secrets: has_secrets.then_some(file),
            ..with_overrides(table, variables)?
        })
    }

    fn has_secrets(&self) -> bool {
        let secrets = [
            &self.admin.token,
            &self.authority.api_key,
            &self.authority.signing_key,
            &self.summary.api_key,
        ];
        !self.callers.is_empty()
            || self.peers.values().any(|peer| peer.token.is_some())
            || self.agents.values().chain(&self.worker).any(|agent| {
                agent.env.has_secrets()
                    || agent
                        .forge
                        .as_ref()
                        .is_some_and(|it| it.token.is_some() || it.webhook_secret.is_some())
            })
            || secrets.iter().any(|secret| secret.is_some())
    }
}

pub(super) fn as_text(bytes: &[u8]) -> anyhow::Result<&str> {
    str::from_utf8(bytes).map_err(|error| {
        let line = bytes[..error.valid_up_to()]
            .split(|byte| *byte == b'\n')
            .count();
        anyhow!("line {line}: it is not UTF-8 text. Save the file as UTF-8")
    })
}

/// Checks a file's text, and says whether it holds a secret.
pub(super) fn parse(text: &str) -> anyhow::Result<(Table, bool)> {
    // toml's own report would show the line, and with it any secret on it.
    let table: Table = toml::from_str(text).map_err(|error| {
        let (line, _) = place_of(&error, text);
        anyhow!("line {line}: {}", error.message())
    })?;
    let config: Config = toml::from_str(text).map_err(|error| {
        let (line, before) = place_of(&error, text);
        match before.split_once('=') {
            Some((key, _)) => anyhow!("line {line}: {}: {}", key.trim(), error.message()),
            None => anyhow!("line {line}: {}", error.message()),
        }
    })?;
    let authority = &config.authority;
    let names_a_kind = table
        .get("authority")
        .is_some_and(|section| section.get("kind").is_some());
    let means_inkbox = authority.identity.is_some() || authority.api_key.is_some();
    ensure!(
        names_a_kind || !means_inkbox,
        "[authority] has an Inkbox identity or key, and lacks kind = \"inkbox\""
    );
    Ok((table, config.has_secrets()))
}

/// The number of an error's line, and what comes before the error on that line.
fn place_of<'t>(error: &toml::de::Error, text: &'t str) -> (usize, &'t str) {
    let start = error.span().map_or(0, |span| span.start);
    let lines = text.get(..start).unwrap_or_default().split('\n');
    (1..).zip(lines).last().unwrap_or((1, ""))
}

pub(super) fn with_overrides(
    mut table: Table,
    variables: impl Iterator<Item = (String, String)>,
) -> anyhow::Result<Config> {
    let mut variables: Vec<_> = variables
        .filter(|(_, value)| !value.trim().is_empty())
        .collect();
    // `ONIT_` sorts after `INKBOX_`, so onit's own variables have the last word.
    variables.sort();
    for (name, mut text) in variables {
        let Some((section, key)) = key_set_by(&name) else {
            continue;
        };
        // Inkbox's plugins take a negative interval to mean no updates.
        if name == INKBOX_INTERVAL && text.trim().parse().is_ok_and(|seconds: f64| seconds < 0.0) {
            text = "0".into();
        }
        if name == INKBOX_SKIP_RECONCILE {
            let skips = matches!(&*text.trim().to_lowercase(), "1" | "true" | "yes" | "on");
            text = (!skips).to_string();
        }
        table = set(&table, &section, &key, text.trim())
            .with_context(|| format!("the variable {name}"))?;
    }
    let mut config: Config = like::resolve(table)?.try_into()?;
    if config.agents.is_empty() {
        config.worker.get_or_insert_default();
    }
    ensure!(
        config.authority.allowed_callers.is_none()
            || config.authority.kind == AuthorityKind::Inkbox,
        "authority.allowed_callers is for Inkbox. The embedded inbox admits those in [callers]"
    );
    Ok(config)
}

fn key_set_by(variable: &str) -> Option<(String, String)> {
    let inkbox = INKBOX_VARIABLES.iter().find(|(name, ..)| *name == variable);
    let (section, key) = match inkbox {
        Some(&(_, section, key)) => (section, key),
        None => section_and_key(variable)?,
    };
    Some((section.to_lowercase(), key.to_lowercase()))
}

/// A variable has no type. It is text for a key that takes text, and otherwise a TOML value.
pub(super) fn set(table: &Table, section: &str, key: &str, text: &str) -> anyhow::Result<Table> {
    let with = |value: Value| {
        let mut table = table.clone();
        let mut names: Vec<_> = [section].into_iter().chain(key.split("__")).collect();
        let last = names.pop().unwrap_or_default();
        let inner = names.into_iter().try_fold(&mut table, |outer, name| {
            outer
                .entry(name)
                .or_insert(Table::new().into())
                .as_table_mut()
        });
        if let Some(keys) = inner {
            keys.insert(last.into(), value);
        }
        let checked = table.clone().try_into::<Config>();
        checked
            .map(|_| table)
            .map_err(|error| anyhow!("{}", error.message()))
    };
    with(text.into()).or_else(|error| text.parse().map_or(Err(error), with))
}
