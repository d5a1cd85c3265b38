//! What every outgoing HTTP call has in common.

use std::sync::LazyLock;

use onit_actors::{content::Document, journal::Journal};
use reqwest::{Body, RequestBuilder, header::CONTENT_LENGTH};
use rustls::crypto::CryptoProvider;
use url::{Host, Url};

pub const INSTALL_CERTIFICATES: &str =
    "install the ca-certificates package or set SSL_CERT_FILE, and start onit again";

/// Follows no redirect, since one could carry a credential to another origin.
pub fn builder() -> reqwest::ClientBuilder {
    if has_ca_certificates() {
        basic_builder()
    } else {
        // It then trusts no one, and plain HTTP still works.
        basic_builder().tls_certs_only([])
    }
}

/// reqwest refuses to build a client that would find none.
pub fn has_ca_certificates() -> bool {
    static FOUND: LazyLock<bool> = LazyLock::new(|| basic_builder().build().is_ok());
    *FOUND
}

#[allow(
    deprecated,
    reason = "ring lacks post-quantum key exchange, but builds far faster"
)]
pub fn cryptography() -> CryptoProvider {
    rustls::crypto::ring::default_provider()
}

/// For the libraries that take the process's default.
pub fn choose_cryptography() {
    // The only error is that an earlier call has installed it.
    let _ = cryptography().install_default();
}

fn basic_builder() -> reqwest::ClientBuilder {
    choose_cryptography();
    reqwest::Client::builder()
        .user_agent(concat!("onit/", env!("CARGO_PKG_VERSION")))
        .redirect(reqwest::redirect::Policy::none())
}

/// An error with its causes, and without its URL, which may hold a secret.
pub fn describe(error: reqwest::Error) -> String {
    let needed_tls = error.is_connect() && error.url().is_some_and(|url| url.scheme() == "https");
    let causes = format!("{:#}", anyhow::Error::from(error.without_url()));
    if needed_tls && !has_ca_certificates() {
        return format!("this machine has no CA certificates: {INSTALL_CERTIFICATES} ({causes})");
    }
    causes
}

pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}

/// A builder for calls to one server. A proxy named in the environment cannot reach loopback.
pub fn builder_for(server: &Url) -> reqwest::ClientBuilder {
    if is_loopback(server) {
        builder().no_proxy()
    } else {
        builder()
    }
}

/// Each segment is escaped, so a name cannot reach another route. Tabs and line breaks are dropped.
pub fn below(base: &Url, segments: &[&str]) -> Url {
    let mut url = base.clone();
    if let Ok(mut path) = url.path_segments_mut() {
        path.pop_if_empty().extend(segments);
    }
    url
}

/// Gives a request a body whose content is read from the journal as it is sent.
pub fn with_document(request: RequestBuilder, body: Document, journal: &Journal) -> RequestBuilder {
    match body.into_whole() {
        Ok(whole) => request.body(whole),
        // Many small servers cannot read a body that comes without its length.
        Err(body) => request
            .header(CONTENT_LENGTH, body.size())
            .body(Body::wrap_stream(journal.stream(body))),
    }
}
