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
