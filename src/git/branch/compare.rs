//! How a branch that was pushed stands on its remote.

use anyhow::Context;
use serde::{Deserialize, Serialize};

use super::Repositories;
use crate::git::{Login, Oid, Place, helper::Step, store::fetch_ref};

const FETCHED: &str = "refs/onit/compared";

#[derive(Serialize, Deserialize)]
pub struct Compare {
    pub place: Place,
    pub branch: String,
    /// Another of the remote's branches, to try a merge with.
    pub with: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct Compared {
    pub head: Oid,
    /// Empty too where that branch is not the base, which alone a worker can merge.
    pub conflicts: Vec<String>,
}

impl Step for Compare {
    type Output = Compared;

    fn login(&self) -> Option<&dyn Login> {
        self.place.login.as_deref()
    }

    fn take(self) -> anyhow::Result<Compared> {
        let at = Repositories::open(self.place)?;
        let remote = at
            .place
            .config
            .push
            .as_deref()
            .context("no remote is named")?;
        let fetch = |branch: &str| {
            fetch_ref(
                &at.git,
                &at.folder,
                remote,
                &format!("refs/heads/{branch}"),
                FETCHED,
            )?
            .context("the remote has no such branch")
        };
        let (head, mut conflicts) = (fetch(&self.branch)?, Vec::new());
        if let Some(other) = self.with {
            let (base, _) = at.base(&at.served.list()?, None, false)?;
            if fetch(&other)? == base {
                conflicts = at
                    .git
                    .merge_commits(&head, &base)?
                    .conflicts
                    .iter()
                    .map(ToString::to_string)
                    .collect();
            }
        }
        Ok(Compared { head, conflicts })
    }
}
