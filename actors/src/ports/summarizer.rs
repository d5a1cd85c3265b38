//! The limits on any summarizer.

use std::{panic::AssertUnwindSafe, sync::Arc, time::Duration};

use anyhow::anyhow;
use async_trait::async_trait;
use futures_util::FutureExt;
use tokio::{sync::Semaphore, time::timeout};

use super::Summarizer;
use crate::model::{Summary, SummaryRequest};

/// A summarizer with a cap on how many of its calls run at once, and on how long each takes.
pub struct LimitedSummarizer {
    pub inner: Arc<dyn Summarizer>,
    pub permits: Semaphore,
    /// It covers the wait for a permit too, since a late sentence is of no use.
    pub timeout: Duration,
}

#[async_trait]
impl Summarizer for LimitedSummarizer {
    async fn summarize(&self, request: &SummaryRequest) -> anyhow::Result<Summary> {
        let call = async {
            let _permit = self.permits.acquire().await;
            let summary = AssertUnwindSafe(self.inner.summarize(request)).catch_unwind();
            summary.await.map_err(|_| anyhow!("it panicked"))?
        };
        timeout(self.timeout, call)
            .await
            .map_err(|_| anyhow!("it timed out"))?
    }
}
