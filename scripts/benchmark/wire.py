"""As little HTTP as the load takes. A full client would cost more CPU than onit does."""

import asyncio
import json
from collections.abc import Awaitable, Callable

from rig.wire import Json

CALLERS = 32
MIB = 1 << 20


class Connection:
    def __init__(self, port: int) -> None:
        self._port = port
        self._stream: tuple[asyncio.StreamReader, asyncio.StreamWriter] | None = None

    async def call(self, line: str, body: bytes = b"", headers: str = "") -> bytes:
        """The body of a 200. `line` is a method and a path."""
        self._stream = self._stream or await asyncio.open_connection("127.0.0.1", self._port)
        reader, writer = self._stream
        head = f"{line} HTTP/1.1\r\nhost: 127.0.0.1\r\ncontent-type: application/json\r\n"
        writer.write(f"{head}{headers}content-length: {len(body)}\r\n\r\n".encode() + body)
        status, answer = await read_message(reader)
        if " 200 " not in status:
            raise RuntimeError(f"{line}: {status} {answer!r}")
        return answer

    async def send_message(self, message_id: str, *, wait: bool) -> Json:
        message = {"messageId": message_id, "role": "ROLE_USER", "parts": [{"text": message_id}]}
        params = {"message": message, "configuration": {"returnImmediately": not wait}}
        task: Json = (await self.rpc("SendMessage", params))["task"]
        return task

    async def rpc(self, method: str, params: Json) -> Json:
        answer = await self.call("POST /a2a", rpc_body(method, params), "a2a-version: 1.0\r\n")
        if b'"result"' not in answer:
            raise RuntimeError(f"{method}: {answer!r}")
        result: Json = json.loads(answer)["result"]
        return result

    def close(self) -> None:
        if self._stream:
            self._stream[1].close()


def port_of(url: str) -> int:
    return int(url.rpartition(":")[2])


def rpc_body(method: str, params: Json) -> bytes:
    call = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
    return json.dumps(call, separators=(",", ":")).encode()


async def get(port: int, path: str) -> bytes:
    connection = Connection(port)
    try:
        return await connection.call(f"GET {path}")
    finally:
        connection.close()


async def read_message(reader: asyncio.StreamReader) -> tuple[str, bytes]:
    """The first line and the body of a request or a response."""
    line, _, headers = (await reader.readuntil(b"\r\n\r\n")).decode().partition("\r\n")
    headers = headers.lower()
    if "transfer-encoding: chunked" not in headers:
        length = headers.partition("content-length:")[2].partition("\r")[0]
        return line, await reader.readexactly(int(length or 0))
    body = b""
    while size := int(await reader.readline(), 16):
        body += (await reader.readexactly(size + 2))[:-2]
    await reader.readline()
    return line, body


async def from_every_caller(
    port: int, count: int, work: Callable[[Connection], Awaitable[object]]
) -> None:
    """Does the work `count` times in all. Each caller starts its next when its last has ended."""
    turns = iter(range(count))

    async def caller() -> None:
        connection = Connection(port)
        for _ in turns:
            await work(connection)
        connection.close()

    await asyncio.gather(*(caller() for _ in range(CALLERS)))
