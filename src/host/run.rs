//! One run of an agent's program: passes on what it does, and what onit has for it.

use std::{collections::VecDeque, future, time::Duration};

use futures_util::{FutureExt, future::LocalBoxFuture};
use onit_actors::model::{
    ConversationId, Decision, Failure, MAX_ANSWER_BYTES, MessageId, Report, TurnEnd, Usage,
};
use tokio::time::{Instant, sleep_until, timeout};

use super::{
    job::FollowUp,
    protocol::ConversationTotals,
    tally::Tally,
    turn::{Turn, end_of},
};
use crate::agents::{
    Meter,
    request::{Request, RequestId},
    session::{ExitReport, Session, SessionEvent},
};

/// For an interrupted agent to say what it has spent. Claude Code takes a tenth of it.
const TIME_TO_REPORT: Duration = Duration::from_secs(2);
const METER_INTERVAL: Duration = Duration::from_secs(1);

pub enum Start {
    First,
    Resuming(ConversationId, ConversationTotals),
    /// The old conversation is given up only once the model has answered in the new one.
    Replacing,
}

/// How a run went.
#[derive(Default)]
pub struct RunReport<'a> {
    pub end: TurnEnd,
    /// `None` if the agent opened none.
    pub conversation: Option<ConversationId>,
    pub reached_model: bool,
    pub used_tools: bool,
    pub has_answered: bool,
    pub tally: Tally,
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
    /// With when it is next read.
    meter: Option<(Meter, Instant)>,
    /// An earlier run's request that was approved, and is granted once if it is made again.
    granted: Option<Request>,
    /// With the time at which the agent would stop waiting. Only the first is with onit.
    requests: VecDeque<(RequestId, Option<Instant>, Undecided<'a>)>,
    steering: Option<MessageId>,
    told_conversation: Option<ConversationId>,

    report: RunReport<'a>,
}

enum Input {
    Agent(SessionEvent),
    Decided(Decision),
    ApprovalTimedOut,
    FollowUp(FollowUp),
    MeterDue,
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
    pub fn new(
        turn: &'a Turn,
        start: Start,
        (tally, meter): (Tally, Option<Meter>),
        granted: Option<Request>,
    ) -> Self {
        let tally = tally.next_run(if let Start::Resuming(_, totals) = start {
            Some(totals)
        } else {
            None
        });
        Self {
            turn,
            start,
            meter: meter.map(|it| (it, Instant::now())),
            granted,
            requests: VecDeque::new(),
            steering: None,
            told_conversation: None,

            report: RunReport {
                tally,
                ..RunReport::default()
            },
        }
    }

    /// Returns when nothing of the run is left.
    pub async fn follow(mut self, mut session: Session) -> RunReport<'a> {
        let last_event = self.converse(&mut session).await;
        self.requests.clear();
        self.report.has_answered =
            matches!(last_event, Some(SessionEvent::Ended(TurnEnd::Answered(_))));
        if self.report.has_answered {
            self.report.reached_model = true;
            self.tell_conversation();
            self.turn.job.outbox.report(Report::Answered);
            if self.report.tally.note_answer() {
                self.tell_usage();
            }
        }
        if matches!(last_event, None | Some(SessionEvent::Stalled(_))) && session.interrupt() {
            let _ = timeout(TIME_TO_REPORT, self.hear_out(&mut session)).await;
        }
        // A follow-up that came too late would start work that no one waits for.
        if self.report.has_answered && self.steering.is_none() {
            let stop = &self.turn.job.stop;
            stop.run_until_cancelled(session.wait_for_exit()).await;
        }
        self.report.used_tools = session.used_tools;
        let exit = session.end().await;
        self.read_meter();
        match last_event {
            Some(event) => self.report.end = self.end(event, exit),
            None if exit.stderr.is_empty() => {}
            None => *self.turn.last_output.lock() = format!("stderr: {}", exit.stderr),
        }
        self.report
    }

    /// Gives the event that ends the agent's work, or `None` if it is to be stopped.
    async fn converse(&mut self, session: &mut Session) -> Option<SessionEvent> {
        loop {
            match self.next(session).await {
                Input::Agent(SessionEvent::Report(report)) => self.pass_on(report),
                Input::Agent(SessionEvent::Noted(note)) => self.turn.log(note),
                Input::Agent(SessionEvent::Asked(id, request)) => {
                    self.on_asked(session, id, request)
                }
                Input::Agent(SessionEvent::Withdrew(id)) => {
                    self.requests.retain(|(asked, ..)| *asked != id)
                }
                Input::Agent(SessionEvent::SentBack) => self.turn.claim.note_further_work(),
                Input::Agent(SessionEvent::Steered) => {
                    self.turn.claim.note_further_work();
                    if let Some(taken) = self.steering.take() {
                        self.pass_on(Report::Steered(taken));
                    }
                }
                Input::Agent(
                    last @ (SessionEvent::Ended(_)
                    | SessionEvent::Exited
                    | SessionEvent::Stalled(_)),
                ) => return Some(last),
                Input::Decided(decision) => {
                    let (id, _, mut asked) = self.requests.pop_front()?;
                    if !session.decide(&id, &decision) {
                        asked.decision = future::ready(decision).boxed_local();
                        self.report.undecided = Some(asked);
                        return None;
                    }
                }
                Input::ApprovalTimedOut => {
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
                Input::MeterDue => self.read_meter(),
                Input::Stop => return None,
            }
        }
    }

    async fn next(&mut self, session: &mut Session) -> Input {
        let (job, is_open) = (&self.turn.job, self.report.conversation.is_some());
        let meter_due = self.meter.as_ref().map(|(_, due)| *due);
        let follow_up = async { job.follow_ups.lock().await.recv().await };
        let request = async {
            let Some((_, deadline, asked)) = self.requests.front_mut() else {
                return future::pending().await;
            };
            tokio::select! {
                biased;
                () = sleep_until(deadline.unwrap_or_else(Instant::now)), if deadline.is_some() => {
                    Input::ApprovalTimedOut
                }
                decision = &mut asked.decision => Input::Decided(decision),
            }
        };
        tokio::select! {
            biased;
            () = job.stop.cancelled() => Input::Stop,
            input = request => input,
            Some(follow_up) = follow_up, if is_open => Input::FollowUp(follow_up),
            () = sleep_until(meter_due.unwrap_or_else(Instant::now)), if meter_due.is_some() => Input::MeterDue,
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
        let deadline = session.approval_timeout().map(|it| Instant::now() + it);
        self.requests
            .push_back((id, deadline, Undecided { request, decision }));
    }

    /// Reads on after an interrupt, for the usage alone.
    async fn hear_out(&mut self, session: &mut Session) {
        loop {
            match session.next().await {
                SessionEvent::Report(Report::Usage(usage)) => self.count(usage),
                SessionEvent::Ended(_) | SessionEvent::Exited | SessionEvent::Stalled(_) => return,
                SessionEvent::Report(_)
                | SessionEvent::Noted(_)
                | SessionEvent::Asked(..)
                | SessionEvent::Withdrew(_)
                | SessionEvent::Steered
                | SessionEvent::SentBack => {}
            }
        }
    }

    fn pass_on(&mut self, report: Report) {
        self.report.reached_model |= matches!(report, Report::Tool(_) | Report::Working);
        if let Report::Conversation(id) = report {
            self.report.conversation = Some(id);
            return self.tell_conversation();
        }
        self.tell_conversation();
        match report {
            Report::Usage(usage) => self.count(usage),
            Report::Blocked(host) => self.turn.job.report_blocked(host),
            report => drop(self.turn.job.outbox.report(report)),
        }
    }

    /// An id that is too long is kept back. The turn goes on, and the next one starts afresh.
    fn tell_conversation(&mut self) {
        let may_tell = self.report.reached_model || !matches!(self.start, Start::Replacing);
        if may_tell && self.told_conversation != self.report.conversation {
            self.told_conversation.clone_from(&self.report.conversation);
            let report = self.told_conversation.clone().map(Report::Conversation);
            if let Some(report) = report.filter(Report::is_within_limits) {
                self.turn.job.outbox.report(report);
            }
        }
    }

    fn count(&mut self, told: Usage) {
        let metered = self.meter.as_ref().and_then(|(meter, _)| meter.read());
        if self.report.tally.count(metered.unwrap_or(told)) {
            self.tell_usage();
        }
    }

    fn read_meter(&mut self) {
        if let Some((meter, due)) = &mut self.meter {
            *due = Instant::now() + METER_INTERVAL;
            if meter.read().is_some_and(|it| self.report.tally.count(it)) {
                self.tell_usage();
            }
        }
    }

    fn tell_usage(&self) {
        self.turn
            .job
            .outbox
            .report(Report::Usage(self.report.tally.total()));
    }

    fn end(&self, last_event: SessionEvent, ExitReport { exit, stderr }: ExitReport) -> TurnEnd {
        let mut end = match last_event {
            SessionEvent::Ended(TurnEnd::Answered(text)) => judge_answer(&text),
            SessionEvent::Ended(end) => end,
            SessionEvent::Stalled(stall) => {
                TurnEnd::failed(Failure::Stalled, stall.describe(&self.turn.agent))
            }
            _ => end_of(&exit, exit.to_string()),
        };
        if let TurnEnd::Failed { detail, .. } = &mut end
            && !stderr.is_empty()
        {
            detail.extend(["; stderr: ", &stderr]);
        }
        end
    }
}

fn judge_answer(text: &str) -> TurnEnd {
    match text.trim() {
        "" => TurnEnd::failed(Failure::NoAnswer, "the agent's last message was empty"),
        _ if text.len() > MAX_ANSWER_BYTES => {
            TurnEnd::failed(Failure::TooMuchOutput, "the answer is over 8 MiB")
        }
        text => TurnEnd::Answered(text.into()),
    }
}
