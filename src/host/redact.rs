//! Keeping secrets out of what a failed attempt leaves in the journal.

use std::{cmp::Reverse, collections::BTreeMap, env};

use serde::{Deserialize, Serialize};

use crate::base::variables::is_secret_name;

/// Shorter values are switches, and redacting them would hide ordinary words.
const MIN_SECRET_BYTES: usize = 8;
/// An agent's error message can be as long as any of its lines.
const MAX_DETAIL_BYTES: usize = 16 * 1024;

/// `set -x`, `curl -v` and a model service's 401 all print secrets.
#[derive(Clone, Serialize, Deserialize)]
pub struct Redactor {
    secrets: Vec<String>,
}

impl Redactor {
    /// Knows the worker's variables whose names say that they are secret.
    pub fn new(added: &BTreeMap<String, String>) -> Self {
        let inherited = env::vars_os().filter_map(|(name, value)| {
            Some((name.into_string().ok()?, value.into_string().ok()?))
        });
        let mut secrets: Vec<String> = inherited
            .chain(added.clone())
            .filter(|(name, value)| is_secret_name(name) && value.len() >= MIN_SECRET_BYTES)
            .map(|(_, value)| value)
            .collect();
        // One secret may be the start of another.
        secrets.sort_by_key(|secret| Reverse(secret.len()));
        Self { secrets }
    }

    pub fn clean(&self, detail: &str) -> String {
        let mut detail = detail.to_owned();
        for secret in &self.secrets {
            detail = detail.replace(secret, "[secret]");
        }
        detail.truncate(detail.floor_char_boundary(MAX_DETAIL_BYTES));
        detail
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_are_blotted_out_and_other_values_stay() {
        let added = [("model_api_key", "sk-12345678"), ("REGION", "eu-west-1")];
        let redactor = Redactor::new(&added.map(|(n, v)| (n.into(), v.into())).into());

        let cleaned = redactor.clean("bad key sk-12345678 in eu-west-1");

        assert_eq!(cleaned, "bad key [secret] in eu-west-1");
    }
}
