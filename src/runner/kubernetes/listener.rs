//! Where pods dial in. A connection goes to whoever waits for its attempt.

use std::{collections::HashMap, sync::Arc, time::Duration};

use onit_actors::{journal::Journal, model::AttemptId};
use parking_lot::{Mutex, MutexGuard};
use tokio::{
    net::{TcpListener, TcpStream},
    sync::{Semaphore, mpsc},
    time::{sleep, timeout},
};
use tokio_rustls::TlsAcceptor;

use super::identity::Identity;
use crate::{
    base::TokenHash,
    host::{
        connection::Connection,
        pod::{Greeting, notice_breaks},
        protocol::{Hello, ToHost},
    },
};

const TIME_TO_GREET: Duration = Duration::from_secs(5);
/// Connections whose token has not been seen yet.
const MAX_STRANGERS: usize = 1024;
const MAX_GREETING_BYTES: usize = 16 << 10;
/// The longest answer, if each of its bytes must be escaped.
const MAX_FRAME_BYTES: usize = 64 << 20;
/// For a shortage of files to pass.
const ACCEPT_RETRY: Duration = Duration::from_millis(100);

pub struct Listener {
    pub identity: Identity,
    tls: TlsAcceptor,
    /// `None` for a command that runs no turn.
    journal: Option<Journal>,
    expected: Mutex<HashMap<AttemptId, mpsc::Sender<Box<Call>>>>,
}

pub struct Call {
    pub connection: Connection,
    pub greeting: Greeting,
}

/// The calls of one pod. For as long as this lasts, the pod is wanted.
pub struct Calls {
    listener: Arc<Listener>,
    attempt: AttemptId,
    calls: mpsc::Receiver<Box<Call>>,
}

impl Listener {
    pub fn new(identity: Identity, journal: Option<Journal>) -> anyhow::Result<Self> {
        Ok(Self {
            tls: identity.acceptor()?,
            identity,
            journal,
            expected: Mutex::default(),
        })
    }

    pub fn expect(self: &Arc<Self>, attempt: &AttemptId) -> Calls {
        let (sender, calls) = mpsc::channel(1);
        self.expected().insert(attempt.clone(), sender);
        Calls {
            listener: self.clone(),
            attempt: attempt.clone(),
            calls,
        }
    }

    pub fn expects(&self, attempt: &AttemptId) -> bool {
        self.expected().contains_key(attempt)
    }

    pub async fn serve(self: Arc<Self>, socket: TcpListener) {
        let strangers = Arc::new(Semaphore::new(MAX_STRANGERS));
        while let Ok(permit) = strangers.clone().acquire_owned().await {
            let Ok((socket, _)) = socket.accept().await else {
                sleep(ACCEPT_RETRY).await;
                continue;
            };
            let this = self.clone();
            tokio::spawn(async move {
                let call = timeout(TIME_TO_GREET, this.greet(socket)).await;
                drop(permit);
                if let Ok(Some(call)) = call {
                    this.route(call).await;
                }
            });
        }
    }

    /// `None` unless it has a token of this onit's.
    async fn greet(&self, socket: TcpStream) -> Option<Box<Call>> {
        notice_breaks(&socket).ok()?;
        let mut connection = Connection::over(self.tls.accept(socket).await.ok()?);
        connection.receiver.limit_frames(MAX_GREETING_BYTES);
        let (greeting, _): (Greeting, _) = connection.receiver.next().await?;
        connection.receiver.limit_frames(MAX_FRAME_BYTES);
        let token = self.identity.token_for(&greeting.attempt).ok()?;
        (TokenHash::of(&token) == TokenHash::of(&greeting.token)).then(|| {
            Call {
                connection,
                greeting,
            }
            .into()
        })
    }

    /// A pod that is hung up on dials again.
    async fn route(&self, call: Box<Call>) {
        let waiting = self.expected().get(&call.greeting.attempt).cloned();
        if let Some(waiting) = waiting {
            let _ = waiting.try_send(call);
        } else if let Some(hello) = &call.greeting.hello
            && self.is_over(hello).await
        {
            call.connection
                .sender
                .send(ToHost::Lease(Duration::ZERO))
                .await;
            let _ = timeout(TIME_TO_GREET, call.connection.close().await.closed()).await;
        }
    }

    /// Otherwise its task may be about to attach to it.
    async fn is_over(&self, hello: &Hello) -> bool {
        let Some(journal) = &self.journal else {
            return true;
        };
        let is_open = journal
            .is_open_attempt(hello.task.clone(), hello.attempt.clone())
            .await;
        is_open.is_ok_and(|it| !it)
    }

    fn expected(&self) -> MutexGuard<'_, HashMap<AttemptId, mpsc::Sender<Box<Call>>>> {
        self.expected.lock()
    }
}

impl Calls {
    /// Cancel safe.
    pub async fn next(&mut self) -> Box<Call> {
        match self.calls.recv().await {
            Some(call) => call,
            None => std::future::pending().await,
        }
    }
}

impl Drop for Calls {
    fn drop(&mut self) {
        self.calls.close();
        // A task's rebuilt actor may be expecting it by now.
        let mut expected = self.listener.expected();
        if expected
            .get(&self.attempt)
            .is_some_and(mpsc::Sender::is_closed)
        {
            expected.remove(&self.attempt);
        }
    }
}
