"""Serves a sentence-transformers model on loopback as an OpenAI-compatible `/v1/embeddings`."""

import argparse
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from sentence_transformers import SentenceTransformer  # type: ignore[import-not-found]

DEFAULT_MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"


class Server(ThreadingHTTPServer):
    def __init__(self, name: str, port: int) -> None:
        self._name = name
        self._model = SentenceTransformer(name, device="cpu")
        # The tokenizer cannot be shared between threads.
        self._encoding = threading.Lock()
        super().__init__(("127.0.0.1", port), Handler)

    def embed(self, texts: list[str]) -> dict[str, Any]:
        with self._encoding:
            vectors = self._model.encode(texts, normalize_embeddings=True).tolist()
        data = [{"object": "embedding", "index": index, "embedding": vector} for index, vector in enumerate(vectors)]
        return {"object": "list", "model": self._name, "data": data, "usage": {"prompt_tokens": 0, "total_tokens": 0}}


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Server

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.path != "/v1/embeddings":
            self._refuse(404, "only /v1/embeddings is served")
        elif texts := _texts(body):
            self._answer(200, self.server.embed(texts))
        else:
            self._refuse(400, "`input` must be a string or a list of strings")

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def _refuse(self, status: int, message: str) -> None:
        self._answer(status, {"error": {"message": message}})

    def _answer(self, status: int, value: dict[str, Any]) -> None:
        body = json.dumps(value).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


def _texts(body: bytes) -> list[str] | None:
    try:
        given = json.loads(body)["input"]
    except (ValueError, KeyError, TypeError):
        return None
    texts = given if isinstance(given, list) else [given]
    return texts if all(isinstance(text, str) for text in texts) else None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--port", type=int, default=8090)
    options = parser.parse_args()
    server = Server(options.model, options.port)
    print(f"EMBEDDING_MODEL={options.model} EMBEDDING_BASE_URL=http://127.0.0.1:{server.server_port}/v1", flush=True)
    server.serve_forever()


if __name__ == "__main__":
    main()
