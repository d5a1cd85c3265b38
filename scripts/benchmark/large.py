"""Large messages, and answers that are too large to keep."""

import asyncio
import base64
import os
from collections.abc import AsyncIterator
from contextlib import closing, suppress
from uuid import uuid4

from rig.wire import Json

from .wire import MIB, Connection

# In base64, with the rest of its message, this just fits in a body of 16 MiB.
FILE_KIB = 12 * 1024 - 4


def file_part(kib: int) -> Json:
    """Random, so that it can be neither compressed nor shared with another task."""
    return {"filename": "a.bin", "raw": base64.b64encode(os.urandom(kib * 1024)).decode()}


def message(part: Json, *, wait: bool, **fields: str) -> Json:
    """The parameters of a `SendMessage` whose answer leaves the history out."""
    return {
        "message": {"messageId": str(uuid4()), "role": "ROLE_USER", "parts": [part], **fields},
        "configuration": {"returnImmediately": not wait, "historyLength": 0},
    }


async def start_task(port: int, part: Json) -> str:
    with closing(Connection(port)) as connection:
        return str((await connection.rpc("SendMessage", message(part, wait=False)))["task"]["id"])


async def complete_task(port: int, part: Json) -> None:
    with closing(Connection(port)) as connection:
        task = (await connection.rpc("SendMessage", message(part, wait=True)))["task"]
    if task["status"]["state"] != "TASK_STATE_COMPLETED":
        raise RuntimeError(f"not completed: {task}")


class Exchange:
    """One JSON-RPC call on a connection of its own, read only as far as it is asked to."""

    async def start(self, port: int, *body: bytes, token: str = "") -> None:
        self._reader, self._writer = await asyncio.open_connection("127.0.0.1", port, limit=MIB)
        head = "POST /a2a HTTP/1.1\r\nhost: 127.0.0.1\r\ncontent-type: application/json\r\n"
        head += f"authorization: Bearer {token}\r\n" if token else ""
        head += f"a2a-version: 1.0\r\ncontent-length: {sum(map(len, body))}\r\n\r\n"
        # In the background, since a refusal may come before the body has been taken.
        self._sending = asyncio.create_task(self._send(head.encode(), *body))

    async def status(self) -> int:
        self._head = (await self._reader.readuntil(b"\r\n\r\n")).decode().lower()
        return int(self._head.split()[1])

    async def pieces(self) -> AsyncIterator[bytes]:
        """The body, which follows the status."""
        is_chunked = "transfer-encoding: chunked" in self._head
        length = self._head.partition("content-length:")[2].partition("\r")[0]
        while left := int(await self._reader.readline(), 16) if is_chunked else int(length):
            while left:
                piece = await self._reader.readexactly(min(left, MIB))
                left -= len(piece)
                yield piece
            if not is_chunked:
                return
            await self._reader.readline()

    def close(self) -> None:
        self._sending.cancel()
        self._writer.transport.abort()

    async def _send(self, *pieces: bytes) -> None:
        with suppress(ConnectionError):
            for piece in pieces:
                for start in range(0, len(piece), MIB):
                    self._writer.write(piece[start : start + MIB])
                    await self._writer.drain()
