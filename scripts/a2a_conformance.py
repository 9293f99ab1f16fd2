"""Serves the real binary for the A2A conformance kit, on loopback, until interrupted.

The kit sends no user header, and tells an agent what to do by the prefix of `messageId`. So a proxy in
front adds the header and copies that id into the text, and a scripted model behind acts on it.

    PYTHONPATH=tests/python .venv/bin/python scripts/a2a_conformance.py
"""

import argparse
import contextlib
import json
import signal
import tempfile
import threading
from pathlib import Path

import httpx

from harness import USER_HEADER, Launcher, LoopbackServer, ModelRequest, Reply, Request, ScriptedModel, call, say
from harness.user import http_client

SLOW_PREFIX = "test-resubscribe-message-id"
SLOW_SECONDS = 4
HOP_HEADERS = {"connection", "content-length", "host", "transfer-encoding"}


def steers(message_id: str) -> bool:
    """Asking is the default, which keeps 0.3's tasks open and leaves texts that the kit reads back untouched."""
    return message_id.startswith(("tck-", SLOW_PREFIX)) and not message_id.startswith("tck-input-required")


def with_id_in_text(body: bytes) -> bytes:
    try:
        document = json.loads(body)
        message = document.get("params", document)["message"]
        if not steers(message["messageId"]):
            return body
        message["parts"][0]["text"] += f"\n#{message['messageId']}"
    except (ValueError, LookupError, TypeError, AttributeError):
        # The kit's malformed requests must arrive as they were sent.
        return body
    return json.dumps(document).encode()


def act(request: ModelRequest) -> Reply:
    message_id = request.user_text.partition("\n#")[2]
    if not message_id:
        return call("ask_user", question="What next?")
    if message_id.startswith(SLOW_PREFIX):
        over = threading.Event()
        threading.Timer(SLOW_SECONDS, over.set).start()
        return say("That took a while.").stalled(over)
    return say("Generated text content" if message_id.startswith("tck-artifact-text") else "All done.")


class Proxy(LoopbackServer):
    upstream = ""

    def handle(self, request: Request) -> None:
        headers = {name: value for name, value in request.headers.items() if name.lower() not in HOP_HEADERS}
        http = http_client(self.upstream, {USER_HEADER: "kit"})
        exchange = http.stream(request.command, request.path, headers=headers, content=with_id_in_text(request.body))
        with contextlib.suppress(httpx.TransportError), exchange as response:
            passed = {name.title(): value for name, value in response.headers.items() if name not in HOP_HEADERS}
            request.start_stream(response.status_code, passed)
            for chunk in response.iter_raw():
                request.send_chunk(chunk)
            request.end_stream()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--port", type=int, default=9999, help="where the kit connects")
    proxy = Proxy()
    proxy.port = parser.parse_args().port
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.closing(Launcher(Path(folder))) as launch,
        ScriptedModel(act) as model,
        proxy,
        contextlib.suppress(KeyboardInterrupt),
    ):
        settings = {"A2A_STRICT": "1", "A2A_PUBLIC_URL": proxy.url, "TURNS_PER_MINUTE": "10000"}
        proxy.upstream = launch.agent("ask_user = true", env=model.env | settings).url
        print(f"0.3: --sut-url {proxy.url}/a2a\n1.0: --sut-host {proxy.url}/a2a/v1", flush=True)
        signal.pause()


if __name__ == "__main__":
    main()
