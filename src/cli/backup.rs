//! `onit backup`.

use std::{path::PathBuf, process::ExitCode};

use anyhow::{Context, ensure};
use onit_actors::journal;

use super::{target::nearest_config, terminal::print};

#[derive(clap::Args)]
#[command(
    after_help = "To restore: stop onit, delete the journal's -wal and -shm files, and copy FILE over it."
)]
pub struct Args {
    /// The file to write, which must not exist
    file: PathBuf,
    /// The config file whose journal is meant [default: the journal of this folder]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let journal = nearest_config(args.config.as_deref())?.journal_path()?;
    let (from, to) = (journal.display(), args.file.display());
    ensure!(
        journal.exists(),
        "there is no journal at {from}: run this in the served folder, or give --config"
    );
    journal::back_up(&journal, &args.file)
        .with_context(|| format!("cannot copy {from} to {to}"))?;
    print(&format!("Copied {from} to {to}"))?;
    Ok(ExitCode::SUCCESS)
}
