//! One run of an agent's program, from its start until nothing of it is left.

use std::{collections::VecDeque, io, time::Duration};

use futures_util::StreamExt;
use onit_actors::model::{Decision, Report, ToolNote, TurnEnd, Warning};
use serde_json::Value;
use tokio::{
    io::AsyncWriteExt,
    net::unix::pipe,
    sync::mpsc,
    task::JoinHandle,
    time::{Instant, sleep_until, timeout},
};
use tokio_util::codec::FramedRead;

use super::{
    Launch,
    dialogue::{Dialogue, Interrupt, Step},
    lines::{Line, Lines},
    request::{Request, RequestId},
    watchdog::{Limits, Stall, Watchdog},
};
use crate::{
    base::json,
    process::{Exit, Tail, Tree, spawn, with_traffic},
};

/// An agent that leaves this many answers unread is not listening, and will stall.
const MAX_UNREAD: usize = 256;
/// Pipes close with their tree, unless one was handed to an outsider.
const TIME_TO_DRAIN: Duration = Duration::from_secs(1);
/// An agent that has answered may still be saving its conversation.
const TIME_TO_EXIT: Duration = Duration::from_secs(5);
/// A model streams many lines a second, and the task needs to hear of few.
const WORKING_TOLD_EVERY: Duration = Duration::from_secs(1);

pub struct Session {
    dialogue: Box<dyn Dialogue>,
    steps: VecDeque<Step>,
    /// `None` unless the operator keeps a log.
    notes: Option<VecDeque<ToolNote>>,
    watchdog: Watchdog,
    tree: Tree,
    input: Option<mpsc::Sender<Value>>,
    output: FramedRead<pipe::Receiver, Lines>,
    stderr: JoinHandle<Tail>,
    /// The watchdog sleeps while any of these waits.
    requests: Vec<RequestId>,
    has_exited: bool,
    pub used_tools: bool,
    working_told_at: Option<Instant>,
}

/// What an agent does that matters outside its session.
pub enum SessionEvent {
    Report(Report),
    Noted(ToolNote),
    Asked(RequestId, Request),
    Withdrew(RequestId),
    Steered,
    SentBack,
    Ended(TurnEnd),
    /// The program is gone, and did not say how its work ended.
    Exited,
    Stalled(Stall),
}

pub struct ExitReport {
    pub exit: Exit,
    /// The end of stderr, or nothing if it may quote a tool.
    pub stderr: String,
}

impl Session {
    pub async fn start(launch: Launch, limits: Limits) -> io::Result<Self> {
        let (tree, pipes) = spawn(launch.program).await?;
        let (input, unread) = mpsc::channel(MAX_UNREAD);
        tokio::spawn(feed(pipes.stdin, unread));
        let mut dialogue = launch.dialogue;
        Ok(Self {
            steps: dialogue.open().into(),
            notes: None,
            dialogue,
            watchdog: Watchdog::new(limits, Instant::now()),
            tree,
            input: Some(input),
            output: FramedRead::new(pipes.stdout, Lines::new()),
            stderr: tokio::spawn(async {
                let mut tail = Tail::default();
                tail.follow(pipes.stderr).await;
                tail
            }),
            requests: Vec::new(),
            has_exited: false,
            used_tools: false,
            working_told_at: None,
        })
    }

    /// From now on it also tells what tools are given, and how they end.
    pub fn take_notes(&mut self) {
        self.notes.get_or_insert_default();
    }

    /// Keeps the dialogue going until there is something to tell. Cancel safe.
    pub async fn next(&mut self) -> SessionEvent {
        loop {
            if let Some(note) = self.notes.as_mut().and_then(VecDeque::pop_front) {
                return SessionEvent::Noted(note);
            }
            let event = match self.steps.pop_front() {
                Some(step) => self.take(step),
                None => self.listen().await,
            };
            if let Some(event) = event {
                return event;
            }
        }
    }

    /// Says whether the agent could be told.
    pub fn decide(&mut self, request: &RequestId, decision: &Decision) -> bool {
        self.forget(request);
        let steps = self.dialogue.decide(request, decision);
        steps.map(|steps| self.steps.extend(steps)).is_some()
    }

    pub fn approval_timeout(&self) -> Option<Duration> {
        self.dialogue.approval_timeout()
    }

    pub fn steer(&mut self, prompt: &str) {
        self.steps.extend(self.dialogue.steer(prompt));
    }

    /// Interrupts an agent that would then report its cost, and says whether it did.
    pub fn interrupt(&mut self) -> bool {
        match self.dialogue.ask_for_usage() {
            Some(Interrupt::Signal) => self.tree.interrupt(),
            Some(Interrupt::Message(message)) => self.steps.push_back(Step::Say(message)),
            None => return false,
        }
        true
    }

    /// Lets an agent that has finished exit by itself.
    pub async fn wait_for_exit(&mut self) {
        self.input = None;
        let exited = timeout(TIME_TO_EXIT, self.tree.exited());
        let _ = with_traffic(exited, discard(&mut self.output)).await;
    }

    pub async fn end(mut self) -> ExitReport {
        self.input = None;
        let exit = with_traffic(self.tree.end(), discard(&mut self.output)).await;
        let may_quote_a_tool = self.dialogue.stderr_quotes_tools()
            && (self.used_tools || self.dialogue.may_have_hidden_a_tool());
        let stderr = match timeout(TIME_TO_DRAIN, &mut self.stderr).await {
            Ok(Ok(tail)) if !may_quote_a_tool => tail.text(),
            _ => String::new(),
        };
        self.stderr.abort();
        ExitReport { exit, stderr }
    }

    fn take(&mut self, step: Step) -> Option<SessionEvent> {
        let now = Instant::now();
        // onit's own writes do not show that the agent is making progress.
        if !matches!(step, Step::Say(_) | Step::CloseInput) {
            self.watchdog.progressed(now);
        }
        match step {
            Step::Progress => {}
            Step::Report(Report::Working) => {
                let is_due = |told_at| now - told_at >= WORKING_TOLD_EVERY;
                if self.working_told_at.is_none_or(is_due) {
                    self.working_told_at = Some(now);
                    return Some(SessionEvent::Report(Report::Working));
                }
            }
            Step::Report(report) => return Some(SessionEvent::Report(report)),
            Step::Say(message) => drop(self.input.as_ref()?.try_send(message)),
            Step::CloseInput => self.input = None,
            Step::ToolEnded { id } => self.watchdog.tool_ended(&id),
            Step::AllToolsEnded => self.watchdog.all_tools_ended(),
            Step::ToolStarted { id, name } => {
                self.used_tools = true;
                self.watchdog.tool_started(&id);
                return Some(SessionEvent::Report(Report::Tool(name)));
            }

            Step::Ask(id, request) => {
                self.used_tools = true;
                self.requests.push(id.clone());
                return Some(SessionEvent::Asked(id, request));
            }
            Step::Withdraw(id) => {
                self.forget(&id);
                return Some(SessionEvent::Withdrew(id));
            }
            Step::SentBack => return Some(SessionEvent::SentBack),
            Step::Steered => return Some(SessionEvent::Steered),
            Step::Ended(end) => return Some(SessionEvent::Ended(end)),
        }
        None
    }

    fn forget(&mut self, request: &RequestId) {
        self.requests.retain(|it| it != request);
        self.watchdog.start_over(Instant::now());
    }

    async fn listen(&mut self) -> Option<SessionEvent> {
        // Lines that are buffered already would otherwise keep onit's commands waiting.
        tokio::task::coop::consume_budget().await;
        if self.has_exited {
            let Ok(Some(Ok(line))) = timeout(TIME_TO_DRAIN, self.output.next()).await else {
                return Some(SessionEvent::Exited);
            };
            self.on_line(line);
            return None;
        }
        let (deadline, stall) = self.watchdog.deadline();
        tokio::select! {
            () = sleep_until(deadline), if self.requests.is_empty() => {
                let is_stalled = !self.watchdog.allow_for_lateness(Instant::now());
                return is_stalled.then_some(SessionEvent::Stalled(stall));
            }
            Some(Ok(line)) = self.output.next() => self.on_line(line),
            _ = self.tree.exited() => self.has_exited = true,
        }
        None
    }

    fn on_line(&mut self, line: Line) {
        let Line::Whole(line) = line else {
            return self
                .steps
                .push_back(Step::Report(Report::Warning(Warning::SkippedLine)));
        };
        let line = json::replace_lone_surrogates(&line);
        let steps = self.dialogue.on_line(&line);
        if let Some(notes) = &mut self.notes {
            notes.extend(with_names(
                self.dialogue.notes_in(&line).unwrap_or_default(),
                &steps,
            ));
        }
        self.steps.extend(steps);
    }
}

/// Each tool that these steps start gets a note, with its name.
fn with_names(mut notes: Vec<ToolNote>, steps: &[Step]) -> Vec<ToolNote> {
    for step in steps {
        if let Step::ToolStarted { id, name } = step {
            let tool = Some(name.clone());
            match notes.iter_mut().find(|note| note.id == *id) {
                Some(note) => note.tool = tool,
                None => notes.push(ToolNote {
                    tool,
                    ..ToolNote::about(id)
                }),
            }
        }
    }
    notes
}

async fn feed(mut stdin: pipe::Sender, mut messages: mpsc::Receiver<Value>) -> io::Result<()> {
    while let Some(message) = messages.recv().await {
        stdin.write_all(format!("{message}\n").as_bytes()).await?;
    }
    Ok(())
}

/// A program whose output no one reads would block on a full pipe and never exit.
async fn discard(output: &mut FramedRead<pipe::Receiver, Lines>) {
    let _ = tokio::io::copy(output.get_mut(), &mut tokio::io::sink()).await;
}
