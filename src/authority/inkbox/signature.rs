//! Inkbox's webhook signature, which senders to the embedded inbox may use too.

use actix_web::http::header::HeaderMap;
use hmac::{Hmac, KeyInit, Mac};
use jiff::Timestamp;
use sha2::Sha256;

use crate::base::Secret;

pub const HEADER: &str = "x-inkbox-signature";
const MAX_SKEW_SECONDS: u64 = 300;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum SignatureError {
    #[error("the webhook is not signed: it lacks {0}")]
    Unsigned(&'static str),
    #[error("the signature does not match")]
    Mismatch,
    #[error("the timestamp is more than {MAX_SKEW_SECONDS} seconds from onit's clock")]
    Untimely,
}

pub fn verify(
    key: &Secret,
    headers: &HeaderMap,
    body: &[u8],
    now: Timestamp,
) -> Result<(), SignatureError> {
    let header = |name| {
        headers
            .get(name)
            .and_then(|value| value.to_str().ok())
            .ok_or(SignatureError::Unsigned(name))
    };
    let signature = header(HEADER)?;
    let (request_id, sent_at) = (
        header("x-inkbox-request-id")?,
        header("x-inkbox-timestamp")?,
    );

    let key = key.expose().strip_prefix("whsec_").unwrap_or(key.expose());
    let offered = signature
        .strip_prefix("sha256=")
        .and_then(|digits| hex::decode(digits).ok());
    Hmac::<Sha256>::new_from_slice(key.as_bytes())
        .map_err(|_| SignatureError::Mismatch)?
        .chain_update(format!("{request_id}.{sent_at}."))
        .chain_update(body)
        .verify_slice(&offered.unwrap_or_default())
        .map_err(|_| SignatureError::Mismatch)?;

    let is_recent = |second: i64| second.abs_diff(now.as_second()) <= MAX_SKEW_SECONDS;
    sent_at
        .parse()
        .is_ok_and(is_recent)
        .then_some(())
        .ok_or(SignatureError::Untimely)
}

#[cfg(test)]
mod tests {
    use super::*;

    const SENT_AT: i64 = 1_767_225_600;

    /// Checks a signature that Inkbox's Python SDK accepts.
    fn check(body: &str, now: i64) -> Result<(), SignatureError> {
        let headers = [
            (
                HEADER,
                "sha256=f4354afe855ef91275e7534f23b29f2e69820eff11bc9b66908b389701f42aad",
            ),
            ("x-inkbox-request-id", "req-1"),
            ("x-inkbox-timestamp", "1767225600"),
        ];
        let headers = headers
            .into_iter()
            .map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()));
        let now = Timestamp::from_second(now).unwrap();
        verify(
            &"whsec_test-key".parse().unwrap(),
            &headers.collect(),
            body.as_bytes(),
            now,
        )
    }

    #[test]
    fn only_the_signed_body_passes_and_only_for_five_minutes() {
        let body = r#"{"id":"evt_1"}"#;
        assert_eq!(check(body, SENT_AT + 300), Ok(()));
        assert_eq!(check(body, SENT_AT + 301), Err(SignatureError::Untimely));
        assert_eq!(check(body, SENT_AT - 301), Err(SignatureError::Untimely));
        assert_eq!(
            check(r#"{"id":"evt_2"}"#, SENT_AT),
            Err(SignatureError::Mismatch)
        );
    }
}
