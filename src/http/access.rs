//! Who gets in at a listener.

use std::{
    collections::BTreeMap,
    future::{Ready, ready},
    path::{Path, PathBuf},
};

use actix_web::{
    FromRequest, HttpRequest,
    dev::Payload,
    http::header::{self, HeaderMap},
    web,
};
use anyhow::ensure;
use onit_actors::model::Caller;
use url::Url;

use super::{Listener, Problem};
use crate::base::{Secret, http_client};

/// The caller who holds the token that onit made.
const LOCAL: &str = "local";
const ANONYMOUS: &str = "anonymous";
pub(super) const OPERATOR: &str = "operator";
const FORWARDING_HEADERS: [&str; 5] = [
    "forwarded",
    "via",
    "x-real-ip",
    "cf-connecting-ip",
    "true-client-ip",
];

#[derive(Clone, Default)]
pub struct Access {
    /// Each token, with the name of its holder. A listener that has none is open.
    tokens: Vec<(String, Secret)>,
    /// Where the token is, if onit made it.
    pub token_file: Option<PathBuf>,
}

impl Access {
    pub fn check_callers(callers: &BTreeMap<String, Secret>) -> anyhow::Result<()> {
        let tokens: Vec<_> = callers.iter().collect();
        for (index, (name, token)) in tokens.iter().enumerate() {
            let twin = tokens[..index]
                .iter()
                .find(|(_, other)| other.matches(token.expose()));
            ensure!(
                twin.is_none(),
                "callers.{name} has the same token as another caller"
            );
        }
        Ok(())
    }

    pub fn for_callers(
        callers: &BTreeMap<String, Secret>,
        may_be_open: bool,
        journal: &Path,
    ) -> anyhow::Result<Self> {
        Self::check_callers(callers)?;
        let tokens = callers.clone().into_iter().collect();
        Self::new(tokens, may_be_open, LOCAL, Listener::Public, journal)
    }

    pub fn for_operator(
        token: Option<Secret>,
        may_be_open: bool,
        journal: &Path,
    ) -> anyhow::Result<Self> {
        let tokens = token.into_iter().map(|token| (OPERATOR.into(), token));
        Self::new(
            tokens.collect(),
            may_be_open,
            OPERATOR,
            Listener::Admin,
            journal,
        )
    }

    fn new(
        tokens: Vec<(String, Secret)>,
        may_be_open: bool,
        holder: &str,
        listener: Listener,
        journal: &Path,
    ) -> anyhow::Result<Self> {
        if may_be_open || !tokens.is_empty() {
            return Ok(Self {
                tokens,
                token_file: None,
            });
        }
        Ok(Self {
            tokens: vec![(holder.into(), listener.own_token(journal)?)],
            token_file: Some(listener.token_file(journal)),
        })
    }

    pub fn needs_token(&self) -> bool {
        !self.tokens.is_empty()
    }

    pub(super) fn identify(&self, headers: &HeaderMap) -> Result<Caller, Problem> {
        if !self.needs_token() {
            return ensure_local(headers).map(|()| caller_named(ANONYMOUS));
        }
        let bearer = text(headers, header::AUTHORIZATION.as_str()).and_then(|value| {
            let (scheme, token) = value.split_once(' ')?;
            scheme
                .eq_ignore_ascii_case("bearer")
                .then_some(token.trim())
        });
        let offered: Vec<&str> = bearer
            .into_iter()
            .chain(text(headers, "x-api-key"))
            .collect();
        let holder = self
            .tokens
            .iter()
            .find(|(_, token)| offered.iter().any(|o| token.matches(o)));
        holder.map(|(name, _)| caller_named(name)).ok_or_else(|| {
            Problem::Unauthorized(
                "a valid token is needed, in `Authorization: Bearer` or `X-API-Key`".into(),
            )
        })
    }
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

/// A web page, a rebound DNS name or a tunnel can all reach loopback, and each leaves a trace.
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
