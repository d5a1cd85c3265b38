//! The end of a stream of any length, in bounded memory.

use tokio::io::{AsyncRead, AsyncReadExt};

/// Room for a stack trace, yet little enough to journal with every failure.
const KEPT_BYTES: usize = 8 * 1024;

#[derive(Default)]
pub struct Tail(Vec<u8>);

impl Tail {
    /// Reads until the stream ends or fails. What was read stays if the call is dropped.
    pub async fn follow(&mut self, mut stream: impl AsyncRead + Unpin) {
        let mut chunk = vec![0; KEPT_BYTES];
        while let Ok(count @ 1..) = stream.read(&mut chunk).await {
            self.0.extend_from_slice(&chunk[..count]);
            self.0.drain(..self.0.len().saturating_sub(KEPT_BYTES));
        }
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.0).trim().to_owned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn only_the_end_of_a_flood_is_kept() {
        let flood = "noise ".repeat(100_000) + "the cause";
        let mut tail = Tail::default();

        tail.follow(flood.as_bytes()).await;

        assert!(tail.text().ends_with("noise the cause"));
        assert!(tail.text().len() <= KEPT_BYTES);
    }
}
