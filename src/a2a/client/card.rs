//! Fetching an agent's card, which some show only to callers that they know.

use reqwest::{Client, StatusCode};
use serde_json::Value;

use super::{Address, CALL_TIMEOUT, Error, answer::read_json, with_token};

/// The token goes to the card's own URL alone: the client follows no redirect.
pub async fn fetch(http: &Client, address: &Address) -> Result<Value, Error> {
    let get = |token, header| {
        let request = http.get(address.card_url.clone()).timeout(CALL_TIMEOUT);
        with_token(request, token, header).send()
    };
    let token = address.token.as_ref();
    let at_once = token.filter(|_| address.is_card_private);
    let mut response = get(at_once, address.token_header).await?;
    // Only the card could say where the token belongs, so both usual places are tried.
    for header in [None, Some("X-API-Key")] {
        let is_denied = matches!(
            response.status(),
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN
        );
        if is_denied && token.is_some() && !address.is_card_private {
            response = get(token, header).await?;
        }
    }
    read_json(response).await.map_err(|error| match error {
        Error::Refused(cause) | Error::NotFound(cause) => Error::NoCard(cause),
        error => error,
    })
}
