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

use std::{
    future::{Ready, ready},
    sync::Arc,
};

use actix_web::{FromRequest, HttpRequest, dev::Payload, guard, web};
use onit_actors::{content::Outline, model::Caller};
use serde_json::{Map, Value};
use tokio_util::sync::CancellationToken;
use url::Url;

pub use self::push::Config as PushConfig;
pub(super) use self::{error::Error, method::Dialect, operations::Operations};
use super::{Authenticated, NO_SUCH_ROUTE, Problem, agents::TargetAgent, mcp};
use crate::{
    a2a::{CARD_PATH, OLDER_CARD_PATH, REST_PATH, RPC_PATH, below},
    base::received::{Received, Upload},
    service::{Agents, ServedAgent},
};

/// Room for 12 MiB of files. A body is held in memory until it is stored, so larger ones go by URL.
pub(super) const MAX_BODY_BYTES: usize = 16 << 20;

/// What all agents' routes for callers share: A2A, and MCP on top of it.
pub struct Service {
    /// Without one, a card names the host that it was asked for by.
    pub(super) public_url: Option<Url>,
    guard: push::Guard,
    closing: CancellationToken,
}

/// A caller, at an agent that it may use.
pub struct Authorized {
    pub caller: Caller,
    pub agent: Arc<ServedAgent>,
    pub(super) operations: Operations,
}

impl Service {
    /// Also starts sending the push notifications that are due.
    pub fn start(
        agents: Arc<Agents>,
        public_url: Option<Url>,
        push: &PushConfig,
    ) -> anyhow::Result<Self> {
        actix::spawn(push::Sender::new(agents, push)?.run());
        Ok(Self {
            public_url,
            guard: push::Guard::new(push),
            closing: CancellationToken::new(),
        })
    }

    /// Ends every stream, and answers every blocking call with its task as it stands.
    pub fn close(&self) {
        self.closing.cancel();
    }
}

/// One agent's routes.
pub fn configure(routes: &mut web::ServiceConfig) {
    // A client that is given one URL looks below it for the card, or posts its calls to it.
    let card_paths = ["", RPC_PATH, REST_PATH]
        .map(|base| [CARD_PATH, OLDER_CARD_PATH].map(|path| below(base, path)));
    routes
        .service(web::resource(card_paths.concat()).get(card::serve))
        .service(web::resource(RPC_PATH).post(jsonrpc::serve))
        .service(
            web::resource(["", "/"])
                .guard(guard::Post())
                .to(jsonrpc::serve),
        )
        .service(web::resource(mcp::PATH).post(mcp::serve))
        .service(web::scope(REST_PATH).configure(rest::configure));
}

impl FromRequest for Authorized {
    type Error = Problem;
    type Future = Ready<Result<Self, Problem>>;

    fn from_request(request: &HttpRequest, payload: &mut Payload) -> Self::Future {
        let mut authorize = || {
            let TargetAgent { agent, intake, .. } = TargetAgent::of(request)?;
            let (service, intake) = request
                .app_data::<web::Data<Service>>()
                .zip(intake)
                .ok_or(NO_SUCH_ROUTE)?;
            let Authenticated(caller) =
                Authenticated::from_request(request, payload).into_inner()?;
            let operations =
                Operations::new(intake, service.guard.clone(), service.closing.clone());
            Ok(Self {
                caller: agent.admit(caller)?,
                agent,
                operations,
            })
        };
        ready(authorize())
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
