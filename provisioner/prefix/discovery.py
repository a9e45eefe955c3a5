"""Finds the environment of the project that the working folder lies in."""

import contextlib
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from provisioner.errors import InputError
from provisioner.lockfile import lock_file
from provisioner.prefix import registry, state
from provisioner.prefix.layout import Prefix
from provisioner.prefix.registration import locate
from provisioner.system.files import absolute


def _is_trusted(path: Path, folder: Path) -> bool:
    """In a folder such as /tmp, anyone could leave a Python for others to run."""
    own = getattr(os, "getuid", int)()
    return path.stat().st_uid in (own, folder.stat().st_uid, 0)


def environments_of(folder: Path) -> list[Prefix]:
    """Those that lie in it, and those that were made from it. The ones on its lock go first."""
    found = {each.parent for each in folder.glob(f"*/{state.COMPLETE}")}
    found.update(each for each in registry.remembered() if state.project_of(each) == folder)
    paths = [e for e in sorted(found) if _is_trusted(e, folder) and not registry.is_backup(e)]
    return list(map(Prefix, (paths[1:] and list(_following(paths, folder))) or paths))


def _following(paths: Sequence[Path], folder: Path) -> Iterator[Path]:
    """Those that have its lock as it is now; or else as it was."""
    follows = {}
    with contextlib.suppress(InputError):
        follows = {each: lock_file.read(Prefix(each).lock_path).follows for each in paths}
        digest = lock_file.digest(lock_file.read(folder / lock_file.FILE_NAME))
        if digest in follows.values():
            follows = {path: each for path, each in follows.items() if each == digest}
    return (path for path, each in follows.items() if each)


def environment_here() -> Prefix:
    here, home, found = absolute(Path()), absolute(Path.home()), list[Prefix]()
    for folder in (here, *(each for each in here.parents if not home.is_relative_to(each))):
        found = environments_of(folder)
        active = [each for each in found if str(each) == os.environ.get("CONDA_PREFIX")]
        if active or len(found) == 1:
            return (active or found)[0]
        has_lock = (folder / lock_file.FILE_NAME).exists() and not Prefix(folder).is_environment
        if found or has_lock or (folder / ".git").exists():
            break
    if found:
        message = f"Which environment? This project has {', '.join(map(str, found))}."
        raise InputError("bad-usage", message, ["give its path first, or activate it"])
    hints = ["make one in the project's folder: envforge create", "or give its path first"]
    raise InputError("bad-usage", "Which environment? This project has none.", hints)


def leading_environment(words: Sequence[str], needed: int = 0) -> tuple[Prefix, Sequence[str]]:
    """The first word if it names one, or else the project's; and the other words.

    The last `needed` words are never taken for it.
    """
    first = locate(words[0]) if len(words) > needed else None
    if first and (first.is_environment or _is_ours(first) or first.interpreter.exists()):
        return first, words[1:]
    try:
        return environment_here(), words
    except InputError:
        if first and (os.sep in words[0] or "/" in words[0] or os.path.isdir(first)):
            return first, words[1:]  # to be refused as what it looks like
        raise


def _is_ours(prefix: Prefix) -> bool:
    """Even half built, or gone."""
    return os.path.exists(prefix / state.BUILDING) or registry.is_remembered(prefix.path)


def is_package_here(words: Sequence[str]) -> bool:
    """Of the first word. People name their environments jupyter or keras too."""
    with contextlib.suppress(InputError):
        packages = lock_file.read(environment_here().lock_path).packages if words else ()
        return any(each.name == words[0] for each in packages)
    return False


def named_or_here(path: str | None) -> Prefix:
    return environment_here() if path is None else locate(path)


def is_behind(prefix: Prefix) -> bool:
    """Whether the lock that it follows has changed. Both are read only if that is the newer."""
    with contextlib.suppress(OSError, InputError):
        shared = (state.project_of(prefix.path) or prefix.path) / lock_file.FILE_NAME
        if shared.stat().st_mtime > prefix.lock_path.stat().st_mtime:
            follows = lock_file.read(prefix.lock_path).follows
            return follows not in (None, lock_file.digest(lock_file.read(shared)))
    return False
