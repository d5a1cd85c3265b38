//! Small things that every room may use. This room imports no other.

pub mod budget;
pub mod env_file;
mod file_name;
mod finding;
pub mod http_client;
mod id;
pub mod json;
pub mod mcp;
pub mod os_path;
pub mod output;
pub mod received;
pub mod secret_file;
pub mod values;
pub mod variables;

pub use self::{
    file_name::safe_name,
    finding::Finding,
    id::{is_plain_name, new_id},
    values::{Seconds, Secret, Text, TokenHash, WebUrl},
};

/// An answer is held whole in memory and in the journal, so it needs a limit.
pub const MAX_ANSWER_BYTES: usize = 8 << 20;
