//! End-to-end tests: the real binary, real sockets, real worker processes.
//!
//! A task's text is a line of shell that the test worker runs (see `support/worker.sh`), so a
//! test shows in one place what the worker does and what the caller then sees. No test waits
//! for a fixed time. To show that something did not happen, it waits for a later event first.

// The tests look into `/proc`, and only Linux gets onit's promises about descendants.
#![cfg(target_os = "linux")]

#[path = "../stand_in/mod.rs"]
mod stand_in;
mod support;

mod access;
mod admission;
mod agent_supervision;
mod approvals;
mod approvals_by_callers;
mod bindings;
mod budgets;
mod caller_commands;
mod callers;
mod cancellation;
mod changes;
mod chaos;
mod chaos_in_git;
mod checks;
mod command_worker;
mod controls;
mod delegation;
mod delegation_by_inkbox;
mod delegation_by_name;
mod delivery;
mod descendants;
mod doctor;
mod embedded;
mod environment;
mod example_worker;
mod follow_ups;
mod init;
mod inkbox_setup;
mod interop;
mod isolation;
mod journal_files;
mod journal_formats;
mod large_content;
mod litter;
mod machine;
mod mcp;
mod operator;
mod outages;
mod outcome;
mod people;
mod preparation;
mod progress;
mod push;
mod pushing_branches;
mod races;
mod reattach;
mod recovery;
mod reload;
mod sandbox;
mod send;
mod shutdown;
mod starting_points;
mod startup;
mod staying_in_step;
mod steering;
mod streams;
mod summarizers;
mod team;
mod tokens;
mod turn_tools;
mod untrusted_git;
mod upkeep;
mod usage;
mod watching;
mod webhooks;
mod whole_changes;
mod worktrees;
