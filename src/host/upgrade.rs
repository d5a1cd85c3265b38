//! What a host of protocol version 1 says differently. It may be at work when onit is upgraded.

use onit_actors::model::{Failure, ModelError, TurnEnd};
use serde::{Deserialize, Deserializer};

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum End {
    Failed {
        model_error: ModelError,
        detail: String,
    },
    OutOfMemory(String),
    #[serde(untagged)]
    Current(TurnEnd),
}

pub fn turn_end<'de, D: Deserializer<'de>>(deserializer: D) -> Result<TurnEnd, D::Error> {
    Ok(match End::deserialize(deserializer)? {
        End::Failed {
            model_error,
            detail,
        } => TurnEnd::failed(Failure::Model(model_error), detail),
        End::OutOfMemory(detail) => TurnEnd::failed(Failure::OutOfMemory, detail),
        End::Current(end) => end,
    })
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;
    use crate::host::protocol::{Event, JobResult};

    #[test]
    fn every_end_of_version_1_is_read() {
        let failed = |model_error| json!({ "failed": { "failure": "agent_error", "detail": "d", "model_error": model_error } });
        for (sent, expected) in [
            (failed(None), TurnEnd::failed(Failure::AgentError, "d")),
            (
                failed(Some("too_long")),
                TurnEnd::failed(Failure::Model(ModelError::TooLong), "d"),
            ),
            (
                json!({ "out_of_memory": "d" }),
                TurnEnd::failed(Failure::OutOfMemory, "d"),
            ),
            (json!({ "answered": "42" }), TurnEnd::Answered("42".into())),
            (json!("abandoned"), TurnEnd::Lost),
        ] {
            let event = from_value(json!({ "ended": sent }));

            assert!(
                matches!(event, Ok(Event::Result(JobResult::Ended(end))) if end == expected),
                "{sent}"
            );
        }
    }
}
