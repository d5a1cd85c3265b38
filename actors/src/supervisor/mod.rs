//! The supervisor, and the [`Gateway`] handle through which everything else reaches it.

mod actor;
mod children;
mod dispatcher;
mod gate;
mod ledger;
mod retention;
mod scheduler;
mod sweep;
mod team;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use actix::{Addr, Arbiter, Context, dev::channel::channel};
use futures_util::FutureExt;
use jiff::Timestamp;
use tokio::{runtime::Handle, sync::oneshot};

use self::actor::{Entry, FromGateway, Supervisor};
pub use self::{
    children::{Children, Command},
    dispatcher::{Dispatcher, Messages},
    gate::{Pass, Purpose, Route, Share},
    ledger::{Allowance, Ledger},
    scheduler::Scheduler,
    team::{MAX_ACTORS, Pauses, Team, TeamError},
};
use crate::{
    journal::{Grouping, Journal, JournalError},
    lifecycle::{Request, ShutdownMode, Unavailable, Verdict},
    model::{AgentName, day_of},
    monitor::{Gate, Monitor},
};

/// The fact that keeps [`Pauses`] through a restart.
const PAUSES: &str = "pauses";

/// A handle to the running actors. It is cheap to clone.
#[derive(Clone)]
pub struct Gateway {
    supervisor: Addr<Supervisor>,
    journal: Journal,
    pub monitor: Arc<Monitor>,
}

impl Gateway {
    /// Starts the actors on a thread of their own, with every unfinished task in the journal.
    /// The ports are called on the runtime that calls this.
    pub async fn start(team: Team, journal: Journal) -> Result<Self, TeamError> {
        team.check(journal.open_tasks().await?)?;
        let unfinished = journal.unfinished(team.max_actors).await?;
        let pauses = journal.fact(PAUSES.into()).await?;
        let pauses = pauses.and_then(|json| serde_json::from_str(&json).ok());
        let (mut ledger, now) = (Ledger::default(), Timestamp::now());
        for (caller, used) in journal
            .totals(Grouping::Caller, day_of(now), day_of(now), None)
            .await?
        {
            ledger.restore(&caller, &used, now);
        }
        let dispatcher = Dispatcher::new(ledger, pauses.unwrap_or_default());

        let (address, mailbox) = channel(16);
        let gateway = Self {
            supervisor: Addr::new(address),
            monitor: Monitor::new(&journal).into(),
            journal,
        };
        let (own, runtime, retention) = (gateway.clone(), Handle::current(), team.retention);
        Arbiter::new().spawn_fn(|| {
            Context::with_receiver(mailbox)
                .run(Supervisor::new(own, dispatcher, team, unfinished, runtime));
        });
        if let Some(retention) = retention {
            tokio::spawn(retention::prune_forever(gateway.clone(), retention));
        }
        // By its first answer it has published itself.
        gateway
            .ask(|_| ())
            .await
            .map_err(JournalError::unavailable)?;
        Ok(gateway)
    }

    /// Replaces the agents and the budgets. An attempt keeps the settings and ports that it started
    /// with, and an agent the sweep that it first had.
    pub async fn reconfigure(&self, team: Team) -> Result<(), TeamError> {
        team.check(self.journal.open_tasks().await?)?;
        let done = self.ask(|supervisor| supervisor.reconfigure(team)).await;
        done.map_err(JournalError::unavailable)?
    }

    /// Keeps an agent, or with `None` every agent, from starting turns, or lets it again. `Ok` means
    /// that this is durable.
    pub async fn set_paused(
        &self,
        agent: Option<AgentName>,
        is_paused: bool,
    ) -> Result<(), JournalError> {
        let saved = self.call(|done| FromGateway::SetPaused(agent, is_paused, done));
        saved.await.map_err(JournalError::unavailable)?
    }

    /// Passes the gate. Shutdown waits for the pass, so its holder may store things first.
    pub async fn enter(&self, route: Route, purpose: Purpose) -> Result<Pass, Unavailable> {
        self.call(|answer| FromGateway::Enter(Entry(route, purpose, answer)))
            .await?
    }

    /// Hands a request to its task, and waits until the verdict is durable.
    pub async fn submit(&self, route: Route, request: Request) -> Result<Verdict, Unavailable> {
        let purpose = match request {
            Request::Hint(_) => Purpose::Hint,
            Request::OperatorCancel { .. } => Purpose::Operator,
            Request::Cancel(_) | Request::Decide(..) | Request::PeerHint(_) => Purpose::Other,
        };
        self.enter(route, purpose).await?.submit(request).await
    }

    /// Closes the gate at once. What it gives resolves when nothing is left under way.
    pub fn shut_down(&self, mode: ShutdownMode) -> impl Future<Output = ()> + use<> {
        let (done, drained) = oneshot::channel();
        self.supervisor.do_send(FromGateway::ShutDown(mode, done));
        // A supervisor that is gone has nothing left to drain.
        drained.map(drop)
    }

    /// Whether work would be taken at this moment, if the queue had room for it.
    pub async fn check_health(&self) -> Result<(), Unavailable> {
        if self.monitor.gate() == Gate::Closed {
            return Err(Unavailable::Draining);
        }
        let checked = self.journal.check_writable().await;
        checked.map_err(|_| Unavailable::Journal)
    }

    async fn ask<T: Send + 'static>(
        &self,
        question: impl FnOnce(&mut Supervisor) -> T + Send + 'static,
    ) -> Result<T, Unavailable> {
        self.call(|answer| {
            FromGateway::Run(Box::new(|supervisor| {
                drop(answer.send(question(supervisor)))
            }))
        })
        .await
    }

    async fn call<T>(
        &self,
        message: impl FnOnce(oneshot::Sender<T>) -> FromGateway,
    ) -> Result<T, Unavailable> {
        let (answer, answered) = oneshot::channel();
        self.supervisor.do_send(message(answer));
        answered.await.map_err(|_| Unavailable::Draining)
    }
}
