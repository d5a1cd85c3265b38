"""Work that a released onit has delegated goes on from whichever state it was in."""

import base64
from pathlib import Path

import pytest

from rig.wait import wait_for

from .answers import assert_kept
from .migration import upgrade
from .releases import since

# The peer has the same worker, so what it is sent is shell code too.
DELEGATE = "delegate reviewer pause"


@pytest.fixture(autouse=True)
def _peer_runs_scripts(onit, turns, peer):
    peer.configure(worker={"command": turns.command})
    onit.configure(delegation={"poll_seconds": 0.1})


@pytest.fixture
def peers_turn(onit, turns):
    """Waits until the peer works on a task's delegation, and onit knows as which task."""

    def peers_turn(task):
        taken = wait_for("the peer to take it", lambda: task.entries("peer_took_it"))
        return turns.paused(taken[0]["task_id"])

    return peers_turn


def peers_states(peer):
    return [task["state"] for task in peer.admin("tasks")["tasks"]]


def wake_and_complete(turns, task, run, result):
    """That run of the task is woken by just this result, and no other follows it."""
    woken = turns.paused(task.id, run)
    assert_kept([{"delegation": 1, "peer": "reviewer"} | result], woken.results())
    woken.finish("complete", "Done.")
    assert task.replies_once("completed")[-1] == "Done."
    assert turns.count(task.id) == run


def test_a_message_that_could_not_be_sent_reaches_the_peer_once(onit, peer, turns, send):
    onit.start()
    task = send("delegate reviewer 'echo Reviewed.'")
    onit.wait_for_phase(task.id, "parked")
    wait_for("a failed call", lambda: task.entries("peer_call_failed"))

    upgrade(onit)
    peer.start()

    wake_and_complete(turns, task, 2, {"state": "completed", "text": "Reviewed."})
    assert peers_states(peer) == ["completed"]


def test_a_parked_task_is_woken_by_the_result(onit, peer, turns, send, peers_turn):
    peer.start()
    onit.start()
    task = send(DELEGATE)
    review = peers_turn(task)
    parked = onit.wait_for_phase(task.id, "parked")

    upgrade(onit)

    again = onit.wait_for_phase(task.id, "parked")
    assert again["until"] == parked["until"]
    assert again["delegations"][0]["task_id"] == parked["delegations"][0]["task_id"]
    review.finish("complete", "Reviewed.")
    wake_and_complete(turns, task, 2, {"state": "completed", "text": "Reviewed."})
    assert peers_states(peer) == ["completed"]


def test_a_turn_that_runs_again_does_not_delegate_twice(onit, peer, turns, send, peers_turn):
    peer.start()
    onit.start()
    task = send(f"{DELEGATE}; pause")
    review = peers_turn(task)
    turns.paused(task.id)

    upgrade(onit)

    turns.paused(task.id, 2).resume()
    review.finish("complete", "Reviewed.")
    wake_and_complete(turns, task, 3, {"state": "completed", "text": "Reviewed."})
    assert peers_states(peer) == ["completed"]


def test_a_peers_question_stays_open_and_is_not_passed_on_twice(
    onit, peer, turns, send, peers_turn
):
    peer.start()
    onit.start()
    task = send(DELEGATE)
    peers_turn(task).finish("ask_caller", "Which branch?")
    woken = turns.paused(task.id, 2)
    (question,) = woken.results()
    woken.finish("ask_caller", "The reviewer asks which branch.")
    task.replies_once("input_required")

    upgrade(onit)

    task.follow_up("pause")
    turn = turns.paused(task.id, 3)
    asking = {"state": "input_required", "text": "Which branch?", "task_id": question["task_id"]}
    assert_kept([asking], turn.call("delegations").json()["delegations"])
    answer = {"peer": "reviewer", "task_id": question["task_id"], "text": "echo Reviewed main."}
    turn.call("delegate", answer).check()
    turn.resume()
    wake_and_complete(turns, task, 4, {"state": "completed", "text": "Reviewed main."})
    assert [it["state"] for it in task.entries("peer_said")] == ["input_required", "completed"]


def test_an_answer_that_could_not_be_sent_reaches_the_peers_task(
    onit, peer, turns, send, peers_turn
):
    peer.start()
    onit.start()
    task = send(DELEGATE)
    peers_turn(task).finish("ask_caller", "Which branch?")
    woken = turns.paused(task.id, 2)
    peer.kill()
    answer = {"peer": "reviewer", "task_id": woken.results()[0]["task_id"], "text": "echo Main."}
    woken.call("delegate", answer).check()
    woken.resume()
    onit.wait_for_phase(task.id, "parked")

    upgrade(onit)
    peer.start()

    wake_and_complete(turns, task, 3, {"state": "completed", "text": "Main."})
    assert peers_states(peer) == ["completed"]


def test_a_cancellation_that_could_not_be_sent_reaches_the_peer(onit, peer, send, peers_turn):
    peer.start()
    onit.start()
    task = send(DELEGATE)
    peers_turn(task)
    onit.wait_for_phase(task.id, "parked")
    peer.kill()
    task.cancel()
    onit.wait_for_phase(task.id, "stopping")

    upgrade(onit)
    peer.start()

    assert task.replies_once("canceled") == []
    assert peers_states(peer) == ["canceled"]


def test_so_does_one_by_the_worker_of_a_task_that_goes_on(onit, peer, turns, send, peers_turn):
    peer.start()
    onit.start()
    task = send(f"{DELEGATE}; pause")
    peers_turn(task)
    peer.kill()
    turn = turns.paused(task.id)
    turn.call("delegations/cancel", {"delegation": 1}).check()
    turn.finish("ask_caller", "What else?")
    wait_for("the question", task.replies)

    upgrade(onit)
    peer.start()

    assert task.replies_once("input_required") == ["What else?"]
    assert peers_states(peer) == ["canceled"]


@pytest.mark.parametrize(("intent", "state"), [("complete", "completed"), ("fail", "failed")])
def test_a_result_that_no_turn_has_finished_with_is_given_again(
    onit, peer, turns, send, peers_turn, intent, state
):
    peer.start()
    onit.start()
    task = send(DELEGATE)
    peers_turn(task).finish(intent, "Reviewed.")
    turns.paused(task.id, 2)
    # So that the result can only come from the journal.
    peer.kill()

    upgrade(onit)

    wake_and_complete(turns, task, 3, {"state": state, "text": "Reviewed."})


def test_an_ended_delegation_is_still_listed_and_wakes_no_one(onit, peer, turns, send, peers_turn):
    peer.start()
    onit.start()
    task = send(DELEGATE)
    peers_turn(task).finish("complete", "Reviewed.")
    woken = turns.paused(task.id, 2)
    listed = woken.call("delegations").json()
    woken.finish("ask_caller", "Shall I merge?")
    task.replies_once("input_required")
    peer.kill()

    upgrade(onit)

    task.follow_up("pause; echo Merged.")
    turn = turns.paused(task.id, 3)
    assert listed["delegations"][0]["text"] == "Reviewed."
    assert_kept(listed, turn.call("delegations").json())
    turn.resume()
    assert task.replies_once("completed") == ["Shall I merge?", "Merged."]
    assert turns.count(task.id) == 3


@since("254f5d8")
def test_a_result_keeps_its_files(onit, peer, turns, send, peers_turn):
    peer.start()
    onit.start()
    task = send(DELEGATE)
    file = {"filename": "notes.txt", "raw": base64.b64encode(b"Mend it.").decode()}
    peers_turn(task).finish("complete", "Reviewed.", artifacts=[{"parts": [file]}])
    turns.paused(task.id, 2)
    peer.kill()

    upgrade(onit)

    (result,) = turns.paused(task.id, 3).results()
    assert [Path(it["path"]).read_bytes() for it in result["files"]] == [b"Mend it."]


@since("254f5d8")
def test_a_turn_that_outlived_onit_uses_every_route_of_delegation(
    onit, peer, turns, send, peers_turn
):
    peer.start()
    onit.start(worker={"reattach_seconds": 600})
    task = send("pause; echo Done.")
    turn = turns.paused(task.id)

    upgrade(onit)

    assert [it["peer"] for it in turn.call("peers").json()["peers"]] == ["reviewer"]
    assert turn.call("delegations/cancel", {"delegation": 1}).status == 404
    assert turn.call("delegate", {"peer": "reviewer", "text": "pause"}).json()["delegation"] == 1
    review = peers_turn(task)
    (listed,) = turn.call("delegations").json()["delegations"]
    unasked = {"peer": "reviewer", "task_id": listed["task_id"], "text": "Yes."}
    assert turn.call("delegate", unasked).status == 409
    turn.call("delegations/cancel", {"delegation": 1}).check()
    review.wait_until_gone()
    turn.resume()
    assert task.replies_once("completed") == ["Done."]
    assert (turns.count(task.id), peers_states(peer)) == (1, ["canceled"])
