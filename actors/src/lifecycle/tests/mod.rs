//! The rules as short stories. [`World`] plays everyone that a task deals with, and owns the clock.

mod admission;
mod budgets;
mod cancellation;
mod delegation;
mod delivery;
mod outcome;
mod peer;
mod progress;
mod questions;
mod recovery;
mod sentences;
mod shutdown;
mod world;
mod wrap_up;

use self::{
    peer::Peer,
    world::{Fault, World, policy},
};
use super::*;
use crate::model::{Intent::*, *};

const RECEIPT: &str = "Task t received. Work is starting. Expect an update about every 1 minute.";
const FOLLOW_UP_STARTING: &str = "Follow-up received. Work is starting.";
const FOLLOW_UP_QUEUED: &str = "Follow-up received. Work is queued.";
const FIRST_UPDATE: &str = "Counting words. (60s elapsed)";
