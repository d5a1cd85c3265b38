//! Seeing one job to its end, with whichever onit there is, and for no longer than its lease without one.

use std::{
    cell::{Cell, RefCell},
    future,
    pin::pin,
    sync::Arc,
    time::Duration,
};

use tokio::{
    signal::unix::{SignalKind, signal},
    sync::watch,
    time::{sleep, timeout},
};
use tokio_util::bytes::Bytes;

use super::{
    connection::{Connection, Receiver},
    job::{self, FollowUp, Input, Shared},
    listener::Listener,
    pod::Dialer,
    protocol::{FromHost, Hello, Job, ToHost, VERSION},
    routes::Routes,
    scratch::Scratch,
};
use crate::process::Marker;

/// How long a result is kept for an onit that does not come back, unless the lease is longer.
const TIME_TO_COLLECT: Duration = Duration::from_hours(24);
/// For a host that was held up itself to read what onit has said meanwhile.
const TIME_TO_CATCH_UP: Duration = Duration::from_millis(50);

/// How a host gets in touch again, once its connection is gone.
pub enum Reconnect {
    Listen(Listener),
    Dial(Dialer),
}

/// Keeps one job in touch with whichever onit there is.
pub struct JobRunner<'a> {
    pub shared: Arc<Shared>,
    scratch: RefCell<Scratch>,
    reconnect: Option<&'a Reconnect>,
    /// Only a turn can be found again.
    hello: Option<Hello>,
    lease: Cell<Duration>,
    heard: watch::Sender<()>,
    has_ended: watch::Sender<bool>,
}

impl<'a> JobRunner<'a> {
    pub fn new(job: &Job, scratch: Scratch, reconnect: Option<&'a Reconnect>) -> Self {
        let turn = match job {
            Job::Turn(turn) => Some(turn),
            _ => None,
        };
        Self {
            shared: Shared::new(),
            hello: turn.map(|turn| Hello {
                version: VERSION,
                task: turn.task.clone(),
                attempt: turn.attempt.clone(),
                marker: Marker::own(),
                scratch: scratch.path(),
                last_event: 0,
            }),
            scratch: scratch.into(),
            reconnect,
            lease: turn.map_or(Duration::ZERO, |turn| turn.lease).into(),
            heard: watch::Sender::default(),
            has_ended: watch::Sender::default(),
        }
    }

    /// Returns when nothing of the job is left, and says whether onit has taken its result.
    pub async fn run(
        &self,
        job: Job,
        payload: Bytes,
        onit: &mut Connection,
        routes: &Routes,
    ) -> bool {
        let scratch = self.scratch.borrow_mut().check();
        let work = async {
            let last = job::run(job, Input { payload, scratch }, &self.shared, routes).await;
            drop(self.scratch.take());
            self.shared.outbox.close(last);
            self.has_ended.send_replace(true);
        };
        let contact = async {
            let is_taken = tokio::select! {
                is_taken = self.serve_connections(onit) => is_taken,
                never = self.enforce_lease() => never,
            };
            self.shared.abandoned.cancel();
            is_taken
        };
        tokio::join!(work, contact).1
    }

    async fn serve_connections(&self, onit: &mut Connection) -> bool {
        loop {
            let is_taken = tokio::select! {
                is_taken = self.obey(&mut onit.receiver) => is_taken,
                never = self.shared.outbox.send_to(&onit.sender) => never,
            };
            if is_taken {
                return true;
            }
            match self.wait_for_onit().await {
                Some(next) => *onit = next,
                None => return false,
            }
        }
    }

    /// Returns `true` once onit has taken the job's result, and `false` if it is gone before that.
    async fn obey(&self, onit: &mut Receiver) -> bool {
        let shared = &self.shared;
        while let Some((command, payload)) = onit.next().await {
            match command {
                ToHost::Stop => shared.stop.cancel(),
                ToHost::Lease(lease) => self.lease.set(lease),
                ToHost::Ack(number) if shared.outbox.acknowledge(number) => return true,
                ToHost::Answer(number, answer) => shared.outbox.answer(number, answer),
                ToHost::Decide(number, decision) => shared.approvals.decide(number, decision),
                ToHost::Write(file) => self.scratch.borrow_mut().write(&file, &payload),
                // One that lacks a file is never confirmed, and so gets a turn of its own.
                ToHost::Steer(id) if self.scratch.borrow_mut().check().is_ok() => {
                    let prompt = String::from_utf8_lossy(&payload).into_owned();
                    let _ = shared.steer.send(FollowUp { id, prompt });
                }
                ToHost::Ack(_) | ToHost::Steer(_) | ToHost::Open(_) | ToHost::Start(_) => {}
            }
            self.heard.send_replace(());
        }
        false
    }

    async fn wait_for_onit(&self) -> Option<Connection> {
        let (reconnect, hello) = self.reconnect.zip(self.hello.as_ref())?;
        let lease = Some(self.lease.get()).filter(|it| !it.is_zero())?;
        let hello = || Hello {
            last_event: self.shared.outbox.last(),
            ..hello.clone()
        };
        let has_nothing_to_tell = async {
            let _ = self.has_ended.subscribe().wait_for(|it| *it).await;
            if self.shared.outbox.has_results() {
                sleep(lease.max(TIME_TO_COLLECT)).await;
            }
        };
        let find = async {
            match reconnect {
                Reconnect::Listen(listener) => self.listen(listener, hello).await,
                // Over a network, only a word from onit shows that it was there.
                Reconnect::Dial(dialer) => Some(dialer.dial_again(hello).await),
            }
        };
        tokio::select! {
        onit = find => onit,
        () = has_nothing_to_tell => None,
        }
    }

    /// Only now does SIGTERM end the job. While onit is there, that is its decision.
    async fn listen(&self, listener: &Listener, hello: impl Fn() -> Hello) -> Option<Connection> {
        // onit was there until now, so the whole lease is left.
        self.heard.send_replace(());
        let (mut terminate, marker) = (signal(SignalKind::terminate()).ok()?, Marker::own());
        let socket = tokio::select! {
        socket = listener.accept_onit(&marker) => socket?,
        _ = terminate.recv() => return None,
        };
        self.heard.send_replace(());
        let onit = Connection::new(socket);
        onit.sender.send(FromHost::Hello(hello())).await;
        Some(onit)
    }

    async fn enforce_lease(&self) -> ! {
        let mut heard = self.heard.subscribe();
        loop {
            let (lease, mut word) = (self.lease.get(), pin!(heard.changed()));
            if lease.is_zero() {
                let _ = word.await;
            } else if timeout(lease, &mut word).await.is_err()
                && timeout(TIME_TO_CATCH_UP, word).await.is_err()
            {
                self.shared.abandoned.cancel();
                future::pending::<()>().await;
            }
        }
    }
}
