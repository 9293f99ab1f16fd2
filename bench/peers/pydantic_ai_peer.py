# mypy: disable-error-code="import-not-found"
"""The turn on Pydantic AI, with usage limits and each turn's new messages saved to SQLite in one commit."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import aiosqlite
from pydantic_ai import Agent, RunContext, Tool, ToolReturn, UsageLimits
from pydantic_ai.mcp import MCPToolset
from pydantic_ai.messages import (
    AgentStreamEvent,
    FunctionToolCallEvent,
    FunctionToolResultEvent,
    ModelMessagesTypeAdapter,
    PartDeltaEvent,
    PartStartEvent,
    TextPart,
    TextPartDelta,
    ToolReturnPart,
)
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider
from serving import Caller, Chat, Event, RemoteAgent, call_event, discover_agents, serve, system_prompt

LIMITS = UsageLimits(request_limit=10, tool_calls_limit=12)
SCHEMA = """
PRAGMA journal_mode = WAL;
CREATE TABLE IF NOT EXISTS turns (thread TEXT, messages BLOB);
CREATE INDEX IF NOT EXISTS turns_by_thread ON turns (thread);
"""


def delegation_tool(remote: RemoteAgent) -> Tool[Caller]:
    async def delegate(context: RunContext[Caller], request: str) -> ToolReturn:
        reply, done = await remote.ask(context.deps, request)
        return ToolReturn(reply, metadata=done)

    return Tool(delegate, name=remote.name, description=remote.description)


async def instructions() -> str:
    # Async, or Pydantic AI would run it in a thread.
    return system_prompt()


def client_event(event: AgentStreamEvent) -> Event | None:
    match event:
        case PartDeltaEvent(delta=TextPartDelta(content_delta=text)) | PartStartEvent(part=TextPart(content=text)):
            return {"type": "token", "text": text}
        case FunctionToolCallEvent(part=call):
            return call_event(call.tool_name, call.args_as_dict())
        case FunctionToolResultEvent(part=ToolReturnPart(metadata=done)):
            return done
    return None


@asynccontextmanager
async def open_chat() -> AsyncIterator[Chat]:
    provider = OpenAIProvider(base_url=os.environ["LLM_BASE_URL"], api_key="unused")
    agent = Agent(
        OpenAIChatModel(os.environ["LLM_MODEL"], provider=provider),
        name="bench",
        deps_type=Caller,
        instructions=instructions,
        tools=[delegation_tool(remote) for remote in await discover_agents()],
        toolsets=[MCPToolset(os.environ["MCP_URL"])],
    )
    # Entering the agent keeps one MCP session for all turns.
    async with agent, aiosqlite.connect(os.environ["STORE"], isolation_level=None) as store:
        await store.executescript(SCHEMA)

        async def chat(caller: Caller, message: str) -> AsyncIterator[Event]:
            query = "SELECT messages FROM turns WHERE thread = ? ORDER BY rowid"
            rows = await store.execute_fetchall(query, [caller.thread])
            history = [earlier for (saved,) in rows for earlier in ModelMessagesTypeAdapter.validate_json(saved)]
            # `iter` costs less for each token than `run_stream_events`, which passes events between tasks.
            async with agent.iter(message, deps=caller, message_history=history, usage_limits=LIMITS) as run:
                async for node in run:
                    if Agent.is_model_request_node(node) or Agent.is_call_tools_node(node):
                        async with node.stream(run.ctx) as events:
                            async for event in events:
                                if shown := client_event(event):
                                    yield shown
            await store.execute("INSERT INTO turns VALUES (?, ?)", [caller.thread, run.result.new_messages_json()])
            yield {"type": "done", "response": run.result.output}

        yield chat


if __name__ == "__main__":
    serve(open_chat)
