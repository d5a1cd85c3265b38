//! `POST /webhook`.

mod envelope;

use actix_web::{HttpRequest, web};
use jiff::Timestamp;
use onit_actors::{
    lifecycle::{Hint, Ruling, Verdict},
    model::Caller,
    supervisor::{Gateway, Request},
};

use self::envelope::Event;
use super::{Access, Problem, access::caller_named, ensure_open, read_body};
use crate::{
    a2a,
    authority::{embedded::Desk, inkbox::signature},
    config::Secret,
};

/// The caller that the embedded inbox takes the holder of the signing key for.
const SIGNED_SENDER: &str = "webhook";

const MAX_BODY_BYTES: usize = 4 << 20;

pub struct Webhooks {
    pub gateway: Gateway,
    pub signing_key: Option<Secret>,
    /// `None` with Inkbox, where a webhook is a hint and nothing more.
    pub desk: Option<Desk>,
}

pub async fn receive(
    webhooks: web::Data<Webhooks>,
    access: web::Data<Access>,
    request: HttpRequest,
    payload: web::Payload,
) -> Result<web::Json<Verdict>, Problem> {
    let body = read_body(payload, MAX_BODY_BYTES).await?;
    ensure_open(&webhooks.gateway)?;
    let sender = webhooks
        .identify(&request, &body, &access)
        .inspect_err(|problem| {
            log::debug!("refused a webhook: {problem}");
        })?;
    let event = envelope::parse(&body, Timestamp::now()).map_err(Problem::Malformed)?;
    webhooks.deliver(sender, event).await.map(web::Json)
}

impl Webhooks {
    fn identify(
        &self,
        request: &HttpRequest,
        body: &[u8],
        access: &Access,
    ) -> Result<Caller, Problem> {
        let headers = request.headers();
        match &self.signing_key {
            Some(key) if self.desk.is_none() || headers.contains_key(signature::HEADER) => {
                signature::verify(key, headers, body, Timestamp::now())
                    .map(|()| caller_named(SIGNED_SENDER))
                    .map_err(|forgery| Problem::Unauthorized(forgery.to_string()))
            }
            None if self.desk.is_none() => Err(Problem::Unauthorized(
                "no signing key is configured, so onit polls Inkbox instead".into(),
            )),
            Some(_) | None => access.identify(headers),
        }
    }

    async fn deliver(&self, sender: Caller, event: Event) -> Result<Verdict, Problem> {
        let verdict =
            match (event, &self.desk) {
                (
                    Event::Message {
                        task,
                        context,
                        message,
                        ..
                    },
                    None,
                ) => {
                    self.gateway
                        .submit(&task, Request::Hint(Hint::Message { context, message }))
                        .await
                }
                (
                    Event::Message {
                        task,
                        context,
                        message,
                        parts,
                    },
                    Some(desk),
                ) => {
                    let message = message
                        .ok_or_else(|| Problem::Malformed("data.message_id is missing".into()))?;
                    let parts = a2a::parse_parts(parts).map_err(Problem::Malformed)?;
                    desk.post_message(sender, task, context, message, parts)
                        .await
                }
                (Event::Canceled(task, cancellation), None) => {
                    self.gateway
                        .submit(&task, Request::Cancel(cancellation))
                        .await
                }
                (Event::Canceled(task, cancellation), Some(desk)) => {
                    desk.post_cancellation(sender, task, cancellation).await
                }
                (Event::SentTaskUpdated, _) => {
                    Ok(Ruling::Ignored.because("no one here delegated that task"))
                }
                (Event::Other, _) => Ok(Ruling::Ignored
                    .because("onit takes only a2a.task.created, .message and .canceled")),
            };
        Ok(verdict?)
    }
}
