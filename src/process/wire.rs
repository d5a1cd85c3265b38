//! What onit and a keeper say to each other over their socket.
//!
//! A command is one byte. `START` carries the program's pipes, and is followed by a length and the
//! program as JSON. A report is a line of JSON.

use std::{
    io::{self, ErrorKind, IoSlice, IoSliceMut},
    mem::MaybeUninit,
    os::{
        fd::{AsFd, OwnedFd},
        unix::net,
    },
};

use rustix::{
    io::{FdFlags, fcntl_setfd},
    net::{
        RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
        SendAncillaryMessage, SendFlags, recvmsg, sendmsg,
    },
};
use serde::{Deserialize, Serialize};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, Interest, Lines},
    net::UnixStream,
};

use super::{Exit, Program};

const START: u8 = b'>';
const STOP: u8 = b'.';
const SPACE_FOR_PIPES: usize = rustix::cmsg_space!(ScmRights(3));

/// The program's ends of its stdin, stdout and stderr.
pub type Streams = [OwnedFd; 3];

pub enum KeeperCommand {
    Start(Program, Streams),
    Stop,
}

/// Each `Start` is answered by these two, in this order.
#[derive(Serialize, Deserialize)]
pub enum KeeperReport {
    Exited(Exit),
    AllClear,
}

/// onit's end. Closing it makes the keeper kill its tree and exit.
pub struct ToKeeper(Lines<BufReader<UnixStream>>);

impl ToKeeper {
    pub fn new(socket: net::UnixStream) -> io::Result<Self> {
        Ok(Self(BufReader::new(register(socket)?).lines()))
    }

    pub async fn start(&mut self, program: &Program, streams: &Streams) -> io::Result<()> {
        let json = serde_json::to_vec(program)?;
        let socket = self.socket();
        let send = || send_start(socket, streams);
        socket.async_io(Interest::WRITABLE, send).await?;
        socket.write_u64(json.len() as u64).await?;
        socket.write_all(&json).await
    }

    pub async fn stop(&mut self) -> io::Result<()> {
        self.socket().write_u8(STOP).await
    }

    /// `None` means that the keeper is dead. Cancel safe.
    pub async fn report(&mut self) -> Option<KeeperReport> {
        serde_json::from_str(&self.0.next_line().await.ok()??).ok()
    }

    fn socket(&mut self) -> &mut UnixStream {
        self.0.get_mut().get_mut()
    }
}

/// The keeper's end.
pub struct ToOnit(UnixStream);

impl ToOnit {
    pub fn from_stdin() -> io::Result<Self> {
        let socket = io::stdin().as_fd().try_clone_to_owned()?;
        register(socket.into()).map(Self)
    }

    /// Fails once onit has hung up. Cancel safe while a tree runs, when no `Start` can come.
    pub async fn next_command(&mut self) -> io::Result<KeeperCommand> {
        let receive = || receive_byte(&self.0);
        let (byte, passed) = self.0.async_io(Interest::READABLE, receive).await?;
        if byte == STOP {
            return Ok(KeeperCommand::Stop);
        }
        let streams = Streams::try_from(passed).map_err(|_| ErrorKind::InvalidData)?;
        for stream in &streams {
            // The program gets these as 0, 1 and 2, and must not get second copies.
            fcntl_setfd(stream, FdFlags::CLOEXEC)?;
        }
        let mut json = vec![0; self.0.read_u64().await? as usize];
        self.0.read_exact(&mut json).await?;
        Ok(KeeperCommand::Start(
            serde_json::from_slice(&json)?,
            streams,
        ))
    }

    pub async fn report(&mut self, report: KeeperReport) -> io::Result<()> {
        let line = serde_json::to_string(&report)? + "\n";
        self.0.write_all(line.as_bytes()).await
    }
}

fn register(socket: net::UnixStream) -> io::Result<UnixStream> {
    socket.set_nonblocking(true)?;
    UnixStream::from_std(socket)
}

fn send_start(socket: &UnixStream, streams: &Streams) -> io::Result<()> {
    let streams = streams.each_ref().map(AsFd::as_fd);
    let mut space = [MaybeUninit::uninit(); SPACE_FOR_PIPES];
    let mut control = SendAncillaryBuffer::new(&mut space);
    control.push(SendAncillaryMessage::ScmRights(&streams));
    let data = [IoSlice::new(&[START])];
    sendmsg(socket, &data, &mut control, SendFlags::empty())?;
    Ok(())
}

fn receive_byte(socket: &UnixStream) -> io::Result<(u8, Vec<OwnedFd>)> {
    let mut byte = [0];
    let mut space = [MaybeUninit::uninit(); SPACE_FOR_PIPES];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    let mut data = [IoSliceMut::new(&mut byte)];
    if recvmsg(socket, &mut data, &mut control, RecvFlags::empty())?.bytes == 0 {
        return Err(ErrorKind::UnexpectedEof.into());
    }
    let passed = match control.drain().next() {
        Some(RecvAncillaryMessage::ScmRights(passed)) => passed.collect(),
        _ => Vec::new(),
    };
    Ok((byte[0], passed))
}
