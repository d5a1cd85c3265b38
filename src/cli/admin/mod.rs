//! The operator's commands: the admin API from a terminal.

mod approvals;
mod call;
mod callers;
mod controls;
mod tables;
mod tasks;

pub use self::{
    approvals::{ApproveArgs, DenyArgs, approvals, approve, deny},
    call::Call,
    callers::{Command as CallersCommand, run as callers},
    controls::{GcArgs, UsageArgs, gc, pause, reload, resume, usage},
    tasks::{CancelArgs, TaskArgs, TasksArgs, cancel, open, retry, tasks},
};
