//! One onit process. The tasks and the dispatcher are real; mailboxes and the journal are models.

use std::{
    collections::{BTreeMap, VecDeque},
    time::Duration,
};

use jiff::Timestamp;
use onit_actors::{
    lifecycle::{Command, Effect, Event, Hint, Input, Phase, Record, Task, Ticket, WrapUp},
    model::{Role, TaskId, TaskState, TaskView},
    ports::Window,
    supervisor::Dispatcher,
};

use crate::{
    Judged,
    budgets::Budgets,
    host::Host,
    services::Job,
    supervisor::Report,
    team::{agent_of, name_of},
    world::World,
};

const GRACE: Duration = Duration::from_secs(20);

#[derive(Default)]
pub struct Process {
    pub actors: BTreeMap<TaskId, Actor>,
    pub dispatcher: Dispatcher,
    pub to_supervisor: VecDeque<(TaskId, Report)>,
    /// Calls on their way out, and answers on their way back.
    pub jobs: Vec<(TaskId, Job)>,
    pub wrap_ups: Vec<WrapUp>,
    /// When a shutdown's grace period ends.
    pub draining: Option<Timestamp>,
    leaves_attempts: bool,
}

pub struct Actor {
    pub task: Task,
    /// Each with whether the supervisor sent it. An actor at rest heeds nothing else.
    mail: VecDeque<(Input, bool)>,
}

/// Something that onit could do next. Any order of these is fair.
enum Move {
    Handle(TaskId),
    Wake(TaskId),
    Retire(TaskId),
    Supervise,
    Finish(usize),
    Instruct(usize),
    Stop(usize),
    Leave(usize),
    WrapUp(usize),
}

impl Process {
    /// From a timer, a worker, or a call that has ended.
    pub fn post(&mut self, task: &TaskId, input: impl Into<Input>) {
        self.deliver(task, input, false);
    }

    pub fn deliver(&mut self, task: &TaskId, input: impl Into<Input>, from_supervisor: bool) {
        if let Some(actor) = self.actors.get_mut(task) {
            actor.mail.push_back((input.into(), from_supervisor));
        }
    }

    fn tell_all<I: Into<Input>>(&mut self, event: impl Fn() -> I) {
        let actors = self.actors.values_mut();
        actors.for_each(|actor| actor.mail.push_back((event().into(), true)));
    }

    fn drain_notice(&self) -> fn() -> Input {
        match self.leaves_attempts {
            true => || Input::Leave,
            false => || Event::Drain.into(),
        }
    }

    fn moves(&self, hosts: &[Host], now: Timestamp) -> Vec<Move> {
        let mut moves = Vec::new();
        for (id, actor) in &self.actors {
            if !actor.mail.is_empty() {
                moves.push(Move::Handle(id.clone()));
            } else if actor.task.is_at_rest() {
                moves.extend(
                    self.to_supervisor
                        .is_empty()
                        .then(|| Move::Retire(id.clone())),
                );
            } else if actor.task.next_deadline().is_some_and(|due| due <= now) {
                moves.push(Move::Wake(id.clone()));
            }
        }
        moves.extend(self.to_supervisor.front().map(|_| Move::Supervise));
        moves.extend((0..self.jobs.len()).map(Move::Finish));
        moves.extend((0..self.wrap_ups.len()).map(Move::WrapUp));
        for (index, host) in hosts.iter().enumerate() {
            let must_stop = host.must_stop && host.is_working() && host.is_in_touch();
            let is_left = self.leaves_attempts && host.can_be_left();
            moves.extend(host.has_instructions().then_some(Move::Instruct(index)));
            moves.extend(must_stop.then_some(Move::Stop(index)));
            moves.extend(is_left.then_some(Move::Leave(index)));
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
            Move::Retire(task) => self.retire(&task)?,
            Move::Supervise => self.supervise()?,
            Move::Finish(job) => self.finish_job(job)?,
            Move::Instruct(host) => self.take_instruction(host)?,
            Move::Stop(host) => self.stop_attempt(host),
            Move::Leave(host) => self.leave(host),
            Move::WrapUp(work) => self.finish_wrap_up(work),
        }
        Ok(true)
    }

    /// Hands a request to its task, unless the gate is closed.
    pub fn request<I: Into<Input>>(&mut self, task: &TaskId, event: impl FnOnce(Ticket) -> I) {
        if self.onit.draining.is_none() {
            self.launch(task);
            let ticket = self.ticket();
            self.referee.asked(ticket, task);
            self.onit.deliver(task, event(ticket), true);
        }
    }

    pub fn sweep(&mut self) {
        let views = self
            .authority
            .tasks
            .iter()
            .filter(|_| !self.authority.is_down);
        let hints = views.filter_map(|view| {
            let held = self.onit.actors.get(&view.id).map(|it| &it.task);
            let is_idle = held.is_none_or(|task| {
                matches!(task.status().phase, Phase::Parked | Phase::Stopping)
                    || task.awaits_answer()
            });
            let is_asking = self.journal.get(&view.id).is_some_and(|record| {
                record.state == TaskState::InputRequired && record.has_open_delegations()
            });
            let hint = match view.state.is_active() {
                true => is_idle.then_some(Hint::Listed),
                false => (held.is_some() || is_asking).then_some(Hint::Unlisted),
            };
            Some((view.id.clone(), hint?))
        });
        for (task, hint) in hints.collect::<Vec<_>>() {
            self.request(&task, |ticket| Event::Hint(ticket, hint));
        }
    }

    pub fn shut_down(&mut self) {
        if self.onit.draining.is_none() {
            let is_ctrl_c = self.dice.one_in(3);
            self.log(|| if is_ctrl_c { "Ctrl-C" } else { "SIGTERM" }.into());
            self.onit.leaves_attempts = self.turn_policy.reattach && !is_ctrl_c;
            self.onit.draining = Some(self.now + GRACE * self.dice.below(2) as u32);
            let notice = self.onit.drain_notice();
            self.onit.tell_all(notice);
        }
    }

    /// What the supervisor does as time passes.
    pub fn keep_time(&mut self) -> Judged {
        match self.onit.draining {
            Some(_) if self.onit.actors.is_empty() => self.restart("clean exit")?,
            Some(end) if end <= self.now => {
                self.onit.draining = Some(Timestamp::MAX);
                self.onit.tell_all(|| Event::GraceOver);
            }
            _ => {}
        }
        self.grant()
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
        self.onit = Process::default();
        self.start_dispatcher();
        for (task, record) in self.journal.clone() {
            let stored = serde_json::to_vec(&record).expect("a record");
            let record: Record = serde_json::from_slice(&stored).expect("a readable record");
            if self.turn_policy.reattach && record.attempt_id().is_some() || record.owes_wrap_up() {
                let (caller, context) = (record.caller.id.clone(), record.context.clone());
                let scheduler = self.onit.dispatcher.scheduler_mut(record.agent());
                scheduler
                    .expect("a scheduler")
                    .occupy(&task, &caller, &context);
                self.referee.agent(&task).occupied(&task, (caller, context));
            }
            let is_unfinished = record.is_unfinished();
            self.journal.insert(task.clone(), record);
            if is_unfinished {
                self.launch(&task);
            }
        }
        self.sweep();
        Ok(())
    }

    fn launch(&mut self, id: &TaskId) {
        self.onit.actors.entry(id.clone()).or_insert_with(|| {
            let mut record = self.journal.get(id).cloned().unwrap_or_default();
            record.assign(&name_of(agent_of(id)));
            let task = Task::new(id.clone(), record, self.policy);
            Actor {
                task: task.with_turn_policy(self.turn_policy),
                mail: [(Event::Wake.into(), true)].into(),
            }
        });
    }

    /// Decide, commit, act. A crash can come between any two of those.
    fn handle(&mut self, id: &TaskId) -> Judged {
        let now = self.clock();
        let actor = self.onit.actors.get_mut(id).expect("an actor");
        let (input, from_supervisor) = actor.mail.pop_front().expect("mail");
        if !from_supervisor && actor.task.is_at_rest() {
            return Ok(());
        }
        if let (false, Some(suspension)) = (self.is_naive, actor.task.suspension()) {
            let record = self.journal[id].clone();
            let task = Task::resume(id.clone(), record, self.policy, suspension);
            actor.task = task.with_turn_policy(self.turn_policy);
        }
        let must_leave_alone = matches!(input, Input::Event(Event::GraceOver))
            && self.onit.leaves_attempts
            && actor.task.next_deadline().is_none_or(|due| due > now)
            && (self.hosts.iter()).any(|it| it.turn.task == *id && it.is_undecided());
        let evidence = self.referee.evidence_in(id, &input);
        let cause = self.referee.before(&actor.task, &input, &self.hosts, now);
        let of_budget = Budgets::part_of(&input);
        let told = self.history.is_some().then(|| describe(&input));
        let input = match input {
            Input::Event(Event::Read(read, Ok(Some(view)))) if !self.is_naive => {
                Event::Read(read, Ok(Some(head_of(view, &actor.task.window())))).into()
            }
            other => other,
        };
        let (step, availability, charge, notes, commands) = match input {
            Input::Event(event) if self.is_naive => {
                (actor.task.handle(event, now), None, None, vec![], vec![])
            }
            input => {
                let all = actor.task.apply(input, now);
                (
                    all.step,
                    all.availability,
                    all.charge,
                    all.notes,
                    all.commands,
                )
            }
        };
        rule!(
            !(must_leave_alone && step.effects.contains(&Effect::StopTurn)),
            "T2: the end of the grace period stops an attempt that onit leaves"
        );
        if evidence.is_some() || availability.is_some() {
            let report = Report::Turn(evidence, availability);
            self.onit.to_supervisor.push_back((id.clone(), report));
        }
        self.log(|| {
            format!(
                "{id} {} -> {notes:?} {:?}",
                told.unwrap_or_default(),
                step.notes
            )
        });
        if self.is_unlucky(400) {
            return self.restart("crash before the commit");
        }

        let task = &self.onit.actors[id].task;
        self.referee
            .committed(task, &step, &cause, self.journal.get(id), now)?;
        for note in &notes {
            self.referee.noted(id, note)?;
        }
        let (old, new) = (self.journal.get(id), task.record());
        let used = self.referee.budgets.committed(id, of_budget, (old, new));
        if step.changed {
            self.totals.store(old, new, now);
            self.journal.insert(id.clone(), new.clone());
        }
        if self.has_team && (used.is_some() || charge.is_some()) {
            self.referee
                .budgets
                .check_journal(&new.caller.handle, &self.totals)?;
            let report = Report::Charge(used, charge);
            self.onit.to_supervisor.push_back((id.clone(), report));
        }
        self.release_hosts(id);
        for command in commands {
            if self.is_unlucky(50) {
                return self.restart("crash after the commit");
            }
            match command {
                Command::Attach(run) => self.attach(id, run),
                Command::Instruct(run, instruction) => self.instruct(id, run, instruction),
                Command::WrapUp(work) => self.start_wrap_up(work)?,
                other => return Err(format!("the model knows no {other:?}")),
            }
        }
        for effect in step.effects {
            if self.is_unlucky(400) {
                return self.restart("crash after the commit");
            }
            self.referee.performed(
                id,
                &effect,
                &cause,
                (&self.onit, &self.authority, &self.peer),
                now,
            )?;
            match &effect {
                Effect::StartTurn(run, turn) => {
                    self.referee
                        .check_room(turn, &self.hosts, self.slots[agent_of(id)])?;
                    self.check_out(*run, turn)?;
                }
                Effect::StopTurn => self.stop_wrap_up(id),
                Effect::Send(reply) => self.check_wrapped_up(reply)?,
                _ => {}
            }
            self.perform(id, effect);
        }
        Ok(())
    }

    fn perform(&mut self, id: &TaskId, effect: Effect) {
        let (task, now, onit) = (id.clone(), self.clock(), &mut self.onit);
        match effect {
            Effect::Read(read) => onit.jobs.push((task, Job::Read(read))),
            Effect::Send(reply) => onit.jobs.push((task, Job::Send(reply))),
            Effect::CallPeer(id, _, call) => onit.jobs.push((task, Job::CallPeer(id, call))),
            Effect::Summarize { elapsed, .. } => onit.jobs.push((task, Job::Summarize(elapsed))),
            Effect::Claim(claim) => onit.to_supervisor.push_back((task, Report::Claim(claim))),
            Effect::ReportOutage(cause) => {
                onit.to_supervisor.push_back((task, Report::Outage(cause)))
            }
            Effect::StartTurn(run, turn) => {
                let attempt = self.journal[id].attempt_id().cloned().unwrap_or_default();
                self.hosts.push(Host::new(attempt, run, *turn, now));
            }
            Effect::StopTurn => {
                let own = self.hosts.iter_mut().filter(|it| it.turn.task == task);
                own.for_each(|host| host.must_stop = true);
            }
            Effect::AbandonSummary | Effect::Answer(..) | Effect::AnswerWorker(..) => {}
        }
    }

    fn retire(&mut self, id: &TaskId) -> Judged {
        self.onit.actors.remove(id);
        self.onit.jobs.retain(|(task, _)| task != id);
        self.referee.retired(id)
    }
}

/// An event on one line, with a read cut down to what matters.
fn describe(input: &Input) -> String {
    match input {
        Input::Event(Event::Read(id, Ok(Some(view)))) => {
            let latest = crate::authority::latest(view);
            format!("{id:?} shows {:?} at {latest}", view.state)
        }
        Input::Event(other) => format!("{other:?}"),
        other => format!("{other:?}"),
    }
}

/// The least that an authority may show of a task.
fn head_of(mut view: TaskView, window: &Window) -> TaskView {
    let first = window.from.as_ref().and_then(|id| view.position_of(id));
    view.messages.drain(..first.unwrap_or(0));
    let replies = view.messages.iter().filter(|it| it.role == Role::Worker);
    let mut surplus = replies.count().saturating_sub(window.replies);
    view.messages.retain(|message| {
        let is_dropped = message.role == Role::Worker && surplus > 0;
        surplus -= usize::from(is_dropped);
        !is_dropped
    });
    view
}
