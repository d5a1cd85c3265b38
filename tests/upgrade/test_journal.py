"""A journal that the released onit wrote, and was killed over, opens in today's."""

import pytest

from rig.wait import wait_for

from . import answers, crash, migration
from .answers import assert_kept
from .embedded import Embedded

# Each task that must finish, with the messages that its last turn is given.
OPEN = {
    "verifying": ["verifying"],
    "acknowledging": ["acknowledging"],
    "queued": ["queued"],
    "running": ["running"],
    "followed": ["followed", "followed-2"],
    "parked": ["parked"],
    "replying": ["replying"],
    "asking": ["asking-2"],
}


@pytest.mark.parametrize("is_killed", [False, True], ids=["at once", "killed while it migrates"])
def test_nothing_is_lost_and_every_open_task_finishes_once(scene, pushes, is_killed):
    onit = scene.onit
    scene.peer.start()
    onit.start()
    at_rest = crash.finish_some_tasks(scene, pushes)
    before = every_answer(scene, at_rest)
    crash.leave_a_task_in_every_phase(scene, pushes)
    crash.kill_under_load(scene)

    released_format = migration.journal_format(onit.journal)
    kills = migration.kill_until_it_gets_through(onit) if is_killed else None
    if pushes:
        pushes.is_refusing = False
    migration.upgrade(onit)
    if migration.journal_format(onit.journal) > released_format:
        copy = onit.folder / f"journal.db.format-{released_format}"
        assert migration.journal_format(copy) == released_format
        assert not is_killed or kills >= 3

    assert_kept(before, every_answer(scene, at_rest))
    assert_found_with_its_files(scene, "size16384")

    scene.peer.start()
    wait_for("the peer to take the cancellation", lambda: "canceled" in peers_states(scene))
    scene.let_workers_finish()
    scene.send("asking-2", 16 * crash.KIB)
    # A caller whose send was cut off sends it again. So may any other.
    load = [name for name in scene.messages if name.startswith("load")]
    for name in [*load, "size1"]:
        scene.authority.send(scene.messages[name])
    for task in [*OPEN, *load]:
        scene.wait_for_rest(task, "completed")
    wait_for("every actor to end", lambda: not onit.admin("actors")["tasks"])

    for task, messages in OPEN.items():
        assert_answered_once(scene, task, messages[-1])
        assert_given(scene, messages)
    for task in load:
        assert_answered_once(scene, task, task)
    never_finished = {"canceled", "followed"}
    # A turn of the load may run again, since the kill can come between its record and its outcome.
    for message in scene.messages.keys() - load:
        assert len(scene.turns(message)) == (message not in never_finished), message
    tasks = onit.admin("tasks?limit=1000")["tasks"]
    assert sorted(it["task_id"] for it in tasks) == sorted(scene.authority.ids.values())
    assert_delegations_ended(scene)
    if pushes:
        pushes.assert_caught_up(scene.id("answered"))
        pushes.assert_caught_up(scene.id("followed"))


def every_answer(scene, tasks):
    found = answers.of_the_operator(scene.onit, tasks)
    assert len(found["admin list"]) == len(tasks)
    if isinstance(scene.authority, Embedded):
        found |= answers.of_the_caller(scene.onit, tasks)
        assert len(found["ListTasks"]) == len(tasks)
    return found


def assert_found_with_its_files(scene, task):
    (found,) = scene.onit.admin(f"tasks?q=TEXT+of+{task}")["tasks"]
    messages = scene.onit.admin(f"tasks/{scene.id(task)}")["messages"]

    assert found["task_id"] == scene.id(task)
    assert [it["bytes"] for it in messages[0]["files"]] == [16384]
    # The released onit kept no artifacts that it had sent to Inkbox.
    if isinstance(scene.authority, Embedded):
        assert 16384 in [it["bytes"] for it in messages[-1]["files"]]


def assert_answered_once(scene, task, last_message):
    sent = [name for name, message in scene.messages.items() if message.task == task]
    outcome = scene.plans[last_message]["outcome"]
    *earlier, answer = scene.authority.replies(task)
    question = [scene.plans["asking"]["outcome"]["text"]] * (task == "asking")
    receipts = [text for text in earlier if "received." in text]

    assert len(receipts) == len(sent), task
    assert_kept(question, [text for text in earlier if text not in receipts])
    assert_kept(outcome["text"], answer)
    assert_kept(outcome["artifacts"][0]["parts"], scene.authority.attachments(task))


def assert_given(scene, messages):
    (turn,) = scene.turns(messages[-1])
    parts = [part for name in messages for part in scene.messages[name].parts]
    has_each_text = all(turn["text"].count(it["text"]) == 1 for it in parts if "text" in it)

    assert has_each_text, messages
    assert_kept([it.get("data", it) for it in parts if "text" not in it], turn["values"])


def assert_delegations_ended(scene):
    (woken,) = scene.turns("parked", 2)
    result = {"state": "completed", "text": scene.plans["parked"]["delegates"]}

    assert_kept([result], woken["values"])
    assert peers_states(scene) == ["canceled", "completed"]


def peers_states(scene):
    return sorted(task["state"] for task in scene.peer.admin("tasks")["tasks"])
