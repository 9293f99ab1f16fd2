"""The client that the MCP conformance suite runs: the real binary, a model that calls each tool, and a willing user.

The suite gives the server's URL as the argument, and credentials in MCP_CONFORMANCE_CONTEXT. To run the scenarios:

    scripts/setup && .venv/bin/pytest tests/python/oauth/test_conformance.py
"""

import argparse
import contextlib
import json
import os
import sys
import tempfile
from pathlib import Path
from typing import Any

import httpx

from harness import Launcher, ModelRequest, Reply, ScriptedModel, User, call, say, wait_until
from harness.user import http_client

# More than the suite allows, so that it is the product that must stop asking.
MOST_CARDS = 10
SAMPLES = {"number": 2, "integer": 2, "boolean": True, "array": [], "object": {}}
# The suite expects this id, and does not give it in the context. Nothing fetches it.
METADATA_DOCUMENT = "https://conformance-test.local/client-metadata.json"


def oauth_settings(scenario: str, context: dict[str, str]) -> tuple[dict[str, Any], dict[str, str]]:
    """What an operator who was handed `context` would put under `oauth`, and into the environment."""
    if not scenario.startswith("auth/"):
        return {}, {}
    oauth: dict[str, Any] = {"user": "client-credentials" not in scenario}
    env = {}
    if client_id := METADATA_DOCUMENT if scenario == "auth/basic-cimd" else context.get("client_id"):
        oauth["client_id"] = client_id
    for given, setting in (("client_secret", "client_secret_env"), ("private_key_pem", "private_key_env")):
        if given in context:
            oauth[setting] = given.upper()
            env[given.upper()] = context[given]
    return oauth, env


def call_each_tool(request: ModelRequest) -> Reply:
    called = {made["function"]["name"] for message in request.messages for made in message.get("tool_calls") or []}
    for name, tool in request.tools.items():
        if name not in called:
            schema = tool["parameters"]
            kinds = {field: schema["properties"][field].get("type") for field in schema.get("required", [])}
            return call(name, **{field: SAMPLES.get(kind, "text") for field, kind in kinds.items()})
    return say("\n".join(request.results) or "There is no tool to call.")


def browse(link: str) -> None:
    with http_client("", {}) as browser:
        request: httpx.Request | None = browser.build_request("GET", link)
        while request:
            if request.url.host not in ("localhost", "127.0.0.1"):
                sys.exit(f"a link leaves loopback: {request.url}")
            response = browser.send(request)
            print(response.status_code, request.url)
            request = response.next_request


def play(user: User) -> None:
    """A yes with no answers takes a form's defaults."""
    reply = user.say("Use every tool.")
    for _ in range(MOST_CARDS):
        print(reply["response"])
        if not reply["approvals"]:
            return
        card = reply["approvals"][0]
        if link := card.get("form", {}).get("url"):
            browse(link)
        reply = user.decide(card)
    sys.exit("the cards have no end")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("url", help="the scenario's MCP server")
    context = json.loads(os.environ.get("MCP_CONFORMANCE_CONTEXT", "{}"))
    oauth, secrets = oauth_settings(os.environ.get("MCP_CONFORMANCE_SCENARIO", ""), context)
    lines = ["[mcp.suite]", f"url = {json.dumps(parser.parse_args().url)}"]
    lines += [f"oauth.{name} = {json.dumps(value)}" for name, value in oauth.items()]
    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.closing(Launcher(Path(folder))) as launch,
        ScriptedModel(call_each_tool) as model,
    ):
        # Some scenarios name outside hosts. A request for one would end at the model, which refuses it.
        desk = launch.agent("\n".join(lines), env=model.env | secrets | {"ALL_PROXY": model.url})
        try:
            # A server that lists no tools, or cannot be used, never makes the agent ready.
            wait_until(lambda: "could not be listed" in desk.log or desk.user().http.get("/ready").is_success)
            play(desk.user())
        finally:
            print(desk.log, file=sys.stderr)


if __name__ == "__main__":
    main()
