"""What is kept from the agent and from other processes, with every agent."""

import base64
import json
import re
from datetime import UTC, datetime
from pathlib import Path

import pytest

from harness.processes import command_lines
from harness.steps import Hold, Say
from rig.receiver import Receiver


def test_neither_the_token_nor_the_prompt_is_in_any_argv(onit, model, root):
    stdin = onit.project / "stdin"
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


@pytest.mark.parametrize("agent", ["hermes"], indirect=True)
def test_hermess_commands_get_its_env_file_without_inkboxs_keys(onit, agent, model, project):
    original = agent.home / ".hermes/.env"
    text = 'INKBOX_API_KEY=PLANTED\r\n export INKBOX_SIGNING_KEY = "PLANTED"\nCOLOUR="deep blue"\n'
    original.write_bytes(text.encode())
    model.script(agent.shell("env >seen.txt"), Say("Done."))
    onit.start(worker={"sandbox": {"enabled": False}})

    assert onit.send("Look around.").outcome() == ("completed", "Done.")

    seen = (project / "seen.txt").read_text()
    assert "COLOUR=deep blue" in seen
    assert "PLANTED" not in seen
    assert original.read_bytes() == text.encode()
    advice = onit.run("doctor", "--config", onit.config_file).stdout
    assert f"{original} holds keys" in advice
    assert "PLANTED" not in advice + onit.log


@pytest.mark.parametrize("agent", ["codex"], indirect=True)
@pytest.mark.parametrize(
    ("permissions", "feature"), [("read-only", "apps"), ("edit", "connectors"), ("full", "apps")]
)
def test_codexs_connected_apps_are_off_below_full(onit, agent, model, permissions, feature):
    claims = base64.urlsafe_b64encode(b'{"email": "made-up@localhost"}').decode().rstrip("=")
    token = f"e30.{claims}.made-up"
    tokens = {"id_token": token, "access_token": token, "refresh_token": "x", "account_id": "x"}
    login = {"tokens": tokens, "last_refresh": datetime.now(UTC).isoformat()}
    (agent.home / ".codex/auth.json").write_text(json.dumps(login))
    model.script(Say("Done."))
    with Receiver(lambda _: 404) as chatgpt:
        settings = agent.initial_settings().replace("apps = false", f"{feature} = true")
        agent.settings.write_text(f'chatgpt_base_url = "{chatgpt.url}"\n{settings}')
        onit.start(worker={"permissions": permissions})

        assert onit.send("Read my mail.").outcome() == ("completed", "Done.")

        asked_for_apps = any("mcp" in it.path or "apps" in it.path for it in chatgpt.requests)
        assert asked_for_apps == (permissions == "full")
