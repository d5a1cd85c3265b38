//! The operator's commands: the admin API from a terminal.

mod approvals;
mod call;
mod controls;
mod people;
mod tables;
mod tasks;
mod work;

pub use self::{
    approvals::{ApproveArgs, DenyArgs, approvals, approve, deny},
    call::Call,
    controls::{GcArgs, UsageArgs, gc, pause, reload, resume, usage},
    people::{CallersCommand, OperatorsCommand, callers, operators},
    tasks::{CancelArgs, TaskArgs, TasksArgs, cancel, open, retry, tasks},
    work::{LogArgs, diff, log},
};
