"""A real Gitea, with an account and a token for each of the tests' people."""

import subprocess
from contextlib import suppress
from pathlib import Path

from rig.process import Process
from rig.wait import wait_for
from rig.wire import call, free_address

PEOPLE = ("alice", "bob", "onit", "robot", "rita", "eve")
SETTINGS = """
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
OFFLINE_MODE = true
DISABLE_SSH = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 20000
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2_v1
[webhook]
ALLOWED_HOST_LIST = loopback
[indexer]
ISSUE_INDEXER_TYPE = db
[cron.update_checker]
ENABLED = false
[log]
LEVEL = Error
"""


class Gitea(Process):
    kind = "gitea"

    def __init__(self, folder: Path) -> None:
        super().__init__(folder, "gitea")
        self.url = f"http://{free_address()}"
        self.api = f"{self.url}/api/v1"
        self.environment |= {"GITEA_WORK_DIR": str(folder), "USER": "git"}
        (folder / "custom/conf").mkdir(parents=True)
        (folder / "custom/conf/app.ini").write_text(
            SETTINGS.format(port=self.url.rpartition(":")[2])
        )
        self._run("migrate")
        self.spawn()
        for name in PEOPLE:
            self._run(
                "admin",
                "user",
                "create",
                "--username",
                name,
                "--email",
                f"{name}@example.com",
                "--random-password",
                "--must-change-password=false",
            )
        self.tokens = {name: self.new_token(name, "all") for name in PEOPLE}
        wait_for("Gitea", self._serves)

    def command(self) -> list[str | Path]:
        return ["gitea", "web"]

    def stop(self) -> None:
        # After SIGTERM it can take minutes to end, and its data is thrown away.
        self.kill()

    def new_token(self, name: str, scopes: str) -> str:
        return self._run(
            "admin",
            "user",
            "generate-access-token",
            "--username",
            name,
            "--token-name",
            scopes,
            "--scopes",
            scopes,
            "--raw",
        ).split()[-1]

    def _run(self, *arguments: str) -> str:
        return subprocess.check_output(["gitea", *arguments], env=self.environment, text=True)

    def _serves(self) -> bool:
        self.assert_running()
        with suppress(ConnectionError):
            return call(f"{self.api}/version").status == 200
        return False
