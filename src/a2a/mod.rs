//! The A2A 1.0 protocol: a server over the embedded inbox, and a client.
//!
//! ```text
//! jsonrpc ─> requests ─> operations ─> Desk, Inbox ─> render
//! ```
//!
//! Output uses the protocol's official types. Input is read here, because A2A allows more
//! spellings than those types take, and requires checks that they do not make.

mod card;
pub mod client;
mod content;
mod error;
mod fields;
mod jsonrpc;
mod operations;
mod render;
mod requests;

use actix_web::web;

use self::operations::Operations;
pub use self::{
    card::CardSettings,
    content::{parse_artifacts, parse_parts},
};
use crate::authority::embedded::Desk;

const VERSION: &str = "1.0";
const VERSION_HEADER: &str = "A2A-Version";
const CARD_PATH: &str = "/.well-known/agent-card.json";
const RPC_PATH: &str = "/a2a";

/// The A2A routes of the public listener.
#[derive(Clone)]
pub struct Service {
    operations: web::Data<Operations>,
    card: web::Data<CardSettings>,
}

impl Service {
    pub fn new(desk: Desk, card: CardSettings) -> Self {
        Self {
            operations: web::Data::new(Operations::new(desk)),
            card: web::Data::new(card),
        }
    }

    pub fn configure(&self, routes: &mut web::ServiceConfig) {
        // Some clients add a slash, and others refuse a redirect.
        let rpc_paths = [RPC_PATH.to_owned(), format!("{RPC_PATH}/")];
        routes
            .app_data(self.operations.clone())
            .app_data(self.card.clone())
            .service(web::resource(CARD_PATH).get(card::serve))
            .service(web::resource(rpc_paths).post(jsonrpc::serve));
    }

    /// Answers every blocking call with its task as it stands, so that its caller can ask again.
    pub fn close(&self) {
        self.operations.close();
    }
}

/// Adds a path to a URL that may have one of its own.
fn below(base: &str, path: &str) -> String {
    format!("{}{path}", base.trim_end_matches('/'))
}
