//! Putting a request for approval to the caller, whose next message is the decision.
//!
//! The question stops the task at its authority, but not the turn. The answer is admitted like any
//! message, and its generation takes the place of the one before.

use super::{
    Approver, Decider, Task,
    approval::TOO_LARGE,
    deliver::REFUSED,
    state::{
        generation::{Generation, Stage},
        outbox::Outgoing,
    },
};
use crate::{
    content::Text,
    model::{Decision, Kind, MAX_REASON_CHARS, Message, Part, Role, TaskState, TaskView},
};

const HOW_TO_ANSWER: &str = "Answer `approve` or `yes` to allow it. Anything else denies it, and is passed on as the reason.";
const ASKED_TWICE: &str = " An earlier request went unanswered, so a first `yes` counts for that, and you are asked again.";

impl Task {
    /// It waits until nothing else is to be sent, since any later message would hide it.
    pub(super) fn ask_caller(&mut self) {
        let record = &self.record;
        let is_due = self.policy.approver == Approver::Caller
            && !record.approvals.is_asking()
            && record.outbox.is_empty()
            && !self.sends.is_busy();
        let generation = record.current().filter(|g| g.stage == Stage::Ready);
        let (true, Some(request), Some(generation)) = (is_due, record.request(), generation) else {
            return;
        };
        let warning = if record.approvals.awaits_answer() {
            ASKED_TWICE
        } else {
            ""
        };
        // The request comes last, so that nothing in it can pass for onit's words.
        let text = format!(
            "Approval {} is needed. {HOW_TO_ANSWER}{warning}\nThe tool `{}` asks for this:\n\n{}",
            request.id, request.tool, request.text
        );
        let message = generation.message.clone();
        self.edit().approvals.ask(&text);
        self.write(Outgoing::new(&message, Kind::ApprovalRequest, text));
    }

    /// Whether the task is stopped only because it shows a question, and not by its outcome.
    pub(super) fn is_stopped_by_question(&self, view: &TaskView) -> bool {
        let record = &self.record;
        let is_owed = |g: &Generation| match g.stage {
            Stage::Canceled if !self.policy.can_resume => false,
            stage => stage.is_open() || record.outbox.iter().any(|m| m.answers == g.message),
        };
        view.state == TaskState::InputRequired
            && record.approvals.awaits_answer()
            && record.current().is_some_and(is_owed)
    }

    /// Takes the caller's next message as the decision, if it was written in answer to the question.
    pub(super) fn hear_answer(&mut self, view: &TaskView) {
        self.expire_request();
        let Some(answer) = self.find_answer(view) else {
            return;
        };
        let (is_waiting, may_be_late) = (
            self.record.approvals.is_asking(),
            self.record.approvals.is_ambiguous(),
        );
        self.drop_question("it was answered");

        let text = text_of(answer);
        let approves = ["approve", "yes"].contains(&text.trim().to_lowercase().as_str());
        let is_decision = self.record.has_live_attempt() && (is_waiting || approves);
        self.edit()
            .approvals
            .close(is_decision.then(|| answer.id.clone()));
        match (is_waiting, approves) {
            (true, true) if !may_be_late => self.decide(Decision::new(true, ""), Decider::Caller),
            (true, false) => self.decide(Decision::new(false, &text), Decider::Caller),
            _ => {}
        }
    }

    /// Tells a caller who was asked that the work goes on without its answer.
    pub(super) fn withdraw_question(&mut self, news: &str) {
        if !self.record.approvals.is_asking() {
            return;
        }
        self.drop_question("the request is over");
        self.edit().approvals.lapse();
        if let Some(message) = self.record.open_generation().map(|g| g.message.clone()) {
            self.write(Outgoing::new(&message, Kind::Update, news.into()));
        }
    }

    /// For a question that was never shown. It is asked again if its request still waits.
    pub(super) fn take_back_question(&mut self, reason: &str) {
        self.drop_question(reason);
        self.edit().approvals.take_back();
    }

    pub(super) fn on_question_refused(&mut self) {
        self.take_back_question(REFUSED);
        self.decide(Decision::new(false, TOO_LARGE), Decider::Onit);
    }

    /// The caller's first new message after the question.
    fn find_answer<'v>(&self, view: &'v TaskView) -> Option<&'v Message> {
        let approvals = Some(&self.record.approvals).filter(|it| it.awaits_answer())?;
        let current = view.position_of(&self.record.current()?.message)?;
        let mut later = view.messages[current + 1..].iter();
        if approvals.is_asking() {
            later.find(|message| approvals.is_open_question(message))?;
        }
        let answer = later.find(|message| message.role == Role::Caller)?;
        let counts =
            view.state.is_active() && !view.is_barred && !self.record.has_tombstone_for(answer);
        counts.then_some(answer)
    }

    fn drop_question(&mut self, reason: &str) {
        self.drop_messages(reason, |m| m.kind == Kind::ApprovalRequest);
    }
}

fn text_of(message: &Message) -> String {
    let texts: Vec<_> = message
        .parts
        .iter()
        .filter_map(Part::text)
        .map(Text::start)
        .collect();
    texts.join("\n").chars().take(MAX_REASON_CHARS).collect()
}
