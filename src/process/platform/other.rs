//! Without adoption or `/proc`, as on macOS, a process group is all that a host can reach.

use std::{
    env,
    fs::File,
    io,
    path::{Path, PathBuf},
};

use rustix::process::{Pid, Signal, kill_process_group};

pub const CAVEAT: Option<&str> = Some(
    "on this system a process can outlive its turn, if it leaves the worker's process group \
     or if its host is killed",
);

pub fn own_binary() -> io::Result<PathBuf> {
    env::current_exe()
}

pub fn become_host(_name: &str) -> io::Result<()> {
    Ok(())
}

pub fn short_path(_folder: &File, path: &Path) -> PathBuf {
    path.into()
}

pub fn inherited_values(_process: Pid, _variable: &str) -> Vec<String> {
    Vec::new()
}

/// A group keeps its id for as long as it has a member, even once its leader is reaped.
pub fn kill_unadopted(group: Pid) {
    let _ = kill_process_group(group, Signal::KILL);
}

/// The only child is the program, which has died with its group.
pub fn kill_children() {}

pub fn processes_with(_variable: &str) -> Vec<(Pid, String)> {
    Vec::new()
}

pub fn hide_from_children() -> io::Result<()> {
    Ok(())
}

/// The system's own limit holds here, which is minutes.
pub fn limit_stalls(_: impl std::os::fd::AsFd, _: std::time::Duration) -> io::Result<()> {
    Ok(())
}

/// No program has a wall here.
pub fn signal_members(_leader: Pid, _signal: Signal) {}

pub fn spawn_without_abstract_sockets(
    command: &mut std::process::Command,
) -> io::Result<std::process::Child> {
    command.spawn()
}

/// The system does not tell, so it is taken to be this one.
pub fn user_at(_client: std::net::SocketAddr, _server: std::net::SocketAddr) -> Option<u32> {
    Some(rustix::process::geteuid().as_raw())
}
