DROP INDEX tasks_agent;
CREATE INDEX tasks_agent ON tasks (agent);

-- A task from format 1 does not name its conversation. It is the context's, unless that began later.
UPDATE tasks SET record = json_set(record, '$.work.conversation', known.id)
FROM (SELECT caller AS caller_id, context, agent, id, started_at FROM conversations) AS known
WHERE (unfinished OR state = 'input_required')
    AND (known.context, known.agent) = (tasks.context, tasks.agent) AND started_at <= tasks.updated_at
    AND CASE WHEN json_valid(record) AND instr(record, '"started":true') THEN
        record ->> '$.caller.id' = caller_id AND coalesce(record ->> '$.work.attempts', 0) = 0
    END;

-- Those that the row's cost leaves out.
ALTER TABLE usage ADD COLUMN unpriced_tokens INTEGER NOT NULL DEFAULT 0;
-- The input and output tokens so far, as its agent last said.
ALTER TABLE conversations ADD COLUMN tokens TEXT;

-- What has been asked on a forge. `forge` names the agent and the repository, and `id` the event.
CREATE TABLE forge_requests (
    key     INTEGER PRIMARY KEY,
    forge   TEXT NOT NULL,
    id      TEXT NOT NULL,
    thread  INTEGER NOT NULL,
    context TEXT NOT NULL,
    is_open INTEGER NOT NULL,
    at      INTEGER NOT NULL,
    request TEXT NOT NULL,
    UNIQUE (forge, id)
) STRICT;
CREATE INDEX forge_requests_open ON forge_requests (forge) WHERE is_open;
CREATE INDEX forge_requests_thread ON forge_requests (forge, thread);
CREATE INDEX forge_requests_context ON forge_requests (forge, context);

-- Those that onit has opened. They outlive their tasks.
CREATE TABLE pull_requests (
    forge    TEXT NOT NULL,
    number   INTEGER NOT NULL,
    ended_at INTEGER,
    pull     TEXT NOT NULL,
    PRIMARY KEY (forge, number)
) STRICT, WITHOUT ROWID;

-- Which operator did it.
ALTER TABLE actions ADD COLUMN operator TEXT;
-- The request's fingerprint, if it is approved for the rest of its conversation, and by whom.
ALTER TABLE approvals ADD COLUMN remembered TEXT;
ALTER TABLE approvals ADD COLUMN approver TEXT;

-- With `worker.log`. `id` has the attempt's, and the agent's own for the call.
CREATE TABLE tool_calls (
    task     INTEGER NOT NULL REFERENCES tasks ON DELETE CASCADE,
    id       TEXT NOT NULL,
    number   INTEGER NOT NULL,
    revision INTEGER NOT NULL,
    at       INTEGER NOT NULL,
    tool     TEXT NOT NULL,
    line     TEXT NOT NULL,
    failed   INTEGER,
    PRIMARY KEY (task, id)
) STRICT;
