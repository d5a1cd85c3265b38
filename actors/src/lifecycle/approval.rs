//! Approvals: a request is journaled and waits, and the first decision wins.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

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
const MAX_TOOL_BYTES: usize = 1000;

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

/// A decision, and what is journaled with it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ruling {
    pub decision: Decision,
    /// The operator's.
    pub name: Option<String>,
    /// An approval also covers exactly that request for the rest of the conversation.
    pub remembers: bool,
}

impl From<Decision> for Ruling {
    fn from(decision: Decision) -> Self {
        Self {
            decision,
            name: None,
            remembers: false,
        }
    }
}

/// The same for two requests only if they are the same.
pub fn fingerprint(tool: &str, request: &str) -> String {
    hex::encode(Sha256::digest(
        serde_json::json!([tool, request]).to_string(),
    ))
}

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

    pub(super) fn on_asked(
        &mut self,
        number: u64,
        tool: &str,
        request: &str,
        at: Timestamp,
        approved_by: Option<String>,
    ) {
        // A worker asks for one thing at a time, so it has given up on any other.
        self.void_request();
        let Some(attempt) = &self.record.attempt else {
            return;
        };
        if !attempt.is_live() || self.policy.approver == Approver::None {
            let denial = Decision::new(false, "No one can be asked.");
            return self.tell_decision(number, denial);
        }
        let is_too_large = request.len() > MAX_REQUEST_BYTES || tool.len() > MAX_TOOL_BYTES;
        let since = at.clamp(attempt.started_at.min(self.now), self.now);
        let id = digest(&format!("{}/{number}", attempt.id)) >> 16;
        let pending = PendingRequest {
            id: format!("{id:012x}").into(),
            number,
            tool: sentence::whole_tool_name(&tool[..tool.floor_char_boundary(MAX_TOOL_BYTES)]),
            text: make_visible(if is_too_large { "" } else { request }),
            expires_at: after(since, self.policy.approval_timeout),
            fingerprint: Some(fingerprint(tool, request)),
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
        } else if approved_by.is_some() {
            let decision = Decision::new(true, "It was approved earlier in this conversation.");
            self.decide(
                Ruling {
                    name: approved_by,
                    ..decision.into()
                },
                Decider::Operator,
            );
        }
    }

    pub(super) fn on_withdrawn(&mut self, number: u64) {
        if self.record.request().is_some_and(|it| it.number == number) {
            self.void_request();
        }
    }

    pub(super) fn on_decision(&mut self, ticket: Ticket, id: &ApprovalId, ruling: Ruling) {
        self.expire_request();
        let verdict = if self.record.request().is_none_or(|it| it.id != *id) {
            Disposition::Stale.because(Reason::RequestOver)
        } else if self.record.approvals.is_asking() && !self.policy.can_resume {
            Disposition::Stale.because(Reason::CallerAsked)
        } else {
            self.decide(ruling, Decider::Operator);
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

    pub(super) fn decide(&mut self, ruling: impl Into<Ruling>, by: Decider) {
        let Ruling {
            decision,
            name,
            remembers,
        } = ruling.into();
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
            name,
            remembered: request
                .fingerprint
                .filter(|_| remembers && decision.approved),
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

/// Spells out whatever could hide or reorder text on an approver's screen, in brackets that a request cannot imitate.
fn make_visible(text: &str) -> String {
    let mut visible = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            '\n' | ' '..='~' => visible.push(character),
            '⟨' => visible += "⟨\\u{27e8}⟩",
            _ if character.escape_debug().len() == 1 => visible.push(character),
            _ => visible += &format!("⟨{}⟩", character.escape_debug()),
        }
    }
    visible
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_request_can_pass_for_another() {
        let shown = ["a\tb", "a\\tb", "a⟨\\t⟩b"].map(make_visible);
        assert_eq!(shown, ["a⟨\\t⟩b", "a\\tb", "a⟨\\u{27e8}⟩\\t⟩b"]);
    }
}
