"""Measures of peak memory, under the largest loads that the limits allow."""

import asyncio
import re
import time
from collections import Counter
from contextlib import ExitStack, closing
from uuid import uuid4

from .embedded import scratch
from .large import FILE_KIB, Exchange, complete_task, file_part, message, start_task
from .server import Onit
from .wire import CALLERS, MIB, Connection, from_every_caller, get, rpc_body

COMPLETED = b"TASK_STATE_COMPLETED"


async def small_objects(kib: int = 4096) -> None:
    rows = [{"a": 1}] * (kib * 1024 // len('{"a":1},'))
    with scratch() as folder, Onit(folder, "wc -c") as onit:
        await complete_task(onit.port, {"data": {"rows": rows}})
        onit.wait_until_idle()
        print(f"  {len(rows)} objects in one message: {_peak(onit)}")


async def bodies(callers: int = 64, kib: int = FILE_KIB) -> None:
    tokens = {f"c{number}": uuid4().hex for number in range(callers)}
    shared = file_part(kib)["raw"].encode()

    async def send(port: int, token: str) -> str:
        # Each file begins with bytes of its own, so no two are the same.
        params = message({"filename": "a.bin", "raw": f"{uuid4().hex}@"}, wait=False)
        before, after = rpc_body("SendMessage", params).split(b"@")
        await (exchange := Exchange()).start(port, before, shared, after, token=token)
        with closing(exchange):
            try:
                status = await exchange.status()
            except (ConnectionError, asyncio.IncompleteReadError):
                return "cut off with no answer"
            if status == 503:
                return "refused with 503"
            answer = b"".join([piece async for piece in exchange.pieces()])
        if b'"result"' not in answer:
            raise RuntimeError(f"SendMessage: {status} {answer!r}")
        return "taken"

    with scratch() as folder, Onit(folder, "echo ok", callers=tokens) as onit:
        fates = Counter(await asyncio.gather(*(send(onit.port, it) for it in tokens.values())))
        if not fates["taken"]:
            raise RuntimeError(f"none was taken: {fates}")
        onit.wait_until_idle()
        print(f"  {callers} bodies of {len(shared) / MIB:.0f} MiB at once: {_peak(onit)}")
        print(f"  {', '.join(f'{count} {fate}' for fate, count in fates.items())}")


async def subscribers(count: int = 100, kib: int = FILE_KIB) -> None:
    async def read_the_task(exchange: Exchange) -> bool:
        if await exchange.status() == 503:
            return False
        last = b""
        async for piece in exchange.pieces():
            if b"}\n\n" in (last := last[-2:] + piece):
                return True
        raise RuntimeError(f"no event came: {last[-500:]!r}")

    for do_read in (True, False):
        with scratch() as folder, ExitStack() as connections, Onit(folder, "sleep 3600") as onit:
            task = await start_task(onit.port, file_part(kib))
            onit.wait_until_in("running")
            exchanges = [Exchange() for _ in range(count)]
            for exchange in exchanges:
                await exchange.start(onit.port, rpc_body("SubscribeToTask", {"id": task}))
                connections.callback(exchange.close)
            who = f"{count} that read nothing"
            if do_read:
                served = sum(await asyncio.gather(*map(read_the_task, exchanges)))
                who = f"{served} that have read the task, and {count - served} refused"
            # On a thread, since the requests are sent in the background.
            await asyncio.to_thread(onit.wait_until_quiet)
            print(f"  {who}: {_peak(onit)}, {onit.mebibytes():.0f} MiB at rest")


async def list_tasks(tasks: int = 50, kib: int = FILE_KIB) -> None:
    with scratch() as folder:
        with Onit(folder, "echo ok") as onit:
            for _ in range(tasks):
                await complete_task(onit.port, file_part(kib))
            onit.wait_until_idle()
        with onit:
            began, slowest = time.perf_counter(), 0.0
            listing = asyncio.create_task(_read_every_page(onit.port))
            while not listing.done():
                asked = time.perf_counter()
                await get(onit.port, "/health")
                slowest = max(slowest, time.perf_counter() - asked)
                await asyncio.sleep(0.01)
            listed, pages, size = listing.result()
            seconds, peak = time.perf_counter() - began, _peak(onit)
    if listed != tasks:
        raise RuntimeError(f"{listed} of {tasks} tasks were listed")
    print(f"  {tasks} tasks in {pages} pages, {size / MIB:.0f} MiB in {seconds:.1f} s: {peak}")
    print(f"  the slowest /health meanwhile took {slowest * 1000:.0f} ms")


async def queued_tasks(tasks: int = 100_000) -> None:
    async def open_one(connection: Connection) -> None:
        await connection.send_message(str(uuid4()), wait=False)

    with scratch() as folder:
        onit = Onit(folder, "sleep 3600", worker={"max_queued": 2 * (tasks + CALLERS)})
        with onit:
            # The first take the slots.
            await from_every_caller(onit.port, CALLERS + tasks, open_one)
            onit.wait_until_in("queued", tasks)
            print(f"  {tasks} queued: {_peak(onit)}, {onit.mebibytes():.0f} MiB at rest")
        with onit:
            onit.wait_until_in("running", CALLERS)
            onit.wait_until_in("queued", tasks)
            seconds = time.perf_counter() - onit.started_at
            print(f"  after SIGKILL, all in line in {seconds:.1f} s: {_peak(onit)}")


async def _read_every_page(port: int) -> tuple[int, int, int]:
    """Counts the completed tasks, the pages and the bytes."""
    tasks = pages = size = 0
    params: dict[str, str] | None = {}
    while params is not None:
        await (exchange := Exchange()).start(port, rpc_body("ListTasks", params))
        params, last, pages = None, b"", pages + 1
        with closing(exchange):
            if (status := await exchange.status()) != 200:
                raise RuntimeError(f"ListTasks: {status}")
            async for piece in exchange.pieces():
                # What is looked for may lie across two pieces.
                size += len(piece)
                tasks += (last[1 - len(COMPLETED) :] + piece).count(COMPLETED)
                last = last[-4096:] + piece
                if token := re.search(rb'"nextPageToken":\s*"([^"]+)"', last):
                    params = {"pageToken": token[1].decode()}
    return tasks, pages, size


def _peak(onit: Onit) -> str:
    return f"{onit.mebibytes('VmHWM'):.0f} MiB at the peak"
