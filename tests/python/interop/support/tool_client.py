"""The official MCP client, made synchronous."""

import json
from contextlib import ExitStack, contextmanager
from functools import partial

import httpx2
from anyio.from_thread import start_blocking_portal
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

KEY = "first-key-0123456789abcdef0123456789"


class ToolClient:
    def __init__(self, portal, client):
        self.portal = portal
        self.client = client

    def tools(self):
        return {tool.name: tool for tool in self.portal.call(self.client.list_tools).tools}

    def attempt(self, name, /, **arguments):
        return self.portal.call(partial(self.client.call_tool, name, arguments))

    def call(self, name, /, **arguments):
        """The result of a call that must succeed, with its text and structured forms agreeing."""
        result = self.attempt(name, **arguments)
        assert not result.is_error, result.content
        assert json.loads(result.content[0].text) == result.structured_content
        return result.structured_content

    def refusal(self, name, /, **arguments):
        result = self.attempt(name, **arguments)
        assert result.is_error, result.content
        return result.content[0].text


@contextmanager
def connect(server, mode="auto"):
    """`server` is the base URL of one of our servers, or the SDK's parameters for stdio."""
    with start_blocking_portal() as portal, ExitStack() as stack:
        if isinstance(server, str):
            http = httpx2.AsyncClient(headers={"X-Api-Key": KEY}, timeout=30, trust_env=False)
            stack.enter_context(portal.wrap_async_context_manager(http))
            server = streamable_http_client(f"{server}/mcp", http_client=http)
        yield ToolClient(portal, stack.enter_context(portal.wrap_async_context_manager(Client(server, mode=mode))))
