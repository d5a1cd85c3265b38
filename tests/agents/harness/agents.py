"""All that differs between the agents: their settings, and what they call their tools."""

import json
from pathlib import Path

from .steps import Call

KEY = "sk-made-up-0000"


class Agent:
    """An agent in a fresh home, set up as its user would have, but for the scripted model."""

    kind: str
    # Paths start at the home.
    settings_file: str
    skills_folder: str
    shell_tool: str
    shell_argument = "command"
    outcome_prefix = "mcp__onit__"

    def __init__(self, home: Path, model_url: str) -> None:
        self.home = home
        self.model_url = model_url
        self.settings = home / self.settings_file
        self.settings.parent.mkdir(parents=True)
        self.settings.write_text(self.initial_settings())

    def initial_settings(self) -> str:
        raise NotImplementedError

    def environment(self) -> dict[str, str]:
        return {}

    def shell(self, command: str) -> Call:
        return Call(self.shell_tool, {self.shell_argument: command})

    def needing_approval(self, command: str) -> Call:
        """The command, in a call that the level `edit` denies."""
        raise NotImplementedError

    def outcome(self, tool: str, text: str) -> Call:
        return self.onit_tool(tool, text=text)

    def onit_tool(self, tool: str, **arguments: object) -> Call:
        return Call(self.outcome_prefix + tool, arguments)

    def add_skill(self, name: str, body: str) -> None:
        folder = self.home / self.skills_folder / name
        folder.mkdir(parents=True)
        (folder / "SKILL.md").write_text(f"---\nname: {name}\ndescription: A skill.\n---\n{body}\n")


class Claude(Agent):
    kind = "claude"
    settings_file = ".claude/settings.json"
    skills_folder = ".claude/skills"
    shell_tool = "Bash"

    def initial_settings(self) -> str:
        return json.dumps({"cleanupPeriodDays": 30})

    def needing_approval(self, command: str) -> Call:
        return Call("Bash", {"command": command, "dangerouslyDisableSandbox": True})

    def environment(self) -> dict[str, str]:
        return {
            "ANTHROPIC_BASE_URL": self.model_url,
            "ANTHROPIC_API_KEY": KEY,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "DISABLE_AUTOUPDATER": "1",
            "DISABLE_ERROR_REPORTING": "1",
            "DISABLE_TELEMETRY": "1",
        }


class Codex(Agent):
    kind = "codex"
    settings_file = ".codex/config.toml"
    skills_folder = ".codex/skills"
    shell_tool = "exec_command"
    shell_argument = "cmd"
    outcome_prefix = "mcp__onit."

    def initial_settings(self) -> str:
        return f"""\
model_provider = "scripted"
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
features.apps = false
features.plugins = false

[model_providers.scripted]
name = "scripted"
base_url = "{self.model_url}/v1"
env_key = "SCRIPTED_KEY"
wire_api = "responses"
"""

    def environment(self) -> dict[str, str]:
        return {"SCRIPTED_KEY": KEY}

    def needing_approval(self, command: str) -> Call:
        escalation = {"sandbox_permissions": "require_escalated", "justification": "It must."}
        return Call("exec_command", {"cmd": command, **escalation})


class Hermes(Agent):
    kind = "hermes"
    settings_file = ".hermes/config.yaml"
    skills_folder = ".hermes/skills"
    shell_tool = "terminal"

    def needing_approval(self, command: str) -> Call:
        return self.shell(f"rm -rf nothing; {command}")

    def initial_settings(self) -> str:
        return f"""\
model:
  provider: custom
  default: scripted
  base_url: {self.model_url}/v1
  api_key: {KEY}
  context_length: 128000
# The rest keeps Hermes from model calls and downloads of its own.
agent: {{api_max_retries: 1, verify_on_stop: false}}
approvals: {{mode: manual}}
auxiliary: {{title_generation: {{enabled: false}}}}
security: {{tirith_enabled: false, allow_lazy_installs: false}}
"""


AGENTS = {agent.kind: agent for agent in (Claude, Codex, Hermes)}
