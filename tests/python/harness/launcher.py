from pathlib import Path

from .process import Concierge

PLAIN_AGENT = 'name = "{name}"\ndescription = "An agent under test."\nprompt = "You are {name}."\n'


class Launcher:
    """Starts processes, each in its own folder, and kills them all at the end."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.processes: list[Concierge] = []

    def prepare(self, *arguments: str, env: dict[str, str] | None = None) -> Concierge:
        """Not yet started: write files into its `folder`, then `start` or `run` it."""
        self.processes.append(Concierge(self.folder / f"concierge-{len(self.processes)}", *arguments, env=env))
        return self.processes[-1]

    def __call__(self, *arguments: str, env: dict[str, str] | None = None) -> Concierge:
        return self.prepare(*arguments, env=env).start()

    def agent(self, toml: str = "", *, name: str = "desk", env: dict[str, str] | None = None) -> Concierge:
        """Serves an agent file made of the three required keys and `toml`."""
        process = self.prepare("serve", "agent.toml", env=env)
        (process.folder / "agent.toml").write_text(PLAIN_AGENT.format(name=name) + toml)
        return process.start()

    def close(self) -> None:
        for process in self.processes:
            process.kill()
