"""The client scenarios of the official MCP conformance suite, with `scripts/mcp_conformance.py` as the client."""

import os
import subprocess
from pathlib import Path

import pytest

from harness import REPOSITORY

FOLDER = Path(__file__).with_name("conformance")
PROGRAMS = FOLDER / "node_modules/.bin"
SUITE = [PROGRAMS / "node", "--import", FOLDER / "loopback.js", PROGRAMS / "conformance"]
CLIENT = ".venv/bin/python scripts/mcp_conformance.py"

# Two more fail. In `auth/2025-03-26-oauth-metadata-backcompat`, the metadata names an issuer other than the one that
# it is fetched for, so RFC 8414 (3.3) forbids its use. `auth/cross-app-access-complete-flow` is an extension we lack.
PASSING = [
    "initialize",
    "tools_call",
    "elicitation-sep1034-client-defaults",
    "sse-retry",
    "auth/metadata-default",
    "auth/metadata-var1",
    "auth/metadata-var2",
    "auth/metadata-var3",
    "auth/basic-cimd",
    "auth/scope-from-www-authenticate",
    "auth/scope-from-scopes-supported",
    "auth/scope-omitted-when-undefined",
    "auth/scope-step-up",
    "auth/scope-retry-limit",
    "auth/token-endpoint-auth-basic",
    "auth/token-endpoint-auth-post",
    "auth/token-endpoint-auth-none",
    "auth/pre-registration",
    "auth/2025-03-26-oauth-endpoint-fallback",
    "auth/resource-mismatch",
    "auth/offline-access-scope",
    "auth/offline-access-not-supported",
    "auth/client-credentials-jwt",
    "auth/client-credentials-basic",
]


@pytest.mark.parametrize("scenario", PASSING)
def test_the_scenario_passes(scenario):
    command = [*SUITE, "client", "--command", CLIENT, "--scenario", scenario]
    env = os.environ | {"PYTHONPATH": "tests/python"}
    done = subprocess.run(command, cwd=REPOSITORY, env=env, capture_output=True, text=True)
    # The suite forgives a client that crashes where it expects a refusal.
    assert done.returncode == 0 and "Client exited" not in done.stderr, done.stdout + done.stderr
