"""`onit send` calls a server that is not onit."""

import os
import re
import subprocess
import threading

import pytest

from current import peer
from rig.wait import PATIENCE_SECONDS, wait_for


@pytest.fixture
def released():
    return threading.Event()


@pytest.fixture(params=["streaming", "polled"])
def command(request, binding, released):
    with peer.serving(binding, streaming=request.param == "streaming", released=released) as url:
        yield [os.environ["ONIT_BINARY"], "send", "--to", url]


def run(*command):
    return subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE_SECONDS)


def test_progress_shows_while_the_work_goes_on_and_chunks_make_the_answer(
    command, released, tmp_path
):
    notes = tmp_path / "stderr"
    with notes.open("w") as stderr:
        send = subprocess.Popen(
            [*command, "await"], stdout=subprocess.PIPE, stderr=stderr, text=True
        )
    try:
        wait_for("progress", lambda: "Writing." in notes.read_text() or send.poll() is not None)
        released.set()
        answer, _ = send.communicate(timeout=PATIENCE_SECONDS)
    finally:
        send.kill()

    assert re.fullmatch(r"Reading.\nWriting.\nContext: \S+\n", notes.read_text())
    assert (send.returncode, answer) == (0, "One.\nTwo.\n")


def test_a_question_is_answered_with_the_task_that_it_names(command):
    asked = run(*command, "ask")
    assert (asked.returncode, asked.stdout) == (3, "Which branch?\n"), asked.stderr

    answered = run(*command, "--task", re.search(r"--task (\S+)", asked.stderr)[1], "main")

    assert (answered.returncode, answered.stdout) == (0, "MAIN\n")
    assert re.fullmatch(r"Context: \S+\n", answered.stderr)


def test_a_failure_gives_its_reason(command):
    failed = run(*command, "fail")

    assert re.fullmatch(r"Context: \S+\nThe task failed: The build is broken.\n", failed.stderr)
    assert (failed.returncode, failed.stdout) == (1, "")


def test_a_bare_message_is_the_answer(command):
    greeted = run(*command, "greet")

    assert (greeted.returncode, greeted.stdout, greeted.stderr) == (0, "Hello.\n", "")
