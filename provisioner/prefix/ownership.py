"""Which files of an environment are provably not the user's own work.

Release 0.1.0 kept no ledger, so one is made for it from what its packages recorded.
"""

import os
import re
import stat
from collections.abc import Iterable, Iterator
from pathlib import Path

from provisioner.prefix import ledger, state
from provisioner.prefix.inventory import CondaRecord, Distribution, Inventory, take_inventory
from provisioner.prefix.layout import Prefix
from provisioner.prefix.ledger import Ledger, Written
from provisioner.prefix.records import RecordedFile, conda_files, recorded_files, wheel_files
from provisioner.system.files import files_under, present_at, sha256_of
from provisioner.system.locations import CACHE_MARKER

_SLACK = 60  # seconds in which an installer writes what its record does not describe
_SCAFFOLDING = re.compile(
    r"(bin|Scripts)/([Aa]ctivate[\w.]*|deactivate\.bat|python[\d.w]*(\.exe)?|\U0001d70bthon)"
    r"|lib64|pyvenv\.cfg|CACHEDIR\.TAG|\.gitignore|\.lock|.*/site-packages/_virtualenv\.\w+"
)
_FINISHING = re.compile(
    r"(lib/python[\d.]+|Lib)/site-packages/(_envforge/.*|envforge\.pth)|share/envforge/.*"
    r"|(bin|Scripts)/(activate(_this\.py)?|(de)?activate\.bat|Activate\.ps1)"
    r"|pip\.(conf|ini)|envforge\.lock|environment\.yml"
    r"|conda-meta/(history|[^/]+\.json)|CACHEDIR\.TAG|__clobbers__/.*"
)


def _unedited(prefix: Path, files: Iterable[RecordedFile], until: float) -> Iterator[Written]:
    """By a package's hash, or where it has none by not having been written to since `until`."""
    root = f"{prefix}{os.sep}"
    for file in files:
        path = os.path.normpath(file.path)
        if not (path.startswith(root) and os.path.lexists(path)):
            continue
        found = os.lstat(path)
        is_plain = stat.S_ISREG(found.st_mode)
        if not (is_plain or stat.S_ISLNK(found.st_mode)):
            continue
        is_same = sha256_of(path) == file.sha256 if is_plain and file.sha256 else None
        if is_same or path.endswith(".pyc") or (is_same is None and found.st_mtime <= until):
            yield Written.observe(prefix, path[len(root) :].replace(os.sep, "/"), found)


def _matching(prefix: Path, pattern: re.Pattern[str]) -> Iterator[RecordedFile]:
    for path in filter(pattern.fullmatch, files_under(prefix)):
        yield RecordedFile("", str(prefix / path))


def written_by_envforge(inventory: Inventory) -> Ledger:
    file = inventory.prefix / state.WRITTEN
    return (file.is_file() and ledger.read(file)) or _ledger_of_finished(inventory)


def installed_with(inventory: Inventory, distributions: Iterable[Distribution]) -> Ledger:
    """The unedited files of these, whoever installed them."""
    return Ledger(
        file
        for each in distributions
        for file in _unedited(
            inventory.prefix.path, wheel_files(each), each.metadata.lstat().st_mtime + _SLACK
        )
    )


def written_by_installers(inventory: Inventory) -> Iterator[Written]:
    """For a backup, which pip, conda or venv may have made."""
    prefix = inventory.prefix.path
    yield from installed_with(inventory, inventory.distributions)
    for record in inventory.conda.values():
        yield from _installed_by_conda(inventory, record)
    if (prefix / "pyvenv.cfg").is_file():
        until = (prefix / "pyvenv.cfg").stat().st_mtime + _SLACK
        yield from _unedited(prefix, _matching(prefix, _SCAFFOLDING), until)
    if (prefix / state.COMPLETE).exists():
        yield from written_by_envforge(inventory)


def added_by_tools(inventory: Inventory) -> Iterator[Written]:
    """Unedited packages that were installed by name, and the caches that programs have tagged."""
    prefix = inventory.prefix.path
    yield from installed_with(inventory, filter(is_by_name, inventory.distributions))
    locked = {each.name for each in inventory.lock.conda} if inventory.lock else set()
    for record in (each for each in inventory.conda.values() if each.name not in locked):
        yield from _installed_by_conda(inventory, record)
    for tag in prefix.glob(f"var/cache/*/{CACHE_MARKER}"):
        files = present_at(prefix, [inventory.prefix.relative(tag.parent)])
        yield from (Written.observe(prefix, each) for each in files)


def is_by_name(distribution: Distribution) -> bool:
    """These two installers record any other origin."""
    return distribution.installer in ("pip", "uv") and distribution.direct_url is None


def _installed_by_conda(inventory: Inventory, record: CondaRecord) -> Iterator[Written]:
    own = inventory.prefix / record.file
    files = [RecordedFile(record.name, str(own)), *conda_files(inventory.prefix, record)]
    return _unedited(inventory.prefix.path, files, own.stat().st_mtime + _SLACK)


def _ledger_of_finished(inventory: Inventory) -> Ledger:
    prefix = inventory.prefix.path
    locked = {each.name for each in inventory.lock.packages} if inventory.lock else set()
    files, until = list(_matching(prefix, _FINISHING)), state.built_at(prefix) + 1
    for record in inventory.conda.values():
        files += conda_files(inventory.prefix, record) if record.name in locked else ()
    for distribution in inventory.distributions:
        # That release installed through uv, so only the date tells its work from the user's.
        is_ours = distribution.name in locked and distribution.metadata.lstat().st_mtime <= until
        files += wheel_files(distribution) if is_ours else ()
    return Ledger(_unedited(prefix, files, until))


def ledger_of_unfinished(prefix: Path) -> Ledger:
    """With no date to go by, only hashes count, and any other file may be half written."""
    found = Ledger(_unedited(prefix, recorded_files(take_inventory(Prefix(prefix))), until=-1))
    found.places.update(name + end for name in os.listdir(prefix) for end in ("", "/"))
    return found


def migrate(inventory: Inventory) -> None:
    """Writes down what a change would destroy the evidence of."""
    prefix = inventory.prefix.path
    if not (prefix / state.WRITTEN).exists():
        ledger.append(prefix / state.WRITTEN, list(_ledger_of_finished(inventory)))
    if "built" not in state.read_record(prefix):
        state.write_record(prefix, built=state.built_at(prefix))
