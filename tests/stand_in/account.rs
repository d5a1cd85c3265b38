//! The identity's set-up: its key, receiver, signing key and webhook subscriptions.

use actix_web::web::{self, Json, Path, ServiceConfig};
use actix_web::{HttpRequest, HttpResponse, Route};
use serde_json::{Value, json};

use super::api::{error, serve};
use super::faults::Call;
use super::store::new_id;
use super::{IDENTITY, SIGNING_KEY};

const IDENTITY_ID: &str = "c4e9b6f3-82a1-4d6c-b0e7-5a3d9f1c7e02";

#[derive(Default)]
pub struct Account {
    pub receiver_is_off: bool,
    pub lacks_signing_key: bool,
    pub subscriptions: Vec<Value>,
}

pub fn routes(app: &mut ServiceConfig) {
    let identity = format!("/api/v1/identities/{IDENTITY}");
    let scope = format!("agent_identity:{IDENTITY_ID}");
    let who = json!({ "auth_subtype": "api_key.agent_scoped.claimed", "scope": scope });
    let catalog = json!({ "supports_identity_subscriptions": true });
    app.route("/api/whoami", showing(move |_| who.clone()))
        .route(&identity, showing(|_| json!({ "id": IDENTITY_ID })))
        .route(
            &format!("{identity}/signing-key"),
            showing(|it| json!({ "configured": !it.lacks_signing_key })),
        )
        .route(
            "/api/v1/webhooks/catalog",
            showing(move |_| catalog.clone()),
        )
        .service(
            web::resource("/api/v1/webhooks/subscriptions")
                .get(list)
                .post(create),
        )
        .route(
            "/api/v1/webhooks/subscriptions/{id}",
            web::patch().to(change),
        );
}

pub async fn settings(request: HttpRequest) -> HttpResponse {
    answer(&request, |it| {
        Some(json!({ "enabled": !it.receiver_is_off }))
    })
    .await
}

fn showing(show: impl Fn(&Account) -> Value + Clone + 'static) -> Route {
    // Any method, so that a POST which would replace the signing key is seen in the calls.
    web::to(move |request: HttpRequest| {
        let show = show.clone();
        async move { answer(&request, |account| Some(show(account))).await }
    })
}

async fn list(request: HttpRequest) -> HttpResponse {
    answer(&request, |account| {
        let rows = account.subscriptions.iter();
        let shown: Vec<_> = rows.filter(|row| is_in_scope(&request, row)).collect();
        Some(json!({ "subscriptions": shown }))
    })
    .await
}

async fn create(request: HttpRequest, Json(mut row): Json<Value>) -> HttpResponse {
    answer(&request, |account| {
        row["id"] = new_id().into();
        account.subscriptions.push(row.clone());
        if std::mem::take(&mut account.lacks_signing_key) {
            row["signing_key"] = SIGNING_KEY.into();
        }
        Some(row)
    })
    .await
}

async fn change(request: HttpRequest, id: Path<String>, Json(new): Json<Value>) -> HttpResponse {
    answer(&request, |account| {
        let mut rows = account.subscriptions.iter_mut();
        let row = rows.find(|row| row["id"] == *id && is_in_scope(&request, row))?;
        row["url"] = new["url"].clone();
        row["event_types"] = new["event_types"].clone();
        Some(row.clone())
    })
    .await
}

/// A row that mixes families of events is hidden from a client that does not ask for those.
fn is_in_scope(request: &HttpRequest, row: &Value) -> bool {
    let events = row["event_types"].to_string();
    let is_mixed = events.contains("a2a.") && events.contains("message.received");
    !is_mixed || request.query_string().contains("scope=identity")
}

async fn answer(
    request: &HttpRequest,
    work: impl FnOnce(&mut Account) -> Option<Value>,
) -> HttpResponse {
    let call = Call::Account(format!("{} {}", request.method(), request.path()));
    serve(request, call, |state| match work(&mut state.account) {
        Some(body) => HttpResponse::Ok().json(body),
        None => error(404, "no such subscription"),
    })
    .await
}
