//! A pod's way to onit: TLS to the one certificate that it was given.

use std::{cell::Cell, env, io, sync::Arc, time::Duration};

use anyhow::Context;
use base64::{Engine, engine::general_purpose::STANDARD};
use onit_actors::model::AttemptId;
use rustix::net::sockopt;
use rustls::{ClientConfig, RootCertStore, version::TLS13};
use serde::{Deserialize, Serialize};
use tokio::{
    net::TcpStream,
    time::{Instant, sleep_until, timeout},
};
use tokio_rustls::TlsConnector;

use super::SERVER_NAME;
use crate::{
    base::{Secret, http_client, variables::POD_VARIABLE},
    host::{connection::Connection, protocol::Hello},
    process::platform,
};

pub const RELEASE: &str = env!("CARGO_PKG_VERSION");
/// A connection that has carried nothing for this long, not even the kernel's probes, is broken.
pub const BREAK_AFTER: Duration = Duration::from_secs(10);
const PROBE_AFTER: Duration = Duration::from_secs(4);
const DIAL_EVERY: Duration = Duration::from_secs(1);
const TIME_TO_DIAL: Duration = Duration::from_secs(5);

/// All that a pod's spec says of its work.
#[derive(Serialize, Deserialize)]
pub struct Ticket {
    pub address: String,
    /// onit's, in base64.
    pub certificate: String,
    pub attempt: AttemptId,
    /// Good for that attempt alone.
    pub token: String,
    /// How long to dial for a job.
    pub dial_timeout: Duration,
}

/// A pod's first word on each connection. Every release must be able to read it.
#[derive(Serialize, Deserialize)]
pub struct Greeting {
    pub attempt: AttemptId,
    pub token: String,
    /// The host made it up. Once onit has seen it, the token is of no use to whoever reads the spec.
    pub key: String,
    pub release: String,
    /// `None` until it has a turn.
    pub hello: Option<Hello>,
}

pub struct Dialer {
    ticket: Ticket,
    key: Secret,
    tls: TlsConnector,
    next_dial: Cell<Instant>,
    gives_up_at: Instant,
}

impl Dialer {
    pub fn from_environment() -> anyhow::Result<Self> {
        let ticket =
            env::var(POD_VARIABLE).context("this command is for the pods that onit starts")?;
        let ticket: Ticket = serde_json::from_str(&ticket)
            .context("the gateway is another release of onit than this image has")?;
        let mut trusted = RootCertStore::empty();
        trusted.add(STANDARD.decode(&ticket.certificate)?.into())?;

        let tls = ClientConfig::builder_with_provider(http_client::cryptography().into())
            .with_protocol_versions(&[&TLS13])?
            .with_root_certificates(trusted)
            .with_no_client_auth();
        Ok(Self {
            key: Secret::random(),
            tls: Arc::new(tls).into(),
            next_dial: Instant::now().into(),
            gives_up_at: Instant::now() + ticket.dial_timeout,
            ticket,
        })
    }

    pub async fn dial_for_a_job(&self) -> anyhow::Result<Connection> {
        loop {
            let dialed = self.dial(|| None).await;
            if Instant::now() > self.gives_up_at {
                let cause = dialed
                    .err()
                    .unwrap_or_else(|| anyhow::anyhow!("it has no job for this pod"));
                return Err(cause.context(format!("cannot reach onit at {}", self.ticket.address)));
            }
            if dialed.is_ok() {
                return dialed;
            }
        }
    }

    pub async fn dial_again(&self, hello: impl Fn() -> Hello) -> Connection {
        loop {
            if let Ok(onit) = self.dial(|| Some(hello())).await {
                return onit;
            }
        }
    }

    async fn dial(&self, hello: impl Fn() -> Option<Hello>) -> anyhow::Result<Connection> {
        sleep_until(self.next_dial.get()).await;
        self.next_dial.set(Instant::now() + DIAL_EVERY);
        let connect = async {
            let socket = TcpStream::connect(&self.ticket.address).await?;
            notice_breaks(&socket)?;
            anyhow::Ok(self.tls.connect(SERVER_NAME.try_into()?, socket).await?)
        };
        let onit = Connection::over(
            timeout(TIME_TO_DIAL, connect)
                .await
                .context("it does not answer")??,
        );
        let greeting = Greeting {
            attempt: self.ticket.attempt.clone(),
            token: self.ticket.token.clone(),
            key: self.key.expose().into(),
            release: RELEASE.into(),
            hello: hello(),
        };
        onit.sender.send(greeting).await;
        Ok(onit)
    }
}

/// For both ends of the connection.
pub fn notice_breaks(socket: &TcpStream) -> io::Result<()> {
    socket.set_nodelay(true)?;
    sockopt::set_socket_keepalive(socket, true)?;
    sockopt::set_tcp_keepidle(socket, PROBE_AFTER)?;
    sockopt::set_tcp_keepintvl(socket, PROBE_AFTER / 2)?;
    platform::limit_stalls(socket, BREAK_AFTER)
}
