"""What lies between onit and its forge. It can lose answers, and answer in the forge's place."""

from collections.abc import Callable

from rig.wire import call as send

from .server import Answer, Call, Server

OF_THE_CONNECTION = {"host", "connection", "content-length", "transfer-encoding", "date", "server"}


class Relay(Server):
    def __init__(self, forge_url: str) -> None:
        self.forge_url = forge_url
        self.calls: list[tuple[Call, int]] = []
        self.interjects: Callable[[Call], Answer | None] = lambda _: None
        self.loses: Callable[[Call], bool] = lambda _: False
        super().__init__()

    def answer(self, call: Call) -> Answer | None:
        answer = self.interjects(call) or self._pass_on(call)
        self.calls.append((call, answer.status))
        return None if self.loses(call) else answer

    def _pass_on(self, call: Call) -> Answer:
        def kept(pairs: list[tuple[str, str]]) -> dict[str, str]:
            return {name.lower(): it for name, it in pairs if name.lower() not in OF_THE_CONNECTION}

        got = send(
            self.forge_url + call.target,
            call.body or None,
            method=call.method,
            headers=kept(call.headers.items()),
        )
        return Answer(got.status, got.body, kept(got.headers.items()))
