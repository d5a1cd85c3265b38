//! A turn's requests for approval, which are put to onit one at a time.

use std::time::Duration;

use jiff::Timestamp;
use onit_actors::model::{Decision, Report};
use tokio::{
    sync::{Mutex, watch},
    time::{Instant, sleep},
};

use super::outbox::Outbox;

#[derive(Default)]
pub struct Approvals {
    queue: Mutex<()>,
    is_waiting: watch::Sender<bool>,
    decided: watch::Sender<Option<(u64, Decision)>>,
}

/// Withdraws its request if it is dropped before the decision.
struct Waiting<'a> {
    approvals: &'a Approvals,
    outbox: &'a Outbox,
    number: u64,
}

impl Approvals {
    pub async fn ask(&self, outbox: &Outbox, tool: String, request: String) -> Decision {
        let _first_in_line = self.queue.lock().await;
        let at = Timestamp::now();
        let waiting = Waiting {
            approvals: self,
            outbox,
            number: outbox.report(Report::Asked {
                tool,
                request,
                at,
                approved_by: None,
            }),
        };
        self.is_waiting.send_replace(true);
        let mut decisions = self.decided.subscribe();
        loop {
            if let Some(decision) = waiting.decision() {
                return decision;
            }
            // It cannot fail while `self` holds the sender.
            let _ = decisions.changed().await;
        }
    }

    pub fn decide(&self, number: u64, decision: Decision) {
        self.decided.send_replace(Some((number, decision)));
    }

    /// Sleeps for this long, and for as long again as requests wait meanwhile.
    pub async fn sleep_while_working(&self, mut time: Duration) {
        let mut is_waiting = self.is_waiting.subscribe();
        loop {
            let _ = is_waiting.wait_for(|it| !it).await;
            let start = Instant::now();
            tokio::select! {
                () = sleep(time) => return,
                _ = is_waiting.wait_for(|it| *it) => time = time.saturating_sub(start.elapsed()),
            }
        }
    }
}

impl Waiting<'_> {
    fn decision(&self) -> Option<Decision> {
        let (number, decision) = self.approvals.decided.borrow().clone()?;
        (number == self.number).then_some(decision)
    }
}

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        self.approvals.is_waiting.send_replace(false);
        if self.decision().is_none() {
            self.outbox.report(Report::Withdrew(self.number));
        }
    }
}
