//! The host's process: it takes jobs from the onit that started it, and sees each to its end.
//!
//! Its stdin is the socket to that onit. If a turn may outlive onit, its argument names a second
//! socket, open as its stdout, at which the next onit finds it. In a pod it is started as `onit turn-host`,
//! dials onit, and takes one job.

use std::{
    env, fs, io,
    os::fd::AsFd,
    path::{Path, PathBuf},
    process::ExitCode,
};

use tokio::signal::unix::{SignalKind, signal};
use tokio_util::bytes::Bytes;

use super::{
    connection::{Connection, Receiver},
    job_runner::{JobRunner, Reconnect},
    listener::Listener,
    pod::Dialer,
    protocol::{Job, ToHost},
    routes::Routes,
    scratch::Scratch,
};
use crate::process::platform;

/// Its `argv[0]` and process name. `pkill onit` must miss it, or no one would clean up.
pub const NAME: &str = "turn-host";
/// Does a host's whole work if this process was started as one. `main` calls it first.
pub fn run_if_asked() -> Option<ExitCode> {
    let mut arguments = env::args_os();
    if arguments.next()? != NAME {
        return (arguments.next()? == NAME).then(|| match run_in_pod() {
            Ok(()) => ExitCode::SUCCESS,
            Err(error) => {
                // It goes to the node's log, and holds nothing of a job.
                eprintln!("onit: {error:#}");
                ExitCode::FAILURE
            }
        });
    }
    let socket = arguments.next().map(PathBuf::from);
    let ran = run(socket.as_deref());
    if let Some(socket) = socket {
        // The next onit removes what is left.
        let _ = fs::remove_file(socket);
    }
    Some(ran.map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS))
}

fn run(socket: Option<&Path>) -> io::Result<()> {
    // Out of reach of Ctrl-C, and of any other signal to onit's process group.
    rustix::process::setsid()?;
    platform::become_host(NAME)?;
    actix::System::new().block_on(async {
        catch_stop_signals()?;
        let mut onit = Connection::from_std(io::stdin().as_fd().try_clone_to_owned()?.into())?;
        let reconnect = socket
            .map(Listener::on_stdout)
            .transpose()?
            .map(Reconnect::Listen);
        let routes = Routes::default();
        while let Some((job, payload, scratch)) = next_job(&mut onit.receiver).await {
            let runner = JobRunner::new(&job, scratch, reconnect.as_ref());
            if !runner.run(job, payload, &mut onit, &routes).await {
                break;
            }
        }
        Ok(())
    })
}

fn run_in_pod() -> anyhow::Result<()> {
    let dialer = Dialer::from_environment()?;
    platform::become_host(NAME)?;
    platform::hide_from_children()?;
    actix::System::new().block_on(async {
        catch_stop_signals()?;
        let mut terminate = signal(SignalKind::terminate())?;
        let (mut onit, (job, payload, scratch)) = tokio::select! {
        first = first_job(&dialer) => first?,
        _ = terminate.recv() => return Ok(()),
        };
        let (reconnect, routes) = (Reconnect::Dial(dialer), Routes::default());
        let runner = JobRunner::new(&job, scratch, Some(&reconnect));
        // The pod is being deleted. What the worker has done can still reach onit.
        let abandoned = runner.shared.abandoned.clone();
        actix::spawn(async move {
            terminate.recv().await;
            abandoned.cancel();
        });
        runner.run(job, payload, &mut onit, &routes).await;
        Ok(())
    })
}

async fn first_job(dialer: &Dialer) -> anyhow::Result<(Connection, (Job, Bytes, Scratch))> {
    loop {
        let mut onit = dialer.dial_for_a_job().await?;
        if let Some(job) = next_job(&mut onit.receiver).await {
            return Ok((onit, job));
        }
    }
}

/// They are caught and dropped, since programs would inherit a signal that is ignored outright.
fn catch_stop_signals() -> io::Result<()> {
    let kinds = [
        SignalKind::terminate(),
        SignalKind::interrupt(),
        SignalKind::hangup(),
    ];
    kinds.into_iter().try_for_each(|it| signal(it).map(drop))
}

/// `None` once onit has hung up, which is how an idle host is told to exit.
async fn next_job(onit: &mut Receiver) -> Option<(Job, Bytes, Scratch)> {
    let mut scratch = Scratch::default();
    loop {
        match onit.next().await? {
            (ToHost::Open(folder), _) => scratch = Scratch::open(folder),
            (ToHost::Write(file), piece) => scratch.write(&file, &piece),
            (ToHost::Start(job), payload) => return Some((*job, payload, scratch)),
            // These were meant for a job that has ended.
            (
                ToHost::Stop
                | ToHost::Lease(_)
                | ToHost::Ack(_)
                | ToHost::Answer(..)
                | ToHost::Decide(..)
                | ToHost::Steer(_),
                _,
            ) => {}
        }
    }
}
