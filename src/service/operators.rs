//! Who gets in at the admin listener: the holder of its own token, and those whom `onit operators` has added.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use jiff::Timestamp;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::{
    Access, Admission, Listener, OPERATOR, Problem,
    people::check_name,
    tokens::{Issued, TokenFolder},
};
use crate::base::{Secret, TokenHash};

const FILE: &str = "operators.json";
const NO_SUCH_OPERATOR: Problem = Problem::NotFound("there is no such operator");

pub struct Operators {
    journal_path: PathBuf,
    pub access: Access,
    state: Mutex<State>,
}

struct State {
    /// `None` while the listener is open.
    own: Option<TokenHash>,
    named: Named,
}

type Named = BTreeMap<String, Entry>;

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Entry {
    token: Issued,
    is_approver: bool,
}

#[derive(Serialize, Deserialize)]
pub struct ListedOperator {
    pub name: String,
    /// It may only read and decide.
    pub approver: bool,
    pub issued_at: Timestamp,
}

impl Operators {
    /// With no `own` token the listener is open, unless it has ever had named operators.
    pub fn open(journal_path: PathBuf, mut own: Option<TokenHash>) -> anyhow::Result<Self> {
        let named: Option<Named> = TokenFolder::beside(&journal_path).read(FILE)?;
        if own.is_none() && named.is_some() {
            own = Some(Listener::Admin.own_token(&journal_path)?.hash());
        }
        let (access, state) = (
            Access::default(),
            State {
                own,
                named: named.unwrap_or_default(),
            },
        );
        access.admit(state.admission());
        Ok(Self {
            journal_path,
            access,
            state: state.into(),
        })
    }

    pub fn were_added_beside(journal: &Path) -> bool {
        TokenFolder::beside(journal)
            .read::<Named>(FILE)
            .is_ok_and(|it| it.is_some())
    }

    pub fn replace_own(&self, own: TokenHash) {
        let mut state = self.state.lock();
        state.own = Some(own);
        self.access.admit(state.admission());
    }

    /// Whether it may do more than read and decide.
    pub fn may_act(&self, name: &str) -> bool {
        name == OPERATOR
            || self
                .state
                .lock()
                .named
                .get(name)
                .is_some_and(|it| !it.is_approver)
    }

    pub fn list(&self) -> Vec<ListedOperator> {
        let show = |(name, it): (&String, &Entry)| ListedOperator {
            name: name.clone(),
            approver: it.is_approver,
            issued_at: it.token.at,
        };
        self.state.lock().named.iter().map(show).collect()
    }

    pub(super) fn add(&self, name: &str, is_approver: bool) -> Result<Secret, Problem> {
        check_name(name)?;
        let (secret, token) = Issued::random();
        self.change(|named| match named.insert(name.into(), Entry { token, is_approver }) {
            Some(_) => Err(Problem::conflict("there is such an operator already. `onit operators rotate` gives it a new token")),
            None => Ok(secret),
        })
    }

    pub(super) fn rotate(&self, name: &str) -> Result<Secret, Problem> {
        let (secret, token) = Issued::random();
        self.change(|named| {
            named.get_mut(name).ok_or(NO_SUCH_OPERATOR)?.token = token;
            Ok(secret)
        })
    }

    pub(super) fn remove(&self, name: &str) -> Result<(), Problem> {
        self.change(|named| named.remove(name).map(drop).ok_or(NO_SUCH_OPERATOR))
    }

    fn change<T>(
        &self,
        change: impl FnOnce(&mut Named) -> Result<T, Problem>,
    ) -> Result<T, Problem> {
        let mut state = self.state.lock();
        let mut named = state.named.clone();
        let result = change(&mut named)?;
        let own = match state.own {
            Some(own) => own,
            None => Listener::Admin
                .own_token(&self.journal_path)
                .map_err(Problem::failed)?
                .hash(),
        };
        TokenFolder::beside(&self.journal_path)
            .write(FILE, &named)
            .map_err(Problem::failed)?;
        *state = State {
            own: Some(own),
            named,
        };
        self.access.admit(state.admission());
        Ok(result)
    }
}

impl State {
    fn admission(&self) -> Admission {
        let named = self
            .named
            .iter()
            .map(|(name, it)| (name.clone(), it.token.hash));
        self.own.map_or(Admission::Open, |own| {
            Admission::Tokens(named.chain([(OPERATOR.into(), own)]).collect())
        })
    }
}
