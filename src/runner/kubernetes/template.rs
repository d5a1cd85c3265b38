//! The operator's Pod manifest, and what onit sets in it.

use std::{fs, path::Path};

use anyhow::{Context, ensure};
use onit_actors::model::{AgentName, AttemptId};
use serde_json::{Value, json};

use super::api;
use crate::{
    base::variables::POD_VARIABLE,
    host::{self, pod::Ticket},
};

pub const OWNER_LABEL: &str = "onit/owner";
const NAME_PREFIX: &str = "onit-";

pub struct Template(Value);

impl Template {
    pub fn read(file: &Path, owner: &str, agent: &AgentName) -> anyhow::Result<Self> {
        let text = fs::read_to_string(file)?;
        Self::new(
            api::parse_yaml(text.trim_start_matches('\u{feff}'))?,
            owner,
            agent,
        )
    }

    fn new(given: Value, owner: &str, agent: &AgentName) -> anyhow::Result<Self> {
        ensure!(
            given["kind"] == "Pod",
            "it must be a manifest with `kind: Pod`"
        );
        let (metadata, mut spec) = (&given["metadata"], given["spec"].clone());
        ensure!(
            spec["containers"][0].is_object(),
            "it has no spec.containers"
        );
        let table = |name: &str| match &metadata[name] {
            Value::Null => Ok(json!({})),
            table => table
                .is_object()
                .then(|| table.clone())
                .with_context(|| format!("metadata.{name} must be a mapping")),
        };
        let (mut labels, mut annotations) = (table("labels")?, table("annotations")?);
        labels["app.kubernetes.io/managed-by"] = "onit".into();
        labels[OWNER_LABEL] = owner.into();
        // A label cannot hold every name.
        annotations["onit/agent"] = json!(agent);

        // onit decides what is tried again.
        spec["restartPolicy"] = "Never".into();
        for key in ["automountServiceAccountToken", "enableServiceLinks"] {
            spec[key] = spec[key].as_bool().unwrap_or(false).into();
        }
        let container = &mut spec["containers"][0];
        (container["command"], container["args"]) = (json!(["onit", host::NAME]), json!([]));
        container["terminationMessagePolicy"] = "FallbackToLogsOnError".into();
        if container["env"].is_null() {
            container["env"] = json!([]);
        }
        ensure!(
            container["env"].is_array(),
            "its container's env must be a list"
        );

        let mut metadata = json!({ "labels": labels, "annotations": annotations });
        if let Some(owners) = given["metadata"].get("ownerReferences") {
            metadata["ownerReferences"] = owners.clone();
        }
        Ok(Self(
            json!({ "apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec }),
        ))
    }

    pub fn pod_for(&self, ticket: &Ticket) -> Value {
        let mut pod = self.0.clone();
        pod["metadata"]["name"] = pod_name(&ticket.attempt).into();
        if let Some(variables) = pod["spec"]["containers"][0]["env"].as_array_mut() {
            variables.push(json!({ "name": POD_VARIABLE, "value": json!(ticket).to_string() }));
        }
        pod
    }
}

/// No attempt's id comes twice, so neither does a name.
pub fn pod_name(attempt: &AttemptId) -> String {
    format!("{NAME_PREFIX}{attempt}")
}

pub fn attempt_of(pod: &Value) -> Option<AttemptId> {
    Some(
        pod["metadata"]["name"]
            .as_str()?
            .strip_prefix(NAME_PREFIX)?
            .into(),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_manifest_of_the_wrong_shape_is_an_error() {
        let pod = |metadata, container| json!({ "kind": "Pod", "metadata": metadata, "spec": { "containers": [container] } });
        let read = |given| Template::new(given, "owner", &AgentName::default());

        for wrong in [
            json!("text"),
            json!({ "kind": "Job" }),
            json!({ "kind": "Pod", "spec": [] }),
            pod(json!({}), json!("c")),
            pod(json!({ "labels": [] }), json!({})),
            pod(json!({}), json!({ "env": {} })),
        ] {
            assert!(read(wrong.clone()).is_err(), "{wrong}");
        }
        assert!(read(pod(Value::Null, json!({}))).is_ok());
    }
}
