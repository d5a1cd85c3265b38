//! Ways for a call to go wrong.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::store::{Record, Reply};

/// A request from the gateway, as far as a fault needs to recognize it.
#[derive(Clone, Debug)]
pub enum Call {
    ReadTask {
        task_id: String,
    },
    ListTasks {
        state: Option<String>,
    },
    ListMessages,
    /// Another identity's card.
    Card,
    /// JSON-RPC to another identity.
    Peer {
        method: String,
    },
    /// Such as `POST /api/v1/webhooks/subscriptions`.
    Account(String),
    Reply {
        task_id: String,
        reply: Reply,
    },
}

#[derive(Clone)]
pub enum Fault {
    /// Answers with this status and does nothing.
    Refuse(u16),
    /// Answers with this status and body, and does nothing.
    Answer(u16, Value),
    /// Does the work, and writes only the first half of each 😀 in its answer.
    CutEmoji,
    /// Answers 429 with a `Retry-After` of this many seconds, and does nothing.
    Throttle(u32),
    /// Does the work, then breaks the connection.
    LoseResponse,
    /// Does the work only once lifted.
    HoldRequest,
    /// Does the work at once, but answers only once lifted: by then the answer may be stale.
    HoldResponse,
    /// Answers with this earlier snapshot of a task, as a lagging replica would.
    Stale(Record),
}

/// A handle on an injected fault.
#[derive(Clone, Default)]
pub struct Injection {
    hits: Arc<AtomicUsize>,
    lifted: CancellationToken,
}

impl Injection {
    /// How many calls have met the fault.
    pub fn hits(&self) -> usize {
        self.hits.load(Ordering::SeqCst)
    }

    /// Ends the fault and releases the calls that it holds.
    pub fn lift(&self) {
        self.lifted.cancel();
    }

    pub(super) async fn lifted(&self) {
        self.lifted.cancelled().await;
    }
}

#[derive(Default)]
pub(super) struct Faults(Vec<Rule>);

struct Rule {
    matches: Box<dyn Fn(&Call) -> bool + Send>,
    fault: Fault,
    max_hits: Option<usize>,
    injection: Injection,
}

impl Faults {
    pub fn add(
        &mut self,
        matches: impl Fn(&Call) -> bool + Send + 'static,
        fault: Fault,
        max_hits: Option<usize>,
    ) -> Injection {
        let injection = Injection::default();
        self.0.push(Rule {
            matches: Box::new(matches),
            fault,
            max_hits,
            injection: injection.clone(),
        });
        injection
    }

    /// The oldest live fault that matches `call`, with the hit counted.
    pub fn strike(&self, call: &Call) -> Option<(Fault, Injection)> {
        let rule = self
            .0
            .iter()
            .find(|rule| rule.is_live() && (rule.matches)(call))?;
        rule.injection.hits.fetch_add(1, Ordering::SeqCst);
        Some((rule.fault.clone(), rule.injection.clone()))
    }
}

impl Rule {
    fn is_live(&self) -> bool {
        !self.injection.lifted.is_cancelled()
            && self.max_hits.is_none_or(|max| self.injection.hits() < max)
    }
}
