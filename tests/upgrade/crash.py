"""What the released onit is doing when it is killed."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from http.client import HTTPException
from itertools import count

from rig.wait import wait_for

from . import content
from .pushes import Pushes
from .scene import Scene

KIB = 1024
LOAD_CALLERS, MOST_LOAD = 4, 200


def finish_some_tasks(scene: Scene, pushes: Pushes | None) -> list[str]:
    """Gives the ids of the tasks, which will not change by themselves."""
    scene.send("large", 2048 * KIB)
    scene.send("wordy", answer_size=256 * KIB)
    # Sizes on both sides of any at which content might be stored apart.
    sizes = {f"size{size}": size for size in (1, 200, KIB, 4 * KIB, 16 * KIB, 64 * KIB)}
    for name, size in sizes.items():
        scene.send(name, size, answer_size=size)
    scene.send("failed", intent="fail", answer_size=64 * KIB)
    scene.send("crashed", crashes=f"It broke: {content.AWKWARD}")
    scene.send("asking", 64 * KIB, intent="ask_caller", answer_size=64 * KIB)
    scene.send("answered", 16 * KIB, intent="ask_caller")
    scene.wait_for_rest("answered", "input_required")
    if pushes:
        pushes.subscribe(scene.onit, scene.id("answered"))
    scene.send("answered-2", 16 * KIB, answer_size=16 * KIB)
    scene.send("canceled", 16 * KIB, waits=True)
    scene.wait_for_worker("canceled")
    scene.authority.cancel("canceled")

    states = dict.fromkeys(["large", "wordy", "answered", *sizes], "completed") | {
        "failed": "failed",
        "crashed": "failed",
        "canceled": "canceled",
        "asking": "input_required",
    }
    for task, state in states.items():
        scene.wait_for_rest(task, state)
    if pushes:
        pushes.wait_for_end(scene.id("answered"), "prompt")
    return [scene.id(task) for task in states]


def leave_a_task_in_every_phase(scene: Scene, pushes: Pushes | None) -> None:
    onit = scene.onit
    for task in ("parked", "stopping"):
        scene.send(task, 16 * KIB, delegates=content.text(f"request of {task}", 64 * KIB))
        _wait_for_its_peer(scene, task)
    scene.peer.kill()
    onit.admin(f"tasks/{scene.id('stopping')}/cancel", {})

    scene.send("running", 512 * KIB, waits=True)
    scene.send("followed", 64 * KIB, waits=True)
    scene.wait_for_worker("running")
    scene.wait_for_worker("followed")
    if pushes:
        pushes.subscribe(onit, scene.id("followed"))
    scene.send("followed-2", 64 * KIB, waits=True)
    wait_for("a second receipt", lambda: len(scene.authority.replies("followed")) == 2)
    # It waits for its context, which leaves slots for the load.
    scene.send("queued", 128 * KIB, context="running", waits=True)

    scene.authority.obstruct()
    scene.send("verifying", 16 * KIB, waits=True)
    scene.send("acknowledging", 16 * KIB, waits=True)
    scene.send("replying", answer_size=128 * KIB)
    for phase in ("running", "queued", "stopping"):
        onit.wait_for_phase(scene.id(phase), phase)
    for phase in ("acknowledging", "replying"):
        _wait_for_a_refusal(scene, phase)


def kill_under_load(scene: Scene) -> None:
    numbers = count()

    def call() -> None:
        with suppress(OSError, HTTPException):
            while (number := next(numbers)) < MOST_LOAD:
                scene.send(f"load{number}", 50 * number)

    def turns() -> int:
        return len(list((scene.onit.folder / "turns").glob("load*")))

    with ThreadPoolExecutor(LOAD_CALLERS) as pool:
        callers = [pool.submit(call) for _ in range(LOAD_CALLERS)]
        try:
            wait_for("the load to be under way", lambda: turns() >= 8, every=0.005)
        finally:
            scene.onit.kill()
        for caller in callers:
            caller.result()
    scene.authority.clear()


def _wait_for_its_peer(scene: Scene, task: str) -> None:
    def peers_task() -> object:
        return scene.onit.wait_for_phase(scene.id(task), "parked")["delegations"][0].get("task_id")

    wait_for(f"the peer to take the request of {task}", peers_task)


def _wait_for_a_refusal(scene: Scene, phase: str) -> None:
    wait_for("a refusal", lambda: scene.onit.wait_for_phase(scene.id(phase), phase).get("error"))
