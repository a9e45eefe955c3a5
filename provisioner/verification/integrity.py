"""Faults in an environment's files, which its framework may well run in spite of."""

import os
import stat
from collections.abc import Iterator

from provisioner.prefix import ledger, state
from provisioner.prefix.inventory import Inventory, take_inventory
from provisioner.prefix.layout import Prefix
from provisioner.prefix.ledger import Ledger
from provisioner.prefix.records import changed_files
from provisioner.prefix.state import WRITTEN
from provisioner.system.quoting import quote
from provisioner.verification.report import Check, CheckKind, Status

_MOST_NAMED = 3
_READ_OR_RUN = 0o555


def file_faults(prefix: Prefix) -> list[Check]:
    inventory = take_inventory(prefix)
    mend = f"Mend it with: envforge {'rebuild' if inventory.was_moved else 'sync'} {quote(prefix)}"
    faults = {}
    if inventory.was_moved:
        faults["Location"] = f"It was made at {inventory.made_at}, where its scripts still point."
    written = ((prefix / WRITTEN).is_file() and ledger.read(prefix / WRITTEN)) or Ledger()
    modes = (f"{path} {what}" for path, what in changed_modes(prefix, written))
    if changes := [*_changed_contents(inventory, written), *modes]:
        more = [f"and {len(changes) - _MOST_NAMED} more"] if len(changes) > _MOST_NAMED else []
        faults["Files"] = ", ".join([*changes[:_MOST_NAMED], *more]) + "."
    return [
        Check(name=name, status=Status.FAILED, detail=f"{fault} {mend}", kind=CheckKind.FILES)
        for name, fault in faults.items()
    ]


def _changed_contents(inventory: Inventory, written: Ledger) -> list[str]:
    """By the packages' own records, which follow an upgrade with pip."""
    if inventory.lock is None:
        return []
    owners = {package.name for package in inventory.lock.packages}
    built_at = state.built_at(inventory.prefix.path)
    return [
        f"{inventory.prefix.shown(path)} {what}"
        for path, what in changed_files(inventory, owners, built_at, written)
    ]


def changed_modes(prefix: Prefix, written: Ledger) -> Iterator[tuple[str, str]]:
    """Those that another environment may have changed, and that shut someone out or let all in."""
    if not written.has_hard_links:
        return
    for path, versions in written.files.items():
        try:
            found = os.lstat(f"{prefix}{os.sep}{path}")
        except OSError:
            continue
        now = (found.st_size, found.st_mtime_ns)
        # Only a file from the cache has a hash.
        modes = [each.mode for each in versions if each.content and each[1:3] == now]
        if modes and all(
            mode & ~found.st_mode & _READ_OR_RUN or found.st_mode & ~mode & stat.S_IWOTH
            for mode in modes
        ):
            yield path, f"has mode {found.st_mode & 0o777:o}, not {modes[-1] & 0o777:o}"
