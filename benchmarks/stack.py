"""The stack that the benchmarks build: TensorFlow 2.6 for a GPU."""

import compileall
import os
import sys
from pathlib import Path

from benchmarks.measuring import measure
from provisioner.lockfile import lock_file
from provisioner.lockfile.lock import Lock
from provisioner.system.locations import PACKAGE

ENVFORGE = (sys.executable, "-m", "provisioner")
# Beside a loopback index, the machine's other sources of packages must not count.
NO_OTHER_INDEX = {"PIP_CONFIG_FILE": os.devnull, "PIP_EXTRA_INDEX_URL": "", "PIP_FIND_LINKS": ""}


def write_lock(path: Path) -> Lock:
    compileall.compile_dir(PACKAGE, quiet=1)  # as pip does when it installs envforge
    measure([*ENVFORGE, "lock", "--tf", "2.6", "--gpu", "7.5", "-o", path])
    return lock_file.read(path)


def variables_for(area: Path) -> dict[str, str]:
    """They keep every tool's cache and state in this folder."""
    folders = ("ENVFORGE_CACHE_DIR", "PIXI_CACHE_DIR", "MAMBA_ROOT_PREFIX", "PIP_CACHE_DIR")
    own = {name: str(area / name.lower()) for name in (*folders, "XDG_STATE_HOME")}
    return {**own, "PYTHONDONTWRITEBYTECODE": ""}
