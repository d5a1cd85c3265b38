-- Large text, files and JSON. Rows elsewhere refer to them by hash.
CREATE TABLE contents (
    key   INTEGER PRIMARY KEY,
    hash  TEXT NOT NULL UNIQUE, -- SHA-256, in hex
    bytes INTEGER NOT NULL
) STRICT;

CREATE TABLE content_pieces (
    content INTEGER NOT NULL REFERENCES contents ON DELETE CASCADE,
    number  INTEGER NOT NULL, -- from 0, and written in order
    piece   BLOB NOT NULL,    -- 192 KiB, but for the last
    UNIQUE (content, number)
) STRICT;

-- Which tasks keep a content from being freed. It is stored before its task is.
CREATE TABLE content_uses (
    task    TEXT NOT NULL,
    content INTEGER NOT NULL REFERENCES contents,
    at      INTEGER NOT NULL,
    PRIMARY KEY (task, content)
) STRICT, WITHOUT ROWID;
CREATE INDEX content_uses_content ON content_uses (content);

-- `agent` is the one that a task was sent to. A task's id is unique across agents, so it alone names the task.
ALTER TABLE tasks ADD COLUMN agent TEXT NOT NULL DEFAULT 'worker';
-- Its record has an attempt that has not ended, or is not wrapped up.
ALTER TABLE tasks ADD COLUMN running INTEGER NOT NULL DEFAULT 0;
CREATE INDEX tasks_agent ON tasks (agent) WHERE agent != 'worker';

CREATE TABLE new_conversations (
    caller     TEXT NOT NULL,
    context    TEXT NOT NULL,
    program    TEXT NOT NULL, -- the kind of worker that knows the id
    id         TEXT NOT NULL,
    started_at INTEGER NOT NULL,
    updated_at INTEGER NOT NULL,
    agent      TEXT NOT NULL,
    cost_usd   REAL, -- its total so far, from which the next attempt's share is counted
    UNIQUE (caller, context, program, agent)
) STRICT;
INSERT INTO new_conversations SELECT *, 'worker', (
    SELECT note ->> 'conversation_cost_usd' FROM tasks JOIN timeline ON task = tasks.key
    WHERE context = old.context AND at >= old.started_at AND CASE
        WHEN substr(note, 1, 17) = '{"event":"usage",' AND json_valid(note) AND json_valid(record)
        THEN record ->> '$.caller.id' = old.caller
    END
    ORDER BY timeline.key DESC LIMIT 1
) FROM conversations AS old;
DROP TABLE conversations;
ALTER TABLE new_conversations RENAME TO conversations;
CREATE INDEX conversations_updated ON conversations (updated_at);

-- Each attempt's own share, as it last reported it.
CREATE TABLE usage (
    task          INTEGER NOT NULL REFERENCES tasks ON DELETE CASCADE,
    attempt       TEXT NOT NULL,
    input_tokens  INTEGER NOT NULL,
    output_tokens INTEGER NOT NULL,
    cost_usd      REAL,
    PRIMARY KEY (task, attempt)
) STRICT, WITHOUT ROWID;

-- The sums of those shares, by the day on which they were reported. They outlive retention.
CREATE TABLE daily_usage (
    day             TEXT NOT NULL, -- such as 2026-12-31, in UTC
    caller          TEXT NOT NULL,
    agent           TEXT NOT NULL,
    tasks           INTEGER NOT NULL,
    input_tokens    INTEGER NOT NULL,
    output_tokens   INTEGER NOT NULL,
    unpriced_tokens INTEGER NOT NULL, -- those of the two that `cost_usd` does not cover
    cost_usd        REAL,
    PRIMARY KEY (day, caller, agent)
) STRICT, WITHOUT ROWID;

-- JSON that a task keeps outside its record, such as the list of a peer's files.
CREATE TABLE attachments (
    task  INTEGER NOT NULL REFERENCES tasks ON DELETE CASCADE,
    name  TEXT NOT NULL,
    value TEXT NOT NULL,
    UNIQUE (task, name)
) STRICT;

-- What the operator has done.
CREATE TABLE actions (
    key     INTEGER PRIMARY KEY,
    at      INTEGER NOT NULL,
    action  TEXT NOT NULL,
    task    TEXT,
    subject TEXT -- a message, a task, an agent or a caller, as the action has it
) STRICT;
CREATE INDEX actions_task ON actions (task) WHERE task IS NOT NULL;

-- The callers that `onit callers` has added.
CREATE TABLE callers (
    name      TEXT PRIMARY KEY,
    hash      BLOB NOT NULL, -- SHA-256 of the token
    issued_at INTEGER NOT NULL
) STRICT;

-- Which task has made a request for approval. The request itself is in the task's record and timeline.
CREATE TABLE approvals (
    id   TEXT PRIMARY KEY,
    task INTEGER NOT NULL REFERENCES tasks ON DELETE CASCADE
) STRICT, WITHOUT ROWID;
CREATE INDEX approvals_task ON approvals (task);

-- A task's row says all that a change to it must check, so no change reads its events.
ALTER TABLE inbox_tasks ADD COLUMN events INTEGER NOT NULL DEFAULT 1; -- the position of its last event
ALTER TABLE inbox_tasks ADD COLUMN latest_caller INTEGER NOT NULL DEFAULT 1; -- and that of its caller's last message
ALTER TABLE inbox_tasks ADD COLUMN hops INTEGER NOT NULL DEFAULT 0; -- the highest `onit.hops` of those messages
ALTER TABLE inbox_tasks ADD COLUMN agent TEXT NOT NULL DEFAULT 'worker';
ALTER TABLE inbox_tasks ADD COLUMN handle TEXT; -- who began the work, if `caller` is an agent that delegated it

DROP INDEX inbox_tasks_open;
CREATE INDEX inbox_tasks_open ON inbox_tasks (agent, caller) WHERE state IN ('submitted', 'working', 'input_required');

ALTER TABLE inbox_events ADD COLUMN position INTEGER NOT NULL DEFAULT 1; -- in its task, from 1
ALTER TABLE inbox_events ADD COLUMN kind TEXT; -- of a reply, as the timeline names it
ALTER TABLE inbox_events ADD COLUMN agent TEXT NOT NULL DEFAULT 'worker';

CREATE TEMP TABLE kinds (task TEXT, serial INTEGER, kind TEXT, PRIMARY KEY (task, serial)) WITHOUT ROWID;
INSERT OR REPLACE INTO kinds
SELECT id, note ->> 'serial', note ->> 'kind' FROM timeline JOIN tasks ON tasks.key = task
WHERE substr(note, 1, 17) = '{"event":"wrote",' AND json_valid(note);
UPDATE inbox_events SET position = numbered.position, kind = (
    SELECT kind FROM kinds JOIN inbox_tasks ON id = kinds.task
    WHERE inbox_tasks.key = inbox_events.task AND kinds.serial = inbox_events.serial
)
FROM (SELECT key, row_number() OVER (PARTITION BY task ORDER BY key) AS position FROM inbox_events) AS numbered
WHERE numbered.key = inbox_events.key AND numbered.position > 1;
DROP TABLE kinds;

UPDATE inbox_tasks SET (events, latest_caller, hops) = (
    SELECT
        coalesce(max(position), 1),
        coalesce(max(position) FILTER (WHERE role = 'caller'), 1),
        coalesce(max(CASE
            WHEN role != 'caller' OR NOT json_valid(message) THEN 0
            WHEN json_type(message, '$.metadata."onit.hops"') IN ('integer', 'real')
            THEN min(max(CAST(message ->> '$.metadata."onit.hops"' AS INTEGER), 0), 4294967295)
        END), 0)
    FROM inbox_events WHERE task = inbox_tasks.key
);

DROP INDEX inbox_events_task;
DROP INDEX inbox_events_sent;
CREATE UNIQUE INDEX inbox_events_position ON inbox_events (task, position);
CREATE UNIQUE INDEX inbox_events_sent ON inbox_events (sender, message_id, agent) WHERE sender IS NOT NULL;
-- Most tasks have no row in these, and so pay nothing for them.
CREATE INDEX inbox_events_follow_ups ON inbox_events (task, position) WHERE role = 'caller' AND position > 1;
CREATE INDEX inbox_events_follow_up_ids ON inbox_events (task, message_id) WHERE role = 'caller' AND position > 1;
CREATE INDEX inbox_events_artifacts ON inbox_events (task, position) WHERE artifacts IS NOT NULL;

-- The start of what each task's caller has said, for searches.
CREATE TABLE requests (
    task INTEGER PRIMARY KEY REFERENCES tasks ON DELETE CASCADE,
    text TEXT NOT NULL
) STRICT;
INSERT INTO requests
SELECT task, substr(group_concat(substr(said, 1, 8192), char(10)), 1, 8192) FROM (
    SELECT task, coalesce(value ->> 'text', value ->> 'filename') AS said
    FROM timeline, json_each(CASE WHEN substr(note, 1, 17) = '{"event":"heard",' AND json_valid(note) THEN note END, '$.parts')
    WHERE type = 'object'
) WHERE said IS NOT NULL GROUP BY task;

-- A reply's note has its artifacts, as the operator sees them whichever the authority is.
UPDATE timeline SET note = json_set(note, '$.artifacts', json(reply.artifacts))
FROM (
    SELECT tasks.key AS task, serial, artifacts FROM inbox_events
    JOIN inbox_tasks ON inbox_tasks.key = inbox_events.task JOIN tasks USING (id)
    WHERE artifacts IS NOT NULL AND json_valid(artifacts)
) AS reply
WHERE timeline.task = reply.task
    AND CASE WHEN substr(note, 1, 17) = '{"event":"wrote",' AND json_valid(note) THEN note ->> 'serial' END = reply.serial;
