//! The jobs that give one answer, and end with onit. Dropping a call stops its job.

use std::{future::pending, path::PathBuf};

use tokio_util::bytes::Bytes;

use super::Hosts;
use crate::{
    agents::Setup,
    base::Finding,
    host::{
        connection::{Connection, Frame},
        protocol::{Event, FromHost, Job, ToHost},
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
        match self.run(job, None, input, stop).await {
            Ok(Event::Captured(captured)) => captured,
            other => Captured::without_output(cause(other)),
        }
    }

    /// Looks at an agent's installation and login, without calling a model.
    pub async fn check(&self, setup: Setup) -> Vec<Finding> {
        match self.run(Job::Check(setup), None, b"", pending()).await {
            Ok(Event::Checked(findings)) => findings,
            other => {
                let what = format!("the agent was not checked: {}", cause(other));
                vec![Finding::warning(what, "run `onit doctor`")]
            }
        }
    }

    /// `job` is a [`Job::Summarize`].
    pub async fn summarize(
        &self,
        job: Job,
        scratch: PathBuf,
        prompt: &str,
    ) -> Result<String, String> {
        match self
            .run(job, Some(scratch), prompt.as_bytes(), pending())
            .await
        {
            Ok(Event::Summarized(sentence)) => sentence,
            other => Err(cause(other).to_string()),
        }
    }

    async fn run(
        &self,
        job: Job,
        scratch: Option<PathBuf>,
        input: &[u8],
        stop: impl Future<Output = ()>,
    ) -> Result<Event, Exit> {
        let mut host = self.take(scratch).await?;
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
            return Ok(event);
        }
        host.clean_up().await;
        Err(Exit::HostLost)
    }
}

fn cause(unexpected: Result<Event, Exit>) -> Exit {
    unexpected.err().unwrap_or(Exit::HostLost)
}
