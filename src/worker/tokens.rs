//! Which running attempt a turn token stands for.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use onit_actors::TurnLink;
use uuid::Uuid;

#[derive(Clone, Default)]
pub struct Tokens(Arc<Mutex<HashMap<String, TurnLink>>>);

/// Valid until it is dropped.
pub struct Token {
    secret: String,
    issuer: Tokens,
}

impl Tokens {
    pub fn issue(&self, link: TurnLink) -> Token {
        let secret = Uuid::new_v4().simple().to_string();
        self.links().insert(secret.clone(), link);
        let issuer = self.clone();
        Token { secret, issuer }
    }

    pub fn link(&self, secret: &str) -> Option<TurnLink> {
        self.links().get(secret).cloned()
    }

    fn links(&self) -> MutexGuard<'_, HashMap<String, TurnLink>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Token {
    pub fn expose(&self) -> &str {
        &self.secret
    }
}

impl Drop for Token {
    fn drop(&mut self) {
        self.issuer.links().remove(&self.secret);
    }
}
