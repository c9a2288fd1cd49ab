"""A LangChain middleware that shows the model only those of the agent's own tools that fit. Nothing is registered.

export OPENAI_API_KEY=...
python langchain_agent.py "Will it rain in Oslo tomorrow?"
"""

import argparse
import asyncio
import os
from collections.abc import Awaitable, Callable
from typing import Any, NotRequired

import httpx
from langchain.agents import create_agent
from langchain.agents.middleware import AgentMiddleware, AgentState, ExtendedModelResponse, ModelRequest, ModelResponse
from langchain_core.messages import convert_to_openai_messages
from langchain_core.tools import BaseTool, tool
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.types import Command


class RoutedState(AgentState[Any]):
    skillroute: NotRequired[dict[str, Any]]


class Skillroute(AgentMiddleware[RoutedState]):
    """The route's `state` lives in the agent's own, so one instance serves any number of conversations."""

    state_schema = RoutedState

    def __init__(self, url: str, token: str | None = None) -> None:
        self.router = httpx.Client(
            base_url=url, headers={"Authorization": f"Bearer {token}"} if token else {}, timeout=60
        )

    def wrap_model_call(
        self, request: ModelRequest, handler: Callable[[ModelRequest], ModelResponse]
    ) -> ExtendedModelResponse:
        routed, remember = self.route(request)
        return ExtendedModelResponse(handler(routed), remember)

    async def awrap_model_call(
        self, request: ModelRequest, handler: Callable[[ModelRequest], Awaitable[ModelResponse]]
    ) -> ExtendedModelResponse:
        routed, remember = await asyncio.to_thread(self.route, request)
        return ExtendedModelResponse(await handler(routed), remember)

    def route(self, request: ModelRequest) -> tuple[ModelRequest, Command[Any]]:
        own = {each.name: each for each in request.tools if isinstance(each, BaseTool)}
        body = {
            "messages": convert_to_openai_messages(request.messages),
            "tools": [convert_to_openai_tool(each) for each in own.values()],
            "tool_choice": request.tool_choice,
            "state": request.state.get("skillroute"),
        }
        route = self.router.post("/route", json=body).json()
        if "error" in route:
            raise RuntimeError(route["error"]["message"])
        # A provider's built-in tools, such as web search, always stay.
        built_in = [each for each in request.tools if not isinstance(each, BaseTool)]
        chosen = [own[each["function"]["name"]] for each in route["tools"]]
        return request.override(tools=[*built_in, *chosen]), Command(update={"skillroute": route["state"]})


@tool
def weather_forecast(city: str) -> str:
    """Gives tomorrow's weather forecast for a city: temperature, rain and wind."""
    return f"{city}: 12 °C, light rain"


@tool
def book_table(restaurant: str, guests: int) -> str:
    """Reserves a table at a restaurant."""
    return f"Booked for {guests} at {restaurant}"


@tool
def stock_price(ticker: str) -> str:
    """Looks up the latest price of a company's shares."""
    return f"{ticker}: 101.50"


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("question")
    parser.add_argument("--model", default="openai:gpt-5-mini")
    args = parser.parse_args()
    router = Skillroute(os.environ.get("SKILLROUTE_URL", "http://127.0.0.1:7340"), os.environ.get("SKILLROUTE_TOKEN"))
    agent = create_agent(args.model, tools=[weather_forecast, book_table, stock_price], middleware=[router])
    print(agent.invoke({"messages": [{"role": "user", "content": args.question}]})["messages"][-1].text)
