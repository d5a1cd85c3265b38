//! A receiver of push notifications.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

use serde_json::Value;

use super::caller::gist;
use super::wait::wait_for;

pub struct Receiver {
    pub url: String,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    /// A status line, and any headers.
    answer: String,
    posts: Vec<Post>,
}

#[derive(Clone)]
pub struct Post {
    pub headers: HashMap<String, String>,
    pub body: Value,
    accepted: bool,
}

impl Receiver {
    pub fn answering(answer: &str) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").expect("a port");
        let receiver = Self {
            url: format!("http://{}/hook", listener.local_addr().expect("an address")),
            state: Arc::default(),
        };
        receiver.answer(answer);
        let state = receiver.state.clone();
        thread::spawn(move || {
            for connection in listener.incoming().flatten() {
                // A sender that is killed leaves half a request.
                let _ = serve(&connection, &state);
            }
        });
        receiver
    }

    pub fn answer(&self, answer: &str) {
        self.state.lock().expect("the state").answer = answer.into();
    }

    pub fn posts(&self) -> Vec<Post> {
        self.state.lock().expect("the state").posts.clone()
    }

    /// The gist of each accepted notification, once that of the last one is `last`.
    #[track_caller]
    pub fn accepted_through(&self, last: &str) -> Vec<String> {
        wait_for(last, || {
            let accepted = self.posts().into_iter().filter(|post| post.accepted);
            let gists: Vec<_> = accepted.map(|post| gist(&post.body)).collect();
            (gists.last()? == last).then_some(gists)
        })
    }
}

fn serve(mut connection: &TcpStream, state: &Mutex<State>) -> Option<()> {
    let mut reader = BufReader::new(connection);
    let lines = reader.by_ref().lines().map_while(Result::ok).skip(1);
    let headers: HashMap<String, String> = lines
        .map_while(|line| {
            line.split_once(": ")
                .map(|(k, v)| (k.to_lowercase(), v.into()))
        })
        .collect();
    let length = headers.get("content-length")?.parse().ok()?;
    let body = serde_json::from_reader(reader.take(length)).ok()?;

    let mut state = state.lock().ok()?;
    let answer = state.answer.clone();
    state.posts.push(Post {
        headers,
        body,
        accepted: answer.starts_with('2'),
    });
    let rest = "content-length: 0\r\nconnection: close\r\n\r\n";
    write!(connection, "HTTP/1.1 {answer}\r\n{rest}").ok()
}
