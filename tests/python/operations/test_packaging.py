"""The image's inputs, and the compose file's topology without Docker."""

import json
import os
import shutil
import sqlite3
import subprocess
import tomllib
from contextlib import closing

import httpx
import pytest

from harness import REPOSITORY, User, wait_until
from operations.support import compose
from operations.support.commands import HEADLINE, run


def test_the_image_is_built_from_all_that_the_crate_packages():
    packaged = tomllib.loads((REPOSITORY / "Cargo.toml").read_text())["package"]["include"]
    inputs = {path.strip("/") for path in packaged if not path.startswith("/tests/")}
    needed = inputs - {"README.md", "LICENSE"} | {"Cargo.toml", "Cargo.lock"}
    copied = {path for words in compose.instructions("COPY") if not words[0].startswith("--") for path in words[:-1]}
    allowed = {line[1:] for line in (REPOSITORY / ".dockerignore").read_text().splitlines() if line.startswith("!")}

    assert copied == allowed == needed
    assert all((REPOSITORY / path).exists() for path in needed)


def compose_program():
    for command in (["docker", "compose"], ["docker-compose"]):
        if shutil.which(command[0]) and subprocess.run([*command, "version"], capture_output=True).returncode == 0:
            return command
    return pytest.skip("Docker Compose is not installed")


@pytest.mark.parametrize("profile", ["sqlite", "postgres"])
def test_docker_compose_reads_the_file_as_these_tests_do(profile):
    command = [*compose_program(), "--env-file", ".env.example", "--profile", profile, "config", "--format", "json"]
    env = {name: os.environ[name] for name in ("PATH", "HOME")} | compose.SECRETS
    resolved = json.loads(subprocess.check_output(command, cwd=compose.FOLDER, env=env))["services"]

    def essentials(services):
        return {name: (service.get("command"), service.get("environment")) for name, service in services.items()}

    assert essentials(resolved) == essentials(compose.services(profile))


def bookings(topology):
    [database] = topology.processes["tables"].folder.rglob("concierge.db")
    with closing(sqlite3.connect(database)) as connection:
        return connection.execute("SELECT count(*) FROM bookings").fetchone()[0]


def assert_all_three_answered(reply):
    assert sorted((each["agent"], each["ok"]) for each in reply["delegations"]) == [
        ("restaurant", True),
        ("travel-buddy", True),
    ]
    assert "tourism" in reply["reply"].lower()


def test_separate_processes_book_a_table_and_trace_it_as_one(launch, collector, monkeypatch):
    monkeypatch.setitem(compose.VARIABLES, "OTEL_EXPORTER_OTLP_ENDPOINT", collector.url)
    topology = compose.Topology(launch, "sqlite")
    for name, process in topology.processes.items():
        assert run(launch, "health", env=process.env)[0] == 0, name
        assert User(process.url).http.post("/mcp" if "mcp" in process.arguments else "/a2a").status_code == 401, name
    for name in ("travel-buddy", "restaurant", "trip-concierge"):
        alice = topology.processes[name].wait_ready().user()

    assert_all_three_answered(alice.say(HEADLINE))
    assert bookings(topology) == 0
    assert [receipt["status"] for receipt in alice.say("Yes, book it.")["receipts"]] == ["done"]
    assert bookings(topology) == 1

    assert [process.stop() for process in reversed(topology.processes.values())] == [0] * 6
    trace = collector.trace_of("execute_tool plan_trip")
    assert len({span.parent for span in trace if span.name == "chat offline"}) == 3


@pytest.fixture
def replicas(launch, postgres_url):
    topology = compose.Topology(launch, "postgres", postgres_url)
    for name in ("travel-buddy", "restaurant", "replica-1", "replica-2"):
        topology.processes[name].wait_ready()
    return topology


def test_one_replica_asks_and_the_other_books(replicas):
    first, second = replicas.processes["replica-1"], replicas.processes["replica-2"]
    reply = first.user().say(HEADLINE)
    assert_all_three_answered(reply)

    first.kill()

    assert [receipt["status"] for receipt in second.user().decide(reply["approvals"][0])["receipts"]] == ["done"]
    assert [receipt["status"] for receipt in first.start().user().decide(reply["approvals"][0])["receipts"]] == ["done"]
    assert bookings(replicas) == 1


@pytest.mark.skipif(not shutil.which("caddy"), reason="Caddy is not installed")
def test_the_proxy_uses_both_replicas_and_outlives_one(replicas, tmp_path):
    address = replicas.addresses["proxy"]
    site = f"http://{address} {{\n\tbind 127.0.0.1"
    (tmp_path / "Caddyfile").write_text(
        replicas.on_loopback((compose.FOLDER / "Caddyfile").read_text()).replace(":8080 {", site)
    )
    alice = User(f"http://{address}", headers={"X-API-Key": compose.SECRETS["AGENT_API_KEY"]})

    def listening():
        try:
            return alice.get("/health")
        except httpx.ConnectError:
            return None

    proxy = subprocess.Popen([shutil.which("caddy"), "run"], cwd=tmp_path, env={"HOME": str(tmp_path)})
    try:
        wait_until(listening, "the proxy")
        turns = [alice.stream("hello")[-1]["request_id"] for _ in range(2)]
        for name in ("replica-1", "replica-2"):
            wait_until(
                lambda name=name: any(turn in replicas.processes[name].log for turn in turns), f"a turn on {name}"
            )
        assert alice.get("/.well-known/agent-card.json")["url"] == f"http://{address}/a2a"
        replicas.processes["replica-1"].stop()
        assert [alice.say("hello")["status"] for _ in range(2)] == ["success"] * 2
    finally:
        proxy.kill()
        proxy.wait()
