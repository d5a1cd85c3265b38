//! What a peer's answer means for its delegation, and what the worker is to be told of it.

use super::{Note, Task, delegation::Delegation, peers::Purpose};
use crate::{
    model::{DelegationId, PeerResult, TaskState},
    ports::{PeerError, PeerView},
};

impl Task {
    pub(super) fn on_peer_view(
        &mut self,
        delegation: &Delegation,
        purpose: Purpose,
        view: PeerView,
    ) {
        let id = delegation.id;
        if purpose == Purpose::Send {
            self.edit().update_delegation(id, |d| {
                d.task = d.task.take().or(view.task.clone());
                (d.unsent, d.refusal, d.state) = (None, None, TaskState::Working);
            });
            self.note(Note::PeerTookIt {
                delegation: id,
                task_id: view.task.clone(),
            });
        }
        let is_question = matches!(
            view.state,
            TaskState::InputRequired | TaskState::AuthRequired
        );
        if view.state.is_terminal() {
            self.report(id, view.state, view.text);
            self.end_delegation(id, view.state);
        } else if is_question && delegation.asked.as_ref() != Some(&view.mark) {
            self.report(id, view.state, view.text);
            self.edit().update_delegation(id, |d| {
                (d.asked, d.refusal, d.state) = (Some(view.mark), None, view.state);
            });
        } else if let Some(refusal) = delegation.refusal.as_ref().filter(|_| is_question) {
            self.abandon(id, refusal);
        }
    }

    pub(super) fn on_given_up(
        &mut self,
        delegation: &Delegation,
        purpose: Purpose,
        error: &PeerError,
    ) {
        let id = delegation.id;
        match (purpose == Purpose::Send && delegation.task.is_some(), error) {
            // The task may have ended just before the answer came, and have a result.
            (true, PeerError::Refused(cause)) => self.edit().update_delegation(id, |d| {
                (d.unsent, d.refusal, d.state) = (None, Some(cause.clone()), TaskState::Working);
            }),
            (true, _) => self.abandon(id, &error.to_string()),
            (false, _) => {
                let text = format!("onit could not get a result from the peer: {error}");
                self.report(id, TaskState::Failed, text);
                self.end_delegation(id, TaskState::Failed);
            }
        }
    }

    pub(super) fn end_delegation(&mut self, id: DelegationId, state: TaskState) {
        self.edit().update_delegation(id, |d| {
            (d.unsent, d.cancel_by, d.state) = (None, None, state);
        });
    }

    /// Gives up a task whose question cannot be answered.
    fn abandon(&mut self, id: DelegationId, cause: &str) {
        let text =
            format!("onit could not give the peer the answer, and cancels its task: {cause}");
        self.report(id, TaskState::Failed, text);
        self.cancel_delegations(|d| d.id == id);
    }

    /// Journals a result for the turn that it will wake, unless the delegation is being canceled.
    fn report(&mut self, id: DelegationId, state: TaskState, text: String) {
        let Some(delegation) = self.record.delegation(id).filter(|d| d.cancel_by.is_none()) else {
            return;
        };
        let result = PeerResult {
            delegation: id,
            peer: delegation.peer.clone(),
            task_id: delegation.task.clone(),
            state,
            text,
        };
        self.note(Note::PeerSaid(result.clone()));
        let record = self.edit();
        record.update_delegation(id, |d| d.said = Some(result.text.clone()));
        record.results.push(result);
    }
}
