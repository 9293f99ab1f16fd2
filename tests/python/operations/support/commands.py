import uuid

from harness.launcher import PLAIN_AGENT

OFFLINE = {"LLM_MODEL": "offline"}
DESK = PLAIN_AGENT.format(name="desk")
HEADLINE = (
    "Plan 2 days in Da Nang next weekend for 2 people, book a table at Quán Ngon 123 on Saturday at 19:00, "
    "and tell me how tourism stocks did this week."
)


def run(launch, *arguments, env=None, files=None, stdin=""):
    """Runs a command to its end in a folder that holds `files`. Returns its exit code and all that it printed."""
    process = launch.prepare(*arguments, env=env)
    for name, text in (files or {}).items():
        (process.folder / name).parent.mkdir(exist_ok=True)
        (process.folder / name).write_text(text)
    done = process.run(stdin)
    return done.returncode, done.stdout + done.stderr


def rpc(user, method, params):
    return user.http.post("/a2a", json={"jsonrpc": "2.0", "id": 1, "method": method, "params": params})


def a2a_send(user, text, method="message/send"):
    message = {
        "kind": "message",
        "messageId": uuid.uuid4().hex,
        "role": "user",
        "parts": [{"kind": "text", "text": text}],
    }
    return rpc(user, method, {"message": message})
