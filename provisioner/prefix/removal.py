"""Deletes an environment, a backup or half a build, except for what may be the user's."""

import contextlib
from dataclasses import dataclass
from pathlib import Path

from provisioner.prefix import gitignore, ledger, ownership, state
from provisioner.prefix.inventory import take_inventory
from provisioner.prefix.layout import Prefix
from provisioner.prefix.state import BUILDING, DELETED, KEPT
from provisioner.system.files import files_under, remove, remove_empty_folders

_LEFT = "envforge deleted the environment here, and left your files. `create` builds around them.\n"


@dataclass(frozen=True)
class Leftovers:
    """Paths inside the prefix."""

    doubtful: tuple[str, ...] = ()  # half written, or edited: no part of a new environment
    foreign: tuple[str, ...] = ()  # where the build wrote nothing

    def __bool__(self) -> bool:
        return bool(self.doubtful or self.foreign)


def clear(prefix: Path, record: ledger.Ledger | None = None) -> Leftovers:
    """By the ledger in its marker, unless the build gives its own. The marker stays."""
    record = record or ledger.read(prefix / BUILDING) or ownership.ledger_of_unfinished(prefix)
    doubtful, foreign, refused = [], [], []
    for path in sorted(set(files_under(prefix)) - {BUILDING, DELETED}):
        if path.startswith(f"{KEPT}/"):
            foreign.append(path)
        elif record.proves(prefix, path):
            try:
                (prefix / path).unlink()
            except PermissionError:
                refused.append(path)
        elif record.foresees(path) or ".dist-info/" in path:  # pip would take that as installed
            doubtful.append(path)
        else:
            foreign.append(path)
    for path in refused:  # last, so that a DLL which is still loaded is all that stays
        remove(prefix / path)
    remove_empty_folders(prefix)
    return Leftovers(tuple(doubtful), tuple(foreign))


def delete_environment(prefix: Prefix) -> list[str]:
    """Returns the files that are left. If it is stopped, the environment counts as unfinished."""
    if not (prefix / BUILDING).exists():
        inventory = take_inventory(prefix)
        ownership.migrate(inventory)
        ledger.append(prefix / state.WRITTEN, list(ownership.added_by_tools(inventory)))
        state.mark_unfinished(prefix.path)
    (prefix / state.COMPLETE).unlink(missing_ok=True)
    clear(prefix.path)
    if left := sorted(set(files_under(prefix.path)) - {BUILDING, DELETED}):
        (prefix / DELETED).write_text(_LEFT)
    else:
        (prefix / DELETED).unlink(missing_ok=True)
    (prefix / BUILDING).unlink()
    with contextlib.suppress(OSError):  # not empty, or a mount point
        prefix.path.rmdir()
    return left


def delete_backup(backup: Prefix) -> list[str]:
    gitignore.uncover_backup(backup.path)
    if not (backup / BUILDING).exists():
        files = ownership.written_by_installers(take_inventory(backup))
        ledger.append(backup / BUILDING, list(files))
    (backup / state.WRITTEN).unlink(missing_ok=True)
    left = delete_environment(backup)
    (backup / DELETED).unlink(missing_ok=True)  # nothing is built in a backup's place
    return left
