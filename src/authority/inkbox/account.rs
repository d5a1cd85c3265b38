//! How the identity is set up at Inkbox.

use onit_actors::model::PortError;
use reqwest::{Method, StatusCode};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};
use url::Url;

use super::{Inkbox, api::CallError};
use crate::base::Secret;

const SUBSCRIPTIONS: [&str; 3] = ["v1", "webhooks", "subscriptions"];

#[derive(Deserialize)]
pub struct Identity {
    pub id: String,
}

#[derive(Deserialize)]
pub struct Subscription {
    pub id: String,
    pub url: String,
    pub event_types: Vec<String>,
    /// Given once, on the first subscription of an identity that had no key.
    pub signing_key: Option<Secret>,
}

/// An identity's subscriptions that carry A2A events.
pub struct Subscriptions {
    pub identity: Identity,
    pub all: Vec<Subscription>,
    /// The query without which Inkbox hides rows that mix several families of events.
    scope: &'static [(&'static str, &'static str)],
}

impl Subscription {
    pub fn leads_to(&self, url: &Url) -> bool {
        Url::parse(&self.url).is_ok_and(|own| own == *url)
    }
}

impl Inkbox {
    pub async fn identity(&self) -> Result<Identity, PortError> {
        self.look_up(&["v1", "identities", &self.api.identity])
            .await
    }

    /// Whether the API key is the identity's own claimed one, which alone can delegate.
    pub async fn has_own_key(&self, identity: &Identity) -> Result<bool, PortError> {
        let who: Value = self.look_up(&["whoami"]).await?;
        Ok(who["auth_subtype"] == "api_key.agent_scoped.claimed"
            && who["scope"] == format!("agent_identity:{}", identity.id))
    }

    pub async fn receives_tasks(&self) -> Result<bool, PortError> {
        let settings: Value = self.api.get(&["settings"], &[]).await?;
        Ok(settings["enabled"] == true)
    }

    /// Only ever a GET. A POST to this route would replace the key.
    pub async fn has_signing_key(&self) -> Result<bool, PortError> {
        let path = ["v1", "identities", &self.api.identity, "signing-key"];
        Ok(self.look_up::<Value>(&path).await?["configured"] != false)
    }

    pub async fn subscriptions(&self) -> Result<Subscriptions, PortError> {
        #[derive(Deserialize)]
        struct List {
            subscriptions: Vec<Subscription>,
        }

        let identity = self.identity().await?;
        let scope = self.widest_scope().await?;
        let request = self.api.request(Method::GET, &SUBSCRIPTIONS).query(scope);
        let request = request.query(&[("agent_identity_id", &identity.id)]);
        let mut all = self.api.read::<List>(request).await?.subscriptions;
        all.retain(|it| it.event_types.iter().any(|kind| kind.starts_with("a2a.")));
        Ok(Subscriptions {
            identity,
            all,
            scope,
        })
    }

    /// Creates a subscription, or changes the one with this id.
    pub(super) async fn subscribe(
        &self,
        among: &Subscriptions,
        id: Option<&str>,
        url: &Url,
        event_types: &[String],
    ) -> Result<Subscription, PortError> {
        let mut body = json!({ "url": url, "event_types": event_types });
        let request = match id {
            Some(id) => {
                let path = [&SUBSCRIPTIONS[..], &[id]].concat();
                self.api.request(Method::PATCH, &path).query(among.scope)
            }
            None => {
                body["agent_identity_id"] = among.identity.id.as_str().into();
                self.api.request(Method::POST, &SUBSCRIPTIONS)
            }
        };
        Ok(self.api.read(request.json(&body)).await?)
    }

    async fn widest_scope(&self) -> Result<&'static [(&'static str, &'static str)], CallError> {
        let request = self
            .api
            .request(Method::GET, &["v1", "webhooks", "catalog"]);
        match self.api.read::<Value>(request).await {
            Ok(catalog) if catalog["supports_identity_subscriptions"] == true => {
                Ok(&[("scope", "identity")])
            }
            Err(failed) if failed.status != Some(StatusCode::NOT_FOUND) => Err(failed),
            _ => Ok(&[]),
        }
    }

    async fn look_up<T: DeserializeOwned + Send + 'static>(
        &self,
        path: &[&str],
    ) -> Result<T, PortError> {
        Ok(self.api.read(self.api.request(Method::GET, path)).await?)
    }
}
