//! Changes to who holds a token. They need only the journal, so a command can make them while onit is stopped.

use std::{path::Path, sync::Arc};

use jiff::Timestamp;
use onit_actors::journal::{Action, ActionKind, Journal};
use serde::{Deserialize, Serialize};

use super::{
    Problem,
    callers::{Callers, RESERVED_NAMES},
    operators::Operators,
};
use crate::base::{TokenHash, is_plain_name, uninterrupted};

#[derive(Clone)]
pub struct People {
    journal: Journal,
    pub callers: Arc<Callers>,
    pub operators: Arc<Operators>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Change {
    AddCaller,
    RotateCaller,
    RemoveCaller,
    /// Frees a removed caller's name.
    ReuseCaller,
    AddOperator {
        is_approver: bool,
    },
    RotateOperator,
    RemoveOperator,
}

#[derive(Serialize, Deserialize)]
pub struct Changed {
    pub name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub token: Option<String>,
}

impl People {
    /// No caller gets in until they are configured.
    pub async fn open(
        journal: Journal,
        path: &Path,
        admin_token: Option<TokenHash>,
    ) -> anyhow::Result<Self> {
        Ok(Self {
            callers: Callers::open(&journal, path.into()).await?.into(),
            operators: Operators::open(path.into(), admin_token)?.into(),
            journal,
        })
    }

    /// Makes it and records it, even if the operator hangs up meanwhile.
    pub async fn change(
        &self,
        change: Change,
        name: String,
        by: String,
    ) -> Result<Changed, Problem> {
        let (
            Self {
                journal,
                callers,
                operators,
            },
            at,
        ) = (self.clone(), Timestamp::now());
        uninterrupted(async move {
            let (action, token) = match change {
                Change::AddCaller => (ActionKind::AddCaller, Some(callers.add(&name).await?)),
                Change::RotateCaller => {
                    (ActionKind::RotateCaller, Some(callers.rotate(&name).await?))
                }
                Change::RemoveCaller => (
                    ActionKind::RemoveCaller,
                    callers.remove(&name).await.map(|()| None)?,
                ),
                Change::ReuseCaller => (
                    ActionKind::ReuseCaller,
                    callers.reuse(&name).await.map(|()| None)?,
                ),
                Change::AddOperator { is_approver } => (
                    ActionKind::AddOperator,
                    Some(operators.add(&name, is_approver)?),
                ),
                Change::RotateOperator => {
                    (ActionKind::RotateOperator, Some(operators.rotate(&name)?))
                }
                Change::RemoveOperator => (
                    ActionKind::RemoveOperator,
                    operators.remove(&name).map(|()| None)?,
                ),
            };
            journal
                .record_action(Action {
                    at,
                    action,
                    task_id: None,
                    subject: Some(name.clone()),
                    by: Some(by),
                })
                .await;
            Ok(Changed {
                name,
                token: token.map(|it| it.expose().into()),
            })
        })
        .await
    }
}

pub(super) fn check_name(name: &str) -> Result<(), Problem> {
    is_plain_name(name).map_err(|rule| Problem::Malformed(rule.into()))?;
    match RESERVED_NAMES.contains(&name) {
        true => Err(Problem::conflict("onit has its own use for that name")),
        false => Ok(()),
    }
}
