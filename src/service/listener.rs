//! What onit keeps beside the journal for its own commands: each listener's address, and the token
//! that it makes where one is needed and none is configured.

use std::{
    fs,
    net::SocketAddr,
    path::{Path, PathBuf},
};

use onit_actors::journal;

use crate::base::{Secret, secret_file};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Listener {
    Public,
    Admin,
}

impl Listener {
    pub fn token_file(self, journal: &Path) -> PathBuf {
        match self {
            Self::Public => journal::sibling(journal, "caller-token"),
            Self::Admin => journal::sibling(journal, "admin-token"),
        }
    }

    /// Where the onit of this journal last listened, so that commands in its folder find it.
    pub fn stored_address(self, journal: &Path) -> Option<SocketAddr> {
        fs::read_to_string(self.address_file(journal))
            .ok()?
            .parse()
            .ok()
    }

    pub fn store_address(self, journal: &Path, address: SocketAddr) {
        if let Err(error) = fs::write(self.address_file(journal), address.to_string()) {
            log::warn!("cannot note the address beside the journal: {error}");
        }
    }

    fn address_file(self, journal: &Path) -> PathBuf {
        match self {
            Self::Public => journal::sibling(journal, "address"),
            Self::Admin => journal::sibling(journal, "admin-address"),
        }
    }

    pub fn stored_token(self, journal: &Path) -> anyhow::Result<Option<Secret>> {
        secret_file::read(&self.token_file(journal))
    }

    /// The same token at every start, so that callers keep working through a restart.
    pub fn own_token(self, journal: &Path) -> anyhow::Result<Secret> {
        if let Some(token) = self.stored_token(journal)? {
            return Ok(token);
        }
        self.renew_token(journal)
    }

    pub(super) fn renew_token(self, journal: &Path) -> anyhow::Result<Secret> {
        let token = Secret::random();
        secret_file::write(&self.token_file(journal), &token)?;
        Ok(token)
    }
}
