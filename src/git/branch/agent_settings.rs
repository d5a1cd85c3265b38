//! Whether a checkout's settings for Claude Code are the operator's.

use super::Branch;
use crate::git::Oid;

/// At any depth. Skills often link into the last.
const SETTINGS: [&str; 3] = [".claude", ".mcp.json", ".agents"];

impl Branch {
    /// It trusts the base, as it is and as it was if the conversation started there. A commit in its history may be anyone's.
    pub(super) fn changes_settings(&self) -> anyhow::Result<bool> {
        let state = &self.state;
        let first_base =
            Some(&state.start).filter(|_| state.from.is_none() && state.handed.is_none());
        let mut in_checkout = vec![&state.tip];
        if let Some(conflict) = &state.conflict {
            in_checkout.extend(conflict.incoming.iter().map(|it| &it.to));
            if let Some(position) = &conflict.resume {
                in_checkout.extend(
                    [&position.head]
                        .into_iter()
                        .chain(&position.merge)
                        .chain(&position.files),
                );
            }
        }
        for tree in in_checkout {
            let is_trusted = first_base
                .map_or(Ok(false), |it| self.have_same_settings(it, tree))?
                || self.have_same_settings(&state.base, tree)?;
            if !is_trusted {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn have_same_settings(&self, one: &Oid, other: &Oid) -> anyhow::Result<bool> {
        if one == other {
            return Ok(true);
        }
        let changes = self.at.git.changes(one, other)?;
        let mut names = changes.iter().flat_map(|change| change.path.iter());
        Ok(!names.any(|name| SETTINGS.iter().any(|it| name == *it)))
    }
}
