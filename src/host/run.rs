//! One run of an agent's program: passes on what it does, and what onit has for it.

use std::{collections::VecDeque, future, time::Duration};

use futures_util::{FutureExt, future::LocalBoxFuture};
use jiff::Timestamp;
use onit_actors::{
    lifecycle::{Decision, Spending, Usage},
    model::{ConversationId, MessageId},
    ports::{Failure, ModelError, Observation},
};
use tokio::time::{Instant, sleep_until, timeout};

use super::{
    job::FollowUp,
    protocol::{End, Event, MAX_CONVERSATION_ID_BYTES, Warning},
    turn::{Turn, end_of},
};
use crate::{
    agents::{
        dialogue::Ending,
        request::{Request, RequestId},
        session::{ExitReport, Session, SessionEvent},
    },
    base::MAX_ANSWER_BYTES,
};

/// For an interrupted agent to say what it has spent. Claude Code takes a fifth of it.
const TIME_TO_REPORT: Duration = Duration::from_secs(1);

pub enum Start {
    First,
    /// With what the conversation has cost so far.
    Resuming(ConversationId, f64),
    /// The old conversation is given up only once the model has answered in the new one.
    Replacing,
}

/// How a run went.
#[derive(Default)]
pub struct RunReport<'a> {
    pub end: End,
    /// `None` if the agent opened none.
    pub conversation: Option<ConversationId>,
    pub reached_model: bool,
    pub used_tools: bool,
    pub has_answered: bool,
    /// By this run and those before it.
    pub spent: Spending,
    /// The run was ended at this request, whose decision another run must be told.
    pub undecided: Option<Undecided<'a>>,
}

pub struct Undecided<'a> {
    pub request: Request,
    pub decision: LocalBoxFuture<'a, Decision>,
}

pub struct Run<'a> {
    turn: &'a Turn,
    start: Start,
    spent_before: Spending,
    /// An earlier run's request that was approved, and is granted once if it is made again.
    granted: Option<Request>,
    /// With the time at which the agent would stop waiting. Only the first is with onit.
    requests: VecDeque<(RequestId, Option<Instant>, Undecided<'a>)>,
    steering: Option<MessageId>,
    told_conversation: Option<ConversationId>,
    resets_at: Option<Timestamp>,
    model_error: Option<ModelError>,
    report: RunReport<'a>,
}

enum Input {
    Agent(SessionEvent),
    Decided(Decision),
    OutOfPatience,
    FollowUp(FollowUp),
    Stop,
}

impl Start {
    pub fn conversation(&self) -> Option<&str> {
        match self {
            Self::Resuming(id, _) => Some(id.as_str()),
            Self::First | Self::Replacing => None,
        }
    }
}

impl<'a> Run<'a> {
    pub fn new(turn: &'a Turn, start: Start, spent: Spending, granted: Option<Request>) -> Self {
        Self {
            turn,
            start,
            spent_before: spent,
            granted,
            requests: VecDeque::new(),
            steering: None,
            told_conversation: None,
            resets_at: None,
            model_error: None,
            report: RunReport {
                spent,
                ..RunReport::default()
            },
        }
    }

    /// Returns when nothing of the run is left.
    pub async fn follow(mut self, mut session: Session) -> RunReport<'a> {
        let last_event = self.converse(&mut session).await;
        self.requests.clear();
        self.report.has_answered =
            matches!(last_event, Some(SessionEvent::Ended(Ending::Answered(_))));
        if last_event.is_none() && session.interrupt() {
            let _ = timeout(TIME_TO_REPORT, self.hear_out(&mut session)).await;
        }
        // A follow-up that came too late would start work that no one waits for.
        if self.report.has_answered && self.steering.is_none() {
            let stop = &self.turn.job.stop;
            stop.run_until_cancelled(session.wait_for_exit()).await;
        }
        self.report.used_tools = session.used_tools;
        let exit = session.end().await;
        if let Some(event) = last_event {
            self.report.end = self.end(event, exit);
        }
        self.report
    }

    /// Gives the event that ends the agent's work, or `None` if it is to be stopped.
    async fn converse(&mut self, session: &mut Session) -> Option<SessionEvent> {
        loop {
            match self.next(session).await {
                Input::Agent(SessionEvent::Asked(id, request)) => {
                    self.on_asked(session, id, request);
                }
                Input::Agent(event) => {
                    if let Some(last) = self.pass_on(event) {
                        return Some(last);
                    }
                }
                Input::Decided(decision) => {
                    let (id, _, mut asked) = self.requests.pop_front()?;
                    if !session.decide(&id, &decision) {
                        asked.decision = future::ready(decision).boxed_local();
                        self.report.undecided = Some(asked);
                        return None;
                    }
                }
                Input::OutOfPatience => {
                    self.report.undecided = self.requests.pop_front().map(|(.., asked)| asked);
                    return None;
                }
                Input::FollowUp(FollowUp { id, prompt }) => {
                    // One that is never confirmed gets a turn of its own.
                    if self.turn.has_outcome.try_lock().is_ok_and(|it| !*it) {
                        self.steering = Some(id);
                        session.steer(&prompt);
                    }
                }
                Input::Stop => return None,
            }
        }
    }

    async fn next(&mut self, session: &mut Session) -> Input {
        let (job, is_open) = (&self.turn.job, self.report.conversation.is_some());
        let follow_up = async { job.follow_ups.lock().await.recv().await };
        let request = async {
            let Some((_, patience, asked)) = self.requests.front_mut() else {
                return future::pending().await;
            };
            tokio::select! {
                biased;
                () = sleep_until(patience.unwrap_or_else(Instant::now)), if patience.is_some() => {
                    Input::OutOfPatience
                }
                decision = &mut asked.decision => Input::Decided(decision),
            }
        };
        tokio::select! {
            biased;
            () = job.stop.cancelled() => Input::Stop,
            input = request => input,
            Some(follow_up) = follow_up, if is_open => Input::FollowUp(follow_up),
            event = session.next() => Input::Agent(event),
        }
    }

    fn on_asked(&mut self, session: &mut Session, id: RequestId, request: Request) {
        if self.granted.take_if(|it| *it == request).is_some() {
            session.decide(&id, &Decision::new(true, ""));
            return;
        }
        let (job, Request { tool, text }) = (&self.turn.job, request.clone());
        let decision = job.approvals.ask(&job.outbox, tool, text).boxed_local();
        let patience = session.patience().map(|it| Instant::now() + it);
        self.requests
            .push_back((id, patience, Undecided { request, decision }));
    }

    /// Reads on after an interrupt, for the usage alone.
    async fn hear_out(&mut self, session: &mut Session) {
        loop {
            match session.next().await {
                SessionEvent::Usage(usage) => self.count(usage),
                SessionEvent::Ended(_) | SessionEvent::Exited | SessionEvent::Stalled(_) => return,
                _ => {}
            }
        }
    }

    /// Gives back an event that ends the agent's work.
    fn pass_on(&mut self, event: SessionEvent) -> Option<SessionEvent> {
        if matches!(
            event,
            SessionEvent::Tool(_)
                | SessionEvent::Observed(Observation::Working)
                | SessionEvent::Ended(Ending::Answered(_))
        ) {
            self.report.reached_model = true;
            (self.resets_at, self.model_error) = (None, None);
        }
        if let SessionEvent::Conversation(id) = &event {
            self.report.conversation = Some(id.as_str().into());
        }
        self.tell_conversation();
        match event {
            SessionEvent::Tool(name) => self.tell(Event::Tool(name)),
            SessionEvent::Denied(name) => self.tell(Event::Denied(name)),
            SessionEvent::SkippedLine => self.tell(Event::Warning(Warning::SkippedLine)),
            SessionEvent::Usage(usage) => self.count(usage),
            SessionEvent::Observed(Observation::LimitResetsAt(at)) => self.resets_at = Some(at),
            SessionEvent::Observed(Observation::ModelError(it)) => self.model_error = Some(it),
            SessionEvent::Observed(_) => self.tell(Event::Working),
            SessionEvent::Withdrew(id) => self.requests.retain(|(asked, ..)| *asked != id),
            SessionEvent::Steered => {
                let taken = self.steering.take()?;
                self.tell(Event::Steered(taken));
            }
            SessionEvent::Conversation(_) | SessionEvent::Asked(..) => {}
            SessionEvent::Ended(_) | SessionEvent::Exited | SessionEvent::Stalled(_) => {
                return Some(event);
            }
        }
        None
    }

    /// Without the id, the next turn starts afresh and is told the history. So this one goes on.
    fn tell_conversation(&mut self) {
        let may_tell = self.report.reached_model || !matches!(self.start, Start::Replacing);
        if let Some(id) = &self.report.conversation
            && may_tell
            && id.as_str().len() <= MAX_CONVERSATION_ID_BYTES
            && self.told_conversation.as_ref() != Some(id)
        {
            self.tell(Event::Conversation(id.clone()));
            self.told_conversation = Some(id.clone());
        }
    }

    fn count(&mut self, usage: Usage) {
        let (before, spent) = (self.spent_before, &mut self.report.spent);
        spent.input_tokens = before.input_tokens.saturating_add(usage.input_tokens);
        spent.output_tokens = before.output_tokens.saturating_add(usage.output_tokens);
        if let Some(total) = usage.conversation_cost_usd {
            // A total that has fallen has been counted afresh.
            let share = match self.start {
                Start::Resuming(_, earlier) if earlier <= total => total - earlier,
                _ => total,
            };
            spent.cost_usd = Some(before.cost_usd.unwrap_or_default() + share);
            spent.conversation_cost_usd = Some(total);
        }
        self.tell(Event::Usage(self.report.spent));
    }

    fn tell(&self, event: Event) {
        self.turn.job.outbox.tell(event);
    }

    fn end(&self, last_event: SessionEvent, report: ExitReport) -> End {
        let with_stderr = |cause: &str| match report.stderr.as_str() {
            "" => cause.into(),
            stderr => format!("{cause}; stderr: {stderr}"),
        };
        let failed = |failure, cause: &str| End::Failed {
            failure,
            detail: with_stderr(cause),
            model_error: self.model_error,
        };
        let ending = match (last_event, report.explanation) {
            (SessionEvent::Ended(ending), _) | (SessionEvent::Exited, Some(ending)) => ending,
            (SessionEvent::Stalled(stall), _) => {
                return failed(Failure::Stalled, &stall.to_string());
            }
            _ => return end_of(&report.exit, with_stderr(&report.exit.to_string())),
        };
        match ending {
            Ending::Answered(text) if text.trim().is_empty() => {
                failed(Failure::NoAnswer, "the agent's last message was empty")
            }
            Ending::Answered(text) if text.len() > MAX_ANSWER_BYTES => {
                failed(Failure::TooMuchOutput, "the answer is over 8 MiB")
            }
            Ending::Answered(text) => End::Answered(text.trim().into()),
            Ending::Failed(cause) => failed(Failure::AgentError, &cause),
            Ending::Unavailable(cause, detail) => End::Unavailable {
                cause,
                detail,
                resets_at: self.resets_at,
            },
            Ending::ConversationLost => {
                failed(Failure::AgentError, "the agent has no such conversation")
            }
        }
    }
}
