//! Any program as a worker: the task on stdin, the answer on stdout.

use std::time::Duration;

use onit_actors::model::{Failure, MAX_ANSWER_BYTES, Report, TurnEnd};
use tokio::time::timeout;

use super::turn::{Turn, end_of};
use crate::process::{Captured, Exit, Program, capture};

/// A command that has not failed to start by then shows that a shortage is over.
const TIME_TO_START: Duration = Duration::from_secs(1);
/// With the end of stderr, it fits in a failure's detail.
const STDOUT_BYTES_KEPT: usize = 6 << 10;

pub async fn run(program: Program, input: &[u8], turn: &Turn, routes_url: &str) -> TurnEnd {
    let program = program
        .in_directory(turn.directory.clone())
        .with_variable("ONIT_TURN_URL", routes_url)
        .with_variable("ONIT_TURN_TOKEN", &turn.token);
    let job = &turn.job;
    let stop = async {
        if timeout(TIME_TO_START, job.stop.cancelled()).await.is_err() {
            job.outbox.report(Report::Working);
            job.stop.cancelled().await;
        }
    };
    let captured = capture(program, input, MAX_ANSWER_BYTES, stop).await;
    if job.stop.is_cancelled() {
        *turn.last_output.lock() = last_output(&captured);
    }
    turn_end(captured)
}

fn turn_end(captured: Captured) -> TurnEnd {
    let detail = match last_output(&captured).as_str() {
        "" => captured.exit.to_string(),
        output => format!("{}; {output}", captured.exit),
    };
    match (&captured.exit, &captured.stdout) {
        (_, None) => TurnEnd::failed(Failure::TooMuchOutput, detail),
        (Exit::Code(0), Some(answer)) if !answer.trim().is_empty() => {
            TurnEnd::Answered(answer.trim_end().into())
        }
        (exit, Some(_)) => end_of(exit, detail),
    }
}

fn last_output(Captured { stdout, stderr, .. }: &Captured) -> String {
    let stdout = stdout.as_deref().unwrap_or_default().trim();
    let stdout =
        &stdout[stdout.ceil_char_boundary(stdout.len().saturating_sub(STDOUT_BYTES_KEPT))..];
    let streams = [("stdout", stdout), ("stderr", stderr)]
        .into_iter()
        .filter(|(_, text)| !text.is_empty());
    streams
        .map(|(name, text)| format!("{name}: {text}"))
        .collect::<Vec<_>>()
        .join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn judged(exit: Exit, stdout: Option<&str>) -> TurnEnd {
        turn_end(Captured {
            exit,
            stdout: stdout.map(Into::into),
            stderr: "a warning".into(),
        })
    }

    #[test]
    fn an_answer_loses_only_its_trailing_white_space() {
        let end = judged(Exit::Code(0), Some("  42 \n\n"));

        assert_eq!(end, TurnEnd::Answered("  42".into()));
    }

    #[test]
    fn every_other_end_is_a_failure_with_stderr_for_the_operator() {
        for (exit, stdout, expected) in [
            (Exit::Code(3), Some("half"), Failure::Exited(3)),
            (Exit::Code(143), Some(""), Failure::Killed),
            (Exit::Signal(9), Some(""), Failure::Killed),
            (Exit::HostLost, Some(""), Failure::Killed),
            (Exit::Code(0), None, Failure::TooMuchOutput),
            (Exit::Signal(13), None, Failure::TooMuchOutput),
        ] {
            let TurnEnd::Failed {
                failure, detail, ..
            } = judged(exit, stdout)
            else {
                panic!("expected {expected:?}");
            };
            assert_eq!(failure, expected);
            assert!(detail.ends_with("a warning"));
        }
    }
}
