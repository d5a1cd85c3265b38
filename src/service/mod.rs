//! What the listeners serve, with no HTTP in it: the agents, their callers, and the operator.

mod access;
mod agents;
pub mod callers;
mod listener;
pub mod operator;
pub mod operators;
pub mod people;
mod problem;
mod tokens;

pub use self::{
    access::{Access, Admission, Holder, OPERATOR, SIGNED_SENDER, caller_named},
    agents::{Agents, NAME_AN_AGENT, NO_SUCH_AGENT, NOT_LISTED, Served, ServedAgent},
    listener::Listener,
    operator::Operator,
    problem::{NO_SUCH_TASK, Problem},
};
