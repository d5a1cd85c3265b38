//! The three ways to change a task: a message, a cancellation and a reply.
//!
//! Each is checked and written in one transaction. The second of two racing changes therefore
//! sees the first, and a task ends once.

use jiff::Timestamp;
use onit_actors::{
    content::Text,
    lifecycle::{Cancellation, Unavailable},
    model::{
        AgentName, Caller, CallerId, ContextId, Delivery, Exhausted, Failure, Kind, Part, Reply,
        Role, TaskId, TaskState,
    },
    supervisor::Allowance,
};
use rusqlite::{Connection, Result};
use serde_json::Map;

use super::{
    InboxEvent, StoredMessage,
    rows::{self, Labels, Latest},
    subscriptions::{self, PushTarget},
    task::Header,
};
use crate::{a2a::KIND_KEY, base::new_id};

/// Far more than one caller has use for, and a tenth of the default queue.
const OPEN_TASKS_AMONG_OTHERS: u32 = 1000;

/// Why the inbox changed nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    /// There is no such task, or it is another caller's.
    #[error("there is no such task")]
    Missing,
    #[error("another caller or agent has a task with this id")]
    Taken,
    #[error("the task is in another context")]
    OtherContext,
    #[error("the task has ended")]
    Ended,
    #[error("the caller has sent a message since the one that it cancels")]
    Late,
    #[error("the task has too many push configs")]
    TooManyPushes,
    #[error(transparent)]
    OverBudget(Exhausted),
    #[error(transparent)]
    Unavailable(#[from] Unavailable),
}

/// The outer error is the database's, and undoes the change.
pub type Decision<T> = Result<Result<T, Refusal>>;

/// A caller's message, and where it is to go.
pub struct PostRequest {
    pub agent: AgentName,
    pub caller: Caller,
    pub task: TaskId,
    /// `None` means the task's own, or a new one for a new task.
    pub context: Option<ContextId>,
    pub message: StoredMessage,
    pub hops: u32,
    pub via: Via,
    pub push: Option<PushTarget>,
}

impl PostRequest {
    /// Whether its caller and its message's id alone mark a retry.
    fn is_known_by_sender(&self, rules: Rules) -> bool {
        match self.via {
            Via::Webhook => false,
            Via::Delegation | Via::Answer => true,
            Via::Opening | Via::FollowUp => rules.deduplicate,
        }
    }
}

/// The task that holds a caller's message.
#[derive(Clone, Debug)]
pub struct Posted {
    pub task: Header,
    /// How many events the task had with that message. `None` for a repeat, which added none.
    pub position: Option<u32>,
}

/// What the operator has decided about callers' messages.
#[derive(Clone, Copy, Debug, Default)]
pub struct Rules {
    /// For each caller.
    pub max_open_tasks: Option<u32>,
    /// Whether an A2A message id that its caller has used before marks a retry.
    pub deduplicate: bool,
}

impl Rules {
    /// Adds the default limit. A lone caller can crowd out no one, so only the queue limits it.
    #[must_use]
    pub fn among(self, callers: usize) -> Self {
        let default = (callers > 1).then_some(OPEN_TASKS_AMONG_OTHERS);
        Self {
            max_open_tasks: self.max_open_tasks.or(default),
            ..self
        }
    }
}

/// All that a caller's message is judged by.
#[derive(Clone, Copy)]
pub struct Limits {
    pub rules: Rules,
    pub allowance: Allowance,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Via {
    /// The sender names the task, new or not, and a message id is unique only within it.
    Webhook,
    /// An A2A message that names no task.
    Opening,
    /// An A2A message to a task that must exist.
    FollowUp,
    /// Another agent of this onit starts a task. It is a part of one that was accepted, so no budget applies.
    Delegation,
    /// That agent answers the task's question.
    Answer,
}

/// Where a message that is not refused belongs.
pub enum Destination {
    /// This task has it already.
    Repeat(Header),
    NewTask,
    /// `is_id_taken` is possible only where a repeated id is not taken for a retry.
    Task {
        task: Header,
        is_id_taken: bool,
    },
}

/// Decides on a caller's message, and writes nothing.
pub fn check(
    db: &Connection,
    posting: &PostRequest,
    Limits { rules, allowance }: Limits,
) -> Decision<Destination> {
    let PostRequest {
        agent,
        message,
        via,
        ..
    } = posting;
    let caller = &posting.caller.id;
    let repeat = |task: Header| match task.pruned {
        true => Ok(Err(Refusal::Ended)),
        false => Ok(Ok(Destination::Repeat(task))),
    };
    if posting.is_known_by_sender(rules)
        && let Some(first) = rows::recipient(db, agent, caller, &message.id)?
    {
        return repeat(first);
    }
    let task = match rows::header(db, &posting.task)? {
        None if matches!(via, Via::FollowUp | Via::Answer) => return Ok(Err(Refusal::Missing)),

        None if *via == Via::Webhook && rows::is_held_elsewhere(db, agent, &posting.task)? => {
            return Ok(Err(Refusal::Taken));
        }
        None if is_at_limit(db, posting, rules)? => {
            return Ok(Err(Unavailable::TooManyOpenTasks.into()));
        }
        None if *via == Via::Delegation => return Ok(Ok(Destination::NewTask)),
        None => {
            return Ok(allowance
                .task
                .map(|()| Destination::NewTask)
                .map_err(Refusal::OverBudget));
        }
        Some(task) if task.caller != *caller || task.agent != *agent => {
            return Ok(Err(match via {
                Via::Webhook => Refusal::Taken,
                _ => Refusal::Missing,
            }));
        }
        Some(task)
            if posting
                .context
                .as_ref()
                .is_some_and(|it| *it != task.context) =>
        {
            return Ok(Err(Refusal::OtherContext));
        }
        Some(task) => task,
    };
    let is_id_taken = rows::has_caller_message(db, &task, &message.id)?;
    if is_id_taken && (rules.deduplicate || *via == Via::Webhook) {
        return repeat(task);
    }
    if task.state.is_terminal() {
        return Ok(Err(Refusal::Ended));
    }
    // Not the answer that a turn at work waits for, which may be a no.
    if let Err(cause) = allowance.turn
        && *via != Via::Answer
        && !rows::shows_approval(db, &task)?
    {
        return Ok(Err(Refusal::OverBudget(cause)));
    }
    if let Some(push) = &posting.push
        && let Err(refusal) = subscriptions::check_room(db, &task, push)?
    {
        return Ok(Err(refusal));
    }
    Ok(Ok(Destination::Task { task, is_id_taken }))
}

/// Records a caller's message unless it is a repeat.
pub fn post(
    db: &Connection,
    posting: PostRequest,
    limits: Limits,
    now: Timestamp,
) -> Decision<Posted> {
    let destination = check(db, &posting, limits)?;
    let is_known_by_sender = posting.is_known_by_sender(limits.rules);

    let PostRequest {
        agent,
        via,
        caller,
        task,
        context,
        mut message,
        hops,
        push,
    } = posting;
    let task = match destination {
        Err(refusal) => return Ok(Err(refusal)),
        Ok(Destination::Repeat(task)) => {
            let position = None;
            return Ok(Ok(Posted { task, position }));
        }
        Ok(Destination::NewTask) => {
            let mut context = context.unwrap_or_else(new_id);
            if via == Via::Delegation {
                context = idle_context(db, &agent, &caller.id, &context)?;
            }
            rows::create(db, &task, &agent, &caller, &context, now)?
        }
        Ok(Destination::Task { task, is_id_taken }) => {
            // The id names a generation, so it must differ from the others in its task.
            if is_id_taken {
                message.id = format!("{}-{}", message.id, new_id::<String>()).into();
            }
            task
        }
    };
    let sender = is_known_by_sender.then_some(&caller.id);
    let state = if task.state.is_active() {
        task.state
    } else {
        TaskState::Working
    };
    let event = InboxEvent {
        position: task.events + 1,
        at: now,
        state,
        message: Some((Role::Caller, message)),
        artifacts: Vec::new(),
    };
    let labels = Labels {
        sender,
        hops,
        ..Labels::default()
    };
    rows::append(db, &task, &event, labels)?;
    let task = Header {
        state,
        events: event.position,
        ..task
    };
    if let Some(push) = &push {
        subscriptions::subscribe(db, &task, push)?;
    }
    let position = Some(event.position);
    Ok(Ok(Posted { task, position }))
}

/// The first of `STEM-1`, `STEM-2` and so on in which nothing is at work. A context's tasks run in turn,
/// so a later delegation goes on in an earlier one's conversation, and those made together run together.
fn idle_context(
    db: &Connection,
    agent: &AgentName,
    caller: &CallerId,
    stem: &ContextId,
) -> Result<ContextId> {
    let mut number = 1;
    loop {
        let context = format!("{stem}-{number}").into();
        if !rows::has_active_task(db, agent, caller, &context)? {
            return Ok(context);
        }
        number += 1;
    }
}

fn is_at_limit(db: &Connection, posting: &PostRequest, rules: Rules) -> Result<bool> {
    match rules.max_open_tasks {
        Some(limit) => Ok(rows::open_tasks(db, &posting.agent, &posting.caller.id)? >= limit),
        None => Ok(false),
    }
}

pub enum Canceler {
    /// A caller, by A2A.
    Caller(CallerId),
    /// A caller, by a webhook, which may come late or twice.
    Webhook(CallerId, Cancellation),
    Operator,
}

/// Cancels a task, and returns the cancellation that its actor should be given.
pub fn cancel(
    db: &Connection,
    agent: &AgentName,
    id: &TaskId,
    by: &Canceler,
    now: Timestamp,
) -> Decision<Cancellation> {
    let Some(task) = rows::header(db, id)?.filter(|it| it.agent == *agent) else {
        return Ok(Err(Refusal::Missing));
    };
    let webhook = match by {
        Canceler::Caller(caller) if *caller != task.caller => return Ok(Err(Refusal::Missing)),
        Canceler::Webhook(caller, _) if *caller != task.caller => return Ok(Err(Refusal::Taken)),
        Canceler::Webhook(_, cancellation) => Some(cancellation),
        Canceler::Caller(_) | Canceler::Operator => None,
    };
    if webhook.is_some_and(|asked| asked.context != task.context) {
        return Ok(Err(Refusal::OtherContext));
    }
    // A webhook's first delivery may have got this far and no further, so its repeat goes on.
    let is_repeat = webhook.is_some() && task.state == TaskState::Canceled && !task.pruned;
    if task.state.is_terminal() && !is_repeat {
        return Ok(Err(Refusal::Ended));
    }
    let latest = rows::latest_caller_message(db, &task)?;
    if webhook.is_some_and(|asked| is_late(asked, &latest)) {
        return Ok(Err(Refusal::Late));
    }

    if !is_repeat {
        let explanation = || from_worker(Failure::CanceledByOperator.to_string().into());
        let event = InboxEvent {
            position: task.events + 1,
            at: now,
            state: TaskState::Canceled,
            message: matches!(by, Canceler::Operator).then(explanation),
            artifacts: Vec::new(),
        };
        rows::append(db, &task, &event, Labels::default())?;
    }
    Ok(Ok(Cancellation {
        context: task.context,
        message: Some(latest.id),
        at: now,
        discards: false,
    }))
}

/// Records a receipt, an update or an outcome, once. `text` is the reply's, or a reference to it.
pub fn reply(db: &Connection, reply: Reply, text: Text, now: Timestamp) -> Result<Delivery> {
    let Some(task) = rows::header(db, &reply.task)? else {
        return Ok(Delivery::Stopped);
    };
    if rows::has_reply(db, &task, reply.serial)? {
        return Ok(Delivery::Delivered);
    }
    if !task.state.is_active() && !rows::shows_approval(db, &task)? {
        return Ok(Delivery::Stopped);
    }
    if reply.kind.intent().is_some() && rows::latest_caller_message(db, &task)?.id != reply.answers
    {
        return Ok(Delivery::Superseded);
    }
    let (role, mut message) = from_worker(text);
    // A client may show an update in passing, and ask its user for an approval.
    if matches!(reply.kind, Kind::Update | Kind::ApprovalRequest) {
        message.metadata = Some(Map::from_iter([(
            KIND_KEY.into(),
            reply.kind.to_string().into(),
        )]));
    }
    let event = InboxEvent {
        position: task.events + 1,
        at: now,
        state: reply
            .kind
            .intent()
            .map_or(TaskState::Working, TaskState::from),
        message: Some((role, message)),
        artifacts: reply.artifacts,
    };
    let labels = Labels {
        serial: Some(reply.serial),
        kind: Some(reply.kind),
        ..Labels::default()
    };
    rows::append(db, &task, &event, labels)?;
    Ok(Delivery::Delivered)
}

/// Nothing can cancel a task before it exists, so only a follow-up's time is compared.
fn is_late(cancellation: &Cancellation, latest: &Latest) -> bool {
    match &cancellation.message {
        Some(named) => *named != latest.id,
        None => latest.is_follow_up && latest.at > cancellation.at,
    }
}

fn from_worker(text: Text) -> (Role, StoredMessage) {
    (
        Role::Worker,
        StoredMessage::new(new_id(), vec![Part::from_text(text)]),
    )
}
