//! A caller's commands, which need only a URL and a token: `onit send`, `get` and `cancel`.

mod apply;
mod approve;
mod backup;
mod compose;
mod follow;
mod get;
mod report;
mod send;
mod start;
mod ticker;

use std::process::ExitCode;

use a2a_types::Task;
use anyhow::{Context, anyhow};

pub use self::{
    compose::STDIN,
    get::{Args as GetArgs, run as get},
    send::{Args as SendArgs, run as send},
};
use super::{
    Target, short_id,
    target::Endpoint,
    terminal::{harmless_json, note, print, show_id},
};
use crate::{
    a2a::client::{Address, Client, Error, card_url},
    service::{Listener, NAME_AN_AGENT},
};

const EXIT_STATUS: &str =
    "Exit status: 0 completed, 1 failed, 3 the agent asks a question, 4 canceled, 5 not done yet";

/// The agent that a command talks to.
pub struct Agent {
    client: Client,
    url: String,
}

impl Agent {
    pub async fn connect(target: &Target) -> anyhow::Result<Self> {
        let mut endpoint = target.find(Listener::Public)?;
        if let Some(caller) = endpoint.chosen_caller.take() {
            note(&format!(
                "Acting as the caller {caller}. --as names another."
            ));
        }
        Self::at(endpoint).await
    }

    pub async fn is_at(target: &Target) -> bool {
        match target.find(Listener::Public) {
            Ok(endpoint) => Self::at(endpoint)
                .await
                .map_or_else(|error| error.to_string().contains(NAME_AN_AGENT), |_| true),
            Err(_) => false,
        }
    }

    async fn at(endpoint: Endpoint) -> anyhow::Result<Self> {
        let url = endpoint.url.as_str().trim_end_matches('/').to_owned();
        let mut address = Address {
            card_url: card_url(&endpoint.url),
            token: endpoint.token,
            token_header: None,
            is_card_private: false,
            may_leave_origin: true,
        };
        let http = address.http_client()?;
        let mut connected = Client::connect(http.clone(), &address).await;
        // An onit names its agents only to a caller that it knows.
        if matches!(connected, Err(Error::NoCard(_))) && address.token.is_some() {
            address.is_card_private = true;
            connected = Client::connect(http, &address).await;
        }
        let client = connected.map_err(|error| match error {
            Error::Unavailable { .. } => {
                anyhow!("cannot reach {url}: {error}. Is onit running there?")
            }
            Error::Unauthorized => {
                anyhow!("cannot use {url}: {error}. Give one with --token or --config")
            }
            _ => anyhow!("cannot use {url}: {error}"),
        })?;
        Ok(Self { client, url })
    }

    pub async fn cancel(
        &self,
        id: &str,
        discards: bool,
        as_json: bool,
    ) -> anyhow::Result<ExitCode> {
        let id = self.whole_id(id).await?;
        let canceled = match discards {
            true => self.client.cancel_and_discard(&id).await,
            false => self.client.cancel_task(&id).await,
        };
        let task = canceled.with_context(|| format!("{} did not cancel the task", self.url))?;
        print(&match as_json {
            true => harmless_json(&task)?,
            false => format!("Task {} is canceled.", show_id(&id)),
        })?;
        if !discards {
            report::note_branch(&task);
        }
        Ok(ExitCode::SUCCESS)
    }

    /// If it cannot be found out, the call that uses the id will say why.
    pub async fn whole_id(&self, given: &str) -> anyhow::Result<String> {
        Ok(self.find(given).await?.map_or(given.into(), |task| task.id))
    }

    /// The outer error is for a part of an id that fits several tasks.
    async fn find(&self, given: &str) -> anyhow::Result<Result<Task, Error>> {
        let found = self.client.get_task(given).await;
        if !matches!(found, Err(Error::NoSuchTask)) {
            return Ok(found);
        }
        let ids = self.client.task_ids().await.unwrap_or_default();
        Ok(match short_id::complete(given, ids)? {
            Some(id) => self.client.get_task(&id).await,
            None => found,
        })
    }
}
