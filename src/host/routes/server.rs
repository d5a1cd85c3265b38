//! The listener of the turn routes. A host has one, for whichever turn it runs.

use std::{
    cell::OnceCell,
    io,
    net::{self, Ipv4Addr, SocketAddr},
    os::fd::{AsFd, OwnedFd},
    sync::Arc,
    time::Duration,
};

use actix_http::{Extensions, HttpService};
use actix_service::{Service, ServiceFactory, map_config};
use actix_web::{App, HttpRequest, dev::AppConfig, middleware::NormalizePath, web};
use parking_lot::{Mutex, MutexGuard};
use rustix::{
    io::Errno,
    net::{RecvFlags, recv},
};
use tokio::{
    net::{TcpListener, TcpStream},
    time::sleep,
};

use crate::host::turn::Turn;

/// For a shortage of files to pass.
const ACCEPT_RETRY: Duration = Duration::from_millis(100);
const LOOK_FOR_HANG_UP_EVERY: Duration = Duration::from_millis(250);

#[derive(Default)]
pub struct Routes {
    address: OnceCell<SocketAddr>,
    current: web::Data<Current>,
}

/// The turn whose token is valid.
#[derive(Default)]
pub struct Current(Mutex<Option<Arc<Turn>>>);

impl Current {
    pub fn get(&self) -> MutexGuard<'_, Option<Arc<Turn>>> {
        self.0.lock()
    }
}

impl Routes {
    /// Serves this turn until [`close`](Self::close), and gives the routes' URL.
    pub fn open(&self, turn: Arc<Turn>) -> io::Result<String> {
        let address = match self.address.get() {
            Some(address) => *address,
            None => self.listen()?,
        };
        *self.current.get() = Some(turn);
        Ok(format!("http://{}", self.address.get_or_init(|| address)))
    }

    /// Once they are open.
    pub fn port(&self) -> u16 {
        self.address.get().map_or(0, SocketAddr::port)
    }

    pub fn close(&self) {
        *self.current.get() = None;
    }

    fn listen(&self) -> io::Result<SocketAddr> {
        let socket = net::TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        let address = socket.local_addr()?;
        socket.set_nonblocking(true)?;
        actix::spawn(serve(TcpListener::from_std(socket)?, self.current.clone()));
        Ok(address)
    }
}

/// It runs on the host's own thread. Many commands call no route, so it is built at the first call.
async fn serve(listener: TcpListener, current: web::Data<Current>) -> Result<(), ()> {
    let mut socket = accept(&listener).await;
    let app = App::new()
        .wrap(NormalizePath::trim())
        .app_data(current)
        .configure(super::configure);
    let keep_socket = |socket: &TcpStream, data: &mut Extensions| {
        data.insert(socket.as_fd().try_clone_to_owned().ok());
    };
    let http = HttpService::build().on_connect_ext(keep_socket);
    let http = http.h1(map_config(app, |()| AppConfig::default()));
    let http = http.tcp().new_service(()).await?;
    loop {
        actix::spawn(http.call(socket));
        socket = accept(&listener).await;
    }
}

/// Resolves when a call's client has hung up. actix goes on with a handler even then.
pub async fn hang_up_of(call: &HttpRequest) {
    let is_closed = |socket| {
        let peeked = recv(socket, &mut [0], RecvFlags::PEEK | RecvFlags::DONTWAIT);
        peeked.map_or_else(|error| error != Errno::AGAIN, |(bytes, _)| bytes == 0)
    };
    let socket = call.conn_data::<Option<OwnedFd>>().and_then(Option::as_ref);
    while !socket.is_some_and(is_closed) {
        sleep(LOOK_FOR_HANG_UP_EVERY).await;
    }
}

async fn accept(listener: &TcpListener) -> TcpStream {
    loop {
        match listener.accept().await {
            Ok((socket, _)) if socket.set_nodelay(true).is_ok() => return socket,
            _ => sleep(ACCEPT_RETRY).await,
        }
    }
}
