# mypy: disable-error-code="import-not-found"
"""The turn on LangChain's `create_agent`, with the Python sample's middleware and one checkpoint a turn."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from langchain.agents import create_agent
from langchain.agents.middleware import (
    ModelCallLimitMiddleware,
    ModelRequest,
    ModelRetryMiddleware,
    SummarizationMiddleware,
    ToolCallLimitMiddleware,
    ToolErrorMiddleware,
    dynamic_prompt,
)
from langchain.tools import BaseTool, ToolRuntime, tool
from langchain_mcp_adapters.client import MultiServerMCPClient
from langchain_mcp_adapters.tools import load_mcp_tools
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from serving import Caller, Chat, Event, RemoteAgent, call_event, discover_agents, serve, system_prompt


@dynamic_prompt
def prompt_with_time(_: ModelRequest) -> str:
    return system_prompt()


def delegation_tool(remote: RemoteAgent) -> BaseTool:
    @tool(remote.name, description=remote.description)
    async def delegate(request: str, runtime: ToolRuntime[Caller]) -> str:
        reply, done = await remote.ask(runtime.context, request)
        runtime.stream_writer(done)
        return reply

    return delegate


def middleware(model: ChatOpenAI, remotes: list[RemoteAgent]) -> list[Any]:
    return [
        prompt_with_time,
        SummarizationMiddleware(model, trigger=("tokens", 16000), keep=("messages", 12)),
        ModelCallLimitMiddleware(run_limit=10),
        ToolCallLimitMiddleware(run_limit=12),
        *(ToolCallLimitMiddleware(tool_name=remote.name, run_limit=3) for remote in remotes),
        ModelRetryMiddleware(max_retries=2),
        ToolErrorMiddleware(lambda error, _: f"TOOL_ERROR: {type(error).__name__}"),
    ]


@asynccontextmanager
async def open_chat() -> AsyncIterator[Chat]:
    model = ChatOpenAI(
        model=os.environ["LLM_MODEL"],
        base_url=os.environ["LLM_BASE_URL"],
        api_key="unused",
        max_retries=0,
        timeout=60,
        stream_chunk_timeout=None,  # A task for each token; `timeout` already bounds a silence.
    )
    remotes = await discover_agents()
    mcp = MultiServerMCPClient({"stock": {"transport": "streamable_http", "url": os.environ["MCP_URL"]}})
    # One MCP session for all turns: the adapter's default opens a new one for each call.
    async with mcp.session("stock") as session, AsyncSqliteSaver.from_conn_string(os.environ["STORE"]) as saver:
        agent = create_agent(
            model,
            tools=[*map(delegation_tool, remotes), *await load_mcp_tools(session)],
            middleware=middleware(model, remotes),
            context_schema=Caller,
            checkpointer=saver,
        )

        async def chat(caller: Caller, message: str) -> AsyncIterator[Event]:
            response = ""
            items: AsyncIterator[Any] = agent.astream(
                {"messages": [{"role": "user", "content": message}]},
                {"configurable": {"thread_id": caller.thread}},
                context=caller,
                stream_mode=["messages", "updates", "custom"],
                durability="exit",
            )
            async for mode, item in items:
                if mode == "custom":
                    yield item
                elif mode == "messages":
                    chunk, origin = item
                    if chunk.content and origin["langgraph_node"] == "model":
                        yield {"type": "token", "text": chunk.content}
                elif "model" in item:
                    reply = item["model"]["messages"][-1]
                    response = reply.content
                    for call in reply.tool_calls:
                        yield call_event(call["name"], call["args"])
            yield {"type": "done", "response": response}

        yield chat


if __name__ == "__main__":
    serve(open_chat)
