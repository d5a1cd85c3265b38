//! The dashboard's files. They hold no data, so they need no token: the page asks for one.

use actix_web::{HttpResponse, web};

const SCRIPT: &str = "text/javascript; charset=utf-8";
const FILES: [(&str, &str, &str); 9] = [
    ("/", "text/html; charset=utf-8", include_str!("index.html")),
    (
        "/dashboard/style.css",
        "text/css; charset=utf-8",
        include_str!("style.css"),
    ),
    (
        "/dashboard/icon.svg",
        "image/svg+xml",
        include_str!("icon.svg"),
    ),
    ("/dashboard/main.js", SCRIPT, include_str!("main.js")),
    ("/dashboard/api.js", SCRIPT, include_str!("api.js")),
    ("/dashboard/dom.js", SCRIPT, include_str!("dom.js")),
    (
        "/dashboard/overview.js",
        SCRIPT,
        include_str!("overview.js"),
    ),
    ("/dashboard/recent.js", SCRIPT, include_str!("recent.js")),
    ("/dashboard/task.js", SCRIPT, include_str!("task.js")),
];

/// With no trusted types at all, the browser refuses to take any string for markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types 'none'";

pub fn configure(routes: &mut web::ServiceConfig) {
    for (path, content_type, text) in FILES {
        routes.service(web::resource(path).get(move || async move {
            HttpResponse::Ok()
                .content_type(content_type)
                .insert_header(("Content-Security-Policy", POLICY))
                .insert_header(("X-Content-Type-Options", "nosniff"))
                .insert_header(("Referrer-Policy", "same-origin"))
                .insert_header(("Cache-Control", "no-cache"))
                .body(text)
        }));
    }
}
