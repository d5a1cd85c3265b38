"""What the relay and the stand-in share."""

import threading
from contextlib import suppress
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass(frozen=True)
class Call:
    method: str
    target: str
    headers: Message
    body: bytes


@dataclass
class Answer:
    status: int
    body: bytes = b""
    headers: dict[str, str] = field(default_factory=dict)


class Server(ThreadingHTTPServer):
    """It serves from the start."""

    request_queue_size = 64

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def answer(self, call: Call) -> Answer | None:
        """With `None` the connection is closed."""
        raise NotImplementedError


class _Handler(BaseHTTPRequestHandler):
    server: Server

    def log_message(self, format: str, *args: object) -> None:
        pass

    def serve(self) -> None:
        length = int(self.headers.get("content-length", 0))
        with suppress(ConnectionError):  # An onit that is killed hangs up.
            body = self.rfile.read(length)
            call = Call(self.command, self.path, self.headers, body)
            if len(body) == length and (answer := self.server.answer(call)):
                self.send_response(answer.status)
                for name, value in (
                    answer.headers | {"content-length": str(len(answer.body))}
                ).items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(answer.body)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = serve
