//! Staying in touch with an attempt's host, until the attempt ends or onit leaves it.

use std::{future::pending, path::Path, time::Duration};

use futures_util::FutureExt;
use onit_actors::{
    model::{Decision, Failure, Instruction, TurnEnd, WorkerCall},
    ports::TurnLink,
};
use tokio::time::{sleep, timeout};

use super::{
    Runner,
    host::{Host, Place},
    transfer::PartialFile,
};
use crate::{
    host::{
        connection::{Connection, Receiver, Sender},
        end_of,
        protocol::{Event, FromHost, JobResult, ToHost},
    },
    process::Exit,
};

/// A service manager signals onit and its workers together. onit must notice its own signal
/// first, or it would fail a turn that ought to resume.
const TIME_TO_NOTICE_SHUTDOWN: Duration = Duration::from_millis(200);
/// Killing takes two seconds at most. After this long the operator should hear about it.
const SLOW_TO_DIE: Duration = Duration::from_secs(10);
/// Events are acknowledged in a pause of this length, or when there are this many.
const PAUSE: Duration = Duration::from_secs(1);
const EVENTS_AN_ACK: u64 = 256;
const RENEWALS_A_LEASE: u32 = 4;

pub struct Attempt<'a> {
    pub runner: &'a Runner,
    pub link: TurnLink,

    /// The events up to this number came about before this onit did.
    pub last_old_event: u64,
    /// The host has all that it needs to go on alone.
    pub has_started: bool,
    pub has_outcome: bool,
    pub partial_file: PartialFile,
    /// The number of the last snapshot that was taken.
    pub last_work: u64,
    /// Why a pod's latest work has not arrived, if it is not.
    pub unsaved_work: Option<String>,
    /// There was no room for a pod's work.
    pub needs_resend: bool,
}

enum ConnectionEnd {
    /// With the number of that event.
    Ended(TurnEnd, u64),
    HostLost,
    Detached,
}

impl<'a> Attempt<'a> {
    pub fn started(runner: &'a Runner, link: TurnLink) -> Self {
        Self {
            runner,
            link,
            last_old_event: 0,
            has_started: false,
            has_outcome: false,
            partial_file: PartialFile::default(),
            last_work: 0,
            unsaved_work: None,
            needs_resend: false,
        }
    }

    pub fn attached(runner: &'a Runner, link: TurnLink, last_old_event: u64) -> Self {
        Self {
            last_old_event,
            has_started: true,
            ..Self::started(runner, link)
        }
    }

    pub async fn follow(mut self, mut host: Host) -> TurnEnd {
        let (runner, link, mut last_decision) = (self.runner, self.link.clone(), None);
        loop {
            let Connection {
                sender, receiver, ..
            } = &mut host.connection;
            let scratch = host.scratch.as_deref().unwrap_or(Path::new(""));
            let ended = tokio::select! {
            biased;
            never = pass_on_stop(&link, sender, &host.place) => never,
            never = renew_lease(runner, sender) => never,
            never = pass_on_instructions(runner, &link, scratch, sender, &mut last_decision) => never,
            ended = self.take_events(receiver, sender) => ended,
            };
            match ended {
                ConnectionEnd::Ended(end, number) => return self.conclude(end, number, host).await,
                ConnectionEnd::Detached => {
                    host.connection.close().await;
                    return TurnEnd::Detached;
                }
                ConnectionEnd::HostLost => match self.find_again(host).await {
                    Ok(found) => host = found,
                    Err(TurnEnd::Detached) => return TurnEnd::Detached,
                    Err(end) => return self.judge(end).await,
                },
            }
        }
    }

    /// Unless onit is detaching, an error comes only once nothing of the attempt is left.
    async fn find_again(
        &mut self,
        Host {
            connection,
            scratch,
            place,
        }: Host,
    ) -> Result<Host, TurnEnd> {
        drop(connection);
        match place {
            Place::Local(process) => {
                process.clean_up(scratch).await;
                let killed = end_of(&Exit::HostLost, Exit::HostLost.to_string());
                Err(if self.runner.config.lease().is_zero() {
                    killed
                } else {
                    TurnEnd::Lost
                })
            }
            Place::Pod(pod) => {
                let found = self
                    .runner
                    .shutdown
                    .detach
                    .run_until_cancelled(pod.wait_for_host())
                    .await;
                let (host, last_event) = found.unwrap_or(Err(TurnEnd::Detached))?;
                (self.partial_file, self.last_old_event) = (PartialFile::default(), last_event);
                Ok(host)
            }
        }
    }

    pub fn must_stop(&self) -> bool {
        self.link.stopped().now_or_never().is_some()
    }

    async fn take_events(&mut self, host: &mut Receiver, answers: &Sender) -> ConnectionEnd {
        let (mut taken, mut acknowledged) = (0, 0);
        let leaving = &self.runner.shutdown.detach;
        loop {
            // One that is on its way out is waited for.
            let may_leave = self.has_started && !self.has_outcome && !self.must_stop();
            let next = tokio::select! {
                biased;
                () = leaving.cancelled(), if may_leave => return ConnectionEnd::Detached,
                next = host.next() => next,
                () = sleep(PAUSE), if taken > acknowledged => {
                    acknowledged = self.acknowledge(taken, answers).await;
                    continue;
                }
            };
            let Some((
                FromHost::Event {
                    number,
                    is_call,
                    event,
                },
                payload,
            )) = next
            else {
                return ConnectionEnd::HostLost;
            };
            if !event.is_within_limits() {
                return ConnectionEnd::HostLost;
            }
            // A file is sent again whole, unless a later event has been acknowledged.
            let is_of_a_file = matches!(event, Event::File(_));
            if let Event::Result(JobResult::Ended(end)) = event {
                return ConnectionEnd::Ended(end, number);
            }
            // A call can wait for ever on a journal that cannot be written. The host still has it.
            let has_waited_long = async {
                leaving.cancelled().await;
                sleep(PAUSE).await;
            };
            let answer = tokio::select! {
                answer = self.take(number, event, payload) => answer,
                () = has_waited_long, if may_leave => return ConnectionEnd::Detached,
            };
            if std::mem::take(&mut self.needs_resend) {
                // The pod dials again, and sends all that is not acknowledged.
                sleep(PAUSE).await;
                return ConnectionEnd::HostLost;
            }
            if is_call {
                answers.send(ToHost::Answer(number, answer)).await;
            }
            if !is_of_a_file {
                taken = taken.max(number);
            }
            if taken - acknowledged >= EVENTS_AN_ACK {
                acknowledged = self.acknowledge(taken, answers).await;
            }
        }
    }

    /// While the journal cannot be written the host keeps the events, and is still listened to.
    async fn acknowledge(&self, number: u64, host: &Sender) -> u64 {
        if let Ok(Ok(_)) = timeout(PAUSE, self.link.call(WorkerCall::Flush)).await {
            host.send(ToHost::Ack(number)).await;
        }
        number
    }

    async fn conclude(self, mut end: TurnEnd, number: u64, host: Host) -> TurnEnd {
        // The machine may have begun to shut down while onit was away.
        if number <= self.last_old_event && is_killed(&end) {
            end = TurnEnd::Lost;
        }
        if let (TurnEnd::Answered(_), Some(cause)) = (&end, &self.unsaved_work) {
            end = TurnEnd::failed(Failure::WorkNotSaved, cause);
        }
        let loss = match &host.place {
            Place::Pod(pod) if end == TurnEnd::Lost && !self.must_stop() => {
                Some(pod.cause_of_loss())
            }
            _ => None,
        };
        let (hosts, link) = (&self.runner.launcher.hosts, self.link.clone());
        if let Some(cause) = loss {
            // Its pod ends only once it is let go.
            host.connection.sender.send(ToHost::Ack(number)).await;
            end = cause.await;
        } else if self.runner.config.lease().is_zero() {
            hosts.release(host, number).await;
        } else {
            hosts.release_after(is_journaled(link), host, number);
        }
        self.judge(end).await
    }

    async fn judge(self, end: TurnEnd) -> TurnEnd {
        if is_killed(&end) {
            let _ = timeout(TIME_TO_NOTICE_SHUTDOWN, self.link.stopped()).await;
        }

        if self.must_stop() {
            return TurnEnd::Stopped;
        }
        end
    }
}

/// `false` if the task's actor has gone without storing the attempt's end.
async fn is_journaled(link: TurnLink) -> bool {
    while let Some(instruction) = link.instruction().await {
        if instruction == Instruction::Release {
            return true;
        }
    }
    false
}

fn is_killed(end: &TurnEnd) -> bool {
    end.failure() == Some(Failure::Killed)
}

async fn pass_on_stop(link: &TurnLink, host: &Sender, place: &Place) -> ! {
    link.stopped().await;
    host.send(ToHost::Stop).await;
    if let Place::Pod(pod) = place {
        pod.delete_if_slow().await;
    }
    sleep(SLOW_TO_DIE).await;
    let task = &link.assignment().task.id;
    log::warn!("task {task:?}: waiting for a process that cannot be killed");
    pending().await
}

async fn renew_lease(runner: &Runner, host: &Sender) -> ! {
    if !runner.config.lease().is_zero() {
        let renewals = async {
            loop {
                host.send(ToHost::Lease(runner.config.lease())).await;
                sleep(runner.config.lease() / RENEWALS_A_LEASE).await;
            }
        };
        let ending = &runner.shutdown.stop;
        ending.run_until_cancelled(renewals).await;
        host.send(ToHost::Lease(Duration::ZERO)).await;
    }
    pending().await
}

async fn pass_on_instructions(
    runner: &Runner,
    link: &TurnLink,
    scratch: &Path,
    host: &Sender,
    last_decision: &mut Option<(u64, Decision)>,
) -> ! {
    // It may have been lost with the last connection.
    if let Some((number, decision)) = last_decision.clone() {
        host.send(ToHost::Decide(number, decision)).await;
    }
    while let Some(instruction) = link.instruction().await {
        match instruction {
            Instruction::Decide(number, decision) => {
                *last_decision = Some((number, decision.clone()));
                host.send(ToHost::Decide(number, decision)).await;
            }
            Instruction::Steer(messages) => {
                let task = &link.assignment().task.id;
                // One that goes unconfirmed gets a turn of its own.
                match runner.steer(messages, scratch, host).await {
                    Ok(()) => log::debug!("task {task:?}: gave the turn a follow-up"),
                    Err(error) => log::warn!("task {task:?}: cannot steer its turn: {error:#}"),
                }
            }
            Instruction::Release => {}
        }
    }
    pending().await
}
