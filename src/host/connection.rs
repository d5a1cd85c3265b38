//! Frames on a socket: a length of four bytes, a line of JSON, and a payload of any bytes.

use std::{io, time::Duration};

use futures_util::StreamExt;
use rustix::net::{RecvFlags, recv};
use serde::{Serialize, de::DeserializeOwned};
use tokio::{
    io::{AsyncRead, AsyncWrite, AsyncWriteExt},
    net::{UnixStream, unix::OwnedReadHalf},
    sync::mpsc,
    task::JoinHandle,
    time::timeout,
};
use tokio_util::{
    bytes::{Buf, Bytes},
    codec::{FramedRead, LengthDelimitedCodec},
    either::Either,
};

use crate::base::received::off_thread_if_large;

/// Above the longest prompt, and above the longest list of files that `git` is let print.
const MAX_FRAME_BYTES: usize = 1 << 30;
/// A reader's buffer is given up after a frame of this size, so that an idle host holds little.
const LARGE_FRAME_BYTES: usize = 64 << 10;
/// A file is sent no faster than it is written.
const FRAMES_AHEAD: usize = 4;
const TIME_TO_FLUSH: Duration = Duration::from_secs(1);

pub struct Connection {
    pub sender: Sender,
    pub receiver: Receiver,
    writer: JoinHandle<io::Result<()>>,
}

/// Frames are written by a task of their own, so a send that is canceled never leaves half of one.
pub struct Sender(mpsc::Sender<Frame>);

type Incoming = Either<OwnedReadHalf, Box<dyn AsyncRead + Send + Sync + Unpin>>;

pub struct Receiver {
    frames: FramedRead<Incoming, LengthDelimitedCodec>,
    /// It stays here while it is parsed, which a caller may not wait for.
    unparsed: Option<Bytes>,
}

#[derive(Clone)]
pub struct Frame {
    head: Bytes,
    payload: Bytes,
}

impl Frame {
    pub fn new(message: &impl Serialize, payload: impl Into<Bytes>) -> Self {
        let (mut head, payload) = (vec![0; 4], payload.into());
        // No message holds what JSON cannot, and the other side would hang up on a broken one.
        let _ = serde_json::to_writer(&mut head, message);
        head.push(b'\n');
        let length = u32::try_from(head.len() - 4 + payload.len()).unwrap_or(u32::MAX);
        head[..4].copy_from_slice(&length.to_be_bytes());
        Self {
            head: head.into(),
            payload,
        }
    }
}

impl Connection {
    pub fn new(socket: UnixStream) -> Self {
        let (incoming, outgoing) = socket.into_split();
        Self::of_halves(Either::Left(incoming), outgoing)
    }

    pub fn over(stream: impl AsyncRead + AsyncWrite + Send + Sync + 'static) -> Self {
        let (incoming, outgoing) = tokio::io::split(stream);
        Self::of_halves(Either::Right(Box::new(incoming)), outgoing)
    }

    fn of_halves(incoming: Incoming, outgoing: impl AsyncWrite + Send + Unpin + 'static) -> Self {
        let (sender, frames) = mpsc::channel(FRAMES_AHEAD);
        let mut codec = LengthDelimitedCodec::new();
        codec.set_max_frame_length(MAX_FRAME_BYTES);
        Self {
            sender: Sender(sender),
            receiver: Receiver {
                frames: FramedRead::new(incoming, codec),
                unparsed: None,
            },
            writer: tokio::spawn(write(outgoing, frames)),
        }
    }

    pub fn from_std(socket: std::os::unix::net::UnixStream) -> io::Result<Self> {
        socket.set_nonblocking(true)?;
        UnixStream::from_std(socket).map(Self::new)
    }

    /// Whether the other side is there, and has said nothing. It asks the kernel, which knows first.
    pub fn is_quiet(&self) -> bool {
        let Either::Left(incoming) = self.receiver.frames.get_ref() else {
            return false;
        };
        let socket: &UnixStream = incoming.as_ref();
        let peeked = recv(socket, &mut [0], RecvFlags::PEEK | RecvFlags::DONTWAIT);
        peeked == Err(rustix::io::Errno::AGAIN)
    }

    /// Hangs up once what was sent has been written. The other side may still speak.
    pub async fn close(self) -> Receiver {
        drop(self.sender);
        let writer = self.writer.abort_handle();
        let _ = timeout(TIME_TO_FLUSH, self.writer).await;
        writer.abort();
        self.receiver
    }
}

impl Sender {
    pub async fn send(&self, message: impl Serialize) {
        self.send_frame(Frame::new(&message, Bytes::new())).await;
    }

    /// If the other side is gone, the receiver finds that out. Cancel safe.
    pub async fn send_frame(&self, frame: Frame) {
        let _ = self.0.send(frame).await;
    }
}

impl Receiver {
    /// A message and its payload. `None` means that the other side is gone, or makes no sense.
    /// Cancel safe.
    pub async fn next<T: DeserializeOwned + Send + 'static>(&mut self) -> Option<(T, Bytes)> {
        if self.unparsed.is_none() {
            let frame = self.frames.next().await?.ok()?.freeze();
            if frame.len() > LARGE_FRAME_BYTES {
                *self.frames.read_buffer_mut() = self.frames.read_buffer()[..].into();
            }
            self.unparsed = Some(frame);
        }
        let mut frame = self.unparsed.clone()?;
        let line = frame.split_to(memchr::memchr(b'\n', &frame)? + 1);
        let parse = move |line: Bytes| serde_json::from_slice(&line).ok();
        let message = off_thread_if_large(line.len(), move || parse(line)).await;
        self.unparsed = None;
        Some((message?, frame))
    }

    /// For a side that is not trusted. A longer frame ends the connection.
    pub fn limit_frames(&mut self, bytes: usize) {
        self.frames.decoder_mut().set_max_frame_length(bytes);
    }

    /// Returns when the other side has closed the socket.
    pub async fn closed(mut self) {
        while let Some(Ok(_)) = self.frames.next().await {}
    }
}

async fn write(
    mut socket: impl AsyncWrite + Unpin,
    mut frames: mpsc::Receiver<Frame>,
) -> io::Result<()> {
    while let Some(Frame { head, payload }) = frames.recv().await {
        socket.write_all_buf(&mut head.chain(payload)).await?;
        socket.flush().await?;
    }
    socket.shutdown().await
}

#[cfg(test)]
mod tests {
    use futures_util::future::poll_immediate;
    use tokio::{runtime::Builder, task::spawn_blocking};

    use super::*;

    #[test]
    fn a_large_message_is_not_lost_when_the_wait_for_it_is_given_up() -> io::Result<()> {
        let runtime = Builder::new_current_thread()
            .enable_all()
            .max_blocking_threads(1)
            .build()?;
        runtime.block_on(async {
            let (ours, theirs) = UnixStream::pair()?;
            let (mut ours, theirs) = (Connection::new(ours), Connection::new(theirs));
            // It keeps the only other thread busy, so that no parse can finish.
            let (release, released) = std::sync::mpsc::channel::<()>();
            spawn_blocking(move || released.recv());
            theirs.sender.send("x".repeat(1 << 20)).await;
            while ours.receiver.unparsed.is_none() {
                assert!(
                    poll_immediate(ours.receiver.next::<String>())
                        .await
                        .is_none()
                );
                tokio::task::yield_now().await;
            }

            drop(release);

            let (text, _): (String, _) = ours.receiver.next().await.expect("the message");
            assert_eq!(text.len(), 1 << 20);
            Ok(())
        })
    }
}
