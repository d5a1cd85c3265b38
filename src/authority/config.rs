//! The `[authority]` table.

use serde::Deserialize;
use url::Url;

use crate::base::{Seconds, Secret, values};

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub kind: AuthorityKind,
    #[serde(deserialize_with = "values::web_url")]
    pub base_url: Option<Url>,
    pub identity: Option<String>,
    pub api_key: Option<Secret>,
    pub signing_key: Option<Secret>,
    /// Inkbox handles. Without a list, Inkbox's own contact rules decide.
    pub allowed_callers: Option<Vec<String>>,
    pub manage_subscription: bool,
    pub timeout_seconds: Seconds,
    pub retry_seconds: Seconds,
    pub sweep_seconds: Option<Seconds>,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            kind: AuthorityKind::Embedded,
            base_url: None,
            identity: None,
            api_key: None,
            signing_key: None,
            allowed_callers: None,
            manage_subscription: true,
            timeout_seconds: Seconds::new(30),
            retry_seconds: Seconds::new(5),
            sweep_seconds: None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AuthorityKind {
    Embedded,
    Inkbox,
}
