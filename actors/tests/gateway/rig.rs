//! A gateway whose authority and worker are played by the test.
#![allow(
    clippy::unwrap_used,
    reason = "clippy does not see that these helpers serve tests"
)]

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use async_trait::async_trait;
use jiff::Timestamp;
use onit_actors::{
    TurnLink,
    journal::Journal,
    lifecycle::{Hint, Policy, Ruling, Unavailable},
    model::*,
    ports::*,
    supervisor::{Agent, Budgets, Gateway, Request, Settings, Team},
};
use tempfile::TempDir;
use tokio::{
    sync::{mpsc, oneshot},
    time,
};

/// Longer than any test may take.
const NEVER: Duration = Duration::from_secs(3600);

/// Fails the test, rather than hang it.
pub async fn soon<T>(work: impl Future<Output = T>) -> T {
    time::timeout(Duration::from_secs(20), work)
        .await
        .expect("it took too long")
}

pub async fn until(condition: impl Fn() -> bool) {
    let mut polls = time::interval(Duration::from_millis(2));
    soon(async {
        while !condition() {
            polls.tick().await;
        }
    })
    .await;
}

pub struct Rig {
    pub gateway: Gateway,
    pub journal: Journal,
    pub stage: Arc<Stage>,
    attempts: mpsc::UnboundedReceiver<Attempt>,
    settings: Settings,
    _folder: TempDir,
}

impl Rig {
    pub async fn start(adjust: impl FnOnce(&mut Settings)) -> Self {
        Self::start_with(None, adjust).await
    }

    pub async fn start_with(max_actors: Option<usize>, adjust: impl FnOnce(&mut Settings)) -> Self {
        let policy = Policy {
            interval_seconds: 0,
            retry: Duration::from_millis(20),
            max_attempts: 3,
            turn_timeout: NEVER,
            outage_limit: NEVER,
            delegation_timeout: NEVER,
            poll_interval: NEVER,
            max_hops: 1,
        };
        let mut settings = Settings {
            policy,
            max_concurrent: 2,
            max_queued: 100,
            max_summaries: 1,
            summary_timeout: Duration::from_millis(20),
            sweep_interval: NEVER,
            retention: None,
            grace: NEVER,
        };
        adjust(&mut settings);
        let folder = TempDir::new().unwrap();
        let journal = Journal::open(&folder.path().join("journal.db")).unwrap();
        let (launched, attempts) = mpsc::unbounded_channel();
        let stage = Arc::new(Stage {
            max_actors,
            budgets: Mutex::default(),
            tasks: Mutex::default(),
            launched,
        });
        let gateway = stage.open(settings, &journal).await;
        Self {
            gateway,
            journal,
            stage,
            attempts,
            settings,
            _folder: folder,
        }
    }

    pub async fn restart(&mut self) {
        soon(self.gateway.drain()).await;
        self.gateway = self.stage.open(self.settings, &self.journal).await;
    }

    /// Reloads, with this budget for every caller.
    pub async fn allow_tokens(&self, tokens: u64) {
        self.stage.budgets.lock().unwrap().default.tokens = Some(tokens);
        let team = self.stage.team(self.settings);
        soon(self.gateway.reconfigure(team)).await.unwrap();
    }

    /// Gives the authority a task, in a context of the same name. No webhook is sent.
    pub fn create(&self, id: &str) {
        let view = TaskView {
            id: id.into(),
            context: id.into(),
            state: TaskState::Submitted,
            messages: vec![message(Role::Caller, "work")],
            ..TaskView::default()
        };
        self.stage.tasks.lock().unwrap().insert(id.into(), view);
    }

    pub async fn webhook(&self, id: &str) -> Result<Ruling, Unavailable> {
        let hint = Hint::Message {
            context: id.into(),
            message: None,
        };
        soon(self.gateway.submit(&id.into(), Request::Hint(hint)))
            .await
            .map(|verdict| verdict.result)
    }

    pub async fn submit(&self, id: &str) -> Result<Ruling, Unavailable> {
        self.create(id);
        self.webhook(id).await
    }

    pub async fn run(&mut self, id: &str) -> Attempt {
        self.submit(id).await.unwrap();
        self.next_attempt().await
    }

    pub async fn next_attempt(&mut self) -> Attempt {
        soon(self.attempts.recv()).await.unwrap()
    }

    pub fn view(&self, id: &str) -> TaskView {
        self.stage.tasks.lock().unwrap()[&id.into()].clone()
    }

    pub fn last_said(&self, id: &str) -> String {
        self.view(id).messages.last().unwrap().texts().collect()
    }

    /// Waits until the task has that state, and its actor has retired.
    pub async fn ends(&self, id: &str, state: TaskState) {
        until(|| self.view(id).state == state && self.gateway.task(&id.into()).is_none()).await;
    }

    pub async fn break_journal(&self) {
        let sql = "CREATE TRIGGER broken BEFORE INSERT ON timeline BEGIN SELECT RAISE(ABORT, 'full'); END";
        self.journal
            .write(|db| db.execute_batch(sql))
            .await
            .unwrap();
    }

    pub async fn mend_journal(&self) {
        self.journal
            .write(|db| db.execute_batch("DROP TRIGGER broken"))
            .await
            .unwrap();
    }
}

/// A running attempt. Dropping it makes the worker panic.
pub struct Attempt {
    pub turn: Turn,
    pub link: TurnLink,
    end: oneshot::Sender<TurnEnd>,
}

impl Attempt {
    pub fn answer(self, text: &str) {
        self.end.send(TurnEnd::Answered(text.into())).unwrap();
    }

    pub fn hit_rate_limit(self) {
        self.end
            .send(TurnEnd::Unavailable {
                cause: Outage::RateLimited,
                detail: String::new(),
            })
            .unwrap();
    }
}

/// All the ports.
pub struct Stage {
    max_actors: Option<usize>,
    budgets: Mutex<Budgets>,
    pub tasks: Mutex<HashMap<TaskId, TaskView>>,
    launched: mpsc::UnboundedSender<Attempt>,
}

impl Stage {
    fn team(self: &Arc<Self>, settings: Settings) -> Team {
        let ports = Ports {
            authority: self.clone(),
            worker: self.clone(),
            summarizer: self.clone(),
            peers: self.clone(),
        };
        let mut team = Team::of_one(Agent::new(settings, ports));
        team.max_actors = self.max_actors;
        team.budgets = self.budgets.lock().unwrap().clone();
        team
    }

    async fn open(self: &Arc<Self>, settings: Settings, journal: &Journal) -> Gateway {
        let gateway = Gateway::start_team(self.team(settings), journal.clone())
            .await
            .unwrap();
        // Lets the first sweep go by, so that it cannot race with a test's webhooks.
        tokio::task::yield_now().await;
        gateway
    }
}

#[async_trait]
impl Authority for Stage {
    /// Panics on a task named `poison`, and so takes its actor down.
    async fn read(&self, task: &TaskId) -> Result<Option<TaskView>, AuthorityError> {
        assert_ne!(task.as_str(), "poison");
        Ok(self.tasks.lock().unwrap().get(task).cloned())
    }

    async fn list_active(&self) -> Result<Vec<Listed>, AuthorityError> {
        let tasks = self.tasks.lock().unwrap();
        let active = tasks.values().filter(|view| view.state.is_active());
        let listed = active.map(|view| Listed {
            created_at: view.messages[0].created_at,
            task: view.id.clone(),
            context: view.context.clone(),
        });
        Ok(listed.flat_map(|task| [task.clone(), task]).collect())
    }

    async fn reply(&self, reply: &Reply) -> Delivery {
        let mut tasks = self.tasks.lock().unwrap();
        let view = tasks.get_mut(&reply.task).unwrap();
        let mut said = message(Role::Worker, &reply.text);
        said.parts
            .extend(reply.artifacts.iter().flat_map(|it| it.parts.clone()));
        view.messages.push(said);
        view.state = reply.intent.map_or(TaskState::Working, Into::into);
        Delivery::Delivered
    }
}

#[async_trait]
impl Worker for Stage {
    async fn run(&self, turn: Turn, link: TurnLink) -> TurnEnd {
        let (end, ended) = oneshot::channel();
        self.launched
            .send(Attempt {
                turn,
                link: link.clone(),
                end,
            })
            .ok();
        tokio::select! {
            biased;
            () = link.stopped() => TurnEnd::Stopped,
            end = ended => end.expect("the test asked for a panic"),
        }
    }
}

#[async_trait]
impl Summarizer for Stage {
    async fn summarize(&self, _: &SummaryRequest) -> Result<String, String> {
        std::future::pending().await
    }
}

fn message(role: Role, text: &str) -> Message {
    Message {
        id: text.into(),
        role,
        parts: vec![Part::from_text(text)],
        created_at: Timestamp::now(),
    }
}

#[async_trait]
impl Peers for Stage {
    async fn call(&self, _: &PeerName, _: &PeerCall) -> Result<PeerView, PeerError> {
        Err(PeerError::Refused("there are no peers here".into()))
    }
}
