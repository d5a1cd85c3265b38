//! A stand-in for Inkbox's worker API, on a real loopback socket.
//!
//! Whoever holds a [`StandIn`] plays the callers (through [`Task`]) and the weather (through
//! [`Fault`]). It delivers no webhooks itself: it only writes and signs them, so that its holder
//! decides which arrive, when, and how often.

mod account;
mod api;
mod control;
mod faults;
mod peers;
pub mod server;
mod store;
mod task;
pub mod webhook;
mod wire;

use std::sync::Arc;

use actix_web::web::Data;

use account::Account;
pub use faults::{Call, Fault, Injection};
use server::Server;
pub use store::Reply;
use store::Store;
pub use task::Task;

pub const IDENTITY: &str = "coder";
pub const API_KEY: &str = "stand-in-api-key";
pub const SIGNING_KEY: &str = "whsec_stand-in-signing-key";
/// The handle of the agent that sends every task.
pub const CALLER: &str = "planner";

/// A running stand-in. It stops when its last clone is dropped.
#[derive(Clone)]
pub struct StandIn {
    store: Store,
    server: Arc<Server>,
}

impl StandIn {
    pub fn start() -> Self {
        let store = Store::default();
        let data = Data::new(store.clone());
        let server = Arc::new(Server::start(move |app| {
            app.app_data(data.clone())
                .configure(api::routes)
                .configure(account::routes)
                .configure(peers::routes)
                .configure(control::routes);
        }));
        Self { store, server }
    }

    pub fn url(&self) -> &str {
        &self.server.url
    }

    pub fn create(&self, text: &str) -> Task {
        Task::create(&self.store, None, text)
    }

    /// A task in the same context as `sibling`.
    pub fn create_beside(&self, sibling: &Task, text: &str) -> Task {
        Task::create(&self.store, Some(&sibling.context_id), text)
    }

    /// The tasks that the identity has given to others, oldest first. Their holder plays the worker.
    pub fn sent_tasks(&self) -> Vec<Task> {
        let mut records = self.store.lock().tasks.clone();
        records.retain(|record| record.is_sent);
        let handle = |record: &store::Record| Task::find(&self.store, &record.id);
        records.iter().filter_map(handle).collect()
    }

    pub fn with_account<T>(&self, visit: impl FnOnce(&mut Account) -> T) -> T {
        visit(&mut self.store.lock().account)
    }

    /// Puts at most `rows` on a page, whatever limit was asked for.
    pub fn cap_pages(&self, rows: usize) {
        self.store.lock().page_cap = Some(rows);
    }

    /// Shows only a task's newest `messages`, and flags its history as truncated.
    pub fn cap_history(&self, messages: usize) {
        self.store.lock().history_cap = Some(messages);
    }

    /// Applies `fault` to the next call that matches.
    pub fn once(
        &self,
        matches: impl Fn(&Call) -> bool + Send + 'static,
        fault: Fault,
    ) -> Injection {
        self.store.lock().faults.add(matches, fault, Some(1))
    }

    /// Applies `fault` to every call that matches, until it is lifted.
    pub fn always(
        &self,
        matches: impl Fn(&Call) -> bool + Send + 'static,
        fault: Fault,
    ) -> Injection {
        self.store.lock().faults.add(matches, fault, None)
    }

    /// Answers everything with 503, until lifted.
    pub fn go_down(&self) -> Injection {
        self.always(|_| true, Fault::Refuse(503))
    }

    /// Every call so far, in order of arrival, whatever became of it.
    pub fn calls(&self) -> Vec<Call> {
        self.store.lock().calls.clone()
    }
}
