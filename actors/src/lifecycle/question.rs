//! Putting a request for approval to the caller, whose next message is the decision.
//!
//! The question stops the task at its authority, but not the turn. The answer is admitted like any
//! message, and its generation takes the place of the one before.

use serde::{Deserialize, Serialize};

use super::{
    Approver, Decider, Decision, Kind, Record, Task,
    approval::{MAX_REASON_CHARS, TOO_LARGE},
    record::{Generation, Stage},
};
use crate::model::{ApprovalId, Intent, Message, Part, Role, TaskState, TaskView, digest};

const HOW_TO_ANSWER: &str = "Answer `approve` or `yes` to allow it. Anything else denies it, and is passed on as the reason.";
const ASKED_TWICE: &str = " An earlier request went unanswered, so a first `yes` counts for that, and you are asked again.";

/// The last question that the caller has not answered. Its request may be over by now.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Question {
    approval: ApprovalId,
    pub serial: u64,
    digest: u64,
    /// One before it went unanswered too, so the next `yes` may be meant for that.
    follows_another: bool,
}

impl Record {
    /// Whether the caller is being asked about the request that waits.
    pub(super) fn is_asking_caller(&self) -> bool {
        let both = self.question.as_ref().zip(self.request());
        both.is_some_and(|(question, request)| question.approval == request.id)
    }

    pub(super) fn is_question(&self, serial: u64) -> bool {
        self.question.as_ref().is_some_and(|it| it.serial == serial)
    }
}

impl Task {
    /// Whether the last [`Effect::Send`](super::Effect::Send) asks for approval, until it is answered.
    pub fn is_asking_for_approval(&self) -> bool {
        let serial = self.sends.serial_in_flight();
        serial.is_some_and(|serial| self.record.is_question(serial))
    }

    /// Whether the caller may answer such a question at any time. The task does not look for that by itself.
    pub fn awaits_answer(&self) -> bool {
        self.record.question.is_some()
    }

    /// It waits until nothing else is to be sent, since any later message would hide it.
    pub(super) fn ask_caller(&mut self) {
        let record = &self.record;
        let is_due = self.turn_policy.approver == Approver::Caller
            && !record.is_asking_caller()
            && record.outbox.is_empty()
            && !self.sends.is_busy();
        let generation = record.current().filter(|g| g.stage == Stage::Ready);
        let (true, Some(request), Some(generation)) = (is_due, record.request(), generation) else {
            return;
        };
        let follows_another = record.question.is_some();
        let warning = if follows_another { ASKED_TWICE } else { "" };
        // The request comes last, so that nothing in it can pass for onit's words.
        let text = format!(
            "Approval {} is needed. {HOW_TO_ANSWER}{warning}\nThe tool `{}` asks for this:\n\n{}",
            request.id, request.tool, request.text
        );
        let question = Question {
            approval: request.id.clone(),
            serial: record.written + 1,
            digest: digest(&text),
            follows_another,
        };
        let (message, kind) = (generation.message.clone(), Kind::Outcome(Intent::AskCaller));
        self.write(&message, kind, text, Vec::new());
        self.edit().question = Some(question);
    }

    /// Whether the task is stopped only because it shows a question, and not by its outcome.
    pub(super) fn is_stopped_by_question(&self, view: &TaskView) -> bool {
        let record = &self.record;
        let is_owed = |g: &Generation| match g.stage {
            Stage::Canceled if !self.turn_policy.can_resume => false,
            stage => stage.is_open() || record.outbox.iter().any(|m| m.answers == g.message),
        };
        view.state == TaskState::InputRequired
            && record.question.is_some()
            && record.current().is_some_and(is_owed)
    }

    /// Takes the caller's next message as the decision, if it was written in answer to the question.
    pub(super) fn hear_answer(&mut self, view: &TaskView) {
        self.expire_request();
        let Some((answer, may_be_late)) = self.find_answer(view) else {
            return;
        };
        let is_waiting = self.record.is_asking_caller();
        self.drop_question("it was answered");
        self.edit().question = None;
        let text = text_of(answer);
        let approves = ["approve", "yes"].contains(&text.trim().to_lowercase().as_str());
        if self.record.has_live_attempt() && (is_waiting || approves) {
            self.edit().decisions.push(answer.id.clone());
        }
        match (is_waiting, approves) {
            (true, true) if !may_be_late => self.decide(Decision::new(true, ""), Decider::Caller),
            (true, false) => self.decide(Decision::new(false, &text), Decider::Caller),
            _ => {}
        }
    }

    /// Tells a caller who was asked that the work goes on without its answer.
    pub(super) fn withdraw_question(&mut self, news: &str) {
        if !self.record.is_asking_caller() {
            return;
        }
        self.drop_question("the request is over");
        if let Some(message) = self.record.open_generation().map(|g| g.message.clone()) {
            self.write(&message, Kind::Update, news.into(), Vec::new());
        }
    }

    /// For a question that was never shown. It is asked again if its request still waits.
    pub(super) fn take_back_question(&mut self, reason: &'static str) {
        self.drop_question(reason);
        // One that follows another stays, as the sign that a late answer may still come.
        let question = self.edit().question.take();
        self.edit().question = question.filter(|it| it.follows_another).map(|it| Question {
            approval: ApprovalId::default(),
            ..it
        });
    }

    pub(super) fn on_question_refused(&mut self) {
        self.take_back_question("it was refused");
        self.decide(Decision::new(false, TOO_LARGE), Decider::Onit);
    }

    /// The caller's first new message after the question, and whether it may answer an earlier one.
    fn find_answer<'v>(&self, view: &'v TaskView) -> Option<(&'v Message, bool)> {
        let question = self.record.question.as_ref()?;
        let current = view.position_of(&self.record.current()?.message)?;
        let mut later = view.messages[current + 1..].iter();
        if self.record.is_asking_caller() {
            later.find(|message| question.is_in(message))?;
        }
        let answer = later.find(|message| message.role == Role::Caller)?;
        let counts =
            view.state.is_active() && !view.is_barred && !self.record.has_tombstone_for(answer);
        counts.then_some((answer, question.follows_another))
    }

    fn drop_question(&mut self, reason: &'static str) {
        let serial = self.record.question.as_ref().map(|it| it.serial);
        self.drop_messages(reason, |m| Some(m.serial) == serial);
    }
}

impl Question {
    fn is_in(&self, message: &Message) -> bool {
        message.role == Role::Worker
            && message.parts.iter().find_map(Part::text_digest) == Some(self.digest)
    }
}

fn text_of(message: &Message) -> String {
    let texts: Vec<_> = message.parts.iter().filter_map(Part::text_start).collect();
    texts.join("\n").chars().take(MAX_REASON_CHARS).collect()
}
