//! onit's calls to the authority, the peer and the summarizer, and what befalls them on the way.

use std::time::Duration;

use onit_actors::{lifecycle::*, model::*};

use crate::{Judged, world::World};

pub enum Job {
    Read(ReadId, Window),
    Send(Reply),
    CallPeer(CallId, PeerCall),
    Summarize(u64),
    /// It has been served. The world can change before this arrives.
    Answered(Event),
}

impl World {
    pub fn finish_job(&mut self, index: usize) -> Judged {
        match self.onit.jobs.swap_remove(index) {
            (task, Job::Answered(event)) => self.onit.post(&task, event),
            (task, job) => {
                let answer = self.serve(&task, job);
                self.referee.check_arrivals(&task)?;
                self.onit.jobs.push((task, Job::Answered(answer)));
            }
        }
        Ok(())
    }

    pub fn serve(&mut self, task: &TaskId, job: Job) -> Event {
        match job {
            Job::Read(id, window) => {
                self.calls_to_authority += 1;
                match self.authority.is_down || self.is_unlucky(12) {
                    true => Event::Read(id, Err(self.error())),
                    false => Event::Read(
                        id,
                        Ok(self
                            .authority
                            .task(task)
                            .map(|it| head_of(it.clone(), &window))),
                    ),
                }
            }
            Job::Send(reply) => Event::Sent(self.send(&reply)),
            Job::CallPeer(id, call) => Event::PeerAnswered(id, self.call_peer(task, &call)),
            Job::Summarize(elapsed) => Event::Summarized {
                elapsed,
                summary: self
                    .dice
                    .one_in(8)
                    .then(|| String::from("I'm on it.").into()),
            },
            Job::Answered(event) => event,
        }
    }

    fn send(&mut self, reply: &Reply) -> Delivery {
        self.calls_to_authority += 1;
        if self.authority.is_down || self.is_unlucky(10) {
            return Delivery::Unknown(self.error());
        }
        if self.is_unlucky(25) {
            self.referee.was_refused(reply);
            return Delivery::Refused("too large".into());
        }
        let length = |world: &Self| {
            world
                .authority
                .task(&reply.task)
                .map(|it| it.messages.len())
        };
        let before = length(self);
        let delivery = self.authority.take(reply, self.now);
        self.log(|| format!("{} {:?} is {delivery:?}", reply.task, reply.text));
        if let Some(view) = self
            .authority
            .task(&reply.task)
            .filter(|_| length(self) != before)
        {
            self.referee.landed(reply, view);
        }
        match self.is_unlucky(8) {
            true => Delivery::Unknown(self.error()),
            false => delivery,
        }
    }

    fn call_peer(&mut self, task: &TaskId, call: &PeerCall) -> Result<PeerView, PeerError> {
        if self.peer.is_down {
            return Err(PeerError::NotSent(self.error()));
        }
        if matches!(call, PeerCall::Send { .. }) && self.is_unlucky(12) {
            return Err(PeerError::Refused("no".into()));
        }
        let view = self.peer.take(task, call);
        match self.is_unlucky(8) {
            true => Err(PeerError::Unknown(self.error())),
            false => Ok(view),
        }
    }

    fn error(&mut self) -> PortError {
        PortError {
            cause: "no response".into(),
            retry_after: self.is_unlucky(6).then_some(Duration::from_secs(90)),
        }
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
