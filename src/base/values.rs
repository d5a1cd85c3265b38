//! Kinds of value that check themselves as they are read, so that an error can name its line.

use std::{
    net::{SocketAddr, ToSocketAddrs},
    time::Duration,
};

use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Deserializer, Serialize, de::Error};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;
use url::Url;
use uuid::Uuid;

/// Ten years: longer than any real setting, and safe to add to any date.
const MAX_SECONDS: f64 = 315_360_000.0;

/// A length of time above zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Seconds(pub Duration);

impl Seconds {
    pub const fn new(seconds: u64) -> Self {
        Self(Duration::from_secs(seconds))
    }
}

impl<'de> Deserialize<'de> for Seconds {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match zero_or_more_seconds(deserializer)? {
            Duration::ZERO => Err(D::Error::custom("expected a number of seconds above 0")),
            duration => Ok(Self(duration)),
        }
    }
}

pub fn zero_or_more_seconds<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Duration, D::Error> {
    let seconds = f64::deserialize(deserializer).ok();
    let seconds = seconds.filter(|seconds| (0.0..=MAX_SECONDS).contains(seconds));
    let expected =
        || D::Error::custom("expected a number of seconds, unquoted, from 0 to ten years");
    seconds.map(Duration::from_secs_f64).ok_or_else(expected)
}

pub fn days<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
    let days = f64::deserialize(deserializer).ok();
    days.and_then(|days| Duration::try_from_secs_f64(days * 86_400.0).ok())
        .ok_or_else(|| D::Error::custom("expected a number of days, unquoted, from 0 up"))
}

/// Words for people to read, which must not be left blank.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct NonBlank(String);

impl NonBlank {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl TryFrom<String> for NonBlank {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        match text.trim() {
            "" => Err("expected some text"),
            text => Ok(Self(text.into())),
        }
    }
}

/// A key or token. Neither `Debug` nor an error shows it.
#[derive(Clone, Debug)]
pub struct Secret(SecretString);

impl Secret {
    /// 244 random bits.
    pub fn random() -> Self {
        let [first, second] = [(); 2].map(|()| Uuid::new_v4().simple());
        Self(format!("onit_{first}{second}").into())
    }

    pub fn expose(&self) -> &str {
        self.0.expose_secret()
    }

    pub fn hash(&self) -> TokenHash {
        TokenHash::of(self.expose())
    }
}

/// All that is needed to know a token again. The time that a comparison takes tells nothing.
#[derive(Clone, Copy, Default, serde::Serialize, serde::Deserialize)]
pub struct TokenHash(pub [u8; 32]);

impl TokenHash {
    pub fn of(token: &str) -> Self {
        Self(Sha256::digest(token).into())
    }
}

impl PartialEq for TokenHash {
    fn eq(&self, other: &Self) -> bool {
        self.0.ct_eq(&other.0).into()
    }
}

impl std::str::FromStr for Secret {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.trim();
        let fits_a_header = text.chars().all(|c| c.is_ascii_graphic() || c == ' ');
        if text.is_empty() || !fits_a_header {
            return Err("expected a key or token: one line of ASCII, not empty");
        }
        Ok(Self(text.into()))
    }
}

impl<'de> Deserialize<'de> for Secret {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer);
        let text = text.map_err(|_| D::Error::custom("expected a key or token in quotes"))?;
        text.parse().map_err(D::Error::custom)
    }
}

pub fn address<'de, D: Deserializer<'de>>(deserializer: D) -> Result<SocketAddr, D::Error> {
    let text = String::deserialize(deserializer).ok();
    let found = text.and_then(|text| text.to_socket_addrs().ok()?.min_by_key(SocketAddr::is_ipv6));
    found
        .ok_or_else(|| D::Error::custom("expected an address and port, such as \"127.0.0.1:8767\""))
}

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct WebUrl(pub Url);

impl TryFrom<String> for WebUrl {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let url = Url::parse(&text).ok();
        let url = url.filter(|url| matches!(url.scheme(), "http" | "https"));
        url.map(Self)
            .ok_or("expected a URL that begins with https:// or http://")
    }
}

pub fn web_url<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Url>, D::Error> {
    WebUrl::deserialize(deserializer).map(|WebUrl(url)| Some(url))
}
