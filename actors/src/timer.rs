//! An actor's one timer.

use std::time::Duration;

use actix::prelude::*;
use jiff::Timestamp;

/// A timer stands still while the machine sleeps, so it rings early to look at the wall clock.
const LONGEST_WAIT: Duration = Duration::from_mins(3);

/// `ring` must put a default one in its place, or the same deadline could not be set again.
#[derive(Default)]
pub struct Timer(Option<(Timestamp, SpawnHandle)>);

impl Timer {
    pub fn set<A: Actor<Context = Context<A>>>(
        &mut self,
        deadline: Option<Timestamp>,
        ctx: &mut Context<A>,
        ring: fn(&mut A, &mut Context<A>),
    ) {
        if deadline == self.0.map(|(armed_for, _)| armed_for) {
            return;
        }
        if let Some((_, handle)) = self.0.take() {
            ctx.cancel_future(handle);
        }
        self.0 = deadline.map(|deadline| {
            let wait = Timestamp::now().duration_until(deadline).try_into();
            (
                deadline,
                ctx.run_later(LONGEST_WAIT.min(wait.unwrap_or_default()), ring),
            )
        });
    }
}
