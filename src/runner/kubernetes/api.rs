//! The API server, through `kube`. Pods are plain JSON here, so that a template may have any field.

use std::{collections::HashSet, future::ready, mem, time::Duration};

use anyhow::Context;
use futures_util::{Stream, StreamExt};
use k8s_openapi::api::core::v1::Pod;
use kube::{
    Client,
    api::{ApiResource, DeleteParams, DynamicObject, ListParams, PostParams},
    core::Request,
    runtime::{
        WatchStreamExt,
        watcher::{self, Event, watcher},
    },
};
use serde_json::{Value, json};
use tokio::time::timeout;

use super::{Change, Rejection};
use crate::{base::http_client, host::pod::SERVER_NAME};

const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);
/// Small pages keep a list of thousands from taking much memory at once.
const PODS_A_PAGE: u32 = 100;

/// The pods of one namespace.
#[derive(Clone)]
pub struct Api {
    client: Client,
    pods: kube::Api<DynamicObject>,
    namespace: String,
}

pub fn parse_yaml(text: &str) -> anyhow::Result<Value> {
    // The usual report would show the line, and with it any secret on it.
    serde_saphyr::from_str(text).map_err(|error| anyhow::anyhow!("{}", error.without_snippet()))
}

/// A certificate that signs itself, and its key, both in DER.
pub fn new_certificate() -> anyhow::Result<(Vec<u8>, Vec<u8>)> {
    let made = rcgen::generate_simple_self_signed([SERVER_NAME.into()])?;
    Ok((made.cert.der().to_vec(), made.signing_key.serialize_der()))
}

pub fn ensure_built() -> anyhow::Result<()> {
    Ok(())
}

impl Api {
    /// Reads the kubeconfig, or else the service account, and calls no one.
    pub async fn connect(namespace: Option<&str>) -> anyhow::Result<Self> {
        http_client::choose_cryptography();
        let client = Client::try_default()
            .await
            .context("cannot find a cluster: set KUBECONFIG, or run onit in a pod")?;
        let namespace = namespace.unwrap_or(client.default_namespace()).to_owned();
        let pods =
            kube::Api::namespaced_with(client.clone(), &namespace, &ApiResource::erase::<Pod>(&()));
        Ok(Self {
            client,
            pods,
            namespace,
        })
    }

    pub fn namespace(&self) -> &str {
        &self.namespace
    }

    /// A pod of that name is taken for this one, so a call can be repeated.
    pub async fn create(&self, pod: &Value) -> Result<(), Rejection> {
        let create = async {
            let mut request = Request::new(self.pods.resource_url())
                .create(&PostParams::default(), pod.to_string().into())?;
            // A misspelt limit would otherwise be dropped without a word.
            *request.uri_mut() =
                format!("{}?fieldValidation=Strict", self.pods.resource_url()).parse()?;
            anyhow::Ok(timeout(REQUEST_TIMEOUT, self.client.request_text(request)).await??)
        };
        let Err(error) = create.await else {
            return Ok(());
        };
        let Some(kube::Error::Api(status)) = error.downcast_ref() else {
            return Err(Rejection::Unreachable(format!("{error:#}")));
        };
        let message = status.message.clone();
        match status.code {
            409 if status.reason == "AlreadyExists" => Ok(()),
            403 if message.contains("exceeded quota") => Err(Rejection::Quota(message)),
            // A server that has just started knows no rights yet, and a new quota has no status.
            403 if ["cannot create resource", "status unknown for quota"]
                .iter()
                .any(|it| message.contains(it)) =>
            {
                Err(Rejection::Unreachable(message))
            }
            401 | 408 | 409 | 429 | 500.. => Err(Rejection::Unreachable(message)),
            _ => Err(Rejection::Refused(message)),
        }
    }

    /// Never by force, which would let the pod run on unseen.
    pub async fn delete(&self, name: &str) -> anyhow::Result<()> {
        match timeout(
            REQUEST_TIMEOUT,
            self.pods.delete(name, &DeleteParams::default()),
        )
        .await?
        {
            Err(kube::Error::Api(status)) if status.code == 404 => Ok(()),
            deleted => Ok(deleted.map(drop)?),
        }
    }

    pub async fn list(&self, labels: &str) -> anyhow::Result<Vec<Value>> {
        let listed = timeout(
            REQUEST_TIMEOUT,
            self.pods
                .list_metadata(&ListParams::default().labels(labels)),
        )
        .await??;
        Ok(listed.items.iter().map(|it| json!(it)).collect())
    }

    /// It goes on after an error.
    pub fn watch(&self, labels: &str) -> impl Stream<Item = anyhow::Result<Change>> + use<> {
        let config = watcher::Config::default()
            .labels(labels)
            .page_size(PODS_A_PAGE);
        let mut listed = HashSet::new();
        let change = move |event: watcher::Result<Event<DynamicObject>>| {
            ready(match event {
                Ok(Event::Init) => {
                    listed.clear();
                    None
                }
                Ok(Event::InitApply(pod)) => {
                    listed.extend(pod.metadata.name.clone());
                    Some(Ok(Change::Seen(json!(pod))))
                }
                Ok(Event::InitDone) => Some(Ok(Change::Listed(mem::take(&mut listed)))),
                Ok(Event::Apply(pod)) => Some(Ok(Change::Seen(json!(pod)))),
                Ok(Event::Delete(pod)) => Some(Ok(Change::Deleted(json!(pod)))),
                Err(error) => Some(Err(anyhow::anyhow!("{error}"))),
            })
        };
        watcher(self.pods.clone(), config)
            .default_backoff()
            .filter_map(change)
    }
}
