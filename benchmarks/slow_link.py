"""A cold build over a link of 100 Mbit/s, then one that is killed half way and run again.

python -m benchmarks.slow_link

The real files come from a loopback server, with no latency and one line to an index page.
"""

import contextlib
import math
import os
import shutil
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Mapping
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from benchmarks.measuring import measure
from benchmarks.stack import ENVFORGE, NO_OTHER_INDEX, variables_for, write_lock
from provisioner.lockfile.lock import CHANNEL, Package
from provisioner.progress import SILENT
from provisioner.store.programs import pinned_programs
from provisioner.workflows.session import Session

RATE = 100e6 / 8  # bytes a second
_CHUNK = 1 << 16
_BURST = 0.02  # seconds of idleness that may be made up for, since a sleep ends late


class Link(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self, archives: Mapping[Package, Path]) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.files = {package.file: path for package, path in archives.items()}
        self.projects = {package.name: package.file for package in archives}
        self.rate, self.sent, self.free_at = RATE, 0, 0.0
        self._guard = threading.Lock()

    def carry(self, size: int) -> None:
        """One token bucket for all connections."""
        with self._guard:
            self.sent += size
            self.free_at = max(self.free_at, time.monotonic() - _BURST) + size / self.rate
            pause = self.free_at - time.monotonic()
        time.sleep(max(pause, 0))


class _Handler(BaseHTTPRequestHandler):
    server: Link

    def log_message(self, *_: Any) -> None:
        pass

    def do_GET(self) -> None:
        name = unquote(self.path).rstrip("/").rpartition("/")[2]
        start = int(self.headers.get("Range", "bytes=0-").removeprefix("bytes=").rstrip("-"))
        self.send_response(206 if start else 200)
        self.end_headers()
        if name in self.server.projects:
            self.wfile.write(f'<a href="/{self.server.projects[name]}"></a>'.encode())
            return
        with self.server.files[name].open("rb") as file, contextlib.suppress(ConnectionError):
            file.seek(start)
            while chunk := file.read(_CHUNK):
                self.server.carry(len(chunk))
                self.wfile.write(chunk)


def compare(work: Path) -> None:
    lock, area = write_lock(work / "envforge.lock"), work / "area"
    with Session(SILENT).open_store() as store:
        archives = store.archives([*lock.downloads, pinned_programs()["lbzip2"]], SILENT)
    size, link = sum(path.stat().st_size for path in archives.values()), Link(archives)
    threading.Thread(target=link.serve_forever, daemon=True).start()
    url = f"http://127.0.0.1:{link.server_port}"
    (work / "condarc").write_text(f"mirrored_channels: {{{CHANNEL}: ['{url}']}}")
    env = {"MAMBARC": str(work / "condarc"), "UV_DEFAULT_INDEX": url, "NO_PROXY": "127.0.0.1"}
    env |= variables_for(area) | NO_OTHER_INDEX
    create: list[str | Path] = [*ENVFORGE, "create", area / "env", "--no-verify"]
    create += ["--lock", work / "envforge.lock"]

    began, built = time.monotonic(), measure(create, env)
    assert link.sent >= size, "some files did not come over the link"
    least, last = size / RATE, link.free_at - began
    print(f"The link needs {least:.1f} s for {size / 1e6:.0f} MB. The last came at {last:.1f} s.")
    print(f"The build took {built.seconds:.1f} s: {built.seconds / least:.3f} times the download.")

    shutil.rmtree(area)
    link.sent, quiet = 0, subprocess.DEVNULL
    killed = subprocess.Popen(create, env=os.environ | env, stderr=quiet, start_new_session=True)
    while link.sent < size / 2:
        assert killed.poll() is None, "the build ended before it could be killed"
        time.sleep(0.1)
    os.killpg(killed.pid, signal.SIGKILL)
    killed.wait()
    link.rate = math.inf  # only bytes are counted from here
    measure(create, env)
    measure([area / "env/bin/python", "-c", "import tensorflow"])
    print(f"Killed half way and run again, it fetched {link.sent - size:,} bytes twice.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        compare(Path(folder))
