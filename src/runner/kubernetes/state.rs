//! What a pod's status says about its host.

use serde_json::Value;

use crate::base::variables::POD_VARIABLE;

/// How the kubelet words them.
const OWN_LIMITS: [&str; 4] = [
    "DeadlineExceeded",
    "ephemeral local storage usage exceeds",
    "exceeded its local ephemeral storage limit",
    "Usage of EmptyDir volume",
];

/// The words are for the operator.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum State {
    /// The watch has not shown it yet.
    #[default]
    Unseen,
    /// It fits no node.
    NoRoom(String),
    /// For its image, a Secret or the like.
    Waiting(String),
    Running,
    /// The node has seen the host's container end, so nothing of it runs.
    Ended(Ending, String),
    /// It is deleted or has failed, and its node has not said that it has stopped.
    Missing(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    OutOfMemory,
    /// By an eviction or a deletion.
    Disrupted,
    /// The pod's own, which another pod would meet too.
    OverLimit,
    Exited,
}

impl State {
    pub fn of(pod: &Value) -> Self {
        // A service mesh may put its own container first.
        let is_host =
            |it: &&Value| items(&it["env"]).any(|variable| variable["name"] == POD_VARIABLE);
        let host = items(&pod["spec"]["containers"]).find(is_host);
        let (status, name) = (&pod["status"], host.map_or(&Value::Null, |it| &it["name"]));
        let container = items(&status["containerStatuses"]).find(|it| it["name"] == *name);
        let container = container.map_or(&Value::Null, |it| &it["state"]);
        let condition = |kind: &str, holds: &str| {
            items(&status["conditions"]).find(|it| it["type"] == kind && it["status"] == holds)
        };
        if status["phase"] == "Failed" && OWN_LIMITS.iter().any(|it| words(status).contains(it)) {
            return Self::Ended(Ending::OverLimit, words(status));
        }
        let disruption = condition("DisruptionTarget", "True").map(words);
        let eviction = status.get("reason").map(|_| words(status));
        let deletion = pod["metadata"]
            .get("deletionTimestamp")
            .map(|_| "it was deleted".into());
        let disruption = eviction.or(disruption).or(deletion);
        // The control plane writes this reason for a container that it has merely lost sight of.
        if let Some(end) = container
            .get("terminated")
            .filter(|it| it["reason"] != "ContainerStatusUnknown")
        {
            return match disruption {
                Some(cause) => Self::Ended(Ending::Disrupted, cause),
                None if end["reason"] == "OOMKilled" => {
                    Self::Ended(Ending::OutOfMemory, words(end))
                }
                None => Self::Ended(
                    Ending::Exited,
                    format!(
                        "its container exited with status {}: {}",
                        end["exitCode"],
                        words(end)
                    ),
                ),
            };
        }
        if let Some(cause) = disruption {
            return Self::Missing(cause);
        }
        let of_init = |name| {
            items(&status["initContainerStatuses"]).filter_map(move |it| it["state"].get(name))
        };
        if status["phase"] == "Failed" {
            let failed = of_init("terminated").find(|it| it["exitCode"] != 0);
            return failed.map_or(Self::Missing("it has failed".into()), |it| {
                Self::Ended(
                    Ending::Exited,
                    format!("an init container failed: {}", words(it)),
                )
            });
        }
        if container.get("running").is_some() {
            return Self::Running;
        }
        match (
            condition("PodScheduled", "False"),
            of_init("waiting").next().or(container.get("waiting")),
        ) {
            (Some(unscheduled), _) => Self::NoRoom(words(unscheduled)),
            (None, waiting) => Self::Waiting(waiting.map_or("it is pending".into(), words)),
        }
    }

    /// For a pod that is no longer listed.
    pub fn gone(self) -> Self {
        match self {
            Self::Ended(..) | Self::Missing(_) => self,
            _ => Self::Missing("it was deleted".into()),
        }
    }
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn words(it: &Value) -> String {
    let parts: Vec<_> = [&it["reason"], &it["message"]]
        .into_iter()
        .filter_map(Value::as_str)
        .collect();
    parts.join(": ").trim().into()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn state(mut status: Value, container: Value) -> State {
        status["containerStatuses"] = json!([{ "name": "a-sidecar", "state": { "terminated": { "exitCode": 0 } } }, { "name": "host", "state": container }]);
        State::of(
            &json!({ "spec": { "containers": [{ "name": "a-sidecar" }, { "name": "host", "env": [{ "name": POD_VARIABLE }] }] }, "status": status }),
        )
    }

    #[test]
    fn only_the_nodes_word_on_the_hosts_container_shows_that_it_has_ended() {
        let (running, unknown) = (
            json!({ "running": {} }),
            json!({ "terminated": { "reason": "ContainerStatusUnknown" } }),
        );
        let collected = json!({ "phase": "Failed", "conditions": [{ "type": "DisruptionTarget", "status": "True", "reason": "DeletionByPodGC" }] });

        assert_eq!(state(json!({}), running.clone()), State::Running);
        assert_eq!(
            state(collected, running),
            State::Missing("DeletionByPodGC".into())
        );
        assert!(matches!(
            state(json!({ "phase": "Failed" }), unknown),
            State::Missing(_)
        ));
        assert!(matches!(State::Running.gone(), State::Missing(_)));
    }

    #[test]
    fn a_pods_own_limit_is_told_from_its_nodes_shortage() {
        let is_over_limit = |reason, message| {
            let status = json!({ "phase": "Failed", "reason": reason, "message": message });
            matches!(
                state(status, json!({ "terminated": {} })),
                State::Ended(Ending::OverLimit, _)
            )
        };

        assert!(is_over_limit(
            "DeadlineExceeded",
            "Pod was active on the node longer than the specified deadline"
        ));
        assert!(is_over_limit(
            "Evicted",
            "Pod ephemeral local storage usage exceeds the total limit of containers 1Gi."
        ));
        assert!(!is_over_limit(
            "Evicted",
            "The node was low on resource: ephemeral-storage."
        ));
    }

    #[test]
    fn an_eviction_is_told_from_running_out_of_memory() {
        let killed = |reason| json!({ "terminated": { "reason": reason, "exitCode": 137 } });

        assert!(matches!(
            state(json!({ "reason": "Evicted" }), killed("Error")),
            State::Ended(Ending::Disrupted, _)
        ));
        assert!(matches!(
            state(json!({}), killed("OOMKilled")),
            State::Ended(Ending::OutOfMemory, _)
        ));
    }
}
