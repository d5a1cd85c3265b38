//! Any program as a worker: the task on stdin, the answer on stdout.

use std::time::Duration;

use async_trait::async_trait;
use onit_actors::ports::{Failure, Observation, TurnEnd};
use tokio::time::timeout;

use super::{
    attempt::{Attempt, WorkerKind, end_of},
    input,
};
use crate::{
    base::MAX_ANSWER_BYTES,
    process::{Captured, Exit, Launcher, Program},
};

/// A command that has not failed to start by then shows that a shortage is over.
const TIME_TO_START: Duration = Duration::from_secs(1);

pub struct CommandWorker {
    pub program: Program,
    pub launcher: Launcher,
}

#[async_trait]
impl WorkerKind for CommandWorker {
    async fn run(&self, attempt: &Attempt) -> anyhow::Result<TurnEnd> {
        let (program, link) = (self.program_for(attempt), &attempt.link);
        let stop = async {
            if timeout(TIME_TO_START, link.stopped()).await.is_err() {
                link.observe(Observation::Working).await;
                link.stopped().await;
            }
        };
        let input = match attempt.turn.number {
            1 => input::render(&attempt.messages),
            _ => input::render_results(&attempt.turn.results),
        };
        let captured = self
            .launcher
            .capture(program, input.as_bytes(), MAX_ANSWER_BYTES, stop)
            .await;
        Ok(turn_end(captured))
    }

    fn needs_scratch(&self) -> bool {
        false
    }
}

impl CommandWorker {
    fn program_for(&self, attempt: &Attempt) -> Program {
        let turn = &attempt.turn;
        self.program
            .clone()
            .in_directory(attempt.directory.clone())
            .with_variable("ONIT_TASK_ID", &turn.task)
            .with_variable("ONIT_CONTEXT_ID", &turn.context)
            .with_variable("ONIT_MESSAGE_ID", &turn.message)
            .with_variable("ONIT_CALLER", &turn.caller.handle)
            .with_variable("ONIT_TURN", turn.number)
            .with_variable("ONIT_ATTEMPT", turn.attempt)
            .with_variable("ONIT_TURN_URL", &attempt.routes_url)
            .with_variable("ONIT_TURN_TOKEN", attempt.token.expose())
    }
}

fn turn_end(captured: Captured) -> TurnEnd {
    let detail = match captured.stderr.as_str() {
        "" => captured.exit.to_string(),
        stderr => format!("{}; stderr: {stderr}", captured.exit),
    };
    match (&captured.exit, &captured.stdout) {
        (_, None) => TurnEnd::Failed {
            failure: Failure::TooMuchOutput,
            detail,
        },
        (Exit::Code(0), Some(answer)) if !answer.trim().is_empty() => {
            TurnEnd::Answered(answer.trim_end().into())
        }
        (exit, Some(_)) => end_of(exit, detail),
    }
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
            (Exit::KeeperLost, Some(""), Failure::Killed),
            (Exit::Code(0), None, Failure::TooMuchOutput),
            (Exit::Signal(13), None, Failure::TooMuchOutput),
        ] {
            let TurnEnd::Failed { failure, detail } = judged(exit, stdout) else {
                panic!("expected {expected:?}");
            };
            assert_eq!(failure, expected);
            assert!(detail.ends_with("a warning"));
        }
    }
}
