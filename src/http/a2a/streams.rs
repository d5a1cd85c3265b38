//! A task as a stream: a snapshot, and then each change.

use futures_util::{StreamExt, stream};
use onit_actors::model::TaskState;
use tokio_util::sync::CancellationToken;

use super::{
    answer::{Answer, Streamed},
    object, render,
};
use crate::authority::embedded::{Feed, InboxTask};

/// The state that closes a stream.
#[derive(Clone, Copy)]
pub enum Until {
    /// The task has ended or waits for its caller, which is when a sender has its answer.
    Stopped,
    Ended,
}

impl Until {
    fn is_reached(self, state: TaskState) -> bool {
        match self {
            Self::Stopped => !state.is_active(),
            Self::Ended => state.is_terminal(),
        }
    }
}

pub fn open(
    (task, feed): (InboxTask, Feed),
    history_length: Option<usize>,
    until: Until,
    closing: CancellationToken,
) -> Answer {
    let is_last = until.is_reached(task.header.state);
    let event = object([("task", render::task(&task, history_length))]);
    let snapshot = stream::iter([Ok(Streamed { event, is_last })]);

    let changes = stream::unfold((!is_last).then_some(feed), move |feed| {
        let closing = closing.clone();
        async move {
            let mut feed = feed?;
            let change = match feed.next(&closing).await {
                Ok(change) => change?,
                Err(refusal) => return Some((vec![Err(refusal.into())], None)),
            };
            let is_last = until.is_reached(change.state);
            let events = render::updates(&feed.header, &change).map(|event| {
                let is_last = is_last && event.get("statusUpdate").is_some();
                Ok(Streamed { event, is_last })
            });
            Some((events.collect(), (!is_last).then_some(feed)))
        }
    });
    Answer::Stream(snapshot.chain(changes.flat_map(stream::iter)).boxed_local())
}
