//! The two listeners, public and admin. Neither serves the other's routes.

use std::{
    any::Any,
    convert::Infallible,
    net::{SocketAddr, TcpListener},
    path::Path,
    time::Duration,
};

use actix_web::{
    App, HttpServer,
    body::{BodySize, BodyStream, BoxBody, MessageBody},
    dev::{ServerHandle, ServiceRequest, ServiceResponse},
    http::Method,
    middleware::{Next, NormalizePath, from_fn},
    web::{self, Bytes, Data},
};
use anyhow::Context;
use futures_util::{future::join_all, stream};

use crate::{
    a2a::AGENTS_PATH,
    authority::{AuthorityKind, inkbox::SigningKey},
    config::Config,
    http::{self, BodyTimeout, a2a, webhook::Webhooks},
    process::platform,
    service::{Listener, Operator},
};

/// By the time the listeners stop, only answers that are already decided are left to write.
const LAST_ANSWERS_SECONDS: u64 = 1;

pub struct Listeners {
    pub public: Bound,
    pub admin: Bound,
}

pub struct Bound {
    socket: TcpListener,
    pub address: SocketAddr,
}

pub struct Servers {
    handles: [ServerHandle; 2],
    a2a: Data<a2a::Service>,
}

impl Listeners {
    /// Takes the ports before any task is touched, so that a port in use costs nothing.
    pub fn bind(config: &Config, journal: &Path) -> anyhow::Result<Self> {
        let bound = Self {
            public: Bound::new("server.listen", config.server.listen)?,
            admin: Bound::new("admin.listen", config.admin.listen)?,
        };
        Listener::Public.store_address(journal, bound.public.address);
        Listener::Admin.store_address(journal, bound.admin.address);
        Ok(bound)
    }

    pub fn serve(
        self,
        config: &Config,
        admin: Operator,
        signing_key: SigningKey,
    ) -> anyhow::Result<Servers> {
        let (agents, gateway) = (
            Data::from(admin.agents.clone()),
            Data::new(admin.gateway.clone()),
        );
        let a2a = a2a::Service::start(
            admin.agents.clone(),
            config.server.public_url.clone(),
            &config.push,
        );
        let (a2a, access) = (
            Data::new(a2a?),
            Data::new(admin.people.callers.access.clone()),
        );
        let webhooks = Data::new(Webhooks {
            gateway: admin.gateway.clone(),
            journal: admin.journal.clone(),
            signing_key,
            is_key_for_inkbox: config.authority.kind == AuthorityKind::Inkbox,
        });
        let (stall, service) = (config.server.stall_seconds.0, a2a.clone());
        let public = self.public.serve(stall, move |routes| {
            let at = |path: &str| {
                web::scope(path)
                    .wrap(from_fn(http::end_when_revoked))
                    .configure(routes_of_an_agent)
            };
            routes
                .app_data(access.clone())
                .app_data(agents.clone())
                .app_data(gateway.clone())
                .app_data(service.clone())
                .app_data(webhooks.clone())
                .service(web::resource("/health").get(http::health))
                .service(at(&format!("{AGENTS_PATH}/{{agent}}")))
                .service(at(""));
        })?;
        let admin = Data::new(admin);
        let admin = self.admin.serve(stall, move |routes| {
            http::admin::configure(routes.app_data(admin.clone()))
        })?;
        Ok(Servers {
            handles: [public, admin],
            a2a,
        })
    }
}

fn routes_of_an_agent(routes: &mut web::ServiceConfig) {
    routes
        .service(web::resource("/webhook").post(http::webhook::receive))
        .service(web::resource("/forge").post(http::forge::receive))
        .service(web::resource("/tasks").get(http::own::tasks))
        .service(web::resource("/tasks/{id}/diff").get(http::own::diff))
        .service(web::resource("/usage").get(http::own::usage))
        .configure(a2a::configure);
}

impl Bound {
    fn new(name: &str, address: SocketAddr) -> anyhow::Result<Self> {
        let socket = TcpListener::bind(address)
            .with_context(|| format!("cannot listen on {address} for {name}"))?;
        Ok(Self {
            address: socket.local_addr()?,
            socket,
        })
    }

    fn serve(
        self,
        stall_limit: Duration,
        routes: impl Fn(&mut web::ServiceConfig) + Clone + Send + 'static,
    ) -> anyhow::Result<ServerHandle> {
        let app = move || {
            App::new()
                .wrap(from_fn(serve_head_as_get))
                // Some clients add a slash, and others refuse a redirect.
                .wrap(NormalizePath::trim())
                .app_data(BodyTimeout(stall_limit))
                .configure(&routes)
                .default_service(web::to(http::no_such_route))
        };
        // Handlers only pass messages on, so one thread keeps up with the actors.
        let server = HttpServer::new(app)
            .workers(1)
            .on_connect(move |connection, data| {
                data.insert(http::IsOwnUser::default());
                drop_if_stalled(connection, stall_limit)
            })
            .tcp_nodelay(true)
            .disable_signals()
            .shutdown_timeout(LAST_ANSWERS_SECONDS)
            .listen(self.socket)?
            .run();
        let handle = server.handle();
        actix::spawn(server);
        Ok(handle)
    }
}

impl Servers {
    pub async fn stop(self) {
        self.a2a.close();
        join_all(self.handles.iter().map(|server| server.stop(true))).await;
    }
}

/// The server still knows the request as a HEAD, and leaves the body out.
async fn serve_head_as_get(
    mut request: ServiceRequest,
    next: Next<BoxBody>,
) -> actix_web::Result<ServiceResponse> {
    if request.method() != Method::HEAD {
        return next.call(request).await;
    }
    request.head_mut().method = Method::GET;
    let response = next.call(request).await?;
    Ok(response.map_body(|_, body| match body.size() {
        // It would read a stream to its end before it took the next request.
        BodySize::Stream => BodyStream::new(stream::empty::<Result<Bytes, Infallible>>()).boxed(),
        BodySize::None | BodySize::Sized(_) => body,
    }))
}

/// Has the kernel drop a client that reads nothing. It is set on each connection, since one that
/// was made while onit started would inherit nothing from the listener.
fn drop_if_stalled(connection: &dyn Any, limit: Duration) {
    if let Some(socket) = connection.downcast_ref::<tokio::net::TcpStream>()
        && let Err(error) = platform::limit_stalls(socket, limit)
    {
        log::debug!("cannot limit how long a client may stall: {error}");
    }
}
