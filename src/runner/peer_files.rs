//! The files in a peer's result. The delegator's task keeps them for the turn that the result wakes.

use onit_actors::{
    journal::{Journal, JournalError},
    model::{Part, PeerName, TaskId},
};
use sha2::{Digest, Sha256};

/// Names the files of one result.
pub struct PeerFiles {
    delegator: TaskId,
    name: String,
}

impl PeerFiles {
    /// An answer that came with no task is known by its text.
    pub fn of(delegator: &TaskId, peer: &PeerName, task: Option<&TaskId>, text: &str) -> Self {
        let hash = hex::encode(Sha256::digest(task.map_or(text, TaskId::as_str)));
        Self {
            delegator: delegator.clone(),
            name: format!("files/{hash}/{peer}"),
        }
    }

    /// What the parts refer to must be stored for the delegator already.
    pub async fn save(self, parts: &[Part], journal: &Journal) -> Result<(), JournalError> {
        journal.attach(self.delegator, self.name, &parts).await
    }

    pub async fn load(self, journal: &Journal) -> Result<Vec<Part>, JournalError> {
        Ok(journal
            .attachment(self.delegator, self.name)
            .await?
            .unwrap_or_default())
    }
}
