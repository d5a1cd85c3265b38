//! One onit process. The tasks, the dispatcher and the table of children are real; mailboxes and the journal are models.

use std::{
    collections::{BTreeMap, VecDeque},
    time::Duration,
};

use jiff::Timestamp;
use onit_actors::{journal::Unfinished, lifecycle::*, model::*, supervisor::*};

use crate::{
    Judged, checkouts::Stepping, host::Host, services::Job, supervisor::News, team::name_of,
    world::World,
};

const GRACE: Duration = Duration::from_secs(20);

pub struct Process {
    pub actors: BTreeMap<TaskId, Actor>,
    pub dispatcher: Dispatcher<()>,
    pub children: Children,
    pub to_supervisor: VecDeque<(TaskId, News)>,
    /// The tasks whose records are being read.
    pub loads: Vec<TaskId>,
    /// Calls on their way out, and answers on their way back.
    pub jobs: Vec<(TaskId, Job)>,
    pub wrap_ups: Vec<Stepping>,
    grace_ends_at: Timestamp,
}

pub struct Actor {
    pub task: Task,
    pub incarnation: u64,
    /// Each with whether the supervisor sent it. An actor that has offered to go heeds nothing else.
    pub mail: VecDeque<(Event, bool)>,
    pub handled: u64,
    pub is_leaving: bool,
    pub is_idle: bool,
}

/// Something that onit could do next. Any order of these is fair.
enum Move {
    Handle(TaskId),
    Wake(TaskId),
    Supervise,
    Load(usize),
    Finish(usize),
    Instruct(usize),
    Stop(usize),
    Detach(usize),
    WrapUp(usize),
}

impl Process {
    pub fn new(max_actors: usize) -> Self {
        Self {
            actors: BTreeMap::new(),
            dispatcher: Dispatcher::new(Ledger::default(), Pauses::default()),
            children: Children::new(max_actors),
            to_supervisor: VecDeque::new(),
            loads: Vec::new(),
            jobs: Vec::new(),
            wrap_ups: Vec::new(),
            grace_ends_at: Timestamp::MAX,
        }
    }

    /// From a timer, a worker, or a call that has ended.
    pub fn post(&mut self, task: &TaskId, event: Event) {
        if let Some(actor) = self.actors.get_mut(task) {
            actor.mail.push_back((event, false));
        }
    }

    pub fn is_draining(&self) -> bool {
        self.children.shutdown().has_begun()
    }

    pub fn detaches(&self) -> bool {
        use Shutdown::*;
        use ShutdownMode::Detach;
        matches!(
            self.children.shutdown(),
            Draining(Detach) | GraceOver(Detach)
        )
    }

    fn moves(&self, hosts: &[Host], now: Timestamp) -> Vec<Move> {
        let mut moves = Vec::new();
        for (id, actor) in &self.actors {
            if !actor.mail.is_empty() {
                moves.push(Move::Handle(id.clone()));
            } else if !actor.is_leaving && actor.task.next_deadline().is_some_and(|due| due <= now)
            {
                moves.push(Move::Wake(id.clone()));
            }
        }
        moves.extend(self.to_supervisor.front().map(|_| Move::Supervise));
        moves.extend((0..self.loads.len()).map(Move::Load));
        moves.extend((0..self.jobs.len()).map(Move::Finish));
        moves.extend(
            (0..self.wrap_ups.len())
                .filter(|it| !self.wrap_ups[*it].hangs)
                .map(Move::WrapUp),
        );
        for (index, host) in hosts.iter().enumerate() {
            let must_stop = host.must_stop && host.is_working() && host.is_in_touch();
            moves.extend(host.has_instructions().then_some(Move::Instruct(index)));
            moves.extend(must_stop.then_some(Move::Stop(index)));
            moves.extend((self.detaches() && host.can_be_left()).then_some(Move::Detach(index)));
        }
        moves
    }
}

impl World {
    /// Makes one of the moves that are open to onit, and says whether there was one.
    pub fn advance(&mut self) -> Result<bool, String> {
        let mut moves = self.onit.moves(&self.hosts, self.clock());
        let Some(chosen) = self.dice.among(moves.len()) else {
            let tasks = self.onit.actors.values().map(|it| &it.task);
            return self.referee.check_idle(tasks, &self.hosts).map(|()| false);
        };
        match moves.swap_remove(chosen) {
            Move::Handle(task) => self
                .handle(&task)
                .map_err(|rule| format!("{task}: {rule}"))?,
            Move::Wake(task) => self.onit.post(&task, Event::Wake),
            Move::Supervise => self.supervise()?,
            Move::Load(index) => self.finish_load(index)?,
            Move::Finish(job) => self.finish_job(job)?,
            Move::Instruct(host) => self.take_instruction(host)?,
            Move::Stop(host) => self.stop_attempt(host),
            Move::Detach(host) => self.detach(host),
            Move::WrapUp(work) => self.finish_wrap_up(work),
        }
        Ok(true)
    }

    /// Hands a request to the supervisor, unless the gate is closed.
    pub fn request(&mut self, task: &TaskId, request: Request) {
        if !self.onit.is_draining() {
            self.onit
                .to_supervisor
                .push_back((task.clone(), News::Request(request)));
        }
    }

    pub fn sweep(&mut self) {
        let views = self
            .authority
            .tasks
            .iter()
            .filter(|_| !self.authority.is_down);
        let agents = [0, 1].map(name_of);
        let held: BTreeMap<_, _> = agents
            .iter()
            .flat_map(|agent| self.onit.children.of(agent))
            .collect();
        let hints = views.filter_map(|view| {
            let is_asking = self.journal.get(&view.id).is_some_and(|record| {
                record.state == TaskState::InputRequired && record.has_open_delegations()
            });
            let hint = match (view.state.is_active(), held.get(&view.id)) {
                (true, is_idle) => is_idle.is_none_or(|it| *it).then_some(Hint::Listed),
                (false, held) => (held.is_some() || is_asking).then_some(Hint::Unlisted),
            };
            Some((view.id.clone(), hint?))
        });
        for (task, hint) in hints.collect::<Vec<_>>() {
            self.request(&task, Request::Hint(hint));
        }
    }

    pub fn shut_down(&mut self) -> Judged {
        if !self.onit.is_draining() {
            let is_ctrl_c = self.dice.one_in(3);
            self.log(|| if is_ctrl_c { "Ctrl-C" } else { "SIGTERM" }.into());
            let mode = if self.policy.reattach && !is_ctrl_c {
                ShutdownMode::Detach
            } else {
                ShutdownMode::Stop
            };
            self.onit.grace_ends_at = self.now + GRACE * self.dice.below(2) as u32;
            self.onit.children.shut_down(Shutdown::Draining(mode));
        }
        self.dispatch()
    }

    /// What the supervisor does as time passes.
    pub fn keep_time(&mut self) -> Judged {
        let onit = &mut self.onit;
        if onit.is_draining() && onit.children.is_empty() {
            self.restart("clean exit")?;
        } else if let Shutdown::Draining(mode) = onit.children.shutdown()
            && onit.grace_ends_at <= self.now
        {
            onit.children.shut_down(Shutdown::GraceOver(mode));
        }
        self.dispatch()
    }

    /// Only the journal is left, and the calls that had already set out.
    pub fn restart(&mut self, why: &str) -> Judged {
        self.log(|| format!("{why}, and a new start"));
        self.orphan_hosts();
        self.referee.restarted(&self.hosts, &self.journal)?;
        for (task, job) in std::mem::take(&mut self.onit.jobs) {
            if self.dice.one_in(2) {
                self.serve(&task, job);
            }
        }
        self.start_process();
        let now = self.clock();
        for (id, record) in &mut self.journal {
            let stored = serde_json::to_vec(&record).expect("a record");
            *record = serde_json::from_slice(&stored).expect("a readable record");
            if record.is_unfinished() {
                self.referee.agent(id).seated(id, record, &self.policy);
                let is_read =
                    record.attempt_id().is_some() || record.owes_wrap_up() || self.dice.one_in(2);
                let task = Unfinished {
                    id: id.clone(),
                    agent: record.agent.clone(),
                    record: is_read.then(|| record.clone().into()),
                };
                self.onit
                    .children
                    .recover(task, &mut self.onit.dispatcher, now);
            }
        }
        self.sweep();
        self.dispatch()
    }
}
