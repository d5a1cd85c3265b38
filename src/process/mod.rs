//! Starts a process tree, and kills all of it when the turn ends.
//!
//! ```text
//! onit ── socket ── keeper ── program ── whatever that starts
//!   └── stdin, stdout, stderr ──┘
//! ```
//!
//! Agents put their shell commands in sessions of their own, where a signal to a process group does
//! not reach, and an onit that was killed can clean up nothing. So each program runs under a
//! [`keeper`], which adopts every orphan below it and outlives onit just long enough to kill them.
//! Should the keeper be killed too, a [`marker`] in the environment still identifies the tree.

mod capture;
mod children;
mod keeper;
mod launcher;
mod marker;
mod pool;
mod program;
pub mod proxy;
mod tail;
mod tree;
mod wire;

#[cfg_attr(target_os = "linux", path = "platform/linux.rs")]
#[cfg_attr(not(target_os = "linux"), path = "platform/other.rs")]
mod platform;

pub use capture::{Captured, with_traffic};
pub use keeper::run_keeper_if_asked;
pub use launcher::Launcher;
pub use program::Program;
pub use tail::Tail;
pub use tree::{Exit, Tree, is_shortage};
