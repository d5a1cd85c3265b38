//! Keeping secrets out of what a failed attempt leaves in the journal.

use std::{cmp::Reverse, env};

use onit_actors::model::MAX_DETAIL_BYTES;
use serde::{Deserialize, Serialize};

use crate::base::variables::is_secret_name;

/// Shorter values are switches, and redacting them would hide ordinary words.
const MIN_SECRET_BYTES: usize = 8;

/// `set -x`, `curl -v` and a model service's 401 all print secrets.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Redactor {
    secrets: Vec<String>,
}

impl Redactor {
    /// Adds the variables whose names say that they are secret.
    #[must_use]
    pub fn with(mut self, variables: impl IntoIterator<Item = (String, String)>) -> Self {
        let secrets = variables
            .into_iter()
            .filter(|(name, value)| is_secret_name(name) && value.len() >= MIN_SECRET_BYTES);
        self.secrets.extend(secrets.map(|(_, value)| value));
        // One secret may be the start of another.
        self.secrets.sort_by_key(|secret| Reverse(secret.len()));
        self
    }

    /// Adds those of this process. It must then stay on this machine.
    #[must_use]
    pub fn with_own_variables(self) -> Self {
        self.with(env::vars_os().filter_map(|(name, value)| {
            Some((name.into_string().ok()?, value.into_string().ok()?))
        }))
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
        let redactor = Redactor::default().with(added.map(|(n, v)| (n.into(), v.into())));

        let cleaned = redactor.clean("bad key sk-12345678 in eu-west-1");

        assert_eq!(cleaned, "bad key [secret] in eu-west-1");
    }
}
