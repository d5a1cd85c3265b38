//! The levels of `worker.permissions`.

use serde::Deserialize;

/// What an agent may do with no one there to ask.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Permissions {
    ReadOnly,
    #[default]
    Edit,
    Full,
}
