"""The user's package index on loopback: each answer is fetched once, and then given from memory."""

import contextlib
import functools
import json
import threading
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import urljoin

import requests

_JSON = "application/vnd.pypi.simple.v1+json"
_KEPT_HEADERS = ("Content-Type", "Content-Range", "Content-Length", "Accept-Ranges")


@contextlib.contextmanager
def replayed(index: str) -> Iterator[str]:
    """Its pages say nothing of caching, as most mirrors' do. Its files never change."""
    files: dict[str, str] = {}

    @functools.cache
    def answer(method: str, path: str, part: str | None) -> tuple[int, dict[str, str], bytes]:
        if path in files:
            asked = {"Range": part, "Accept-Encoding": "identity"}
            got = requests.request(method, files[path], headers=asked, timeout=600)
            headers = {name: got.headers[name] for name in _KEPT_HEADERS if name in got.headers}
            return got.status_code, headers | {"Cache-Control": "max-age=31536000"}, got.content
        got = requests.get(index + path, headers={"Accept": _JSON}, timeout=600)
        if not got.ok:
            return got.status_code, {"Content-Length": "0"}, b""
        page = got.json()
        for file in page["files"]:
            own = f"/files/{file['filename']}"
            files[own] = urljoin(got.url, file["url"])
            files[f"{own}.metadata"] = f"{files[own]}.metadata"
            file["url"] = own
        body = json.dumps(page).encode()
        return 200, {"Content-Type": _JSON, "Content-Length": str(len(body))}, body

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def do_GET(self) -> None:
            status, headers, body = answer(self.command, self.path, self.headers["Range"])
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

        def do_HEAD(self) -> None:
            self.do_GET()

        def log_message(self, *_: Any) -> None:
            pass

    ThreadingHTTPServer.request_queue_size = 64
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()
