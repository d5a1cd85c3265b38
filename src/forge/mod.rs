//! A repository on GitHub, Gitea or Forgejo: its API, and the pull requests that onit opens there.
//!
//! The connector turns what people say there into tasks.

mod api;
mod app;
mod config;
mod gitea;
mod github;
mod http;
pub mod model;
mod pull_request;
mod rest;
pub mod store;
pub mod text;

use std::{collections::BTreeSet, path::Path, sync::Arc};

use async_trait::async_trait;
use base64::{Engine, engine::general_purpose::STANDARD};
use jiff::Timestamp;
use onit_actors::model::{AgentName, CallerId, Outage, WorkError};
use parking_lot::Mutex;
use serde::Serialize;
use tokio::sync::Notify;

pub use self::{
    api::{Api, Error, unless_refused},
    config::{Config, Kind, recognize},
    pull_request::Delivered,
};
use self::{gitea::Gitea, github::GitHub, http::Http, rest::Rest};
use crate::git::Login;

/// Far more than CI reports on between two polls.
const MAX_HINTED_COMMITS: usize = 1000;

/// One agent's repository.
pub struct Forge {
    pub agent: AgentName,
    pub config: Config,
    pub api: Box<dyn Api>,
    pub status: Mutex<Status>,
    /// A webhook has come.
    pub hint: Notify,
    /// The commits that webhooks have named since the last poll.
    pub hinted_commits: Mutex<BTreeSet<String>>,
}

/// For the operator.
#[derive(Clone, Default, Serialize)]
pub struct Status {
    pub agent: AgentName,
    pub repository: String,
    pub polled_at: Option<Timestamp>,
    /// What keeps onit from reading or posting, while it does.
    pub error: Option<String>,
    pub open_requests: usize,
    pub open_pull_requests: usize,
}

impl Forge {
    /// It calls no one. `folder` is where relative paths start.
    pub fn new(agent: &AgentName, config: &Config, folder: &Path) -> anyhow::Result<Arc<Self>> {
        let http = Http::new(config, folder)?;
        let api: Box<dyn Api> = match config.kind {
            Kind::Github => Box::new(Rest::<GitHub>::new(http)),
            Kind::Gitea => Box::new(Rest::<Gitea>::new(http)),
        };
        let status = Status {
            agent: agent.clone(),
            repository: config.repository.clone(),
            ..Status::default()
        };
        Ok(Arc::new(Self {
            agent: agent.clone(),
            config: config.clone(),
            api,
            status: status.into(),
            hint: Notify::new(),
            hinted_commits: Mutex::default(),
        }))
    }

    /// The caller of all that is asked for there, so that a thread is one conversation whoever speaks. No token can have its name.
    pub fn caller(&self) -> CallerId {
        format!("forge:{}", self.config.repository.to_lowercase()).into()
    }

    pub fn hasten(&self, commits: impl IntoIterator<Item = String>) {
        let mut hinted = self.hinted_commits.lock();
        let room = MAX_HINTED_COMMITS.saturating_sub(hinted.len());
        hinted.extend(commits.into_iter().take(room));
        self.hint.notify_one();
    }
}

#[async_trait]
impl Login for Forge {
    async fn header(&self) -> Result<(String, String), WorkError> {
        let token = self
            .api
            .token()
            .await
            .map_err(|error| WorkError::Passing(Outage::RemoteDown, error.to_string()))?;
        let login = STANDARD.encode(format!("x-access-token:{token}"));
        Ok((
            self.config.git_url(),
            format!("Authorization: Basic {login}"),
        ))
    }
}
