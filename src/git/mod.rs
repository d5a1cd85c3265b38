//! A conversation's repositories, and the way of its work from the base to the remote.
//!
//! ```text
//! served repository ─> store ─> branch ─> worktree ─> snapshot ─> branch ─> patch, push
//! and the remote       shared   trusted   the worker's   checked            served repository
//! ```
//!
//! All of it blocks, and runs in a [helper] process below a host, so that it ends with its job.

mod branch;
mod closing;
mod command;
mod config;
mod diagnose;
mod error;
mod hooks;

pub mod helper;
mod ids;
mod leftovers;
mod lfs;
mod login;
mod name;
mod place;
mod served;
mod settings;
mod snapshot;
mod store;
mod title;
mod tree;
mod workbench;
mod worktree;

pub use self::{
    branch::{
        Author, Begin, Begun, Collect, Compare, Compared, Diff, Fates, HandOver, Pack, PatchFile,
        PlanCheck, PlannedCheck, Preview, Push, Save, Saved, Start, Summary, TASK_TRAILER, Tidy,
    },
    command::{Git, Output, REPOSITORY_VARIABLES},
    config::Config,
    diagnose::{Diagnose, Find},
    error::{classify, failure_in_words, is_lasting},
    hooks::{Hooks, hooks_folder},
    ids::Oid,
    login::{Login, with_login},
    name::Name,
    place::{DataFolder, Place},
    served::Repository,
    snapshot::keep_snapshot,
    title::{one_line, title_of},
    worktree::{Create, Directory, Plan, Purpose, Remove, Survey, TakeSnapshot, Update, Worktree},
};
use crate::base::folders;
