"""An agent behind https, with a certificate made for the test."""

import ssl
import subprocess

from harness import RecordingAgent

NEW_CERTIFICATE = (
    "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 -subj /CN=test"
    " -addext subjectAltName=IP:127.0.0.1,DNS:helper.test -addext basicConstraints=critical,CA:FALSE"
)


class SecureAgent(RecordingAgent):
    def __init__(self, folder):
        super().__init__()
        self._certificate, self._key = folder / "certificate.pem", folder / "key.pem"
        files = ["-out", self._certificate, "-keyout", self._key]
        subprocess.run([*NEW_CERTIFICATE.split(), *files], check=True, capture_output=True)

    @property
    def url(self):
        return f"https://127.0.0.1:{self.port}"

    def env(self):
        return super().env() | {"SSL_CERT_FILE": str(self._certificate)}

    def start(self):
        super().start()
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self._certificate, self._key)
        self._listener.socket = context.wrap_socket(self._listener.socket, server_side=True)
        return self
