//! One agent's pods: starting one for a job, and finding that of an earlier onit.

use std::{sync::Arc, time::Duration};

use onit_actors::{
    backoff::Backoff,
    journal::Journal,
    model::{AgentName, Assignment, AttemptId, Failure, Outage, Preparation, Report, TurnEnd},
    ports::TurnLink,
};
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, sleep, sleep_until};
use uuid::Uuid;

use super::{
    Pod, Rejection,
    listener::{Call, Listener},
    namespace::Namespace,
    pod::Event,
    state::{Ending, State},
    template::{Template, pod_name},
};
use crate::{
    base::TokenHash,
    host::{
        end_before_start,
        pod::{RELEASE, Ticket},
    },
    process::Program,
    runner::{Sessions, host::Host},
};

/// The name of a task's [`Handle`].
const HANDLE: &str = "pod";
const RETRIES: Backoff = Backoff::new(Duration::from_millis(250), Duration::from_secs(5));
/// A pod that gives up dialing says why, and onit waits this much longer to hear it.
const TIME_TO_EXPLAIN: Duration = Duration::from_secs(15);

pub struct Pods {
    pub(super) agent: AgentName,
    pub(super) listener: Arc<Listener>,
    pub(super) namespace: Arc<Namespace>,
    pub(super) journal: Option<Journal>,
    pub(super) template: Template,
    pub(super) address: String,
    pub(super) time_to_start: Duration,
    pub(super) lease: Duration,
    pub sessions: Sessions,
    /// `worker.git.setup`.
    pub setup: Option<Program>,
}

/// It is journaled before a pod gets its turn, so a pod that has none has never run a worker.
#[derive(Serialize, Deserialize)]
struct Handle {
    attempt: AttemptId,
    key: [u8; 32],
    /// The longest that the pod has been given.
    lease: Duration,
}

impl Pods {
    /// The error is how the attempt of `link` ends.
    pub async fn start(&self, link: Option<&TurnLink>) -> Result<Host, TurnEnd> {
        let attempt = link.map_or_else(
            || format!("job-{}", Uuid::new_v4().simple()).into(),
            |it| it.assignment().attempt.clone(),
        );
        let (mut pod, deadline) = (self.pod(&attempt), Instant::now() + self.time_to_start);
        let about = |cause: &str| {
            format!(
                "pod {}/{}: {cause}",
                self.namespace.api.namespace(),
                pod_name(&attempt)
            )
        };
        announce(link, Preparation::StartingPod).await;
        self.create(&attempt, deadline)
            .await
            .map_err(|rejection| match rejection {
                Rejection::Quota(cause) => shortage(about(&cause)),
                Rejection::Unreachable(cause) => {
                    shortage(about(&format!("the API server does not take it: {cause}")))
                }
                Rejection::Refused(cause) => TurnEnd::failed(Failure::CouldNotStart, about(&cause)),
            })?;
        let call =
            self.first_call(&mut pod, deadline, link)
                .await
                .map_err(|state| match state {
                    State::NoRoom(cause) => shortage(about(&cause)),
                    State::Unseen => shortage(about("the API server has said nothing of it")),
                    State::Ended(Ending::Disrupted, _) | State::Missing(_) => TurnEnd::Lost,
                    State::Ended(Ending::OverLimit, cause) => {
                        TurnEnd::failed(Failure::OverPodLimit, about(&cause))
                    }
                    State::Ended(Ending::OutOfMemory, cause) => {
                        TurnEnd::failed(Failure::OutOfMemory, about(&cause))
                    }
                    State::Ended(Ending::Exited, cause) | State::Waiting(cause) => {
                        TurnEnd::failed(Failure::CouldNotStart, about(&cause))
                    }
                    State::Running => TurnEnd::failed(
                        Failure::CouldNotStart,
                        about(&format!(
                            "it runs, and has not reached onit at {}",
                            self.address
                        )),
                    ),
                })?;
        if call.greeting.release != RELEASE {
            let cause = format!(
                "its image has onit {:?}, and this is {RELEASE}",
                call.greeting.release
            );
            return Err(TurnEnd::failed(Failure::CouldNotStart, about(&cause)));
        }
        let key = TokenHash::of(&call.greeting.key);
        if let Some((journal, link)) = self.journal.as_ref().zip(link) {
            let handle = Handle {
                attempt,
                key: key.0,
                lease: self.lease,
            };
            let stored = journal
                .attach(link.assignment().task.id.clone(), HANDLE.into(), &handle)
                .await;
            stored.map_err(|error| end_before_start(&error.into()))?;
        }
        pod.key = Some(key);
        Ok(pod.into_host(call.connection))
    }

    /// Also gives the number of the host's last event. An error comes only once nothing of the attempt is left.
    pub async fn find(
        &self,
        Assignment { task, attempt, .. }: &Assignment,
    ) -> Result<(Host, u64), TurnEnd> {
        let (mut pod, journal) = (
            self.pod(attempt),
            self.journal.as_ref().ok_or(TurnEnd::Lost)?,
        );
        let handle = loop {
            match journal
                .attachment::<Handle>(task.id.clone(), HANDLE.into())
                .await
            {
                Ok(handle) => {
                    break handle
                        .filter(|it| it.attempt == *attempt)
                        .ok_or(TurnEnd::Lost)?;
                }
                Err(_) => sleep(RETRIES.wait(u32::MAX)).await,
            }
        };
        if handle.lease < self.lease {
            let longer = Handle {
                attempt: attempt.clone(),
                lease: self.lease,
                ..handle
            };
            while journal
                .attach(task.id.clone(), HANDLE.into(), &longer)
                .await
                .is_err()
            {
                sleep(RETRIES.wait(u32::MAX)).await;
            }
        }
        (pod.key, pod.lease) = (Some(TokenHash(handle.key)), handle.lease.max(self.lease));
        pod.wait_for_host().await
    }

    fn pod(&self, attempt: &AttemptId) -> Box<Pod> {
        Pod::new(attempt, &self.listener, self.namespace.clone(), self.lease).into()
    }

    async fn create(&self, attempt: &AttemptId, deadline: Instant) -> Result<(), Rejection> {
        let identity = &self.listener.identity;
        let ticket = Ticket {
            address: self.address.clone(),
            certificate: identity.certificate.clone(),
            attempt: attempt.clone(),
            token: identity
                .token_for(attempt)
                .map_err(|error| Rejection::Refused(error.to_string()))?,
            dial_timeout: self.time_to_start,
        };
        let mut failures = 0;
        loop {
            match self
                .namespace
                .api
                .create(&self.template.pod_for(&ticket))
                .await
            {
                Err(Rejection::Unreachable(_)) if Instant::now() < deadline => {
                    sleep(RETRIES.wait(failures)).await
                }
                result => return result,
            }
            failures += 1;
        }
    }

    /// The error is the state in which the pod is given up.
    async fn first_call(
        &self,
        pod: &mut Pod,
        deadline: Instant,
        link: Option<&TurnLink>,
    ) -> Result<Box<Call>, State> {
        let (mut state, mut has_announced) = (State::Unseen, false);
        loop {
            let extra = if state == State::Running {
                TIME_TO_EXPLAIN
            } else {
                Duration::ZERO
            };
            state = tokio::select! {
            event = pod.next() => match event {
            Event::Call(call) => return Ok(call),
            Event::State(over @ (State::Ended(..) | State::Missing(_))) => return Err(over),
            Event::State(state) => state,
            },
            () = sleep_until(deadline + extra) => return Err(state),
            };
            if matches!(state, State::NoRoom(_)) && !std::mem::replace(&mut has_announced, true) {
                announce(link, Preparation::WaitingForNode).await;
            }
        }
    }
}

async fn announce(link: Option<&TurnLink>, step: Preparation) {
    if let Some(link) = link {
        link.report(None, Report::Preparing(step)).await;
    }
}

fn shortage(detail: String) -> TurnEnd {
    TurnEnd::unavailable(Outage::Shortage, detail)
}
