"""What it costs to watch 20 quiet repositories with 100 open pull requests on GitHub.

ONIT_BINARY=target/release/onit scripts/test-forges.sh -s benchmark_watching.py
"""

import re
import time
from pathlib import Path

from forge.github import GitHub
from forge.relay import Relay
from forge.team import Team
from rig.onit import CALLER_TOKENS, Onit
from rig.wait import wait_for

REPOSITORIES, PULLS_EACH = 20, 5
# In place of 30, so that an hour's polls take two minutes.
POLL_SECONDS = 1


def mebibytes(onit: Onit) -> float:
    return (
        int(re.findall(r"VmHWM:\s+(\d+)", Path(f"/proc/{onit.pid}/status").read_text())[0]) / 1024
    )


def test_watching(root: Path) -> None:
    with (
        GitHub(root / "github") as github,
        Relay(github.url) as relay,
        Onit(root / "state") as onit,
    ):
        teams = [Team(github, root / f"r{number}") for number in range(REPOSITORIES)]
        table = {"url": relay.url, "token": github.tokens["onit"], "poll_seconds": POLL_SECONDS}
        agents: dict[str, dict[str, object]] = {
            it.folder.name: {
                "command": ["tee", "work"],
                "directory": it.folder,
                "workspace": "worktree",
            }
            for it in teams
        }
        onit.start(agents=agents, callers=dict(CALLER_TOKENS))
        time.sleep(5)
        idle = mebibytes(onit)
        onit.stop()
        for team in teams:
            agents[team.folder.name]["forge"] = table | {"repository": team.name}
        onit.start(agents=agents)
        for name in agents:
            tasks = [onit.caller(agent=name).send("Work.") for _ in range(PULLS_EACH)]
            assert all(it.outcome()[0] == "completed" for it in tasks)
        onit.stop()

        def counted() -> int:
            return sum(status != 304 and "/api/" in it.target for it, status in relay.calls)

        relay.calls.clear()
        onit.start()
        wait_for(
            "a look at each", lambda: all(it["polled_at"] for it in onit.admin("actors")["forges"])
        )
        assert sum(it["open_pull_requests"] for it in onit.admin("actors")["forges"]) == 100
        at_start = counted()
        relay.calls.clear()
        time.sleep(120 * POLL_SECONDS)
        print(f"\n{at_start} counted requests at a start")
        print(f"{counted()} of {len(relay.calls)} counted in 120 polls")
        print(f"{mebibytes(onit):.1f} MiB at the peak, and {idle:.1f} with no forge")
        assert not github.faults
