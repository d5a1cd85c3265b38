"""JSON over HTTP, as a client."""

import json
import socket
from contextlib import closing
from dataclasses import dataclass
from email.message import Message
from http.client import HTTPConnection
from typing import Any
from urllib.parse import urlsplit

from .wait import PATIENCE_SECONDS

Json = dict[str, Any]


class HttpError(Exception):
    pass


@dataclass(frozen=True)
class Response:
    status: int
    headers: Message
    body: bytes

    def check(self) -> None:
        if self.status != 200:
            raise HttpError(f"HTTP {self.status}: {self.body[:1000]!r}")

    def json(self) -> Json:
        """The body of a 200."""
        self.check()
        answer: Json = json.loads(self.body)
        return answer


def call(
    url: str,
    body: object = None,
    *,
    method: str = "",
    token: str = "",
    headers: dict[str, str] | None = None,
) -> Response:
    """By default a POST if there is a body, and otherwise a GET. Bytes are sent as they are."""
    host = urlsplit(url).netloc
    data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
    headers = {"content-type": "application/json"} | (headers or {})
    if token:
        headers["authorization"] = f"Bearer {token}"
    with closing(HTTPConnection(host, timeout=PATIENCE_SECONDS)) as connection:
        method = method or ("GET" if data is None else "POST")
        connection.request(method, url.partition(host)[2], data, headers)
        response = connection.getresponse()
        return Response(response.status, response.headers, response.read())


def free_address(host: str = "127.0.0.1") -> str:
    """For a listener that must be known before it starts, or be found again after a restart."""
    with socket.create_server((host, 0)) as listener:
        return f"{host}:{listener.getsockname()[1]}"
