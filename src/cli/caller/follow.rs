//! Following a task: by its stream where there is one, and through a restart of the server.

use std::time::{Duration, Instant};

use a2a_types::{Message, SendMessageResponse, StreamResponse, Task};
use anyhow::bail;
use onit_actors::backoff::Backoff;
use tokio::time::sleep;

use super::ticker::Ticker;
use crate::a2a::client::{Client, Error, Events, reading::is_active};

/// Polls start quick for short tasks, and slow down for long ones.
const POLLS: Backoff = Backoff::new(Duration::from_millis(25), LONGEST_PAUSE);
const LONGEST_PAUSE: Duration = Duration::from_millis(500);
/// Long enough for a server to be upgraded or rebooted.
const RETRY_LIMIT: Duration = Duration::from_secs(600);

pub struct Follower<'a> {
    client: &'a Client,
    ticker: Ticker,
}

pub enum Sent {
    /// With its stream, if it has one that goes on.
    Task(String, Option<Events>),
    /// An agent may answer at once, and make no task.
    Answered(Message),
}

impl<'a> Follower<'a> {
    /// It reports what is said after this message.
    pub fn new(client: &'a Client, sent: &Message) -> Self {
        let ticker = Ticker::new(&sent.message_id);
        Self { client, ticker }
    }

    /// It reports what the task does not show yet.
    pub fn after(client: &'a Client, task: &Task) -> Self {
        let latest = task.history.iter().flatten().last();
        let ticker = Ticker::new(latest.map_or("", |message| &message.message_id));
        Self { client, ticker }
    }

    /// Returns as soon as the task exists.
    pub async fn post(&self, message: &Message) -> anyhow::Result<SendMessageResponse> {
        self.retry(async || self.client.send_message(message).await)
            .await
    }

    /// The same, with a stream if the agent has them.
    pub async fn send(&mut self, message: &Message) -> anyhow::Result<Sent> {
        if !self.client.can_stream() {
            return Ok(match self.post(message).await? {
                SendMessageResponse::Task(task) => Sent::Task(task.id, None),
                SendMessageResponse::Message(answer) => Sent::Answered(answer),
            });
        }
        let open = async || {
            let mut events = self.client.stream_message(message).await?;
            let first = events.next().await?;
            let first = first.ok_or_else(|| Error::unavailable("its stream was empty"))?;
            Ok((first, events))
        };
        let (first, events) = self.retry(open).await?;
        let id = match &first {
            StreamResponse::Message(answer) => return Ok(Sent::Answered(answer.clone())),
            StreamResponse::Task(task) => task.id.clone(),
            StreamResponse::StatusUpdate(update) => update.task_id.clone(),
            StreamResponse::ArtifactUpdate(update) => update.task_id.clone(),
        };
        Ok(Sent::Task(id, self.show(&first).then_some(events)))
    }

    /// The whole task, once it has ended or asks a question.
    pub async fn until_stopped(&mut self, id: &str) -> anyhow::Result<Task> {
        let mut polls = 0;
        loop {
            let task = self.retry(async || self.client.get_task(id).await).await?;
            self.ticker.catch_up(&task);
            if !is_active(&task.status) {
                return Ok(task);
            }
            // Whatever goes wrong with a stream, the next read shows how things stand.
            if self.client.can_stream()
                && let Ok(events) = self.client.subscribe(id).await
            {
                self.watch(events).await;
            }
            sleep(POLLS.wait(polls)).await;
            polls += 1;
        }
    }

    pub async fn watch(&mut self, mut events: Events) {
        while let Ok(Some(event)) = events.next().await
            && self.show(&event)
        {}
    }

    /// Says whether the task goes on.
    fn show(&mut self, event: &StreamResponse) -> bool {
        match event {
            StreamResponse::Task(task) => {
                self.ticker.catch_up(task);
                is_active(&task.status)
            }
            StreamResponse::StatusUpdate(update) => {
                self.ticker.update(&update.status);
                is_active(&update.status)
            }
            StreamResponse::Message(_) | StreamResponse::ArtifactUpdate(_) => true,
        }
    }

    /// Repeats a call while the server is away. Its tasks outlive a restart, so it is worth waiting.
    async fn retry<T>(&self, call: impl AsyncFn() -> Result<T, Error>) -> anyhow::Result<T> {
        let deadline = Instant::now() + RETRY_LIMIT;
        let mut has_warned = false;
        loop {
            match call().await {
                Err(Error::Unavailable {
                    cause, retry_after, ..
                }) if Instant::now() < deadline => {
                    if !std::mem::replace(&mut has_warned, true) {
                        self.ticker
                            .note(&format!("Waiting for the server: {cause}"));
                    }
                    let asked_for = retry_after.unwrap_or_default();
                    sleep(asked_for.clamp(LONGEST_PAUSE, RETRY_LIMIT)).await;
                }
                Err(error @ Error::Unauthorized) => {
                    bail!("{error}. Give one with --token or --config")
                }
                result => return Ok(result?),
            }
        }
    }
}
