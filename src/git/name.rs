//! What a conversation's worktree and branch are called.

use std::path::Path;

use onit_actors::model::{AgentName, CallerId, ContextId};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

const MAX_SLUG_CHARACTERS: usize = 20;
const HASH_BYTES: usize = 8;

/// Lower-case ASCII letters, digits and inner hyphens: safe as a file, a ref and an argument.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Name(String);

impl Name {
    /// The folder and the agent count too, because several can share one repository's branches.
    pub fn of(served: &Path, agent: &AgentName, caller: &CallerId, context: &ContextId) -> Self {
        let mut hash = Sha256::new();
        hash.update(Sha256::digest(served.as_os_str().as_encoded_bytes()));
        hash.update(Sha256::digest(caller.as_str()));
        hash.update(Sha256::digest(context.as_str()));
        let agent = if agent.is_default() {
            ""
        } else {
            agent.as_str()
        };
        hash.update(agent);
        let hash = hex::encode(&hash.finalize()[..HASH_BYTES]);
        let mut words = vec![
            slug(agent),
            slug(caller.as_str()),
            slug(context.as_str()),
            hash,
        ];
        words.retain(|word| !word.is_empty());
        Self(words.join("-"))
    }

    /// `None` for a name that onit would not have made.
    pub fn parse(text: &str) -> Option<Self> {
        let hash = hex::decode(text.rsplit('-').next()?).ok()?;
        let is_plain = text.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
        (is_plain && hash.len() == HASH_BYTES).then(|| Self(text.into()))
    }

    /// Whether the ref with this full name is some conversation's branch, here or on a remote.
    pub fn is_of_a_conversation(reference: &str) -> bool {
        let of_remote = || Some(reference.strip_prefix("refs/remotes/")?.split_once('/')?.1);
        let branch = reference.strip_prefix("refs/heads/").or_else(of_remote);
        branch.is_some_and(|branch| branch.starts_with("onit/"))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn branch(&self) -> String {
        format!("onit/{}", self.0)
    }

    pub fn reference(&self) -> String {
        format!("refs/heads/{}", self.branch())
    }
}

fn slug(id: &str) -> String {
    let words = id.split(|c: char| !c.is_ascii_alphanumeric());
    let words: Vec<_> = words.filter(|word| !word.is_empty()).collect();
    let mut slug = words.join("-").to_ascii_lowercase();
    slug.truncate(MAX_SLUG_CHARACTERS);
    slug.trim_end_matches('-').into()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn name(caller: &str, context: &str) -> Name {
        Name::of(
            Path::new("/project"),
            &AgentName::default(),
            &caller.into(),
            &context.into(),
        )
    }

    #[test]
    fn any_ids_give_a_short_plain_name() {
        let long = "a-".repeat(500);
        for id in ["", "..", "-f", "../x.lock", "@{1}", "a\0b\n", "日本", &long] {
            let name = name(id, id);

            assert_eq!(Name::parse(name.as_str()).as_ref(), Some(&name));
            assert!(name.as_str().len() < 60 && !name.as_str().starts_with('-'));
        }
    }

    #[test]
    fn ids_that_read_alike_get_different_names() {
        assert!(name("CI", "Fix #7").as_str().starts_with("ci-fix-7-"));
        assert_ne!(name("ci", "fix-7"), name("ci", "Fix #7"));
        assert_ne!(name("ab", "c"), name("a", "bc"));
    }
}
