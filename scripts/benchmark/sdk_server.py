"""The baseline: `cat` behind the official Python SDK, with its SQLite store.

Like onit, it sends a receipt, starts one process, and completes the task with its output.
"""

import asyncio
import sys
from asyncio.subprocess import PIPE

import uvicorn
from a2a.helpers import new_task_from_user_message
from a2a.server.agent_execution import AgentExecutor, RequestContext
from a2a.server.events import EventQueue
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_jsonrpc_routes
from a2a.server.tasks import DatabaseTaskStore, TaskUpdater
from a2a.types import AgentCard, Part
from sqlalchemy.ext.asyncio import create_async_engine
from starlette.applications import Starlette
from starlette.responses import PlainTextResponse
from starlette.routing import Route


class Cat(AgentExecutor):
    async def execute(self, context: RequestContext, event_queue: EventQueue) -> None:
        assert context.message
        task = new_task_from_user_message(context.message)
        await event_queue.enqueue_event(task)
        updater = TaskUpdater(event_queue, task.id, task.context_id)
        await updater.start_work(updater.new_agent_message([Part(text="Received.")]))
        cat = await asyncio.create_subprocess_exec("cat", stdin=PIPE, stdout=PIPE)
        output, _ = await cat.communicate(context.get_user_input().encode())
        await updater.add_artifact([Part(text=output.decode())])
        await updater.complete()

    async def cancel(self, context: RequestContext, event_queue: EventQueue) -> None:
        raise NotImplementedError("the benchmark cancels nothing")


async def serve(port: int, database: str) -> None:
    # With the usual 5 seconds, some of 32 callers find the database locked and fail.
    engine = create_async_engine(f"sqlite+aiosqlite:///{database}", connect_args={"timeout": 120})
    store = DatabaseTaskStore(engine)
    await store.initialize()
    calls = create_jsonrpc_routes(DefaultRequestHandler(Cat(), store, AgentCard()), "/a2a")
    app = Starlette(routes=[*calls, Route("/health", PlainTextResponse("ok"))])
    await uvicorn.Server(uvicorn.Config(app, port=port, log_level="warning")).serve()


if __name__ == "__main__":
    asyncio.run(serve(int(sys.argv[1]), sys.argv[2]))
