//! How many posts may be in flight. Each caller has limits of its own, chosen so that a target that
//! hangs fills those that are its alone, and leaves room in those that it shares.

use std::{pin::pin, time::Duration};

use onit_actors::model::CallerId;
use tokio::time::timeout;
use url::{Origin, Url};

use super::limit::Limit;
use crate::authority::embedded::PushCursor;

const FOR_A_URL: usize = 32;
/// A post counts against its server only at first, since other URLs there may be well.
const FOR_A_SERVER: usize = 32;
const COUNTS_FOR_ITS_SERVER: Duration = Duration::from_secs(1);
/// More than one server can hold until its posts time out, whatever number of URLs it has.
const FOR_A_CALLER: usize = 768;
/// However many targets have failed, they leave room for those that have not.
const RETRIES_FOR_A_CALLER: usize = 256;

pub struct Slots {
    urls: Limit<(CallerId, Url)>,
    retries: Limit<CallerId>,
    servers: Limit<(CallerId, Origin)>,
    callers: Limit<CallerId>,
}

impl Default for Slots {
    fn default() -> Self {
        Self {
            urls: Limit::new(FOR_A_URL),
            retries: Limit::new(RETRIES_FOR_A_CALLER),
            servers: Limit::new(FOR_A_SERVER),
            callers: Limit::new(FOR_A_CALLER),
        }
    }
}

impl Slots {
    /// Runs `post` once there is a slot for it.
    pub async fn run<T>(
        &self,
        cursor: &PushCursor,
        is_retry: bool,
        post: impl Future<Output = T>,
    ) -> T {
        let caller = || cursor.caller.clone();
        // The narrowest comes first, so that a post that waits for its URL holds nothing shared.
        let _url = self.urls.acquire((caller(), cursor.url.clone())).await;
        let _retry = match is_retry {
            true => Some(self.retries.acquire(caller()).await),
            false => None,
        };
        let server = self.servers.acquire((caller(), cursor.url.origin())).await;
        let _caller = self.callers.acquire(caller()).await;

        let mut post = pin!(post);
        if let Ok(result) = timeout(COUNTS_FOR_ITS_SERVER, &mut post).await {
            return result;
        }
        drop(server);
        post.await
    }
}
