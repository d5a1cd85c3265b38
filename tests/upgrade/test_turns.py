"""Today's onit takes over the hosts that a released one started, and speaks their protocol."""

import json

import pytest

from rig.wait import wait_for

from . import content
from .answers import assert_kept
from .migration import upgrade
from .releases import since
from .turns import AGENT

pytestmark = since("254f5d8")

USAGE = {"input_tokens": 900, "output_tokens": 40, "cost_usd": 0.25}


@pytest.fixture(autouse=True)
def _turns_outlive_onit(onit, turns):
    # A turn that was not found again would fail its task.
    onit.configure(worker={"reattach_seconds": 600, "max_attempts": 1})


def assert_ran_once(task, turn):
    """The host that is left of the released onit must go when its turn has."""
    assert [it["attempt"] for it in task.entries("started")] == [1]
    assert not task.entries("interrupted")
    turn.wait_until_its_host_is_gone()


@pytest.mark.parametrize("end", ["kill", "stop"])
def test_a_running_turn_goes_on_and_reports_to_the_new_onit(onit, turns, send, end):
    onit.start()
    task = send("pause")
    turn = turns.paused(task.id)
    turn.call("tool", {"name": "before"}).check()
    turn.call("usage", {"input_tokens": 100, "output_tokens": 4, "cost_usd": 0.125}).check()
    getattr(onit, end)()

    upgrade(onit)

    wait_for("the turn to be found", lambda: task.entries("attached"))
    assert turn.is_running()
    turn.call("tool", {"name": "after"}).check()
    turn.call("usage", USAGE).check()
    answer, parts = content.text("answer", 64 * 1024), content.parts("report", 64 * 1024)
    turn.finish("complete", answer, artifacts=[{"name": "report", "parts": parts}])
    assert_kept([answer], task.replies_once("completed"))
    assert_kept(parts, task.attachments())
    assert set(task.report()["tools"]) == {"before", "after"}
    assert_kept(USAGE, task.report()["usage"])
    assert_kept([USAGE], onit.admin("usage")["usage"])
    assert_ran_once(task, turn)


@pytest.mark.parametrize(
    ("intent", "state"),
    [("complete", "completed"), ("ask_caller", "input_required"), ("fail", "failed")],
)
def test_an_outcome_that_is_named_while_onit_is_down_waits_for_it(onit, turns, send, intent, state):
    onit.start()
    task = send(f'pause; touch "$run/calling"; outcome {intent} Named.; touch "$run/answered"')
    turn = turns.paused(task.id)
    onit.kill()
    turn.resume()
    turn.wait_for_file("calling")

    upgrade(onit)

    assert task.replies_once(state) == ["Named."]
    turn.wait_for_file("answered")
    assert_ran_once(task, turn)


def test_a_turn_that_ended_well_while_onit_was_down_has_kept_its_answer(onit, turns, send):
    onit.start()
    task = send("pause; echo Done.")
    turn = turns.paused(task.id)
    onit.kill()
    turn.resume()
    turn.wait_until_gone()

    upgrade(onit)

    assert task.replies_once("completed") == ["Done."]
    assert_ran_once(task, turn)


def test_a_turn_that_failed_while_onit_was_down_has_kept_its_cause(onit, turns, send):
    onit.start()
    script = "pause; echo The disk is full. >&2; exit 3"
    earlier = send(script)
    turns.paused(earlier.id).resume()
    failure = earlier.replies_once("failed")
    task = send(script)
    turn = turns.paused(task.id)
    onit.kill()
    turn.resume()
    turn.wait_until_gone()

    upgrade(onit)

    assert task.replies_once("failed") == failure
    (ended,) = task.entries("ended")
    assert "The disk is full." in ended["detail"]
    assert "3" in ended["detail"]
    assert_ran_once(task, turn)


def test_a_turn_that_had_its_outcome_cannot_name_another(onit, turns, send):
    onit.start()
    task = send("pause; echo Second.")
    turn = turns.paused(task.id)
    turn.call("outcome", {"intent": "complete", "text": "First."}).check()
    onit.kill()
    turn.resume()

    upgrade(onit)

    assert task.replies_once("completed") == ["First."]
    assert_ran_once(task, turn)


def test_a_cancellation_stops_the_turn(onit, turns, send):
    onit.start()
    task = send("pause")
    turn = turns.paused(task.id)
    upgrade(onit)
    wait_for("the turn to be found", lambda: task.entries("attached"))

    task.cancel()

    turn.wait_until_gone()
    assert task.replies_once("canceled") == []
    assert_ran_once(task, turn)


class TestApprovals:
    """Each worker answers with the decisions that it was given."""

    APPROVED = '{"approved":true,"reason":""}'
    DENIED = '{"approved":false,"reason":"Not today."}'

    @pytest.fixture
    def ask(self, onit, turns, send):
        def ask(approver, then=""):
            onit.start(worker={"approvals": approver})
            task = send(f"pause; approval 'git push'; {then}")
            turn = turns.paused(task.id)
            turn.resume()
            request = onit.wait_for_approval("git push")
            if approver == "caller":
                wait_for("the question", lambda: task.report()["state"] == "input_required")
            return task, turn, request

        return ask

    @pytest.mark.parametrize("decision", [APPROVED, DENIED], ids=["approved", "denied"])
    def test_the_operator_decides_a_request_that_waits(self, onit, ask, decision):
        task, turn, request = ask("operator")

        upgrade(onit)

        assert_kept(request, onit.wait_for_approval("git push"))
        onit.admin(f"approvals/{request['id']}", json.loads(decision))
        assert task.replies_once("completed") == [decision]
        assert len(task.entries("asked")) == 1
        assert_ran_once(task, turn)

    @pytest.mark.parametrize(
        ("answer", "decision"), [("yes", APPROVED), ("Not today.", DENIED)], ids=["yes", "no"]
    )
    def test_the_caller_answers_the_question_that_it_was_shown(self, onit, ask, answer, decision):
        task, turn, request = ask("caller")
        (question,) = task.replies()

        upgrade(onit)

        assert_kept(request, onit.wait_for_approval("git push"))
        task.follow_up(answer)
        assert task.replies_once("completed") == [question, decision]
        assert [it["by"] for it in task.entries("decided")] == ["caller"]
        assert_ran_once(task, turn)

    @pytest.mark.parametrize("authority", ["embedded"], indirect=True)
    def test_the_operator_decides_in_the_callers_place(self, onit, ask, authority):
        task, turn, request = ask("caller")

        upgrade(onit)

        onit.wait_for_approval("git push")
        onit.admin(f"approvals/{request['id']}", {"approved": True})
        assert task.replies_once("completed")[-1] == self.APPROVED
        assert_ran_once(task, turn)

    def test_an_earlier_yes_approves_no_later_request_and_starts_no_turn(self, onit, ask):
        task, turn, _ = ask("caller", then="pause; approval 'npm publish'")
        task.follow_up("yes")
        turn.wait_for_file("paused")
        onit.wait_for_phase(task.id, "running")

        upgrade(onit)

        turn.resume()
        wait_for("the second question", lambda: "npm publish" in task.replies()[-1])
        task.follow_up("Not today.")
        assert task.replies_once("completed")[2:] == [self.APPROVED + self.DENIED]
        assert_ran_once(task, turn)

    def test_a_turn_that_is_lost_runs_again_without_the_callers_yes(self, onit, turns, ask):
        onit.configure(worker={"reattach_seconds": 0, "max_attempts": 2})
        task, turn, _ = ask("caller", then="pause")
        task.follow_up("yes")
        turn.wait_for_file("paused")
        onit.wait_for_phase(task.id, "running")

        upgrade(onit)

        assert turns.paused(task.id, 2).input() == turn.input()


class TestAgents:
    @pytest.fixture
    def start(self, root, onit):
        def start(script, **worker):
            (root / "script").write_text(script)
            onit.start(worker={"kind": "claude", "command": ["sh", AGENT, root], **worker})

        return start

    def test_an_agent_is_steered_and_its_conversation_goes_on(self, onit, turns, send, start):
        script = """
            if is_resuming; then begin talk; answer "$(grep -e --resume "$run/arguments")"; exit; fi
            pause; begin talk; start_tool one; end_tool one
            read_follow_up; take_follow_up; is_told Quickly && answer Steered.
        """
        start(script, follow_ups="steer")
        task = send("Work.", "context")
        turn = turns.paused("agent")

        upgrade(onit)

        turn.resume()
        wait_for("its tool", lambda: onit.wait_for_phase(task.id, "running")["tools"] == ["bash"])
        task.follow_up("Quickly.")
        assert task.replies_once("completed") == ["Steered."]
        assert len(task.entries("steered")) == 1
        assert_ran_once(task, turn)
        assert send("Go on.", "context").replies_once("completed") == ["--resume=talk"]

    def test_an_agent_that_was_refused_while_onit_was_down_spends_no_attempt(
        self, onit, turns, send, start
    ):
        start('begin talk; if [ "$number" = 1 ]; then pause; refuse 429; fi; answer Done.')
        task = send("Work.")
        turn = turns.paused("agent")
        onit.kill()
        turn.resume()
        turn.wait_until_gone()

        upgrade(onit)

        assert task.replies_once("completed") == ["Done."]
        assert [it["attempt"] for it in task.entries("started")] == [1, 1]
        assert not task.entries("interrupted")
