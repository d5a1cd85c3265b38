//! What a task keeps of the requests for approval that it has put to its caller.

use serde::{Deserialize, Serialize};

use crate::model::{Message, MessageId, Part, Role, digest};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Approvals {
    /// The last one that the caller has not answered.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    question: Option<Question>,
    /// The caller's messages that answered one, and so are not for any turn.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    decisions: Vec<MessageId>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Question {
    /// It is about the request that waits.
    Open {
        /// Of its text, by which a history shows it.
        digest: u64,
        /// One before it went unanswered too, so the next `yes` may be meant for that.
        follows_another: bool,
    },
    /// Its request is over, and a late answer may still come.
    Lapsed,
}

impl Approvals {
    /// Whether the caller is being asked about the request that waits.
    pub fn is_asking(&self) -> bool {
        matches!(self.question, Some(Question::Open { .. }))
    }

    /// Whether the caller may answer a question at any time, if only one that has lapsed.
    pub fn awaits_answer(&self) -> bool {
        self.question.is_some()
    }

    /// Whether the next `yes` may be meant for an earlier question than the open one.
    pub fn is_ambiguous(&self) -> bool {
        matches!(
            self.question,
            Some(Question::Open {
                follows_another: true,
                ..
            })
        )
    }

    pub fn is_open_question(&self, message: &Message) -> bool {
        let said = message.parts.iter().find_map(Part::text_digest);
        message.role == Role::Worker
            && matches!(self.question, Some(Question::Open { digest, .. }) if said == Some(digest))
    }

    pub fn is_decision(&self, message: &MessageId) -> bool {
        self.decisions.contains(message)
    }

    pub fn ask(&mut self, text: &str) {
        self.question = Some(Question::Open {
            digest: digest(text),
            follows_another: self.awaits_answer(),
        });
    }

    pub fn lapse(&mut self) {
        self.question = Some(Question::Lapsed);
    }

    /// For an open question that was never shown.
    pub fn take_back(&mut self) {
        self.question = self.is_ambiguous().then_some(Question::Lapsed);
    }

    /// The caller has answered. `decision` is its message, unless that is work for a turn.
    pub fn close(&mut self, decision: Option<MessageId>) {
        self.question = None;
        self.decisions.extend(decision);
    }

    pub fn forget_decisions(&mut self, is_forgotten: impl Fn(&MessageId) -> bool) {
        self.decisions.retain(|message| !is_forgotten(message));
    }
}
