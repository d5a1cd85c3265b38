//! Linux lets a process adopt its orphaned descendants, and shows every process under `/proc`.

use std::{
    ffi::{CString, OsStr},
    fs::File,
    io, iter,
    net::SocketAddr,
    os::fd::{AsFd, AsRawFd},
    path::{Path, PathBuf},
    process::{Child, Command},
    thread,
    time::Duration,
};

use landlock::{Ruleset, RulesetAttr, RulesetCreated, Scope};
use procfs::process::{Process, all_processes};
use rustix::process::{Pid, Signal, getpid, kill_process, set_child_subreaper};

pub const CAVEAT: Option<&str> = None;

/// This stays the running version even after an upgrade has replaced the file.
pub fn own_binary() -> io::Result<PathBuf> {
    Ok("/proc/self/exe".into())
}

pub fn become_host(name: &str) -> io::Result<()> {
    rustix::thread::set_name(&CString::new(name)?)?;
    Ok(set_child_subreaper(Some(getpid()))?)
}

/// Keeps programs of the same user from this process's memory and environment.
pub fn hide_from_children() -> io::Result<()> {
    Ok(rustix::process::set_dumpable_behavior(
        rustix::process::DumpableBehavior::NotDumpable,
    )?)
}

/// Has the kernel drop a connection whose other side takes nothing for this long.
pub fn limit_stalls(socket: impl AsFd, limit: Duration) -> io::Result<()> {
    let milliseconds = limit.as_millis().clamp(1, i32::MAX as u128) as u32;
    Ok(rustix::net::sockopt::set_tcp_user_timeout(
        socket,
        milliseconds,
    )?)
}

/// A path to an open folder that leaves room in a socket's address, which has 108 bytes.
pub fn short_path(folder: &File, _path: &Path) -> PathBuf {
    format!("/proc/self/fd/{}", folder.as_raw_fd()).into()
}

/// The values that a process and its ancestors were started with for this variable.
pub fn inherited_values(process: Pid, variable: &str) -> Vec<String> {
    let parent = |process: &Process| Process::new(process.stat().ok()?.ppid).ok();
    let line = iter::successors(Process::new(process.as_raw_pid()).ok(), parent);
    line.filter_map(|process| value_in(&process, variable))
        .collect()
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
        let pid = Pid::from_raw(process.pid).filter(|pid| *pid != getpid())?;
        Some((pid, value_in(&process, variable)?))
    };
    processes().filter_map(found).collect()
}

fn value_in(process: &Process, variable: &str) -> Option<String> {
    let value = process.environ().ok()?.remove(OsStr::new(variable))?;
    value.into_string().ok()
}

/// A process may end while it is being listed, so errors are skipped.
fn processes() -> impl Iterator<Item = Process> {
    all_processes().into_iter().flatten().flatten()
}

/// All of a group but its leader, which must not have been reaped.
pub fn signal_members(leader: Pid, signal: Signal) {
    let group = leader.as_raw_pid();
    let members =
        processes().filter(|it| it.pid != group && it.stat().is_ok_and(|stat| stat.pgrp == group));
    for member in members.filter_map(|it| Pid::from_raw(it.pid)) {
        // It may have exited, which is just as good.
        let _ = kill_process(member, signal);
    }
}

/// Such sockets have no file that could be hidden. Before Linux 6.12 they stay in reach.
pub fn spawn_without_abstract_sockets(command: &mut Command) -> io::Result<Child> {
    // The limit holds for one thread, and for what that starts.
    let spawn = || {
        let rules = Ruleset::default()
            .scope(Scope::AbstractUnixSocket)
            .and_then(Ruleset::create);
        rules
            .and_then(RulesetCreated::restrict_self)
            .map_err(io::Error::other)?;
        command.spawn()
    };
    let spawned = thread::scope(|scope| {
        thread::Builder::new()
            .spawn_scoped(scope, spawn)
            .map(|it| it.join())
    })?;
    spawned.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

/// The user whose socket has this end of a connection on loopback, if that is still open.
pub fn user_at(client: SocketAddr, server: SocketAddr) -> Option<u32> {
    let plain = |it: SocketAddr| (it.ip().to_canonical(), it.port());
    let mut sockets = [procfs::net::tcp, procfs::net::tcp6]
        .into_iter()
        .flat_map(|list| list().unwrap_or_default());
    let found = sockets.find(|it| {
        (plain(it.local_address), plain(it.remote_address)) == (plain(client), plain(server))
    });
    // A socket that is closed has no inode, and shows as root's.
    found.filter(|it| it.inode != 0).map(|it| it.uid)
}
