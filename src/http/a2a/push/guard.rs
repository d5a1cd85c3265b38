//! Keeps callers from using onit to reach what they cannot reach themselves.

use std::{
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr},
    sync::Arc,
    time::Duration,
};

use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use tokio::time::timeout;
use url::{Host, Url};

use super::{Config, lookup::Lookups};

/// A caller waits for this look-up, which only gives an early error: each delivery checks again.
const TIME_TO_RESOLVE: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub struct Guard {
    config: Arc<Config>,
    lookups: Arc<Lookups>,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "the push URL leads to a private or loopback address, which push.allow_hosts does not allow"
)]
pub struct Private;

impl Guard {
    pub fn new(config: &Config) -> Self {
        Self {
            config: Arc::new(config.clone()),
            lookups: Arc::default(),
        }
    }

    /// Judges a URL as it is given. A name that does not resolve now may do so later.
    pub async fn check(&self, url: &Url) -> Result<(), Private> {
        let Some(Host::Domain(name)) = url.host() else {
            return self.check_address_in(url);
        };
        match timeout(TIME_TO_RESOLVE, self.lookups.addresses_of(name)).await {
            Ok(Ok(found)) => self.keep_allowed(name, found).map(drop),
            _ => Ok(()),
        }
    }

    /// A URL that holds an address is never shown to the resolver.
    pub fn check_address_in(&self, url: &Url) -> Result<(), Private> {
        let address: IpAddr = match url.host() {
            Some(Host::Ipv4(address)) => address.into(),
            Some(Host::Ipv6(address)) => address.into(),
            _ => return Ok(()),
        };
        let found = [SocketAddr::new(address, 0)];
        self.keep_allowed(&address.to_string(), found).map(drop)
    }

    fn keep_allowed(
        &self,
        host: &str,
        found: impl IntoIterator<Item = SocketAddr>,
    ) -> Result<Vec<SocketAddr>, Private> {
        let is_named = |named: &String| named.trim_matches(['[', ']']).eq_ignore_ascii_case(host);
        let is_trusted = self.config.allow_private || self.config.allow_hosts.iter().any(is_named);
        let allowed = found
            .into_iter()
            .filter(|it| is_trusted || is_public(it.ip()));
        Some(allowed.collect::<Vec<_>>())
            .filter(|it| !it.is_empty())
            .ok_or(Private)
    }
}

/// The addresses that are judged are the ones that are dialled, so a name cannot change in between.
impl Resolve for Guard {
    fn resolve(&self, name: Name) -> Resolving {
        let guard = self.clone();
        Box::pin(async move {
            let found = guard.lookups.addresses_of(name.as_str()).await?;
            let allowed = guard.keep_allowed(name.as_str(), found)?;
            Ok(Box::new(allowed.into_iter()) as Addrs)
        })
    }
}

fn is_public(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(address) => is_public_v4(address),
        IpAddr::V6(address) => is_public_v6(address),
    }
}

fn is_public_v4(address: Ipv4Addr) -> bool {
    // This network, carrier-grade NAT, protocol assignments, benchmarking, multicast and above.
    let is_special = matches!(
        address.octets(),
        [0, ..] | [100, 64..=127, ..] | [192, 0, 0, _] | [198, 18..=19, ..] | [224..=255, ..]
    );
    !(is_special || address.is_private() || address.is_loopback() || address.is_link_local())
}

fn is_public_v6(address: Ipv6Addr) -> bool {
    let embedded = |high: u16, low: u16| Ipv4Addr::from(u32::from(high) << 16 | u32::from(low));
    match address.segments() {
        // NAT64 and 6to4 lead to the IPv4 address that they hold, and Teredo to a hidden one.
        [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => {
            is_public_v4(embedded(high, low))
        }
        [0x2001, 0, ..] => false,
        [first, ..] => (0x2000..0x4000).contains(&first),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// It only judges the text, and makes no connection.
    fn judge(config: &str, host: &str) -> Result<(), Private> {
        let guard = Guard::new(&toml::from_str(config).expect("a config"));
        guard.check_address_in(&format!("http://{host}/").parse().expect("a URL"))
    }

    #[test]
    fn every_spelling_of_an_inner_address_is_refused() {
        let hosts = "127.0.0.1 2130706433 0x7f.1 0.0.0.0 10.1.2.3 172.16.0.1 192.168.1.1 169.254.1.1 \
                     100.64.0.1 255.255.255.255 [::1] [::] [::ffff:10.0.0.1] [fd00::1] [fe80::1] \
                     [64:ff9b::a00:1] [2002:7f00:1::]";
        for host in hosts.split_whitespace() {
            assert_eq!(judge("", host), Err(Private), "{host}");
            assert_eq!(judge("allow_private = true", host), Ok(()), "{host}");
        }
    }

    #[test]
    fn outer_addresses_and_named_hosts_pass() {
        let config = "allow_hosts = ['10.0.0.5', '[::1]']";
        for host in ["203.0.113.7", "[2001:db8::1]", "10.0.0.5", "[::1]"] {
            assert_eq!(judge(config, host), Ok(()), "{host}");
        }
        assert_eq!(judge(config, "10.0.0.6"), Err(Private));
    }
}
