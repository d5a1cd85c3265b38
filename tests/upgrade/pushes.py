"""Push configs in pairs. One of each pair is refused until the upgrade, and must then catch up."""

from collections import defaultdict

from .answers import assert_kept
from .onit import Onit
from .wire import Json, wait_for

DIALECTS = ("current", "legacy")


class Pushes:
    def __init__(self) -> None:
        self.url, self.is_refusing = "", True
        self._posts: defaultdict[str, list[Json]] = defaultdict(list)

    def answer(self, path: str, body: Json, headers: dict[str, str]) -> tuple[int, Json]:
        if self.is_refusing and path.endswith("/late"):
            return 503, {}
        secrets = [headers.get("x-a2a-notification-token"), headers.get("authorization")]
        post = {"body": body, "secrets": secrets}
        # A crash may repeat a notification.
        if post not in self._posts[path][-1:]:
            self._posts[path].append(post)
        return 200, {}

    def subscribe(self, onit: Onit, task: str) -> None:
        """The task must be standing still, so that all begin at the same event."""
        for when in ("prompt", "late"):
            current, legacy = (
                {"id": f"{it}-{when}", "url": f"{self.url}/{task}/{it}/{when}", "token": "a-token"}
                for it in DIALECTS
            )
            login = {"scheme": "Bearer", "credentials": "a-credential"}
            onit.rpc(
                "CreateTaskPushNotificationConfig", taskId=task, authentication=login, **current
            )
            onit.rpc("tasks/pushNotificationConfig/set", taskId=task, pushNotificationConfig=legacy)

    def wait_for_end(self, task: str, when: str) -> None:
        def have_ended() -> bool:
            lasts = (self._posts[f"/{task}/{it}/{when}"][-1:] for it in DIALECTS)
            return all(last and _is_completed(last[0]["body"]) for last in lasts)

        wait_for(f"the {when} notifications of {task}", have_ended)

    def assert_caught_up(self, task: str) -> None:
        self.wait_for_end(task, "prompt")
        self.wait_for_end(task, "late")
        for dialect in DIALECTS:
            prompt, late = (self._posts[f"/{task}/{dialect}/{it}"] for it in ("prompt", "late"))
            assert len(prompt) > 1
            assert all(post["secrets"][0] == "a-token" for post in late)
            assert_kept(prompt, late)


def _is_completed(body: Json) -> bool:
    status = body.get("statusUpdate", body).get("status", {})
    return status.get("state") in ("TASK_STATE_COMPLETED", "completed")
