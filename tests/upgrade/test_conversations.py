"""An agent goes on with the conversations that it held under the released onit."""

from rig.wait import wait_for

from .authority import Message
from .migration import upgrade
from .turns import AGENT

BEFORE = """
if is_told Slowly; then begin cut-off; start_tool one; pause; fi
begin finished; answer first
"""
AFTER = """
conversation=$(sed -n 's/^--resume=//p' "$run/arguments")
begin "${conversation:=new}"; answer "in $conversation"
"""


def test_conversations_are_resumed(onit, authority):
    def send(task, context, text):
        authority.send(Message(task, task, context, [{"text": text}], {}))

    def answer(task):
        onit.wait_for_rest(authority.ids[task], "completed")
        return authority.replies(task)[1:]

    def has_used_a_tool():
        return onit.wait_for_phase(authority.ids["interrupted"], "running")["tools"]

    script = onit.folder / "script"
    script.write_text(BEFORE)
    onit.start(worker={"kind": "claude", "command": ["sh", AGENT, onit.folder]})
    send("first", "one", "Quickly")
    assert answer("first") == ["first"]
    send("interrupted", "two", "Slowly")
    wait_for("the agent to be at work", has_used_a_tool)
    # Writes are in order, so once this is on disk the conversation is too.
    send("queued", "three", "Quickly")
    onit.wait_for_phase(authority.ids["queued"], "queued")
    onit.kill()

    script.unlink()
    script.write_text(AFTER)
    upgrade(onit)
    send("second", "one", "Go on")

    assert answer("interrupted") == ["in cut-off"]
    assert answer("queued") == ["in new"]
    assert answer("second") == ["in finished"]
