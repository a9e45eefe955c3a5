"""Measures, checks and empties the cache."""

import contextlib
import itertools
import os
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from provisioner.errors import EnvforgeError, HeldOpenError
from provisioner.progress import Progress
from provisioner.store.cache import Cache
from provisioner.store.unpacked import open_if_intact
from provisioner.system.files import present_at, remove, sha256_of
from provisioner.system.locations import existing_cache_root
from provisioner.system.reflinks import shares_blocks


@dataclass(frozen=True, kw_only=True)
class DiskUsage:
    downloads: int = 0
    unpacked: int = 0
    size: int = 0
    freeable: int = 0  # the rest is shared with environments


def sizes_of(paths: Iterable[Path]) -> tuple[int, int]:
    """The bytes in them, and those of them that nothing else shares."""
    size = freeable = 0
    for part in paths:
        for file in (part.parent / name for name in present_at(part.parent, [part.name])):
            with contextlib.suppress(FileNotFoundError):  # a build is at work
                found = os.lstat(file)
                size += found.st_size
                freeable += found.st_size if found.st_nlink == 1 and not shares_blocks(file) else 0
    return size, freeable


def measure() -> DiskUsage:
    if not (root := existing_cache_root()):
        return DiskUsage()
    cache = Cache(root)
    size, freeable = sizes_of(cache.contents())
    downloads, unpacked = (len(list(each.glob("*"))) for each in (cache.archives, cache.store))
    return DiskUsage(downloads=downloads, unpacked=unpacked, size=size, freeable=freeable)


@contextlib.contextmanager
def idle(root: Path, waiting: Progress | None = None) -> Iterator[Cache]:
    """The cache, with no build at work. One that is at work is refused, or waited for."""
    cache, message = Cache(root), "Another envforge is using the cache."
    for attempt in itertools.count():
        with cache.gate():
            if not cache.sweep():
                yield cache
                return
        if waiting is None:
            raise EnvforgeError("cache-busy", message, ["try again when it has finished"])
        if attempt == 0:
            waiting.say(f"{message} Waiting for it.")
        time.sleep(0.2)


def remove_all(paths: Iterable[Path]) -> None:
    """A running program may hold a library that it shares with the cache. The rest still goes."""
    held = None
    for path in paths:
        try:
            remove(path)
        except HeldOpenError as error:
            held = error
    if held:
        raise held


def verify() -> tuple[int, list[str]]:
    """Hashes everything and discards what is damaged. Returns the count and those names."""
    if not (root := existing_cache_root()):
        return 0, []
    with idle(root) as cache:
        files = sorted(file for file in cache.archives.glob("*/*") if file.suffix != ".part")
        trees = sorted(cache.store.glob("*"))
        damaged = [file for file in files if sha256_of(file) != file.parent.name]
        damaged += [tree for tree in trees if open_if_intact(tree, rehash=True) is None]
        remove_all(damaged)
    return len(files) + len(trees), [path.name for path in damaged]


def clean() -> int:
    """Empties the cache. Returns the bytes freed."""
    if not (root := existing_cache_root()):
        return 0
    with idle(root) as cache:
        freed = measure().freeable
        remove_all(cache.contents())
    return freed
