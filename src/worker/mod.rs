//! The workers, which do what callers ask, and the routes that a running turn can call.

mod command;
mod config;
mod input;
mod routes;
mod tokens;

use std::{path::Path, sync::Arc};

use onit_actors::ports::Worker;

use crate::process::Launcher;
use command::CommandWorker;
pub use config::{Config, Kind};
pub use routes::TurnRoutes;

/// An answer is held whole in memory and in the journal, so it needs a limit.
const MAX_ANSWER_BYTES: usize = 8 << 20;

/// `folder` is where relative paths start, and where the worker runs unless told otherwise.
pub fn build(
    config: &Config,
    folder: &Path,
    launcher: Launcher,
    routes: TurnRoutes,
) -> anyhow::Result<Arc<dyn Worker>> {
    let program = config.program(folder)?;
    Ok(match config.kind {
        Kind::Command => Arc::new(CommandWorker {
            program,
            launcher,
            routes,
        }),
    })
}
