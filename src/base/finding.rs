//! The result of one check of a set-up.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Finding {
    Good(String),
    /// onit works, though less well than it could.
    Warning {
        what: String,
        fix: String,
    },
    /// Tasks will not get done.
    Problem {
        what: String,
        fix: String,
    },
}

impl Finding {
    pub fn warning(what: impl ToString, fix: impl ToString) -> Self {
        let (what, fix) = (what.to_string(), fix.to_string());
        Self::Warning { what, fix }
    }

    pub fn problem(what: impl ToString, fix: impl ToString) -> Self {
        let (what, fix) = (what.to_string(), fix.to_string());
        Self::Problem { what, fix }
    }

    pub fn log(&self) {
        match self {
            Self::Good(what) => log::debug!("{what}"),
            Self::Warning { what, fix } => log::warn!("{what}: {fix}"),
            Self::Problem { what, fix } => log::error!("{what}: {fix}"),
        }
    }
}
