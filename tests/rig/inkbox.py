"""The stand-in Inkbox of `tests/stand_in`. Its `control.rs` has the routes that drive it."""

import hmac
import json
import os
import time
from pathlib import Path
from uuid import uuid4

from .process import Process
from .wait import wait_for
from .wire import Json, Response, call


class StandIn(Process):
    """It starts at once, and outlives each onit as the real one does."""

    def __init__(self, folder: Path) -> None:
        super().__init__(folder, "inkbox")
        self.spawn()
        wait_for("the stand-in Inkbox", lambda: self.printed(r"^INKBOX_BASE_URL=.*\n"))
        variables = (line.split("=", 1) for line in self.printed(r"^INKBOX_(.*)"))
        # The `[authority]` table of an onit that works for it.
        self.authority = {"kind": "inkbox"} | {name.lower(): value for name, value in variables}
        self.url = self.authority["base_url"]

    def command(self) -> list[str | Path]:
        return [os.environ["STAND_IN_INKBOX"]]

    def control(self, path: str, body: object = None) -> Response:
        response = call(f"{self.url}/control/{path}", body)
        response.check()
        return response

    def task(self, task: str) -> Json:
        url = f"{self.url}/api/v1/identities/{self.authority['identity']}/a2a/tasks/{task}"
        return call(url, headers={"x-api-key": self.authority["api_key"]}).json()

    def tasks(self) -> list[Json]:
        return list(json.loads(self.control("tasks").body))

    def start_outage(self, of: str = "everything", **which: str) -> None:
        """Or of the `reads` of a `task`, or of its `replies` that have an `intent`."""
        self.control("outages", {"of": of, **which})

    def end_outages(self) -> None:
        call(f"{self.url}/control/outages", method="DELETE").check()

    def signature(self, event: bytes) -> dict[str, str]:
        """The headers with which Inkbox would deliver that webhook now."""
        key = self.authority["signing_key"].removeprefix("whsec_")
        request, now = str(uuid4()), str(int(time.time()))
        digest = hmac.digest(key.encode(), f"{request}.{now}.".encode() + event, "sha256")
        return {
            "x-inkbox-request-id": request,
            "x-inkbox-timestamp": now,
            "x-inkbox-signature": f"sha256={digest.hex()}",
        }
