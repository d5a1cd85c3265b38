//! A job's events: numbered, and kept until onit has journaled them.

use std::collections::{BTreeMap, HashMap};

use onit_actors::model::{Report, ToolNote, TurnEnd};
use parking_lot::Mutex;
use tokio::sync::{Notify, oneshot};
use tokio_util::bytes::Bytes;

use super::{
    connection::{Frame, Sender},
    protocol::{Answer, Event, FileEvent, FromHost, JobResult, Refusal},
};
use crate::host::protocol::Call;

/// Past this many, an agent's tools and denials go untold until onit has caught up.
const MAX_KEPT: usize = 4096;

const PIECE_BYTES: usize = 256 << 10;

#[derive(Default)]
pub struct Outbox {
    state: Mutex<State>,
    added: Notify,
}

#[derive(Default)]
struct State {
    kept: BTreeMap<u64, Kept>,
    callers: HashMap<u64, oneshot::Sender<Answer>>,
    last: u64,
    /// The number of the last usage, which the next one makes needless.
    usage: u64,
    is_closed: bool,
}

struct Kept {
    frame: Frame,
    is_result: bool,
    is_delegation: bool,
}

impl Outbox {
    /// Gives the report's number, or 0 if it is left out.
    pub fn report(&self, report: Report) -> u64 {
        self.add(Event::Report(report), Bytes::new(), None)
    }

    pub fn note(&self, note: ToolNote) {
        self.add(Event::Tool(note), Bytes::new(), None);
    }

    /// Adds a file's pieces and then the event, with nothing in between.
    pub fn send_file(&self, event: FileEvent, file: Vec<u8>) {
        let mut file = Bytes::from(file);
        while !file.is_empty() {
            self.add(
                Event::File(FileEvent::Piece),
                file.split_to(file.len().min(PIECE_BYTES)),
                None,
            );
        }
        self.add(Event::File(event), Bytes::new(), None);
    }

    /// Waits for onit's answer, through any absence.
    pub async fn call(&self, event: Event, payload: impl Into<Bytes>) -> Answer {
        let (caller, answer) = oneshot::channel();
        self.add(event, payload.into(), Some(caller));
        answer.await.unwrap_or(Err(Refusal::AttemptOver))
    }

    /// Adds the job's last event. Calls that wait are refused, though onit still gets them.
    pub fn close(&self, result: JobResult) {
        let mut state = self.state.lock();
        state.add(Event::Result(result), Bytes::new(), None);
        state.is_closed = true;
        state.callers.clear();
        self.added.notify_one();
    }

    pub fn answer(&self, number: u64, answer: Answer) {
        let mut state = self.state.lock();
        // Its answer means that it is journaled. Sent again, it could undo what came after it.
        if state.kept.get(&number).is_some_and(|it| it.is_delegation) {
            state.kept.remove(&number);
        }
        if let Some(caller) = state.callers.remove(&number) {
            // It may have hung up.
            let _ = caller.send(answer);
        }
    }

    /// Forgets the events up to this number, and says whether the job is over with that.
    pub fn acknowledge(&self, number: u64) -> bool {
        let mut state = self.state.lock();
        state.kept.retain(|kept, _| *kept > number);
        state.is_closed && number == state.last
    }

    pub fn last(&self) -> u64 {
        self.state.lock().last
    }

    /// Whether it holds anything that a rerun would not make up for.
    pub fn has_results(&self) -> bool {
        self.state.lock().kept.values().any(|it| it.is_result)
    }

    /// Sends every kept event, and each new one as it comes.
    pub async fn send_to(&self, onit: &Sender) -> ! {
        let mut sent = 0;
        loop {
            let next = self.state.lock().after(sent);
            match next {
                Some((number, frame)) => {
                    onit.send_frame(frame).await;
                    sent = number;
                }
                None => self.added.notified().await,
            }
        }
    }

    fn add(&self, event: Event, payload: Bytes, caller: Option<oneshot::Sender<Answer>>) -> u64 {
        let number = self.state.lock().add(event, payload, caller);
        self.added.notify_one();
        number
    }
}

impl State {
    fn add(
        &mut self,
        event: Event,
        payload: Bytes,
        caller: Option<oneshot::Sender<Answer>>,
    ) -> u64 {
        let is_call = caller.is_some();
        let is_minor = matches!(&event, Event::Tool(_))
            || matches!(&event, Event::Report(report) if report.is_minor());
        if self.is_closed || is_minor && !is_call && self.kept.len() >= MAX_KEPT {
            return 0;
        }
        self.last += 1;
        let number = self.last;
        if matches!(event, Event::Report(Report::Usage(_))) && !is_call {
            self.kept.remove(&self.usage);
            self.usage = number;
        }
        let is_result = match &event {
            Event::Report(report) => matches!(report, Report::Usage(_) | Report::Conversation(_)),
            Event::Call(call) => matches!(call, Call::Outcome(..)),
            Event::Tool(_) => false,
            Event::File(file) => matches!(file, FileEvent::Snapshot | FileEvent::Work(_)),
            Event::Result(result) => !matches!(result, JobResult::Ended(TurnEnd::Lost)),
        };
        let is_delegation = matches!(event, Event::Call(Call::Peers(_)));
        let message = FromHost::Event {
            number,
            is_call,
            event,
        };
        let frame = Frame::new(&message, payload);
        self.kept.insert(
            number,
            Kept {
                frame,
                is_result,
                is_delegation,
            },
        );
        self.callers.extend(caller.map(|it| (number, it)));
        number
    }

    fn after(&self, number: u64) -> Option<(u64, Frame)> {
        let (number, kept) = self.kept.range(number + 1..).next()?;
        Some((*number, kept.frame.clone()))
    }
}
