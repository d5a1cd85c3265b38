//! Handing a turn, or a follow-up, to a host.

use std::path::{Path, PathBuf};

use anyhow::Context;
use onit_actors::{
    TurnLink,
    model::{ConversationId, Message},
    ports::Turn,
};
use uuid::Uuid;

use super::{
    AgentWorker, PeerFiles, Runner, files,
    host::Host,
    input::{self, News, Paragraph},
    prompt,
    workspace::Occupancy,
};
use crate::{
    host::{
        connection::{Frame, Sender},
        end_before_start,
        protocol::{End, FILES_FOLDER, Job, ToHost, TurnJob, WorkerJob},
    },
    process::Program,
};

/// Among a turn's files, those from its peers.
const PEERS_FOLDER: &str = "peers";

pub enum WorkerKind {
    Command(Program),
    Agent(Box<AgentWorker>),
}

/// Where an attempt works, on this machine.
pub struct Site {
    pub directory: PathBuf,
    /// `None` if onit has nothing to do with git.
    pub occupancy: Option<Occupancy>,
    pub inherited_base: Option<String>,
}

/// How an attempt ends that never got its job.
pub struct NotStarted(pub End);

impl<E: Into<anyhow::Error>> From<E> for NotStarted {
    fn from(error: E) -> Self {
        Self(end_before_start(&error.into()))
    }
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
        link: &TurnLink,
        site: &Site,
    ) -> Result<Prepared, NotStarted> {
        let (assignment, inherited_base) = (link.assignment(), site.inherited_base.clone());
        let mut news = self.take_news(&mut turn).await?;
        let peers_files: Vec<_> = news.iter_mut().flat_map(|it| &mut it.files).collect();
        let has_files = files::any_in(&turn.messages) || !peers_files.is_empty();
        let (worker, resumes) = match &self.kind {
            WorkerKind::Command(program) => (
                WorkerJob::Command(command(program, &turn, inherited_base)),
                None,
            ),
            WorkerKind::Agent(agent) => {
                let job = agent.job(&turn, assignment, has_files).await?;
                let resumes = job.resume.clone();
                (WorkerJob::Agent(job.into()), resumes)
            }
        };
        let needs_scratch = self.agent().is_some() || has_files;
        // The branch is packed while its pod starts.
        let take = async {
            self.launcher
                .take(Some(link), needs_scratch)
                .await
                .map_err(NotStarted)
        };
        let pack = async { Ok(self.pack(assignment, site.occupancy.as_ref()).await?) };
        let (host, packed) = tokio::try_join!(take, pack)?;
        let (scratch, mut transfer) = (host.scratch.clone(), None);
        if let Some(packed) = packed {
            transfer = Some(packed.send(&host.connection.sender).await?);
        }
        let messages = std::mem::take(&mut turn.messages);
        let folders = (&*scratch.unwrap_or_default(), Path::new(FILES_FOLDER));
        let messages = self
            .unpack(messages, folders, &host.connection.sender)
            .await?;
        let peers_folder = folders.1.join(PEERS_FOLDER);
        files::send(
            peers_files,
            (folders.0, &peers_folder),
            &self.journal,
            &host.connection.sender,
        )
        .await?;
        let payload = match (&worker, turn.number) {
            (WorkerJob::Agent(_), _) => {
                prompt::body(&turn, &messages, &news, assignment.may_repeat)
            }
            (WorkerJob::Command(_), 1) => input::render(&messages),
            (WorkerJob::Command(_), _) => input::render_results(&news),
        };
        let job = Job::Turn(TurnJob {
            task: turn.task,
            attempt: assignment.attempt.clone(),
            directory: site.directory.clone(),
            transfer,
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

    async fn take_news(&self, turn: &mut Turn) -> anyhow::Result<Vec<News>> {
        let mut news = Vec::new();
        for result in std::mem::take(&mut turn.results) {
            let files = PeerFiles::of(
                &turn.task,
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
        folders: (&Path, &Path),
        host: &Sender,
    ) -> anyhow::Result<Vec<Paragraph>> {
        files::forget_paths(&mut messages);
        if files::any_in(&messages) {
            files::send(
                files::parts_of(&mut messages).collect(),
                folders,
                &self.journal,
                host,
            )
            .await?;
        }
        Ok(input::read_all(messages, &self.journal).await?)
    }
}

fn command(program: &Program, turn: &Turn, inherited_base: Option<String>) -> Program {
    let program = match inherited_base {
        Some(base) => program.clone().with_variable("ONIT_BASE_COMMIT", base),
        None => program.clone(),
    };
    program
        .with_variable("ONIT_TASK_ID", &turn.task)
        .with_variable("ONIT_CONTEXT_ID", &turn.context)
        .with_variable("ONIT_MESSAGE_ID", &turn.message)
        .with_variable("ONIT_CALLER", &turn.caller.handle)
        .with_variable("ONIT_TURN", turn.number)
        .with_variable("ONIT_ATTEMPT", turn.attempt)
}
