//! A task's actor: decide, commit, act. A crash can come between any two of those.

use onit_actors::{lifecycle::*, model::*};

use crate::{
    Judged, authority::latest, budgets::Budgets, host::Host, services::Job, supervisor::News,
    team::agent_of, world::World,
};

impl World {
    pub fn handle(&mut self, id: &TaskId) -> Judged {
        let (now, detaches) = (self.clock(), self.onit.detaches());
        let actor = self.onit.actors.get_mut(id).expect("an actor");
        let (event, from_supervisor) = actor.mail.pop_front().expect("mail");
        if !from_supervisor && actor.is_leaving {
            return Ok(());
        }
        actor.handled += u64::from(from_supervisor);
        let must_leave_alone = matches!(event, Event::Shutdown(Shutdown::GraceOver(_)))
            && detaches
            && actor.task.next_deadline().is_none_or(|due| due > now)
            && (self.hosts.iter()).any(|it| it.turn.task.id == *id && it.is_undecided());
        let mut evidence = self.referee.evidence_in(id, &event);
        let may_be_repeat = self.referee.may_be_repeat(id, &event);
        let cause = self.referee.before(&actor.task, &event, now);
        let of_budget = Budgets::part_of(&event);
        let told = self.history.is_some().then(|| describe(&event));
        let step = actor.task.apply(event, now);
        evidence.take_if(|_| {
            may_be_repeat
                && !step
                    .effects
                    .contains(&Effect::Availability(Availability::Working))
        });
        rule!(
            !(must_leave_alone && step.effects.contains(&Effect::StopTurn)),
            "T2: the end of the grace period stops an attempt that onit leaves"
        );
        self.log(|| format!("{id} {} -> {:?}", told.unwrap_or_default(), step.notes));
        if self.is_unlucky(400) {
            return self.restart("crash before the commit");
        }

        let task = &self.onit.actors[id].task;
        // Only a report's small change waits here for a later commit.
        let is_stored = step
            .durability
            .is_some_and(|it| it == Durability::Now || !task.has_run());
        self.referee
            .committed(task, (&step, is_stored), &cause, self.journal.get(id), now)?;
        let (old, new) = (self.journal.get(id), task.record());
        let owed_wrap_up = old.is_some_and(Record::owes_wrap_up);
        let mut used = self
            .referee
            .budgets
            .committed(id, of_budget, (old, new), now);
        if is_stored {
            self.totals.store(old, new, now);
            self.journal.insert(id.clone(), new.clone());
        }
        if self.has_team && used.is_some() {
            self.referee
                .budgets
                .check_journal(&new.caller.handle, &self.totals)?;
        }
        if is_stored {
            self.check_delivery(id, owed_wrap_up, &step.notes)?;
        }
        self.release_hosts(id);
        for effect in step.effects {
            if self.is_unlucky(
                if matches!(
                    effect,
                    Effect::Attach(..) | Effect::Instruct(..) | Effect::WrapUp(_)
                ) {
                    50
                } else {
                    400
                },
            ) {
                return self.restart("crash after the commit");
            }
            self.referee
                .performed(id, &effect, &cause, (&self.authority, &self.peer), now)?;
            let news = match effect {
                Effect::Availability(shown) => News::Turn(evidence.take(), Some(shown)),
                Effect::Charge(charge) => News::Charge(used.take(), Some(charge)),
                Effect::Claim(claim) => News::Claim(claim),
                other => {
                    self.perform(id, other)?;
                    continue;
                }
            };
            self.onit.to_supervisor.push_back((id.clone(), news));
        }
        // What the referee has seen, and the task has kept to itself.
        let unreported = [
            evidence.map(|it| News::Turn(Some(it), None)),
            used.map(|it| News::Charge(Some(it), None)),
        ];
        self.onit.to_supervisor.extend(
            unreported
                .into_iter()
                .flatten()
                .map(|news| (id.clone(), news)),
        );
        self.offer(id);
        Ok(())
    }

    /// What the actor has under way ends before the supervisor hears of it, and no result gets through.
    pub fn panic(&mut self, id: &TaskId) {
        let is_own = |host: &Host| host.turn.task.id == *id;
        if self.onit.actors.get(id).is_none_or(|it| it.is_leaving)
            || self.hosts.iter().any(|it| is_own(it) && !it.is_in_touch())
        {
            return;
        }
        let actor = self.onit.actors.remove(id).expect("an actor");
        self.log(|| format!("{id} has an actor that panics"));
        self.hosts.retain(|host| !is_own(host));
        self.onit.wrap_ups.retain(|it| it.step.task.id != *id);
        for (task, job) in self
            .onit
            .jobs
            .extract_if(.., |(task, _)| task == id)
            .collect::<Vec<_>>()
        {
            self.serve(&task, job);
        }
        self.referee.panicked(id);
        self.onit
            .to_supervisor
            .push_back((id.clone(), News::Panicked(actor.incarnation)));
    }

    fn offer(&mut self, id: &TaskId) {
        let actor = self.onit.actors.get_mut(id).expect("an actor");
        let activity = actor.task.activity(self.onit.children.is_crowded());
        let was_idle = std::mem::replace(&mut actor.is_idle, matches!(activity, Activity::Idle));
        actor.is_leaving = matches!(activity, Activity::AtRest | Activity::Suspendable(_));
        if actor.is_leaving || actor.is_idle != was_idle {
            let news = News::Activity(actor.incarnation, activity, actor.handled);
            self.onit.to_supervisor.push_back((id.clone(), news));
        }
    }

    fn perform(&mut self, id: &TaskId, effect: Effect) -> Judged {
        let mut start = |job| self.onit.jobs.push((id.clone(), job));
        match effect {
            Effect::Read(read, window) => start(Job::Read(read, window)),
            Effect::Send(reply) => start(Job::Send(reply)),
            Effect::CallPeer(id, _, call) => start(Job::CallPeer(id, call)),
            Effect::Summarize { elapsed, .. } => start(Job::Summarize(elapsed)),
            Effect::StartTurn(run, assignment, turn) => {
                self.referee
                    .check_room(&turn, &self.hosts, self.slots[agent_of(id)])?;
                self.check_out(run, &turn)?;
                self.hosts
                    .push(Host::new(assignment.attempt, run, *turn, self.clock()));
            }
            Effect::Attach(run, _) => self.attach(id, run),
            Effect::Instruct(run, instruction) => self.instruct(id, run, instruction),
            Effect::WrapUp(step) => self.start_wrap_up(*step)?,
            Effect::StopTurn => {
                self.stop_wrap_up(id);
                let own = self.hosts.iter_mut().filter(|it| it.turn.task.id == *id);
                own.for_each(|host| host.must_stop = true);
            }
            Effect::AbandonSummary
            | Effect::Discard(_)
            | Effect::Answer(..)
            | Effect::AnswerWorker(..)
            | Effect::Claim(_)
            | Effect::Availability(_)
            | Effect::Charge(_) => {}
        }
        Ok(())
    }
}

/// An event on one line, with a read cut down to what matters.
fn describe(event: &Event) -> String {
    match event {
        Event::Read(id, Ok(Some(view))) => {
            format!("{id:?} shows {:?} at {}", view.state, latest(view))
        }
        other => format!("{other:?}"),
    }
}
