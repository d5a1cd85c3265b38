//! A webhook to the embedded inbox, where an event is the request itself and not a hint.

use onit_actors::{
    lifecycle::{Disposition, Reason, Verdict},
    model::Caller,
};

use super::{NOT_A2A, NOT_DELEGATED, envelope::WebhookEvent};
use crate::{
    a2a,
    authority::embedded::{Intake, Refusal, StoredMessage},
    base::received::Upload,
    http::Problem,
};

pub async fn record(
    intake: &Intake,
    sender: Caller,
    event: WebhookEvent,
    upload: Upload,
) -> Result<Verdict, Problem> {
    match event {
        WebhookEvent::Message {
            task,
            context,
            message,
            parts,
            metadata,
        } => {
            a2a::ids::check_for_url(task.as_str(), "data.task_id").map_err(Problem::Malformed)?;
            let missing = || Problem::Malformed("data.message_id is missing".into());
            let message = message.ok_or_else(missing)?;
            let parts = a2a::parse_parts(parts).map_err(Problem::Malformed)?;
            let message = StoredMessage {
                metadata,
                ..StoredMessage::new(message, parts)
            };
            let posted = intake.post_message(sender, task.clone(), context, (message, upload));
            posted.await.or_else(|refusal| {
                let verdict = verdict_on(refusal)?;
                // The status is 200, and a sender may look no further.
                log::warn!("task {task:?}: a message was not taken: {}", verdict.reason);
                Ok(verdict)
            })
        }
        WebhookEvent::Canceled(task, cancellation) => {
            let canceled = intake.post_cancellation(sender, task, cancellation);
            canceled.await.or_else(verdict_on)
        }
        WebhookEvent::SentTaskStopped(_) | WebhookEvent::SentTaskProgressed => Ok(NOT_DELEGATED),
        WebhookEvent::Other => Ok(NOT_A2A),
    }
}

fn verdict_on(refusal: Refusal) -> Result<Verdict, Problem> {
    match refusal {
        Refusal::Missing => Ok(Disposition::Stale.because(Reason::NoSuchTask)),
        Refusal::OtherContext => Ok(Disposition::Stale.because(Reason::OtherContext)),
        Refusal::Late => Ok(Disposition::Stale.because(Reason::NotLatest)),
        Refusal::Ended => Ok(Disposition::Stopped.because(Reason::Ended)),
        Refusal::Taken
        | Refusal::TooManyPushes
        | Refusal::OverBudget(_)
        | Refusal::Unavailable(_) => Err(refusal.into()),
    }
}
