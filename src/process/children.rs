//! A host's children: the program, which leads a process group, and every orphan it leaves.
//!
//! Only children that have not been reaped are signaled. Their ids cannot have been reused.

use std::{
    io,
    os::{fd::OwnedFd, unix::process::CommandExt},
    time::Duration,
};

use rustix::process::{
    Pid, Signal, WaitOptions, kill_process_group, test_kill_process_group, wait,
};
use tokio::{
    signal::unix::{self, SignalKind},
    time::timeout,
};

use super::{Exit, Program, platform};

/// No signal announces an adoption or a grandchild's end, so those are looked for this often.
const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// The program's ends of its stdin, stdout and stderr.
pub type Streams = [OwnedFd; 3];

pub struct Children {
    leader: Pid,
    /// The leader is then bubblewrap, which passes no signal on.
    is_walled: bool,

    /// Set when the leader is reaped.
    exit: Option<Exit>,
    deaths: unix::Signal,
}

impl Children {
    pub fn start(program: Program, [stdin, stdout, stderr]: Streams) -> io::Result<Self> {
        let deaths = unix::signal(SignalKind::child())?;
        let (is_walled, mut command) = (program.is_walled(), program.into_command());
        command
            .stdin(stdin)
            .stdout(stdout)
            .stderr(stderr)
            .process_group(0);
        let child = match is_walled {
            true => platform::spawn_without_abstract_sockets(&mut command)?,
            false => command.spawn()?,
        };
        Ok(Self {
            leader: Pid::from_child(&child),
            is_walled,
            exit: None,
            deaths,
        })
    }

    /// Reaps orphans meanwhile, so that a long turn collects no zombies. Cancel safe.
    pub async fn leader_exited(&mut self) -> Exit {
        loop {
            self.reap();
            if let Some(exit) = &self.exit {
                return exit.clone();
            }
            self.deaths.recv().await;
        }
    }

    pub fn interrupt_group(&self) {
        match self.is_walled && self.exit.is_none() {
            true => platform::signal_members(self.leader, Signal::INT),
            false => self.signal_group(Signal::INT),
        }
    }

    /// Waits for the whole group, since a wrapper script dies sooner than the program it wraps.
    pub async fn terminate_group(&mut self) {
        self.signal_group(Signal::TERM);
        while self.reap() && test_kill_process_group(self.leader).is_ok() {
            self.next_change().await;
        }
    }

    /// Each round orphans the next generation, which the host adopts and kills in turn.
    pub async fn kill_all(&mut self) {
        self.signal_group(Signal::KILL);
        platform::kill_unadopted(self.leader);
        while self.reap() {
            platform::kill_children();
            self.next_change().await;
        }
    }

    fn signal_group(&self, signal: Signal) {
        if self.exit.is_none() {
            // The group may be empty by now, which is just as good.
            let _ = kill_process_group(self.leader, signal);
        }
    }

    /// Reaps the children that have exited, and says whether any child is left.
    fn reap(&mut self) -> bool {
        loop {
            match wait(WaitOptions::NOHANG) {
                Ok(Some((pid, status))) if pid == self.leader => {
                    self.exit.get_or_insert(status.into());
                }
                Ok(Some(_orphan)) => {}
                Ok(None) => return true,
                Err(_no_children) => return false,
            }
        }
    }

    async fn next_change(&mut self) {
        let _ = timeout(POLL_INTERVAL, self.deaths.recv()).await;
    }
}
