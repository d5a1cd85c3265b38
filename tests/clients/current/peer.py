"""An A2A server built on the official SDK, for `onit send` to call."""

import asyncio
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import uvicorn
from a2a.helpers import new_task_from_user_message, new_text_message
from a2a.server.agent_execution import AgentExecutor, RequestContext
from a2a.server.events import EventQueue
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes, create_rest_routes
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from a2a.types import AgentCapabilities, AgentCard, AgentInterface, AgentSkill, Message, Part
from starlette.applications import Starlette


class Shouter(AgentExecutor):
    """Does what the text says, or else repeats it in capitals."""

    def __init__(self, released: threading.Event) -> None:
        self._released = released

    async def execute(self, context: RequestContext, event_queue: EventQueue) -> None:
        assert context.message
        text = context.get_user_input()
        if text == "greet":
            await event_queue.enqueue_event(new_text_message("Hello."))
            return
        if not context.current_task:
            await event_queue.enqueue_event(new_task_from_user_message(context.message))
        task = _updater(context, event_queue)

        def saying(words: str) -> Message:
            return task.new_agent_message([Part(text=words)])

        match text:
            case "ask":
                await task.requires_input(saying("Which branch?"))
            case "fail":
                await task.failed(saying("The build is broken."))
            case "await":
                await task.start_work(saying("Reading."))
                await task.start_work(saying("Writing."))
                await asyncio.to_thread(self._released.wait)
                await task.add_artifact([Part(text="One.")], "answer")
                await task.add_artifact([Part(text="Two.")], "answer", append=True, last_chunk=True)
                await task.complete()
            case _:
                await task.add_artifact([Part(text=text.upper())])
                await task.complete()

    async def cancel(self, context: RequestContext, event_queue: EventQueue) -> None:
        await _updater(context, event_queue).cancel()


@contextmanager
def serving(binding: str, *, streaming: bool, released: threading.Event) -> Iterator[str]:
    """Gives the URL of a server that has that one binding."""
    # The socket listens already, so a call that comes before the server is up only waits.
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        app = _app(_card(f"{url}/agent", binding, streaming), Shouter(released))
        server = uvicorn.Server(uvicorn.Config(app, log_config=None, timeout_graceful_shutdown=1))
        thread = threading.Thread(target=server.run, args=[[listener]])
        thread.start()
        try:
            yield url
        finally:
            released.set()
            server.should_exit = True
            thread.join()


def _app(card: AgentCard, agent: AgentExecutor) -> Starlette:
    handler = DefaultRequestHandler(agent, InMemoryTaskStore(), card)
    calls = (
        create_jsonrpc_routes(handler, "/agent")
        if card.supported_interfaces[0].protocol_binding == "JSONRPC"
        else create_rest_routes(handler, path_prefix="/agent")
    )
    return Starlette(routes=[*create_agent_card_routes(card), *calls])


def _card(url: str, binding: str, streaming: bool) -> AgentCard:
    return AgentCard(
        name="Shouter",
        description="Repeats a text in capitals.",
        version="1",
        supported_interfaces=[
            AgentInterface(url=url, protocol_binding=binding, protocol_version="1.0")
        ],
        capabilities=AgentCapabilities(streaming=streaming),
        default_input_modes=["text/plain"],
        default_output_modes=["text/plain"],
        skills=[AgentSkill(id="shout", name="Shout", description="Shouts.", tags=["text"])],
    )


def _updater(context: RequestContext, event_queue: EventQueue) -> TaskUpdater:
    assert context.task_id
    assert context.context_id
    return TaskUpdater(event_queue, context.task_id, context.context_id)
