"""Everything that the routes say of some tasks, and whether it is all still said."""

from collections.abc import Callable, Collection, Iterator
from urllib.parse import quote

from rig.onit import Onit
from rig.wire import Json, call


def facts(answer: Json) -> Json:
    """Without how a timeline is worded and stressed for people, which any version may change."""
    for entry in answer.get("timeline", []):
        del entry["description"]
        entry.pop("is_routine", None)  # The first release had none.
    return answer


def of_the_operator(onit: Onit, tasks: Collection[str]) -> Json:
    def page(cursor: str) -> Json:
        return onit.admin("tasks?limit=7" + (f"&cursor={quote(cursor)}" if cursor else ""))

    answers: Json = {"admin list": _listed(page, "next_cursor", tasks)}
    for task in tasks:
        answers[f"admin {task}"] = facts(onit.admin(f"tasks/{task}"))
        answers[f"brief {task}"] = onit.admin(f"tasks/{task}/brief")
    return answers


def of_the_caller(onit: Onit, tasks: Collection[str]) -> Json:
    caller = onit.caller()

    def listed(**params: object) -> list[Json]:
        def page(token: str) -> Json:
            return caller.call("ListTasks", pageSize=7, pageToken=token, **params)

        return _listed(page, "nextPageToken", tasks)

    answers: Json = {
        "ListTasks": listed(includeArtifacts=True),
        "ListTasks, failed": listed(status="TASK_STATE_FAILED", historyLength=1),
    }
    for task in tasks:
        configs = caller.call("ListTaskPushNotificationConfigs", taskId=task)
        rest_url = f"{onit.url}/a2a/rest/tasks/{task}?historyLength=2"
        answers[task] = {
            "GetTask": caller.call("GetTask", id=task),
            "REST": call(rest_url, token=caller.token).json(),
            "tasks/get": caller.call("tasks/get", id=task),
            "configs": configs,
            "configs in 0.3": caller.call("tasks/pushNotificationConfig/list", id=task),
            "each config": [
                caller.call("GetTaskPushNotificationConfig", taskId=task, id=it["id"])
                for it in configs.get("configs", [])
            ],
        }
    return answers


def losses(old: object, new: object, path: str = "") -> Iterator[str]:
    """Where the new JSON lacks or changes something of the old. It may have more fields."""
    if isinstance(old, dict) and isinstance(new, dict):
        for name, value in old.items():
            if name in new:
                yield from losses(value, new[name], f"{path}/{name}")
            else:
                yield f"{path}/{name} is gone"
    elif isinstance(old, list) and isinstance(new, list):
        if len(old) != len(new):
            yield f"{path} had {len(old)} items, and has {len(new)}"
        for index, pair in enumerate(zip(old, new, strict=False)):
            yield from losses(*pair, f"{path}/{index}")
    elif old != new or isinstance(old, bool) != isinstance(new, bool):
        yield f"{path} was {old!r:.100}, and is {new!r:.100}"


def assert_kept(old: object, new: object) -> None:
    lost = list(losses(old, new))
    assert not lost, "\n".join([f"{len(lost)} differences", *lost[:20]])


def _listed(page: Callable[[str], Json], cursor: str, tasks: Collection[str]) -> list[Json]:
    """Those tasks, in the order of the pages. Where a page ends is free to change."""
    pages = [page("")]
    while pages[-1].get(cursor):
        pages.append(page(pages[-1][cursor]))
    listed = (task for it in pages for task in it.get("tasks", []))
    return [it for it in listed if it.get("task_id", it.get("id")) in tasks]
