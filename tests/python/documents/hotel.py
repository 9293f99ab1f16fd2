"""An agent with a folder of documents, and a model that searches for whatever the user says."""

import itertools
import re

from harness import call, wait_until
from harness.launcher import PLAIN_AGENT

NOTHING = "The documents say nothing about that."

_numbers = itertools.count()


def search_and_repeat(request):
    return request.results[0] if request.results else call("search_documents", query=request.user_text)


class Hotel:
    def __init__(self, launch, files, env, command="serve"):
        self.process = launch.prepare(command, "agent.toml", env=env)
        agent = PLAIN_AGENT.format(name="desk") + '[documents]\nfolder = "handbook"\n'
        (self.process.folder / "agent.toml").write_text(agent)
        self.folder = self.process.folder / "handbook"
        self.folder.mkdir()
        for name, content in files.items():
            self.write(name, content)

    def start(self):
        self.process.start().wait_ready()
        return self

    def write(self, name, content):
        path = self.folder / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())

    def guest(self):
        return self.process.user(f"guest-{next(_numbers)}")

    def search(self, query):
        """Each source as its file, and its heading or page."""
        sources = self.guest().say(query).get("sources", [])
        return [(source["file"], source.get("heading", source.get("page"))) for source in sources]

    def wait_to_find(self, query, places):
        wait_until(lambda: self.search(query) == places, f"{query!r} to find {places}")

    def files_read(self):
        """For each time that the folder was indexed, how many files had to be read."""
        lines = [line for line in self.process.log.splitlines() if "the documents are indexed" in line]
        return [int(re.search(r"\bread\W+(\d+)", line)[1]) for line in lines]
