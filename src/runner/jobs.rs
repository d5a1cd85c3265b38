//! The jobs that give one answer, and end with onit. Dropping a call stops its job.

use std::future::pending;

use tokio_util::bytes::Bytes;

use super::{
    Launcher,
    host::{Host, Place},
    local::Hosts,
};
use crate::{
    agents::Setup,
    base::Finding,
    host::{
        connection::{Connection, Frame},
        protocol::{End, Event, FromHost, Job, ToHost},
    },
    process::{Captured, Exit, Program},
};

impl Hosts {
    /// Runs a program until it exits or `stop` resolves, and returns when nothing of it is left.
    pub async fn capture(
        &self,
        program: Program,
        input: &[u8],
        max_stdout_bytes: usize,
        stop: impl Future<Output = ()>,
    ) -> Captured {
        let job = Job::Capture {
            program,
            max_stdout_bytes,
        };
        match self.take() {
            Ok(host) => captured(self.run(host, job, input, stop).await),
            Err(error) => Captured::without_output(error.into()),
        }
    }

    /// `None` if the host is lost.
    async fn run(
        &self,
        mut host: Host,
        job: Job,
        input: &[u8],
        stop: impl Future<Output = ()>,
    ) -> Option<Event> {
        let Connection {
            sender, receiver, ..
        } = &mut host.connection;
        let commands = async {
            let start = Frame::new(&ToHost::Start(job.into()), Bytes::copy_from_slice(input));
            sender.send_frame(start).await;
            stop.await;
            sender.send(ToHost::Stop).await;
            pending().await
        };
        let answer = tokio::select! {
            answer = receiver.next() => answer,
            never = commands => never,
        };
        if let Some((FromHost::Event { number, event, .. }, _)) = answer {
            self.release(host, number).await;
            return Some(event);
        }
        drop(host.connection);
        if let Place::Local(process) = host.place {
            process.clean_up(host.scratch).await;
        }
        None
    }
}

impl Launcher {
    /// Looks at an agent's installation and login, without calling a model.
    pub async fn check(&self, setup: Setup) -> Vec<Finding> {
        match self.run(Job::Check(setup), false, "").await {
            Ok(Event::Checked(findings)) => findings,
            other => vec![Finding::warning(
                format!("the agent was not checked: {}", cause(other)),
                "run `onit doctor`",
            )],
        }
    }

    /// `job` is a [`Job::Summarize`].
    pub async fn summarize(&self, job: Job, prompt: &str) -> Result<String, String> {
        match self.run(job, true, prompt).await {
            Ok(Event::Summarized(sentence)) => sentence,
            other => Err(cause(other)),
        }
    }

    /// The error is for the operator.
    pub(super) async fn run(
        &self,
        job: Job,
        needs_scratch: bool,
        input: &str,
    ) -> Result<Event, String> {
        let host = self
            .take(None, needs_scratch)
            .await
            .map_err(End::into_detail)?;
        let last = self.hosts.run(host, job, input.as_bytes(), pending()).await;
        last.ok_or_else(|| Exit::HostLost.to_string())
    }
}

fn captured(last: Option<Event>) -> Captured {
    match last {
        Some(Event::Captured(captured)) => captured,
        _ => Captured::without_output(Exit::HostLost),
    }
}

fn cause(unexpected: Result<Event, String>) -> String {
    unexpected
        .err()
        .unwrap_or_else(|| Exit::HostLost.to_string())
}
