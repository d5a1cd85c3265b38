//! One task, with its authority, scheduler, worker, summarizer and journal.

mod effects;

use std::collections::{HashMap, VecDeque};

use super::*;
use crate::{
    model::{Caller, DelegationRequest, DelegationStatus, Intent, Message, Part, TaskView},
    supervisor::Scheduler,
};

pub fn policy() -> Policy {
    Policy {
        interval_seconds: 60,
        retry: Duration::from_secs(5),
        max_attempts: 3,
        turn_timeout: Duration::from_secs(7200),
        outage_limit: Duration::from_secs(900),
        delegation_timeout: Duration::from_secs(3600),
        poll_interval: Duration::from_secs(10),
        max_hops: 2,
        ..Policy::default()
    }
}

/// What goes wrong with one send.
#[derive(Clone, Copy, Debug)]
pub enum Fault {
    /// It does not arrive.
    Fail,
    /// It does not arrive, and the authority asks for a wait of this many seconds.
    RetryAfter(u64),
    /// It arrives, and the response does not.
    LoseResponse,
    Refuse,
    /// It stays in flight until [`World::release_send`].
    Hold,
}

pub struct World {
    pub task: Task,
    pub policy: Policy,
    stored: String,
    now: Timestamp,
    events: VecDeque<Event>,
    tickets: u64,
    verdicts: HashMap<Ticket, Result<Verdict, Unavailable>>,
    worker_answer: Option<Result<Vec<DelegationStatus>, Rejection>>,

    pub view: TaskView,
    /// What reads give instead of `view`.
    pub reads_give: Option<Result<Option<TaskView>, PortError>>,
    pub hold_reads: bool,
    held_read: Option<Event>,
    pub faults: VecDeque<Fault>,
    held_send: Option<Reply>,
    /// The second at which each send began.
    pub sends: Vec<i64>,

    scheduler: Scheduler,
    slots: usize,
    pub has_slot: bool,
    pub entry: Option<QueueEntry>,
    pub turns: Vec<Turn>,
    pub run: Option<RunId>,
    pub ignores_stop: bool,
    /// Of a wrap-up, while it is under way.
    pub step: Option<Action>,

    /// `None` makes the summarizer hang.
    pub summary: Option<&'static str>,
    pub summary_requests: Vec<SummaryRequest>,

    pub peer: Peer,
    pub charges: Vec<Charge>,
    pub notes: Vec<Note>,
    pub measures: Vec<Measure>,
}

impl World {
    /// The authority has task `t` with the message `m1`, and onit has not heard of it.
    pub fn new() -> Self {
        Self::with(policy())
    }

    pub fn with(policy: Policy) -> Self {
        let caller = Caller {
            handle: "ada".into(),
            ..Caller::default()
        };
        let view = TaskView {
            id: "t".into(),
            context: "c".into(),
            state: TaskState::Submitted,
            caller,
            ..TaskView::default()
        };
        let mut world = Self {
            task: Task::new("t".into(), Record::default(), policy),
            policy,
            stored: serde_json::to_string(&Record::default()).unwrap(),
            now: Timestamp::UNIX_EPOCH,
            events: VecDeque::new(),
            tickets: 0,
            verdicts: HashMap::new(),
            worker_answer: None,
            view,
            reads_give: None,
            hold_reads: false,
            held_read: None,
            faults: VecDeque::new(),
            held_send: None,
            sends: Vec::new(),
            scheduler: Scheduler::new(1, &policy),
            slots: 1,
            has_slot: false,
            entry: None,
            turns: Vec::new(),
            run: None,
            ignores_stop: false,
            step: None,
            summary: Some("Counting words."),
            summary_requests: Vec::new(),
            peer: Peer::default(),
            charges: Vec::new(),
            notes: Vec::new(),
            measures: Vec::new(),
        };
        world.caller_says("m1");
        world
    }

    /// The receipt is confirmed, and the first turn runs.
    pub fn running() -> Self {
        Self::new().admitted()
    }

    pub fn queued() -> Self {
        let mut world = Self::new();
        world.free_slot(false);
        world.admitted()
    }

    pub fn admitted(mut self) -> Self {
        assert_eq!(self.webhook("m1"), Some(Ok(Disposition::Admitted)));
        self
    }

    /// The caller is the approver, with 20 seconds to decide, and the authority is like Inkbox.
    pub fn asking_the_caller(mut self) -> Self {
        self.policy.approver = Approver::Caller;
        self.policy.approval_timeout = Duration::from_secs(20);
        self.task.policy = self.policy;
        self
    }

    pub fn ask_for_approval(&mut self, number: u64, request: &str) {
        let report = Report::Asked {
            tool: "shell".into(),
            request: request.into(),
            at: self.now,
            approved_by: None,
        };
        self.report(number, report);
    }

    pub fn report(&mut self, number: u64, report: Report) {
        self.tell(Event::Report(self.run.unwrap(), Some(number), report));
    }

    pub fn failing(mut self, faults: impl IntoIterator<Item = Fault>) -> Self {
        self.faults.extend(faults);
        self
    }

    /// Adds a message whose text is its id. No webhook is sent.
    pub fn caller_says(&mut self, id: &str) {
        self.append(Role::Caller, id);
        self.view.state = TaskState::Working;
    }

    pub fn append(&mut self, role: Role, text: &str) {
        let parts = vec![Part::from_text(text)];
        self.view.messages.push(Message {
            metadata: None,
            id: text.into(),
            role,
            parts,
            created_at: self.now,
        });
    }

    pub fn follow_up(&mut self, id: &str) {
        self.caller_says(id);
        assert_eq!(self.webhook(id), Some(Ok(Disposition::Admitted)));
    }

    /// The disposition, or `None` while the sender is kept waiting.
    pub fn webhook(&mut self, message: &str) -> Option<Result<Disposition, Unavailable>> {
        self.hint(Hint::Message {
            context: "c".into(),
            message: Some(message.into()),
        })
    }

    pub fn hint(&mut self, hint: Hint) -> Option<Result<Disposition, Unavailable>> {
        self.ask(|ticket| Event::Request(ticket, Request::Hint(hint)))
    }

    /// Sends a cancellation that names no message, stamped with this second.
    pub fn cancel_as_of(&mut self, second: i64) -> Option<Result<Disposition, Unavailable>> {
        let at = Timestamp::from_second(second).unwrap();
        self.ask(|ticket| {
            Event::Request(
                ticket,
                Request::Cancel(Cancellation {
                    discards: false,
                    context: "c".into(),
                    message: None,
                    at,
                }),
            )
        })
    }

    pub fn cancel(&mut self) -> Option<Result<Disposition, Unavailable>> {
        self.cancel_as_of(self.now.as_second())
    }

    pub fn ask(
        &mut self,
        event: impl FnOnce(Ticket) -> Event,
    ) -> Option<Result<Disposition, Unavailable>> {
        self.tickets += 1;
        self.tell(event(Ticket(self.tickets)));
        self.last_disposition()
    }

    pub fn last_disposition(&self) -> Option<Result<Disposition, Unavailable>> {
        Some(
            self.verdicts
                .get(&Ticket(self.tickets))?
                .map(|verdict| verdict.disposition),
        )
    }

    pub fn name_outcome(&mut self, intent: Intent, text: &str) -> Result<(), Rejection> {
        self.name_outcome_from(self.run.unwrap(), Outcome::new(intent, text))
    }

    pub fn name_outcome_from(&mut self, run: RunId, outcome: Outcome) -> Result<(), Rejection> {
        self.tell(Event::Call(run, Ticket(0), WorkerCall::Outcome(outcome)));
        self.worker_answer.take().unwrap().map(drop)
    }

    pub fn ask_about_peers(
        &mut self,
        request: DelegationRequest,
    ) -> Result<Vec<DelegationStatus>, Rejection> {
        self.tell(Event::Call(
            self.run.unwrap(),
            Ticket(0),
            WorkerCall::Delegation(request),
        ));
        self.worker_answer.take().unwrap()
    }

    pub fn use_tool(&mut self, name: &str) {
        self.tell(Event::Report(
            self.run.unwrap(),
            None,
            Report::Tool(name.into()),
        ));
    }

    pub fn answer(&mut self, text: &str) {
        self.end_turn(TurnEnd::Answered(text.into()));
    }

    pub fn fail(&mut self, failure: Failure) {
        self.end_turn(TurnEnd::Failed {
            failure,
            detail: "stderr".into(),
        });
    }

    pub fn check_out(&mut self) {
        self.tell(Event::Call(
            self.run.unwrap(),
            Ticket(0),
            WorkerCall::CheckOut(Checkout::default()),
        ));
    }

    pub fn finish_step(&mut self, result: Result<Done, WorkError>) {
        self.step.take().expect("a step");
        self.tell(Event::WrappedUp(Some(result)));
    }

    pub fn end_turn(&mut self, end: TurnEnd) {
        let run = self.run.take().expect("no turn is running");
        self.tell(Event::TurnEnded(run, end));
    }

    pub fn free_slot(&mut self, is_free: bool) {
        self.slots = is_free.into();
        self.scheduler.set_limits(self.slots, &self.policy);
        self.grant();
        self.tell(Event::Wake);
    }

    pub fn authority_is_down(&mut self, is_down: bool) {
        self.reads_give = is_down.then(|| Err(PortError::new("down")));
    }

    pub fn release_send(&mut self) {
        if let Some(reply) = self.held_send.take() {
            let delivery = self.accept(&reply);
            self.tell(Event::Sent(delivery));
        }
    }

    /// Hands over the held read, with what it saw when it started.
    pub fn release_read(&mut self) {
        self.hold_reads = false;
        if let Some(read) = self.held_read.take() {
            self.tell(read);
        }
    }

    /// Lets time pass, stopping at each of the task's deadlines.
    pub fn wait(&mut self, seconds: u64) {
        let end = self.now + Duration::from_secs(seconds);
        while let Some(deadline) = self.next_deadline().filter(|at| *at <= end) {
            assert!(deadline > self.now, "a deadline in the past would spin");
            self.now = deadline;
            self.grant();
            self.tell(Event::Wake);
        }
        self.now = end;
    }

    fn next_deadline(&self) -> Option<Timestamp> {
        let deadlines = [
            self.task.next_deadline(),
            self.scheduler.next_deadline(self.now),
        ];
        deadlines.into_iter().flatten().min()
    }

    pub fn restart(&mut self) {
        self.restart_after(0);
    }

    /// Kills onit. Only the stored record is left when it starts again.
    pub fn restart_after(&mut self, seconds: u64) {
        self.step = None;
        self.now += Duration::from_secs(seconds);
        self.task = Task::new(
            "t".into(),
            serde_json::from_str(&self.stored).unwrap(),
            self.policy,
        );
        (self.run, self.entry, self.held_read, self.held_send) = (None, None, None, None);
        (self.has_slot, self.tickets) = (false, 0);
        self.verdicts.clear();
        self.scheduler = Scheduler::new(self.slots, &self.policy);
        self.tell(Event::Wake);
    }

    /// All that onit has said to the caller.
    pub fn said(&self) -> Vec<&str> {
        let replies = self.view.messages.iter().filter(|m| m.role == Role::Worker);
        replies.flat_map(Message::texts).collect()
    }

    pub fn last_said(&self) -> &str {
        self.said().last().unwrap()
    }

    /// The messages that each turn was given, as in `["m1", "m1 m2"]`.
    pub fn prompts(&self) -> Vec<String> {
        let prompt = |turn: &Turn| {
            turn.messages
                .iter()
                .flat_map(Message::texts)
                .collect::<Vec<_>>()
                .join(" ")
        };
        self.turns.iter().map(prompt).collect()
    }

    #[track_caller]
    pub fn assert_ended(&self, state: TaskState) {
        assert_eq!(self.view.state, state);
        assert!(self.task.is_at_rest(), "{:#?}", self.task);
        assert!(!self.has_slot && self.entry.is_none() && self.run.is_none());
    }

    /// Handles an event, and all that follows from it at this instant.
    pub fn tell(&mut self, event: Event) {
        self.events.push_back(event);
        for _ in 0..200 {
            let Some(event) = self.events.pop_front() else {
                return;
            };
            let step = self.task.apply(event, self.now);
            self.take(step);
        }
        panic!("the task spins: {:#?}", self.task);
    }
}
