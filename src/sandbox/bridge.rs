//! Bringing a few of the machine's ports into a sandbox that has a loopback of its own.
//!
//! ```text
//! a program ─> its port ─> onit, as the bridge ─> a socket in a shared folder ─> the host ─> the machine's port
//! ```

use std::{
    env, fs::File, io, net::Ipv4Addr, os::unix::process::ExitStatusExt, path::Path,
    process::ExitCode,
};

use anyhow::Context;
use tokio::{
    io::copy_bidirectional,
    net::{TcpListener, TcpStream, UnixListener, UnixStream},
    process::Command,
};
use tokio_util::task::AbortOnDropHandle;

use super::instance::{BINARY, OWN_FOLDER};
use crate::process::platform;

const ARGUMENT: &str = "sandbox-bridge";
/// As a shell has it.
const CANNOT_RUN: u8 = 127;

/// Does a bridge's whole work if this process was started as one.
pub fn run_if_asked() -> Option<ExitCode> {
    env::args_os().nth(1).filter(|it| it == ARGUMENT)?;
    let status = actix::System::new().block_on(run());
    Some(
        status
            .inspect_err(|error| eprintln!("onit: {error:#}"))
            .unwrap_or(CANNOT_RUN)
            .into(),
    )
}

/// The words that go before a program's own.
pub(super) fn command(ports: &[u16]) -> Vec<String> {
    let ports: Vec<_> = ports.iter().map(u16::to_string).collect();
    vec![BINARY.into(), ARGUMENT.into(), ports.join(",")]
}

pub(super) fn proxy_variables(port: u16) -> impl Iterator<Item = (&'static str, String)> {
    let proxies = [
        "HTTP_PROXY",
        "http_proxy",
        "HTTPS_PROXY",
        "https_proxy",
        "ALL_PROXY",
        "all_proxy",
    ];
    let proxies = proxies.map(|name| (name, format!("http://127.0.0.1:{port}")));
    proxies
        .into_iter()
        .chain(["NO_PROXY", "no_proxy"].map(|name| (name, "127.0.0.1,localhost,::1".into())))
}

/// The host's half, with its socket in `folder`.
pub(super) fn forward(folder: &Path, port: u16) -> io::Result<AbortOnDropHandle<()>> {
    let open = File::open(folder)?;
    let listener = UnixListener::bind(platform::short_path(&open, folder).join(port.to_string()))?;
    Ok(AbortOnDropHandle::new(tokio::spawn(async move {
        while let Ok((mut inside, _)) = listener.accept().await {
            tokio::spawn(async move {
                copy_bidirectional(
                    &mut inside,
                    &mut TcpStream::connect((Ipv4Addr::LOCALHOST, port)).await?,
                )
                .await
            });
        }
    })))
}

async fn run() -> anyhow::Result<u8> {
    let mut words = env::args_os().skip(2);
    let (ports, program) = words
        .next()
        .zip(words.next())
        .context("no program is named")?;
    for port in ports.to_string_lossy().split(',') {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port.parse()?)).await?;
        let socket = Path::new(OWN_FOLDER).join(port);
        tokio::spawn(async move {
            while let Ok((mut client, _)) = listener.accept().await {
                let outside = UnixStream::connect(socket.clone());
                tokio::spawn(
                    async move { copy_bidirectional(&mut client, &mut outside.await?).await },
                );
            }
        });
    }
    let status = Command::new(&program).args(words).status().await;
    let status = status.with_context(|| format!("cannot run {}", program.display()))?;
    Ok(status
        .code()
        .unwrap_or(128 + status.signal().unwrap_or_default()) as u8)
}
