"""JSON over HTTP on loopback, as a client and as a server, and waiting."""

import json
import socket
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from typing import Any, TypeVar

Json = dict[str, Any]
T = TypeVar("T")
# Only a failing test waits this long, so it can allow for a heavily loaded machine.
PATIENCE_SECONDS = 90


def wait_for(what: str, probe: Callable[[], T | None], every: float = 0.05) -> T:
    """The first true value that the probe gives."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (value := probe()):
        if time.monotonic() > deadline:
            raise AssertionError(f"gave up waiting for {what}")
        time.sleep(every)
    return value


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def call(port: int, path: str, body: Json | None, headers: dict[str, str]) -> tuple[int, Json]:
    """A POST if there is a body, and otherwise a GET."""
    method, text = ("GET", None) if body is None else ("POST", json.dumps(body))
    with closing(HTTPConnection("127.0.0.1", port, timeout=PATIENCE_SECONDS)) as connection:
        connection.request(method, path, text, {"content-type": "application/json"} | headers)
        response = connection.getresponse()
        return response.status, json.loads(response.read())


@contextmanager
def serving(answer: Callable[[str, Json, dict[str, str]], tuple[int, Json]]) -> Iterator[str]:
    """Gives the URL of a server that answers from a request's path, body and headers."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            # onit is killed in the middle of its calls.
            with suppress(ConnectionError, json.JSONDecodeError):
                body = self.rfile.read(int(self.headers["content-length"] or 0))
                headers = {name.lower(): value for name, value in self.headers.items()}
                is_post = self.command == "POST"
                status, reply = answer(self.path, json.loads(body) if is_post else {}, headers)
                text = json.dumps(reply).encode()
                self.send_response(status)
                self.send_header("content-length", str(len(text)))
                self.end_headers()
                self.wfile.write(text)

        def do_GET(self) -> None:
            self.do_POST()

        def log_message(self, *_: object) -> None:
            pass

    class Server(ThreadingHTTPServer):
        request_queue_size = 256

    with Server(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
