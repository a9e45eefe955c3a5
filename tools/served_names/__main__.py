"""Rewrites matrices/api_names/served.json.gz from real environments of each host.

python -m tools.served_names

Run it after a change to a bridge in provisioner/payload. It needs the network and 3 GB.
"""

import json
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from packaging.version import Version

from provisioner.frameworks.api_names import SERVED, table_path
from provisioner.frameworks.tensorflow import bridges, served
from provisioner.matrix.files import load_matrix
from provisioner.model.route import Route
from tools.api_names.site import Node
from tools.api_names.table import write

_PYTHONS = {"2.5": "3.9", "2.15": "3.9", "2.21": "3.10"}


def _build(prefix: Path, host: Version, *options: str) -> None:
    shutil.rmtree(prefix, ignore_errors=True)
    stack = ["--tf", str(host), "--python", _PYTHONS[str(host)], "--cpu", "--no-verify"]
    command = [sys.executable, "-m", "provisioner", "create", str(prefix), *stack, *options]
    subprocess.run(command, check=True)


def _names(prefix: Path, *packages: str) -> list[Node]:
    result, tables = prefix / "names.json", map(table_path, packages)
    script = Path(__file__).with_name("walk.py")
    subprocess.run([prefix / "bin/python", script, result, *tables], check=True, cwd=prefix)
    nodes = [Node(*each) for each in json.loads(result.read_text())]
    result.unlink()
    return nodes


def _columns(prefix: Path, host: Version, route: Route) -> Iterator[tuple[Version, list[Node]]]:
    _build(prefix, host, *route.options)
    yield served.column(host, route), _names(prefix, "tensorflow", "keras")
    if route.tf1:
        _build(prefix, host, *route.options, "--with", f"keras=={served.OLD_KERAS[-1]}")
    for keras in served.OLD_KERAS if route.tf1 else ():
        install = ["-m", "pip", "install", "--no-deps", f"keras=={keras}"]
        subprocess.run([prefix / "bin/python", *install], check=True)
        yield served.column(host, route, keras), _names(prefix, "keras")


def main(folder: Path) -> None:
    graphs = {
        str(column): graph
        for route in (Route(tf1=True), Route(keras2=True))
        for host in bridges.hosts(load_matrix(), route)
        for column, graph in _columns(folder / "environment", host.version, route)
    }
    write(SERVED, graphs, "Real environments, tried by `python -m tools.served_names`")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
