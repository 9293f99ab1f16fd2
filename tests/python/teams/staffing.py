"""Agent files that name each other."""

import signal

from harness import wait_until

RELOADED, REFUSED = "reloaded desk.toml", "not reloaded"


def text_of(name, toml="", prompt=None):
    prompt = prompt or f"You are {name}."
    return f'name = "{name}"\ndescription = "The {name}."\nprompt = "{prompt}"\n{toml}'


def write(process, name, toml="", prompt=None):
    (process.folder / f"{name}.toml").write_text(text_of(name, toml, prompt))


def member(name):
    return f'[agents.{name}]\nfile = "{name}.toml"\n'


def rule(then, more=""):
    return f'[[rules]]\ntool = "book"\nthen = "{then}"\n{more}\n'


def prepare(launch, *command, env=None, **agents):
    process = launch.prepare(*command, "desk.toml", env=env)
    for name, toml in agents.items():
        write(process, name, toml)
    return process


def logged_after(process, change, line=RELOADED):
    before = process.log.count(line)
    change()
    wait_until(lambda: process.log.count(line) > before, f"`{line}` in the log", 10)


def hang_up(process, line=RELOADED):
    logged_after(process, lambda: process.send_signal(signal.SIGHUP), line)


def owners(database):
    """`agent|user` of each stored conversation."""
    return sorted(database.query("SELECT agent, user_id FROM conversations"))


def erase(user):
    assert user.http.delete(f"/api/actors/{user.name}").status_code == 200
