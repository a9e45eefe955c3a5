"""Builds a lock at its final path, leaving a whole environment or nothing."""

import contextlib
import os
import shutil
from collections.abc import Callable, Mapping
from dataclasses import asdict
from pathlib import Path

from provisioner.errors import EnvforgeError, InputError, disk_full
from provisioner.install.bundle import setup_script
from provisioner.install.links import LinkTarget
from provisioner.install.packages import Installation
from provisioner.install.scripts import is_unreadable_shebang
from provisioner.install.sharing import Sharing
from provisioner.lockfile import lock_file
from provisioner.lockfile.checklist import checklist_for
from provisioner.lockfile.environment_yml import render_environment
from provisioner.lockfile.glibc import require_glibc
from provisioner.lockfile.lock import Layer, Lock
from provisioner.model.plan import Plan
from provisioner.payload import repairs, toolchain
from provisioner.prefix import gitignore, removal, state
from provisioner.prefix.inventory import take_inventory
from provisioner.prefix.layout import Prefix
from provisioner.prefix.records import develop_files, listed_files
from provisioner.progress import Progress
from provisioner.store.store import Store
from provisioner.system import processes
from provisioner.system.files import write_atomically
from provisioner.system.templates import render
from provisioner.system.text import format_size

# Binaries in conda packages reserve 255 bytes for the prefix.
_LONGEST_PREFIX = 255
# Too common in folders' names to refuse. Those scripts hold the path unquoted, or give it to sed.
_BREAKS_CONFIG_SCRIPTS = frozenset(" &#()")
# Unpacked size over download size: between 2.0 and 2.6 for the shipped locks.
_EXPANSION = 2.4
_SHARE_COPIED = {Sharing.COPY: 1, Sharing.HARD_LINK: 0.1}  # text files are never linked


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
    for library in plan.route.cuda.libraries if plan.route.cuda else ():
        if Path(library.folder).is_relative_to(prefix):
            message = f"{library.folder} lies in {prefix}, which the new environment replaces."
            hint = "copy the libraries elsewhere with `cp -a`, and give that folder to --cuda-from"
            raise InputError("bad-cuda-folder", message, [hint])


def lost_libraries(lock: Lock) -> list[str]:
    """Those of --cuda-from that this machine does not have."""
    local = lock.plan.route.cuda
    used = filter(None, map(local.find, lock.runtime.libraries)) if local else ()
    return [each.name for each in used if not os.path.isfile(Path(each.folder, each.name))]


def require_local_cuda(lock: Lock) -> None:
    if gone := lost_libraries(lock):
        local = lock.plan.route.cuda
        message = f"This lock depends on the CUDA in {local}, which lacks {', '.join(gone)} here."
        hint = "put it back, or choose the stack anew and give --cuda-from its new folder"
        raise InputError("bad-cuda-folder", message, [hint])


def _check_space(installation: Installation, lock: Lock, cache: Path, target: LinkTarget) -> None:
    unpacking = int(sum(package.size for package in installation.missing) * _EXPANSION)
    needs = {cache: unpacking + sum(package.size for package in installation.downloads)}
    repaired = {
        each.distribution for each in lock.runtime.repairs if installation.holds(each.distribution)
    }
    copied = int(sum(each.size for each in lock.pypi if each.name in repaired) * _EXPANSION)
    whole = unpacking + sum(each.size for each in installation.stored.values() if each)
    copied += int(whole * _SHARE_COPIED.get(target.sharing, 0))
    is_apart = target.prefix.path.stat().st_dev != cache.stat().st_dev
    folder = target.prefix.path if is_apart else cache
    needs[folder] = needs.get(folder, 0) + copied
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
) -> bool:
    """The caller holds the prefix's lock, and has seen that it is free. True if it downloaded."""
    check_buildable(prefix, lock.plan)
    require_glibc(lock)
    require_local_cuda(lock)
    installation = Installation.of(lock, store, prefix, rehash=rehash)
    awkward = sorted(_BREAKS_CONFIG_SCRIPTS.intersection(str(prefix)))
    if awkward and not prefix.platform.is_windows:  # which has no such scripts
        progress.say(
            f"The path holds {awkward[0]!r}. Python and its packages will work, "
            "but helpers for compiling, such as python3-config, may not."
        )
    if is_unreadable_shebang(prefix, lock.plan.python):
        progress.say(
            "The path is not ASCII. Python and its packages will work, but on Python 2 "
            "the commands that pip installs there will not start: use `envforge add`."
        )
    progress.say(describe_download(installation))
    if any(package.layer is Layer.CUDA for package in installation.downloads):
        progress.say(
            "By downloading and using CUDA and cuDNN you accept NVIDIA's licences: "
            "https://docs.nvidia.com/cuda/eula/"
        )
    existed = prefix.path.exists() and state.state_of(prefix.path) is state.State.EMPTY
    construction = None
    try:
        target = installation.begin()
        construction = target.construction
        if gitignore.write(prefix.path):
            construction.record([gitignore.NAME])
        install(installation, target, lock, store, progress)
        with construction.writing(finishing_places(prefix, lock)):
            finish(prefix, lock, store.scratch)
        _run_recorded(extra_step, target)
        construction.complete(**(record or {}))
    except BaseException:
        with contextlib.suppress(OSError):
            if construction:
                construction.abandon()
            elif (prefix / state.BUILDING).exists() and not removal.clear(prefix.path):
                (prefix / state.BUILDING).unlink()
            if not existed:
                prefix.path.rmdir()
        raise
    finally:
        if construction and construction.kept:
            progress.say(
                f"Files that were in the way, and may be yours, are in {construction.kept}"
            )
    return bool(installation.downloads)


def install(
    installation: Installation, target: LinkTarget, lock: Lock, store: Store, progress: Progress
) -> None:
    _check_space(installation, lock, store.cache.root, target)
    installation.run(progress, target)
    for repair in lock.runtime.repairs:
        if installation.holds(repair.distribution):
            progress.say(f"Making the repair {repair.name}, on a copy of {repair.file}.")
            _repair(asdict(repair), target)


def _repair(repair: dict[str, object], target: LinkTarget) -> None:
    prefix = target.prefix
    site = str(prefix.site_packages(target.python))
    files = [prefix.relative(Path(each)) for each in repairs.files_of(repair, site)]
    try:
        with target.construction.writing([*files, *(each + repairs.DRAFT for each in files)]):
            repairs.apply(repair, site)
    except repairs.RepairError as error:
        message = f"Cannot make the repair {repair['name']} to {repair['file']}: {error}."
        hints = ["check the cache with `envforge cache verify`", "or choose another release"]
        raise EnvforgeError("repair-failed", message, hints) from None


def _run_recorded(step: Callable[[], None], target: LinkTarget) -> None:
    """For a step that installs packages by other means. Their own records name their files."""
    prefix, construction = target.prefix, target.construction
    site = prefix.site_packages(target.python)
    before = set(os.listdir(site))
    try:
        step()
    finally:
        for added in (site / name for name in set(os.listdir(site)) - before):
            paths = [Path(file.path) for file in listed_files(added, added.name)]
            if added.suffix == ".egg-link":
                paths += [added, site / "easy-install.pth"]
                inventory = take_inventory(prefix)
                for each in inventory.distributions:
                    construction.record(develop_files(each, inventory))
            construction.record(prefix.relative(p) for p in paths if p.is_relative_to(prefix))


def finishing_places(prefix: Prefix, lock: Lock) -> list[str]:
    site = prefix.relative(prefix.site_packages(lock.plan.python))
    return [
        *(f"{site}/_envforge/", f"{site}/envforge.pth", "pip.conf", "pip.ini"),
        *(f"share/envforge/{name}" for name in ("checklist.json", "constraints.txt", "cuda/")),
        *map(prefix.relative, prefix.shell_scripts),
        *(lock_file.FILE_NAME, "environment.yml"),
        *([toolchain.FILE] if lock.runtime.has_compilers else []),
    ]


def finish(prefix: Prefix, lock: Lock, scratch: Path) -> None:
    """Adds what makes linked packages an envforge environment: hook, activation, lock."""
    script = scratch / "envforge_setup.py"
    write_atomically(script, setup_script(lock.runtime, checklist_for(lock)))
    done = processes.run(
        [prefix.interpreter, *processes.isolating_options(lock.plan.python), script],
        timeout=300,
        env=processes.isolated_environment(),
    )
    if done.exit_code:
        hint = "check that programs may run from this filesystem (it may be mounted noexec)"
        raise done.failure("finish-failed", "The environment's Python does not run.", [hint])
    for path in prefix.shell_scripts:
        text = render(f"{path.name}.j2", prefix=prefix.path, variables=toolchain.read(str(prefix)))
        write_atomically(path, text.replace("\n", os.linesep))
    write_atomically(prefix.lock_path, lock_file.dumps(lock))
    write_atomically(prefix / "environment.yml", render_environment(lock))
