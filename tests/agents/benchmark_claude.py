"""What onit adds to a turn of the real Claude Code. It is no test, and runs only when named:

ONIT_BINARY=target/release/onit scripts/test-agents.sh -s benchmark_claude.py
"""

import json
import subprocess
import time
from statistics import median, quantiles
from uuid import uuid4

import pytest

from harness.model import Model
from harness.onit import OnitWithAgent
from harness.steps import Say

PAIRS = 60
# The options that onit gives at the level `full`, less its MCP server and its instructions.
BARE = [
    "claude",
    "--print",
    "--verbose",
    "--input-format=stream-json",
    "--output-format=stream-json",
    "--include-partial-messages",
    "--permission-mode=bypassPermissions",
]


@pytest.mark.parametrize("agent", ["claude"], indirect=True)
def test_overhead(onit: OnitWithAgent, model: Model) -> None:
    model.rule = lambda _: Say("Done.")
    del onit.environment["RUST_LOG"]
    onit.start(worker={"permissions": "full", "reattach_seconds": 600})

    def bare() -> float:
        prompt = {"type": "user", "message": {"role": "user", "content": "Work."}}
        start = time.perf_counter()
        ran = subprocess.run(
            BARE,
            input=json.dumps(prompt).encode(),
            cwd=onit.project,
            env=onit.environment,
            capture_output=True,
            check=True,
        )
        assert b'"result":"Done."' in ran.stdout
        return time.perf_counter() - start

    # In turns, so that a noisy neighbour meets both. The first pairs warm the caches.
    pairs = [(bare() * 1000, timed(onit) * 1000) for _ in range(PAIRS + 5)][5:]
    low, middle, high = quantiles(ours - theirs for theirs, ours in pairs)
    print(f"\nBare: {median(theirs for theirs, _ in pairs):.0f} ms")
    print(f"onit adds: median {middle:.0f} ms, quartiles {low:.0f} and {high:.0f}")
    model.requests.clear()


@pytest.mark.parametrize("agent", ["claude"], indirect=True)
def test_the_sandbox(onit: OnitWithAgent, model: Model) -> None:
    model.rule = lambda _: Say("Done.")
    del onit.environment["RUST_LOG"]
    agent = {"kind": "claude", "directory": onit.project, "reattach_seconds": 600}
    onit.start(agents={"on": agent, "off": agent | {"sandbox": {"enabled": False}}})

    times = [(timed(onit, "on") - timed(onit, "off")) * 1000 for _ in range(PAIRS + 5)][5:]
    low, middle, high = quantiles(times)
    print(f"\nThe sandbox adds: median {middle:.0f} ms, quartiles {low:.0f} and {high:.0f}")
    model.requests.clear()


def timed(onit: OnitWithAgent, agent: str = "") -> float:
    message = {"messageId": str(uuid4()), "role": "ROLE_USER", "parts": [{"text": "Work."}]}
    start = time.perf_counter()
    task = onit.caller(agent=agent).call("SendMessage", message=message)["task"]
    assert task["status"]["state"] == "TASK_STATE_COMPLETED"
    return time.perf_counter() - start
