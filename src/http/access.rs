//! Who has sent a request.

use std::{
    cell::OnceCell,
    future::{Ready, ready},
    pin::Pin,
};

use actix_web::{
    FromRequest, HttpRequest,
    body::{BodySize, BodyStream, BoxBody, MessageBody},
    dev::{Payload, ServiceRequest, ServiceResponse},
    http::{
        Method,
        header::{self, HeaderMap},
    },
    middleware::Next,
    web,
};
use futures_util::{StreamExt, stream};
use onit_actors::model::Caller;
use url::Url;

use super::{Problem, agents::name_in};
use crate::{
    base::{TokenHash, http_client},
    process::platform,
    service::{Access, Agents, Holder, NOT_LISTED, Operator, caller_named},
};

/// The name of the one route at which an approver may change anything.
pub(super) const DECIDING: &str = "decide";
const FORWARDING_HEADERS: [&str; 5] = [
    "forwarded",
    "via",
    "x-real-ip",
    "cf-connecting-ip",
    "true-client-ip",
];

impl Access {
    pub(super) fn identify(&self, request: &HttpRequest) -> Result<Caller, Problem> {
        self.find(request).map(|holder| caller_named(&holder.name))
    }

    fn find(&self, request: &HttpRequest) -> Result<Holder, Problem> {
        let headers = request.headers();
        if let Some(anyone) = self.holder_of(None) {
            return ensure_local(headers)
                .and_then(|()| ensure_own_user(request))
                .map(|()| anyone);
        }
        let bearer = text(headers, header::AUTHORIZATION.as_str()).and_then(|value| {
            let (scheme, token) = value.split_once(' ')?;
            scheme
                .eq_ignore_ascii_case("bearer")
                .then_some(token.trim())
        });
        let mut offered = [bearer, text(headers, "x-api-key")].into_iter().flatten();
        offered
            .find_map(|token| self.holder_of(Some(TokenHash::of(token))))
            .ok_or_else(needs_token)
    }
}

/// Middleware that ends a call, or its stream, as soon as its token is revoked or its caller is taken off the agent.
pub async fn end_when_revoked(
    access: web::Data<Access>,
    agents: web::Data<Agents>,
    request: ServiceRequest,
    next: Next<BoxBody>,
) -> actix_web::Result<ServiceResponse> {
    let Ok(Holder { name, revoked, .. }) = access.find(request.request()) else {
        return next.call(request).await;
    };
    let agent = name_in(request.request());
    // Its card is there for those that it does not list, too.
    let was_listed = agents.admits(&agent, &name);
    let mut ended = Box::pin(async move {
        tokio::select! {
        () = revoked.cancelled() => needs_token(),
        () = agents.shut_out(&agent, &name), if was_listed => NOT_LISTED,
        }
    });
    let response = tokio::select! { response = next.call(request) => response?, problem = &mut ended => return Err(problem.into()) };
    Ok(response.map_body(|_, mut body| match body.size() {
        BodySize::Stream => {
            let pieces = stream::poll_fn(move |context| Pin::new(&mut body).poll_next(context));
            BodyStream::new(pieces.take_until(ended)).boxed()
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
            Some(access) => access.identify(request).map(Self),
            None => Err(Problem::Forbidden("this listener takes no calls")),
        })
    }
}

/// The service, as the operator who has sent the request.
impl FromRequest for Operator {
    type Error = Problem;
    type Future = Ready<Result<Self, Problem>>;

    fn from_request(request: &HttpRequest, _: &mut Payload) -> Self::Future {
        let authorize = || {
            let shared = request
                .app_data::<web::Data<Self>>()
                .ok_or(super::NO_SUCH_ROUTE)?;
            let (operators, mut operator) = (&shared.people.operators, Self::clone(shared));
            let holder = operators.access.find(request)?;
            if holder.has_token() {
                operator.name = holder.name;
            }
            let only_reads_or_decides =
                request.method() == Method::GET || request.match_name() == Some(DECIDING);
            match only_reads_or_decides || operators.may_act(&operator.name) {
                true => Ok(operator),
                false => Err(Problem::Forbidden("an approver may only read and decide")),
            }
        };
        ready(authorize())
    }
}

/// Whether onit's own user has made a connection. It is looked up once, and only for an open listener.
#[derive(Default)]
pub struct IsOwnUser(OnceCell<bool>);

fn ensure_own_user(request: &HttpRequest) -> Result<(), Problem> {
    let look_up = || {
        let user = request
            .peer_addr()
            .and_then(|it| platform::user_at(it, request.app_config().local_addr()));
        user == Some(rustix::process::geteuid().as_raw())
    };
    match request
        .conn_data::<IsOwnUser>()
        .is_some_and(|it| *it.0.get_or_init(look_up))
    {
        true => Ok(()),
        false => Err(Problem::Forbidden(
            "a request from another user of this machine needs a token, and none is configured",
        )),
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
