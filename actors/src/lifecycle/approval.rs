//! Approvals: a request is journaled and waits, and the first decision wins.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{
    Approver, Disposition, Effect, Note, Reason, Task, Ticket, sentence,
    state::attempt::PendingRequest,
};
use crate::{
    backoff::after,
    model::{ApprovalId, Decision, Instruction, TaskId, digest},
};

/// As much as a person can be expected to read.
const MAX_REQUEST_BYTES: usize = 64 << 10;

pub(super) const TOO_LARGE: &str = "The request is too large to be shown to an approver.";

/// A request that waits, as its approver is shown it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Approval {
    pub id: ApprovalId,
    pub task_id: TaskId,
    pub tool: String,
    pub request: String,
    pub expires_at: Timestamp,
}

/// Who made a decision.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Decider {
    Operator,
    Caller,
    /// The request ran out of time, or could not be shown.
    Onit,
}

display_as_serialized!(Decider);

impl Task {
    /// The request that the task's attempt waits for.
    pub(super) fn approval(&self) -> Option<Approval> {
        let request = self.record.request()?;
        Some(Approval {
            id: request.id.clone(),
            task_id: self.id.clone(),
            tool: request.tool.clone(),
            request: request.text.clone(),
            expires_at: request.expires_at,
        })
    }

    pub(super) fn on_asked(&mut self, number: u64, tool: &str, request: &str, at: Timestamp) {
        // A worker asks for one thing at a time, so it has given up on any other.
        self.void_request();
        let Some(attempt) = &self.record.attempt else {
            return;
        };
        if !attempt.is_live() || self.policy.approver == Approver::None {
            let denial = Decision::new(false, "No one can be asked.");
            return self.tell_decision(number, denial);
        }
        let is_too_large = request.len() > MAX_REQUEST_BYTES;
        let since = at.clamp(attempt.started_at.min(self.now), self.now);
        let id = digest(&format!("{}/{number}", attempt.id)) >> 16;
        let pending = PendingRequest {
            id: format!("{id:012x}").into(),
            number,
            tool: sentence::tool_name(tool).unwrap_or_default(),
            text: make_visible(if is_too_large { "" } else { request }),
            expires_at: after(since, self.policy.approval_timeout),
        };
        self.note(Note::Asked {
            approval: pending.id.clone(),
            tool: pending.tool.clone(),
            request: pending.text.clone(),
        });
        self.edit_attempt(|it| it.await_approval(pending, since));
        // Its update would hide a question to the caller.
        self.abandon_summary();
        if is_too_large {
            self.decide(Decision::new(false, TOO_LARGE), Decider::Onit);
        }
    }

    pub(super) fn on_withdrawn(&mut self, number: u64) {
        if self.record.request().is_some_and(|it| it.number == number) {
            self.void_request();
        }
    }

    pub(super) fn on_decision(&mut self, ticket: Ticket, id: &ApprovalId, decision: Decision) {
        self.expire_request();
        let verdict = if self.record.request().is_none_or(|it| it.id != *id) {
            Disposition::Stale.because(Reason::RequestOver)
        } else if self.record.approvals.is_asking() && !self.policy.can_resume {
            Disposition::Stale.because(Reason::CallerAsked)
        } else {
            self.decide(decision, Decider::Operator);
            Disposition::Admitted.because(Reason::DecisionStored)
        };
        self.perform(Effect::Answer(ticket, Ok(verdict)));
    }

    pub(super) fn expire_request(&mut self) {
        let request = self.record.request();
        if request.is_some_and(|it| it.expires_at <= self.now) {
            let denial = Decision::new(false, "No one decided on the request in time.");
            self.decide(denial, Decider::Onit);
        }
    }

    pub(super) fn decide(&mut self, decision: Decision, by: Decider) {
        let Some(request) = self.close_request(match (by, decision.approved) {
            (Decider::Operator, true) => "The operator has approved the request.",
            (Decider::Operator, false) => "The operator has denied the request.",
            (Decider::Caller | Decider::Onit, _) => "The request has lapsed, and is denied.",
        }) else {
            return;
        };
        self.note(Note::Decided {
            approval: request.id,
            approved: decision.approved,
            by,
            reason: decision.reason.clone(),
        });
        self.tell_decision(request.number, decision);
    }

    /// A request is void once its attempt is no longer at work, or no longer waits for it.
    pub(super) fn void_request(&mut self) {
        if let Some(request) = self.close_request("The request is withdrawn.") {
            let approval = request.id;
            self.note(Note::Voided { approval });
        }
    }

    /// `news` is for a caller who was asked, and has not answered.
    fn close_request(&mut self, news: &str) -> Option<PendingRequest> {
        self.record.request()?;
        self.withdraw_question(news);
        let now = self.now;
        self.edit().attempt.as_mut()?.resume(now)
    }

    fn tell_decision(&mut self, number: u64, decision: Decision) {
        self.edit_attempt(|it| it.decided = Some((number, decision.clone())));
        self.instruct(Instruction::Decide(number, decision));
    }
}

/// Spells out whatever could hide or reorder text on an approver's screen.
fn make_visible(text: &str) -> String {
    let mut visible = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            '\n' | ' '..='~' => visible.push(character),
            _ => visible.extend(character.escape_debug()),
        }
    }
    visible
}
