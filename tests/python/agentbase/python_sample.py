"""Writes and reads conversations as the Python samples do: LangGraph over the official SDK."""

import asyncio
from contextlib import suppress
from urllib.parse import urlsplit

from greennode_agent_bridge.langgraph import AgentBaseMemoryEvents
from greennode_agentbase.identity import IAMCredentials
from greennode_agentbase.memory import MemoryClient
from greennode_agentbase.memory.models import EventCreateRequest, EventPayload
from langchain.agents import create_agent
from langchain.agents.middleware import ModelCallLimitMiddleware, SummarizationMiddleware, ToolCallLimitMiddleware
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from langchain_core.tools import tool
from langsmith import tracing_context

from .fake.iam import CLIENT_ID, CLIENT_SECRET
from .fake.memory import MEMORY_ID

QUOTE = "SUN closed at 41.5"


def sdk_client(platform, secret=CLIENT_SECRET):
    credentials = IAMCredentials(CLIENT_ID, secret)
    client = MemoryClient(base_url=platform.memory_url, iam_credentials=credentials)
    # The SDK has no setting for its token endpoint. Fail if a new version renames the field.
    assert "_oauth2_token_url" in vars(client)
    client._oauth2_token_url = platform.token_url
    urls = (client._oauth2_token_url, client._base_url, client._http_client.base_url)
    assert {urlsplit(url).hostname for url in urls} == {"127.0.0.1"}
    return client


class _ScriptedModel(GenericFakeChatModel):
    def bind_tools(self, tools, **_):
        return self


def _model(*replies):
    return _ScriptedModel(messages=iter(replies))


def calling(name, call_id, **arguments):
    return AIMessage("", tool_calls=[{"name": name, "args": arguments, "id": call_id}])


@tool
def stock_quote(symbol: str) -> str:
    """Quotes a stock."""
    return QUOTE


class PythonConversation:
    def __init__(self, platform, user, session):
        self._platform, self._user, self._session = platform, user, session
        self._config = {"configurable": {"thread_id": session, "actor_id": user}}

    def turn(self, message, *replies, summary=None):
        """With `summary`, everything before `message` is first replaced by that text."""
        summarising = {"trigger": ("messages", 3), "keep": ("messages", 1)}
        middleware = [SummarizationMiddleware(_model(summary), **summarising)] if summary else []
        agent = self._agent(replies, [stock_quote], middleware)
        with tracing_context(enabled=False):
            agent.invoke({"messages": [("user", message)]}, self._config, durability="exit")

    def cancelled_turn(self, message, call_id):
        """The client leaves while a booking is under way, so that call has no result."""

        async def run():
            @tool
            async def book_table(time: str) -> str:
                """Books a table."""
                turn.cancel()
                return await asyncio.Future()

            agent = self._agent([calling("book_table", call_id, time="19:00")], [book_table])
            request = {"messages": [("user", message)]}
            turn = asyncio.create_task(agent.ainvoke(request, self._config, durability="exit"))
            with suppress(asyncio.CancelledError):
                await turn

        with tracing_context(enabled=False):
            asyncio.run(run())

    def transcribe(self, role, message):
        """Travel Buddy adds these after each turn; Trip Concierge does not."""
        payload = EventPayload(type="conversational", role=role, message=message)
        sdk_client(self._platform).create_event(
            id=MEMORY_ID,
            actorId=self._user,
            sessionId=self._session,
            request=EventCreateRequest(payload=payload),
        )

    def load(self):
        saved = self._checkpointer().get_tuple(self._config)
        return saved.checkpoint["channel_values"]["messages"] if saved else []

    def _checkpointer(self):
        return AgentBaseMemoryEvents(MEMORY_ID, memory_client=sdk_client(self._platform))

    def _agent(self, replies, tools, middleware=()):
        saver = self._checkpointer()
        limits = [ModelCallLimitMiddleware(run_limit=10), ToolCallLimitMiddleware(run_limit=8)]
        return create_agent(_model(*replies), tools, middleware=[*middleware, *limits], checkpointer=saver)
