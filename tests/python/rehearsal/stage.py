"""An agent that books tables, and the commands that rehearse it."""

import json
import re
from dataclasses import dataclass

from harness import RecordingAgent
from harness.waiting import PATIENCE_SECONDS
from operations.support.commands import DESK
from safety.tables import Tables


class Counting:
    """Counts every request, also those for a list of tools or a card."""

    requests = 0

    def handle(self, request):
        self.requests += 1
        super().handle(request)


class CountedTables(Counting, Tables):
    pass


class CountedAgent(Counting, RecordingAgent):
    pass


@dataclass
class Done:
    code: int
    out: str
    err: str

    @property
    def said(self):
        return self.out + self.err


class Stage:
    """Every process shares one folder of agent files, and one store."""

    def __init__(self, launch, model, tables):
        self.launch, self.tables, self.folder = launch, tables, launch.folder
        self.env = model.env | {"DATABASE_URL": f"sqlite://{self.folder}/store.db"}
        self.write()

    def write(self, toml="", *, head=DESK):
        """The agent file. `toml` goes on from the table of its tool server."""
        self.file("desk.toml", head + self.tables.toml(toml))

    def file(self, name, text):
        (self.folder / name).write_text(text)
        return str(self.folder / name)

    @property
    def desk(self):
        return str(self.folder / "desk.toml")

    def serve(self, env=None):
        return self.launch("serve", self.desk, env=self.env | (env or {})).wait_ready()

    def run(self, *arguments, env=None):
        done = self.launch.prepare(*map(str, arguments), env=self.env | (env or {})).run(timeout=PATIENCE_SECONDS)
        return Done(done.returncode, done.stdout, done.stderr)

    def replay(self, *arguments, agent=None, env=None):
        done = self.run("replay", agent or self.desk, "--json", *arguments, env=env)
        assert done.code == 0, done.said
        return json.loads(done.out)

    def evaluate(self, scenario, *arguments, runs=1, env=None):
        named = scenario if scenario.startswith("name =") else f'name = "The case"\n{scenario}'
        case = self.file("case.toml", named)
        return self.run("eval", case, "--agent", self.desk, "--runs", runs, *arguments, env=env)

    def passes(self, scenario, *arguments, **options):
        done = self.evaluate(scenario, *arguments, **options)
        assert done.code == 0, done.said

    def fails(self, scenario, why, *arguments, **options):
        done = self.evaluate(scenario, *arguments, **options)
        assert done.code != 0 and re.search(why, done.said), done.said


def turns(report):
    return [turn for conversation in report["conversations"] for turn in conversation["turns"]]


def differences(report):
    return [(one["kind"], one["before"], one["now"]) for turn in turns(report) for one in turn["differences"]]


def assert_same(report):
    assert turns(report) and differences(report) == []
    for turn in turns(report):
        assert (turn["stand_ins"], turn["now"]["reply"]) == ([], turn["before"]["reply"])


def rule(then, more=""):
    return f'[[rules]]\ntool = "book"\nthen = "{then}"\n{more}\n'


def turn(message, more=""):
    return f"[[turns]]\nmessage = {json.dumps(message, ensure_ascii=False)}\n{more}\n"


def decision(choice="approve = true", more=""):
    return f"[[turns]]\ndecisions = [{{ {choice} }}]\n{more}\n"
