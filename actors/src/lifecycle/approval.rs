//! Approvals: a request is journaled and waits, and the first decision wins.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{
    AttemptNote, Effect, Instruction, Ruling, Task, Ticket, after, attempt::PendingRequest,
    sentence,
};
use crate::model::{ApprovalId, TaskId, digest};

/// As much as a person can be expected to read.
const MAX_REQUEST_BYTES: usize = 64 << 10;
pub(super) const MAX_REASON_CHARS: usize = 4000;
pub(super) const TOO_LARGE: &str = "The request is too large to be shown to an approver.";

/// Who decides what the permission level would deny.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Approver {
    /// No one is asked.
    #[default]
    None,
    Operator,
    /// The caller, or else the operator.
    Caller,
}

/// The answer to one request.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Decision {
    pub approved: bool,
    /// For the agent.
    pub reason: String,
}

impl Decision {
    /// A long reason is cut.
    pub fn new(approved: bool, reason: &str) -> Self {
        let reason = reason.trim().chars().take(MAX_REASON_CHARS).collect();
        Self { approved, reason }
    }
}

/// A request that waits, as its approver is shown it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Approval {
    pub id: ApprovalId,
    pub task_id: TaskId,
    pub tool: String,
    pub request: String,
    pub expires_at: Timestamp,
}

/// Who made a decision.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Decider {
    Operator,
    Caller,
    /// The request ran out of time, or could not be shown.
    Onit,
}

impl Task {
    /// The request that the task's attempt waits for.
    pub fn approval(&self) -> Option<Approval> {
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
        if !attempt.is_live() || self.turn_policy.approver == Approver::None {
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
            expires_at: after(since, self.turn_policy.approval_timeout),
        };
        self.note_attempt(AttemptNote::Asked {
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
            Ruling::Stale.because("the request is decided or void")
        } else if self.record.is_asking_caller() && !self.turn_policy.can_resume {
            Ruling::Stale.because("the caller has been asked, and only it can answer")
        } else {
            self.decide(decision, Decider::Operator);
            Ruling::Admitted.because("the decision is journaled")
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
        self.note_attempt(AttemptNote::Decided {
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
            self.note_attempt(AttemptNote::Voided { approval });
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
