//! The files that go to a pod before its turn, and those that come back.

use std::{
    fs::File,
    io::{ErrorKind, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, anyhow, ensure};
use onit_actors::model::{Assignment, Report, Warning};
use tempfile::{NamedTempFile, TempDir};
use tokio::{io::AsyncReadExt, task::spawn_blocking};
use tokio_util::bytes::{Bytes, BytesMut};

use super::{Runner, attempt::Attempt, workspace::CheckoutGuard};
use crate::host::{
    connection::{Frame, Sender},
    protocol::{
        BUNDLE_FILE, COPIES_FILE, CheckoutJob, MAX_RETURNED_BYTES, SESSION_FILE, ToHost, Transfer,
    },
};

const PIECE_BYTES: usize = 64 << 10;

/// What a pod needs beside its job.
pub struct Packed {
    checkout: Option<(CheckoutJob, TempDir)>,
    session: Option<PathBuf>,
}

/// The pieces of a file so far. It has no name until it is whole.
#[derive(Default)]
pub struct PartialFile {
    /// `None` before the first piece.
    file: Option<anyhow::Result<NamedTempFile>>,
    bytes: u64,
}

impl Runner {
    /// `None` unless turns run in pods.
    pub(super) async fn pack(
        &self,
        assignment: &Assignment,
        guard: Option<&CheckoutGuard>,
    ) -> anyhow::Result<Option<Packed>> {
        let Some(pods) = &self.launcher.pods else {
            return Ok(None);
        };
        let mut checkout = None;
        if let Some(guard) = guard {
            let folder = tempfile::tempdir()?;
            let job = guard.export(folder.path()).await?;
            checkout = job.map(|job| {
                (
                    CheckoutJob {
                        setup: pods.setup.clone(),
                        ..job
                    },
                    folder,
                )
            });
        }
        let session = self
            .agent()
            .map(|setup| pods.sessions.file_of(&assignment.task, setup.kind));
        Ok(Some(Packed { checkout, session }))
    }
}

impl Packed {
    pub async fn send(self, host: &Sender) -> anyhow::Result<Transfer> {
        if let Some((_, folder)) = &self.checkout {
            for name in [BUNDLE_FILE, COPIES_FILE] {
                send_file(&folder.path().join(name), name, host).await?;
            }
        }
        if let Some(session) = &self.session {
            send_file(session, SESSION_FILE, host).await?;
        }
        Ok(Transfer {
            checkout: self.checkout.map(|(job, _)| job),
        })
    }
}

/// Sends nothing for a file that is not there.
async fn send_file(path: &Path, name: &str, host: &Sender) -> anyhow::Result<()> {
    let mut file = match tokio::fs::File::open(path).await {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
        file => file?,
    };
    loop {
        let mut piece = BytesMut::with_capacity(PIECE_BYTES);
        if file.read_buf(&mut piece).await? == 0 {
            return Ok(());
        }
        host.send_frame(Frame::new(&ToHost::Write(name.into()), piece))
            .await;
    }
}

impl Attempt<'_> {
    pub async fn take_piece(&mut self, piece: Bytes) {
        let Some(pods) = &self.runner.launcher.pods else {
            return;
        };
        let (partial_file, sessions) = (&mut self.partial_file, pods.sessions.clone());
        partial_file.bytes += piece.len() as u64;
        let (file, bytes) = (partial_file.file.take(), partial_file.bytes);
        let append = move || {
            ensure!(
                bytes <= MAX_RETURNED_BYTES,
                "it is over {} MiB",
                MAX_RETURNED_BYTES >> 20
            );
            let mut file = file.unwrap_or_else(|| sessions.draft())?;
            file.write_all(&piece)?;
            Ok(file)
        };
        partial_file.file = Some(
            spawn_blocking(append)
                .await
                .unwrap_or_else(|error| Err(error.into())),
        );
    }

    /// Until later work has come whole, the attempt can have no outcome but a failure.
    pub async fn take_work(&mut self, number: u64, head: Result<String, String>) {
        let bundle = std::mem::take(&mut self.partial_file).file.transpose();
        // A slow import can itself break the connection, after which the pod sends it all again.
        if number <= self.last_work {
            return;
        }
        self.last_work = number;
        let import = async {
            let (head, bundle) = (head.map_err(|cause| anyhow!(cause))?, bundle?);
            let guard = self.guard.as_ref().context("it has no worktree")?;
            guard
                .import(&head, bundle.as_ref().map(NamedTempFile::path))
                .await
        };
        self.unsaved_work = import
            .await
            .err()
            .map(|error| self.runner.clean(&format!("{error:#}")));
        if let Some(cause) = &self.unsaved_work {
            log::warn!(
                "task {:?}: cannot take its pod's work: {cause:?}",
                self.link.assignment().task.id
            );
            self.link
                .report(None, Report::Warning(Warning::WorkNotSaved))
                .await;
        }
    }

    /// If it cannot be kept, the next turn goes on from the last one that was.
    pub async fn take_session(&mut self) {
        let (runner, assignment) = (self.runner, self.link.assignment());
        let (Some(archive), Some(pods), Some(agent)) = (
            std::mem::take(&mut self.partial_file).file,
            &runner.launcher.pods,
            runner.agent(),
        ) else {
            return;
        };
        let place = pods.sessions.file_of(&assignment.task, agent.kind);
        let keep = move || {
            let archive = archive?;
            archive.as_file().sync_all()?;
            anyhow::Ok::<File>(archive.persist(place)?)
        };
        if let Ok(Err(error)) = spawn_blocking(keep).await {
            log::warn!(
                "task {:?}: cannot keep its agent's session files: {error:#}",
                assignment.task.id
            );
        }
    }
}
