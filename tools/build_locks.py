"""Solves, builds and checks the shipped locks, then rewrites the support table.

python -m tools.build_locks [--keep] [--prune] [VERSION ...]
"""

import argparse
import json
import os
import shutil
import sys
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any
from unittest import mock

from packaging.version import Version

from provisioner.errors import EnvforgeError, NothingFitsError
from provisioner.install.build import build
from provisioner.lockfile import lock_file, shipped
from provisioner.lockfile.lock import Lock
from provisioner.matrix.files import load_matrix
from provisioner.matrix.releases import Matrix
from provisioner.model.request import Gpu, Request, Target
from provisioner.prefix.layout import Prefix
from provisioner.progress import SILENT
from provisioner.resolver.resolution import Resolution, resolve
from provisioner.resolver.runtime import runtime_for
from provisioner.solver.precedent import NO_PRECEDENT
from provisioner.solver.services import Services
from provisioner.solver.solver import Solver
from provisioner.verification.probe import ProbeOptions
from provisioner.verification.report import Status
from provisioner.workflows.session import Session
from provisioner.workflows.verify import verify
from tools import stand_in_driver, support_table

# Patches where plain pip or the and-cuda extra goes wrong. They are checked but not shipped.
TROUBLED_PATCHES = ("2.6.0", "2.8.0", "2.10.0", "2.15.0", "2.16.1")


def variants(matrix: Matrix, version: str) -> list[Resolution]:
    """The default stack, and every other one that a single GPU leads to."""
    request = Request(version=version)
    found: dict[str, Resolution] = {}
    for capability in (None, *sorted({model.compute_capability for model in matrix.gpus})):
        gpu = Gpu(name=f"compute capability {capability}", compute_capability=capability)
        try:
            resolution = resolve(matrix, request, Target(gpus=(gpu,) if capability else ()))
        except NothingFitsError:
            continue
        found.setdefault(resolution.plan.stack_name, resolution)
    return list(found.values())


def shipped_versions(matrix: Matrix) -> list[str]:
    return [str(release.version) for release in matrix.releases if release.stacks[0].is_packaged]


def check(lock: Lock, folder: Path) -> dict[str, Any]:
    prefix = folder / "environment"
    with Session(SILENT).open_store() as store:
        build(Prefix(prefix), lock, store, SILENT)
    needs_driver = lock.runtime.needs_driver
    driver = stand_in_driver.compile_driver(folder / "driver", prefix if needs_driver else None)
    hidden_gpu = {**driver, "CUDA_VISIBLE_DEVICES": "-1"} if needs_driver else {}
    with mock.patch.dict(os.environ, hidden_gpu):
        report = verify(Prefix(prefix), ProbeOptions(), SILENT)
    count, mapped = stand_in_driver.list_gpus(prefix, driver)
    return {
        "tensorflow": str(lock.plan.version),
        "python": str(lock.plan.python),
        "cuda": str(lock.plan.cuda),
        "cudnn": str(lock.plan.cudnn),
        "size": sum(package.size for package in lock.packages),
        "verdict": report.verdict,
        "trains": any(c.name == "Keras model" and c.status is Status.PASSED for c in report.checks),
        "lists_gpu": count == 1 and bool(mapped) and all(p.is_relative_to(prefix) for p in mapped),
        "failures": [f"{c.name}: {c.detail}" for c in report.checks if c.status is Status.FAILED],
    }


def _prune(keep: list[Lock]) -> None:
    """All the stacks together would fill about 100 GB."""
    wanted = {package.sha256[:20] for lock in keep for package in lock.packages}
    with Session(SILENT).open_store() as store:
        for entry in (*store.cache.store.glob("*"), *store.cache.archives.glob("*")):
            if not any(digest in entry.name for digest in wanted):
                shutil.rmtree(entry)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("versions", nargs="*", help="default: every one")
    parser.add_argument("--keep", action="store_true", help="check the locks without solving anew")
    parser.add_argument("--prune", action="store_true", help="drop other stacks from the cache")
    options = parser.parse_args()
    matrix = load_matrix()
    versions = options.versions or sorted(
        [*shipped_versions(matrix), *TROUBLED_PATCHES], key=Version
    )
    failed = False
    recent: list[Lock] = []
    for version in versions:
        is_shipped = version in shipped_versions(matrix)
        for resolution in variants(matrix, version)[: None if is_shipped else 1]:
            path = shipped.path_for(resolution.plan)
            try:
                with Session(SILENT).open_store() as store:
                    kept = shipped.find(resolution.plan) if options.keep else None
                    lock = kept or Solver(
                        resolution, Services(resolution, store), NO_PRECEDENT
                    ).solve_until(None)
                lock = replace(lock, plan=resolution.plan, runtime=runtime_for(resolution))
                recent = [*recent[-2:], lock]  # a release's variants take turns
                if options.prune:
                    _prune(recent)
                with tempfile.TemporaryDirectory(dir=store.cache.root) as folder:
                    result = {**check(lock, Path(folder)), "shipped": is_shipped}
            except EnvforgeError as error:
                print(f"{path.stem}: {error.message}", flush=True)
                failed = True
                continue
            print(json.dumps(result), flush=True)
            support_table.record(path.stem, result)
            is_good = result["trains"] and not result["failures"]
            failed |= not is_good or not (result["lists_gpu"] or lock.runtime.needs_driver)
            if is_shipped and is_good:
                path.write_text(lock_file.dumps(lock))
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
