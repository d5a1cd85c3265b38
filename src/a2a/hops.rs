//! The count of delegations that a message carries in its metadata, which ends a cycle of agents.

use serde::Deserialize;
use serde_json::{Map, Value};

pub const KEY: &str = "onit.hops";

/// Metadata is a protobuf `Struct`, so a whole number may come back as `2.0`.
pub fn of(metadata: Option<&Map<String, Value>>) -> u32 {
    let count = metadata.and_then(|metadata| metadata.get(KEY)?.as_f64());
    count.map_or(0, |count| count as u32)
}

/// The same, for metadata that is too large to be made a tree.
pub fn in_json(metadata: &[u8]) -> u32 {
    #[derive(Deserialize)]
    struct Metadata {
        #[serde(rename = "onit.hops")]
        hops: f64,
    }
    serde_json::from_slice(metadata).map_or(0, |it: Metadata| it.hops as u32)
}
