"""A server that keeps what it is sent, such as push notifications."""

import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

from .wire import Json


@dataclass(frozen=True)
class Request:
    path: str
    headers: Message
    body: bytes
    status: int

    def json(self) -> Json:
        body: Json = json.loads(self.body)
        return body


class Receiver(ThreadingHTTPServer):
    """It serves until the end of a `with`. `status` says how to answer a request for a path."""

    # onit may connect for many pushes at once.
    request_queue_size = 256

    def __init__(self, status: Callable[[str], int] = lambda _: 200) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.status = status
        self.requests: list[Request] = []
        Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    server: Receiver
    # It keeps connections open, so that a benchmark does not count new ones against onit.
    protocol_version = "HTTP/1.1"

    def handle(self) -> None:
        with suppress(ConnectionError):  # onit is killed in the middle of its calls.
            super().handle()

    def log_message(self, format: str, *args: object) -> None:
        pass

    def do_POST(self) -> None:
        length = int(self.headers["content-length"] or 0)
        if len(body := self.rfile.read(length)) < length:
            raise ConnectionAbortedError
        status = self.server.status(self.path)
        self.server.requests.append(Request(self.path, self.headers, body, status))
        self.send_response(status)
        self.send_header("content-length", "0")
        self.end_headers()

    do_GET = do_CONNECT = do_POST
