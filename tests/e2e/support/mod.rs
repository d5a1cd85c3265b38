//! The words that the tests are written in.

mod admin;
mod caller;
mod folder;
mod http;
mod onit;
mod process;
mod receiver;
mod replies;
mod repository;
mod setup;
mod turns;
mod wait;

pub use caller::{
    Client, answer_of, embedded_event, failure_of, follow_up, gist, id_of, status_text,
    user_message, without_waiting,
};
pub use http::{Request, Response, delete, get, post};
pub use onit::Onit;
pub use process::{
    Exit, Pid, Process, Signal, children_of, is_running, parent_of, parse_pid, send_signal,
};
pub use receiver::Receiver;
pub use replies::{
    FALLBACK,
    Kind::{EarlierAnswer, FollowUpReceipt, Outcome, Receipt, Update},
    reads_of, sends_of, sends_to,
};
pub use repository::{Repository, changes_of, files_below, pushing};
pub use serde_json::{Value, json};
pub use setup::{OPERATOR_TOKEN, Setup, against_inkbox};
pub use turns::Turn;
pub use wait::{wait_for, wait_until};

pub use crate::stand_in::{Call, Fault, Injection, StandIn, Task};
