//! The A2A server, over the embedded inbox.
//!
//! ```text
//! jsonrpc (and legacy, for 0.3) ─┬─> operations ─> requests ─> Intake, Inbox ─> render ─> answer
//! rest ──────────────────────────┘                                   └─> push
//! ```
//!
//! Messages do not pass through the protocol's official types. Those cannot hold a reference to stored
//! content, take fewer spellings than A2A allows, and make fewer checks than it requires.

mod answer;
mod card;
mod error;
mod jsonrpc;
mod legacy;
mod method;
mod negotiate;
mod operations;
#[cfg(test)]
mod properties;
mod push;
mod render;
mod requests;
mod rest;
mod streams;

use actix_web::{guard, web};
use onit_actors::content::Outline;
use serde_json::{Map, Value};

pub use self::{
    card::{CardSettings, Config as CardConfig},
    push::Config as PushConfig,
};
pub(super) use self::{error::Error, method::Dialect, operations::Operations};
use super::mcp;
use crate::{
    a2a::{CARD_PATH, OLDER_CARD_PATH, REST_PATH, RPC_PATH, below},
    authority::embedded::Intake,
    base::received::{Received, Upload},
};

/// Room for 12 MiB of files. A body is held in memory until it is stored, so larger ones go by URL.
pub(super) const MAX_BODY_BYTES: usize = 16 << 20;

/// The callers' routes of the public listener: A2A, and MCP on top of it.
#[derive(Clone)]
pub struct Service {
    operations: web::Data<Operations>,
    card: web::Data<CardSettings>,
}

impl Service {
    /// Also starts sending the push notifications that are due.
    pub fn start(intake: Intake, card: CardSettings, push: &PushConfig) -> anyhow::Result<Self> {
        actix::spawn(push::Sender::new(intake.inbox().clone(), push)?.run());
        Ok(Self {
            operations: web::Data::new(Operations::new(intake, push::Guard::new(push))),
            card: web::Data::new(card),
        })
    }

    pub fn configure(&self, routes: &mut web::ServiceConfig) {
        // A client that is given one URL looks below it for the card, or posts its calls to it.
        let card_paths = ["", RPC_PATH, REST_PATH]
            .map(|base| [CARD_PATH, OLDER_CARD_PATH].map(|path| below(base, path)));
        routes
            .app_data(self.operations.clone())
            .app_data(self.card.clone())
            .service(web::resource(card_paths.concat()).get(card::serve))
            .service(web::resource(RPC_PATH).post(jsonrpc::serve))
            .service(web::resource("/").guard(guard::Post()).to(jsonrpc::serve))
            .service(web::resource(mcp::PATH).post(mcp::serve))
            .service(web::scope(REST_PATH).configure(rest::configure));
    }

    /// Ends every stream, and answers every blocking call with its task as it stands.
    pub fn close(&self) {
        self.operations.close();
    }
}

async fn parse_json(body: Received) -> Result<(Value, Upload), Error> {
    let outlined = body.outline(Outline::MAX_VALUES).await;
    outlined.map_err(|error| Error::Parse(error.to_string()))
}

/// An object of the fields that have a value.
fn object<const N: usize>(fields: [(&str, Value); N]) -> Value {
    let present = fields.into_iter().filter(|(_, value)| !value.is_null());
    Map::from_iter(present.map(|(name, value)| (name.into(), value))).into()
}
