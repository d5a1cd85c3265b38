//! What the operator's settings for an agent name: the programs of its hooks and MCP servers, and variables.

use std::{fs, path::PathBuf};

use serde_json::Value;

const COMMANDS: [&str; 5] = [
    "command",
    "args",
    "notify",
    "apiKeyHelper",
    "model_instructions_file",
];
const KEYS: [&str; 2] = ["env_key", "key_env"];
const VARIABLES: [&str; 3] = ["bearer_token_env_var", "env_vars", "env_http_headers"];

#[derive(Default)]
pub struct Named {
    /// Of commands. Some are paths.
    pub words: Vec<String>,
    /// The variables that hold a key to a model.
    pub keys: Vec<String>,
    pub variables: Vec<String>,
}

impl Named {
    /// A file that cannot be read is for the agent to complain of.
    pub fn in_files(files: impl Iterator<Item = PathBuf>) -> Self {
        let mut named = Self::default();
        for file in files {
            let text = fs::read_to_string(&file).unwrap_or_default();
            let mut settings = match file.extension().and_then(|it| it.to_str()) {
                Some("toml") => toml::from_str(&text).unwrap_or_default(),
                Some("yaml") => outline_of_yaml(&text),
                _ => serde_json::from_str(&text).unwrap_or_default(),
            };
            // Claude Code's has those of other projects too.
            settings.as_object_mut().map(|it| it.remove("projects"));
            named.add("", &settings);
        }
        named
    }

    fn add(&mut self, key: &str, value: &Value) {
        match value {
            Value::Array(items) => items.iter().for_each(|it| self.add(key, it)),
            Value::Object(fields) if VARIABLES.contains(&key) => {
                fields.values().for_each(|it| self.add(key, it))
            }
            Value::Object(fields) if key == "env" => {
                let secret = fields
                    .keys()
                    .filter(|it| crate::base::variables::is_secret_name(it));
                self.variables.extend(secret.cloned());
                fields.values().for_each(|it| self.add("", it));
            }
            Value::Object(fields) => fields.iter().for_each(|(key, it)| self.add(key, it)),
            Value::String(text) if KEYS.contains(&key) => self.keys.push(text.clone()),
            Value::String(text) if VARIABLES.contains(&key) => self.variables.push(text.clone()),
            Value::String(text) => {
                let expanded = text
                    .split("${")
                    .skip(1)
                    .filter_map(|rest| rest.split(['}', ':']).next());
                self.variables.extend(expanded.map(Into::into));
                if COMMANDS.contains(&key) {
                    let words = text
                        .split([' ', '"', '\'', ',', '[', ']'])
                        .chain([text.as_str()]);
                    self.words
                        .extend(words.filter(|it| it.contains('/')).map(Into::into));
                }
            }
            Value::Null | Value::Bool(_) | Value::Number(_) => {}
        }
    }
}

/// Each line's value under the key that was last seen, which is enough to find names.
fn outline_of_yaml(text: &str) -> Value {
    let (mut key, mut outline) = ("", Vec::new());
    for line in text
        .lines()
        .map(str::trim)
        .filter(|it| !it.starts_with('#'))
    {
        let value;
        (key, value) = line.split_once(':').map_or((key, line), |(name, rest)| {
            (name.trim_start_matches("- "), rest)
        });
        outline.push(serde_json::json!({ key: value.trim() }));
    }
    outline.into()
}
