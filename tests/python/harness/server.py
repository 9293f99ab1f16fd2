"""The base of every stand-in: a threaded HTTP server on a loopback port."""

import contextlib
import json
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Request(BaseHTTPRequestHandler):
    """One exchange. Left unanswered, it hangs up on the caller."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: "_Listener"
    body: bytes

    def json(self) -> Any:
        return json.loads(self.body)

    def send(self, body: bytes, status: int = 200, headers: dict[str, str] | None = None) -> None:
        self._send_head(status, {"Content-Length": str(len(body)), **(headers or {})})
        self.wfile.write(body)

    def send_json(self, value: Any, status: int = 200, headers: dict[str, str] | None = None) -> None:
        self.send(json.dumps(value).encode(), status, {"Content-Type": "application/json", **(headers or {})})

    def start_stream(self, status: int = 200, headers: dict[str, str] | None = None) -> None:
        self._send_head(
            status, {"Content-Type": "text/event-stream", "Transfer-Encoding": "chunked", **(headers or {})}
        )

    def send_chunk(self, chunk: bytes) -> None:
        self.wfile.write(b"%x\r\n%b\r\n" % (len(chunk), chunk))

    def send_event(self, data: Any) -> None:
        self.send_chunk(f"data: {data if isinstance(data, str) else json.dumps(data)}\n\n".encode())

    def end_stream(self) -> None:
        self.send_chunk(b"")

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def _send_head(self, status: int, headers: dict[str, str]) -> None:
        self.send_response(status)
        # One exchange a connection, so a stopped server leaves no pooled connection alive.
        for name, value in {**headers, "Connection": "close"}.items():
            self.send_header(name, value)
        self.end_headers()

    def _dispatch(self) -> None:
        self.close_connection = True
        with contextlib.suppress(ConnectionError):
            self.body = self._read_body()
            self.server.owner.handle(self)

    def _read_body(self) -> bytes:
        if self.headers.get("Transfer-Encoding") != "chunked":
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        body = b""
        while size := int(self.rfile.readline(), 16):
            body += self.rfile.read(size + 2)[:size]
        self.rfile.readline()
        return body

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = do_CONNECT = _dispatch


class _Listener(ThreadingHTTPServer):
    request_queue_size = 512
    owner: "LoopbackServer"


class LoopbackServer:
    """Subclasses implement `handle`. `start` after `stop` comes back on the same port."""

    port = 0
    _listener: _Listener | None = None

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}"

    def handle(self, request: Request) -> None:
        raise NotImplementedError

    def start(self) -> Self:
        self._listener = _Listener(("127.0.0.1", self.port), Request)
        self._listener.owner = self
        self.port = self._listener.server_port
        threading.Thread(target=self._listener.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def stop(self) -> None:
        if self._listener:
            self._listener.shutdown()
            self._listener.server_close()
            self._listener = None

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *_: object) -> None:
        self.stop()
