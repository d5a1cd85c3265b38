//! What a peer's answer means for its delegation, and what the worker is to be told of it.

use super::{Note, Task, peers::Purpose, state::delegations::Delegation};
use crate::model::{DelegationId, PeerError, PeerResult, PeerView, TaskState};

impl Task {
    pub(super) fn on_peer_view(
        &mut self,
        delegation: &Delegation,
        purpose: Purpose,
        view: PeerView,
    ) {
        let id = delegation.id;
        if purpose == Purpose::Send {
            self.edit()
                .delegations
                .update(id, |d| d.end_sending(Ok(view.task.clone())));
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
        } else if is_question && !delegation.has_passed_on(&view.question_id) {
            self.report(id, view.state, view.text);
            self.edit()
                .delegations
                .update(id, |d| d.ask(view.state, view.question_id));
        } else if let Some(refusal) = delegation.refusal().filter(|_| is_question) {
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
        match (
            purpose == Purpose::Send && delegation.task().is_some(),
            error,
        ) {
            // The task may have ended just before the answer came, and have a result.
            (true, PeerError::Refused(cause)) => self
                .edit()
                .delegations
                .update(id, |d| d.end_sending(Err(cause.clone()))),
            (true, _) => self.abandon(id, &error.to_string()),
            (false, _) => {
                let text = format!("onit could not get a result from the peer: {error}");
                self.report_failure(id, text);
                self.end_delegation(id, TaskState::Failed);
            }
        }
    }

    pub(super) fn end_delegation(&mut self, id: DelegationId, state: TaskState) {
        self.edit().delegations.update(id, |d| d.end(state));
    }

    /// Gives up a task whose question cannot be answered.
    fn abandon(&mut self, id: DelegationId, cause: &str) {
        let text =
            format!("onit could not give the peer the answer, and cancels its task: {cause}");
        self.report_failure(id, text);
        self.cancel_delegations(|d| d.id == id);
    }

    fn report_failure(&mut self, id: DelegationId, text: String) {
        self.report(id, TaskState::Failed, text);
        self.edit()
            .delegations
            .update(id, Delegation::mark_unanswered);
    }

    /// Journals a result for the turn that it will wake, unless the delegation is being canceled.
    fn report(&mut self, id: DelegationId, state: TaskState, text: String) {
        let Some(delegation) = self.record.delegations.get(id).filter(|d| d.is_open()) else {
            return;
        };
        let (peer, task_id) = (delegation.peer.clone(), delegation.task().cloned());
        let result = PeerResult {
            delegation: id,
            peer: peer.clone(),
            task_id: task_id.clone(),
            state,
            text: text.as_str().into(),
        };
        self.edit().delegations.add_result(result);
        self.note(Note::PeerSaid {
            delegation: id,
            peer,
            task_id,
            state,
            text: text.into(),
        });
    }
}
