//! The one way from a command to the network: an HTTP proxy for the hosts in `sandbox.network`.

use std::{io, net::Ipv4Addr, sync::Arc};

use anyhow::{Context, ensure};
use hyper_util::client::proxy::matcher::Matcher;
use serde::{Deserialize, Serialize};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, copy_bidirectional},
    net::{TcpListener, TcpStream},
    task::JoinSet,
};
use tokio_util::task::AbortOnDropHandle;
use url::{Host, Position, Url};

const MAX_HEAD_BYTES: u64 = 64 << 10;
/// Each holds two of the host's files.
const MAX_CONNECTIONS: usize = 256;

/// Each is a name or an address, or `*.` and a domain for the names below that.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(try_from = "Vec<String>")]
pub struct Hosts(Vec<String>);

/// It serves until it is dropped.
pub struct Proxy {
    pub port: u16,
    _server: AbortOnDropHandle<()>,
}

struct Policy {
    allowed: Hosts,
    /// The operator's own proxy.
    upstream: Matcher,
    on_refusal: Box<dyn Fn(String) + Send + Sync>,
}

impl TryFrom<Vec<String>> for Hosts {
    type Error = String;

    fn try_from(patterns: Vec<String>) -> Result<Self, String> {
        let parse = |pattern: String| {
            let (wildcard, name) = pattern
                .strip_prefix("*.")
                .map_or(("", &*pattern), |rest| ("*.", rest));
            let host = Host::parse(name).ok().filter(|_| !name.contains('*'));
            host.map(|host| format!("{wildcard}{host}")).ok_or(format!(
                "{pattern:?} is not a host. Write it as \"pypi.org\" or \"*.example.com\", with no scheme, port or path"
            ))
        };
        patterns
            .into_iter()
            .map(parse)
            .collect::<Result<_, _>>()
            .map(Self)
    }
}

impl Hosts {
    pub fn patterns(&self) -> &[String] {
        &self.0
    }

    fn allow(&self, host: &str) -> bool {
        self.0.iter().any(|it| {
            it.strip_prefix('*')
                .map_or(host == it, |end| host.ends_with(end))
        })
    }
}

impl Proxy {
    pub async fn start(
        allowed: Hosts,
        on_refusal: impl Fn(String) + Send + Sync + 'static,
    ) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let policy = Arc::new(Policy {
            allowed,
            upstream: Matcher::from_env(),
            on_refusal: Box::new(on_refusal),
        });
        let port = listener.local_addr()?.port();
        let server = tokio::spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((client, _)) = listener.accept().await {
                connections.spawn(serve(client, policy.clone()));
                if connections.len() >= MAX_CONNECTIONS {
                    connections.join_next().await;
                }
            }
        });
        Ok(Self {
            port,
            _server: AbortOnDropHandle::new(server),
        })
    }
}

async fn serve(client: TcpStream, policy: Arc<Policy>) -> anyhow::Result<()> {
    let mut client = BufReader::new(client);
    let head = read_head(&mut client).await?;
    let (line, headers) = head.split_once("\r\n").context("no request")?;
    let [method, target, version] = line.split(' ').collect::<Vec<_>>()[..] else {
        anyhow::bail!("no request");
    };
    let is_tunnel = method == "CONNECT";
    let url = Url::parse(&if is_tunnel {
        format!("https://{target}")
    } else {
        target.into()
    })?;
    let (host, port) = url
        .host_str()
        .zip(url.port_or_known_default())
        .context("no host")?;
    if !policy.allowed.allow(host) {
        (policy.on_refusal)(host.into());
        return answer(
            &mut client,
            &format!("403 {host} is not in onit's sandbox.network"),
        )
        .await;
    }
    let upstream = policy
        .upstream
        .intercept(&url[..Position::BeforePath].parse()?);
    let (name, port_to_dial) = match &upstream {
        Some(proxy) => (
            proxy.uri().host().unwrap_or_default(),
            proxy.uri().port_u16().unwrap_or(80),
        ),
        None => (host, port),
    };
    let Ok(mut server) = TcpStream::connect((name.trim_matches(['[', ']']), port_to_dial)).await
    else {
        return answer(&mut client, "502 Bad Gateway").await;
    };
    let login = upstream
        .as_ref()
        .and_then(|it| it.basic_auth()?.to_str().ok());
    let login = login
        .map(|it| format!("Proxy-Authorization: {it}\r\n"))
        .unwrap_or_default();
    match (is_tunnel, &upstream) {
        (true, None) => client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?,
        (true, Some(_)) => {
            let request =
                format!("CONNECT {host}:{port} HTTP/1.1\r\nHost: {host}:{port}\r\n{login}\r\n");
            server.write_all(request.as_bytes()).await?;
            let mut server = BufReader::new(&mut server);
            let reply = read_head(&mut server).await?;
            client
                .write_all(&[reply.as_bytes(), server.buffer()].concat())
                .await?;
            // The operator's proxy must not be left open to further requests.
            ensure!(reply.split(' ').nth(1) == Some("200"));
        }
        (false, _) => {
            let from = if upstream.is_some() {
                Position::BeforeScheme
            } else {
                Position::BeforePath
            };
            let is_kept = |it: &&str| {
                !["proxy-", "connection:"]
                    .iter()
                    .any(|name| it.to_lowercase().starts_with(name))
            };
            let headers: String = headers.split_inclusive('\n').filter(is_kept).collect();
            // A further request on this connection could name another host.
            let request = format!(
                "{method} {} {version}\r\nConnection: close\r\n{login}{headers}",
                &url[from..Position::AfterQuery]
            );
            server.write_all(request.as_bytes()).await?;
        }
    }
    Ok(copy_bidirectional(&mut client, &mut server)
        .await
        .map(drop)?)
}

async fn read_head(peer: &mut (impl AsyncBufReadExt + Unpin)) -> anyhow::Result<String> {
    let (mut peer, mut head) = (peer.take(MAX_HEAD_BYTES), String::new());
    while !head.ends_with("\r\n\r\n") {
        ensure!(peer.read_line(&mut head).await? > 0, "the head has no end");
    }
    Ok(head)
}

async fn answer(client: &mut BufReader<TcpStream>, status: &str) -> anyhow::Result<()> {
    let length = status.len();
    let response = format!(
        "HTTP/1.1 {status}\r\nContent-Length: {length}\r\nConnection: close\r\n\r\n{status}"
    );
    Ok(client.write_all(response.as_bytes()).await?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_covers_whole_names() {
        let hosts =
            Hosts::try_from(vec!["PyPI.org".into(), "*.example.com".into()]).expect("hosts");

        assert!(hosts.allow("pypi.org") && hosts.allow("a.b.example.com"));
        for other in [
            "a.pypi.org",
            "pypi.org.test",
            "example.com",
            "anexample.com",
        ] {
            assert!(!hosts.allow(other), "{other}");
        }
        for bad in ["https://pypi.org", "pypi.org:443", "*", "a.*.org", ""] {
            assert!(Hosts::try_from(vec![bad.into()]).is_err(), "{bad}");
        }
    }
}
