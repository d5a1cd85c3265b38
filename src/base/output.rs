//! Writing to stderr without waiting for its reader, which may be a pager or a stuck log shipper.

use std::{
    collections::VecDeque,
    fs::File,
    io::{self, Write},
    os::fd::AsFd,
    sync::Arc,
    thread,
    time::Duration,
};

use parking_lot::{Condvar, Mutex};

/// Several thousand lines, which carries a busy gateway through a reader's restart.
const MAX_QUEUED_BYTES: usize = 1 << 20;
/// A reader that works needs far less, and one that is stuck must not hold up the exit.
const TIME_TO_FLUSH: Duration = Duration::from_secs(1);

/// Each `write` is one message, which is kept or dropped whole.
#[derive(Clone)]
pub enum Output {
    /// A file has no reader to wait for, and so loses nothing even to `kill -9`.
    Direct,
    Queued(Arc<Queue>),
}

impl Output {
    pub fn stderr() -> Self {
        let queued = || {
            // A handle of its own, so that a blocked write does not hold the lock on `io::stderr`.
            let stream = File::from(io::stderr().as_fd().try_clone_to_owned().ok()?);
            let is_file = stream.metadata().ok()?.is_file();
            (!is_file).then(|| Queue::draining_into(stream).ok())?
        };
        queued().map_or(Self::Direct, Self::Queued)
    }

    pub fn write_line(&self, line: &str) {
        // There is nowhere else to report a failure.
        let _ = self.clone().write_all(format!("{line}\n").as_bytes());
    }

    /// Gives the last messages a moment to get out.
    pub fn finish(&self) {
        if let Self::Queued(queue) = self {
            queue.wait_until_written();
        }
    }
}

impl Write for Output {
    fn write(&mut self, message: &[u8]) -> io::Result<usize> {
        match self {
            Self::Direct => io::stderr().write_all(message)?,
            Self::Queued(queue) => queue.push(message),
        }
        Ok(message.len())
    }

    /// The logger calls this after every line, so it must not wait.
    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[derive(Default)]
pub struct Queue {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    messages: VecDeque<Vec<u8>>,
    bytes: usize,
    /// How many were lost since the reader was last told.
    dropped: usize,
    is_writing: bool,
}

impl Queue {
    fn draining_into(mut stream: impl Write + Send + 'static) -> io::Result<Arc<Self>> {
        let queue = Arc::new(Self::default());
        let own = queue.clone();
        thread::Builder::new().name("log".into()).spawn(move || {
            loop {
                own.write_next(&mut stream);
            }
        })?;
        Ok(queue)
    }

    /// The oldest are dropped, since the newest say what state onit is in.
    fn push(&self, message: &[u8]) {
        let mut state = self.state.lock();
        while state.bytes + message.len() > MAX_QUEUED_BYTES && state.pop().is_some() {
            state.dropped += 1;
        }
        state.bytes += message.len();
        state.messages.push_back(message.into());
        self.changed.notify_all();
    }

    fn write_next(&self, stream: &mut impl Write) {
        let (mut message, dropped) = self.take_next();
        if dropped > 0 {
            let notice = format!("onit: dropped {dropped} log lines that stderr did not take\n");
            message.splice(..0, notice.into_bytes());
        }
        let written = stream.write_all(&message);
        let mut state = self.state.lock();
        if written.is_err() {
            state.dropped += dropped + 1;
        }
        state.is_writing = false;
        self.changed.notify_all();
    }

    /// Waits for a message, and says how many were dropped before it.
    fn take_next(&self) -> (Vec<u8>, usize) {
        let mut state = self.state.lock();
        self.changed
            .wait_while(&mut state, |state| state.messages.is_empty());
        state.is_writing = true;
        let message = state.pop().unwrap_or_default();
        (message, std::mem::take(&mut state.dropped))
    }

    fn wait_until_written(&self) {
        let is_busy = |state: &mut State| state.is_writing || !state.messages.is_empty();
        self.changed
            .wait_while_for(&mut self.state.lock(), is_busy, TIME_TO_FLUSH);
    }
}

impl State {
    fn pop(&mut self) -> Option<Vec<u8>> {
        let message = self.messages.pop_front()?;
        self.bytes -= message.len();
        Some(message)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_queue_drops_its_oldest_lines_and_says_how_many() {
        let (queue, mut written) = (Queue::default(), Vec::new());
        for letter in *b"abcde" {
            queue.push(&vec![letter; MAX_QUEUED_BYTES / 2]);
        }
        assert_eq!(queue.state.lock().bytes, MAX_QUEUED_BYTES);

        queue.write_next(&mut written);

        assert!(written.starts_with(b"onit: dropped 3 log lines that stderr did not take\nddd"));
    }

    #[test]
    fn lines_that_no_one_was_there_to_read_are_counted_too() {
        let (queue, mut written) = (Queue::default(), Vec::new());
        let mut broken: &mut [u8] = &mut [];
        for line in ["one\n", "two\n", "three\n"] {
            queue.push(line.as_bytes());
        }

        queue.write_next(&mut broken);
        queue.write_next(&mut broken);
        queue.write_next(&mut written);

        let expected = "onit: dropped 2 log lines that stderr did not take\nthree\n";
        assert_eq!(String::from_utf8_lossy(&written), expected);
    }
}
