//! A running gateway: starting it and ending it.

use std::ops::Deref;

use rustix::process::Pid;

use super::caller::Client;
use super::folder::Folder;
use super::http::get;
use super::process::{Process, Signal, is_running, send_signal};
use super::setup::Setup;
use super::wait::{wait_for, wait_until};
use crate::stand_in::{Call, StandIn};

pub struct Onit {
    // First, so that the process is dropped before its folder.
    process: Process,
    pub setup: Setup,
    client: Client,
    pub admin_url: String,
}

impl Deref for Onit {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.client
    }
}

impl Onit {
    #[track_caller]
    pub(super) fn start(setup: Setup) -> Self {
        let earlier_calls = setup.inkbox.as_ref().map_or(0, |it| it.calls().len());
        let onit = Self::launch(setup);
        if let Some(inkbox) = &onit.setup.inkbox {
            wait_for_first_sweep(inkbox, earlier_calls);
        }
        onit
    }

    #[track_caller]
    pub(super) fn launch(setup: Setup) -> Self {
        let process = setup.serve();
        let onit = Self {
            client: Client {
                url: announced(&process, "Tasks:"),
                token: None,
            },
            admin_url: announced(&process, "Admin:"),
            process,
            setup,
        };
        wait_until("onit to be healthy", || onit.health() == 200);
        onit
    }

    pub fn folder(&self) -> &Folder {
        &self.setup.folder
    }

    pub fn pid(&self) -> Pid {
        self.process.pid()
    }

    pub fn health(&self) -> u16 {
        get(&format!("{}/health", self.url)).send().status
    }

    /// SIGKILL, for an onit whose callers must find it again at the same address.
    pub fn kill_keeping_its_port(self) -> Setup {
        let address = self.url.replace("http://", "");
        self.kill().with("server.listen", address)
    }

    /// SIGKILL. The setup that comes back starts onit again on the same journal.
    pub fn kill(self) -> Setup {
        drop(self.process);
        self.setup
    }

    /// SIGTERM, for an onit that has something to wait for. Returns once the gate has closed.
    #[track_caller]
    pub fn begin_shutdown(&self) {
        send_signal(self.pid(), Signal::TERM);
        wait_until("the gate to close", || self.health() == 503);
    }

    /// SIGTERM, and a clean exit.
    #[track_caller]
    pub fn terminate(self) -> Setup {
        send_signal(self.pid(), Signal::TERM);
        self.wait_for_clean_exit()
    }

    #[track_caller]
    pub fn wait_for_clean_exit(self) -> Setup {
        assert_eq!(self.process.wait().code, Some(0));
        self.setup
    }
}

#[track_caller]
fn announced(process: &Process, label: &str) -> String {
    wait_for("onit to say where it listens", || {
        assert!(is_running(process.pid()), "onit did not start");
        let stdout = process.stdout();
        let mut whole_lines = stdout.split_inclusive('\n').filter(|it| it.ends_with('\n'));
        let rest = whole_lines.find_map(|line| line.trim_start().strip_prefix(label))?;
        rest.split_whitespace().next().map(str::to_owned)
    })
}

/// Or else that sweep could find a task that the test means to announce by webhook.
#[track_caller]
fn wait_for_first_sweep(inkbox: &StandIn, earlier_calls: usize) {
    for wanted in ["submitted", "working"] {
        let lists_them =
            |call: &Call| matches!(call, Call::ListTasks { state: Some(it) } if it == wanted);
        wait_until("the first sweep", || {
            inkbox.calls()[earlier_calls..].iter().any(lists_them)
        });
    }
}
