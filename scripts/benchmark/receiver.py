"""Takes push notifications, and counts them."""

import asyncio
from typing import Self

from .wire import read_message


class Receiver:
    def __init__(self) -> None:
        self.posts = 0
        self._latest: dict[str, bytes] = {}

    async def __aenter__(self) -> Self:
        self._server = await asyncio.start_server(self._serve, "127.0.0.1", 0)
        self.url = f"http://127.0.0.1:{self._server.sockets[0].getsockname()[1]}"
        return self

    async def __aexit__(self, *_: object) -> None:
        self._server.close()

    def has_one_update_at(self, paths: int) -> bool:
        """Whether that many paths are past the task as it stood, and at the same update."""
        bodies = list(self._latest.values())
        are_alike = all(it == bodies[0] and b"statusUpdate" in it for it in bodies)
        return len(bodies) == paths and are_alike

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            while True:
                line, body = await read_message(reader)
                self._latest[line] = body[:4096]
                self.posts += 1
                writer.write(b"HTTP/1.1 200 OK\r\ncontent-length: 0\r\n\r\n")
        except (asyncio.IncompleteReadError, ConnectionError, asyncio.CancelledError):
            writer.close()
