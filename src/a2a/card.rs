//! The `[card]` table: what the operator says of an agent.

use serde::{Deserialize, Serialize};

use crate::base::NonBlank;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub name: Option<NonBlank>,
    description: Option<NonBlank>,
    pub version: Option<NonBlank>,
    pub skills: Vec<Skill>,
}

impl Config {
    pub fn description(&self) -> &str {
        let default = "Takes a task, says how it is going, and answers once.";
        self.description.as_ref().map_or(default, NonBlank::as_str)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Skill {
    id: NonBlank,
    name: NonBlank,
    description: NonBlank,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    tags: Vec<NonBlank>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    examples: Vec<NonBlank>,
}
