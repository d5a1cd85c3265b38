//! Who gets in at a listener.

use std::sync::Arc;

use onit_actors::model::Caller;
use parking_lot::RwLock;
use tokio_util::sync::CancellationToken;

use crate::base::TokenHash;

pub(super) const ANONYMOUS: &str = "anonymous";

pub const OPERATOR: &str = "operator";

/// The caller that the embedded inbox takes the holder of the signing key for.
pub const SIGNED_SENDER: &str = "webhook";

/// Clones share it, and a change holds at once. At first no one gets in.
#[derive(Clone, Default)]
pub struct Access(Arc<RwLock<Vec<Holder>>>);

pub enum Admission {
    /// onit's own user, on this machine.
    Open,
    /// Each with the name of its holder.
    Tokens(Vec<(String, TokenHash)>),
}

#[derive(Clone)]
pub struct Holder {
    pub name: String,
    /// `None` for the one holder of an open listener.
    token: Option<TokenHash>,
    pub revoked: CancellationToken,
}

impl Holder {
    pub fn has_token(&self) -> bool {
        self.token.is_some()
    }
}

impl Access {
    /// Ends the calls of whoever is no longer admitted.
    pub fn admit(&self, admission: Admission) {
        let wanted = match admission {
            Admission::Open => vec![(ANONYMOUS.into(), None)],
            Admission::Tokens(all) => all.into_iter().map(|(name, it)| (name, Some(it))).collect(),
        };
        let mut holders = self.0.write();
        let mut old = std::mem::take(&mut *holders);
        for (name, token) in wanted {
            let kept = old
                .iter()
                .position(|it| it.name == name && it.token == token);
            let revoked = kept
                .map(|index| old.swap_remove(index).revoked)
                .unwrap_or_default();
            holders.push(Holder {
                name,
                token,
                revoked,
            });
        }
        old.iter().for_each(|holder| holder.revoked.cancel());
    }

    pub fn needs_token(&self) -> bool {
        self.0.read().iter().all(|it| it.token.is_some())
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.0.read().iter().any(|it| it.name == name)
    }

    pub(super) fn count(&self) -> usize {
        self.0.read().len()
    }

    /// The holder of this token. With `None`, the one holder of an open listener.
    pub fn holder_of(&self, token: Option<TokenHash>) -> Option<Holder> {
        self.0
            .read()
            .iter()
            .find(|holder| holder.token == token)
            .cloned()
    }
}

pub fn caller_named(name: &str) -> Caller {
    Caller {
        id: name.into(),
        handle: name.into(),
        organization: None,
    }
}
