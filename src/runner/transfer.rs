//! The files that go to a pod before its turn, and those that come back.

use std::{
    fs::File,
    io::{ErrorKind, Write},
    path::Path,
};

use anyhow::{Context, anyhow, ensure};
use onit_actors::model::{Report, TaskRef, Warning, WorkError};
use tempfile::NamedTempFile;
use tokio::{io::AsyncReadExt, task::spawn_blocking};
use tokio_util::bytes::{Bytes, BytesMut};

use super::{Runner, attempt::Attempt, workspace::WorkDir};
use crate::{
    git::{self, Oid, Place},
    host::{
        connection::{Frame, Sender},
        protocol::{BORROWED_FILE, MAX_RETURNED_BYTES, SESSION_FILE, ToHost, Transfer},
    },
};

const PIECE_BYTES: usize = 64 << 10;

/// The pieces of a file so far. It has no name until it is whole.
#[derive(Default)]
pub struct PartialFile {
    /// `None` before the first piece.
    file: Option<anyhow::Result<NamedTempFile>>,
    bytes: u64,
}

impl Runner {
    /// Sends what a pod needs beside its job. `None` unless turns run in pods.
    pub(super) async fn send_to_pod(
        &self,
        task: &TaskRef,
        work_dir: &WorkDir,
        host: &Sender,
    ) -> anyhow::Result<Option<Transfer>> {
        let Some(pods) = &self.launcher.pods else {
            return Ok(None);
        };
        if let Some(archive) = work_dir.place.as_ref().map(Place::exchange_file) {
            send_file(&archive, BORROWED_FILE, host).await?;
            tokio::fs::remove_file(archive).await?;
        }
        if let Some(setup) = self.agent() {
            send_file(&pods.sessions.file_of(task, setup.kind), SESSION_FILE, host).await?;
        }
        Ok(Some(Transfer {
            checkout: work_dir.for_pod.clone(),
        }))
    }
}

/// Sends nothing for a file that is not there.
pub(super) async fn send_file(path: &Path, name: &str, host: &Sender) -> anyhow::Result<()> {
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
    /// Only a pod of protocol version 1 names a `head`.
    pub async fn take_work(&mut self, number: u64, head: Result<Option<String>, String>) {
        let file = std::mem::take(&mut self.partial_file).file.transpose();
        // After a break in the connection, the pod sends it all again.
        if number <= self.last_work {
            return;
        }
        let (runner, task) = (self.runner, &self.link.assignment().task);
        let keep = async {
            let head = head
                .map_err(|cause| anyhow!(cause))?
                .as_deref()
                .map(Oid::parse)
                .transpose()?;
            let (file, checkout) = (
                file?,
                runner
                    .checkout_in_use(task)
                    .await?
                    .context("it has no worktree")?,
            );
            let place = runner.place_of(task, &checkout)?;
            spawn_blocking(move || {
                git::keep_snapshot(
                    file.map(NamedTempFile::into_file),
                    head,
                    &place.snapshot_file(),
                )
            })
            .await?
        };
        self.unsaved_work = match keep.await.map_err(|error| git::classify(&error)) {
            Ok(()) => None,
            Err(WorkError::Passing(..)) if !self.must_stop() => return self.needs_resend = true,
            Err(error) => Some(runner.clean(&error.to_string())),
        };
        self.last_work = number;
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
