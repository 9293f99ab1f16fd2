"""A loopback relay to PostgreSQL that lets one commit through and loses its answer."""

import contextlib
import socket
import socketserver
import threading

_COMMITTED = b"COMMIT\0"


class _Connection(socketserver.BaseRequestHandler):
    server: "LossyLink"
    doomed = False

    def handle(self):
        with socket.create_connection(("127.0.0.1", self.server.database_port)) as database:
            threading.Thread(target=self._pass_on, args=(self.request, database), daemon=True).start()
            self._pass_on(database, self.request)

    def _pass_on(self, source, sink):
        with contextlib.suppress(OSError):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := source.recv(1 << 16):
                if self.server.marker and self.server.marker in data:
                    self.server.marker, self.doomed = None, True
                if self.doomed and sink is self.request and _COMMITTED in data:
                    self.server.lost += 1
                    break
                sink.sendall(data)
        with contextlib.suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)


class LossyLink(socketserver.ThreadingTCPServer):
    """Set `marker`: the next transaction that holds those bytes, in either direction, loses its answer."""

    daemon_threads = True
    request_queue_size = 64

    def __init__(self, database_port, database_url):
        super().__init__(("127.0.0.1", 0), _Connection)
        self.database_port = database_port
        self.url = database_url.replace(f":{database_port}/", f":{self.server_address[1]}/")
        self.marker = None
        self.lost = 0
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
