//! The jobs that give one answer, and end with onit. Dropping a call stops its job.

use onit_actors::model::Summary;
use std::{future::pending, mem};

use anyhow::{Context, anyhow, bail};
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
        protocol::{Event, FromHost, Job, JobResult, ToHost},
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
    pub(super) async fn run(
        &self,
        mut host: Host,
        job: Job,
        input: &[u8],
        stop: impl Future<Output = ()>,
    ) -> Option<JobResult> {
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
        if let Some((
            FromHost::Event {
                number,
                event: Event::Result(result),
                ..
            },
            _,
        )) = answer
        {
            self.release(host, number).await;
            return Some(result);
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
    pub async fn diagnose(&self, setup: Setup) -> Vec<Finding> {
        match self.run(Job::Diagnose(setup), true, "").await {
            Ok(JobResult::Diagnosed(findings)) => findings,
            other => vec![Finding::warning(
                format!("the agent was not checked: {}", cause(other)),
                "run `onit doctor`",
            )],
        }
    }

    /// `job` is a [`Job::Summarize`].
    pub async fn summarize(&self, job: Job, prompt: &str) -> anyhow::Result<Summary> {
        let JobResult::Summarized(sentence) = self.run(job, true, prompt).await? else {
            bail!("{}", Exit::HostLost)
        };
        sentence.map_err(anyhow::Error::msg)
    }

    /// The error is for the operator.
    pub(super) async fn run(
        &self,
        job: Job,
        needs_scratch: bool,
        input: &str,
    ) -> anyhow::Result<JobResult> {
        let host = self.take(None, needs_scratch).await.map_err(|mut end| {
            anyhow!(
                end.detail_mut()
                    .map_or("its host was stopped".into(), mem::take)
            )
        })?;
        let last = self.hosts.run(host, job, input.as_bytes(), pending()).await;
        last.context(Exit::HostLost)
    }
}

fn captured(last: Option<JobResult>) -> Captured {
    match last {
        Some(JobResult::Captured(captured)) => captured,
        _ => Captured::without_output(Exit::HostLost),
    }
}

fn cause(unexpected: anyhow::Result<JobResult>) -> String {
    unexpected.map_or_else(|error| error.to_string(), |_| Exit::HostLost.to_string())
}
