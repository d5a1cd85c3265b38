//! Small things that every room may use. This room imports no other.

pub mod budget;
mod config_error;
pub mod env_file;
mod file_name;
mod finding;
pub mod folders;
pub mod http_client;
mod id;
pub mod json;
pub mod mcp;
pub mod os_path;
pub mod output;
mod price;
pub mod received;
pub mod secret_file;
pub mod shell;
mod uninterrupted;
pub mod values;
pub mod variables;

pub use self::{
    config_error::ConfigError,
    file_name::safe_name,
    finding::Finding,
    id::{is_plain_name, new_id},
    uninterrupted::uninterrupted,
    values::{NonBlank, Seconds, Secret, TokenHash, WebUrl},
};
pub use price::Price;
