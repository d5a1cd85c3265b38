"""Many turns at once, with a stand-in API server whose pods are simulated hosts on real sockets."""

import asyncio
import base64
import json
import os
import resource
import ssl
import subprocess
import time
from contextlib import suppress
from itertools import count
from statistics import median
from uuid import uuid4

from rig.wait import wait_for
from rig.wire import Json, free_address

from .embedded import lateness, scratch
from .server import Onit, percentile
from .wire import Connection, from_every_caller, read_message

TOOL_EVERY_SECONDS = 5
UPDATE_EVERY_SECONDS = 10
POD = {"apiVersion": "v1", "kind": "Pod"}
RUNNING = {"phase": "Running", "containerStatuses": [{"name": "turn", "state": {"running": {}}}]}


class Cluster:
    def __init__(self, release: str) -> None:
        self.release = release
        self.pods: list[Json] = []
        self.connected = 0
        self._watches: list[asyncio.StreamWriter] = []
        self._hosts: list[asyncio.Task[None]] = []
        self._tls: ssl.SSLContext | None = None

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(asyncio.IncompleteReadError, ConnectionError, asyncio.CancelledError):
            while True:
                line, body = await read_message(reader)
                if "watch=true" in line:
                    writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
                    self._watches.append(writer)
                    continue
                found = self._create(json.loads(body)) if body else self._list(line)
                answer = json.dumps(found).encode()
                writer.write(
                    b"HTTP/1.1 200 OK\r\ncontent-length: %d\r\n\r\n%b" % (len(answer), answer)
                )

    def stop(self) -> None:
        for host in self._hosts:
            host.cancel()

    def _list(self, line: str) -> Json:
        start = int(line.partition("continue=")[2].split("&")[0].split(" ")[0] or 0)
        more = {"continue": str(start + 100)} if start + 100 < len(self.pods) else {}
        return {
            "metadata": {"resourceVersion": "1"} | more,
            "items": self.pods[start : start + 100],
        }

    def _create(self, pod: Json) -> Json:
        pod["status"], pod["metadata"]["resourceVersion"] = RUNNING, "1"
        self.pods.append(pod)
        self._watches = [it for it in self._watches if not it.is_closing()]
        for watch in self._watches:
            watch.write(json.dumps({"type": "ADDED", "object": pod}).encode() + b"\n")
        ticket = json.loads(pod["spec"]["containers"][0]["env"][-1]["value"])
        self._hosts.append(asyncio.create_task(self._host(ticket)))
        return pod

    async def _host(self, ticket: Json) -> None:
        """Takes a turn, reports a tool now and then, and dials again after a break."""
        certificate = base64.b64decode(ticket["certificate"])
        self._tls = self._tls or ssl.create_default_context(cadata=certificate)
        greeting = ticket | {"key": str(uuid4()), "release": self.release, "hello": None}
        numbers, port = count(1), int(ticket["address"].split(":")[1])
        while True:
            with suppress(OSError, asyncio.IncompleteReadError):
                reader, writer = await asyncio.open_connection(
                    "127.0.0.1", port, ssl=self._tls, server_hostname="onit"
                )
                _send(writer, greeting)
                while "lease" not in (command := await _receive(reader)):
                    if turn := command.get("start", {}).get("turn"):
                        known = {"version": 1, "marker": "", "scratch": "", "last_event": 0}
                        greeting["hello"] = known | {it: turn[it] for it in ("task", "attempt")}
                tools = asyncio.create_task(_use_tools(writer, numbers))
                self.connected += 1
                try:
                    while True:
                        await _receive(reader)
                finally:
                    self.connected -= 1
                    tools.cancel()
            await asyncio.sleep(1)


async def running_pods(turns: int = 2000, seconds: int = 30) -> None:
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    version = subprocess.check_output([os.environ["ONIT_BINARY"], "--version"], text=True)
    cluster = Cluster(version.split()[-1])

    async def open_one(connection: Connection) -> None:
        await connection.send_message(str(uuid4()), wait=False)

    # What blocks runs on a thread, since the cluster must go on answering meanwhile.
    async def until_connected(hosts: int) -> None:
        await asyncio.to_thread(wait_for, f"{hosts} hosts", lambda: cluster.connected == hosts)

    with scratch() as folder:
        api = await asyncio.start_server(cluster.serve, "127.0.0.1", 0)
        server = {"server": f"http://127.0.0.1:{api.sockets[0].getsockname()[1]}"}
        kubeconfig = {
            "current-context": "it",
            "contexts": [{"name": "it", "context": {"cluster": "it"}}],
            "clusters": [{"name": "it", "cluster": server}],
        }
        (folder / "kubeconfig").write_text(json.dumps(kubeconfig))
        template = POD | {"spec": {"containers": [{"name": "turn", "image": "onit"}]}}
        (folder / "pod.yaml").write_text(json.dumps(template))
        table = {"template": "pod.yaml", "listen": free_address()}
        onit = Onit(
            folder,
            worker={"max_concurrent": turns, "kubernetes": table},
            progress={"interval_seconds": UPDATE_EVERY_SECONDS},
        )
        onit.environment["KUBECONFIG"] = str(folder / "kubeconfig")
        try:
            await asyncio.to_thread(onit.serve)
            await from_every_caller(onit.port, turns, open_one)
            await until_connected(turns)
            began, cpu = time.time(), onit.cpu_seconds()
            await asyncio.sleep(seconds)
            cpu = (onit.cpu_seconds() - cpu) / seconds
            peak, late = onit.mebibytes("VmHWM"), lateness(onit.journal, began)
            onit.kill()
            await until_connected(0)
            await asyncio.to_thread(onit.serve)
            await until_connected(turns)
            recovered, peak_after = time.perf_counter() - onit.started_at, onit.mebibytes("VmHWM")
        finally:
            onit.kill()
            cluster.stop()
            api.close()
    if len(cluster.pods) != turns or len(late) < 0.99 * turns * (seconds // UPDATE_EVERY_SECONDS):
        raise RuntimeError(f"{len(cluster.pods)} pods were made, and {len(late)} updates delivered")
    print(f"  {turns} running turns: {peak:.0f} MiB at the peak, and {cpu:.0%} of a core")
    print(f"  updates late by {median(late):.0f} ms, p99 {percentile(late, 0.99):.0f} ms")
    print(f"  after SIGKILL, all attached in {recovered:.1f} s, with {peak_after:.0f} MiB")


async def _use_tools(writer: asyncio.StreamWriter, numbers: "count[int]") -> None:
    for number in numbers:
        _send(writer, {"event": {"number": number, "is_call": False, "event": {"tool": "bash"}}})
        await asyncio.sleep(TOOL_EVERY_SECONDS)


def _send(writer: asyncio.StreamWriter, message: Json) -> None:
    line = json.dumps(message).encode() + b"\n"
    writer.write(len(line).to_bytes(4) + line)


async def _receive(reader: asyncio.StreamReader) -> Json:
    frame = await reader.readexactly(int.from_bytes(await reader.readexactly(4)))
    message: Json = json.loads(frame.partition(b"\n")[0])
    return message
