//! `POST /webhook`.

mod embedded;
mod envelope;

use actix_web::{HttpRequest, web};
use jiff::Timestamp;
use onit_actors::{
    content::Outline,
    journal::Journal,
    lifecycle::{Disposition, Hint, Reason, Request, Verdict},
    model::{AgentName, Caller},
    supervisor::{Gateway, Route},
};

use self::envelope::WebhookEvent;
use super::{Body, Problem, agents::TargetAgent, ensure_open};
use crate::{
    authority::inkbox::{SigningKey, signature},
    service::{Access, SIGNED_SENDER, caller_named},
};

const MAX_BODY_BYTES: usize = 4 << 20;

const NOT_DELEGATED: Verdict = Disposition::Ignored.because(Reason::NotDelegated);
const NOT_A2A: Verdict = Disposition::Ignored.because(Reason::NotA2a);

pub struct Webhooks {
    pub gateway: Gateway,
    pub journal: Journal,
    pub signing_key: SigningKey,
    /// The key is Inkbox's, and so good only for hints to the identity's agent.
    pub is_key_for_inkbox: bool,
}

pub async fn receive(
    webhooks: web::Data<Webhooks>,
    access: web::Data<Access>,
    target: TargetAgent,
    request: HttpRequest,
    payload: Body,
) -> Result<web::Json<Verdict>, Problem> {
    let judge = async {
        let body = payload.unverified().read(MAX_BODY_BYTES).await?;
        ensure_open(&webhooks.gateway)?;
        let sender = webhooks.identify(&request, body.bytes(), &access, target.intake.is_none())?;
        let sender = target.agent.admit(sender)?;
        let not_json = |error| Problem::Malformed(format!("the body is not JSON: {error}"));
        let (envelope, upload) = body.outline(Outline::MAX_VALUES).await.map_err(not_json)?;
        let event = envelope::parse(envelope, Timestamp::now()).map_err(Problem::Malformed)?;
        match &target.intake {
            Some(intake) => embedded::record(intake, sender, event, upload).await,
            None => {
                drop(upload);
                webhooks.pass_on(&target.agent.name, event).await
            }
        }
    };
    let verdict = judge.await;
    let word = match &verdict {
        Ok(verdict) => &verdict.disposition.to_string(),
        Err(problem @ (Problem::Unauthorized(_) | Problem::Forbidden(_))) => {
            log::debug!("refused a webhook: {problem}");
            "unauthorized"
        }
        Err(Problem::Unavailable(_) | Problem::Busy) => "unavailable",
        Err(Problem::OverBudget(_)) => "over_budget",
        Err(Problem::Conflict(_)) => "stale",
        Err(_) => "malformed",
    };
    webhooks
        .gateway
        .monitor
        .metrics
        .count_event("webhook", word);
    verdict.map(web::Json)
}

impl Webhooks {
    fn identify(
        &self,
        request: &HttpRequest,
        body: &[u8],
        access: &Access,
        is_at_inkbox: bool,
    ) -> Result<Caller, Problem> {
        let headers = request.headers();
        let is_signed = headers.contains_key(signature::HEADER) && !self.is_key_for_inkbox;
        match self.signing_key.get() {
            Some(key) if is_at_inkbox || is_signed => {
                signature::verify(key, headers, body, Timestamp::now())
                    .map(|()| caller_named(SIGNED_SENDER))
                    .map_err(|error| Problem::Unauthorized(error.to_string()))
            }
            None if is_at_inkbox => Err(Problem::Unauthorized(
                "no signing key is configured, so onit polls Inkbox instead".into(),
            )),
            Some(_) | None => access.identify(request),
        }
    }

    /// With Inkbox, an event only tells a task where to look.
    async fn pass_on(&self, agent: &AgentName, event: WebhookEvent) -> Result<Verdict, Problem> {
        let (task, request) = match event {
            WebhookEvent::Message {
                task,
                context,
                message,
                ..
            } => (task, Request::Hint(Hint::Message { context, message })),
            WebhookEvent::Canceled(task, cancellation) => (task, Request::Cancel(cancellation)),
            WebhookEvent::SentTaskStopped(peer_task) => {
                match self.journal.delegator_of(peer_task.clone()).await? {
                    Some(task) => (task, Request::PeerHint(peer_task)),
                    None => return Ok(NOT_DELEGATED),
                }
            }
            WebhookEvent::SentTaskProgressed => {
                return Ok(Disposition::Ignored.because(Reason::OnlyProgress));
            }
            WebhookEvent::Other => return Ok(NOT_A2A),
        };
        Ok(self
            .gateway
            .submit(Route::to(agent, &task), request)
            .await?)
    }
}
