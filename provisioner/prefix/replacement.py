"""Swaps one environment for another so that, whenever it is stopped, one of them is whole."""

import contextlib
import hashlib
import itertools
import json
import os
import shlex
import shutil
from collections.abc import Iterator
from pathlib import Path

from provisioner.errors import InputError
from provisioner.prefix import state
from provisioner.prefix.layout import Prefix
from provisioner.prefix.state import State
from provisioner.system.files import write_atomically

FORMAT = 1


def _sibling(prefix: Path, kind: str) -> Path:
    digest = hashlib.sha256(os.fsencode(prefix.name)).hexdigest()[:12]
    return prefix.with_name(f".envforge-{digest}.{kind}")


def free_backup_path(prefix: Path) -> Path:
    names = (f"{prefix.name}.backup{f'-{n}' if n > 1 else ''}" for n in itertools.count(1))
    return next(path for path in map(prefix.with_name, names) if not os.path.lexists(path))


def require_environment(prefix: Prefix) -> None:
    """Refuses a folder that is no environment, or is in the middle of a build or replacement."""
    is_replacing = prefix.path.name and _sibling(prefix.path, "journal").exists()
    if is_replacing and state.state_of(prefix.path) in (State.EMPTY, State.INTERRUPTED):
        message = f"A rebuild of {prefix} is running, or was stopped."
        hint = f"this makes it whole again: envforge rebuild {shlex.quote(str(prefix))} --dry-run"
        raise InputError("build-unfinished", message, [hint])
    if (prefix / state.BUILDING).exists():
        message = f"The build of {prefix} has not finished."
        raise InputError("build-unfinished", message, ["run the same `envforge create` again"])
    if not prefix.is_environment and not prefix.interpreter.exists():
        what = (
            "is not a conda environment or virtualenv" if prefix.path.exists() else "does not exist"
        )
        hint = "give the folder that holds bin/python, or make one: envforge create --tf 2.6"
        raise InputError("not-an-environment", f"{prefix} {what}.", [hint])


def _begin(prefix: Path, backup: Path) -> None:
    journal = _sibling(prefix, "journal")
    write_atomically(journal, json.dumps({"format": FORMAT, "backup": backup.name}))
    with journal.open("r+b") as file:
        os.fsync(file.fileno())


def recover(prefix: Path) -> bool:
    """Finishes what a stopped replacement left, and says whether there was one."""
    journal = _sibling(prefix, "journal")
    if not journal.exists():
        return False
    record = json.loads(journal.read_bytes())
    if record["format"] > FORMAT:
        message = f"A newer envforge was replacing {prefix}."
        raise InputError("environment-too-new", message, ["upgrade envforge"])
    backup = prefix.with_name(record["backup"])
    found = state.state_of(prefix)
    # A complete one passed its trial and may have been used since, so it stays.
    is_unfinished_build = found is State.INTERRUPTED or (prefix / state.BUILDING).exists()
    if backup.exists() and (found is State.EMPTY or is_unfinished_build):
        if found is State.FOREIGN:  # someone has put files into the half-built one
            prefix.rename(free_backup_path(prefix))
        state.clear_unfinished(prefix)
        if prefix.exists():
            prefix.rmdir()
        backup.rename(prefix)
    shutil.rmtree(_sibling(prefix, "rejected"), ignore_errors=True)
    journal.unlink()
    return True


@contextlib.contextmanager
def moved_aside(prefix: Path, backup: Path) -> Iterator[None]:
    """The body builds at `prefix`. If it raises, the old environment is put back."""
    _begin(prefix, backup)
    try:
        prefix.rename(backup)
        yield
    except BaseException:
        if backup.exists() and state.state_of(prefix) is State.COMPLETE:
            prefix.rename(_sibling(prefix, "rejected"))
        raise
    finally:
        recover(prefix)


def restore(prefix: Path) -> Path:
    """Puts the backup back. The environment that it displaces is kept, at the returned path."""
    name = state.read_record(prefix).get("backup")
    if not name or not prefix.with_name(name).is_dir():
        where = f" Its backup {prefix.with_name(name)} is gone." if name else ""
        message = f"There is no rebuild of {prefix} to undo.{where}"
        raise InputError("no-backup", message, ["--undo follows a rebuild of the same path"])
    displaced = free_backup_path(prefix)
    _begin(prefix, prefix.with_name(name))
    try:
        prefix.rename(displaced)
    finally:
        recover(prefix)
    return displaced
