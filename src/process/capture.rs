//! Running a program that takes all its input at the start and gives one answer.

use std::{io, pin::pin, time::Duration};

use serde::{Deserialize, Serialize};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::unix::pipe,
    sync::Notify,
    time::timeout,
};

use super::{Exit, Program, spawn, tail::Tail};

/// Pipes close with their tree, unless one was handed to an outsider such as a shared `ssh`.
const TIME_TO_DRAIN: Duration = Duration::from_secs(1);

#[derive(Serialize, Deserialize)]
pub struct Captured {
    pub exit: Exit,
    /// `None` if there was too much, in which case the program was stopped.
    pub stdout: Option<String>,
    /// Only its end.
    pub stderr: String,
}

impl Captured {
    pub fn without_output(exit: Exit) -> Self {
        Self {
            exit,
            stdout: Some(String::new()),
            stderr: String::new(),
        }
    }
}

/// Runs a program until it exits or `stop` resolves, and returns when nothing of it is left.
/// Dropping the call kills it.
pub async fn capture(
    program: Program,
    input: &[u8],
    max_stdout_bytes: usize,
    stop: impl Future<Output = ()>,
) -> Captured {
    let (mut tree, pipes) = match spawn(program).await {
        Ok(spawned) => spawned,
        Err(error) => return Captured::without_output(error.into()),
    };
    let (mut stdout, mut stderr) = (Vec::new(), Tail::default());
    let overflow = Notify::new();
    let read_stdout = async {
        let mut bounded = pipes.stdout.take(max_stdout_bytes as u64 + 1);
        let read = bounded.read_to_end(&mut stdout).await;
        if read.is_ok_and(|count| count > max_stdout_bytes) {
            overflow.notify_one();
        }
    };
    // All at once, since a program may fill one pipe before it touches another.
    let traffic = async {
        let read_stderr = stderr.follow(pipes.stderr);
        tokio::join!(feed(pipes.stdin, input), read_stdout, read_stderr);
    };
    let life = async {
        tokio::select! {
            _ = tree.exited() => {}
            () = overflow.notified() => {}
            () = stop => {}
        }
        tree.end().await
    };
    let exit = with_traffic(life, traffic).await;
    Captured {
        exit,
        stdout: (stdout.len() <= max_stdout_bytes)
            .then(|| String::from_utf8_lossy(&stdout).into_owned()),
        stderr: stderr.text(),
    }
}

/// Runs a short program while another's tree may be at work, and gives all that it printed.
/// That tree reaps every child, so there is no exit status.
pub async fn output_beside(program: Program, input: &[u8]) -> io::Result<String> {
    let ((ours, theirs), (their_stdin, stdin)) = (io::pipe()?, io::pipe()?);
    program
        .into_command()
        .stdin(their_stdin)
        .stdout(theirs.try_clone()?)
        .stderr(theirs)
        .spawn()?;
    feed(pipe::Sender::from_owned_fd(stdin.into())?, input).await;
    let mut output = Vec::new();
    pipe::Receiver::from_owned_fd(ours.into())?
        .read_to_end(&mut output)
        .await?;
    Ok(String::from_utf8_lossy(&output).into_owned())
}

async fn feed(mut stdin: pipe::Sender, input: &[u8]) {
    // A program need not read its input.
    let _ = stdin.write_all(input).await;
}

/// Drives `traffic` until `life` ends, and briefly after. Pipes may close long before that, or never.
pub async fn with_traffic<T>(
    life: impl Future<Output = T>,
    traffic: impl Future<Output = ()>,
) -> T {
    let (mut life, mut traffic) = (pin!(life), pin!(traffic));
    tokio::select! {
        () = &mut traffic => life.await,
        exit = &mut life => {
            let _ = timeout(TIME_TO_DRAIN, traffic).await;
            exit
        }
    }
}
