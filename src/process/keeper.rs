//! The keeper: onit's binary in a second role, minding one process tree at a time.

use std::{env, io, process::ExitCode, time::Duration};

use tokio::{
    signal::unix::{SignalKind, signal},
    time::timeout,
};

use super::{
    brood::Brood,
    platform,
    wire::{Order, Report, ToOnit},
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
        outlast_polite_signals()?;
        // It only ever ends because onit has hung up, which is the way to dismiss a keeper.
        let _ = take_orders(ToOnit::from_stdin()?).await;
        Ok(())
    })
}

/// They are caught and dropped, since programs would inherit a signal that is ignored outright.
fn outlast_polite_signals() -> io::Result<()> {
    let kinds = [
        SignalKind::terminate(),
        SignalKind::interrupt(),
        SignalKind::hangup(),
    ];
    kinds.into_iter().try_for_each(|it| signal(it).map(drop))
}

async fn take_orders(mut onit: ToOnit) -> io::Result<()> {
    loop {
        // A stop that comes now has crossed the last all-clear on its way.
        let Order::Start(program, streams) = onit.order().await? else {
            continue;
        };
        match Brood::start(program, streams) {
            Ok(mut brood) => {
                let minded = mind(&mut brood, &mut onit).await;
                brood.kill_all().await;
                minded?;
            }
            Err(error) => {
                onit.report(Report::Exited(error.into())).await?;
            }
        }
        onit.report(Report::AllClear).await?;
    }
}

/// Returns once the program has exited: by itself, on request, or because onit is gone.
async fn mind(brood: &mut Brood, onit: &mut ToOnit) -> io::Result<()> {
    let exit = tokio::select! {
        exit = brood.leader_exited() => exit,
        _stop_or_hang_up = onit.order() => {
            // Even with onit dead: an agent that is killed outright leaves litter in the project.
            let _ = timeout(TIME_TO_STOP, brood.terminate_group()).await;
            brood.kill_all().await;
            brood.leader_exited().await
        }
    };
    onit.report(Report::Exited(exit)).await
}
