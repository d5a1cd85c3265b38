//! The `[card]` table: what the operator says of an agent.

use serde::{Deserialize, Serialize};

use crate::base::Text;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub name: Option<Text>,
    description: Option<Text>,
    pub version: Option<Text>,
    pub skills: Vec<Skill>,
}

impl Config {
    pub fn description(&self) -> &str {
        let default = "Takes a task, says how it is going, and answers once.";
        self.description.as_ref().map_or(default, Text::as_str)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Skill {
    id: Text,
    name: Text,
    description: Text,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    tags: Vec<Text>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    examples: Vec<Text>,
}
