"""Builds a lock at its final path, leaving a whole environment or nothing."""

import contextlib
import os
import shutil
from collections.abc import Callable, Mapping
from pathlib import Path

from provisioner.compat.plan import Plan
from provisioner.errors import InputError, disk_full
from provisioner.install.bundle import setup_script
from provisioner.install.packages import Installation
from provisioner.lockfile import lock_file
from provisioner.lockfile.environment_yml import render_environment
from provisioner.lockfile.lock import Layer, Lock
from provisioner.prefix import state
from provisioner.prefix.layout import Prefix
from provisioner.progress import Progress
from provisioner.store.store import Store
from provisioner.system import processes
from provisioner.system.files import write_atomically
from provisioner.system.templates import render
from provisioner.system.text import format_size

# Binaries in conda packages reserve 255 bytes for the prefix.
_LONGEST_PREFIX = 255
# Unpacked size over download size: between 2.0 and 2.6 for the shipped locks.
_EXPANSION = 2.4


def check_buildable(prefix: Prefix, plan: Plan) -> None:
    if plan.platform != prefix.platform:
        raise InputError(
            "wrong-platform",
            f"This plan is for {plan.platform}, and this machine is {prefix.platform}.",
            ["write a lock with `envforge lock`, and run `envforge create --lock` there"],
        )
    text = str(prefix)
    if len(os.fsencode(text)) > _LONGEST_PREFIX:
        message = f"The path is longer than the {_LONGEST_PREFIX} bytes that conda packages allow."
        raise InputError("path-unusable", message, ["choose a shorter path"])
    forbidden = prefix.platform.forbidden_in_prefix
    if found := [each for each in text if each in forbidden or not each.isprintable()]:
        message = f"The path {text!r} holds {found[0]!r}, which would break the environment."
        raise InputError("path-unusable", message, ["choose a path without it"])


def _existing_ancestor(path: Path) -> Path:
    return next(each for each in (path, *path.parents) if each.exists())


def _check_space(installation: Installation, cache: Path, prefix: Prefix) -> None:
    unpacking = int(sum(package.size for package in installation.missing) * _EXPANSION)
    needs = {cache: unpacking + sum(package.size for package in installation.downloads)}
    folder = _existing_ancestor(prefix.path)
    if folder.stat().st_dev != cache.stat().st_dev:  # no hard links, so a full copy
        needs[folder] = unpacking + sum(each.size for each in installation.stored.values() if each)
    for place, needed in needs.items():
        free = shutil.disk_usage(place).free
        if free < needed:
            raise disk_full(
                f"{place} needs about {format_size(needed)} and has {format_size(free)}."
            )


def describe_download(installation: Installation) -> str:
    count, total = len(installation.downloads), len(installation.stored)
    if not count:
        return f"All {total} packages are in the cache."
    size = format_size(sum(package.size for package in installation.downloads))
    return f"{count} of {total} packages to download: {size}."


def build(
    prefix: Prefix,
    lock: Lock,
    store: Store,
    progress: Progress,
    *,
    rehash: bool = False,
    extra_step: Callable[[], None] = lambda: None,
    record: Mapping[str, object] | None = None,
) -> None:
    """The caller holds the prefix's lock and has seen that it is empty or interrupted."""
    check_buildable(prefix, lock.plan)
    installation = Installation(
        store, prefix, lock.plan.python, lock.conda, lock.pypi, rehash=rehash
    )
    progress.say(describe_download(installation))
    if any(package.layer is Layer.CUDA for package in installation.downloads):
        progress.say(
            "By downloading and using CUDA and cuDNN you accept NVIDIA's licences: "
            "https://docs.nvidia.com/cuda/eula/"
        )
    existed = prefix.path.exists() and state.state_of(prefix.path) is state.State.EMPTY
    try:
        construction = state.Construction(prefix.path)
        _check_space(installation, store.cache.root, prefix)
        installation.run(progress, construction.claim)
        finish(prefix, lock, store.scratch)
        extra_step()
        construction.complete(**(record or {}))
    except BaseException:
        with contextlib.suppress(OSError):
            state.clear_unfinished(prefix.path)
            if not existed:
                prefix.path.rmdir()
        raise


def finish(prefix: Prefix, lock: Lock, scratch: Path) -> None:
    """Adds what makes linked packages an envforge environment: hook, activation, lock."""
    script = scratch / "envforge_setup.py"
    write_atomically(script, setup_script(lock.runtime))
    done = processes.run(
        [prefix.interpreter, "-I", script], timeout=300, env=processes.isolated_environment()
    )
    if done.exit_code:
        hint = "check that programs may run from this filesystem (it may be mounted noexec)"
        raise done.failure("finish-failed", "The environment's Python does not run.", [hint])
    activation = prefix.activation_script
    write_atomically(activation, render(f"{activation.name}.j2", prefix=prefix.path))
    write_atomically(prefix.lock_path, lock_file.dumps(lock))
    write_atomically(prefix / "environment.yml", render_environment(lock))
