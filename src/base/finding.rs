//! The result of one check of a set-up.

use std::fmt;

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
            Self::Good(_) => log::debug!("{self}"),
            Self::Warning { .. } => log::warn!("{self}"),
            Self::Problem { .. } => log::error!("{self}"),
        }
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Good(what) => f.write_str(what),
            Self::Warning { what, fix } | Self::Problem { what, fix } => write!(f, "{what}: {fix}"),
        }
    }
}
