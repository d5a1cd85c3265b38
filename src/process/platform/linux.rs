//! Linux lets a process adopt its orphaned descendants, and shows every process under `/proc`.

use std::{
    ffi::{CString, OsStr},
    io,
    path::PathBuf,
};

use procfs::process::{Process, all_processes};
use rustix::process::{Pid, Signal, getpid, kill_process, set_child_subreaper};

use crate::process::keeper;

pub const CAVEAT: Option<&str> = None;

/// This stays the running version even after an upgrade has replaced the file.
pub fn own_binary() -> io::Result<PathBuf> {
    Ok("/proc/self/exe".into())
}

pub fn become_keeper() -> io::Result<()> {
    rustix::thread::set_name(&CString::new(keeper::NAME)?)?;
    Ok(set_child_subreaper(Some(getpid()))?)
}

/// Here every orphan is adopted.
pub fn kill_unadopted(_group: Pid) {}

/// Not every kernel lists a process's children, so this asks each process for its parent.
pub fn kill_children() {
    let own = getpid().as_raw_pid();
    let children = processes().filter(|it| it.stat().is_ok_and(|stat| stat.ppid == own));
    for child in children.filter_map(|it| Pid::from_raw(it.pid)) {
        // A child that cannot be killed is waited for.
        let _ = kill_process(child, Signal::KILL);
    }
}

/// Every other process that was started with this variable, and its value there.
pub fn processes_with(variable: &str) -> Vec<(Pid, String)> {
    let found = |process: Process| {
        let value = process.environ().ok()?.remove(OsStr::new(variable))?;
        let pid = Pid::from_raw(process.pid).filter(|pid| *pid != getpid())?;
        Some((pid, value.into_string().ok()?))
    };
    processes().filter_map(found).collect()
}

/// A process may end while it is being listed, so errors are skipped.
fn processes() -> impl Iterator<Item = Process> {
    all_processes().into_iter().flatten().flatten()
}
