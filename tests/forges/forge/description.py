"""GitHub's own description of its API, to which the stand-in and all who call it are held."""

import json
import re
import sys
from functools import cache
from pathlib import Path
from typing import Any

from jsonschema import Draft4Validator

from rig.wire import Json

FILE = "github/node_modules/@octokit/openapi/generated/api.github.com.json"
BLANKS: Json = {"string": "", "integer": 0, "number": 0, "boolean": False, "array": []}


@cache
def _whole() -> Json:
    def as_json_schema(schema: Json) -> Json:
        if schema.get("nullable") is True and "type" in schema:
            schema["type"] = [schema["type"], "null"]
            schema.get("enum", []).append(None)
        elif schema.get("nullable") is True and "allOf" in schema:
            schema["anyOf"] = [{"allOf": schema.pop("allOf")}, {"type": "null"}]

        return schema

    whole: Json = json.loads(
        (Path(sys.prefix).parent / FILE).read_text(), object_hook=as_json_schema
    )
    return whole


def _resolved(node: Json) -> Json:
    while reference := node.get("$ref"):
        _, _, kind, name = reference.split("/")
        node = _whole()["components"][kind][name]
    return node


def _validate(value: object, schema: Json) -> None:
    Draft4Validator(schema | {"components": _whole()["components"]}).validate(value)


def _completed(value: Any, schema: Json) -> Any:
    """Adds what is required and of no interest. A field that is not described is an error."""
    schema, fields = _resolved(schema), set(value) if isinstance(value, dict) else set()
    if parts := schema.get("allOf") or schema.get("anyOf") or schema.get("oneOf"):
        if value is None and schema.get("nullable"):
            return None
        fitting = (it for it in parts if fields <= set(_resolved(it).get("properties", {})))
        return _completed(value, next(fitting, parts[0]))
    kinds = schema.get("type", "object")
    if value is None and "null" in kinds:
        return None
    kind = kinds if isinstance(kinds, str) else kinds[0]
    if isinstance(value, list):
        return [_completed(it, schema["items"]) for it in value]
    if kind != "object":
        return schema.get("enum", [BLANKS[kind]])[0] if value is None else value
    given = dict.fromkeys(schema.get("required", [])) | (value or {})
    return {name: _completed(it, schema["properties"][name]) for name, it in given.items()}


class Operation:
    def __init__(self, method: str, template: str) -> None:
        self.method, self.described = method, _whole()["paths"][template][method.lower()]
        self.path = re.compile(re.sub(r"{\w+}", "([^/]+)", template))

    def check_request(self, query: dict[str, str], body: object) -> None:
        known = {it["name"]: it for it in map(_resolved, self.described.get("parameters", []))}
        for name, value in query.items():
            _validate(
                int(value) if value.isdigit() and len(value) < 9 else value, known[name]["schema"]
            )
        if isinstance(body, dict):
            schema = self.described["requestBody"]["content"]["application/json"]["schema"]
            assert set(body) <= set(schema.get("properties", body)), body
            _validate(body, schema)

    def answer(self, status: int, value: object) -> object:
        schema = _resolved(self.described["responses"][str(status)])["content"]["application/json"][
            "schema"
        ]
        whole = _completed(value, schema)
        _validate(whole, schema)
        return whole
