//! Where a pod's worker runs: filling that before it starts, and sending back what must outlive the pod.

use std::{
    env,
    fs::{self, File},
    io::{self, ErrorKind, Read, Seek},
    path::{Path, PathBuf},
};

use anyhow::{Context, ensure};
use onit_actors::model::{Report, Warning};
use tokio::{sync::Mutex, task::spawn_blocking};

use super::{PROJECT_FOLDER, TEMPORARY_FOLDER, checkout};
use crate::{
    agents::SessionFiles,
    host::{
        outbox::Outbox,
        protocol::{CheckoutJob, FileEvent, MAX_RETURNED_BYTES, SESSION_FILE, Transfer, WorkerJob},
        turn::Turn,
    },
    process::proxy,
};

pub struct Workplace {
    checkout: Option<CheckoutJob>,
    session: Option<SessionFiles>,
    /// Whether the worker may have started. It is locked while the work is saved.
    is_ready: Mutex<bool>,
}

impl Workplace {
    pub fn new(Transfer { checkout }: Transfer, worker: &WorkerJob) -> Self {
        let session = match worker {
            WorkerJob::Agent(job) => job.setup.session_files(),
            WorkerJob::Command(..) => None,
        };
        Self {
            checkout,
            session,
            is_ready: false.into(),
        }
    }

    /// With no repository, it is the container's own.
    pub fn directory(&self) -> PathBuf {
        match &self.checkout {
            Some(job) => Path::new(PROJECT_FOLDER)
                .join(&job.plan.subfolder)
                .components()
                .collect(),
            None => env::current_dir().unwrap_or(TEMPORARY_FOLDER.into()),
        }
    }

    pub async fn enter(
        &self,
        worker: &mut WorkerJob,
        scratch: &Path,
        turn: &Turn,
    ) -> anyhow::Result<()> {
        let program = worker.program_mut();
        *program = proxy::exempt_loopback(program.clone());
        let fill = async {
            if let Some(job) = &self.checkout {
                checkout::prepare(job, scratch, turn).await?;
            }
            if let Some(session) = &self.session {
                let restored = unpack(&scratch.join(SESSION_FILE), &session.home).await;
                restored.with_context(|| {
                    format!(
                        "cannot restore the conversation in {}",
                        session.home.display()
                    )
                })?;
            }
            anyhow::Ok(())
        };
        turn.job
            .stop
            .run_until_cancelled(fill)
            .await
            .context("it was stopped")??;
        *self.is_ready.lock().await = true;
        Ok(())
    }

    pub async fn send_work(&self, outbox: &Outbox) {
        let is_ready = self.is_ready.lock().await;
        if self.checkout.is_some() && *is_ready {
            match checkout::snapshot().await {
                Ok(snapshot) => outbox.send_file(FileEvent::Snapshot, snapshot),
                Err(error) => {
                    outbox.send_file(FileEvent::Work(Err(format!("{error:#}"))), Vec::new())
                }
            }
        }
    }

    /// Nothing of the worker may be running.
    pub async fn leave(&self, outbox: &Outbox) {
        self.send_work(outbox).await;
        let is_ready = *self.is_ready.lock().await;
        if let Some(session) = self.session.clone().filter(|_| is_ready) {
            match spawn_blocking(move || pack(&session)).await {
                Ok(Ok(archive)) => outbox.send_file(FileEvent::Session, archive),
                _ => drop(outbox.report(Report::Warning(Warning::SessionNotSaved))),
            }
        }
    }
}

/// Makes the folder, even if there is no such archive.
pub async fn unpack(archive: &Path, folder: &Path) -> io::Result<()> {
    let (archive, folder) = (archive.to_owned(), folder.to_owned());
    spawn_blocking(move || {
        fs::create_dir_all(&folder)?;
        match File::open(&archive) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            file => tar::Archive::new(file?)
                .unpack(folder)
                .and_then(|()| fs::remove_file(archive)),
        }
    })
    .await?
}

fn pack(SessionFiles { home, names }: &SessionFiles) -> anyhow::Result<Vec<u8>> {
    let mut archive = tar::Builder::new(tempfile::tempfile()?);
    archive.follow_symlinks(false);
    for (name, path) in names.iter().map(|name| (name, home.join(name))) {
        if path.is_dir() {
            archive.append_dir_all(name, path)?;
        } else if path.is_file() {
            archive.append_path_with_name(path, name)?;
        }
    }
    let mut file = archive.into_inner()?;
    ensure!(file.metadata()?.len() <= MAX_RETURNED_BYTES);
    let mut bytes = Vec::new();
    file.rewind()?;
    file.read_to_end(&mut bytes)?;
    Ok(bytes)
}
