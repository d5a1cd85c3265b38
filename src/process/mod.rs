//! Starts a process tree, and kills all of it when its work ends.
//!
//! Agents put their shell commands in sessions of their own, where a signal to a process group does
//! not reach. So only a host starts programs: it adopts every orphan below it, and runs one tree at
//! a time. Should the host be killed, a [`Marker`] in the environment still identifies the tree.

mod capture;
mod children;
mod marker;
mod program;
pub mod proxy;
mod tail;
mod tree;

#[cfg_attr(target_os = "linux", path = "platform/linux.rs")]
#[cfg_attr(not(target_os = "linux"), path = "platform/other.rs")]
pub mod platform;

pub use capture::{Captured, capture, output_beside, with_traffic};
pub use marker::Marker;
pub use program::{Program, Wall};
pub use tail::Tail;
pub use tree::{Exit, Tree, all_ended, is_shortage, spawn};
