//! The operator's routes.

mod task;

use actix_web::{HttpResponse, web};
use onit_actors::{
    journal::Journal,
    lifecycle::{Ruling, Verdict},
    model::TaskId,
    supervisor::{Gateway, Request},
};
use serde_json::json;

use self::task::TaskReport;
use super::{Authenticated, Problem};
use crate::authority::embedded::Desk;

const NO_SUCH_TASK: Problem = Problem::NotFound("there is no such task");

pub struct Admin {
    pub gateway: Gateway,
    pub journal: Journal,
    /// `None` with Inkbox.
    pub desk: Option<Desk>,
}

pub fn configure(routes: &mut web::ServiceConfig) {
    routes
        .service(web::resource("/admin/actors").get(actors))
        .service(web::resource("/admin/tasks/{id}").get(task))
        .service(web::resource("/admin/tasks/{id}/cancel").post(cancel));
}

async fn actors(_: Authenticated, admin: web::Data<Admin>) -> HttpResponse {
    HttpResponse::Ok().json(json!({
        "supervisor": admin.gateway.status(),
        "journal": admin.journal.status(),
        "tasks": admin.gateway.tasks(),
    }))
}

async fn task(
    _: Authenticated,
    admin: web::Data<Admin>,
    id: web::Path<TaskId>,
) -> Result<web::Json<TaskReport>, Problem> {
    let stored = admin
        .journal
        .inspect_task(id.clone())
        .await?
        .ok_or(NO_SUCH_TASK)?;
    let actor = admin.gateway.task(&id);
    Ok(web::Json(TaskReport::new(id.into_inner(), stored, actor)))
}

async fn cancel(
    _: Authenticated,
    admin: web::Data<Admin>,
    id: web::Path<TaskId>,
) -> Result<web::Json<Verdict>, Problem> {
    let id = id.into_inner();
    let verdict = match &admin.desk {
        Some(desk) => desk.cancel_as_operator(id).await?,
        None if admin.journal.load_record(id.clone()).await?.is_blank() => {
            return Err(NO_SUCH_TASK);
        }
        None => admin.gateway.submit(&id, Request::OperatorCancel).await?,
    };
    match verdict.result {
        Ruling::Stale => Err(NO_SUCH_TASK),
        Ruling::Stopped => Err(Problem::Conflict(verdict.reason)),
        _ => Ok(web::Json(verdict)),
    }
}
