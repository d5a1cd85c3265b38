//! The two listeners, public and admin. Neither serves the other's routes.

use std::{
    any::Any,
    convert::Infallible,
    net::{SocketAddr, TcpListener},
    path::Path,
    time::{Duration, SystemTime},
};

use actix_web::{
    App, HttpServer,
    body::{BodySize, BodyStream, BoxBody, MessageBody},
    dev::{ServerHandle, ServiceRequest, ServiceResponse},
    http::Method,
    middleware::{Next, NormalizePath, from_fn},
    web::{self, Bytes},
};
use anyhow::Context;
use futures_util::{future::join_all, stream};
use onit_actors::{journal::Journal, supervisor::Gateway};

use crate::{
    authority::{AuthorityKind, embedded::Intake, inkbox::SigningKey},
    config::Config,
    http::{self, Access, BodyTimeout, Listener, a2a, admin::Admin, webhook::Webhooks},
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
    pub access: Access,
}

pub struct Servers {
    handles: Vec<ServerHandle>,
    a2a: Option<a2a::Service>,
}

impl Listeners {
    /// Takes the ports before any task is touched, so that a port in use costs nothing.
    pub fn bind(config: &Config, journal: &Path) -> anyhow::Result<Self> {
        let callers = match config.authority.kind {
            AuthorityKind::Embedded => {
                Access::for_callers(&config.callers, config.allows_anonymous_callers(), journal)?
            }
            AuthorityKind::Inkbox => Access::default(),
        };
        let bound = Self {
            public: Bound::new("server.listen", config.server.listen, callers)?,
            admin: Bound::new(
                "admin.listen",
                config.admin.listen,
                Access::for_operator(config.admin.token.clone(), config.is_open_mode(), journal)?,
            )?,
        };
        Listener::Public.store_address(journal, bound.public.address);
        Listener::Admin.store_address(journal, bound.admin.address);
        Ok(bound)
    }

    pub fn serve(
        self,
        config: &Config,
        gateway: Gateway,
        journal: Journal,
        intake: Option<Intake>,
        signing_key: SigningKey,
    ) -> anyhow::Result<Servers> {
        let card = a2a::CardSettings {
            config: config.card.clone(),
            public_url: config.server.public_url.clone(),
            needs_token: self.public.access.needs_token(),
            loaded_at: SystemTime::now(),
        };
        let a2a = intake
            .clone()
            .map(|intake| a2a::Service::start(intake, card, &config.push));
        let a2a = a2a.transpose()?;
        let webhooks = web::Data::new(Webhooks {
            gateway: gateway.clone(),
            journal: journal.clone(),
            signing_key,
            intake: intake.clone(),
        });
        let admin = web::Data::new(Admin {
            gateway: gateway.clone(),
            journal,
            intake,
        });

        let stall = config.server.stall_seconds.0;
        let (service, body_timeout) = (a2a.clone(), BodyTimeout(stall));
        let public = self.public.serve(stall, move |routes| {
            routes
                .app_data(web::Data::new(gateway.clone()))
                .app_data(webhooks.clone())
                .app_data(body_timeout)
                .service(web::resource("/health").get(http::health))
                .service(web::resource("/webhook").post(http::webhook::receive));
            if let Some(service) = &service {
                service.configure(routes);
            }
        })?;
        let admin = self.admin.serve(stall, move |routes| {
            http::admin::configure(routes.app_data(admin.clone()).app_data(body_timeout))
        })?;
        Ok(Servers {
            handles: vec![public, admin],
            a2a,
        })
    }
}

impl Bound {
    fn new(name: &str, address: SocketAddr, access: Access) -> anyhow::Result<Self> {
        let socket = TcpListener::bind(address)
            .with_context(|| format!("cannot listen on {address} for {name}"))?;
        Ok(Self {
            address: socket.local_addr()?,
            socket,
            access,
        })
    }

    fn serve(
        self,
        stall_limit: Duration,
        routes: impl Fn(&mut web::ServiceConfig) + Clone + Send + 'static,
    ) -> anyhow::Result<ServerHandle> {
        let access = web::Data::new(self.access);
        let app = move || {
            App::new()
                .wrap(from_fn(serve_head_as_get))
                // Some clients add a slash, and others refuse a redirect.
                .wrap(NormalizePath::trim())
                .app_data(access.clone())
                .configure(&routes)
                .default_service(web::to(http::no_such_route))
        };
        // Handlers only pass messages on, so one thread keeps up with the actors.
        let server = HttpServer::new(app)
            .workers(1)
            .on_connect(move |connection, _| drop_if_stalled(connection, stall_limit))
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
        if let Some(a2a) = &self.a2a {
            a2a.close();
        }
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
#[cfg(target_os = "linux")]
fn drop_if_stalled(connection: &dyn Any, limit: Duration) {
    let milliseconds = limit.as_millis().clamp(1, i32::MAX as u128) as u32;
    if let Some(socket) = connection.downcast_ref::<tokio::net::TcpStream>()
        && let Err(error) = rustix::net::sockopt::set_tcp_user_timeout(socket, milliseconds)
    {
        log::debug!("cannot limit how long a client may stall: {error}");
    }
}

/// A stalled client keeps its socket here, and still delays no one.
#[cfg(not(target_os = "linux"))]
fn drop_if_stalled(_: &dyn Any, _: Duration) {}
