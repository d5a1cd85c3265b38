//! Changes that must not be left half made.

use onit_actors::lifecycle::Unavailable;

/// Runs `work` to its end even if the client hangs up, which drops the request's own future.
pub async fn uninterrupted<T, E>(
    work: impl Future<Output = Result<T, E>> + Send + 'static,
) -> Result<T, E>
where
    T: Send + 'static,
    E: From<Unavailable> + Send + 'static,
{
    tokio::spawn(work)
        .await
        .unwrap_or_else(|_| Err(Unavailable::Panicked.into()))
}
