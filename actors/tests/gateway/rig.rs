//! A gateway whose authority and worker are played by the test.
#![allow(
    clippy::unwrap_used,
    reason = "clippy does not see that these helpers serve tests"
)]

use std::{
    collections::{HashMap, HashSet},
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
    thread::{self, ThreadId},
    time::Duration,
};

use async_trait::async_trait;
use jiff::Timestamp;
use onit_actors::{journal::Journal, lifecycle::*, model::*, ports::*, supervisor::*};
use tempfile::TempDir;
use tokio::{
    sync::{Semaphore, mpsc, oneshot},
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
        Self::start_with(MAX_ACTORS, adjust).await
    }

    pub async fn start_with(max_actors: usize, adjust: impl FnOnce(&mut Settings)) -> Self {
        let policy = Policy {
            interval_seconds: 0,
            retry: Duration::from_millis(20),
            max_attempts: 3,
            turn_timeout: NEVER,
            outage_limit: NEVER,
            delegation_timeout: NEVER,
            poll_interval: NEVER,
            max_hops: 1,
            ..Policy::default()
        };
        let mut settings = Settings {
            policy,
            max_concurrent: 2,
            max_queued: 100,
            sweep_interval: NEVER,
            program: "stage",
        };
        adjust(&mut settings);
        let folder = TempDir::new().unwrap();
        let journal = Journal::open(&folder.path().join("journal.db")).unwrap();
        let (launched, attempts) = mpsc::unbounded_channel();
        let stage = Arc::new(Stage {
            max_actors,
            grace: Mutex::new(NEVER),
            sweeps: 0.into(),
            threads: Mutex::default(),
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
        soon(self.gateway.shut_down(ShutdownMode::Stop)).await;
        self.gateway = self.stage.open(self.settings, &self.journal).await;
    }

    pub async fn set_grace(&self, grace: Duration) {
        *self.stage.grace.lock().unwrap() = grace;
        self.reload().await;
    }

    async fn reload(&self) {
        let team = self.stage.team(self.settings);
        soon(self.gateway.reconfigure(team)).await.unwrap();
    }

    /// Reloads, with this budget for every caller.
    pub async fn allow_tokens(&self, tokens: u64) {
        self.stage
            .budgets
            .lock()
            .unwrap()
            .0
            .entry("default".into())
            .or_default()
            .tokens = Some(tokens);
        self.reload().await;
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

    pub async fn webhook(&self, id: &str) -> Result<Disposition, Unavailable> {
        let hint = Hint::Message {
            context: id.into(),
            message: None,
        };
        soon(self.gateway.submit(
            Route::to(&AgentName::default(), &id.into()),
            Request::Hint(hint),
        ))
        .await
        .map(|verdict| verdict.disposition)
    }

    pub async fn submit(&self, id: &str) -> Result<Disposition, Unavailable> {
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
        until(|| self.view(id).state == state && self.gateway.monitor.task(&id.into()).is_none())
            .await;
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
            .send(TurnEnd::unavailable(Outage::RateLimited, ""))
            .unwrap();
    }
}

/// All the ports.
pub struct Stage {
    max_actors: usize,
    grace: Mutex<Duration>,
    sweeps: AtomicUsize,
    /// Those on which the authority was read.
    pub threads: Mutex<HashSet<ThreadId>>,
    budgets: Mutex<Budgets>,
    pub tasks: Mutex<HashMap<TaskId, TaskView>>,
    launched: mpsc::UnboundedSender<Attempt>,
}

impl Stage {
    fn team(self: &Arc<Self>, settings: Settings) -> Team {
        let summarizer = LimitedSummarizer {
            inner: self.clone(),
            permits: Semaphore::new(1),
            timeout: Duration::from_millis(20),
        };
        let agent = Agent {
            settings,
            authority: self.clone(),
            worker: self.clone(),
            summarizer: Arc::new(summarizer),
            peers: self.clone(),
        };
        Team {
            agents: [(AgentName::default(), agent)].into(),
            budgets: self.budgets.lock().unwrap().clone(),
            grace: *self.grace.lock().unwrap(),
            retention: None,
            max_actors: self.max_actors,
        }
    }

    async fn open(self: &Arc<Self>, settings: Settings, journal: &Journal) -> Gateway {
        let sweeps = self.sweeps.load(SeqCst);
        let gateway = Gateway::start(self.team(settings), journal.clone())
            .await
            .unwrap();
        // Lets the first sweep go by, so that it cannot race with a test's webhooks.
        until(|| self.sweeps.load(SeqCst) > sweeps).await;
        gateway
    }
}

#[async_trait]
impl Authority for Stage {
    /// Panics on a task named `poison`, and so takes its actor down.
    async fn read(&self, task: &TaskId, _: &Window) -> Result<Option<TaskView>, PortError> {
        assert_ne!(task.as_str(), "poison");
        self.threads.lock().unwrap().insert(thread::current().id());
        Ok(self.tasks.lock().unwrap().get(task).cloned())
    }

    async fn dialogue(&self, _: &TaskId) -> Result<Vec<Message>, PortError> {
        Ok(Vec::new())
    }

    async fn prune(&self, _: Timestamp) -> Result<bool, PortError> {
        Ok(false)
    }

    async fn list_active(&self) -> Result<Vec<Listed>, PortError> {
        self.sweeps.fetch_add(1, SeqCst);
        let tasks = self.tasks.lock().unwrap();
        let active = tasks.values().filter(|view| view.state.is_active());
        let listed = active.map(|view| Listed {
            created_at: view.messages[0].created_at,
            task: view.id.clone(),
            context: view.context.clone(),
        });
        Ok(listed.flat_map(|task| [task.clone(), task]).collect())
    }

    async fn reply(&self, reply: Reply) -> Delivery {
        let mut tasks = self.tasks.lock().unwrap();
        let view = tasks.get_mut(&reply.task).unwrap();
        view.messages.push(message(Role::Worker, &reply.text));
        view.state = reply.kind.intent().map_or(TaskState::Working, Into::into);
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
        end = ended => end.expect("the test asked for a panic"), }
    }

    async fn attach(&self, _: TurnLink) -> TurnEnd {
        TurnEnd::Lost
    }

    async fn wrap_up(&self, _: WrapUp) -> Result<Done, WorkError> {
        Err(WorkError::Failed("no attempt here has a checkout".into()))
    }

    async fn discard(&self, _: TaskRef, _: Checkout) {}
}

#[async_trait]
impl Summarizer for Stage {
    async fn summarize(&self, _: &SummaryRequest) -> anyhow::Result<Summary> {
        std::future::pending().await
    }
}

fn message(role: Role, text: &str) -> Message {
    Message {
        metadata: None,
        id: text.into(),
        role,
        parts: vec![Part::from_text(text)],
        created_at: Timestamp::now(),
    }
}

#[async_trait]
impl Peers for Stage {
    async fn call(&self, _: &TaskRef, _: &PeerName, _: &PeerCall) -> Result<PeerView, PeerError> {
        Err(PeerError::Refused("there are no peers here".into()))
    }
}
