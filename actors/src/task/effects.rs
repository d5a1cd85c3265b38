//! Performing what the lifecycle has decided.

use std::{panic::AssertUnwindSafe, sync::Arc};

use actix::prelude::*;
use futures_util::FutureExt;
use tokio::{
    sync::{mpsc, oneshot},
    task::JoinHandle,
};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

use super::{News, Posted, TaskActor};
use crate::{
    lifecycle::{Effect, Event, RunId},
    model::{Assignment, PeerCall},
    ports::TurnLink,
};

impl TaskActor {
    pub(super) fn perform(&mut self, effect: Effect, ctx: &Context<Self>) {
        let (id, agent) = (self.task.id().clone(), self.agent.clone());
        match effect {
            Effect::Answer(ticket, verdict) => answer(self.answers.remove(&ticket), verdict),
            Effect::Read(read, window) => {
                let call =
                    async move { Event::Read(read, agent.authority.read(&id, &window).await) };
                self.read = Some(AbortOnDropHandle::new(self.spawn(call, ctx)));
            }
            Effect::Send(reply) => {
                self.run_to_the_end(
                    async move { Event::Sent(agent.authority.reply(reply).await) },
                    ctx,
                );
            }
            Effect::Summarize { elapsed, request } => {
                let call = async move {
                    let summary = agent.summarizer.summarize(&request).await;
                    let summary = summary
                        .inspect_err(|cause| log::warn!("task {id:?}: no summary: {cause}"))
                        .ok();
                    Event::Summarized { elapsed, summary }
                };
                self.summary = Some(AbortOnDropHandle::new(self.spawn(call, ctx)));
            }
            Effect::AbandonSummary => self.summary = None,
            Effect::CallPeer(call_id, peer, call) => {
                let (task, is_read) = (self.task.reference(), matches!(call, PeerCall::Read(_)));
                let call = async move {
                    Event::PeerAnswered(call_id, agent.peers.call(&task, &peer, &call).await)
                };
                match is_read {
                    true => drop(self.spawn(call, ctx)),
                    false => self.run_to_the_end(call, ctx),
                }
            }

            Effect::Claim(claim) => self.liveness.tell(News::Claim(claim)),
            Effect::Availability(shown) => self.liveness.tell(News::Availability(shown)),
            Effect::Charge(charge) => {
                self.unsaved.note_charge(&charge);
                self.liveness.tell(News::Charge(
                    self.task.record().caller.handle.clone(),
                    charge,
                ));
            }

            Effect::StartTurn(run, assignment, turn) => {
                let link = self.link(run, assignment, ctx);
                self.run_to_the_end(
                    async move { Event::TurnEnded(run, agent.worker.run(*turn, link).await) },
                    ctx,
                );
            }
            Effect::Attach(run, assignment) => {
                let link = self.link(run, assignment, ctx);
                self.run_to_the_end(
                    async move { Event::TurnEnded(run, agent.worker.attach(link).await) },
                    ctx,
                );
            }
            Effect::Instruct(run, instruction) => {
                if let Some((_, worker)) = self.instructions.as_ref().filter(|(own, _)| *own == run)
                {
                    // A worker that has returned needs no instruction.
                    let _ = worker.send(instruction);
                }
            }
            Effect::AnswerWorker(ticket, result) => {
                answer(self.worker_answers.remove(&ticket), result)
            }
            Effect::WrapUp(step) => {
                let stop = self.new_stop();
                self.run_to_the_end(
                    async move {
                        Event::WrappedUp(
                            stop.run_until_cancelled(agent.worker.wrap_up(*step)).await,
                        )
                    },
                    ctx,
                );
            }
            Effect::Discard(work) => {
                let (task, checkout) = *work;
                self.run_to_the_end(
                    async move {
                        agent.worker.discard(task, checkout).await;
                        Event::Wake
                    },
                    ctx,
                );
            }
            Effect::StopTurn => self.turn = None,
        }
    }

    fn link(&mut self, run: RunId, assignment: Box<Assignment>, ctx: &Context<Self>) -> TurnLink {
        let (sender, instructions) = mpsc::unbounded_channel();
        self.instructions = Some((run, sender));
        TurnLink {
            task: ctx.address().recipient(),
            run,
            stop: self.new_stop(),
            assignment: assignment.into(),
            instructions: Arc::new(instructions.into()),
        }
    }

    /// What [`Effect::StopTurn`] cancels from now on.
    fn new_stop(&mut self) -> CancellationToken {
        let stop = CancellationToken::new();
        self.turn = Some(stop.clone().drop_guard());
        stop
    }

    /// Runs a call to a port off the actors' thread, and posts what comes of it.
    fn spawn(
        &self,
        call: impl Future<Output = Event> + Send + 'static,
        ctx: &Context<Self>,
    ) -> JoinHandle<()> {
        let actor = ctx.address();
        let ended = AssertUnwindSafe(call).catch_unwind();
        self.services
            .runtime
            .spawn(ended.map(move |event| actor.do_send(Posted(event.ok()))))
    }

    /// For a call that leaves a trace outside. Should the actor panic, it is not rebuilt before this has ended.
    fn run_to_the_end(
        &self,
        call: impl Future<Output = Event> + Send + 'static,
        ctx: &Context<Self>,
    ) {
        let liveness = self.liveness.clone();
        self.spawn(call.inspect(move |_| drop(liveness)), ctx);
    }
}

/// Whoever asked may have hung up, which changes nothing.
fn answer<T>(asker: Option<oneshot::Sender<T>>, answer: T) {
    if let Some(asker) = asker {
        let _ = asker.send(answer);
    }
}
