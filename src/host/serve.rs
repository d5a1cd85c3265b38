//! The host's process: it takes jobs from the onit that started it, and sees each to its end.
//!
//! Its stdin is the socket to that onit. If a turn may outlive onit, its argument names a second
//! socket, open as its stdout, at which the next onit finds it.

use std::{
    cell::{Cell, RefCell},
    env, fs, future, io,
    os::fd::AsFd,
    path::{Path, PathBuf},
    pin::pin,
    process::ExitCode,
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
    protocol::{FromHost, Hello, Job, ToHost, VERSION},
    routes::Routes,
    scratch::Scratch,
};
use crate::process::{Marker, platform};

/// Its `argv[0]` and process name. `pkill onit` must miss it, or no one would clean up.
pub const NAME: &str = "turn-host";
/// How long a result is kept for an onit that does not come back, unless the lease is longer.
const TIME_TO_COLLECT: Duration = Duration::from_hours(24);
/// For a host that was held up itself to read what onit has said meanwhile.
const TIME_TO_CATCH_UP: Duration = Duration::from_millis(50);

/// Does a host's whole work if this process was started as one. `main` calls it first.
pub fn run_if_asked() -> Option<ExitCode> {
    let mut arguments = env::args_os();
    if arguments.next()? != NAME {
        return None;
    }
    let socket = arguments.next().map(PathBuf::from);
    let ran = run(socket.as_deref());
    if let Some(socket) = socket {
        // The next onit removes what is left.
        let _ = fs::remove_file(socket);
    }
    Some(ran.map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS))
}

fn run(socket: Option<&Path>) -> io::Result<()> {
    // Out of reach of Ctrl-C, and of any other signal to onit's process group.
    rustix::process::setsid()?;
    platform::become_host(NAME)?;
    actix::System::new().block_on(async {
        catch_stop_signals()?;
        let mut onit = Connection::from_std(io::stdin().as_fd().try_clone_to_owned()?.into())?;
        let listener = socket.map(Listener::on_stdout).transpose()?;
        let routes = Routes::default();
        while let Some((job, payload, scratch)) = next_job(&mut onit.receiver).await {
            let attendant = Attendant::new(&job, scratch, listener.as_ref());
            if !attendant.attend(job, payload, &mut onit, &routes).await {
                break;
            }
        }
        Ok(())
    })
}

/// They are caught and dropped, since programs would inherit a signal that is ignored outright.
fn catch_stop_signals() -> io::Result<()> {
    let kinds = [
        SignalKind::terminate(),
        SignalKind::interrupt(),
        SignalKind::hangup(),
    ];
    kinds.into_iter().try_for_each(|it| signal(it).map(drop))
}

/// `None` once onit has hung up, which is how an idle host is told to exit.
async fn next_job(onit: &mut Receiver) -> Option<(Job, Bytes, Scratch)> {
    let mut scratch = Scratch::default();
    loop {
        match onit.next().await? {
            (ToHost::Open(folder), _) => scratch = Scratch::open(folder),
            (ToHost::Write(file), piece) => scratch.write(&file, &piece),
            (ToHost::Start(job), payload) => return Some((*job, payload, scratch)),
            _ => {}
        }
    }
}

/// Keeps one job in touch with whichever onit there is.
struct Attendant<'a> {
    shared: Arc<Shared>,
    scratch: RefCell<Scratch>,
    listener: Option<&'a Listener>,
    /// Only a turn can be found again.
    hello: Option<Hello>,
    lease: Cell<Duration>,
    heard: watch::Sender<()>,
    has_ended: watch::Sender<bool>,
}

impl<'a> Attendant<'a> {
    fn new(job: &Job, scratch: Scratch, listener: Option<&'a Listener>) -> Self {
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
            listener,
            lease: turn.map_or(Duration::ZERO, |turn| turn.lease).into(),
            heard: watch::Sender::default(),
            has_ended: watch::Sender::default(),
        }
    }

    /// Returns when nothing of the job is left, and says whether onit has taken its result.
    async fn attend(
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
                is_taken = self.stay_in_touch(onit) => is_taken,
                never = self.enforce_lease() => never,
            };
            self.shared.abandoned.cancel();
            is_taken
        };
        tokio::join!(work, contact).1
    }

    async fn stay_in_touch(&self, onit: &mut Connection) -> bool {
        loop {
            let is_taken = tokio::select! {
                is_taken = self.obey(&mut onit.receiver) => is_taken,
                never = self.shared.outbox.send_to(&onit.sender) => never,
            };
            if is_taken {
                return true;
            }
            // onit was there until now, so the whole lease is left.
            self.heard.send_replace(());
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

    /// Only now does SIGTERM end the job. While onit is there, that is its decision.
    async fn wait_for_onit(&self) -> Option<Connection> {
        let (listener, hello) = self.listener.zip(self.hello.as_ref())?;
        let lease = Some(self.lease.get()).filter(|it| !it.is_zero())?;
        let mut terminate = signal(SignalKind::terminate()).ok()?;
        let has_nothing_to_tell = async {
            let _ = self.has_ended.subscribe().wait_for(|it| *it).await;
            if self.shared.outbox.has_results() {
                sleep(lease.max(TIME_TO_COLLECT)).await;
            }
        };
        let socket = tokio::select! {
            socket = listener.accept_onit(&hello.marker) => socket?,
            _ = terminate.recv() => return None,
            () = has_nothing_to_tell => return None,
        };
        self.heard.send_replace(());
        let onit = Connection::new(socket);
        let hello = Hello {
            last_event: self.shared.outbox.last(),
            ..hello.clone()
        };
        onit.sender.send(FromHost::Hello(hello)).await;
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
