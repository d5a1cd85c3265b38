//! Holding `complete` back until the turn has ended, for an agent whose own hook may send it back to work.

use std::mem;

use onit_actors::{
    content::Contents,
    model::{Intent, Outcome},
};
use parking_lot::Mutex;

/// An outcome, and what its artifacts refer to.
pub struct Named {
    pub outcome: Outcome,
    pub contents: Contents,
}

#[derive(Default)]
pub struct Claim(Mutex<State>);

#[derive(Default)]
enum State {
    /// An outcome goes to onit at once.
    #[default]
    NotHeld,
    Awaited,
    Held(Named),
    /// The agent has worked on since it said this.
    Overtaken(Named),
}

impl Claim {
    pub fn hold_from_now_on(&self) {
        *self.0.lock() = State::Awaited;
    }

    /// Gives back what is not to be held. A question or a failure ends the turn, whatever a hook says.
    pub fn hold(&self, named: Named) -> Option<Named> {
        let mut state = self.0.lock();
        if matches!(*state, State::NotHeld) || named.outcome.intent != Intent::Complete {
            *state = State::NotHeld;
            return Some(named);
        }
        *state = State::Held(named);
        None
    }

    pub fn note_further_work(&self) {
        let mut state = self.0.lock();
        *state = match mem::take(&mut *state) {
            State::Held(named) => State::Overtaken(named),
            other => other,
        };
    }

    /// For a turn that has ended well, with this last message.
    pub fn settle(&self, last_message: Option<&str>) -> Option<Named> {
        match mem::take(&mut *self.0.lock()) {
            State::NotHeld | State::Awaited => None,
            State::Held(named) => Some(named),
            State::Overtaken(mut named) => {
                named.outcome.text = last_message.map_or(named.outcome.text, Into::into);
                Some(named)
            }
        }
    }
}
