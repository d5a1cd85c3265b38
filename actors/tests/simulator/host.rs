//! A model host, with the runner that stays in touch with it. It can outlive onit, vanish, or be cut off.

use std::{collections::BTreeSet, time::Duration};

use jiff::Timestamp;
use onit_actors::{lifecycle::*, model::*};

use crate::{Judged, usage::Amounts, world::World};

const LEASE: Duration = Duration::from_secs(90);

pub struct Host {
    pub id: AttemptId,
    pub turn: Turn,
    pub started_at: Timestamp,
    /// The run of this onit that follows it.
    run: Option<RunId>,
    /// It acknowledges nothing, so that each new onit gets every event again.
    events: Vec<HostEvent>,
    /// How many of them this onit has had.
    sent: usize,
    /// Those that have not reached it yet.
    instructions: Vec<Instruction>,
    /// Since when it has not heard from onit.
    silent_since: Option<Timestamp>,
    is_cut_off: bool,
    pub must_stop: bool,
    /// The number and text of the request that its worker waits for.
    pub request: Option<(u64, String)>,
    /// Follow-ups that its worker has been handed, and has not taken.
    pub offered: Vec<MessageId>,
    /// The caller's messages that its worker has.
    pub taken: BTreeSet<MessageId>,
    /// What its worker last reported.
    pub used: Amounts,
}

#[derive(Clone)]
pub enum HostEvent {
    Report(Report),

    Outcome(Outcome),
    Delegation(DelegationRequest),
    Ended(TurnEnd),
}

impl Host {
    pub fn new(id: AttemptId, run: RunId, turn: Turn, started_at: Timestamp) -> Self {
        Self {
            id,
            started_at,
            run: Some(run),
            events: Vec::new(),
            sent: 0,
            instructions: Vec::new(),
            silent_since: None,
            is_cut_off: false,
            must_stop: false,
            request: None,
            offered: Vec::new(),
            taken: turn.messages.iter().map(|it| it.id.clone()).collect(),
            used: [0; 3],
            turn,
        }
    }

    pub fn is_working(&self) -> bool {
        !matches!(self.events.last(), Some(HostEvent::Ended(_)))
    }

    pub fn is_in_touch(&self) -> bool {
        self.run.is_some() && !self.is_cut_off
    }

    pub fn has_instructions(&self) -> bool {
        self.is_in_touch() && !self.instructions.is_empty()
    }

    /// Whether an onit that shuts down would leave it at work.
    pub fn can_be_left(&self) -> bool {
        let has_outcome = || self.events[..self.sent].iter().any(HostEvent::is_outcome);
        self.run.is_some()
            && (self.is_cut_off || self.is_working() && !self.must_stop && !has_outcome())
    }

    pub fn is_undecided(&self) -> bool {
        self.is_working() && !self.events.iter().any(HostEvent::is_outcome)
    }

    pub fn next_number(&self) -> u64 {
        self.events.len() as u64 + 1
    }

    fn lose_touch(&mut self, now: Timestamp) {
        (self.run, self.sent, self.must_stop) = (None, 0, false);
        self.instructions.clear();
        self.silent_since.get_or_insert(now);
    }
}

impl HostEvent {
    fn is_outcome(&self) -> bool {
        matches!(self, Self::Outcome(_))
    }
}

impl World {
    /// The indexes of the hosts whose workers run.
    pub fn at_work(&self) -> Vec<usize> {
        let all = 0..self.hosts.len();
        all.filter(|it| self.hosts[*it].is_working()).collect()
    }

    pub fn tell(&mut self, index: usize, event: HostEvent) {
        self.hosts[index].events.push(event);
        self.pass_on_events(index);
    }

    /// A call that a worker made too late, if onit is there to get it.
    pub fn tell_after_the_end(&mut self, index: usize, outcome: Outcome) {
        let host = &self.hosts[index];
        if let Some(run) = host.run.filter(|_| host.is_in_touch()) {
            let (task, ticket) = (host.turn.task.id.clone(), self.ticket());
            self.onit.post(
                &task,
                Event::Call(run, ticket, WorkerCall::Outcome(outcome)),
            );
        }
    }

    pub fn instruct(&mut self, task: &TaskId, run: RunId, instruction: Instruction) {
        let mut own = self.hosts.iter_mut().filter(|it| it.turn.task.id == *task);
        if let Some(host) = own.find(|it| it.run == Some(run)) {
            host.instructions.push(instruction);
        }
    }

    pub fn take_instruction(&mut self, index: usize) -> Judged {
        let host = &mut self.hosts[index];
        match host.instructions.remove(0) {
            Instruction::Decide(number, decision) => {
                if let Some((_, request)) = host.request.take_if(|(it, _)| *it == number) {
                    self.referee.approvals.check_heard(&request, &decision)?;
                }
            }
            Instruction::Steer(messages) => {
                host.offered = messages.into_iter().map(|it| it.id).collect();
                self.referee.steered(host)?;
            }
            Instruction::Release => {}
        }
        Ok(())
    }

    pub fn attach(&mut self, task: &TaskId, run: RunId) {
        let attempt = self.journal[task].attempt_id();
        let found = self.hosts.iter().position(|it| Some(&it.id) == attempt);
        let Some(index) = found else {
            return self.onit.post(task, Event::TurnEnded(run, TurnEnd::Lost));
        };
        self.referee.attached(run, &self.hosts[index], self.clock());
        self.hosts[index].run = Some(run);
        if self.hosts[index].used != [0; 3] {
            self.log(|| format!("{task} hears its usage again"));
        }
        self.onit
            .post(task, Event::Report(run, None, Report::Attached));
        self.pass_on_events(index);
    }

    pub fn detach(&mut self, index: usize) {
        let host = &mut self.hosts[index];
        let (task, run) = (host.turn.task.id.clone(), host.run.expect("a run"));
        host.lose_touch(self.now);
        self.onit
            .post(&task, Event::TurnEnded(run, TurnEnd::Detached));
    }

    /// A host keeps its result until that is journaled.
    pub fn release_hosts(&mut self, task: &TaskId) {
        let attempt = self.journal.get(task).and_then(|it| it.attempt_id());
        let is_taken = |it: &Host| it.turn.task.id == *task && Some(&it.id) != attempt;
        self.hosts.retain(|it| it.is_working() || !is_taken(it));
    }

    /// onit has died. Now and then the machine has gone down with it.
    pub fn orphan_hosts(&mut self) {
        if !self.policy.reattach || self.is_unlucky(8) {
            self.hosts.clear();
        }
        self.hosts.iter_mut().for_each(|it| it.lose_touch(self.now));
    }

    pub fn disturb_a_host(&mut self) {
        let Some(index) = self.dice.among(self.hosts.len()) else {
            return;
        };
        let host = &mut self.hosts[index];
        let has_told_all = !host.is_working() && host.sent == host.events.len();
        if !self.policy.reattach || has_told_all {
            return;
        }
        let (task, fate) = (host.turn.task.id.clone(), self.dice.below(4));
        if host.is_cut_off {
            self.log(|| format!("{task} has its host back"));
            self.reconnect(index);
        } else if fate > 0 {
            host.is_cut_off = true;
            host.silent_since.get_or_insert(self.now);
            self.log(|| format!("{task} is cut off from its host"));
        } else {
            self.log(|| format!("{task} has a host that vanishes"));
            self.lose(index);
        }
    }

    pub fn reconnect(&mut self, index: usize) {
        self.hosts[index].is_cut_off = false;
        self.pass_on_events(index);
    }

    /// A host stops at the end of its lease, and only then may a runner give it up.
    pub fn expire_leases(&mut self) {
        let now = self.now;
        let has_lapsed = |it: &Host| it.silent_since.is_some_and(|since| since + LEASE <= now);
        while let Some(index) = self.hosts.iter().position(has_lapsed) {
            let task = self.hosts[index].turn.task.id.clone();
            self.log(|| format!("{task} has a host whose lease runs out"));
            self.lose(index);
        }
    }

    fn lose(&mut self, index: usize) {
        let host = self.hosts.swap_remove(index);
        if let Some(run) = host.run {
            self.onit
                .post(&host.turn.task.id, Event::TurnEnded(run, TurnEnd::Lost));
        }
    }

    fn pass_on_events(&mut self, index: usize) {
        let host = &mut self.hosts[index];
        let Some(run) = host.run.filter(|_| host.is_in_touch()) else {
            return;
        };
        let (task, events) = (host.turn.task.id.clone(), host.events[host.sent..].to_vec());
        let first = host.sent as u64 + 1;
        (host.sent, host.silent_since) = (host.events.len(), None);
        for (number, event) in (first..).zip(events) {
            let input = match event {
                HostEvent::Report(report) => Event::Report(run, Some(number), report),

                HostEvent::Outcome(it) => Event::Call(run, self.ticket(), WorkerCall::Outcome(it)),
                HostEvent::Delegation(mut request) => {
                    let ticket = self.ticket();
                    if let DelegationRequest::Send { message, .. } = &mut request {
                        message.id = format!("d{}", ticket.0).into();
                    }
                    Event::Call(run, ticket, WorkerCall::Delegation(request))
                }
                HostEvent::Ended(end) => Event::TurnEnded(run, end),
            };
            self.onit.post(&task, input);
        }
    }
}
