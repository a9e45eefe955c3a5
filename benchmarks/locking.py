"""A warm `lock -r` against `uv pip compile`, on one list and one loopback index.

python -m benchmarks.locking
"""

import argparse
import os
import resource
import shutil
import statistics
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from uv import find_uv_bin

from benchmarks.measuring import measure
from benchmarks.replay import replayed
from benchmarks.stack import NO_OTHER_INDEX
from provisioner.network.repositories import Repositories
from provisioner.system.locations import cache_root

PACKAGES = """\
tensorflow==2.15.1
flask==3.0.2
matplotlib
opencv-python==4.9.0.80
pandas==2.2.1
pillow
scikit-learn
tqdm
"""

Command = list[str | Path]


def _cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def compare(folder: Path, rounds: int) -> None:
    listed, cache = folder / "requirements.txt", cache_root()
    listed.write_text(PACKAGES)
    variables = Repositories(cache).uv_variables()  # so that both ask the same indexes
    lock: Command = [sys.executable, "-m", "provisioner", "lock", "-r", listed]
    lock += ["-o", folder / "envforge.lock"]
    uv: Command = [find_uv_bin(), "pip", "compile", listed, "--python-version=3.11", "--no-config"]
    uv += ["--cache-dir", folder / "uv", "--python", sys.executable]

    def forget_answers() -> None:
        shutil.rmtree(cache / "solved" / "locks", ignore_errors=True)

    contenders: dict[str, tuple[Command, Callable[[], None]]] = {
        "uv pip compile": (uv, lambda: None),
        "lock -r, list changed": (lock, forget_answers),
        "lock -r, same list": (lock, lambda: None),
        "envforge --version": ([sys.executable, "-m", "provisioner", "--version"], lambda: None),
    }

    def take(command: Command, prepare: Callable[[], None]) -> tuple[float, float]:
        prepare()
        before = _cpu_seconds()
        seconds = measure(command, variables if command is uv else None).seconds
        return seconds, _cpu_seconds() - before

    # The first round warms the caches.
    taken = [{name: take(*each) for name, each in contenders.items()} for _ in range(rounds + 1)]
    unit = statistics.median(each["uv pip compile"][0] for each in taken[1:])
    for name in contenders:
        wall, cpu = (statistics.median(each[name][i] for each in taken[1:]) for i in (0, 1))
        print(f"{name:24} {wall:5.2f} s  {cpu:5.2f} CPU s  {wall / unit:4.1f} times uv")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=7)
    with tempfile.TemporaryDirectory() as name:
        os.environ["ENVFORGE_CACHE_DIR"] = str(Path(name, "cache"))
        with replayed(Repositories(cache_root()).indexes[0].reveal()) as index:
            os.environ.update(NO_OTHER_INDEX, PIP_INDEX_URL=index)
            compare(Path(name), parser.parse_args().rounds)
