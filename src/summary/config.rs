//! The `[summary]` table.

use std::num::NonZeroUsize;

use anyhow::ensure;
use serde::Deserialize;
use url::Url;

use crate::base::{Price, Seconds, Secret};

#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    kind: Kind,
    pub command: Vec<String>,
    /// What comes before `/chat/completions`. It usually ends in `/v1`.
    pub(super) base_url: Option<Url>,
    pub model: Option<String>,
    pub api_key: Option<Secret>,
    pub price: Option<Price>,
    pub timeout_seconds: Seconds,
    pub max_concurrent: NonZeroUsize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Worker,
    Openai,
    Command,
    None,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            kind: Kind::Worker,
            command: Vec::new(),
            base_url: None,
            model: None,
            api_key: None,
            price: None,
            timeout_seconds: Seconds::new(15),
            max_concurrent: const { NonZeroUsize::new(4).unwrap() },
        }
    }
}

impl Config {
    /// A forgotten `kind` would otherwise show only as updates that never say anything.
    pub fn checked_kind(&self) -> anyhow::Result<Kind> {
        ensure!(
            self.command.is_empty() || self.kind == Kind::Command,
            "summary.command would be ignored: set summary.kind = \"command\", or remove it"
        );
        ensure!(
            self.base_url.is_none() || self.kind == Kind::Openai,
            "summary.base_url would be ignored: set summary.kind = \"openai\", or remove it"
        );
        Ok(self.kind)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn kind_of(table: &str) -> anyhow::Result<Kind> {
        toml::from_str::<Config>(table)?.checked_kind()
    }

    #[test]
    fn a_setting_that_the_kind_would_ignore_is_refused() {
        assert_eq!(kind_of("").ok(), Some(Kind::Worker));
        assert!(kind_of("kind = 'command'\ncommand = ['cat']").is_ok());
        assert!(kind_of("command = ['cat']").is_err());
        assert!(kind_of("kind = 'command'\nbase_url = 'http://model.invalid/v1'").is_err());
    }
}
