//! Processes that a test has started, directly or through onit.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};

use rustix::process::kill_process;
pub use rustix::process::{Pid, Signal};

use super::folder::{Folder, read};
use super::wait::wait_for;

/// A child of the test, killed when dropped. It writes to files, which never fill up as pipes do.
pub struct Process {
    child: Child,
    stdout: PathBuf,
    stderr: PathBuf,
}

#[derive(Debug)]
pub struct Exit {
    /// `None` if a signal ended the process.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Process {
    pub fn spawn(command: &mut Command, folder: &Folder) -> Self {
        static SPAWNED: AtomicUsize = AtomicUsize::new(0);
        let number = SPAWNED.fetch_add(1, Ordering::Relaxed);
        let stdout = folder.join(&format!("stdout.{number:04}"));
        let stderr = folder.join(&format!("stderr.{number:04}"));
        let child = command
            .stdin(Stdio::null())
            .stdout(File::create(&stdout).expect("a file for stdout"))
            .stderr(File::create(&stderr).expect("a file for stderr"))
            .spawn()
            .expect("the program starts");
        Self {
            child,
            stdout,
            stderr,
        }
    }

    pub fn pid(&self) -> Pid {
        Pid::from_child(&self.child)
    }

    pub fn stdout(&self) -> String {
        read(&self.stdout)
    }

    pub fn stderr(&self) -> String {
        read(&self.stderr)
    }

    #[track_caller]
    pub fn wait(mut self) -> Exit {
        let status = wait_for("the process to exit", || {
            self.child.try_wait().expect("a child of ours")
        });
        Exit {
            code: status.code(),
            stdout: self.stdout(),
            stderr: self.stderr(),
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // Both fail harmlessly if it has exited already.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

pub fn send_signal(pid: Pid, signal: Signal) {
    kill_process(pid, signal).expect("the process exists");
}

/// A zombie is not running: it only waits for a parent, which a container may never provide.
pub fn is_running(pid: Pid) -> bool {
    state_and_parent(pid).is_some_and(|(state, _)| state != "Z")
}

pub fn children_of(parent: Pid) -> Vec<Pid> {
    let entries = fs::read_dir("/proc").expect("procfs").flatten();
    entries
        .filter_map(|entry| parse_pid(entry.file_name().to_str()?))
        .filter(|pid| state_and_parent(*pid).is_some_and(|(_, it)| it == Some(parent)))
        .collect()
}

pub fn parent_of(pid: Pid) -> Option<Pid> {
    state_and_parent(pid)?.1
}

pub fn parse_pid(text: &str) -> Option<Pid> {
    Pid::from_raw(text.trim().parse().ok()?)
}

fn state_and_parent(pid: Pid) -> Option<(String, Option<Pid>)> {
    let stat = fs::read_to_string(format!("/proc/{}/stat", pid.as_raw_nonzero())).ok()?;
    // The program's name comes before them, in brackets, and may hold spaces.
    let mut fields = stat.rsplit_once(')')?.1.split_whitespace();
    Some((fields.next()?.to_owned(), parse_pid(fields.next()?)))
}
