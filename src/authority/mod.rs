//! The two holders of the true task.

mod config;
pub mod embedded;
pub mod inkbox;

pub use self::config::{AuthorityKind, Config};
