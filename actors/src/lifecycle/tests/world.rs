//! One task, with its authority, scheduler, worker, summarizer and journal.

use std::collections::{HashMap, VecDeque};

use super::*;
use crate::{
    model::{Caller, Errand, Intent, Message, Part, Standing, TaskView},
    ports::{Delivery, Reply, SummaryRequest, Turn},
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
    turn_policy: TurnPolicy,
    stored: String,
    now: Timestamp,
    events: VecDeque<Input>,
    tickets: u64,
    verdicts: HashMap<Ticket, Result<Verdict, Unavailable>>,
    worker_answer: Option<Result<Vec<Standing>, Rejection>>,

    pub view: TaskView,
    /// What reads give instead of `view`.
    pub reads_give: Option<Result<Option<TaskView>, AuthorityError>>,
    pub hold_reads: bool,
    held_read: Option<Event>,
    pub faults: VecDeque<Fault>,
    held_send: Option<Reply>,
    /// The second at which each send began.
    pub sends: Vec<i64>,

    scheduler: Scheduler,
    slots: usize,
    pub has_slot: bool,
    pub place: Option<Place>,
    pub turns: Vec<Turn>,
    pub run: Option<RunId>,
    pub ignores_stop: bool,

    /// `None` makes the summarizer hang.
    pub summary: Option<&'static str>,
    pub summary_requests: Vec<SummaryRequest>,

    pub peer: Peer,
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
            turn_policy: TurnPolicy::default(),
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
            scheduler: Scheduler::with_limits(1, &policy, Duration::ZERO),
            slots: 1,
            has_slot: false,
            place: None,
            turns: Vec::new(),
            run: None,
            ignores_stop: false,
            summary: Some("Counting words."),
            summary_requests: Vec::new(),
            peer: Peer::default(),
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
        assert_eq!(self.webhook("m1"), Some(Ok(Ruling::Admitted)));
        self
    }

    /// The caller is the approver, with 20 seconds to decide, and the authority is like Inkbox.
    pub fn asking_the_caller(mut self) -> Self {
        self.turn_policy.approver = Approver::Caller;
        self.turn_policy.approval_timeout = Duration::from_secs(20);
        self.task.turn_policy = self.turn_policy;
        self
    }

    pub fn ask_for_approval(&mut self, number: u64, request: &str) {
        let report = Report::Asked {
            number,
            tool: "shell".into(),
            request: request.into(),
            at: self.now,
        };
        self.report(number, report);
    }

    pub fn report(&mut self, number: u64, report: Report) {
        self.apply(Input::Reported(self.run.unwrap(), number, report));
    }

    /// [`tell`](Self::tell), for an input that is no [`Event`]. Gives what it has charged.
    pub fn apply(&mut self, input: Input) -> Option<Charge> {
        let transition = self.task.apply(input, self.now);
        let charge = transition.charge.clone();
        self.take(transition);
        self.tell(Event::Wake);
        charge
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
            id: text.into(),
            role,
            parts,
            created_at: self.now,
        });
    }

    pub fn follow_up(&mut self, id: &str) {
        self.caller_says(id);
        assert_eq!(self.webhook(id), Some(Ok(Ruling::Admitted)));
    }

    /// The ruling, or `None` while the sender is kept waiting.
    pub fn webhook(&mut self, message: &str) -> Option<Result<Ruling, Unavailable>> {
        self.hint(Hint::Message {
            context: "c".into(),
            message: Some(message.into()),
        })
    }

    pub fn hint(&mut self, hint: Hint) -> Option<Result<Ruling, Unavailable>> {
        self.ask(|ticket| Event::Hint(ticket, hint))
    }

    /// Sends a cancellation that names no message, stamped with this second.
    pub fn cancel_as_of(&mut self, second: i64) -> Option<Result<Ruling, Unavailable>> {
        let at = Timestamp::from_second(second).unwrap();
        self.ask(|ticket| {
            Event::Cancel(
                ticket,
                Cancellation {
                    context: "c".into(),
                    message: None,
                    at,
                },
            )
        })
    }

    pub fn cancel(&mut self) -> Option<Result<Ruling, Unavailable>> {
        self.cancel_as_of(self.now.as_second())
    }

    pub fn ask(
        &mut self,
        event: impl FnOnce(Ticket) -> Event,
    ) -> Option<Result<Ruling, Unavailable>> {
        self.tickets += 1;
        self.tell(event(Ticket(self.tickets)));
        self.last_ruling()
    }

    pub fn last_ruling(&self) -> Option<Result<Ruling, Unavailable>> {
        Some(
            self.verdicts
                .get(&Ticket(self.tickets))?
                .map(|verdict| verdict.result),
        )
    }

    pub fn name_outcome(&mut self, intent: Intent, text: &str) -> Result<(), Rejection> {
        self.name_outcome_from(self.run.unwrap(), Outcome::new(intent, text))
    }

    pub fn name_outcome_from(&mut self, run: RunId, outcome: Outcome) -> Result<(), Rejection> {
        self.tell(Event::OutcomeNamed(run, Ticket(0), outcome));
        self.worker_answer.take().unwrap().map(drop)
    }

    pub fn run_errand(&mut self, errand: Errand) -> Result<Vec<Standing>, Rejection> {
        self.tell(Event::Errand(self.run.unwrap(), Ticket(0), errand));
        self.worker_answer.take().unwrap()
    }

    pub fn use_tool(&mut self, name: &str) {
        self.tell(Event::ToolUsed(self.run.unwrap(), name.into()));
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

    pub fn end_turn(&mut self, end: TurnEnd) {
        let run = self.run.take().expect("no turn is running");
        self.tell(Event::TurnEnded(run, end));
    }

    pub fn free_slot(&mut self, is_free: bool) {
        self.slots = is_free.into();
        self.scheduler
            .set_limits(self.slots, &self.policy, Duration::ZERO);
        self.grant();
        self.tell(Event::Wake);
    }

    pub fn authority_is_down(&mut self, is_down: bool) {
        self.reads_give = is_down.then(|| Err(AuthorityError::new("down")));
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
        self.now += Duration::from_secs(seconds);
        self.task = Task::new(
            "t".into(),
            serde_json::from_str(&self.stored).unwrap(),
            self.policy,
        )
        .with_turn_policy(self.turn_policy);
        (self.run, self.place, self.held_read, self.held_send) = (None, None, None, None);
        (self.has_slot, self.tickets) = (false, 0);
        self.verdicts.clear();
        self.scheduler = Scheduler::with_limits(self.slots, &self.policy, Duration::ZERO);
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
        assert!(!self.has_slot && self.place.is_none() && self.run.is_none());
    }

    /// Handles an event, and all that follows from it at this instant.
    pub fn tell(&mut self, event: Event) {
        self.events.push_back(event.into());
        for _ in 0..200 {
            let Some(event) = self.events.pop_front() else {
                return;
            };
            let transition = self.task.apply(event, self.now);
            self.take(transition);
        }
        panic!("the task spins: {:#?}", self.task);
    }

    fn take(
        &mut self,
        Transition {
            step, availability, ..
        }: Transition,
    ) {
        if let Some(availability) = availability {
            let told = self.scheduler.report(&"t".into(), availability, self.now);
            self.events
                .extend(told.into_iter().map(|(_, notice)| Input::Outage(notice)));
        }
        let record = serde_json::to_string(self.task.record()).unwrap();
        if step.changed {
            self.stored = record;
        } else {
            // A tool's name alone may wait for the next commit.
            let mut stored: Record = serde_json::from_str(&self.stored).unwrap();
            stored.work.tools = self.task.record().work.tools.clone();
            assert_eq!(&stored, self.task.record(), "a change went unstored");
        }
        for effect in step.effects {
            self.perform(effect);
        }
    }

    fn perform(&mut self, effect: Effect) {
        match effect {
            Effect::Read(id) => {
                let result = self
                    .reads_give
                    .clone()
                    .unwrap_or_else(|| Ok(Some(self.view.clone())));
                match self.hold_reads {
                    true => self.held_read = Some(Event::Read(id, result)),
                    false => self.events.push_back(Event::Read(id, result).into()),
                }
            }
            Effect::Send(reply) => self.send(reply),
            Effect::Claim(claim) => {
                self.has_slot &= !claim.release;
                self.place.clone_from(&claim.place);
                let outlook = self.scheduler.claim(&"t".into(), claim, self.now);
                if self.place.as_ref().is_some_and(|place| !place.ready) {
                    self.events.push_back(Event::Placed(outlook).into());
                }
                self.grant();
            }
            Effect::StartTurn(run, turn) => {
                assert!(self.has_slot, "a turn without a slot");
                assert!(self.run.replace(run).is_none(), "two turns at once");
                self.turns.push(*turn);
            }
            Effect::StopTurn => {
                let stopped = self.run.take_if(|_| !self.ignores_stop);
                self.events
                    .extend(stopped.map(|run| Event::TurnEnded(run, TurnEnd::Stopped).into()));
            }
            Effect::Summarize { elapsed, request } => {
                self.summary_requests.push(request);
                self.events.extend(self.summary.map(|text| {
                    Event::Summarized {
                        elapsed,
                        sentence: Some(text.into()),
                    }
                    .into()
                }));
            }
            Effect::AbandonSummary => {}
            Effect::CallPeer(id, _, call) => {
                let answer = self
                    .peer
                    .take(call)
                    .map(|answer| Event::PeerAnswered(id, answer).into());
                self.events.extend(answer);
            }
            Effect::ReportOutage(_) => panic!("only `Task::handle` gives it"),
            Effect::Answer(ticket, verdict) => {
                assert!(self.verdicts.insert(ticket, verdict).is_none())
            }
            Effect::AnswerWorker(_, answer) => self.worker_answer = Some(answer),
        }
    }

    fn grant(&mut self) {
        if self.scheduler.grant(self.now).is_some() {
            (self.has_slot, self.place) = (true, None);
            self.events.push_back(Event::Granted.into());
        }
    }

    fn send(&mut self, reply: Reply) {
        assert!(self.held_send.is_none(), "two sends in flight");
        self.sends.push(self.now.as_second());
        let unknown = |wait: Option<u64>| {
            Delivery::Unknown(AuthorityError {
                cause: "no response".into(),
                retry_after: wait.map(Duration::from_secs),
            })
        };
        let delivery = match self.faults.pop_front() {
            None => self.accept(&reply),
            Some(Fault::Fail) => unknown(None),
            Some(Fault::RetryAfter(seconds)) => unknown(Some(seconds)),
            Some(Fault::LoseResponse) => {
                self.accept(&reply);
                unknown(None)
            }
            Some(Fault::Refuse) => Delivery::Refused("too large".into()),
            Some(Fault::Hold) => {
                self.held_send = Some(reply);
                return;
            }
        };
        self.events.push_back(Event::Sent(delivery).into());
    }

    fn accept(&mut self, reply: &Reply) -> Delivery {
        if !self.view.state.is_active() {
            return Delivery::Stopped;
        }
        if reply.intent.is_some() && self.view.latest_caller_message().unwrap().id != reply.answers
        {
            return Delivery::Superseded;
        }
        self.append(Role::Worker, &reply.text);
        self.view.state = reply.intent.map_or(TaskState::Working, Into::into);
        Delivery::Delivered
    }
}
