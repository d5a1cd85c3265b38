//! An actix-web server on a thread of its own, so that synchronous code can use it.

use std::any::Any;
use std::net::{Shutdown, TcpListener, TcpStream};
use std::os::fd::AsFd;
use std::thread;

use actix_web::dev::Extensions;
use actix_web::http::KeepAlive;
use actix_web::web::ServiceConfig;
use actix_web::{App, HttpRequest, HttpServer, rt};
use tokio_util::sync::{CancellationToken, DropGuard};

/// Listens on a free loopback port until dropped.
pub struct Server {
    pub url: String,
    _stop: DropGuard,
}

impl Server {
    pub fn start(routes: impl Fn(&mut ServiceConfig) + Clone + Send + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").expect("a free port");
        let url = format!("http://{}", listener.local_addr().expect("an address"));
        let stop = CancellationToken::new();
        let stopped = stop.clone().cancelled_owned();
        thread::spawn(move || {
            rt::System::new().block_on(async move {
                HttpServer::new(move || App::new().configure(routes.clone()))
                    .on_connect(remember_socket)
                    .workers(1)
                    // Closing an idle connection just as onit takes it up would fail that call.
                    .keep_alive(KeepAlive::Os)
                    .shutdown_signal(stopped)
                    .shutdown_timeout(0)
                    .listen(listener)?
                    .run()
                    .await
            })
        });
        Self {
            url,
            _stop: stop.drop_guard(),
        }
    }
}

/// Breaks the request's connection, so that not even a status line reaches the client.
pub fn hang_up(request: &HttpRequest) {
    if let Some(socket) = request.conn_data::<TcpStream>() {
        // This fails only if the client hung up first.
        let _ = socket.shutdown(Shutdown::Both);
    }
}

fn remember_socket(connection: &dyn Any, data: &mut Extensions) {
    if let Some(socket) = connection.downcast_ref::<rt::net::TcpStream>()
        && let Ok(copy) = socket.as_fd().try_clone_to_owned()
    {
        data.insert(TcpStream::from(copy));
    }
}
