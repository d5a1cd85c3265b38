//! The rules, checked from outside against the referee's own account of what has happened.

mod rest;

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use jiff::Timestamp;
use onit_actors::{lifecycle::*, model::*};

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
    team::agent_of,
};

pub struct Referee {
    policy: Policy,
    tasks: BTreeMap<TaskId, Account>,
    unanswered: BTreeMap<u64, TaskId>,
    pub agents: [Agent; 2],
    pub budgets: Budgets,
    pub approvals: Approvals,
    pub suspended: BTreeSet<TaskId>,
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

    Other,
}

impl Referee {
    pub fn new(policy: Policy) -> Self {
        Self {
            policy,
            tasks: BTreeMap::new(),
            unanswered: BTreeMap::new(),
            agents: Default::default(),
            budgets: Budgets::default(),
            approvals: Approvals::default(),
            suspended: BTreeSet::new(),
        }
    }

    pub fn agent(&mut self, task: &TaskId) -> &mut Agent {
        &mut self.agents[agent_of(task)]
    }

    pub fn asked(&mut self, ticket: Ticket, task: &TaskId) {
        self.unanswered.insert(ticket.0, task.clone());
    }

    pub fn answered(&mut self, ticket: Ticket) -> Judged {
        rule!(
            self.unanswered.remove(&ticket.0).is_some(),
            "A4: a request is answered twice"
        );
        Ok(())
    }

    pub fn panicked(&mut self, task: &TaskId) {
        self.account(task).live = Live::default();
    }

    /// Whoever has asked an actor that panicked is told to try again.
    pub fn lost_requests(&mut self, task: &TaskId) {
        self.unanswered.retain(|_, asked| asked != task);
    }

    pub fn has_open_message(&mut self, task: &TaskId) -> bool {
        let account = self.account(task);
        account
            .admitted
            .iter()
            .any(|it| !account.closed.contains(it))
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
        let is_outcome = reply.kind.intent().is_some() && request_in(&reply.text).is_none();
        account.answered.extend(is_outcome.then(generation));
        account.is_excused |= reply.kind.intent().is_some() && *latest(view) != reply.answers;
        account.arrived.push(reply.clone());
    }

    pub fn check_arrivals(&mut self, task: &TaskId) -> Judged {
        let checked = self.account(task).check_arrivals();
        checked.map_err(|rule| format!("{task}: {rule}"))
    }

    /// What an event shows about the agent. A report of an attempt that is over shows nothing.
    pub fn evidence_in(&mut self, task: &TaskId, event: &Event) -> Option<Evidence> {
        let run = self.account(task).live.run.as_ref()?;
        match event {
            Event::Report(id, _, Report::Tool(_)) | Event::Call(id, _, WorkerCall::Outcome(_))
                if *id == run.id =>
            {
                Some(Evidence::Good)
            }
            Event::TurnEnded(_, end) => match end {
                TurnEnd::Unavailable { resets_at, .. } => Some(Evidence::Refused {
                    resets_at: *resets_at,
                }),
                TurnEnd::Stopped
                | TurnEnd::Refused(_)
                | TurnEnd::Lost
                | TurnEnd::Detached
                | TurnEnd::Failed {
                    failure: Failure::Killed,
                    ..
                } => None,
                TurnEnd::Answered(_) | TurnEnd::Failed { .. } => Some(Evidence::Good),
            },
            _ => None,
        }
    }

    pub fn may_be_repeat(&mut self, task: &TaskId, event: &Event) -> bool {
        matches!(event, Event::Report(..))
            && self
                .account(task)
                .live
                .run
                .as_ref()
                .is_some_and(|run| run.was_attached)
    }

    pub fn attached(&mut self, id: RunId, host: &Host, now: Timestamp) {
        let mut run = Run::new(id, host.turn.clone(), host.started_at);
        run.was_attached = true;
        run.was_seen_overdue = now >= host.started_at + self.policy.turn_timeout;
        self.account(&host.turn.task.id).live.run = Some(run);
    }

    pub fn spoke(&mut self, host: &Host, words: &str) {
        let knew = (host.turn.message.clone(), host.taken.clone());
        self.account(&host.turn.task.id)
            .spoken
            .insert(words.into(), knew);
    }

    pub fn steered(&mut self, host: &Host) -> Judged {
        let task = &host.turn.task.id;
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

    pub fn restarted(&mut self, hosts: &[Host], journal: &BTreeMap<TaskId, Record>) -> Judged {
        for Host { id, turn, .. } in hosts {
            rule!(
                journal[&turn.task.id].attempt_id() == Some(id),
                "{}: T1: the journal does not know an attempt",
                turn.task.id
            );
        }
        self.unanswered.clear();
        self.suspended.clear();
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

    pub fn before(&mut self, task: &Task, event: &Event, now: Timestamp) -> Cause {
        let (can_resume, time_limit) = (self.policy.can_resume, self.policy.turn_timeout);
        let account = self.account(task.id());
        let live = &mut account.live;

        if let Event::Request(ticket, Request::Cancel(_) | Request::OperatorCancel { .. }) = event {
            live.cancellations.push(*ticket);
        }
        match event {
            Event::Outage(_) if live.run.is_none() && task.status().phase != Phase::Parked => {
                return Cause::Outage;
            }
            Event::Report(_, _, report) => {
                live.has_unsaved_report = true;
                if let (Report::Asked { at, .. }, Some(run)) = (report, &mut live.run) {
                    // A turn that asks after its deadline has not ended in time.
                    run.was_seen_overdue |= *at >= run.started_at + time_limit;
                }
            }
            Event::OverBudget(Charge::Usage { .. }, _) => {
                // It may be stopped for that at any later look.
                live.run
                    .iter_mut()
                    .for_each(|run| run.was_seen_overdue = true);
            }
            Event::Summarized { elapsed, .. } => return Cause::Summary(*elapsed),
            Event::TurnEnded(_, TurnEnd::Unavailable { .. }) => {
                // One that had named its outcome has done its work, and a later turn is a new round.
                live.refused = live
                    .run
                    .take()
                    .filter(|run| !run.has_outcome)
                    .map(|run| run.turn);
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
            Event::Call(run, _, WorkerCall::Outcome(outcome)) => {
                return Cause::Outcome(*run, outcome.text.clone());
            }
            Event::TurnEnded(_, end) => {
                let run = live.run.take().filter(|run| !run.is_stopped);
                if let (Some(run), TurnEnd::Answered(_)) = (run, end) {
                    return Cause::Finished(woken_by(&run.turn));
                }
            }
            // A timestamp that is far ahead of onit's clock is not believed.
            Event::Request(_, Request::Cancel(asked))
                if asked.at > now + Duration::from_secs(300) =>
            {
                return Cause::Cancel(Cancellation {
                    at: now,
                    ..asked.clone()
                });
            }
            Event::Request(_, Request::Cancel(asked)) => return Cause::Cancel(asked.clone()),
            Event::PeerAnswered(_, Err(_)) => return Cause::PeerError,
            Event::Request(_, Request::OperatorCancel { .. }) => account.is_excused = true,

            Event::Sent(_) => live.is_sending = false,
            Event::Shutdown(_) => live.is_draining = true,
            _ => {}
        }
        Cause::Other
    }

    pub fn committed(
        &mut self,
        task: &Task,
        (step, is_committed): (&Step, bool),
        cause: &Cause,
        stored: Option<&Record>,
        now: Timestamp,
    ) -> Judged {
        let is_stored = stored.map_or(task.record().is_blank(), |it| it == task.record());
        let live = &mut self.account(task.id()).live;
        live.has_unsaved_report &= !is_committed;
        rule!(
            is_committed || is_stored || live.has_unsaved_report,
            "A4: a change was not journaled"
        );
        rule!(
            task.next_deadline().is_none_or(|due| due > now),
            "its timer would spin"
        );
        let account = self.tasks.entry(task.id().clone()).or_default();
        account.has_waited |= step
            .notes
            .iter()
            .any(|note| matches!(note, Note::Asked { .. }));
        step.notes
            .iter()
            .try_for_each(|note| self.approvals.committed(note))?;
        if account.anchor.is_none() && task.status().message_id.is_some() {
            account.anchor = Some(now);
        }
        account.check_timeout(step, cause, self.policy.turn_timeout, now)?;
        for note in &step.notes {
            if let (Note::Fenced { .. } | Note::Claimed { .. }, Cause::Outage) = (note, cause) {
                self.agents[agent_of(task.id())].check_failure(task.id())?;
            }
            match note {
                Note::Wrote {
                    serial,
                    kind,
                    text: Some(text),
                    ..
                } => {
                    account.kinds.insert(*serial, *kind);
                    if *kind == Kind::Update && !is_news_of_a_request(text.start()) {
                        account.check_cadence(cause, self.policy.interval_seconds, now)?;
                    }
                }
                Note::SentBack { .. } => account.withdraw_claim(),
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
                Note::Fenced { message_id, .. } | Note::Tombstoned { message_id, .. } => {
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
        (authority, peer): (&Authority, &Peer),
        now: Timestamp,
    ) -> Judged {
        match effect {
            Effect::StartTurn(id, _, turn) => {
                rule!(
                    matches!(cause, Cause::Read),
                    "A1: a turn starts without a fresh read"
                );

                self.account(task).check_repeats(turn, turn.may_repeat)?;
                self.agent(task).started(task)?;
                self.budgets.check_start(task, now)?;
                self.account(task)
                    .start(*id, turn, authority.task(task), peer, now)
            }
            Effect::Read(id, _) => {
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
                self.answered(*ticket)?;
                let is_cancellation = self.account(task).live.cancellations.contains(ticket);
                match verdict {
                    Ok(it) if it.disposition == Disposition::Canceled && is_cancellation => {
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

    pub fn check_room(&self, turn: &Turn, hosts: &[Host], slots: usize) -> Judged {
        let others = hosts.iter().filter(|it| it.is_working()).map(|it| &it.turn);
        let mut others = others.filter(|it| agent_of(&it.task.id) == agent_of(&turn.task.id));
        rule!(
            others.clone().all(|it| it.task.id != turn.task.id),
            "T4: two attempts run at once"
        );
        rule!(
            others.clone().count() < slots,
            "A5: there are more turns than slots"
        );
        let shares = others
            .any(|it| it.task.caller == turn.task.caller && it.task.context == turn.task.context);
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
