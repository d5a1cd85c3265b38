"""A model server that follows a script and remembers what it was asked."""

import json
import select
import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

from rig.wire import Json

from .dialects import STREAMS, whole_chat_completion
from .steps import Barrier, Hold, Refuse, Say, Step

# From `src/summary/prompt.rs`. Knowing a summary request by its lack of tools would make the
# test that it has none unable to fail.
SUMMARY_INSTRUCTIONS = "You tell someone what is being done on their task"
SUMMARY = "I'm going through the quarterly figures."
PAST_THE_END = "The script has no more steps."
ERROR_TYPES = {
    400: "invalid_request_error",
    401: "authentication_error",
    429: "rate_limit_error",
    529: "overloaded_error",
}


@dataclass(frozen=True)
class Request:
    body: Json

    def __repr__(self) -> str:
        return f"<{self.kind} request with {len(self.tools)} tools, ending {self.said[-300:]!r}>"

    @cached_property
    def text(self) -> str:
        """Every string in the request."""
        return "\n".join(_strings(self.body))

    @cached_property
    def said(self) -> str:
        """Every string in its conversation."""
        return "\n".join(_strings(self.body.get("messages") or self.body.get("input")))

    @cached_property
    def tools(self) -> list[str]:
        """The names that the model is shown. Codex lists some among its input."""
        offers = [self.body, *self.body.get("input", [])]
        return [name for it in offers for tool in it.get("tools") or [] for name in _names(tool)]

    @cached_property
    def kind(self) -> str:
        if SUMMARY_INSTRUCTIONS in self.text:
            return "summary"
        return "turn" if self.tools else "aside"


class Model(ThreadingHTTPServer):
    """Each request of a turn takes the next step of the script. Summaries take `summary`."""

    def __init__(self, address: str = "127.0.0.1") -> None:
        super().__init__((address, 0), _Handler)
        self.url = f"http://{address}:{self.server_port}"
        self.summary: Step = Say(SUMMARY)
        self.requests: list[Request] = []
        self.answered: list[Request] = []
        # What it returns for a turn's request comes before the script.
        self.rule: Callable[[Request], Step | None] = lambda _: None
        self._steps: deque[Step] = deque()
        self._lock = threading.Lock()

    def script(self, *steps: Step) -> None:
        """Replaces whatever steps are left."""
        with self._lock:
            self._steps = deque(steps)

    def has_steps(self) -> bool:
        return bool(self._steps)

    @property
    def turns(self) -> list[Request]:
        return [request for request in self.requests if request.kind == "turn"]

    @property
    def summaries(self) -> list[Request]:
        return [request for request in self.requests if request.kind == "summary"]

    def first_turn_with(self, text: str) -> Request:
        found = [request for request in self.turns if text in request.text]
        assert found, f"the model was never told {text!r}"
        return found[0]

    def step_for(self, request: Request) -> Step:
        if request.kind == "aside":
            return Say("Noted.")
        if request.kind == "summary":
            return Say(SUMMARY) if _is_released(self.summary) else self.summary
        with self._lock:
            if step := self.rule(request):
                return step
            while self._steps and _is_released(self._steps[0]):
                self._steps.popleft()
            if not self._steps:
                return Say(PAST_THE_END)
            return self._steps[0] if isinstance(self._steps[0], Barrier) else self._steps.popleft()


class _Handler(BaseHTTPRequestHandler):
    server: Model

    def handle(self) -> None:
        with suppress(ConnectionError):  # An agent that is stopped hangs up.
            super().handle()

    def log_message(self, format: str, *args: object) -> None:
        pass

    def do_GET(self) -> None:
        self._refuse(Refuse(404))

    def do_POST(self) -> None:
        length = int(self.headers.get("content-length", 0))
        body = self.rfile.read(length)
        path = urlsplit(self.path).path
        if path not in STREAMS or len(body) < length:
            return self._refuse(Refuse(404))
        request = Request(json.loads(body))
        self.server.requests.append(request)
        while isinstance(step := self.server.step_for(request), Hold):
            step.reached = True
            if self._hangs_up():  # A dead agent must not use up its successor's step.
                return None
        if isinstance(step, Refuse):
            return self._refuse(step)
        self.server.answered.append(request)
        model = request.body.get("model", "")
        if path == "/v1/chat/completions" and not request.body.get("stream"):
            return self._send(200, json.dumps(whole_chat_completion(step, model)), {})
        return self._send(200, STREAMS[path](step, model), {"content-type": "text/event-stream"})

    def _hangs_up(self) -> bool:
        """Waits a moment. The request has been read, so all that can arrive is the end."""
        return bool(select.select([self.connection], [], [], 0.05)[0])

    def _refuse(self, step: Refuse) -> None:
        step.reached = True
        error = {"type": ERROR_TYPES.get(step.status, "api_error"), "message": "Refused."}
        error |= step.error
        self._send(step.status, json.dumps({"type": "error", "error": error}), step.headers)

    def _send(self, status: int, text: str, headers: dict[str, str]) -> None:
        self.send_response(status)
        defaults = {"content-type": "application/json", "content-length": str(len(text.encode()))}
        for name, value in (defaults | headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(text.encode())


def _is_released(step: Step) -> bool:
    return isinstance(step, Barrier) and step.released


def _names(tool: Json) -> list[str]:
    if tool.get("type") == "namespace":
        return [f"{tool['name']}.{inner['name']}" for inner in tool["tools"]]
    return [tool.get("function", tool).get("name") or tool["type"]]


def _strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _strings(inner)
