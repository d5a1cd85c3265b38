//! Hosts in pods: one bare Pod for each job, which dials onit.
//!
//! ```text
//! Pods ── create ──> API server ──> watch ──> Namespace ── state ──┐
//!                                                                  ├─> Pod ─> Host
//! the pod's host ── TLS ──> listener ──────> Calls ── connection ──┘
//! ```
//!
//! A running turn needs only its connection. The API server tells why a pod has ended, and that it
//! has: without its word, onit waits out the lease. Only `api` needs the cargo feature.

#[cfg_attr(feature = "kubernetes", path = "api.rs")]
#[cfg_attr(not(feature = "kubernetes"), path = "no_api.rs")]
mod api;
mod check;
mod cluster;
mod config;
mod identity;
mod listener;
mod namespace;
mod pod;
mod pods;

mod state;
mod template;

pub use self::{cluster::Cluster, config::Config, pod::Pod, pods::Pods};

/// What a watch on onit's pods shows.
#[cfg_attr(
    not(feature = "kubernetes"),
    expect(dead_code, reason = "there is no watch")
)]
enum Change {
    Seen(serde_json::Value),
    Deleted(serde_json::Value),
    /// The names of all that there are, after a break in the watch.
    Listed(std::collections::HashSet<String>),
}

/// Why the API server has made no pod.
#[cfg_attr(
    not(feature = "kubernetes"),
    expect(dead_code, reason = "there is no API server")
)]
enum Rejection {
    Quota(String),
    /// It may or may not have made one.
    Unreachable(String),
    Refused(String),
}
