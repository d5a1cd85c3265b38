//! A turn of any agent. It is one run of the agent's program, unless the conversation must be
//! replaced or the agent cannot wait for a decision.

use std::{path::Path, sync::atomic::Ordering};

use anyhow::Context;
use onit_actors::model::{ConversationId, Decision, Failure, Outage, Report, TurnEnd, Warning};
use serde_json::{Value, json};

use super::{
    protocol::{AGENT_FOLDER, AgentJob, Event, FILES_FOLDER},
    run::{Run, RunReport, Start, Undecided},
    tally::Tally,
    turn::Turn,
};
use crate::{
    agents::{
        self, TurnSpec,
        request::{Request, denial},
        session::Session,
    },
    host::protocol::Call,
    sandbox::Mount,
};

struct AgentTurn<'a> {
    job: AgentJob,
    body: &'a str,
    scratch: &'a Path,
    turn: &'a Turn,
    mcp_url: String,
    tally: Tally,
}

pub async fn run(
    job: AgentJob,
    body: &str,
    scratch: &Path,
    turn: &Turn,
    routes_url: &str,
) -> anyhow::Result<TurnEnd> {
    let mut this = AgentTurn {
        job,
        body,
        scratch,
        turn,
        mcp_url: format!("{routes_url}/mcp"),
        tally: Tally::default(),
    };
    if let Some(known) = &this.job.resume {
        let carried = this.job.setup.carry_over(known.as_str(), &this.job.caller);
        carried.context("cannot copy the conversation's transcript")?;
    }
    if this.job.setup.has_stop_hook(&turn.directory) {
        turn.claim.hold_from_now_on();
    }
    let mut report = match this.job.resume.clone() {
        Some(known) => this.resume(known).await?,
        None => this.run_once(Start::First, &this.prompt(), None).await?,
    };
    while let Some(undecided) = report.undecided.take() {
        report = this.go_on(undecided, report.conversation).await?;
    }
    if report.has_answered && !turn.has_listed_tools.load(Ordering::Relaxed) {
        turn.job.outbox.report(Report::Warning(Warning::NoTools));
    }
    let last_message = if let TurnEnd::Answered(text) = &report.end {
        Some(text.as_str())
    } else {
        None
    };
    if let Some(named) = turn
        .claim
        .settle(last_message)
        .filter(|_| report.has_answered)
    {
        let text = named.outcome.text.clone();
        // If onit refuses it, the turn's end says the same.
        turn.job
            .stop
            .run_until_cancelled(turn.name_outcome(named))
            .await;
        return Ok(TurnEnd::Answered(text));
    }
    Ok(report.end)
}

impl<'a> AgentTurn<'a> {
    /// Starts once more, in a new conversation, if the old one may be what went wrong.
    async fn resume(&mut self, known: ConversationId) -> anyhow::Result<RunReport<'a>> {
        let start = Start::Resuming(known, self.job.totals);
        let resumed = self.run_once(start, &self.prompt(), None).await?;
        if !may_be_damaged(&resumed) {
            return Ok(resumed);
        }
        let was_refused = matches!(resumed.end, TurnEnd::Unavailable { .. });
        let suspected = Call::Suspected {
            was_refused,
            first_message: self.job.first_message.clone(),
        };
        let job = &self.turn.job;
        let answer = job
            .stop
            .run_until_cancelled(job.outbox.call(Event::Call(suspected), ""));
        let Some(Ok(Value::String(history))) = answer.await else {
            return Ok(resumed);
        };
        job.outbox.report(Report::Warning(Warning::StartedAfresh));
        self.job.history = history;
        let fresh = self
            .run_once(Start::Replacing, &self.prompt(), None)
            .await?;
        Ok(match was_refused && !fresh.reached_model {
            true => resumed,
            false => fresh,
        })
    }

    /// Tells a new run of the agent what was decided on a request of the last.
    async fn go_on(
        &mut self,
        Undecided { request, decision }: Undecided<'a>,
        conversation: Option<ConversationId>,
    ) -> anyhow::Result<RunReport<'a>> {
        let Some(decision) = self.turn.job.stop.run_until_cancelled(decision).await else {
            return Ok(RunReport::default());
        };
        let news = news_of(&request, &decision);
        let granted = decision.approved.then_some(request);
        if let Some(conversation) = conversation {
            let start = Start::Resuming(conversation, self.tally.conversation_totals());
            let resumed = self.run_once(start, &news, granted.clone()).await?;
            if resumed.conversation.is_some() || resumed.end == TurnEnd::Stopped {
                return Ok(resumed);
            }
        }
        let prompt = self.prompt() + &news;
        self.run_once(Start::First, &prompt, granted).await
    }

    async fn run_once(
        &mut self,
        start: Start,
        prompt: &str,
        granted: Option<Request>,
    ) -> anyhow::Result<RunReport<'a>> {
        let files = self.scratch.join(FILES_FOLDER);
        // A follow-up may bring the first file.
        let has_files = self.job.has_files || self.job.setup.steers;
        if has_files {
            std::fs::create_dir_all(&files)?;
        }
        let (mut setup, private) = (self.job.setup.clone(), self.scratch.join(AGENT_FOLDER));
        setup.program = setup.program.in_directory(self.turn.directory.clone());
        setup
            .sandbox
            .iter_mut()
            .for_each(|it| it.add(&files, Mount::Read));
        let confined = setup
            .confine(self.scratch, &private)?
            .for_commands(self.turn.job.on_refusal())
            .await?;
        let spec = TurnSpec {
            instructions: &self.job.instructions,
            prompt,
            resume: start.conversation(),

            directory: &self.turn.directory,
            git_folder: self.job.git_folder.as_deref(),
            scratch: &private,
            files: has_files.then_some(&files),
            mcp_url: &self.mcp_url,
            token: &self.turn.token,
        };
        let agent = agents::build(confined.setup.clone())?;
        let (launch, meter) = (agent.turn(&spec).await?, agent.meter());
        let mut session = Session::start(launch, self.job.limits).await?;
        if self.turn.logs {
            session.take_notes();
        }
        let report = Run::new(self.turn, start, (self.tally, meter), granted)
            .follow(session)
            .await;
        self.tally = report.tally;
        Ok(report)
    }

    fn prompt(&self) -> String {
        [&self.job.heading, &self.job.history, self.body].concat()
    }
}

fn may_be_damaged(run: &RunReport<'_>) -> bool {
    match &run.end {
        _ if run.used_tools => false,
        TurnEnd::Unavailable {
            cause, resets_at, ..
        } => *cause != Outage::Shortage && resets_at.is_none() && !run.reached_model,
        TurnEnd::Failed { failure, .. } => match failure {
            Failure::AgentError | Failure::Model(_) | Failure::Exited(_) => true,
            Failure::Stalled | Failure::NoAnswer => run.conversation.is_none(),
            _ => false,
        },
        TurnEnd::Answered(_)
        | TurnEnd::Refused(_)
        | TurnEnd::Stopped
        | TurnEnd::Lost
        | TurnEnd::Detached => false,
    }
}

fn news_of(request: &Request, decision: &Decision) -> String {
    let decided = match decision.approved {
        true => "It is approved. Make exactly that call again.".into(),
        false => denial(decision),
    };
    format!(
        "onit: you were paused at a call that needs approval, and it has not run: {}\n\
         onit: {decided} Go on with the task.\n",
        json!(request.text)
    )
}
