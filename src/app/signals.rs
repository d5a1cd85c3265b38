//! The signals that reload and stop onit.

use std::{
    io::{self, IsTerminal},
    time::Duration,
};

use onit_actors::lifecycle::ShutdownMode;
use tokio::{
    signal::unix::{Signal, SignalKind, signal},
    time::sleep,
};

/// A terminal's shell passes the hang-up on, and may be quicker than the terminal is to close.
const TIME_TO_CLOSE: Duration = Duration::from_millis(100);

pub struct Signals {
    terminate: Signal,
    interrupt: Signal,
    hang_up: Signal,
    /// How many of its streams were terminals when onit started.
    terminals: usize,
}

impl Signals {
    pub fn catch() -> io::Result<Self> {
        Ok(Self {
            terminate: signal(SignalKind::terminate())?,
            interrupt: signal(SignalKind::interrupt())?,
            hang_up: signal(SignalKind::hangup())?,
            terminals: count_terminals(),
        })
    }

    /// Reloads at each SIGHUP, unless that says that onit's terminal has closed.
    pub async fn until_stop(&mut self, reload: impl Fn()) -> ShutdownMode {
        loop {
            tokio::select! {
            _ = self.terminate.recv() => return ShutdownMode::Detach,
            _ = self.interrupt.recv() => return ShutdownMode::Stop,
            _ = self.hang_up.recv() => {}
            }
            if self.terminals > 0 {
                sleep(TIME_TO_CLOSE).await;
            }
            if count_terminals() < self.terminals {
                return ShutdownMode::Stop;
            }
            reload();
        }
    }

    /// SIGHUP does not count, since a terminal that closes sends it twice.
    pub async fn second_stop(&mut self) {
        tokio::select! {
        _ = self.terminate.recv() => {}
        _ = self.interrupt.recv() => {}
        }
    }
}

/// A stream whose terminal has closed is no longer one.
fn count_terminals() -> usize {
    let streams = [
        io::stdin().is_terminal(),
        io::stdout().is_terminal(),
        io::stderr().is_terminal(),
    ];
    streams.into_iter().filter(|it| *it).count()
}
