"""What is kept from the agent and from other processes, with every agent."""

import re
from pathlib import Path

from harness.onit import ADMIN_TOKEN
from harness.processes import command_lines
from harness.steps import Hold, Say


def test_neither_the_token_nor_the_prompt_is_in_any_argv(onit, model, root):
    stdin = root / "stdin"
    model.script(working := Hold(), Say("Hello."))
    onit.start(worker={"launcher": ["bash", "-c", 'exec "$@" < <(tee -a "$0")', stdin]})
    task = onit.send("PROMPT-TEXT")
    working.wait_until_reached()

    arguments = [argument for line in command_lines().values() for argument in line]

    # An agent is told its token on stdin, or in a file that an argument names.
    values = (argument.rpartition("=")[2] for argument in arguments)
    files = [Path(it) for it in values if it.startswith(str(root)) and Path(it).is_file()]
    told = "".join(file.read_text() for file in files)
    [token] = set(re.findall(r"Bearer (\w+)", told))
    assert [it for it in arguments if token in it or "PROMPT-TEXT" in it] == []
    working.release()
    assert task.outcome() == ("completed", "Hello.")
    assert token not in model.turns[0].text
    assert onit.places_holding(token, task) == []


def test_the_bubblewrap_launcher_hides_the_journal_and_tokens(onit, agent, model, project, root):
    (root / "beside.txt").write_text("VISIBLE\n")
    (project / "look.sh").write_text(
        f"cat {root}/beside.txt {onit.config_file} >seen.txt\n"
        f"head -c 15 {onit.journal} >>seen.txt\n"
    )
    model.script(agent.shell("sh look.sh"), agent.outcome("complete", "I looked."))
    launcher = ["bwrap", "--dev-bind", "/", "/", "--tmpfs", onit.state]
    launcher += ["--unshare-pid", "--proc", "/proc", "--die-with-parent"]
    onit.start(worker={"launcher": launcher})

    task = onit.send("Look around.")

    assert task.outcome() == ("completed", "I looked.")
    assert ADMIN_TOKEN in onit.config_file.read_text()
    assert (project / "seen.txt").read_text() == "VISIBLE\n"
