//! Performing what the lifecycle has decided.

use std::{panic::AssertUnwindSafe, rc::Rc, sync::Arc};

use actix::prelude::*;
use futures_util::FutureExt;
use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::CancellationToken;

use super::{AgentServices, TaskActor, TurnLink, post};
use crate::{
    journal::Journal,
    lifecycle::{Command, Effect, Event, Input, Kind, RunId, WrapUp},
    ports::{
        Authority, AuthorityError, Delegator, Delivery, PeerCall, Reply, SummaryRequest, Turn,
    },
    supervisor::Report,
};

impl TaskActor {
    pub(super) fn perform(&mut self, effect: Effect, ctx: &mut Context<Self>) {
        let id = self.task.id().clone();
        let (agent, record) = (self.agent.clone(), self.task.record());
        match effect {
            Effect::Read(read) => {
                cancel(self.read.take(), ctx);
                let (authority, window) = (agent.ports.authority.clone(), self.task.window());
                let work =
                    async move { Event::Read(read, authority.read_head(&id, &window).await) };
                self.read = Some(self.run_within(work, ctx));
            }
            Effect::Send(reply) => {
                let kind = self.task.kind_in_flight().unwrap_or(Kind::Update);
                let kind = (!self.task.is_asking_for_approval()).then_some(kind);
                let journal = self.services.journal.clone();
                let work = async move {
                    Event::Sent(send(&*agent.ports.authority, &journal, reply, kind).await)
                };
                self.run_to_the_end(work, ctx);
            }
            Effect::CallPeer(call_id, peer, call) => {
                let is_read = matches!(call, PeerCall::Read(_));
                let delegator = Delegator {
                    agent: record.agent().clone(),
                    task: id,
                    context: record.context.clone(),
                    caller: record.caller.clone(),
                };
                let work = async move {
                    let answer = agent.ports.peers.call_for(&delegator, &peer, &call).await;
                    Event::PeerAnswered(call_id, answer)
                };
                if is_read {
                    self.run_within(work, ctx);
                } else {
                    self.run_to_the_end(work, ctx);
                }
            }
            Effect::Claim(claim) => {
                let (agent, caller) = (record.agent().clone(), record.caller.handle.clone());
                self.services
                    .supervisor
                    .do_send(Report::Claimed(agent, id, caller, claim));
            }
            Effect::StartTurn(run, turn) => self.start_run(run, Some(*turn), ctx),
            Effect::StopTurn => self.turn = None,
            Effect::Summarize { elapsed, request } => {
                let work = async move {
                    let sentence = summarize(&agent, &request).await;
                    let warn = |cause: &String| log::warn!("task {id:?}: no summary: {cause}");
                    Event::Summarized {
                        elapsed,
                        sentence: sentence.inspect_err(warn).ok(),
                    }
                };
                self.summary = Some(self.run_within(work, ctx));
            }
            Effect::AbandonSummary => cancel(self.summary.take(), ctx),
            // `Task::apply` reports an `Availability` in its place.
            Effect::ReportOutage(_) => {}
            Effect::Answer(ticket, verdict) => answer(self.answers.remove(&ticket), verdict),
            Effect::AnswerWorker(ticket, result) => {
                answer(self.worker_answers.remove(&ticket), result)
            }
        }
    }

    pub(super) fn obey(&mut self, command: Command, ctx: &mut Context<Self>) {
        match command {
            Command::Attach(run) => self.start_run(run, None, ctx),
            Command::WrapUp(work) => self.start_wrap_up(work, ctx),
            Command::Instruct(run, instruction) => {
                if let Some((_, worker)) = self.instructions.as_ref().filter(|it| it.0 == run) {
                    // A worker that has returned needs no instruction.
                    let _ = worker.send(instruction);
                }
            }
        }
    }

    /// Without a turn, the worker attaches to the attempt.
    fn start_run(&mut self, run: RunId, turn: Option<Turn>, ctx: &mut Context<Self>) {
        let stop = CancellationToken::new();
        let (sender, instructions) = mpsc::unbounded_channel();
        self.turn = Some(stop.clone().drop_guard());
        self.instructions = Some((run, sender));
        let link = TurnLink {
            task: ctx.address(),
            run,
            stop,
            assignment: self.task.assignment().unwrap_or_default().into(),
            instructions: Arc::new(instructions.into()),
        };
        let worker = self.agent.ports.worker.clone();
        let work = async move {
            let end = match turn {
                Some(turn) => worker.run(turn, link).await,
                None => worker.attach(link).await,
            };
            Event::TurnEnded(run, end)
        };
        self.run_to_the_end(work, ctx);
    }

    fn start_wrap_up(&mut self, mut work: Box<WrapUp>, ctx: &mut Context<Self>) {
        let stop = CancellationToken::new();
        self.turn = Some(stop.clone().drop_guard());
        let worker = self.agent.ports.worker.clone();
        let wrap_up = async move {
            let finished = stop.run_until_cancelled(worker.wrap_up(&mut work)).await;
            Input::WrappedUp(finished.map(|()| work))
        };
        self.run_to_the_end(wrap_up, ctx);
    }

    /// For work that may be dropped at any point.
    fn run_within(
        &self,
        work: impl Future<Output = Event> + 'static,
        ctx: &mut Context<Self>,
    ) -> SpawnHandle {
        ctx.spawn(work.into_actor(self).map(|event, _, ctx| post(event, ctx)))
    }

    /// For work that goes on while the actor commits, and even if it panics.
    fn run_to_the_end(
        &self,
        work: impl Future<Output: Into<Input>> + 'static,
        ctx: &mut Context<Self>,
    ) {
        let lease = Rc::clone(&self.lease);
        let finished = actix::spawn(async move {
            let _lease = lease;
            work.await.into()
        });
        ctx.spawn(
            finished
                .into_actor(self)
                .map(|finished, _, ctx| match finished {
                    Ok::<Input, _>(input) => post(input, ctx),
                    // The work panicked. The supervisor rebuilds the task from the journal.
                    Err(_) => ctx.stop(),
                }),
        );
    }
}

/// Whoever asked may have hung up, which changes nothing.
fn answer<T>(asker: Option<oneshot::Sender<T>>, answer: T) {
    if let Some(asker) = asker {
        let _ = asker.send(answer);
    }
}

fn cancel(work: Option<SpawnHandle>, ctx: &mut Context<TaskActor>) {
    if let Some(handle) = work {
        ctx.cancel_future(handle);
    }
}

/// A request for approval has no kind.
async fn send(
    authority: &dyn Authority,
    journal: &Journal,
    mut reply: Reply,
    kind: Option<Kind>,
) -> Delivery {
    if !reply.artifacts.is_empty() && !authority.takes_references() {
        match journal.expand(&reply.artifacts).await {
            Ok(artifacts) => reply.artifacts = artifacts,
            Err(error) => return Delivery::Unknown(AuthorityError::new(error)),
        }
    }
    match kind {
        Some(kind) => authority.reply_as(&reply, kind).await,
        None => authority.ask_for_approval(&reply).await,
    }
}

/// The timeout covers the wait for a permit too, since a late sentence is of no use.
async fn summarize(agent: &AgentServices, request: &SummaryRequest) -> Result<String, String> {
    let call = async {
        let _permit = agent.summaries.acquire().await;
        let summary = AssertUnwindSafe(agent.ports.summarizer.summarize(request));
        summary
            .catch_unwind()
            .await
            .unwrap_or_else(|_| Err("it panicked".into()))
    };
    let limited = tokio::time::timeout(agent.settings.summary_timeout, call);
    limited.await.unwrap_or_else(|_| Err("it timed out".into()))
}
