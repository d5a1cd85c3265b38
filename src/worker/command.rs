//! Any program as a worker: the task on stdin, the answer on stdout.

use std::time::Duration;

use async_trait::async_trait;
use futures_util::FutureExt;
use onit_actors::{
    TurnLink,
    ports::{Failure, Turn, TurnEnd, Worker},
};
use tokio::time::timeout;

use super::{MAX_ANSWER_BYTES, TurnRoutes, input};
use crate::process::{Captured, Exit, Launcher, Program};

/// A service manager signals onit and its workers together. onit must notice its own signal
/// first, or it would fail a turn that ought to resume.
const TIME_TO_NOTICE_SHUTDOWN: Duration = Duration::from_millis(200);
/// How a shell reports that SIGHUP, SIGINT or SIGTERM ended its command.
const SIGNALED_IN_A_SHELL: [i32; 3] = [129, 130, 143];

pub struct CommandWorker {
    pub program: Program,
    pub launcher: Launcher,
    pub routes: TurnRoutes,
}

#[async_trait]
impl Worker for CommandWorker {
    async fn run(&self, turn: Turn, link: TurnLink) -> TurnEnd {
        let must_stop = || link.stopped().now_or_never().is_some();
        if must_stop() {
            return TurnEnd::Stopped;
        }
        let end = self.attempt(&turn, &link).await;
        if let TurnEnd::Failed {
            failure: Failure::Killed,
            ..
        } = end
        {
            let _ = timeout(TIME_TO_NOTICE_SHUTDOWN, link.stopped()).await;
        }
        // A program that exits with 0 on SIGTERM has still not finished its work.
        if must_stop() { TurnEnd::Stopped } else { end }
    }
}

impl CommandWorker {
    async fn attempt(&self, turn: &Turn, link: &TurnLink) -> TurnEnd {
        let token = self.routes.issue_token(link.clone());
        let program = self.program_for(turn, token.expose());
        let input = input::render(&turn.messages);
        let mut captured = self
            .launcher
            .capture(program, input.as_bytes(), MAX_ANSWER_BYTES, link.stopped())
            .await;
        // `set -x` and `curl -v` both print it.
        captured.stderr = captured.stderr.replace(token.expose(), "[token]");
        judge(captured)
    }

    fn program_for(&self, turn: &Turn, token: &str) -> Program {
        self.program
            .clone()
            .with_variable("ONIT_TASK_ID", &turn.task)
            .with_variable("ONIT_CONTEXT_ID", &turn.context)
            .with_variable("ONIT_MESSAGE_ID", &turn.message)
            .with_variable("ONIT_CALLER", &turn.caller.handle)
            .with_variable("ONIT_TURN", turn.number)
            .with_variable("ONIT_ATTEMPT", turn.attempt)
            .with_variable("ONIT_TURN_URL", self.routes.url())
            .with_variable("ONIT_TURN_TOKEN", token)
    }
}

fn judge(captured: Captured) -> TurnEnd {
    let failure = match (&captured.exit, &captured.stdout) {
        (_, None) => Failure::TooMuchOutput,
        (Exit::Code(0), Some(answer)) if answer.trim().is_empty() => Failure::NoAnswer,
        (Exit::Code(0), Some(answer)) => return TurnEnd::Answered(answer.trim_end().into()),
        (Exit::Code(code), _) if SIGNALED_IN_A_SHELL.contains(code) => Failure::Killed,
        (Exit::Code(code), _) => Failure::Exited(*code),
        (Exit::Signal(_) | Exit::KeeperLost, _) => Failure::Killed,
        (Exit::NotStarted(_), _) => Failure::CouldNotStart,
    };
    let detail = match captured.stderr.as_str() {
        "" => captured.exit.to_string(),
        stderr => format!("{}; stderr: {stderr}", captured.exit),
    };
    TurnEnd::Failed { failure, detail }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn judged(exit: Exit, stdout: Option<&str>) -> TurnEnd {
        judge(Captured {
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
