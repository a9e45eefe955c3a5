"""Frees the part of the cache that no environment uses."""

import contextlib
import os
import time
from collections.abc import Iterator
from pathlib import Path

from provisioner.errors import InputError
from provisioner.lockfile import lock_file
from provisioner.lockfile.lock import Lock
from provisioner.prefix import registry
from provisioner.progress import Progress
from provisioner.store import upkeep
from provisioner.store.cache import Cache
from provisioner.store.store import key_of, key_of_originals
from provisioner.store.unpacked import is_linked, last_use
from provisioner.system.files import present_at
from provisioner.system.locations import existing_cache_root
from provisioner.system.text import format_size

LARGE = 10e9  # bytes that could be freed
_DAY = 24 * 3600
_RENEWABLE = ("uv", "repodata", "solved", "logs")


def _locks() -> Iterator[Lock]:
    for each in registry.known_environments():
        with contextlib.suppress(InputError):
            yield lock_file.read(each.prefix.lock_path)


def _last_change(path: Path) -> float:
    files = (path.parent / name for name in present_at(path.parent, [path.name]))
    return max((os.lstat(each).st_mtime for each in files), default=0)


def _unused(cache: Cache, since: float) -> Iterator[Path]:
    """A download stays only while an environment has it and it is not unpacked."""
    entries = sorted(cache.store.glob("*"))
    keys, packed, built = set[str](), set[str](), set[str]()
    names = [each.name for each in entries]
    for lock in _locks():
        own = {each: key_of(each, lock.plan.python) for each in (*lock.packages, *lock.archives)}
        own |= {each: key_of_originals(each) for each in lock.runtime.originals}
        keys.update(own.values())
        built.update(each.sha256 for each in own)
        packed.update(p.sha256 for p in own if not any(n.startswith(own[p]) for n in names))
    for entry in entries:
        # Where several people share the cache, only the links tell of the others' environments.
        if not (entry.name.startswith(tuple(keys)) or last_use(entry) > since or is_linked(entry)):
            yield entry
    files = [each for each in cache.archives.glob("*") if each.name not in packed]
    files += [each for each in cache.built.glob("*") if each.name.partition("-")[0] not in built]
    files += filter(Path.exists, (cache.root / name for name in _RENEWABLE))
    yield from (each for each in files if _last_change(each) <= since)


def prune(keep_days: float, progress: Progress) -> int:
    """Returns the bytes freed. It waits for every build, since one may need anything."""
    if not (root := existing_cache_root()):
        return 0
    with upkeep.idle(root, progress) as cache:
        unused = list(_unused(cache, time.time() - keep_days * _DAY))
        freed = upkeep.sizes_of(unused)[1]
        upkeep.remove_all(unused)
    return freed


def tell_if_large(progress: Progress) -> None:
    root, size = existing_cache_root(), 0
    with contextlib.suppress(OSError):  # another build is at work
        for path in _unused(Cache(root), time.time()) if root else ():
            if (size := size + upkeep.sizes_of([path])[0]) > LARGE:
                progress.say(
                    f"The cache holds over {format_size(LARGE)} that no environment needs. "
                    "`envforge cache prune` frees it."
                )
                break
