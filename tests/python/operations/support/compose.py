"""Reads compose/ and runs its services as plain processes on loopback."""

import graphlib
import json
import re
import shlex

import yaml

from harness import REPOSITORY, free_port

FOLDER = REPOSITORY / "compose"
SECRETS = {"AGENT_API_KEY": "a" * 64, "INTERNAL_API_KEY": "b" * 64, "POSTGRES_PASSWORD": "c" * 64}
VARIABLES = dict(re.findall(r"^(\w+)=(.*)$", (FOLDER / ".env.example").read_text(), re.MULTILINE)) | SECRETS


def instructions(name):
    """The words of each Dockerfile instruction of that name."""
    lines = (REPOSITORY / "Dockerfile").read_text().splitlines()
    return [shlex.split(line)[1:] for line in lines if line.startswith(f"{name} ")]


def _interpolate(match):
    name, operator, fallback = match.groups()
    assert VARIABLES.get(name) or operator == ":-", f"{name} is required"
    return VARIABLES.get(name) or fallback


def services(profile):
    # Compose fills in variables after parsing, so an empty one is an empty string.
    parsed = json.dumps(yaml.safe_load((FOLDER / "compose.yaml").read_text())["services"])
    everything = json.loads(re.sub(r"\$\{(\w+)(:[-?])?([^}]*)\}", _interpolate, parsed))
    return {name: service for name, service in everything.items() if profile in service.get("profiles", [profile])}


class Topology:
    """Each `service:8080` becomes a loopback port, and /data a folder of that service's own."""

    def __init__(self, launch, profile, postgres_url=None):
        self.services = services(profile)
        self.addresses = {name: f"127.0.0.1:{free_port()}" for name in self.services}
        self.postgres_url = postgres_url
        self.processes = {}
        dependencies = {name: service.get("depends_on", {}) for name, service in self.services.items()}
        for name in graphlib.TopologicalSorter(dependencies).static_order():
            if "build" in self.services[name]:
                self.processes[name] = launch(*self.services[name]["command"], env=self._environment(name))

    def on_loopback(self, text):
        return re.sub(r"([\w-]+):8080", lambda match: self.addresses[match[1]], text)

    def _environment(self, name):
        env = {key: self.on_loopback(value) for key, value in self.services[name]["environment"].items()}
        if "DATABASE_URL" in env:
            database = self.services["postgres"]["environment"]
            user, password = database["POSTGRES_USER"], database["POSTGRES_PASSWORD"]
            assert env["DATABASE_URL"] == f"postgres://{user}:{password}@postgres:5432/{user}"
            env["DATABASE_URL"] = self.postgres_url
        return env | {"PORT": self.addresses[name].split(":")[1]}
