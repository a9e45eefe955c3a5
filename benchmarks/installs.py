"""envforge beside other tools, from the command to the end of the first `import tensorflow`.

python -m benchmarks.installs [--rounds N] [TOOL ...]
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from statistics import median
from typing import Any

import yaml

from benchmarks.measuring import Measurement, measure
from benchmarks.stack import ENVFORGE, variables_for, write_lock
from provisioner.lockfile.lock import Layer, Lock
from provisioner.progress import SILENT
from provisioner.store.programs import pinned_programs
from provisioner.workflows.session import Session

TOOLS = ("envforge", "pixi", "micromamba", "conda-lock")  # the last two install wheels with pip
REPEATS = 3
PACKAGE = "tabulate"
Figures = Iterator[tuple[str, float]]  # of a repeated name, the median counts


def _pixi_manifest(lock: Lock) -> str:
    lines = ['[workspace]\nname = "bench"\nchannels = ["conda-forge"]\nplatforms = ["linux-64"]']
    # pixi's own map of conda names is on a host that a mirror does not serve.
    lines += ['conda-pypi-map = { conda-forge = "names.json" }', "[dependencies]"]
    lines += [
        f'"{p.name}" = {{ version = "=={p.version}", build = "{p.build}" }}' for p in lock.conda
    ]
    lines += ["[pypi-dependencies]", *(f'"{p.name}" = "=={p.version}"' for p in lock.pypi)]
    return "\n".join(lines) + "\n"


def _pixi_lists(lock: Any) -> list[Any]:
    return [lock["packages"], lock["environments"]["default"]["packages"]["linux-64"]]


class Bench:
    """Every tool starts from a ready lock of the same packages, and an empty cache."""

    def __init__(self, work: Path) -> None:
        self.work, self.area = work, work / "area"
        self.lock, self.exported = work / "envforge.lock", work / "conda-lock.yml"
        self.mamba, self.pixi = work / "bin" / "micromamba", work / "pixi" / "bin" / "pixi"

    def run(self, *command: str | Path) -> Measurement:
        return measure(command, variables_for(self.area))

    def prepare(self) -> None:
        work, lock = self.work, write_lock(self.lock)
        with Session(SILENT).open_store() as store:
            archive = store.archive(pinned_programs()["micromamba"], SILENT)
        self.run("tar", "-C", work, "-xjf", archive, "bin/micromamba")
        self.run(self.mamba, "create", "-yp", work / "pixi", "-c", "conda-forge", "pixi")
        self.run(*ENVFORGE, "export", "--lock", self.lock, "--format", "conda-lock", "-o", work)
        project = work / "project"
        project.mkdir()
        names = {name: name for name in ("pip", "setuptools", "wheel")}
        (project / "names.json").write_text(json.dumps(names))
        # To lock source packages pixi installs all of conda's, so CUDA is locked apart.
        cuda = self._pixi_lock(replace(lock, pypi=()))
        python = tuple(each for each in lock.conda if each.layer is not Layer.CUDA)
        whole = self._pixi_lock(replace(lock, conda=python))
        for into, found in zip(_pixi_lists(whole), _pixi_lists(cuda), strict=True):
            present = {each.get("conda") for each in into}
            into += [each for each in found if each["conda"] not in present]
        (project / "pixi.lock").write_text(yaml.safe_dump(whole, sort_keys=False))
        (project / "pixi.toml").write_text(_pixi_manifest(lock))
        shutil.rmtree(project / ".pixi")

    def _pixi_lock(self, lock: Lock) -> Any:
        project = self.work / "project"
        (project / "pixi.toml").write_text(_pixi_manifest(lock))
        self.run(self.pixi, "lock", "--manifest-path", project)
        return yaml.safe_load((project / "pixi.lock").read_text())

    def install(self, tool: str, prefix: Path) -> Measurement:
        """envforge's verification is left out, since no other tool has one."""
        if tool == "pixi":
            shutil.copytree(self.work / "project", prefix)
        conda_lock, exported = Path(sys.executable).with_name("conda-lock"), self.exported
        commands: dict[str, list[str | Path]] = {
            "envforge": [*ENVFORGE, "create", prefix, "--lock", self.lock, "--no-verify"],
            "pixi": [self.pixi, "install", "--frozen", "--manifest-path", prefix],
            "micromamba": [self.mamba, "create", "-yp", prefix, "-f", exported],
            "conda-lock": [conda_lock, "install", "--conda", self.mamba, "-p", prefix, exported],
        }
        os.sync()
        return self.run(*commands[tool])

    def load(self, tool: str, prefix: Path) -> Measurement:
        python = prefix / (".pixi/envs/default" if tool == "pixi" else "") / "bin" / "python"
        return self.run(python, "-c", "import tensorflow")

    def first_use(self, case: str, tool: str, prefix: Path) -> Figures:
        installing, loading = self.install(tool, prefix), self.load(tool, prefix)
        yield f"{case}: install and import, s", installing.seconds + loading.seconds
        yield f"{case}: install alone, s", installing.seconds
        yield f"{case}: CPU of both, s", installing.cpu_seconds + loading.cpu_seconds
        yield f"{case}: install's peak memory, MB", installing.peak_bytes / 1e6

    def round(self, tool: str) -> Figures:
        shutil.rmtree(self.area, ignore_errors=True)
        self.area.mkdir()
        prefixes = first, second, *_ = [self.area / f"env{n}" for n in range(1 + REPEATS)]
        yield from self.first_use("cold", tool, first)
        if tool == "envforge":
            yield from self.verifying(first)
        for prefix in prefixes[1:]:
            yield from self.first_use("second", tool, prefix)
        sizes = subprocess.check_output(["du", "-sm", first, second], text=True).splitlines()
        for name, line in zip(("first", "second"), sizes, strict=True):
            yield f"disk of the {name}, MiB", int(line.split()[0])
        if tool in TOOLS[:2]:
            self.add(tool, first, PACKAGE)  # fills the cache
            # Another request, so that no solve is remembered.
            yield "add a cached package, s", self.add(tool, second, f"{PACKAGE}>=0.1").seconds
        for _ in range(REPEATS):
            self.run("rm", "-r", *filter(Path.exists, prefixes))
            yield from self.first_use("after rm -r", tool, first)

    def verifying(self, prefix: Path) -> Figures:
        yield "verify, the first time, s", self.run(*ENVFORGE, "verify", prefix).seconds
        for _ in range(REPEATS):
            seconds = self.run(*ENVFORGE, "verify", prefix).seconds
            yield "verify, unchanged, s", seconds
            yield "verify, over one import", seconds / self.load("envforge", prefix).seconds

    def add(self, tool: str, prefix: Path, wanted: str) -> Measurement:
        if tool == "pixi":
            return self.run(self.pixi, "add", "--pypi", "--manifest-path", prefix, wanted)
        return self.run(*ENVFORGE, "add", "--no-verify", prefix, wanted)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tools", nargs="*", default=TOOLS[:2], help=", ".join(TOOLS))
    parser.add_argument("--rounds", type=int, default=1)
    options = parser.parse_args()
    results: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(Path(folder))
        bench.prepare()
        for tool in options.tools * options.rounds:
            for name, figure in bench.round(tool):
                results[name][tool].append(figure)
                print(f"{tool}, {name}: {figure:.2f}", file=sys.stderr, flush=True)
    print(" " * 40, *(f"{each:>10}" for each in (*options.tools, "over pixi")))
    for name, by_tool in results.items():
        row = [median(by_tool[tool]) if tool in by_tool else None for tool in options.tools]
        if {"envforge", "pixi"} <= by_tool.keys() and median(by_tool["pixi"]):
            row.append(median(by_tool["envforge"]) / median(by_tool["pixi"]))
        print(f"{name:40}", *(" " * 10 if each is None else f"{each:10.2f}" for each in row))


if __name__ == "__main__":
    main()
