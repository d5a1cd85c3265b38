//! What an attempt reports to its task, and what it asks of it.

use super::{Availability, Effect, Note, RunId, Task, Ticket, sentence, state::slot::Run};
use crate::model::{MessageId, Rejection, Report, WorkerCall};

/// More than any agent has, and few enough that invented names cannot swell the record.
const TOOL_NAMES_KEPT: usize = 64;
/// An agent that is refused in a loop must not fill the journal.
const DIAGNOSTICS_KEPT: u32 = 50;

impl Task {
    pub(super) fn on_report(&mut self, id: RunId, number: Option<u64>, report: Report) {
        let is_new = |run: &&mut Run| run.id == id && number.is_none_or(|it| it > run.reported);
        let (Some(run), Some(attempt)) =
            (self.slot.run_mut().filter(is_new), self.record.attempt_id())
        else {
            return;
        };
        run.reported = number.unwrap_or(run.reported);
        let (number, agent) = (run.reported, &self.record.agent);
        match report {
            // Most turns are short, and store it with their outcome.
            Report::Started(folder) => self.edit_lazily().work.folder = Some(folder),
            Report::Attached => self.note(Note::Attached),
            Report::Preparing(step) => self.note_diagnostic(Note::Preparing {
                step: step.words(agent),
            }),
            Report::Conversation(id) => self.edit().work.conversation = Some(id),
            Report::Working => self.note_working(),
            Report::Tool(name) => self.on_tool(&name),
            Report::Denied(name) => self.note_diagnostic(Note::Denied {
                tool: sentence::tool_name(&name).unwrap_or_default(),
            }),
            Report::Blocked(host) => self.note_diagnostic(Note::Blocked {
                host: sentence::tool_name(&host).unwrap_or_default(),
            }),
            Report::Warning(warning) => self.note_diagnostic(Note::Warned {
                warning: warning.words(agent),
            }),
            Report::Usage(usage) => self.on_usage(attempt.clone(), usage),
            Report::Answered => run.has_answered = true,
            Report::Asked {
                tool,
                request,
                at,
                approved_by,
            } => self.on_asked(number, &tool, &request, at, approved_by),
            Report::Withdrew(number) => self.on_withdrawn(number),
            Report::Steered(message) => self.on_steered(&message),
            Report::LastOutput(text) => run.last_output = run.last_output.take().and(Some(text)),
        }
        // A report that has changed nothing may as well be applied again after a restart.
        if self.step.durability.is_some()
            && let Some(attempt) = &mut self.edit_lazily().attempt
        {
            attempt.reported = number;
        }
    }

    pub(super) fn on_call(&mut self, run: RunId, ticket: Ticket, call: WorkerCall) {
        // Even one that is rejected has come from the model.
        if matches!(call, WorkerCall::Outcome(_)) && self.slot.is_run(run) {
            self.note_working();
        }
        let answer = match (call, self.at_work(run)) {
            (WorkerCall::Flush, _) => Ok(Vec::new()),
            (_, Err(rejection)) => Err(rejection),
            (WorkerCall::Delegation(request), Ok(message)) => {
                self.on_delegation_request(&message, request)
            }
            (WorkerCall::Outcome(outcome), Ok(message)) => {
                self.forget_results(self.record.attempt.as_ref().map_or(0, |it| it.results_seen));
                self.conclude(&message, outcome);
                Ok(Vec::new())
            }
            (WorkerCall::CheckOut(checkout), Ok(_)) => {
                self.check_out(checkout);
                Ok(Vec::new())
            }
        };
        self.perform(Effect::AnswerWorker(ticket, answer));
    }

    /// The generation that an attempt works for, if it may still act.
    fn at_work(&self, id: RunId) -> Result<MessageId, Rejection> {
        let attempt = self.record.attempt.as_ref();
        match attempt.filter(|it| self.slot.is_run(id) && !it.is_stopping()) {
            Some(attempt) if attempt.has_outcome() => Err(Rejection::AlreadyDecided),
            Some(attempt) => Ok(attempt.message.clone()),
            None => Err(Rejection::AttemptOver),
        }
    }

    fn note_working(&mut self) {
        if let Some((run, attempt)) = self.slot.run_mut().zip(self.record.attempt.as_ref()) {
            let worked_for = self.now.duration_since(attempt.started_at);
            run.worked_for = worked_for.try_into().unwrap_or_default();
            self.blocker.set_outage(None);
            self.perform(Effect::Availability(Availability::Working));
        }
    }

    fn on_tool(&mut self, name: &str) {
        self.note_working();
        let Some((run, name)) = self.slot.run_mut().zip(sentence::tool_name(name)) else {
            return;
        };
        run.add_tool(&name);
        // One of onit's own may be the one that names the outcome.
        if !name.contains("onit") {
            run.has_answered = false;
            run.overdraft = run.overdraft.map(|(cause, _)| (cause, self.now));
        }
        let known = &self.record.work.tools;
        if known.len() < TOOL_NAMES_KEPT && !known.contains(&name) {
            // The live status shows the tool at once, and need not wait for a commit.
            self.edit_lazily().work.tools.insert(name);
        }
    }

    fn note_diagnostic(&mut self, note: Note) {
        let attempt = self.record.attempt.as_ref();
        if attempt.is_some_and(|it| it.diagnostics_logged < DIAGNOSTICS_KEPT) {
            self.edit_attempt(|it| it.diagnostics_logged += 1);
            self.note(note);
        }
    }
}
