"""The embedded inbox as the authority."""

import sqlite3
from contextlib import closing

from rig.onit import CALLER_TOKENS, Onit
from rig.wire import Json, call

from .authority import Message

# These come by webhook, whose sender chooses the id that the triggers look for.
OBSTRUCTED = ("verifying", "acknowledging", "replying")
TRIGGERS = """
    CREATE TRIGGER no_admission BEFORE INSERT ON tasks WHEN new.id = 'verifying'
        BEGIN SELECT RAISE(ABORT, 'refused'); END;
    CREATE TRIGGER no_reply BEFORE INSERT ON inbox_events
        WHEN ((SELECT id FROM inbox_tasks WHERE key = new.task), new.serial)
            IN (VALUES ('acknowledging', 1), ('replying', 2))
        BEGIN SELECT RAISE(ABORT, 'refused'); END"""


class Embedded:
    def __init__(self, onit: Onit) -> None:
        self.ids: dict[str, str] = {}
        self._onit, self._caller = onit, onit.caller(token=CALLER_TOKENS["ci"])

    def send(self, message: Message) -> None:
        if message.task in OBSTRUCTED:
            return self._send_webhook(message)
        fields = {
            "messageId": message.id,
            "contextId": message.context,
            "role": "ROLE_USER",
            "parts": message.parts,
            "metadata": message.metadata,
            "extensions": ["urn:example:extension"],
            "referenceTaskIds": ["an-earlier-task"],
        }
        if message.id != message.task:
            fields["taskId"] = self.ids[message.task]
        configuration = {"returnImmediately": True, "historyLength": 0}
        task = self._caller.call("SendMessage", message=fields, configuration=configuration)["task"]
        assert self.ids.setdefault(message.task, task["id"]) == task["id"], "a second task began"

    def cancel(self, task: str) -> None:
        self._caller.call("CancelTask", id=self.ids[task])

    def obstruct(self) -> None:
        self._execute(TRIGGERS)

    def clear(self) -> None:
        # The last connection to close would fold the crash's log into the file, and spare
        # the next onit that. One that only reads cannot.
        uri = f"{self._onit.journal.as_uri()}?mode=ro"
        with closing(sqlite3.connect(uri, uri=True)) as reader:
            reader.execute("PRAGMA user_version").fetchall()
            self._execute("DROP TRIGGER no_admission; DROP TRIGGER no_reply")

    def replies(self, task: str) -> list[str]:
        history = self._caller.call("GetTask", id=self.ids[task])["history"]
        return [it["parts"][0]["text"] for it in history if it["role"] == "ROLE_AGENT"]

    def attachments(self, task: str) -> list[Json]:
        artifacts = self._caller.call("GetTask", id=self.ids[task], historyLength=0)["artifacts"]
        return [part for it in artifacts if it["name"] != "answer" for part in it["parts"]]

    def _send_webhook(self, message: Message) -> None:
        self.ids[message.task] = message.task
        ids = {"task_id": message.task, "context_id": message.context, "message_id": message.id}
        event = {"event_type": "a2a.task.message", "data": ids | {"parts": message.parts}}
        answer = call(f"{self._onit.url}/webhook", event, token=self._caller.token)
        assert answer.status == 200 or (answer.status, message.task) == (503, "verifying"), answer

    def _execute(self, sql: str) -> None:
        with closing(sqlite3.connect(self._onit.journal, timeout=30)) as db:
            db.executescript(f"PRAGMA wal_autocheckpoint = 0; {sql}")
