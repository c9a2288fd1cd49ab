"""Checks lines of [format, kind, value] on standard input against the providers' own SDK types."""

import json
import re
import sys
from collections.abc import Iterator
from typing import Any

from anthropic.types import ToolParam, ToolResultBlockParam
from google.genai import types as gemini
from mcp import types as mcp
from openai.types.chat import ChatCompletionFunctionToolParam, ChatCompletionToolMessageParam
from openai.types.responses import FunctionToolParam, ResponseToolSearchOutputItemParamParam
from openai.types.responses.response_input_param import FunctionCallOutput
from pydantic import BaseModel, TypeAdapter

TYPES: dict[tuple[str, str], TypeAdapter[Any]] = {
    ("openai", "tools"): TypeAdapter(list[ChatCompletionFunctionToolParam]),
    ("openai", "result"): TypeAdapter(ChatCompletionToolMessageParam),
    ("openai_responses", "tools"): TypeAdapter(list[FunctionToolParam]),
    ("openai_responses", "result"): TypeAdapter(FunctionCallOutput),
    ("openai_responses", "search"): TypeAdapter(ResponseToolSearchOutputItemParamParam),
    ("anthropic", "tools"): TypeAdapter(list[ToolParam]),
    ("anthropic", "result"): TypeAdapter(ToolResultBlockParam),
    ("gemini", "tools"): TypeAdapter(list[gemini.Tool]),
    ("gemini", "result"): TypeAdapter(gemini.Part),
    ("mcp", "tools"): TypeAdapter(list[mcp.Tool]),
    ("mcp", "result"): TypeAdapter(mcp.CallToolResult),
}
NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_-]{0,63}")
SCHEMA_KEYS = ("parameters", "input_schema", "parametersJsonSchema", "inputSchema")


def plain(value: Any) -> Any:
    """The validated value as JSON again. Pydantic checks an Iterable only as it is read."""
    if isinstance(value, BaseModel):
        return value.model_dump(mode="json", by_alias=True, exclude_unset=True)
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, (list, Iterator)):
        return [plain(item) for item in value]
    return value


def references(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        if isinstance(value.get("$ref"), str):
            yield value["$ref"]
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from references(item)


def check_rules(provider: str, tool: dict[str, Any]) -> None:
    """What the APIs require and the types cannot say."""
    schema = next(tool[key] for key in SCHEMA_KEYS if key in tool)
    assert NAME.fullmatch(tool["name"]) and tool["description"], tool
    assert schema["type"] == "object", tool
    assert provider == "mcp" or not {"anyOf", "oneOf", "allOf", "$ref"} & schema.keys(), tool
    for reference in references(schema):
        target = schema
        for step in reference.split("/")[1:]:
            target = target[int(step)] if isinstance(target, list) else target[step]


def main() -> None:
    count = 0
    for line in sys.stdin.buffer:
        provider, kind, value = json.loads(line)
        # Equal only if the SDK knows every key and converted no value.
        assert plain(TYPES[provider, kind].validate_python(value)) == value, line
        if kind == "tools":
            for tool in value[0].get("functionDeclarations", value):
                check_rules(provider, tool.get("function", tool))
        count += 1
    print(count, "valid")


if __name__ == "__main__":
    main()
