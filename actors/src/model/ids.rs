//! Ids. Others choose most of them, so they are opaque text: logs print them with `{:?}`.

use std::{fmt, sync::Arc};

use rusqlite::types::{FromSql, FromSqlResult, ToSql, ToSqlOutput, ValueRef};
use serde::{Deserialize, Serialize};

macro_rules! text_id {
    ($(#[$doc:meta])* $name:ident $(= $default:literal)?) => {
        $(#[$doc])*
        #[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(transparent)]
        pub struct $name(Arc<str>);

        impl $name {
            /// The id as text.
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl Default for $name {
            fn default() -> Self {
                Self(concat!("" $(, $default)?).into())
            }
        }

        impl From<&str> for $name {
            fn from(id: &str) -> Self {
                Self(id.into())
            }
        }

        impl From<String> for $name {
            fn from(id: String) -> Self {
                Self(id.into())
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Display::fmt(&self.0, f)
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Debug::fmt(&self.0, f)
            }
        }

        impl ToSql for $name {
            fn to_sql(&self) -> rusqlite::Result<ToSqlOutput<'_>> {
                self.0.as_ref().to_sql()
            }
        }

        impl FromSql for $name {
            fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
                value.as_str().map(Self::from)
            }
        }
    };
}

text_id! {
    /// A task, as its authority names it.
    TaskId
}

text_id! {
    /// A group of one caller's tasks that share an agent conversation.
    ContextId
}

text_id! {
    /// A message. A caller's message also names the generation that it starts.
    MessageId
}

text_id! {
    /// A caller, by the name that never changes.
    CallerId
}

text_id! {
    /// An agent that work can be delegated to, as the config or Inkbox names it.
    PeerName
}

text_id! {
    /// A conversation, as the agent that holds it names it.
    ConversationId
}

text_id! {
    /// One attempt at a turn, by which a later onit finds it again.
    AttemptId
}

text_id! {
    /// One request for approval.
    ApprovalId
}

text_id! {
    /// One of onit's agents. The default is that of the `[worker]` table.
    AgentName = "worker"
}

impl AgentName {
    /// Whether it is that of the `[worker]` table, whose routes, folders and branches name no agent.
    pub fn is_default(&self) -> bool {
        self.as_str() == "worker"
    }

    /// Its table, as the config file spells it.
    pub fn table(&self) -> String {
        match self.is_default() {
            true => self.to_string(),
            false => format!("agents.{self}"),
        }
    }

    /// One of that table's keys, spelled in full.
    pub fn key(&self, key: &str) -> String {
        format!("{}.{key}", self.table())
    }
}
