"""The operator is told the same of a finished task, down to each entry of its timeline."""

import json

from rig.git import create_repository
from rig.wait import wait_for

from .answers import assert_kept, facts
from .authority import Message
from .migration import upgrade
from .releases import since
from .turns import AGENT

pytestmark = since("254f5d8")

USAGE = json.dumps({"input_tokens": 900, "output_tokens": 40, "cost_usd": 0.5})


def assert_told_the_same(onit, events):
    """The timelines must have these events, or the comparison would say nothing of them."""
    wait_for("every actor to end", lambda: not onit.admin("actors")["tasks"])
    tasks = [it["task_id"] for it in onit.admin("tasks")["tasks"]]
    routes = ["tasks", "actions", *(f"tasks/{it}{end}" for it in tasks for end in ("", "/brief"))]
    before = {route: facts(onit.admin(route)) for route in routes}
    assert set(events.split()) <= {event for task in tasks for event in onit.events(task)}

    upgrade(onit)

    assert_kept(before, {route: onit.admin(route) for route in routes})


def test_of_answers_failures_and_cancellations(onit, authority, turns, send):
    onit.start(progress={"interval_seconds": 1})
    send(f"call tool '{{\"name\": \"grep\"}}'; call usage '{USAGE}'; echo Done.")
    send("echo The disk is full. >&2; exit 3")
    send("outcome fail Impossible.")
    asking = send("outcome ask_caller Which?")
    asking.replies_once("input_required")
    asking.follow_up("echo Done.")
    followed = send("pause; echo First.")
    turn = turns.paused(followed.id)
    wait_for("an update", followed.replies)
    followed.follow_up("echo Second.")
    turn.resume()
    canceled, stopped = send("pause"), send("pause")
    turns.paused(canceled.id)
    canceled.cancel()
    turns.paused(stopped.id)
    onit.admin(f"tasks/{stopped.id}/cancel", {})

    routine = "judged heard admitted wrote delivered queued started fenced"
    assert_told_the_same(onit, f"{routine} usage ended tombstoned operator")


def test_of_what_the_authority_refused(onit, authority, turns):
    def send(task, text, context=""):
        authority.send(Message(task, task, context or task, [{"text": text}], {}))

    onit.start()
    authority.obstruct()
    for task in ("verifying", "acknowledging", "replying"):
        send(task, "echo Done.")
    for task in ("acknowledging", "replying"):
        wait_for("a refusal", lambda task=task: "send_failed" in onit.events(task))
    authority.clear()
    for task in ("verifying", "replying"):
        send(task, "echo Done.")
    onit.wait_for_rest("verifying", "completed")

    assert_told_the_same(onit, "send_failed")


def test_of_restarts_and_approvals(onit, turns, send):
    onit.start(worker={"approvals": "caller"})
    lost = send('[ "$ONIT_ATTEMPT" = 2 ] || pause; echo Done.')
    turns.paused(lost.id)
    onit.kill()
    onit.start(worker={"reattach_seconds": 600})
    task = send("pause; approval first; approval second; approval third")
    turn = turns.paused(task.id)
    onit.stop()
    onit.start()
    turn.resume()
    for request, answer in [("first", "yes"), ("second", "Not today."), ("third", None)]:
        wait_for("the question", lambda it=request: "".join(task.replies()).endswith(it))
        if answer:
            task.follow_up(answer)
    task.cancel()

    assert_told_the_same(onit, "interrupted detached attached asked decided voided")


def test_of_delegations(onit, peer, turns, send):
    onit.start(delegation={"poll_seconds": 0.1})
    task = send("delegate reviewer 'echo Reviewed.'")
    wait_for("a failed call", lambda: task.entries("peer_call_failed"))
    peer.start(worker={"command": turns.command})
    turns.paused(task.id, 2).finish("complete", "Done.")
    canceled = send("delegate reviewer pause")
    wait_for("the peer to take it", lambda: canceled.entries("peer_took_it"))
    canceled.cancel()

    assert_told_the_same(
        onit, "delegated peer_call_failed peer_took_it peer_said parked woken canceling_delegation"
    )


def test_of_an_agent_in_a_worktree(root, onit, turns, send):
    script = """
        if is_resuming; then lose_conversation; fi
        begin talk; start_tool one; end_tool one; echo new >readme
        if is_told Slowly; then pause; read_follow_up; take_follow_up; fi
        answer Done.
    """
    (root / "script").write_text(script)
    worker = {
        "kind": "claude",
        "command": ["sh", AGENT, root],
        "follow_ups": "steer",
        "directory": create_repository(root / "project", {"readme": "old\n"}),
        "workspace": "worktree",
        "git": {"setup": ["true"], "patch": True, "push": "no-such-remote"},
    }
    onit.start(worker=worker)
    task = send("Slowly.", "context")
    turn = turns.paused("agent")
    task.follow_up("And well.")
    turn.resume()
    task.replies_once("completed")
    send("Go on.", "context").replies_once("completed")

    assert_told_the_same(onit, "preparing steered warned wrap_up_failed")
