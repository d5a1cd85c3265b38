//! What the world does about a task's steps.

use super::*;

impl World {
    pub(super) fn take(&mut self, step: Step) {
        if step.durability.is_some() {
            self.stored = serde_json::to_string(self.task.record()).unwrap();
        }
        let stored: Record = serde_json::from_str(&self.stored).unwrap();
        assert_eq!(&stored, self.task.record(), "a change went unstored");
        self.notes.extend(step.notes);
        self.measures.extend(step.measures);
        for effect in step.effects {
            self.perform(effect);
        }
    }

    pub(super) fn perform(&mut self, effect: Effect) {
        match effect {
            Effect::Read(id, _) => {
                let result = self
                    .reads_give
                    .clone()
                    .unwrap_or_else(|| Ok(Some(self.view.clone())));
                match self.hold_reads {
                    true => self.held_read = Some(Event::Read(id, result)),
                    false => self.events.push_back(Event::Read(id, result)),
                }
            }
            Effect::Send(reply) => self.send(reply),
            Effect::Claim(claim) => {
                self.has_slot &= !claim.release;
                self.entry.clone_from(&claim.entry);
                let estimate = self.scheduler.claim(&"t".into(), claim, self.now);
                if self.entry.as_ref().is_some_and(|entry| !entry.ready) {
                    self.events.push_back(Event::Placed(estimate));
                }
                self.grant();
            }
            Effect::StartTurn(run, _, turn) => {
                assert!(self.has_slot, "a turn without a slot");
                assert!(self.run.replace(run).is_none(), "two turns at once");
                self.turns.push(*turn);
            }
            Effect::StopTurn => {
                self.events
                    .extend(self.step.take().map(|_| Event::WrappedUp(None)));
                let stopped = self.run.take_if(|_| !self.ignores_stop);
                self.events
                    .extend(stopped.map(|run| Event::TurnEnded(run, TurnEnd::Stopped)));
            }
            Effect::Summarize { elapsed, request } => {
                self.summary_requests.push(request);
                self.events
                    .extend(self.summary.map(|text| Event::Summarized {
                        elapsed,
                        summary: Some(text.to_owned().into()),
                    }));
            }
            Effect::AbandonSummary => {}
            Effect::CallPeer(id, _, call) => {
                let answer = self
                    .peer
                    .take(call)
                    .map(|answer| Event::PeerAnswered(id, answer));
                self.events.extend(answer);
            }
            Effect::Availability(shown) => {
                let told = self.scheduler.report(&"t".into(), shown, self.now);
                self.events
                    .extend(told.into_iter().map(|(_, notice)| Event::Outage(notice)));
            }
            Effect::Charge(charge) => self.charges.push(charge),
            Effect::Instruct(..) | Effect::Discard(_) => {}
            Effect::WrapUp(work) => assert!(
                self.step.replace(work.action).is_none(),
                "two steps at once"
            ),
            Effect::Attach(..) => panic!("the simulator plays hosts"),
            Effect::Answer(ticket, verdict) => {
                assert!(self.verdicts.insert(ticket, verdict).is_none())
            }
            Effect::AnswerWorker(_, answer) => self.worker_answer = Some(answer),
        }
    }

    pub(super) fn grant(&mut self) {
        if self.scheduler.grant(self.now).is_some() {
            (self.has_slot, self.entry) = (true, None);
            self.events.push_back(Event::Granted {
                suspects_conversation_from: self.now,
            });
        }
    }

    pub(super) fn send(&mut self, reply: Reply) {
        assert!(self.held_send.is_none(), "two sends in flight");
        self.sends.push(self.now.as_second());
        let unknown = |wait: Option<u64>| {
            Delivery::Unknown(PortError {
                cause: "no response".into(),
                retry_after: wait.map(Duration::from_secs),
            })
        };
        let delivery = match self.faults.pop_front() {
            None => self.accept(&reply),
            Some(Fault::Fail) => unknown(None),
            Some(Fault::RetryAfter(seconds)) => unknown(Some(seconds)),
            Some(Fault::LoseResponse) => {
                self.accept(&reply);
                unknown(None)
            }
            Some(Fault::Refuse) => Delivery::Refused("too large".into()),
            Some(Fault::Hold) => {
                self.held_send = Some(reply);
                return;
            }
        };
        self.events.push_back(Event::Sent(delivery));
    }

    pub(super) fn accept(&mut self, reply: &Reply) -> Delivery {
        if !self.view.state.is_active() {
            return Delivery::Stopped;
        }
        if reply.kind.intent().is_some()
            && self.view.latest_caller_message().unwrap().id != reply.answers
        {
            return Delivery::Superseded;
        }
        self.append(Role::Worker, &reply.text);
        self.view.state = reply.kind.intent().map_or(TaskState::Working, Into::into);
        Delivery::Delivered
    }
}
