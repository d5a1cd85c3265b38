//! The two holders of the true task.

pub mod embedded;
pub mod inkbox;
