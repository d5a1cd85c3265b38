-- What onit knows of each task. `record` is the lifecycle's own state, as JSON;
-- the other columns repeat what queries need from it.
CREATE TABLE tasks (
    key        INTEGER PRIMARY KEY,
    id         TEXT NOT NULL UNIQUE,
    context    TEXT NOT NULL,
    caller     TEXT NOT NULL,
    state      TEXT NOT NULL,
    unfinished INTEGER NOT NULL,
    created_at INTEGER NOT NULL, -- milliseconds since 1970, like every time here
    updated_at INTEGER NOT NULL,
    ended_at   INTEGER,          -- set once retention may prune the task
    title      TEXT NOT NULL,    -- the start of the first message
    record     TEXT NOT NULL
) STRICT;
CREATE INDEX tasks_unfinished ON tasks (key) WHERE unfinished;
CREATE INDEX tasks_ended ON tasks (ended_at) WHERE ended_at IS NOT NULL;
CREATE INDEX tasks_context ON tasks (context);
CREATE INDEX tasks_caller ON tasks (caller);
CREATE INDEX tasks_state ON tasks (state);

-- What is kept of a pruned task, where its authority might show it as active again.
CREATE TABLE stubs (
    id     TEXT PRIMARY KEY,
    record TEXT NOT NULL
) STRICT;

CREATE TABLE timeline (
    key  INTEGER PRIMARY KEY,
    task INTEGER NOT NULL REFERENCES tasks ON DELETE CASCADE,
    at   INTEGER NOT NULL,
    note TEXT NOT NULL
) STRICT;
CREATE INDEX timeline_task ON timeline (task);

-- Which task delegated a peer's task, for webhooks that name only that.
CREATE TABLE delegations (
    task      INTEGER NOT NULL REFERENCES tasks ON DELETE CASCADE,
    peer_task TEXT NOT NULL,
    PRIMARY KEY (task, peer_task)
) STRICT, WITHOUT ROWID;
CREATE INDEX delegations_peer_task ON delegations (peer_task);

-- What onit has learned of its own set-up, such as the id of its webhook subscription.
CREATE TABLE facts (
    name  TEXT PRIMARY KEY,
    value TEXT NOT NULL
) STRICT;

-- The agent's own id for the conversation that it holds in a caller's context.
CREATE TABLE conversations (
    caller     TEXT NOT NULL,
    context    TEXT NOT NULL,
    agent      TEXT NOT NULL,
    id         TEXT NOT NULL,
    started_at INTEGER NOT NULL,
    updated_at INTEGER NOT NULL,
    UNIQUE (caller, context, agent)
) STRICT;
CREATE INDEX conversations_updated ON conversations (updated_at);

-- The embedded authority. A pruned task keeps its row here with `pruned` set,
-- so that a replayed webhook cannot start it again.
CREATE TABLE inbox_tasks (
    key        INTEGER PRIMARY KEY,
    id         TEXT NOT NULL UNIQUE,
    caller     TEXT NOT NULL,
    context    TEXT NOT NULL,
    state      TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    updated_at INTEGER NOT NULL,
    pruned     INTEGER NOT NULL DEFAULT 0
) STRICT;
CREATE INDEX inbox_tasks_state ON inbox_tasks (state, updated_at) WHERE NOT pruned;
CREATE INDEX inbox_tasks_caller ON inbox_tasks (caller, updated_at) WHERE NOT pruned;
CREATE INDEX inbox_tasks_context ON inbox_tasks (context) WHERE NOT pruned;
CREATE INDEX inbox_tasks_open ON inbox_tasks (caller) WHERE state IN ('submitted', 'working', 'input_required');

-- Each change to a task: its new state, and the message and artifacts that came with it.
CREATE TABLE inbox_events (
    key        INTEGER PRIMARY KEY,
    task       INTEGER NOT NULL REFERENCES inbox_tasks,
    at         INTEGER NOT NULL,
    state      TEXT NOT NULL,
    role       TEXT,
    message_id TEXT,
    sender     TEXT,    -- the caller, if it sent the message by A2A, where the id alone marks a retry
    serial     INTEGER, -- of the reply that this event records
    message    TEXT,
    artifacts  TEXT
) STRICT;
CREATE INDEX inbox_events_task ON inbox_events (task);
CREATE UNIQUE INDEX inbox_events_sent ON inbox_events (sender, message_id) WHERE sender IS NOT NULL;

-- Push subscriptions. `first` and `next` count the task's events from 1.
CREATE TABLE inbox_pushes (
    key    INTEGER PRIMARY KEY AUTOINCREMENT,
    task   INTEGER NOT NULL REFERENCES inbox_tasks,
    id     TEXT NOT NULL,
    target TEXT NOT NULL,
    first  INTEGER NOT NULL,
    next   INTEGER, -- NULL once the task's end has been sent
    UNIQUE (task, id)
) STRICT;
CREATE INDEX inbox_pushes_unfinished ON inbox_pushes (key) WHERE next IS NOT NULL;
