//! Commit, then act; and what a task does while the journal cannot be written.

use std::{
    mem,
    sync::Arc,
    time::{Duration, Instant},
};

use actix::prelude::*;
use jiff::{SignedDuration, Timestamp};

use super::{News, TaskActor, wake};
use crate::{
    journal::{Commit, Entry, JournalError},
    lifecycle::{Charge, Durability, Effect, Event, Note, Shutdown, Task, Unavailable},
    model::{Delivery, PeerCall, PeerError, PortError, TaskState, TurnEnd},
    monitor::Alert,
};

const COMMIT_RETRY: Duration = Duration::from_secs(1);
/// How long notes and answers wait for a later step to share their commit.
const COMMIT_DELAY: Duration = Duration::from_millis(25);

const SHORTEST_SLEEP: SignedDuration = SignedDuration::from_secs(2);

/// What has been decided and is not on disk yet.
#[derive(Default)]
pub(super) struct Unsaved {
    durability: Option<Durability>,
    entries: Vec<Entry>,
    effects: Vec<Effect>,
    /// The last commit failed.
    is_failing: bool,
    /// It brings on the next commit, if no step does.
    timer: Option<SpawnHandle>,
    grace_is_over: bool,
    /// They undo what the supervisor has been charged ahead of the commit.
    refunds: Vec<Charge>,
    /// The task's state at the last commit.
    state: TaskState,
}

impl Unsaved {
    pub fn of(task: &Task) -> Self {
        Self {
            state: task.record().state,
            ..Self::default()
        }
    }

    /// A task keeps what it could not store until a shutdown's grace period is over.
    pub fn keeps_actor(&self) -> bool {
        self.durability.is_some() && !self.grace_is_over
    }

    pub fn note_charge(&mut self, charge: &Charge) {
        self.refunds
            .extend(charge.reversed().filter(|_| self.durability.is_some()));
    }

    fn has_request_for_approval(&self) -> bool {
        self.entries
            .iter()
            .any(|entry| matches!(entry.note, Note::Asked { .. }))
    }
}

/// After a panic the task goes on from its last commit, and makes those charges again.
impl Drop for TaskActor {
    fn drop(&mut self) {
        for refund in mem::take(&mut self.unsaved.refunds) {
            self.liveness.tell(News::Charge(
                self.task.record().caller.handle.clone(),
                refund,
            ));
        }
    }
}

impl TaskActor {
    pub(super) fn decide(&mut self, event: Event) {
        self.unsaved.grace_is_over |= matches!(event, Event::Shutdown(Shutdown::GraceOver(_)));
        self.adopt_latest_settings();
        let (at, awake) = (Timestamp::now(), Instant::now());
        let (last_at, last_awake) = mem::replace(&mut self.last_step, (at, awake));
        // The monotonic clock stands still while the machine sleeps.
        let slept = at.duration_since(last_at)
            - SignedDuration::try_from(awake - last_awake).unwrap_or_default();
        if slept.abs() >= SHORTEST_SLEEP {
            self.decide(Event::Slept(slept));
        }
        let step = self.task.apply(event, at);
        let agent = &self.task.record().agent;
        for measure in step.measures {
            self.services.monitor.metrics.observe(agent, measure);
        }
        for note in step.notes {
            note.log(self.task.id(), agent);
            self.unsaved
                .entries
                .extend(step.durability.map(|_| Entry { at, note }));
        }
        self.unsaved.durability = self.unsaved.durability.max(step.durability);
        self.unsaved.effects.extend(step.effects);
    }

    pub(super) fn commit(&mut self, ctx: &mut Context<Self>) {
        let can_wait = self.unsaved.effects.iter().all(Effect::can_wait_for_commit);
        match self.unsaved.durability {
            None => self.act(|_| true, ctx),
            Some(Durability::Later) if can_wait => {
                self.act(Effect::may_precede_commit, ctx);
                if !self.unsaved.entries.is_empty()
                    || !self.unsaved.effects.is_empty()
                    || !self.task.has_run()
                {
                    self.commit_after(COMMIT_DELAY, ctx);
                }
            }
            Some(Durability::Later | Durability::Now) => self.save(ctx),
        }
    }

    fn adopt_latest_settings(&mut self) {
        let latest = self.latest_agent.borrow();
        if !Arc::ptr_eq(&latest, &self.agent) && self.task.adopt(latest.settings.policy) {
            self.agent = latest.clone();
        }
    }

    fn commit_after(&mut self, wait: Duration, ctx: &mut Context<Self>) {
        self.unsaved.timer.get_or_insert_with(|| {
            ctx.run_later(wait, |actor, ctx| {
                actor.unsaved.timer = None;
                actor.unsaved.durability = actor.unsaved.durability.and(Some(Durability::Now));
                wake(ctx);
            })
        });
    }

    fn save(&mut self, ctx: &mut Context<Self>) {
        if let Some(timer) = self.unsaved.timer.take() {
            ctx.cancel_future(timer);
        }
        self.unsaved.durability = Some(Durability::Now);
        let saved = self.services.journal.commit(Commit {
            id: self.task.id().clone(),
            record: self.task.record().clone(),
            entries: self.unsaved.entries.clone(),
            program: self.agent.settings.program,
        });
        ctx.wait(saved.into_actor(self).map(|saved, actor, ctx| match saved {
            Ok(()) => actor.on_committed(ctx),
            Err(error) => actor.on_commit_failed(&error, ctx),
        }));
    }

    /// Performs the effects that are due, and keeps the others.
    fn act(&mut self, is_due: impl Fn(&Effect) -> bool, ctx: &mut Context<Self>) {
        // Whoever gets an answer may look at the task next.
        let mut status = self.task.status();
        status
            .approval
            .take_if(|_| self.unsaved.has_request_for_approval());
        self.services.monitor.publish(status);
        for effect in mem::take(&mut self.unsaved.effects) {
            match is_due(&effect) {
                true => self.perform(effect, ctx),
                false => self.unsaved.effects.push(effect),
            }
        }
        self.finish_step(ctx);
    }

    fn on_committed(&mut self, ctx: &mut Context<Self>) {
        let (id, record, monitor) = (self.task.id(), self.task.record(), &self.services.monitor);
        if self.unsaved.has_request_for_approval()
            && let Some(approval) = self.task.status().approval
        {
            monitor.alert(Alert::Approval(*approval));
        }
        if mem::replace(&mut self.unsaved.state, record.state) != record.state {
            let (agent, task) = (record.agent.clone(), id.clone());
            if record.state == TaskState::Failed {
                monitor.alert(Alert::Failed { agent, task });
            } else if record.state == TaskState::Completed {
                monitor.alert(Alert::Completed { agent, task });
            } else if record.state == TaskState::InputRequired
                && self.task.status().approval.is_none()
            {
                monitor.alert(Alert::Question { agent, task });
            }
        }
        (self.unsaved.durability, self.unsaved.entries) = (None, Vec::new());
        self.unsaved.refunds = Vec::new();
        if mem::take(&mut self.unsaved.is_failing) {
            log::info!("task {id:?}: the journal can be written again");
            return self.step(Event::JournalUp, ctx);
        }
        self.act(|_| true, ctx);
    }

    /// Takes back whatever must not happen before its cause is durable.
    fn on_commit_failed(&mut self, error: &JournalError, ctx: &mut Context<Self>) {
        if !mem::replace(&mut self.unsaved.is_failing, true) {
            log::error!(
                "task {:?}: cannot write the journal: {error}",
                self.task.id()
            );
            self.decide(Event::JournalDown);
        }
        let not_sent = || PortError::new(Unavailable::Journal);
        let mut kept = Vec::new();
        while !self.unsaved.effects.is_empty() {
            for effect in mem::take(&mut self.unsaved.effects) {
                match effect {
                    Effect::Answer(ticket, _) => {
                        kept.push(Effect::Answer(ticket, Err(Unavailable::Journal)))
                    }
                    Effect::Send(_) => self.decide(Event::Sent(Delivery::Unknown(not_sent()))),
                    Effect::CallPeer(call, _, PeerCall::Send { .. } | PeerCall::Cancel(_)) => {
                        self.decide(Event::PeerAnswered(
                            call,
                            Err(PeerError::NotSent(not_sent())),
                        ));
                    }
                    Effect::StartTurn(run, ..) => {
                        self.decide(Event::TurnEnded(run, TurnEnd::Stopped))
                    }
                    Effect::WrapUp(_) => self.decide(Event::WrappedUp(None)),
                    // An attempt must not lose its lease for this.
                    Effect::Attach(..)
                    | Effect::Discard(_)
                    | Effect::StopTurn
                    | Effect::Read(..)
                    | Effect::CallPeer(_, _, PeerCall::Read(_))
                    | Effect::Summarize { .. }
                    | Effect::AbandonSummary
                    | Effect::Claim(_)
                    | Effect::Availability(_)
                    | Effect::Charge(_)
                    | Effect::Instruct(..)
                    | Effect::AnswerWorker(..) => kept.push(effect),
                }
            }
        }
        self.unsaved.effects = kept;
        self.commit_after(COMMIT_RETRY, ctx);
        // A worker takes what it is told for journaled.
        self.act(
            |effect| {
                !matches!(
                    effect,
                    Effect::Instruct(..) | Effect::AnswerWorker(..) | Effect::Discard(_)
                )
            },
            ctx,
        );
    }
}
