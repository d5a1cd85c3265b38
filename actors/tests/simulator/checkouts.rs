//! Attempts that work in a checkout, and the wrap-ups that follow them.

use onit_actors::{lifecycle::*, model::*};

use crate::{Judged, authority::request_in, world::World};

impl World {
    pub fn check_out(&mut self, run: RunId, turn: &Turn) -> Judged {
        let agent = &turn.task.agent;
        let mut records = self.journal.values().filter(|it| it.agent == *agent);
        rule!(
            !records.any(|it| it.owes_wrap_up
                && (&it.caller, &it.context) == (&turn.task.caller, &turn.task.context)),
            "A5: a turn starts on work that is not saved"
        );
        if self.has_checkouts {
            let checkout = Checkout {
                branch: Some("work".into()),
                ..Checkout::default()
            };
            let ticket = self.ticket();
            self.onit.post(
                &turn.task.id,
                Event::Call(run, ticket, WorkerCall::CheckOut(checkout)),
            );
        }
        Ok(())
    }

    pub fn start_wrap_up(&mut self, work: Box<WrapUp>) -> Judged {
        rule!(
            !self
                .hosts
                .iter()
                .any(|it| it.turn.task.id == work.task.id && it.is_working()),
            "a wrap-up starts beside its attempt"
        );
        rule!(
            !self.onit.wrap_ups.iter().any(|it| it.task == work.task),
            "two wrap-ups run at once"
        );
        self.onit.wrap_ups.push(*work);
        Ok(())
    }

    pub fn finish_wrap_up(&mut self, index: usize) {
        let mut work = self.onit.wrap_ups.swap_remove(index);
        if let Some(outcome) = &mut work.outcome {
            outcome.artifacts.push(Artifact {
                artifact_id: "changes".into(),
                parts: Vec::new(),
                name: None,
                description: None,
                metadata: None,
            });
        }
        let task = work.task.id.clone();
        self.onit.post(&task, Event::WrappedUp(Some(work.into())));
    }

    pub fn stop_wrap_up(&mut self, task: &TaskId) {
        if let Some(index) = self.onit.wrap_ups.iter().position(|it| it.task.id == *task) {
            self.onit.wrap_ups.swap_remove(index);
            self.onit.post(task, Event::WrappedUp(None));
        }
    }

    /// An outcome has been through one wrap-up, or else says where the work is.
    pub fn check_wrapped_up(&self, reply: &Reply) -> Judged {
        let is_outcome = reply.kind.intent().is_some() && request_in(&reply.text).is_none();
        let is_exempt = reply.text.ends_with("Branch: work")
            || reply.text == Failure::Undeliverable.to_string();
        let has_work = self.journal[&reply.task].work.branch().is_some();
        rule!(
            !(is_outcome && has_work) || reply.artifacts.len() == usize::from(!is_exempt),
            "{:?} goes out with {} wrap-ups",
            reply.text,
            reply.artifacts.len()
        );
        Ok(())
    }
}
