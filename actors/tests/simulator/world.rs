//! All that happens to onit: callers, webhooks, the clock, outages, signals and crashes.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use jiff::{SignedDuration, Timestamp};
use onit_actors::{lifecycle::*, model::*};

use crate::{
    Judged,
    approvers::Approvers,
    authority::{Authority, latest, request_shown},
    checkouts::Progress,
    dice::Dice,
    gateway::Process,
    host::Host,
    peer::Peer,
    referee::Referee,
    supervisor::Sabotage,
    usage::Totals,
};

const STEPS: usize = 340;
pub const USAGE_LIMIT: Duration = Duration::from_hours(2);
/// Past every backoff and a clock that was set back, and short of a turn's or a parked task's limit.
const MINUTES_TO_SETTLE: usize = 58;

pub struct World {
    pub dice: Dice,
    pub now: Timestamp,
    /// How wrong onit's clock is.
    skew: SignedDuration,
    pub policy: Policy,
    /// Past this many, tasks that only wait are suspended.
    pub max_actors: usize,
    /// Of each agent.
    pub slots: [usize; 2],
    pub is_paused: [bool; 2],
    /// Without it, one agent has every task, and nothing is charged.
    pub has_team: bool,
    pub has_checkouts: bool,
    pub has_checks: bool,
    pub deliveries: BTreeMap<TaskId, Progress>,
    pub onit: Process,
    pub hosts: Vec<Host>,
    pub approvers: Approvers,
    pub journal: BTreeMap<TaskId, Record>,
    pub totals: Totals,
    pub authority: Authority,
    pub calls_to_authority: usize,
    pub peer: Peer,
    pub referee: Referee,
    /// Each may arrive late, often, or never.
    webhooks: Vec<(TaskId, Webhook)>,
    tickets: u64,
    pub is_calm: bool,
    /// The model service never takes these, even once all is calm.
    pub always_refused: BTreeSet<TaskId>,
    pub sabotage: Option<Sabotage>,
    pub history: Option<Vec<String>>,
}

#[derive(Clone)]
enum Webhook {
    Message(Hint),
    Canceled(Cancellation),
    PeerStopped(TaskId),
}

impl World {
    pub fn new(seed: u64) -> Self {
        let mut dice = Dice(seed);
        let mut authority = Authority::default();
        authority.is_exact = dice.one_in(2);
        let policy = Policy {
            interval_seconds: dice.pick(&[0, 10, 60]),
            retry: Duration::from_secs(5),
            max_attempts: dice.pick(&[1, 2, 3]),
            rounds: dice.pick(&[0, 2]),
            check_timeout: Duration::from_secs(60),
            turn_timeout: Duration::from_hours(1),
            outage_limit: Duration::from_secs(dice.pick(&[30, 900])),
            delegation_timeout: Duration::from_hours(2),
            poll_interval: Duration::from_secs(60),
            max_hops: 4,
            usage_limit: USAGE_LIMIT,
            reattach: dice.one_in(2),
            approver: dice.pick(&[Approver::None, Approver::Operator, Approver::Caller]),
            approval_timeout: Duration::from_secs(dice.pick(&[20, 600])),
            follow_ups: dice.pick(&[FollowUps::Queue, FollowUps::Steer, FollowUps::Interrupt]),
            can_resume: authority.is_exact,
        };
        let (slots, max_actors) = ([dice.pick(&[1, 2]); 2], dice.pick(&[0, 2, usize::MAX]));
        let mut world = Self {
            now: Timestamp::UNIX_EPOCH + Duration::from_hours(24),
            skew: SignedDuration::ZERO,
            onit: Process::new(max_actors),
            is_paused: [false; 2],
            has_team: false,
            hosts: Vec::new(),
            approvers: Approvers::default(),
            journal: BTreeMap::new(),
            totals: Totals::default(),
            calls_to_authority: 0,
            peer: Peer::default(),
            referee: Referee::new(policy),
            webhooks: Vec::new(),
            tickets: 0,
            is_calm: false,
            always_refused: BTreeSet::new(),
            sabotage: None,
            history: None,
            has_checkouts: dice.one_in(2),
            has_checks: dice.one_in(2),
            deliveries: BTreeMap::new(),
            dice,
            policy,
            max_actors,
            slots,
            authority,
        };
        world.start_process();
        world
    }

    /// For a test that has changed the policy or the slots, and wants plain turns.
    pub fn apply_settings(&mut self) {
        (
            self.policy.reattach,
            self.policy.approver,
            self.policy.follow_ups,
        ) = Default::default();
        self.max_actors = usize::MAX;
        self.referee = Referee::new(self.policy);
        self.start_process();
    }

    pub fn with_history(self) -> Self {
        let history = Some(Vec::new());
        Self { history, ..self }
    }

    pub fn history(&self) -> &[String] {
        self.history.as_deref().unwrap_or_default()
    }

    pub fn log(&mut self, line: impl FnOnce() -> String) {
        let at = self.clock().strftime("%T");
        if let Some(history) = &mut self.history {
            history.push(format!("{at} {}", line()));
        }
    }

    pub fn clock(&self) -> Timestamp {
        self.now + self.skew
    }

    pub fn ticket(&mut self) -> Ticket {
        self.tickets += 1;
        Ticket(self.tickets)
    }

    pub fn is_unlucky(&mut self, one_in: usize) -> bool {
        !self.is_calm && self.dice.one_in(one_in)
    }

    pub fn suffer(&mut self) -> Judged {
        // Some histories give onit time to finish things, and some give it none.
        let calm = self.dice.pick(&[2, 4, 8]);
        self.create_task();
        if self.has_team {
            self.create_task();
        }
        for _ in 0..STEPS {
            self.now += Duration::from_millis(1);
            if self.dice.one_in(calm) || !self.advance()? {
                self.disturb()?;
            }
        }
        Ok(())
    }

    /// With no more faults and no more webhooks, every task must come to its end.
    pub fn settle(&mut self) -> Judged {
        self.log(|| "the faults stop".into());
        (self.is_calm, self.authority.is_down, self.peer.is_down) = (true, false, false);
        (0..self.hosts.len()).for_each(|host| self.reconnect(host));
        for _ in 0..MINUTES_TO_SETTLE {
            for task in 0..self.authority.tasks.len() {
                // Inkbox takes nothing more until its caller has answered.
                if !self.authority.is_exact && request_shown(&self.authority.tasks[task]).is_some()
                {
                    self.follow_up(task, "no");
                }
            }
            self.sweep();
            self.finish_all_work()?;
            let is_active = self.authority.tasks.iter().any(|it| it.state.is_active());
            if !is_active && self.onit.children.is_empty() && !self.onit.is_draining() {
                let now = self.clock();
                return self
                    .referee
                    .conclude(&mut self.onit, &self.authority, &self.peer, now);
            }
            if self.has_team {
                self.end_the_waiting()?;
            }
            self.pass(Duration::from_secs(60))?;
            // Only work that is waited for ends, so that whatever should be canceled must be.
            for delegated in self
                .peer
                .tasks
                .iter_mut()
                .filter(|it| it.view.state.is_active())
            {
                if self
                    .authority
                    .task(&delegated.owner)
                    .is_some_and(|it| it.state.is_active() || request_shown(it).is_some())
                {
                    delegated.stop(TaskState::Completed);
                }
            }
        }
        let left: Vec<_> = self
            .onit
            .actors
            .values()
            .map(|it| it.task.status())
            .collect();
        Err(format!("O4: it never settles: {left:#?}"))
    }

    pub fn finish_all_work(&mut self) -> Judged {
        for _ in 0..100_000 {
            if !self.advance()? {
                match self.at_work().first() {
                    Some(host) => self.answer(*host),
                    None => return Ok(()),
                }
            }
        }
        Err("it spins".into())
    }

    pub fn pass(&mut self, time: Duration) -> Judged {
        self.now += time;
        self.expire_leases();
        self.keep_time()
    }

    fn disturb(&mut self) -> Judged {
        if self.has_team && self.dice.one_in(16) {
            return self.let_the_operator_act();
        }
        let (tasks, most_tasks) = (
            self.authority.tasks.len(),
            if self.has_team { 6 } else { 4 },
        );
        let task = self.dice.below(tasks);
        match self.dice.below(125) {
            0..5 if tasks < most_tasks => self.create_task(),
            5..11 => self.follow_up(task, "more work"),
            11..13 => self.cancel(task),
            13..30 => self.deliver_webhook(),
            30..33 => self.forge_webhook(task),
            33..37 => self.sweep(),
            37..46 => self.let_the_peer_act(),
            46..64 => {
                let seconds = self.dice.pick(&[1, 2, 6, 10, 30, 61]);
                self.pass(Duration::from_secs(seconds))?;
            }
            64 => self.jump_the_clock()?,
            65 | 100 => self.restart("kill -9")?,
            66 => self.shut_down()?,
            73 => self.panic(&self.authority.tasks[task].id.clone()),
            67..70 => self.authority.is_down = self.dice.one_in(4),
            70..72 => self.peer.is_down = self.dice.one_in(3),
            72 if !self.authority.is_exact => {
                self.request(
                    &self.authority.tasks[task].id.clone(),
                    Request::OperatorCancel { discards: false },
                );
            }
            101..104 => self.disturb_a_host(),
            104..108 => self.let_the_operator_decide(),
            108..115 => self.let_a_caller_decide(),
            _ => self.let_a_worker_act(),
        }
        Ok(())
    }

    fn create_task(&mut self) {
        let (caller, context) = (self.dice.below(2), self.dice.below(2));
        let agent = usize::from(self.has_team && self.dice.one_in(3));
        let task = self.authority.create(agent, caller, context, self.now);
        if self.dice.one_in(12) {
            self.always_refused
                .insert(self.authority.tasks[task].id.clone());
        }
        self.announce(task);
    }

    /// No one knows whether Inkbox lets a message reopen a canceled task, so here it does.
    pub fn follow_up(&mut self, task: usize, text: &str) {
        let view = &self.authority.tasks[task];
        let state = view.state;
        self.approvers.by_caller.remove(&view.id);
        if !state.is_terminal() || state == TaskState::Canceled && !self.authority.is_exact {
            self.authority.hear(task, text, self.now);
            self.announce(task);
        }
    }

    fn announce(&mut self, task: usize) {
        let view = &self.authority.tasks[task];
        let (id, message) = (view.id.clone(), latest(view).clone());
        let context = view.context.clone();
        let text: String = view
            .messages
            .last()
            .into_iter()
            .flat_map(|it| it.texts())
            .collect();
        self.log(|| format!("{id} gets {message}, {text:?}"));
        let message = Some(message);
        self.send_webhook(id, Webhook::Message(Hint::Message { context, message }));
    }

    fn cancel(&mut self, task: usize) {
        let view = &mut self.authority.tasks[task];
        if view.state.is_terminal() {
            return;
        }
        // A genuine event may be ahead of what reads show, even for ever.
        if self.authority.is_exact || !self.dice.one_in(4) {
            view.state = TaskState::Canceled;
        }
        let cancellation = Cancellation {
            discards: false,
            context: view.context.clone(),
            message: self.dice.one_in(2).then(|| latest(view).clone()),
            at: self.now,
        };
        let id = view.id.clone();
        self.log(|| format!("{id} is canceled"));
        self.referee.excuse(&id);
        self.send_webhook(id, Webhook::Canceled(cancellation));
    }

    fn let_the_peer_act(&mut self) {
        let Some(index) = self.dice.among(self.peer.tasks.len()) else {
            return;
        };
        let delegated = &mut self.peer.tasks[index];
        if delegated.view.state.is_active() && !self.dice.one_in(5) {
            let states = [
                TaskState::Completed,
                TaskState::InputRequired,
                TaskState::Failed,
            ];
            delegated.stop(self.dice.pick(&states));
        }
        let (owner, task) = (delegated.owner.clone(), delegated.view.task.clone());
        self.send_webhook(owner, Webhook::PeerStopped(task.unwrap_or_default()));
    }

    fn send_webhook(&mut self, task: TaskId, webhook: Webhook) {
        self.webhooks.push((task.clone(), webhook.clone()));
        if !self.dice.one_in(3) {
            self.receive(&task, webhook);
        }
    }

    fn deliver_webhook(&mut self) {
        if let Some(index) = self.dice.among(self.webhooks.len()) {
            let (task, webhook) = self.webhooks[index].clone();
            self.receive(&task, webhook);
        }
    }

    fn forge_webhook(&mut self, task: usize) {
        let view = &self.authority.tasks[task];
        let last = view.messages.last().map(|message| message.id.clone());
        let (task, context, message) = match self.dice.below(4) {
            0 => ("invented".into(), view.context.clone(), last),
            1 => (view.id.clone(), "invented".into(), last),
            2 => (
                view.id.clone(),
                view.context.clone(),
                Some("invented".into()),
            ),
            // It may be one of onit's own replies.
            _ => (view.id.clone(), view.context.clone(), last),
        };
        self.receive(&task, Webhook::Message(Hint::Message { context, message }));
    }

    fn receive(&mut self, task: &TaskId, webhook: Webhook) {
        self.request(
            task,
            match webhook {
                Webhook::Message(hint) => Request::Hint(hint),
                Webhook::Canceled(cancellation) => Request::Cancel(cancellation),
                Webhook::PeerStopped(theirs) => Request::PeerHint(theirs),
            },
        );
    }

    /// The machine sleeps for hours, or its clock is set forwards or back.
    fn jump_the_clock(&mut self) -> Judged {
        self.log(|| "the clock jumps".into());
        if self.dice.one_in(2) {
            return self.pass(Duration::from_hours(3));
        }
        self.referee.budgets.forget_lapsed_refusals(self.clock());
        self.skew = SignedDuration::from_secs(self.dice.pick(&[-600, -20, 20, 600]));
        self.keep_time()
    }
}
