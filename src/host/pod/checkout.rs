//! A pod's clone of the conversation's branch.

use std::{
    fs::File,
    io::{self, ErrorKind, Read},
    path::Path,
    time::Duration,
};

use anyhow::{Context, anyhow, ensure};
use onit_actors::model::{Preparation, Report, Warning};
use tokio::{task::spawn_blocking, time::timeout};

use super::{PROJECT_FOLDER, TEMPORARY_FOLDER, workplace::unpack};
use crate::{
    host::{
        protocol::{BUNDLE_FILE, COPIES_FILE, CheckoutJob, MAX_RETURNED_BYTES},
        turn::Turn,
    },
    process::{Program, capture, output_beside},
};

const SCRIPT: &str = include_str!("checkout.sh");
const WORK_FILE: &str = "/tmp/onit-work.bundle";
/// A worker's hook or filter may hang.
const TIME_TO_SAVE: Duration = Duration::from_mins(5);
/// What a build tool prints is only for the operator, should it fail.
const MAX_SETUP_OUTPUT_BYTES: usize = 64 << 20;

pub async fn prepare(job: &CheckoutJob, scratch: &Path, turn: &Turn) -> anyhow::Result<()> {
    let Turn {
        agent,
        directory,
        job: shared,
        ..
    } = turn;
    let bundle = scratch.join(BUNDLE_FILE);
    step("clone", &[&bundle.to_string_lossy(), &job.branch])
        .await
        .context("cannot clone the branch in the pod")?;
    unpack(&scratch.join(COPIES_FILE), directory)
        .await
        .with_context(|| format!("{} failed", agent.key("git.copy")))?;
    if let Some(setup) = job.setup.clone() {
        shared
            .outbox
            .report(Report::Preparing(Preparation::SettingUp));
        let setup = setup.in_directory(directory.into());
        if let Some(said) = capture(setup, b"", MAX_SETUP_OUTPUT_BYTES, std::future::pending())
            .await
            .error_text()
        {
            // An earlier turn may have broken it, and only a later one can mend that.
            ensure!(job.has_work, "{} failed: {said}", agent.key("git.setup"));
            shared.outbox.report(Report::Warning(Warning::SetupFailed));
        }
    }
    step("settle", &[]).await.map(drop)
}

/// The commit that holds the work as it stands, and a bundle of all in it that onit lacks.
pub async fn save(job: &CheckoutJob) -> anyhow::Result<(String, Vec<u8>)> {
    let saved = timeout(
        TIME_TO_SAVE,
        step("save", &[WORK_FILE, &job.commit_message, &job.branch]),
    )
    .await;
    let head = saved.context("git took too long")??;
    let read = || {
        let mut bundle = Vec::new();
        match File::open(WORK_FILE) {
            Err(error) if error.kind() == ErrorKind::NotFound => 0,
            file => file?
                .take(MAX_RETURNED_BYTES + 1)
                .read_to_end(&mut bundle)?,
        };
        io::Result::Ok(bundle)
    };
    let bundle = spawn_blocking(read).await??;
    ensure!(
        bundle.len() as u64 <= MAX_RETURNED_BYTES,
        "it is over {} MiB. Have git ignore what is built",
        MAX_RETURNED_BYTES >> 20
    );
    Ok((head, bundle))
}

/// Gives the rest of the step's last line.
async fn step(name: &str, arguments: &[&str]) -> anyhow::Result<String> {
    let words = ["sh", "-c", SCRIPT, "checkout", name, PROJECT_FOLDER].map(String::from);
    let program = Program::named(&words, TEMPORARY_FOLDER.as_ref())?
        .with_arguments(arguments.iter().copied());
    let output = output_beside(program).await.context("cannot run sh")?;
    let result = output
        .lines()
        .last()
        .and_then(|line| line.strip_prefix("done"));
    result
        .map(|it| it.trim().into())
        .ok_or_else(|| anyhow!("{}", output.trim()))
}
