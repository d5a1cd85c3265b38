"""Push configs in pairs. One of each pair is refused until the upgrade, and must then catch up."""

from itertools import groupby

from rig.onit import Onit
from rig.receiver import Receiver
from rig.wait import wait_for
from rig.wire import Json

from .answers import assert_kept

DIALECTS = ("current", "legacy")
SECRETS = ("x-a2a-notification-token", "authorization")


class Pushes:
    def __init__(self) -> None:
        self.is_refusing = True
        self.receiver = Receiver(lambda path: 503 if self.is_refusing and "/late" in path else 200)

    def subscribe(self, onit: Onit, task: str) -> None:
        """The task must be standing still, so that all begin at the same event."""
        caller, url = onit.caller(), self.receiver.url
        for when in ("prompt", "late"):
            current, legacy = (
                {"id": f"{it}-{when}", "url": f"{url}/{task}/{it}/{when}", "token": "a-token"}
                for it in DIALECTS
            )
            login = {"scheme": "Bearer", "credentials": "a-credential"}
            caller.call(
                "CreateTaskPushNotificationConfig", taskId=task, authentication=login, **current
            )
            caller.call(
                "tasks/pushNotificationConfig/set", taskId=task, pushNotificationConfig=legacy
            )

    def wait_for_end(self, task: str, when: str) -> None:
        def have_ended() -> bool:
            lasts = (self._taken(f"/{task}/{it}/{when}")[-1:] for it in DIALECTS)
            return all(last and _is_completed(last[0]["body"]) for last in lasts)

        wait_for(f"the {when} notifications of {task}", have_ended)

    def assert_caught_up(self, task: str) -> None:
        self.wait_for_end(task, "prompt")
        self.wait_for_end(task, "late")
        for dialect in DIALECTS:
            prompt, late = (self._taken(f"/{task}/{dialect}/{it}") for it in ("prompt", "late"))
            assert len(prompt) > 1
            assert all(post["secrets"][0] == "a-token" for post in late)
            assert_kept(prompt, late)

    def _taken(self, path: str) -> list[Json]:
        posts = (
            {"body": it.json(), "secrets": [it.headers[name] for name in SECRETS]}
            for it in self.receiver.requests
            if (it.path, it.status) == (path, 200)
        )
        # A crash may repeat a notification.
        return [post for post, _ in groupby(posts)]


def _is_completed(body: Json) -> bool:
    status = body.get("statusUpdate", body).get("status", {})
    return status.get("state") in ("TASK_STATE_COMPLETED", "completed")
