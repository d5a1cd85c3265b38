//! Handing a turn, or a follow-up, to a host.

use std::path::Path;

use anyhow::Context;
use onit_actors::{
    model::{Message, Turn, TurnEnd},
    ports::TurnLink,
};
use uuid::Uuid;

use super::{
    PeerFiles, Runner, files,
    host::Host,
    input::{self, News, Paragraph},
    prompt,
    workspace::WorkDir,
};
use crate::{
    agents::Setup,
    base::Price,
    host::{
        connection::{Frame, Sender},
        end_before_start,
        protocol::{FILES_FOLDER, Job, ToHost, TurnJob, WorkerJob},
    },
    process::Program,
};

/// Among a turn's files, those from its peers.
const PEERS_FOLDER: &str = "peers";

pub enum WorkerKind {
    Command(Program),
    Agent(Box<Setup>),
}

/// How an attempt ends that never got its job.
pub struct NotStarted(pub TurnEnd);

impl<E: Into<anyhow::Error>> From<E> for NotStarted {
    fn from(error: E) -> Self {
        Self(end_before_start(&error.into()))
    }
}

impl Runner {
    pub fn price(&self) -> Option<Price> {
        self.config.price
    }

    pub fn agent(&self) -> Option<&Setup> {
        match &self.kind {
            WorkerKind::Agent(setup) => Some(setup),
            WorkerKind::Command(_) => None,
        }
    }

    /// Gives a host that has all that the turn needs, and the frame that starts it.
    pub(super) async fn prepare(
        &self,
        mut turn: Turn,
        link: &TurnLink,
        work_dir: WorkDir,
    ) -> Result<(Host, Frame), NotStarted> {
        let assignment = link.assignment();
        let mut news = self.take_news(&mut turn).await?;
        let peers_files: Vec<_> = news.iter_mut().flat_map(|it| &mut it.files).collect();
        let has_files = files::any_in(&turn.messages) || !peers_files.is_empty();
        let sandbox = self.sandbox_in(work_dir.place.clone()).await?;
        let mut worker = match &self.kind {
            WorkerKind::Command(program) => {
                WorkerJob::Command(command(program, &turn, &work_dir), sandbox.map(Box::new))
            }
            WorkerKind::Agent(setup) => {
                let mut setup = self.in_conversation(setup, &turn.task, sandbox);
                setup.ignores_project_settings = work_dir.ignores_settings;
                WorkerJob::Agent(
                    self.agent_job(setup, &turn, assignment, &work_dir, has_files)
                        .await?
                        .into(),
                )
            }
        };
        let needs_scratch = self.agent().is_some() || self.sandbox.is_some() || has_files;
        if let Some(place) = work_dir.place.as_ref().filter(|it| !it.in_pod) {
            // Should the worker delete its `.git`, git must not find another above it.
            let program = worker.program_mut();
            *program = program
                .clone()
                .with_variable("GIT_CEILING_DIRECTORIES", place.data.worktrees().display());
        }
        let host = self
            .launcher
            .take(Some(link), needs_scratch)
            .await
            .map_err(NotStarted)?;
        let (scratch, sender) = (
            host.scratch.clone().unwrap_or_default(),
            &host.connection.sender,
        );
        let transfer = self.send_to_pod(&turn.task, &work_dir, sender).await?;
        let (messages, folder) = (std::mem::take(&mut turn.messages), Path::new(FILES_FOLDER));
        let messages = self.unpack(messages, &scratch, folder, sender).await?;
        files::send(
            peers_files,
            &scratch,
            &folder.join(PEERS_FOLDER),
            &self.journal,
            sender,
        )
        .await?;
        let payload = match (&worker, turn.number) {
            (WorkerJob::Agent(_), _) => work_dir.briefing + &prompt::body(&turn, &messages, &news),
            (WorkerJob::Command(..), 1) => input::render(&messages),
            (WorkerJob::Command(..), _) => input::render_results(&news),
        };
        let job = Job::Turn(Box::new(TurnJob {
            agent: turn.task.agent,
            task: turn.task.id,
            attempt: assignment.attempt.clone(),
            directory: work_dir.directory,
            transfer,
            lease: self.config.lease(),
            time_limit: turn.time_limit,
            has_peers: !self.peers.is_empty(),
            has_approver: self.config.has_approver(),
            logs: self.config.log,
            redactor: self.config.redactor(),
            worker,
        }));
        Ok((host, Frame::new(&ToHost::Start(job.into()), payload)))
    }

    pub(super) async fn steer(
        &self,
        messages: Vec<Message>,
        scratch: &Path,
        host: &Sender,
    ) -> anyhow::Result<()> {
        let id = messages.last().context("there is no message")?.id.clone();
        let folder = Path::new(FILES_FOLDER).join(Uuid::new_v4().simple().to_string());
        let messages = self.unpack(messages, scratch, &folder, host).await?;
        let steer = Frame::new(&ToHost::Steer(id), prompt::follow_up(&messages));
        host.send_frame(steer).await;
        Ok(())
    }

    async fn take_news(&self, turn: &mut Turn) -> anyhow::Result<Vec<News>> {
        let mut news = Vec::new();
        for result in std::mem::take(&mut turn.results) {
            let files = PeerFiles::of(
                &turn.task.id,
                &result.peer,
                result.task_id.as_ref(),
                &result.text,
            );
            news.push(News {
                files: files.load(&self.journal).await?,
                result,
            });
        }
        Ok(news)
    }

    async fn unpack(
        &self,
        mut messages: Vec<Message>,
        scratch: &Path,
        folder: &Path,
        host: &Sender,
    ) -> anyhow::Result<Vec<Paragraph>> {
        files::forget_paths(&mut messages);
        if files::any_in(&messages) {
            files::send(
                files::parts_of(&mut messages).collect(),
                scratch,
                folder,
                &self.journal,
                host,
            )
            .await?;
        }
        Ok(input::read_all(messages, &self.journal).await?)
    }
}

fn command(program: &Program, turn: &Turn, work_dir: &WorkDir) -> Program {
    let mut program = program.clone();
    for (name, value) in [
        ("ONIT_BASE_COMMIT", &work_dir.inherited_base),
        ("ONIT_FEEDBACK", &work_dir.feedback),
    ] {
        if let Some(value) = value {
            program = program.with_variable(name, value);
        }
    }
    program
        .with_variable("ONIT_TASK_ID", &turn.task.id)
        .with_variable("ONIT_CONTEXT_ID", &turn.task.context)
        .with_variable("ONIT_MESSAGE_ID", &turn.message)
        .with_variable("ONIT_CALLER", &turn.task.caller.handle)
        .with_variable("ONIT_TURN", turn.number)
        .with_variable("ONIT_ATTEMPT", turn.attempt)
}
