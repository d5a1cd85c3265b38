//! Who gets in at a listener.

use std::{
    future::{Ready, ready},
    pin::Pin,
    sync::{Arc, PoisonError, RwLock, RwLockReadGuard},
};

use actix_web::{
    FromRequest, HttpRequest,
    body::{BodySize, BodyStream, BoxBody, MessageBody},
    dev::{Payload, ServiceRequest, ServiceResponse},
    http::header::{self, HeaderMap},
    middleware::Next,
    web,
};
use futures_util::{StreamExt, stream};
use onit_actors::model::Caller;
use tokio_util::sync::CancellationToken;
use url::Url;

use super::Problem;
use crate::base::{TokenHash, http_client};

pub(super) const ANONYMOUS: &str = "anonymous";
pub const OPERATOR: &str = "operator";

const FORWARDING_HEADERS: [&str; 5] = [
    "forwarded",
    "via",
    "x-real-ip",
    "cf-connecting-ip",
    "true-client-ip",
];

/// Clones share it, and a change holds at once. At first no one gets in.
#[derive(Clone, Default)]
pub struct Access(Arc<RwLock<Vec<Holder>>>);

pub enum Admission {
    /// Anyone on this machine.
    Open,
    /// Each with the name of its holder.
    Tokens(Vec<(String, TokenHash)>),
}

#[derive(Clone)]
struct Holder {
    name: String,
    /// `None` for the one holder of an open listener.
    token: Option<TokenHash>,
    revoked: CancellationToken,
}

impl Access {
    /// Ends the calls of whoever is no longer admitted.
    pub fn admit(&self, admission: Admission) {
        let wanted = match admission {
            Admission::Open => vec![(ANONYMOUS.into(), None)],
            Admission::Tokens(all) => all.into_iter().map(|(name, it)| (name, Some(it))).collect(),
        };
        let mut holders = self.0.write().unwrap_or_else(PoisonError::into_inner);
        let mut old = std::mem::take(&mut *holders);
        for (name, token) in wanted {
            let kept = old
                .iter()
                .position(|it| it.name == name && it.token == token);
            let revoked = kept
                .map(|index| old.swap_remove(index).revoked)
                .unwrap_or_default();
            holders.push(Holder {
                name,
                token,
                revoked,
            });
        }
        old.iter().for_each(|holder| holder.revoked.cancel());
    }

    pub fn needs_token(&self) -> bool {
        self.holders().iter().all(|it| it.token.is_some())
    }

    pub(super) fn count(&self) -> usize {
        self.holders().len()
    }

    pub(super) fn identify(&self, headers: &HeaderMap) -> Result<Caller, Problem> {
        self.find(headers).map(|holder| caller_named(&holder.name))
    }

    fn find(&self, headers: &HeaderMap) -> Result<Holder, Problem> {
        let holders = self.holders();
        if let [anyone @ Holder { token: None, .. }] = &holders[..] {
            return ensure_local(headers).map(|()| anyone.clone());
        }
        let bearer = text(headers, header::AUTHORIZATION.as_str()).and_then(|value| {
            let (scheme, token) = value.split_once(' ')?;
            scheme
                .eq_ignore_ascii_case("bearer")
                .then_some(token.trim())
        });
        let offered = [bearer, text(headers, "x-api-key")].map(|it| it.map(TokenHash::of));
        let holder = holders.iter().find(|it| offered.contains(&it.token));
        holder.cloned().ok_or_else(needs_token)
    }

    fn holders(&self) -> RwLockReadGuard<'_, Vec<Holder>> {
        self.0.read().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Middleware that ends a call, or its stream, as soon as its token is revoked.
pub async fn end_when_revoked(
    access: web::Data<Access>,
    request: ServiceRequest,
    next: Next<BoxBody>,
) -> actix_web::Result<ServiceResponse> {
    let Ok(Holder { revoked, .. }) = access.find(request.headers()) else {
        return next.call(request).await;
    };
    let response = revoked.run_until_cancelled(next.call(request)).await;
    Ok(response
        .ok_or_else(needs_token)??
        .map_body(|_, mut body| match body.size() {
            BodySize::Stream => {
                let pieces = stream::poll_fn(move |context| Pin::new(&mut body).poll_next(context));
                BodyStream::new(pieces.take_until(revoked.cancelled_owned())).boxed()
            }
            BodySize::None | BodySize::Sized(_) => body,
        }))
}

fn needs_token() -> Problem {
    Problem::Unauthorized(
        "a valid token is needed, in `Authorization: Bearer` or `X-API-Key`".into(),
    )
}

/// The holder of a valid token, or the anonymous caller of an open listener.
pub struct Authenticated(pub Caller);

impl FromRequest for Authenticated {
    type Error = Problem;
    type Future = Ready<Result<Self, Problem>>;

    fn from_request(request: &HttpRequest, _: &mut Payload) -> Self::Future {
        ready(match request.app_data::<web::Data<Access>>() {
            Some(access) => access.identify(request.headers()).map(Self),
            None => Err(Problem::Forbidden("this listener takes no calls")),
        })
    }
}

pub(super) fn caller_named(name: &str) -> Caller {
    Caller {
        id: name.into(),
        handle: name.into(),
        organization: None,
    }
}

/// A web page, a rebound DNS name and most proxies show in the headers. A forwarded port does not.
fn ensure_local(headers: &HeaderMap) -> Result<(), Problem> {
    let is_forwarding =
        |name: &str| name.starts_with("x-forwarded-") || FORWARDING_HEADERS.contains(&name);
    if headers.keys().any(|name| is_forwarding(name.as_str())) {
        return Err(Problem::Forbidden(
            "a request that came through a proxy needs a token, and none is configured",
        ));
    }
    let local = |url: &str| Url::parse(url).ok().filter(http_client::is_loopback);
    let Some(host) = text(headers, "host").and_then(|host| local(&format!("http://{host}"))) else {
        return Err(Problem::Forbidden(
            "a request for a foreign Host needs a token, and none is configured",
        ));
    };
    let own_origin = text(headers, "origin")
        .and_then(local)
        .filter(|origin| origin.port() == host.port());
    if headers.contains_key(header::ORIGIN) && own_origin.is_none() {
        return Err(Problem::Forbidden(
            "a request from a foreign Origin needs a token, and none is configured",
        ));
    }
    Ok(())
}

fn text<'h>(headers: &'h HeaderMap, name: &str) -> Option<&'h str> {
    headers.get(name)?.to_str().ok()
}
