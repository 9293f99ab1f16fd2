"""Follows docs/tutorial.md as a reader does.

An `ini` or `toml` block names its file in its first line. An `sh` block is a command, and the `text` block after it is
the whole output, with `…` for any text.
"""

import os
import re
import shlex
import subprocess

from harness import REPOSITORY, binary, call, wait_until

PAGE = (REPOSITORY / "docs/tutorial.md").read_text()
WITH_NO_KEY, WITH_A_MODEL = PAGE.split("## Switch to a real model")
ADDRESS = "http://127.0.0.1:8080"


def blocks(markdown):
    return re.findall(r"^```(\w*)\n(.*?)^```$", markdown, re.MULTILINE | re.DOTALL)


class Reader:
    """An empty folder and two terminals: one for the server, and one for every other command."""

    def __init__(self, launch):
        programs = launch.folder / "bin"
        programs.mkdir()
        (programs / "concierge").symlink_to(binary())
        self.server = launch.prepare(env={"PATH": f"{programs}{os.pathsep}{os.environ['PATH']}"})

    def save(self, text):
        appends, name = re.match(r"# (At the end of )?(\S+)\n", text).groups()
        with (self.server.folder / name).open("a" if appends else "w") as file:
            file.write(text)
        if appends:
            wait_until(lambda: f'"reloaded {name}"' in self.server.log, "the reload")

    def run(self, command):
        if command.startswith("concierge serve "):
            self.server.arguments = shlex.split(command)[1:]
            self.server.start().wait_ready()
            self.server.env["PORT"] = self.server.url.rsplit(":", 1)[1]
            return self.server.output.replace(self.server.url, ADDRESS)
        done = subprocess.run(
            shlex.split(command.replace(ADDRESS, self.server.url)),
            cwd=self.server.folder,
            env=self.server.env,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=60,
        )
        assert done.returncode == 0, f"{command}{done.stdout}"
        return done.stdout


def test_the_tutorial_prints_what_its_page_shows(launch, model):
    reader = Reader(launch)
    steps = iter(blocks(WITH_NO_KEY))
    printed = ""
    for kind, text in steps:
        if kind in ("ini", "toml"):
            reader.save(text)
            continue
        next_kind, shown = next(steps)
        assert (kind, next_kind) == ("sh", "text"), f"not a command with its output:\n{text}"
        printed = reader.run(text).rstrip()
        pattern = ".*".join(map(re.escape, shown.rstrip().split("…")))
        assert re.fullmatch(pattern, printed, re.DOTALL), f"{text}printed:\n{printed}\nThe page shows:\n{shown}"
    assert printed.startswith('{"entries":'), "the walk ends at the ledger"

    [(_, settings)] = blocks(WITH_A_MODEL)
    reader.save(settings.replace("https://api.example.com", model.url))
    reader.server.restart().wait_ready()
    model.queue(call("get_menu"), "We have flan.")

    assert "We have flan." in reader.run('concierge chat "Is there a dessert?"')
    assert model.requests[0].body["model"] == "your-model"
    assert model.requests[0].authorization == "Bearer your-key"
    assert "Bánh flan" in model.requests[1].results[0]
