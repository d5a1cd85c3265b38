//! What cannot work on a machine that has no CA certificates, such as a slim container.

use url::Url;

use crate::{
    authority::AuthorityKind,
    base::{Finding, http_client},
    config::Config,
};

pub fn check(config: &Config) -> Finding {
    if http_client::has_ca_certificates() {
        return Finding::Good("this machine has CA certificates".into());
    }
    let needs_tls = |url: &Url| url.scheme() == "https";
    let authority = &config.authority;
    let stops_inkbox = authority.kind == AuthorityKind::Inkbox
        && authority.base_url.as_ref().is_none_or(needs_tls);
    let mut stopped = Vec::from_iter(stops_inkbox.then(|| "Inkbox".to_owned()));
    for (name, peer) in &config.peers {
        stopped.extend(needs_tls(&peer.address().card_url).then(|| format!("peers.{name}")));
    }
    stopped.push("a push target or summary.base_url that uses https".into());
    let what = format!(
        "this machine has no CA certificates, so onit cannot reach {}",
        stopped.join(", or ")
    );
    if stops_inkbox {
        Finding::problem(what, http_client::INSTALL_CERTIFICATES)
    } else {
        Finding::warning(what, http_client::INSTALL_CERTIFICATES)
    }
}
