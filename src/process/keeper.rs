//! The keeper: onit's binary in a second role, supervising one process tree at a time.

use std::{env, io, process::ExitCode, time::Duration};

use tokio::{
    signal::unix::{SignalKind, signal},
    time::timeout,
};

use super::{
    children::Children,
    platform,
    wire::{KeeperCommand, KeeperReport, ToOnit},
};

/// Its `argv[0]` and process name. `pkill onit` must miss it, or no one would clean up.
pub(super) const NAME: &str = "turn-keeper";
/// Enough for an agent to save its conversation, and short enough for a cancel to feel prompt.
pub(super) const TIME_TO_STOP: Duration = Duration::from_secs(2);

/// Does a keeper's whole job if this process was started as one. `main` calls it first.
pub fn run_keeper_if_asked() -> Option<ExitCode> {
    if env::args_os().next()? != NAME {
        return None;
    }
    Some(match run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{NAME}: {error}");
            ExitCode::FAILURE
        }
    })
}

fn run() -> io::Result<()> {
    // Out of reach of Ctrl-C, and of any other signal to onit's process group.
    rustix::process::setsid()?;
    platform::become_keeper()?;
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    runtime.enable_all().build()?.block_on(async {
        catch_stop_signals()?;
        // It ends only when onit closes the socket, which is how a keeper is told to exit.
        let _ = serve_commands(ToOnit::from_stdin()?).await;
        Ok(())
    })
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

async fn serve_commands(mut onit: ToOnit) -> io::Result<()> {
    loop {
        // A stop that arrives now was meant for the previous tree, which has ended already.
        let KeeperCommand::Start(program, streams) = onit.next_command().await? else {
            continue;
        };
        match Children::start(program, streams) {
            Ok(mut children) => {
                let supervised = supervise(&mut children, &mut onit).await;
                children.kill_all().await;
                supervised?;
            }
            Err(error) => {
                onit.report(KeeperReport::Exited(error.into())).await?;
            }
        }
        onit.report(KeeperReport::AllClear).await?;
    }
}

/// Returns once the program has exited: by itself, on request, or because onit is gone.
async fn supervise(children: &mut Children, onit: &mut ToOnit) -> io::Result<()> {
    let exit = tokio::select! {
        exit = children.leader_exited() => exit,
        _stop_or_hang_up = onit.next_command() => {
            // Even with onit dead: an agent that is killed outright leaves temporary files in the project.
            let _ = timeout(TIME_TO_STOP, children.terminate_group()).await;
            children.kill_all().await;
            children.leader_exited().await
        }
    };
    onit.report(KeeperReport::Exited(exit)).await
}
