//! One call to the admin listener.

use std::{process::ExitCode, time::Duration};

use anyhow::{Context, anyhow, bail};
use reqwest::{Method, RequestBuilder, StatusCode};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

use crate::{
    a2a::ids,
    base::http_client,
    cli::{
        Target,
        caller::Agent,
        short_id,
        target::Endpoint,
        terminal::{harmless_json, print},
    },
    service::{Listener, operator::answers::Ids},
};

/// A cancel waits for a send in flight, which has a timeout of its own.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(90);

#[derive(clap::Args)]
pub struct Call {
    /// Print the admin API's JSON
    #[arg(long)]
    pub(super) json: bool,
    #[command(flatten)]
    pub(super) target: Target,
}

impl Call {
    /// A request for `/admin/RESOURCE`.
    pub(super) fn to(&self, method: Method, resource: &str) -> anyhow::Result<RequestBuilder> {
        self.request(method, resource, None)
    }

    /// A request for `/admin/RESOURCE/ID`, and then `rest`, which may have a query.
    pub(super) fn to_one(
        &self,
        method: Method,
        resource: &str,
        id: &str,
        rest: &str,
    ) -> anyhow::Result<RequestBuilder> {
        ids::check_for_url(id, "an id").map_err(anyhow::Error::msg)?;
        self.request(method, resource, Some((id, rest)))
    }

    pub(super) async fn send(&self, request: RequestBuilder) -> anyhow::Result<Value> {
        self.send_to(Listener::Admin, request).await
    }

    /// A caller's address has no admin routes, and a caller's token does not open them.
    pub(super) async fn is_by_caller(&self) -> anyhow::Result<bool> {
        let target = &self.target;
        if target.names_caller() || !target.may_be_caller() {
            return Ok(target.names_caller());
        }
        let as_operator = self.send(self.to(Method::GET, "approvals")?).await;
        if as_operator.is_ok() {
            return Ok(false);
        }
        // An open listener would take a wrong admin token for a caller's.
        let is_mistaken =
            target.has_only_a_token() && self.get_public("usage", None, &(), false).await.is_ok();
        Ok(!is_mistaken && Agent::is_at(target).await)
    }

    /// Gets one of the routes at which a caller sees what is its own.
    pub(super) async fn get_own(
        &self,
        resource: &str,
        query: &impl Serialize,
    ) -> anyhow::Result<Value> {
        self.get_public(resource, None, query, true).await
    }

    /// The same for `/tasks/ID`, and then `rest`.
    pub(super) async fn get_own_task(&self, id: &str, rest: &str) -> anyhow::Result<Value> {
        ids::check_for_url(id, "an id").map_err(anyhow::Error::msg)?;
        self.get_public("tasks", Some((id, rest)), &(), true).await
    }

    async fn get_public(
        &self,
        resource: &str,
        one: Option<(&str, &str)>,
        query: &impl Serialize,
        shows_token: bool,
    ) -> anyhow::Result<Value> {
        let Endpoint { url, token, .. } = self.target.find(Listener::Public)?;
        let token = token.filter(|_| shows_token);
        let all = http_client::below(&url, &[resource]);
        let url = one.map_or(all.clone(), |(id, rest)| ids::url(&all, id, rest));
        let request = http_client::builder_for(&url)
            .timeout(REQUEST_TIMEOUT)
            .build()?
            .get(url)
            .query(query);
        self.send_to(
            Listener::Public,
            token
                .iter()
                .fold(request, |request, it| request.bearer_auth(it.expose())),
        )
        .await
    }

    async fn send_to(&self, listener: Listener, request: RequestBuilder) -> anyhow::Result<Value> {
        let admin = self.target.find(listener)?;
        let base = admin.url.as_str().trim_end_matches('/');
        let response = request.send().await.map_err(|error| {
            anyhow!(
                "cannot reach {base}: {}. Is onit running there?",
                http_client::describe(error)
            )
        })?;
        let status = response.status();
        let body = response.json::<Value>().await;
        let body =
            body.with_context(|| format!("{base} does not answer as onit's admin listener does"))?;
        match body["error"].as_str() {
            _ if status.is_success() => Ok(body),
            _ if status == StatusCode::UNAUTHORIZED && listener == Listener::Admin => {
                bail!(
                    "{base} needs its admin token: give its --config, or --token. If that file has a new admin.token or journal.path, give the old token, or send onit SIGHUP"
                )
            }
            error => bail!("{base} answered: {}", error.unwrap_or(status.as_str())),
        }
    }

    /// `id` may be a part of one. Gives the answer, and the task's whole id.
    pub(super) async fn send_for_task(
        &self,
        method: Method,
        id: &str,
        rest: &str,
    ) -> anyhow::Result<(Value, String)> {
        let error = match self
            .send(self.to_one(method.clone(), "tasks", id, rest)?)
            .await
        {
            Ok(answer) => return Ok((answer, id.into())),
            Err(error) => error,
        };
        let search = self.to(Method::GET, "ids")?.query(&[("like", id)]);
        let found = self.send(search).await.unwrap_or_default();
        let ids = read(&found).map(|Ids { ids }| ids).unwrap_or_default();
        let ids: Vec<_> = ids.iter().map(ToString::to_string).collect();
        if ids.iter().any(|it| it == id) {
            return Err(error);
        }
        let id = short_id::complete(id, ids)?.ok_or(error)?;
        Ok((
            self.send(self.to_one(method, "tasks", &id, rest)?).await?,
            id,
        ))
    }

    pub(super) fn show<T: DeserializeOwned>(
        &self,
        answer: &Value,
        table: impl FnOnce(T) -> anyhow::Result<String>,
    ) -> anyhow::Result<ExitCode> {
        let text = if self.json {
            harmless_json(answer)?
        } else {
            table(read(answer)?)?
        };
        print(&text)?;
        Ok(ExitCode::SUCCESS)
    }

    fn request(
        &self,
        method: Method,
        resource: &str,
        one: Option<(&str, &str)>,
    ) -> anyhow::Result<RequestBuilder> {
        let admin = self.target.find(Listener::Admin)?;
        let all = http_client::below(&admin.url, &["admin", resource]);
        let http = http_client::builder_for(&all)
            .timeout(REQUEST_TIMEOUT)
            .build()?;
        let request = match one {
            Some((id, rest)) => {
                let (ending, query) = rest.split_once('?').unzip();
                let mut url = ids::url(&all, id, ending.unwrap_or(rest));
                url.set_query(query);
                http.request(method, url)
            }
            None => http.request(method, all),
        };
        Ok(match &admin.token {
            Some(token) => request.bearer_auth(token.expose()),
            None => request,
        })
    }
}

pub(super) fn read<T: DeserializeOwned>(answer: &Value) -> anyhow::Result<T> {
    T::deserialize(answer).context("the running onit is another version than this command")
}
