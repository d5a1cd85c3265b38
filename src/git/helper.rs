//! onit's binary in a third role: it reads one step from stdin, takes it, and prints the result.

use std::future::pending;
use std::{
    env,
    io::{self, Write},
    path::Path,
    process::ExitCode,
};

use anyhow::Context;
use onit_actors::model::{Outage, WorkError};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

use super::{
    Begin, Collect, Compare, Create, Diagnose, Find, HandOver, Login, Pack, PlanCheck, Preview,
    Push, Remove, Save, Survey, TakeSnapshot, Tidy, Update, classify,
};
use crate::process::{Captured, Exit, Program, capture, platform};

pub const ARGUMENT: &str = "git-step";
/// Enough for a million refs, or as many changed files.
pub const MAX_RESULT_BYTES: usize = 256 << 20;

/// Something that a helper does. Each is safe to repeat, wherever it was cut off.
pub trait Step: Serialize + DeserializeOwned {
    type Output: Serialize + DeserializeOwned + Send + 'static;

    /// For a step that fetches or pushes, and runs no program of a project's.
    fn login(&self) -> Option<&dyn Login> {
        None
    }

    fn take(self) -> anyhow::Result<Self::Output>;
}

macro_rules! steps {
    ($($step:ident),*) => {
        #[derive(Serialize, Deserialize)]
        pub enum AnyStep {
            $($step(Box<$step>)),*
        }

        impl AnyStep {
            fn take(self) -> anyhow::Result<Value> {
                Ok(match self {
                    $(Self::$step(step) => serde_json::to_value(step.take()?)?),*
                })
            }
        }

        $(impl From<$step> for AnyStep {
            fn from(step: $step) -> Self {
                Self::$step(step.into())
            }
        })*
    };
}

steps!(
    Find,
    Diagnose,
    Begin,
    PlanCheck,
    Compare,
    Pack,
    Create,
    Update,
    TakeSnapshot,
    Save,
    HandOver,
    Preview,
    Push,
    Survey,
    Remove,
    Collect,
    Tidy
);

/// Does a helper's whole work if this process was started as one.
pub fn run_if_asked() -> Option<ExitCode> {
    env::args_os().nth(1).filter(|it| it == ARGUMENT)?;
    let take = || serde_json::from_str::<AnyStep>(&io::read_to_string(io::stdin())?)?.take();
    let result = take().map_err(|error| classify(&error));
    let printed = writeln!(io::stdout(), "{}", json!(result));
    Some(printed.map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS))
}

/// The helper for this step, and its input.
pub fn command(step: impl Into<AnyStep>) -> anyhow::Result<(Program, Vec<u8>)> {
    Ok((program()?, serde_json::to_vec(&step.into())?))
}

pub fn program() -> anyhow::Result<Program> {
    let binary = platform::own_binary()?.to_string_lossy().into_owned();
    Program::named(&[binary, ARGUMENT.into()], Path::new("/"))
}

/// The result in what a helper has printed, if it lived to give one.
pub fn result<S: Step>(printed: &str) -> anyhow::Result<S::Output> {
    let result: Result<_, WorkError> =
        serde_json::from_str(printed).context("git's helper gave no result")?;
    Ok(result?)
}

/// For a host, which starts the helper itself.
pub async fn take<S: Step + Into<AnyStep>>(step: S) -> anyhow::Result<S::Output> {
    let (program, input) = command(step)?;
    outcome::<S>(capture(program, &input, MAX_RESULT_BYTES, pending()).await)
}

/// The result of a helper that has run, or why it gave none.
pub fn outcome<S: Step>(ran: Captured) -> anyhow::Result<S::Output> {
    let detail = || format!("git's helper: {}. {}", ran.exit, ran.stderr);
    match &ran.exit {
        Exit::Code(0) => result::<S>(ran.stdout.as_deref().unwrap_or_default()),
        Exit::Shortage(_) => Err(WorkError::Passing(Outage::Shortage, detail()).into()),
        // A sandbox reports a signal as a shell does.
        Exit::Signal(_) | Exit::Code(129..) | Exit::HostLost => {
            Err(WorkError::Passing(Outage::Interrupted, detail()).into())
        }
        Exit::Code(_) | Exit::NotStarted(_) => Err(WorkError::Failed(detail()).into()),
    }
}
