//! The operator and the callers as approvers, who are late and repeat themselves, and the rules for them.

use std::collections::{BTreeMap, BTreeSet};

use onit_actors::{lifecycle::*, model::*};

use crate::{Judged, authority::request_shown, world::World};

/// What approvers have read, and may act on at any later time.
#[derive(Default)]
pub struct Approvers {
    by_operator: Vec<Approval>,
    /// The request that a caller's next message is written for.
    pub by_caller: BTreeMap<TaskId, String>,
}

/// The referee's account of requests, each known by its text.
#[derive(Default)]
pub struct Approvals {
    /// An approver who had read it has said yes.
    wanted: BTreeSet<String>,
    requests: BTreeMap<ApprovalId, String>,
    /// What the journal says of each.
    closed: BTreeMap<String, bool>,
}

impl World {
    pub fn let_the_operator_decide(&mut self) {
        let waiting = self
            .onit
            .actors
            .values()
            .filter_map(|it| it.task.status().approval.map(|it| *it));
        let seen = &mut self.approvers.by_operator;
        seen.extend(waiting);
        // Most often one of the latest.
        let Some(back) = self.dice.among(seen.len().min(4)) else {
            return;
        };
        let approval = seen[seen.len() - 1 - back].clone();
        let decision = Decision::new(self.dice.one_in(2), "");
        if decision.approved {
            self.referee.approvals.wanted.insert(approval.request);
        }
        self.request(
            &approval.task_id,
            Request::Decide(approval.id, decision.into()),
        );
    }

    pub fn let_a_caller_decide(&mut self) {
        for index in 0..self.authority.tasks.len() {
            let view = &self.authority.tasks[index];
            let read = &mut self.approvers.by_caller;
            if let Some(request) = request_shown(view) {
                read.entry(view.id.clone()).or_insert(request.into());
            }
            let Some(request) = read.get(&view.id).filter(|_| self.dice.one_in(2)) else {
                continue;
            };
            let answer = self.dice.pick(&["yes", "yes", "no"]);
            if answer == "yes" {
                self.referee.approvals.wanted.insert(request.clone());
            }
            self.follow_up(index, answer);
        }
    }
}

impl Approvals {
    pub fn committed(&mut self, note: &Note) -> Judged {
        let (id, approved) = match note {
            Note::Asked {
                approval, request, ..
            } => {
                let earlier = self.requests.insert(approval.clone(), request.clone());
                rule!(earlier.is_none(), "T3: {request:?} is journaled twice");
                return Ok(());
            }
            Note::Decided {
                approval, approved, ..
            } => (approval, *approved),
            Note::Voided { approval } => (approval, false),
            _ => return Ok(()),
        };
        let request = &self.requests[id];
        let earlier = self.closed.insert(request.clone(), approved);
        rule!(earlier.is_none(), "V3: {request:?} is decided twice");
        Ok(())
    }

    /// A worker runs whatever it hears to be approved.
    pub fn check_heard(&self, request: &str, decision: &Decision) -> Judged {
        rule!(
            !decision.approved || self.wanted.contains(request),
            "V4: {request:?} runs, and no one has approved it"
        );
        rule!(
            decision.approved == self.closed.get(request).is_some_and(|it| *it),
            "V3: the worker hears of {request:?} what the journal does not say"
        );
        Ok(())
    }
}
