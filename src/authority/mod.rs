//! The authorities, which hold a task's true state: the embedded inbox, and Inkbox.

mod config;
pub mod embedded;
pub mod inkbox;

pub use self::config::{AuthorityKind, Config};
