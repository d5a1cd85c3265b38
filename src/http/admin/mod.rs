//! The operator's routes.

mod controls;
mod dashboard;
mod people;
pub(super) mod tasks;
pub(super) mod usage;

use actix_web::{
    HttpRequest,
    web::{self, Query},
};
use serde::de::DeserializeOwned;

use super::{Body, Problem, access::DECIDING};
use crate::service::people::Change;

const MAX_BODY_BYTES: usize = 4 << 20;

pub fn configure(routes: &mut web::ServiceConfig) {
    let admin = |path| web::resource(format!("/admin/{path}"));
    routes
        .configure(dashboard::configure)
        .service(web::resource("/metrics").get(controls::metrics))
        .service(admin("actors").get(controls::actors))
        .service(admin("overview").get(controls::overview))
        .service(admin("actions").get(controls::actions))
        .service(admin("usage").get(usage::show))
        .service(admin("pause").post(controls::set_paused::<true>))
        .service(admin("resume").post(controls::set_paused::<false>))
        .service(admin("reload").post(controls::reload))
        .service(admin("gc").post(controls::gc))
        .service(admin("agents/{name}/check").post(controls::check))
        .service(
            admin("callers")
                .get(people::callers)
                .post(people::add_caller),
        )
        .service(admin("callers/{name}").route(people::route(web::delete(), Change::RemoveCaller)))
        .service(
            admin("callers/{name}/rotate").route(people::route(web::post(), Change::RotateCaller)),
        )
        .service(
            admin("callers/{name}/reuse").route(people::route(web::post(), Change::ReuseCaller)),
        )
        .service(
            admin("operators")
                .get(people::operators)
                .post(people::add_operator),
        )
        .service(
            admin("operators/{name}").route(people::route(web::delete(), Change::RemoveOperator)),
        )
        .service(
            admin("operators/{name}/rotate")
                .route(people::route(web::post(), Change::RotateOperator)),
        )
        .service(admin("ids").get(tasks::ids))
        .service(admin("approvals").get(tasks::approvals))
        .service(admin("approvals/{id}").name(DECIDING).post(tasks::decide))
        .service(admin("tasks").get(tasks::list).post(tasks::start))
        .service(admin("tasks/{id}").get(tasks::report))
        .service(admin("tasks/{id}/brief").get(tasks::brief))
        .service(admin("tasks/{id}/diff").get(tasks::diff))
        .service(admin("tasks/{id}/log").get(tasks::log))
        .service(admin("tasks/{id}/files/{number}").get(tasks::download))
        .service(admin("tasks/{id}/messages").post(tasks::follow_up))
        .service(admin("tasks/{id}/cancel").post(tasks::cancel))
        .service(admin("tasks/{id}/retry").post(tasks::retry))
        .service(admin("tasks/{id}/open").post(tasks::open));
}

type Answer<T> = Result<web::Json<T>, Problem>;

pub(super) fn query<T: DeserializeOwned>(request: &HttpRequest) -> Result<T, Problem> {
    let query = Query::from_query(request.query_string()).map(Query::into_inner);
    query.map_err(|error| Problem::Malformed(error.to_string()))
}

/// `None` if the body has another shape.
async fn parse<T: DeserializeOwned + Send + 'static>(body: Body) -> Result<Option<T>, Problem> {
    Ok(body.read(MAX_BODY_BYTES).await?.parse().await.ok())
}

fn must_be(shape: &str) -> Problem {
    Problem::Malformed(format!("the body must be {shape}"))
}
