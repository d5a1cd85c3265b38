//! Reading onit's replies as their caller would.

use jiff::Timestamp;

use super::wait::{wait_for, wait_until};
use crate::stand_in::{Call, Reply, Task};

pub const FALLBACK: &str = "I'm continuing the requested work.";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Receipt,
    FollowUpReceipt,
    Update,
    EarlierAnswer,
    Outcome,
    Other,
}

impl Reply {
    pub fn kind(&self) -> Kind {
        if self.intent != "progress" {
            Kind::Outcome
        } else if self.text.starts_with("Task ") && self.text.contains(" received.") {
            Kind::Receipt
        } else if self.text.starts_with("Follow-up received.") {
            Kind::FollowUpReceipt
        } else if self.text.starts_with("Earlier answer:") {
            Kind::EarlierAnswer
        } else if self.as_update().is_some() {
            Kind::Update
        } else {
            Kind::Other
        }
    }

    /// The sentence and the elapsed seconds.
    pub fn as_update(&self) -> Option<(&str, i64)> {
        let (sentence, seconds) = self.text.strip_suffix("s elapsed)")?.rsplit_once(" (")?;
        Some((sentence, seconds.parse().ok()?))
    }
}

impl Task {
    /// The kinds of the replies in the task's history.
    pub fn story(&self) -> Vec<Kind> {
        self.replies().iter().map(Reply::kind).collect()
    }

    /// The texts of this kind in the task's history.
    pub fn stored(&self, kind: Kind) -> Vec<String> {
        texts(self.replies(), kind)
    }

    /// The texts of this kind that onit tried to send, stored or not.
    pub fn sent(&self, kind: Kind) -> Vec<String> {
        texts(self.sends(), kind)
    }

    /// The first reply of this kind in the task's history.
    #[track_caller]
    pub fn wait_for(&self, kind: Kind) -> String {
        wait_for(&format!("{kind:?}"), || {
            self.stored(kind).into_iter().next()
        })
    }

    /// The sentence of the first update that falls due from now on.
    #[track_caller]
    pub fn next_sentence(&self) -> String {
        self.sentence_due_after(Timestamp::now())
    }

    #[track_caller]
    pub fn sentence_due_after(&self, time: Timestamp) -> String {
        let age = time.duration_since(self.snapshot().created_at).as_secs();
        wait_for("an update", || {
            let replies = self.replies();
            let mut updates = replies.iter().filter_map(Reply::as_update);
            let (sentence, _) = updates.find(|(_, elapsed)| *elapsed > age)?;
            Some(sentence.to_owned())
        })
    }

    /// Waits for the task to stop, which must be in `state`, and returns its last reply.
    #[track_caller]
    pub fn ends_as(&self, state: &str) -> String {
        wait_until("the task to stop", || !self.snapshot().is_active());
        let last = self.replies().pop().expect("an outcome").text;
        assert_eq!(self.state(), state, "the last reply was {last:.200}");
        last
    }

    #[track_caller]
    pub fn assert_completes_with(&self, answer: &str) {
        assert_eq!(self.ends_as("completed"), answer);
    }
}

/// Aims a fault at replies of one kind.
pub fn sends_of(kind: Kind) -> impl Fn(&Call) -> bool + Send + use<> {
    move |call| matches!(call, Call::Reply { reply, .. } if reply.kind() == kind)
}

/// Aims a fault at the replies to one task.
pub fn sends_to(task: &Task) -> impl Fn(&Call) -> bool + Send + use<> {
    let id = task.id.clone();
    move |call| matches!(call, Call::Reply { task_id, .. } if *task_id == id)
}

/// Aims a fault at the reads of one task.
pub fn reads_of(task: &Task) -> impl Fn(&Call) -> bool + Send + use<> {
    let id = task.id.clone();
    move |call| matches!(call, Call::ReadTask { task_id } if *task_id == id)
}

fn texts(replies: Vec<Reply>, kind: Kind) -> Vec<String> {
    let of_kind = replies.into_iter().filter(|reply| reply.kind() == kind);
    of_kind.map(|reply| reply.text).collect()
}
