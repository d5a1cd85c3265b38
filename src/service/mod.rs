//! What the listeners serve, with no HTTP in it: the agents, their callers, and the operator.

mod access;
mod agents;
pub mod callers;
mod listener;
pub mod operator;
mod problem;

pub use self::{
    access::{Access, Admission, Holder, OPERATOR, SIGNED_SENDER, caller_named},
    agents::{Agents, NO_SUCH_AGENT, Served, ServedAgent},
    listener::Listener,
    operator::Operator,
    problem::{NO_SUCH_TASK, Problem},
};
