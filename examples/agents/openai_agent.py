"""An agent loop on the OpenAI SDK. skillroute picks each step's tools and runs them.

export SKILLROUTE_TOKEN=... OPENAI_API_KEY=...
python openai_agent.py "How many kilometres is 26.2 miles?" "And in feet?"
"""

import argparse
import os
import uuid
from typing import Any

import httpx
from openai import OpenAI, omit

MAX_STEPS = 10


class Agent:
    """One conversation."""

    def __init__(self, model: str, search: bool) -> None:
        self.openai, self.model = OpenAI(), model
        self.router = httpx.Client(
            base_url=os.environ.get("SKILLROUTE_URL", "http://127.0.0.1:7340"),
            headers={"Authorization": f"Bearer {os.environ['SKILLROUTE_TOKEN']}"},
            timeout=120,
        )
        self.id = uuid.uuid4().hex
        self.messages: list[Any] = []
        # `state` keeps tools in their places from step to step, so that the prompt cache holds.
        self.routing: dict[str, Any] = {"conversation_id": self.id, "search_tool": search}

    def ask(self, question: str) -> str:
        self.messages.append({"role": "user", "content": question})
        for _ in range(MAX_STEPS):
            route = self.post("/route", {**self.routing, "messages": self.messages})
            self.routing["state"] = route["state"]
            # OpenAI refuses an empty list.
            tools = route["tools"] or omit
            completion = self.openai.chat.completions.create(model=self.model, messages=self.messages, tools=tools)
            reply = completion.choices[0].message
            self.messages.append(reply.to_dict())
            if not reply.tool_calls:
                return reply.content or ""
            self.messages += [self.run(call.to_dict()) for call in reply.tool_calls]
        raise RuntimeError(f"no answer after {MAX_STEPS} steps")

    def run(self, call: dict[str, Any]) -> Any:
        """The tool message that answers a call. A failure is one too, so that the model can try again."""
        if call["function"]["name"] == "search_tools":
            found = self.post("/route/search", {"call": call, "route": self.routing})
            self.routing["state"] = found["route"]["state"]
            return found["result"]
        return self.post("/invoke", {"call": call, "conversation_id": self.id})["result"]

    def post(self, path: str, body: dict[str, Any]) -> Any:
        answer = self.router.post(path, json=body).json()
        if answer.get("error") and "result" not in answer:
            raise RuntimeError(answer["error"]["message"])
        return answer


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("questions", nargs="+")
    parser.add_argument("--model", default="gpt-5-mini")
    parser.add_argument("--no-search", action="store_true", help="do not let the model search for more tools")
    args = parser.parse_args()
    agent = Agent(args.model, search=not args.no_search)
    for question in args.questions:
        print(agent.ask(question))
