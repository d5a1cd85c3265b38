//! Commit, then act; and what a task does while the journal cannot be written.

use std::{mem, rc::Rc, time::Duration};

use actix::prelude::*;
use jiff::Timestamp;

use super::{TaskActor, post};
use crate::{
    journal::JournalError,
    lifecycle::{
        AnyNote, AttemptNote, Command, Effect, Event, Input, Instruction, Suspension, Task,
        Transition, Unavailable,
    },
    model::TaskState,
    ports::{AuthorityError, Delivery, PeerCall, PeerError, TurnEnd},
    supervisor::{Alert, Report},
};

const COMMIT_RETRY: Duration = Duration::from_secs(1);
/// How long a step that only joins the line waits to share its commit with what comes of that.
const COMMIT_DELAY: Duration = Duration::from_millis(25);

/// What has been decided and is not on disk yet.
#[derive(Default)]
pub(super) struct Unsaved {
    changed: bool,
    notes: Vec<(Timestamp, AnyNote)>,
    commands: Vec<Command>,
    effects: Vec<Effect>,
    /// The last commit failed.
    failing: bool,
    retry_is_armed: bool,
    grace_is_over: bool,
    delay: Option<SpawnHandle>,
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
}

impl TaskActor {
    pub(super) fn decide(&mut self, input: impl Into<Input>) {
        let (input, now) = (input.into(), Timestamp::now());
        self.unsaved.grace_is_over |= matches!(input, Input::Event(Event::GraceOver));
        self.adopt_latest_settings();
        let Transition {
            step,
            availability,
            charge,
            notes,
            commands,
        } = self.task.apply(input, now);
        let (id, record) = (self.task.id(), self.task.record());
        // They leave no trace outside, so they need not wait for the commit.
        if let Some(shown) = availability {
            let report = Report::Availability(record.agent().clone(), id.clone(), shown);
            self.services.supervisor.do_send(report);
        }
        if let Some(charge) = charge {
            let report = Report::Charged(id.clone(), record.caller.handle.clone(), charge);
            self.services.supervisor.do_send(report);
        }
        self.services.snapshots.metrics.observe(&step, record);
        for note in &notes {
            log::info!(target: "onit", "task {:?}: {note}", self.task.id());
        }
        for note in &step.notes {
            log::log!(target: "onit", note.level(), "task {:?}: {note}", self.task.id());
        }
        // An event that came to nothing leaves nothing in the journal.
        if !self.task.record().is_blank() {
            let notes = notes.into_iter().map(AnyNote::Attempt);
            let notes = notes.chain(step.notes.into_iter().map(AnyNote::Task));
            self.unsaved.notes.extend(notes.map(|note| (now, note)));
            self.unsaved.changed |= step.changed || !self.unsaved.notes.is_empty();
        }
        self.unsaved.commands.extend(commands);
        self.unsaved.effects.extend(step.effects);
    }

    fn adopt_latest_settings(&mut self) {
        if let Some(latest) = self.services.agent(self.task.record().agent())
            && !Rc::ptr_eq(&latest, &self.agent)
            && self.task.adopt(latest.settings.policy, latest.turns)
        {
            self.agent = latest;
        }
    }

    pub(super) fn commit(&mut self, ctx: &mut Context<Self>) {
        if !self.unsaved.changed {
            return self.act(ctx);
        }
        if self.may_delay_commit() {
            return self.delay_commit(ctx);
        }
        if let Some(timer) = self.unsaved.delay.take() {
            ctx.cancel_future(timer);
        }
        let (id, record) = (self.task.id().clone(), self.task.record().clone());
        let saved =
            self.services
                .journal
                .save_task_in_pieces(id, record, self.unsaved.notes.clone());
        ctx.wait(saved.into_actor(self).map(|saved, actor, ctx| match saved {
            Ok(()) => actor.on_committed(ctx),
            Err(error) => actor.on_commit_failed(&error, ctx),
        }));
    }

    /// Whether it has offered to go, and so must start nothing by itself.
    pub(super) fn is_leaving(&self) -> bool {
        self.offers_suspension || self.may_retire()
    }

    pub(super) fn suspension(&self) -> Option<Suspension> {
        let may = self.services.is_crowded.get() && !self.unsaved.changed;
        self.task.suspension().filter(|_| may)
    }

    /// A task keeps what it could not store until a shutdown's grace period is over.
    pub(super) fn may_retire(&self) -> bool {
        self.task.is_at_rest() && (!self.unsaved.changed || self.unsaved.grace_is_over)
    }

    /// A place in line is answered within microseconds, and leads straight to a receipt or a turn.
    /// Claims and reads leave no trace outside, so they need not wait for the commit. All else does.
    fn may_delay_commit(&self) -> bool {
        let joins_line =
            |effect: &Effect| matches!(effect, Effect::Claim(it) if it.place.is_some());
        let can_wait = |effect: &Effect| {
            joins_line(effect) || matches!(effect, Effect::Read(_) | Effect::Answer(..))
        };
        let Unsaved {
            effects,
            delay,
            failing,
            commands,
            ..
        } = &self.unsaved;
        !failing
            && commands.is_empty()
            && effects.iter().all(can_wait)
            && (delay.is_some() || effects.iter().any(joins_line))
    }

    fn delay_commit(&mut self, ctx: &mut Context<Self>) {
        let effects = mem::take(&mut self.unsaved.effects).into_iter();
        let (answers, harmless): (Vec<_>, _) =
            effects.partition(|it| matches!(it, Effect::Answer(..)));
        self.unsaved.effects = answers;
        harmless.into_iter().for_each(|it| self.perform(it, ctx));
        self.unsaved.delay.get_or_insert_with(|| {
            ctx.run_later(COMMIT_DELAY, |actor, ctx| {
                actor.unsaved.delay = None;
                post(Event::Wake, ctx);
            })
        });
    }

    fn act(&mut self, ctx: &mut Context<Self>) {
        // Whoever gets an answer may look at the task next.
        self.services.snapshots.publish(&self.task);
        let (snapshots, task) = (&self.services.snapshots, &self.task);
        snapshots.publish_approval(task.id(), task.approval(), task.awaits_answer());
        if let Some((_, worker)) = self.instructions.take_if(|_| !self.task.has_run()) {
            let _ = worker.send(Instruction::Release);
        }
        for command in mem::take(&mut self.unsaved.commands) {
            self.obey(command, ctx);
        }
        for effect in mem::take(&mut self.unsaved.effects) {
            self.perform(effect, ctx);
        }
        self.finish_step(ctx);
    }

    fn on_committed(&mut self, ctx: &mut Context<Self>) {
        self.unsaved.changed = false;
        let asks = |(_, note): &(_, _)| matches!(note, AnyNote::Attempt(AttemptNote::Asked { .. }));
        if mem::take(&mut self.unsaved.notes).iter().any(asks)
            && let Some(approval) = self.task.approval()
        {
            self.services.snapshots.alert(Alert::Approval(approval));
        }
        let record = self.task.record();
        if mem::replace(&mut self.unsaved.state, record.state) != record.state
            && record.state == TaskState::Failed
        {
            let (agent, task) = (record.agent().clone(), self.task.id().clone());
            self.services.snapshots.alert(Alert::Failed { agent, task });
        }
        if mem::take(&mut self.unsaved.failing) {
            log::info!(
                "task {:?}: the journal can be written again",
                self.task.id()
            );
            return self.step(Event::JournalUp, ctx);
        }
        self.act(ctx);
    }

    /// Takes back whatever must not happen before its cause is durable.
    fn on_commit_failed(&mut self, error: &JournalError, ctx: &mut Context<Self>) {
        if !mem::replace(&mut self.unsaved.failing, true) {
            log::error!(
                "task {:?}: cannot write the journal: {error}",
                self.task.id()
            );
            self.decide(Event::JournalDown);
        }
        // An attempt must not lose its lease or its work for this. Its instructions wait for the commit.
        let is_urgent = |it: &mut Command| !matches!(it, Command::Instruct(..));
        let urgent: Vec<_> = self.unsaved.commands.extract_if(.., is_urgent).collect();
        urgent.into_iter().for_each(|it| self.obey(it, ctx));
        let mut kept = Vec::new();
        while !self.unsaved.effects.is_empty() {
            for effect in mem::take(&mut self.unsaved.effects) {
                match effect {
                    Effect::Answer(ticket, _) => {
                        self.perform(Effect::Answer(ticket, Err(Unavailable::Journal)), ctx);
                    }
                    Effect::Send(_) => {
                        self.decide(Event::Sent(Delivery::Unknown(AuthorityError::new(
                            Unavailable::Journal,
                        ))));
                    }
                    Effect::CallPeer(call, _, PeerCall::Send { .. } | PeerCall::Cancel(_)) => {
                        let error = PeerError::NotSent(AuthorityError::new(Unavailable::Journal));
                        self.decide(Event::PeerAnswered(call, Err(error)));
                    }
                    Effect::StartTurn(run, _) => {
                        self.decide(Event::TurnEnded(run, TurnEnd::Stopped))
                    }
                    Effect::AnswerWorker(..) => kept.push(effect),
                    harmless => self.perform(harmless, ctx),
                }
            }
        }
        self.unsaved.effects = kept;
        self.services.snapshots.publish(&self.task);
        if !mem::replace(&mut self.unsaved.retry_is_armed, true) {
            ctx.run_later(COMMIT_RETRY, |actor, ctx| {
                actor.unsaved.retry_is_armed = false;
                post(Event::Wake, ctx);
            });
        }
        self.finish_step(ctx);
    }
}
