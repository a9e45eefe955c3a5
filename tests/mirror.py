"""A package mirror on loopback that can be told to misbehave."""

import base64
import hashlib
import json
import threading
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

import msgpack
import zstandard


class Mirror(ThreadingHTTPServer):
    request_queue_size = 128  # a client that finds the queue full waits a second or more

    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        if tls:  # each request's thread shakes hands, so that a silent client holds up no other
            self.socket = tls.wrap_socket(
                self.socket, server_side=True, do_handshake_on_connect=False
            )
        self.files = {}
        self.projects = defaultdict(list)
        self.repodata = defaultdict(lambda: {"packages": {}, "packages.conda": {}})
        self.faults = defaultdict(list)  # by file name; each request uses one up
        self.requests = []
        self.login = None
        self.html_only = False
        self.absent = 404  # the status for what it lacks
        self.stalling = threading.Event()
        self.closing = threading.Event()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        pass  # clients are killed on purpose

    def add_pypi(self, project, name, data, uploaded="2020-01-01"):
        self.files[f"/files/{name}"] = data
        self.projects[project].append(
            {
                "filename": name,
                "url": f"../../files/{name}",
                "hashes": {"sha256": hashlib.sha256(data).hexdigest()},
                "size": len(data),
                "upload-time": f"{uploaded}T00:00:00Z",
            }
        )

    def add_conda(self, record, name, data):
        self.files[f"/conda-forge/{record['subdir']}/{name}"] = data
        kind = "packages.conda" if name.endswith(".conda") else "packages"
        self.repodata[record["subdir"]][kind][name] = record

    def add_shards(self):
        """Publishes the conda records so far as CEP 16 has them, too."""
        for subdir in {*self.repodata, "noarch"}:
            shards = defaultdict(lambda: {"packages": {}, "packages.conda": {}, "removed": []})
            for table, records in self.repodata[subdir].items():
                for file, record in records.items():
                    hashes = {key: bytes.fromhex(record[key]) for key in ("md5", "sha256")}
                    shards[record["name"]][table][file] = {**record, **hashes}
            index = {"info": {"base_url": "", "shards_base_url": "../shards/"}, "shards": {}}
            for name, shard in shards.items():
                digest = hashlib.sha256(data := zstandard.compress(msgpack.packb(shard)))
                index["shards"][name] = digest.digest()
                self.files[f"/conda-forge/shards/{digest.hexdigest()}.msgpack.zst"] = data
            packed = zstandard.compress(msgpack.packb(index))
            self.files[f"/conda-forge/{subdir}/repodata_shards.msgpack.zst"] = packed

    def downloads_of(self, name):
        return [byte_range for path, byte_range in self.requests if path.endswith(name)]

    def content(self, path):
        parts = path.strip("/").split("/")
        if parts[0] == "simple" and (files := self.projects.get(parts[-1])):
            if self.html_only:
                link = '<a href="{url}#sha256={hashes[sha256]}">{filename}</a>'
                return "".join(link.format(**file) for file in files).encode(), "text/html"
            page = {"meta": {"api-version": "1.1"}, "name": parts[-1], "files": files}
            return json.dumps(page).encode(), "application/vnd.pypi.simple.v1+json"
        if parts[-1] == "repodata.json":
            return json.dumps(self.repodata[parts[-2]]).encode(), "application/json"
        return self.files.get(path), "application/octet-stream"


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_HEAD(self):
        self.reply(405)

    def reply(self, status, length=0, **headers):
        self.send_response(status)
        for name, value in {"Content-Length": length, **headers}.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()

    def do_GET(self):
        mirror = self.server
        path = unquote(urlsplit(self.path).path)  # a proxy is sent the whole URL
        mirror.requests.append((path, self.headers["Range"]))
        expected = mirror.login and "Basic " + base64.b64encode(mirror.login.encode()).decode()
        if expected and self.headers["Authorization"] != expected:
            return self.reply(401, WWW_Authenticate="Basic realm=mirror")
        faults = mirror.faults[path.rpartition("/")[2]]
        fault = faults.pop(0) if faults else None
        data, kind = mirror.content(path)
        if data is None or isinstance(fault, int):
            return self.reply(fault or mirror.absent, Retry_After=0)
        if fault == "wrong-bytes":
            data = data[:-1] + bytes([data[-1] ^ 1])
        resumes = self.headers["Range"] and fault != "no-ranges"
        start = int(self.headers["Range"][6:].partition("-")[0]) if resumes else 0
        if start >= len(data):
            return self.reply(416)
        labels = {"Content_Encoding": "gzip"} if fault == "labelled-gzip" else {}
        self.reply(206 if start else 200, len(data) - start, Content_Type=kind, **labels)
        is_cut = fault in ("truncated", "stalled")
        self.wfile.write(data[start : start + (len(data) - start) // 2 if is_cut else None])
        if fault == "stalled":
            mirror.stalling.set()
            mirror.closing.wait(30)
