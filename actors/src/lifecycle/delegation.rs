//! A worker's requests, which make and end delegations.

use super::{Note, Task, state::delegations::Delegation};
use crate::{
    backoff::after,
    content::Text,
    model::{
        DelegationId, DelegationRequest, DelegationStatus, MessageId, PeerMessage, PeerName,
        Rejection, TaskId, digest,
    },
};

impl Task {
    /// Gives the delegations that the request concerned. `by` is the generation whose turn made it.
    pub(super) fn on_delegation_request(
        &mut self,
        by: &MessageId,
        request: DelegationRequest,
    ) -> Result<Vec<DelegationStatus>, Rejection> {
        let id = match request {
            DelegationRequest::Send {
                peer,
                task,
                message,
            } => self.delegate(by, peer, task, message)?,
            DelegationRequest::Cancel(id) => {
                self.record
                    .delegations
                    .get(id)
                    .ok_or(Rejection::NoSuchDelegation)?;
                self.cancel_delegations(|d| d.id == id);
                id
            }
            DelegationRequest::Check => {
                let with_text = |d: &Delegation| DelegationStatus {
                    text: d.last_text().cloned(),
                    ..self.status_of(d)
                };
                return Ok(self.record.delegations.iter().map(with_text).collect());
            }
        };
        Ok(self.delegation_statuses(|d| d.id == id))
    }

    pub(super) fn delegation_statuses(
        &self,
        wanted: impl Fn(&Delegation) -> bool,
    ) -> Vec<DelegationStatus> {
        let all = self.record.delegations.iter();
        all.filter(|d| wanted(d))
            .map(|d| self.status_of(d))
            .collect()
    }

    pub(super) fn cancel_delegations(&mut self, unwanted: impl Fn(&Delegation) -> bool) {
        let all = self.record.delegations.iter();
        let unwanted = all.filter(|d| d.is_open() && unwanted(d));
        let by = after(self.now, self.policy.delegation_timeout);
        for delegation in unwanted.map(|d| d.id).collect::<Vec<_>>() {
            self.edit().delegations.update(delegation, |d| d.cancel(by));
            self.note(Note::CancelingDelegation { delegation });
        }
    }

    fn status_of(&self, delegation: &Delegation) -> DelegationStatus {
        DelegationStatus {
            delegation: delegation.id,
            peer: delegation.peer.clone(),
            task_id: delegation.task().cloned(),
            state: delegation.shown_state(),
            text: None,
            error: self.calls.error_of(delegation.id),
        }
    }

    /// Journals a message to a peer. A turn that repeats itself, as a rerun does, sends it once.
    fn delegate(
        &mut self,
        by: &MessageId,
        peer: PeerName,
        task: Option<TaskId>,
        message: PeerMessage,
    ) -> Result<DelegationId, Rejection> {
        let turn = self.record.generation(by).map_or(0, |g| g.turn.wakes);
        let fingerprint = digest(&serde_json::json!([by, turn, task, message.text]).to_string());
        if let Some(first) = self.record.delegations.repeated_by(&peer, fingerprint) {
            return Ok(first);
        }
        let id = match self.record.delegations.answered_by(&peer, task.as_ref())? {
            Some(asking) => asking,
            None if self.record.hops >= self.policy.max_hops => return Err(Rejection::TooManyHops),
            None => self.edit().delegations.add(peer.clone()),
        };
        self.note(Note::Delegated {
            delegation: id,
            peer,
            text: Text::from(&*message.text),
        });
        let now = self.now;
        self.edit()
            .delegations
            .update(id, |d| d.send(message, fingerprint, now));
        self.calls.reset_retries(id);
        Ok(id)
    }
}
