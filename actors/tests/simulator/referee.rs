//! The rules, checked from outside against the referee's own account of what has happened.

use std::{collections::BTreeMap, time::Duration};

use jiff::Timestamp;
use onit_actors::{
    lifecycle::{
        AttemptNote, Cancellation, Charge, Effect, Event, Input, Kind, Limit, Note, Phase, Policy,
        Record, Report, Ruling, RunId, Step, Task, Ticket, TurnPolicy,
    },
    model::{TaskId, TaskState, TaskView},
    ports::{Failure, Observation, Reply, Turn, TurnEnd},
};

use crate::{
    Judged,
    account::{Account, Live, Run, is_news_of_a_request, woken_by},
    approvers::Approvals,
    authority::{Authority, latest, request_in, request_shown},
    availability::{Agent, Evidence},
    budgets::Budgets,
    gateway::Process,
    host::Host,
    peer::Peer,
    team::{agent_of, name_of},
};

pub struct Referee {
    policy: Policy,
    turn_policy: TurnPolicy,
    tasks: BTreeMap<TaskId, Account>,
    unanswered: BTreeMap<u64, TaskId>,
    pub agents: [Agent; 2],
    pub budgets: Budgets,
    pub approvals: Approvals,
}

/// What matters of the event that a step came from.
pub enum Cause {
    Read,
    Outcome(RunId, String),
    /// It ended well, and was woken by these.
    Finished(Vec<String>),
    Cancel(Cancellation),
    PeerError,
    /// The summarizer has answered for this tick.
    Summary(u64),
    /// The agent was unavailable, to it or to another task, while it had no turn.
    Outage,
    /// A turn has passed this limit. `None` if its worker has reached an end of its own.
    OverBudget(Option<Limit>),
    Other,
}

impl Referee {
    pub fn new(policy: Policy, turn_policy: TurnPolicy) -> Self {
        Self {
            policy,
            turn_policy,
            tasks: BTreeMap::new(),
            unanswered: BTreeMap::new(),
            agents: Default::default(),
            budgets: Budgets::default(),
            approvals: Approvals::default(),
        }
    }

    pub fn agent(&mut self, task: &TaskId) -> &mut Agent {
        &mut self.agents[agent_of(task)]
    }

    pub fn asked(&mut self, ticket: Ticket, task: &TaskId) {
        self.unanswered.insert(ticket.0, task.clone());
    }

    pub fn excuse(&mut self, task: &TaskId) {
        self.account(task).is_excused = true;
    }

    /// A refusal excuses the loss of that one message, and nothing else.
    pub fn was_refused(&mut self, reply: &Reply) {
        let account = self.account(&reply.task);
        if account.kind_of(reply) == Kind::Receipt {
            account.acknowledged.insert(reply.answers.clone());
        }
        account.refused.push(reply.text.clone());
    }

    pub fn landed(&mut self, reply: &Reply, view: &TaskView) {
        let (account, generation) = (self.account(&reply.task), || reply.answers.clone());
        if account.kind_of(reply) == Kind::Receipt {
            // Short receipts are all alike, so one that lands late serves for the latest message too.
            account
                .acknowledged
                .extend([generation(), latest(view).clone()]);
        }
        let is_outcome = reply.intent.is_some() && request_in(&reply.text).is_none();
        account.answered.extend(is_outcome.then(generation));
        account.is_excused |= reply.intent.is_some() && *latest(view) != reply.answers;
        account.arrived.push(reply.clone());
    }

    pub fn check_arrivals(&mut self, task: &TaskId) -> Judged {
        let checked = self.account(task).check_arrivals();
        checked.map_err(|rule| format!("{task}: {rule}"))
    }

    /// What an input shows about the agent. A report of an attempt that is over shows nothing.
    pub fn evidence_in(&mut self, task: &TaskId, input: &Input) -> Option<Evidence> {
        let run = self.account(task).live.run.as_mut()?;
        match input {
            Input::Observed(_, Observation::LimitResetsAt(reset)) => {
                run.resets_at = Some(*reset);
                None
            }
            Input::Event(Event::ToolUsed(id, _) | Event::OutcomeNamed(id, ..)) if *id == run.id => {
                Some(Evidence::Good)
            }
            Input::Event(Event::TurnEnded(_, end)) => match end {
                TurnEnd::Unavailable { .. } => Some(Evidence::Refused {
                    resets_at: run.resets_at,
                }),
                TurnEnd::Stopped
                | TurnEnd::Failed {
                    failure: Failure::Killed,
                    ..
                } => None,
                TurnEnd::Answered(_) | TurnEnd::Failed { .. } => Some(Evidence::Good),
            },
            _ => None,
        }
    }

    pub fn attached(&mut self, id: RunId, host: &Host, now: Timestamp) {
        let mut run = Run::new(id, host.turn.clone(), host.started_at);
        run.was_seen_overdue = now >= host.started_at + self.policy.turn_timeout;
        self.account(&host.turn.task).live.run = Some(run);
    }

    pub fn spoke(&mut self, host: &Host, words: &str) {
        let knew = (host.turn.message.clone(), host.taken.clone());
        self.account(&host.turn.task)
            .spoken
            .insert(words.into(), knew);
    }

    pub fn steered(&mut self, host: &Host) -> Judged {
        let task = &host.turn.task;
        for message in &host.offered {
            rule!(
                !host.taken.contains(message),
                "{task}: F1: a turn is given {message} twice"
            );
        }
        self.account(task)
            .steered
            .extend(host.offered.iter().cloned());
        Ok(())
    }

    pub fn noted(&mut self, task: &TaskId, note: &AttemptNote) -> Judged {
        self.account(task).has_waited |= matches!(note, AttemptNote::Asked { .. });
        self.approvals.committed(note)
    }

    pub fn restarted(&mut self, hosts: &[Host], journal: &BTreeMap<TaskId, Record>) -> Judged {
        for Host { id, turn, .. } in hosts {
            rule!(
                journal[&turn.task].attempt_id() == Some(id),
                "{}: T1: the journal does not know an attempt",
                turn.task
            );
        }
        self.unanswered.clear();
        self.agents = Default::default();
        self.tasks
            .values_mut()
            .for_each(|it| it.live = Live::default());
        Ok(())
    }

    pub fn retired(&mut self, task: &TaskId) -> Judged {
        let live = std::mem::take(&mut self.account(task).live);
        rule!(
            !live.is_sending && live.run.is_none(),
            "S1: {task} retired with work in flight"
        );
        rule!(
            !self.unanswered.values().any(|it| it == task),
            "A4: {task} left a request unanswered"
        );
        Ok(())
    }

    pub fn before(&mut self, task: &Task, input: &Input, hosts: &[Host], now: Timestamp) -> Cause {
        let (can_resume, time_limit) = (self.turn_policy.can_resume, self.policy.turn_timeout);
        let account = self.account(task.id());
        let live = &mut account.live;
        let is_idle = || live.run.is_none() && task.status().phase != Phase::Parked;
        let event = match input {
            Input::Outage(_) | Input::Event(Event::Outage(_)) if is_idle() => return Cause::Outage,
            Input::Event(event) => event,
            Input::Reported(_, _, report) => {
                live.has_unsaved_report = true;
                if let (Report::Asked { at, .. }, Some(run)) = (report, &mut live.run) {
                    // A turn that asks after its deadline has not ended in time.
                    run.was_seen_overdue |= *at >= run.started_at + time_limit;
                }
                return Cause::Other;
            }
            Input::OverBudget(Charge::Usage { attempt, .. }, cause) => {
                let is_undecided = |it: &Host| it.id == *attempt && it.is_undecided();
                return Cause::OverBudget(hosts.iter().any(is_undecided).then_some(cause.limit));
            }
            Input::Leave => {
                live.is_draining = true;
                return Cause::Other;
            }
            _ => return Cause::Other,
        };
        if let Event::Cancel(ticket, _) | Event::OperatorCancel(ticket) = event {
            live.cancellations.push(*ticket);
        }
        match event {
            Event::Summarized { elapsed, .. } => return Cause::Summary(*elapsed),
            Event::TurnEnded(_, TurnEnd::Unavailable { .. }) => {
                live.refused = live.run.take().map(|run| run.turn);
                return Cause::Outage;
            }
            Event::Read(id, Ok(view)) if live.read == Some(*id) => {
                let is_asking = |it| can_resume && request_shown(it).is_some();
                let active = view
                    .as_ref()
                    .filter(|it| it.state.is_active() || is_asking(it));
                live.last_read = active.map(|it| latest(it).clone());
                return Cause::Read;
            }
            Event::OutcomeNamed(run, _, outcome) => {
                return Cause::Outcome(*run, outcome.text.clone());
            }
            Event::TurnEnded(_, end) => {
                let run = live.run.take().filter(|run| !run.is_stopped);
                if let (Some(run), TurnEnd::Answered(_)) = (run, end) {
                    return Cause::Finished(woken_by(&run.turn));
                }
            }
            // A timestamp that is far ahead of onit's clock is not believed.
            Event::Cancel(_, asked) if asked.at > now + Duration::from_secs(300) => {
                return Cause::Cancel(Cancellation {
                    at: now,
                    ..asked.clone()
                });
            }
            Event::Cancel(_, asked) => return Cause::Cancel(asked.clone()),
            Event::PeerAnswered(_, Err(_)) => return Cause::PeerError,
            Event::OperatorCancel(_) => account.is_excused = true,
            Event::ToolUsed(..) => live.has_unsaved_report = true,
            Event::Sent(_) => live.is_sending = false,
            Event::Drain => live.is_draining = true,
            _ => {}
        }
        Cause::Other
    }

    pub fn committed(
        &mut self,
        task: &Task,
        step: &Step,
        cause: &Cause,
        stored: Option<&Record>,
        now: Timestamp,
    ) -> Judged {
        let is_stored = stored.map_or(task.record().is_blank(), |it| it == task.record());
        let live = &mut self.account(task.id()).live;
        live.has_unsaved_report &= !step.changed;
        rule!(
            step.changed || is_stored || live.has_unsaved_report,
            "A4: a change was not journaled"
        );
        rule!(
            task.next_deadline().is_none_or(|due| due > now),
            "its timer would spin"
        );
        let account = self.tasks.entry(task.id().clone()).or_default();
        if account.anchor.is_none() && task.status().message_id.is_some() {
            account.anchor = Some(now);
        }
        account.check_timeout(step, cause, self.policy.turn_timeout, now)?;
        for note in &step.notes {
            if let (Note::Fenced { .. }, Cause::Outage) = (note, cause) {
                self.agents[agent_of(task.id())].check_failure(task.id())?;
            }
            match note {
                Note::Wrote { serial, kind, text } => {
                    account.kinds.insert(*serial, *kind);
                    if *kind == Kind::Update && !is_news_of_a_request(text) {
                        account.check_cadence(cause, self.policy.interval_seconds, now)?;
                    }
                }
                Note::Admitted { message_id } => {
                    rule!(
                        account.live.last_read.as_ref() == Some(message_id),
                        "A1: no read shows {message_id}"
                    );
                    rule!(
                        !account.admitted.contains(message_id),
                        "A3: {message_id} is admitted twice"
                    );
                    account.admitted.push(message_id.clone());
                }
                Note::Fenced { message_id, .. } | Note::Tombstoned { message_id } => {
                    // What follows a cancellation is new work, and counts its attempts afresh.
                    if matches!(note, Note::Tombstoned { .. }) {
                        account.live.refused = None;
                    }
                    rule!(
                        account.closed.insert(message_id.clone()),
                        "O3: {message_id} ends twice"
                    );
                }
                _ => {}
            }
        }
        match cause {
            Cause::Finished(results) => account.heard.extend(results.iter().cloned()),
            Cause::Cancel(cancellation) => account.cancellations.push(cancellation.clone()),
            Cause::OverBudget(Some(limit)) => account.check_budget_failure(step, *limit)?,
            Cause::PeerError => {
                let failed = step.notes.iter().find_map(|note| match note {
                    Note::PeerCallFailed { delegation, .. } => Some(*delegation),
                    _ => None,
                });
                let mut open = task.status().delegations.into_iter();
                let retries = open.any(|it| Some(it.delegation) == failed && it.error.is_some());
                account.has_given_up_on_peer |= failed.is_some() && !retries;
            }
            _ => {}
        }
        Ok(())
    }

    pub fn performed(
        &mut self,
        task: &TaskId,
        effect: &Effect,
        cause: &Cause,
        (onit, authority, peer): (&Process, &Authority, &Peer),
        now: Timestamp,
    ) -> Judged {
        match effect {
            Effect::StartTurn(id, turn) => {
                rule!(
                    matches!(cause, Cause::Read),
                    "A1: a turn starts without a fresh read"
                );
                let assignment = onit.actors[task].task.assignment();
                let may_repeat = assignment
                    .ok_or("T1: a turn starts with no attempt")?
                    .may_repeat;
                self.account(task).check_repeats(turn, may_repeat)?;
                self.agent(task).started(task)?;
                self.budgets.check_start(task, now)?;
                self.account(task)
                    .start(*id, turn, authority.task(task), peer, now)
            }
            Effect::Read(id) => {
                self.account(task).live.read = Some(*id);
                Ok(())
            }
            Effect::StopTurn => {
                self.account(task)
                    .live
                    .run
                    .iter_mut()
                    .for_each(|run| run.is_stopped = true);
                Ok(())
            }
            Effect::Send(reply) => self.account(task).send(reply, authority.task(task)),
            Effect::Summarize { .. } => {
                rule!(
                    !self.account(task).live.is_draining,
                    "S1: a summary starts during shutdown"
                );
                Ok(())
            }
            Effect::Answer(ticket, verdict) => {
                rule!(
                    self.unanswered.remove(&ticket.0).is_some(),
                    "A4: a request is answered twice"
                );
                let is_cancellation = self.account(task).live.cancellations.contains(ticket);
                match verdict {
                    Ok(it) if it.result == Ruling::Canceled && is_cancellation => {
                        self.account(task).check_canceled(authority.task(task))
                    }
                    _ => Ok(()),
                }
            }
            Effect::AnswerWorker(_, Ok(_)) => match cause {
                Cause::Outcome(run, text) => self.account(task).promise(*run, text),
                _ => Ok(()),
            },
            _ => Ok(()),
        }
    }

    /// For when onit has nothing left to do, so that all news has reached its task.
    pub fn check_idle<'a>(&self, tasks: impl Iterator<Item = &'a Task>, hosts: &[Host]) -> Judged {
        for task in tasks {
            let id = task.id();
            rule!(
                task.hold().is_some() == self.agents[agent_of(id)].held.contains_key(id),
                "{id}: B2: it is wrong about whether it waits for a budget"
            );
        }
        self.budgets.check_stopped(hosts)
    }

    pub fn conclude(
        &mut self,
        onit: &mut Process,
        authority: &Authority,
        peer: &Peer,
        now: Timestamp,
    ) -> Judged {
        for agent in [0, 1].map(name_of) {
            let scheduler = onit.dispatcher.scheduler(&agent).expect("a scheduler");
            rule!(
                scheduler.running() + scheduler.waiting().count() + onit.dispatcher.held(&agent)
                    == 0,
                "A5: a slot or a place has leaked"
            );
        }
        self.budgets.check_ledger(&mut onit.dispatcher, now)?;
        for view in &authority.tasks {
            self.check_arrivals(&view.id)?;
            let (id, account) = (&view.id, self.account(&view.id));
            let sent = account
                .arrived
                .iter()
                .map(|it| &it.text)
                .chain(&account.refused);
            let is_lost = |text: &&String| !sent.clone().any(|it| it.contains(*text));
            let lost = account.promised.iter().find(is_lost);
            rule!(
                account.is_excused || lost.is_none(),
                "{id}: O2: {lost:?} never arrived"
            );
            rule!(
                account.is_excused || account.answered.contains(latest(view)),
                "{id}: O4: it has no outcome"
            );

            let is_over = matches!(view.state, TaskState::Failed | TaskState::Canceled);
            let mut own = peer.tasks.iter().filter(|it| it.owner == *id);
            let left_over = is_over && own.any(|it| !it.view.state.is_terminal());
            rule!(
                account.has_given_up_on_peer || !left_over,
                "{id}: Q2: what it delegated was not canceled"
            );
        }
        Ok(())
    }

    pub fn check_room(&self, turn: &Turn, hosts: &[Host], slots: usize) -> Judged {
        let others = hosts.iter().filter(|it| it.is_working()).map(|it| &it.turn);
        let mut others = others.filter(|it| agent_of(&it.task) == agent_of(&turn.task));
        rule!(
            others.clone().all(|it| it.task != turn.task),
            "T4: two attempts run at once"
        );
        rule!(
            others.clone().count() < slots,
            "A5: there are more turns than slots"
        );
        let shares = others.any(|it| it.caller == turn.caller && it.context == turn.context);
        rule!(!shares, "A5: two turns share a context");
        rule!(
            turn.attempt <= self.policy.max_attempts,
            "R3: attempt {} is one too many",
            turn.attempt
        );
        Ok(())
    }

    fn account(&mut self, task: &TaskId) -> &mut Account {
        self.tasks.entry(task.clone()).or_default()
    }
}
