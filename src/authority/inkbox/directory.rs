//! Other Inkbox identities, as peers.

use onit_actors::model::{MessageId, PeerName, PortError, TaskId};

use super::{Inkbox, wire};
use crate::{a2a::client::Address, base::http_client::below};

const MAX_HANDLE_BYTES: usize = 64;

impl Inkbox {
    /// `None` unless the name could be a handle. The worker chooses it, so it must stay one segment.
    pub fn address_of(&self, peer: &PeerName) -> Option<Address> {
        let handle = peer.as_str();
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
        let is_handle = handle.starts_with(|c: char| c.is_ascii_alphanumeric())
            && handle.len() <= MAX_HANDLE_BYTES
            && handle.chars().all(is_plain);
        is_handle.then(|| Address {
            card_url: below(&self.api.base, &["a2a", handle, "card"]),
            token: self.api_key.clone(),
            token_header: Some("X-API-Key"),
            is_card_private: true,
            may_leave_origin: false,
        })
    }

    /// Every task that was given to this peer and that Inkbox still lists.
    pub async fn sent_tasks(&self, peer: &PeerName) -> Result<Vec<TaskId>, PortError> {
        let filters = [("direction", "outbound"), ("worker_handle", peer.as_str())];
        let tasks: Vec<wire::ListedTask> = self.api.list("tasks", &filters).await?;
        Ok(tasks.into_iter().map(|task| task.id).collect())
    }

    /// The task that took a recent message. Inkbox does not say that it knows a repeated id.
    pub async fn find_sent(
        &self,
        peer: &PeerName,
        message: &MessageId,
    ) -> Result<Option<TaskId>, PortError> {
        let query = [
            ("direction", "outbound"),
            ("worker_handle", peer.as_str()),
            ("role", "caller"),
            ("limit", "100"),
        ];
        let page: wire::Page<wire::ListedMessage> = self.api.get(&["messages"], &query).await?;
        let found = page.items.into_iter().find(|it| it.message_id == *message);
        Ok(found.map(|found| found.task_id))
    }
}
