//! Handing a turn, or a follow-up, to a host.

use std::path::{Path, PathBuf};

use anyhow::Context;
use onit_actors::{
    lifecycle::Assignment,
    model::{ConversationId, Message},
    ports::Turn,
};
use uuid::Uuid;

use super::{
    AgentWorker, Runner, files,
    input::{self, Paragraph},
    local::Host,
    prompt,
};
use crate::{
    host::{
        connection::{Frame, Sender},
        protocol::{FILES_FOLDER, Job, ToHost, TurnJob, WorkerJob},
    },
    process::Program,
};

pub enum WorkerKind {
    Command(Program),
    Agent(Box<AgentWorker>),
}

/// A host that has all that its turn needs, and lacks only the word to start.
pub struct Prepared {
    pub host: Host,
    pub start: Frame,
    /// The conversation that the agent is to go on with.
    pub resumes: Option<ConversationId>,
}

impl Runner {
    pub fn agent(&self) -> Option<&AgentWorker> {
        match &self.kind {
            WorkerKind::Agent(agent) => Some(agent),
            WorkerKind::Command(_) => None,
        }
    }

    pub(super) async fn prepare(
        &self,
        mut turn: Turn,
        assignment: &Assignment,
        directory: PathBuf,
    ) -> anyhow::Result<Prepared> {
        let (worker, resumes) = match &self.kind {
            WorkerKind::Command(program) => (WorkerJob::Command(command(program, &turn)), None),
            WorkerKind::Agent(agent) => {
                let job = agent.job(&turn, assignment).await?;
                let resumes = job.resume.clone();
                (WorkerJob::Agent(job.into()), resumes)
            }
        };
        let needs_scratch = self.agent().is_some() || files::any_in(&turn.messages);
        let scratch = needs_scratch.then(|| self.scratch.new_path());
        let host = self.hosts.take(scratch.clone()).await?;
        let messages = std::mem::take(&mut turn.messages);
        let folders = (&*scratch.unwrap_or_default(), Path::new(FILES_FOLDER));
        let messages = self
            .unpack(messages, folders, &host.connection.sender)
            .await?;
        let payload = match (&worker, turn.number) {
            (WorkerJob::Agent(_), _) => prompt::body(&turn, &messages, assignment.may_repeat),
            (WorkerJob::Command(_), 1) => input::render(&messages),
            (WorkerJob::Command(_), _) => input::render_results(&turn.results),
        };
        let job = Job::Turn(TurnJob {
            task: turn.task,
            attempt: assignment.attempt.clone(),
            directory,
            lease: self.lease,
            time_limit: self.time_limit,
            has_peers: !self.peers.is_empty(),
            has_approver: self.has_approver,
            redactor: self.redactor.clone(),
            worker,
        });
        let start = Frame::new(&ToHost::Start(job.into()), payload);
        Ok(Prepared {
            host,
            start,
            resumes,
        })
    }

    pub(super) async fn steer(
        &self,
        messages: Vec<Message>,
        scratch: &Path,
        host: &Sender,
    ) -> anyhow::Result<()> {
        let id = messages.last().context("there is no message")?.id.clone();
        let folder = Path::new(FILES_FOLDER).join(Uuid::new_v4().simple().to_string());
        let messages = self.unpack(messages, (scratch, &folder), host).await?;
        let steer = Frame::new(&ToHost::Steer(id), prompt::follow_up(&messages));
        host.send_frame(steer).await;
        Ok(())
    }

    async fn unpack(
        &self,
        mut messages: Vec<Message>,
        folders: (&Path, &Path),
        host: &Sender,
    ) -> anyhow::Result<Vec<Paragraph>> {
        files::forget_paths(&mut messages);
        if files::any_in(&messages) {
            files::send(&mut messages, folders, &self.journal, host).await?;
        }
        Ok(input::read_all(messages, &self.journal).await?)
    }
}

fn command(program: &Program, turn: &Turn) -> Program {
    program
        .clone()
        .with_variable("ONIT_TASK_ID", &turn.task)
        .with_variable("ONIT_CONTEXT_ID", &turn.context)
        .with_variable("ONIT_MESSAGE_ID", &turn.message)
        .with_variable("ONIT_CALLER", &turn.caller.handle)
        .with_variable("ONIT_TURN", turn.number)
        .with_variable("ONIT_ATTEMPT", turn.attempt)
}
