//! The dashboard's files. They hold no data, so they need no token: the page asks for one.

use actix_web::{HttpResponse, web};

/// Each name, and the file of that name in this folder.
macro_rules! files {
($($name:literal),* $(,)?) => { [$(($name, include_str!($name))),*] };
}

const FILES: [(&str, &str); 25] = files![
    "index.html",
    "icon.svg",
    "style.css",
    "address.js",
    "api.js",
    "approvals.js",
    "composer.js",
    "diff.js",
    "dom.js",
    "facts.js",
    "files.js",
    "focus.js",
    "history.js",
    "list.js",
    "main.js",
    "markdown.js",
    "overview.js",
    "poll.js",
    "result.js",
    "rows.js",
    "spending.js",
    "task.js",
    "time.js",
    "work.js",
    "vendor/markdown-it.js"
];

/// With no trusted types at all, the browser refuses to take any string for markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types 'none'";

pub fn configure(routes: &mut web::ServiceConfig) {
    for (name, text) in FILES {
        let (path, content_type) = match name.rsplit('.').next() {
            Some("html") => ("/".into(), "text/html; charset=utf-8"),
            Some("svg") => (format!("/dashboard/{name}"), "image/svg+xml"),
            Some("css") => (format!("/dashboard/{name}"), "text/css; charset=utf-8"),
            _ => (
                format!("/dashboard/{name}"),
                "text/javascript; charset=utf-8",
            ),
        };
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
