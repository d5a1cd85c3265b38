"""A reply in the words of each model API, as server-sent events.

Each takes 12 tokens of input, 10 of them from the cache, and 3 of output.
"""

import json
from collections.abc import Callable
from uuid import uuid4

from rig.wire import Json

from .steps import Reply, Say


def anthropic_messages(reply: Reply, model: str) -> str:
    block: Json
    if isinstance(reply, Say):
        block, stop = {"type": "text", "text": ""}, "end_turn"
        delta = {"type": "text_delta", "text": reply.text}
    else:
        block = {"type": "tool_use", "id": _id("toolu"), "name": reply.name, "input": {}}
        stop = "tool_use"
        delta = {"type": "input_json_delta", "partial_json": json.dumps(reply.arguments)}
    usage = {"input_tokens": 2, "cache_read_input_tokens": 10, "output_tokens": 3}
    message = {"id": _id("msg"), "type": "message", "role": "assistant", "content": []}
    return (
        _event("message_start", message=message | {"model": model, "usage": usage})
        + _event("content_block_start", index=0, content_block=block)
        + _event("content_block_delta", index=0, delta=delta)
        + _event("content_block_stop", index=0)
        + _event("message_delta", delta={"stop_reason": stop}, usage=usage)
        + _event("message_stop")
    )


def openai_responses(reply: Reply, model: str) -> str:
    item: Json
    if isinstance(reply, Say):
        item = {"type": "message", "id": _id("msg"), "role": "assistant"}
        item["content"] = [{"type": "output_text", "text": reply.text}]
    else:
        namespace, _, name = reply.name.rpartition(".")
        item = {"call_id": _id("call"), "name": name}
        if namespace:
            item["namespace"] = namespace
        if isinstance(reply.arguments, str):
            item.update(type="custom_tool_call", input=reply.arguments)
        else:
            item.update(type="function_call", arguments=json.dumps(reply.arguments))
    response: Json = {"id": _id("resp"), "model": model}
    usage: Json = {"input_tokens": 12, "output_tokens": 3, "total_tokens": 15}
    usage["input_tokens_details"] = {"cached_tokens": 10}
    return (
        _event("response.created", response=response)
        + _event("response.output_item.done", item=item)
        + _event("response.completed", response=response | {"usage": usage})
    )


def chat_completions(reply: Reply, model: str) -> str:
    whole: Json = whole_chat_completion(reply, model) | {"object": "chat.completion.chunk"}
    [choice] = whole.pop("choices")
    usage = whole.pop("usage")
    first = {"index": 0, "delta": choice["message"], "finish_reason": None}
    last = {"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}
    chunks = [whole | {"choices": [first]}, whole | {"choices": [last], "usage": usage}]
    return "".join(f"data: {data}\n\n" for data in [*map(json.dumps, chunks), "[DONE]"])


def whole_chat_completion(reply: Reply, model: str) -> Json:
    """For a request that does not ask for a stream."""
    message: Json = {"role": "assistant"}
    if isinstance(reply, Say):
        message["content"], finish = reply.text, "stop"
    else:
        function = {"name": reply.name, "arguments": json.dumps(reply.arguments)}
        call = {"index": 0, "id": _id("call"), "type": "function", "function": function}
        message["tool_calls"], finish = [call], "tool_calls"
    return {
        "id": _id("chatcmpl"),
        "object": "chat.completion",
        "created": 0,
        "model": model,
        "choices": [{"index": 0, "message": message, "finish_reason": finish}],
        "usage": {
            "prompt_tokens": 12,
            "completion_tokens": 3,
            "total_tokens": 15,
            "prompt_tokens_details": {"cached_tokens": 10},
        },
    }


STREAMS: dict[str, Callable[[Reply, str], str]] = {
    "/v1/messages": anthropic_messages,
    "/v1/responses": openai_responses,
    "/v1/chat/completions": chat_completions,
}


def _event(kind: str, **fields: object) -> str:
    return f"event: {kind}\ndata: {json.dumps({'type': kind, **fields})}\n\n"


def _id(prefix: str) -> str:
    return f"{prefix}_{uuid4().hex}"
