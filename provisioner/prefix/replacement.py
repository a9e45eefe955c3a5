"""Swaps one environment for another so that, whenever it is stopped, one of them is whole."""

import contextlib
import hashlib
import json
import os
import shutil
import stat
from collections.abc import Iterator, Sequence
from pathlib import Path

from provisioner.errors import InputError
from provisioner.prefix import gitignore, removal, state, transaction
from provisioner.prefix.layout import Prefix
from provisioner.prefix.state import State
from provisioner.progress import SILENT, Progress
from provisioner.system.files import (
    copy_owner,
    free_path,
    is_draft,
    remove_empty_folders,
    rename,
    write_atomically,
)
from provisioner.system.quoting import quote

FORMAT = 1


def _sibling(prefix: Path, kind: str) -> Path:
    digest = hashlib.sha256(os.fsencode(prefix.name)).hexdigest()[:12]
    return prefix.with_name(f".envforge-{digest}.{kind}")


def _free_name(prefix: Path, kind: str) -> Path:
    return free_path(prefix.with_name(f"{prefix.name}.{kind}"))


def require_environment(prefix: Prefix) -> None:
    """Refuses a folder that is no environment, or is in the middle of a build or replacement."""
    if os.access(prefix, os.W_OK):
        transaction.recover(prefix.path, SILENT)
    is_replacing = prefix.path.name and _sibling(prefix.path, "journal").exists()
    if is_replacing and state.state_of(prefix.path) in (State.EMPTY, State.INTERRUPTED):
        message = f"A rebuild of {prefix} is running, or was stopped."
        hint = f"this makes it whole again: envforge rebuild {quote(prefix)} --dry-run"
        raise InputError("build-unfinished", message, [hint])
    if (prefix / state.BUILDING).exists():
        message = f"The build of {prefix} has not finished."
        raise InputError("build-unfinished", message, ["run the same `envforge create` again"])
    if (prefix / state.DELETED).exists() and not (prefix / state.COMPLETE).exists():
        message = f"The environment at {prefix} was deleted. What is left there may be yours."
        hint = "look through it and remove the folder, or build there again with `envforge create`"
        raise InputError("not-an-environment", message, [hint])
    if not prefix.is_environment and not prefix.interpreter.exists():
        what = (
            "is not a conda environment or virtualenv" if prefix.path.exists() else "does not exist"
        )
        python = prefix.relative(prefix.interpreter)
        hint = f"give the folder that holds {python}, or make one: envforge create --tf 2.6"
        raise InputError("not-an-environment", f"{prefix} {what}.", [hint])


def _begin(prefix: Path, backup: Path) -> None:
    journal = _sibling(prefix, "journal")
    write_atomically(journal, json.dumps({"format": FORMAT, "backup": backup.name}))
    with journal.open("r+b") as file:
        os.fsync(file.fileno())


def _hand_back(kept: Path, paths: Sequence[str], prefix: Path, progress: Progress) -> None:
    """Puts what was saved into the discarded environment where its author will look for it."""
    for path in paths:
        target = prefix / path
        if not ("/site-packages/" in path or is_draft(target.name) or os.path.lexists(target)):
            with contextlib.suppress(OSError):
                target.parent.mkdir(parents=True, exist_ok=True)
                rename(kept / path, target)
    remove_empty_folders(kept)
    if os.listdir(kept):
        progress.say(f"Files of the discarded environment that may be yours are in {kept}")
    else:
        kept.rmdir()


def _roll_back(prefix: Path, backup: Path, progress: Progress) -> None:
    kept: Path | None = None
    if (prefix / state.BUILDING).exists():
        if left := removal.clear(prefix):
            kept = _free_name(prefix, "kept")
            rename(prefix, kept)
        ((kept or prefix) / state.BUILDING).unlink()
    if prefix.exists():
        prefix.rmdir()
    gitignore.uncover_backup(backup)
    rename(backup, prefix)
    if kept:
        _hand_back(kept, left.foreign, prefix, progress)


def _backup_in(journal: Path, prefix: Path) -> Path:
    try:
        record = json.loads(journal.read_bytes())
        if record["format"] > FORMAT:
            message = f"A newer envforge was replacing {prefix}."
            raise InputError("environment-too-new", message, ["upgrade envforge"])
        os.fsencode(record["backup"])
        return prefix.with_name(record["backup"])
    except (ValueError, KeyError, TypeError, RecursionError):
        message = f"{journal}, the record of a stopped rebuild of {prefix}, is damaged."
        hint = (
            f"delete it; the old environment is {prefix.name} or a {prefix.name}.backup beside it"
        )
        raise InputError("build-unfinished", message, [hint]) from None


def recover(prefix: Path, progress: Progress) -> bool:
    """Finishes what a stopped replacement left, and says whether there was one."""
    transaction.recover(prefix, progress)
    journal = _sibling(prefix, "journal")
    if not journal.exists():
        return False
    backup = _backup_in(journal, prefix)
    # A complete one passed its trial and may have been used since, so it stays.
    if backup.exists() and (
        (prefix / state.BUILDING).exists() or state.state_of(prefix) is State.EMPTY
    ):
        _roll_back(prefix, backup, progress)
    rejected = _sibling(prefix, "rejected")  # release 0.1.0 put one there that failed its check
    if rejected.is_dir():
        rename(rejected, kept := _free_name(prefix, "kept"))
        progress.say(f"The environment that failed its check is in {kept}")
    journal.unlink()
    return True


def _make_like(model: Path, prefix: Path) -> None:
    """Done first, so that a set-group-id bit or a default ACL reaches every file."""
    prefix.mkdir()
    copy_owner(model.stat(), prefix)
    with contextlib.suppress(OSError):  # some filesystems have no modes
        shutil.copystat(model, prefix)
        prefix.chmod(stat.S_IMODE(model.stat().st_mode) | stat.S_IRWXU)


def _finish_like(model: Path, prefix: Path, progress: Progress) -> None:
    wanted = model.stat()
    with contextlib.suppress(OSError):
        prefix.chmod(stat.S_IMODE(wanted.st_mode))
    if (prefix.stat().st_uid, prefix.stat().st_gid) != (wanted.st_uid, wanted.st_gid):
        progress.say(f"Only root could give {prefix} the owner and group that {model} has.")
    elif (prefix / state.COMPLETE).stat().st_uid != wanted.st_uid:
        # Root rebuilt it for someone, who must still be able to install into it.
        for folder, folders, files in os.walk(prefix):
            for path in (Path(folder, name) for name in (*folders, *files)):
                if path.is_dir() or path.lstat().st_nlink == 1:  # the rest is the cache's too
                    copy_owner(wanted, path)


@contextlib.contextmanager
def moved_aside(prefix: Path, progress: Progress) -> Iterator[Path]:
    """Yields the backup. The body builds at `prefix`; if it raises, the backup is put back."""
    backup = _free_name(prefix, "backup")
    _begin(prefix, backup)
    try:
        rename(prefix, backup)
        try:
            _make_like(backup, prefix)
            yield backup
        except BaseException:
            if state.state_of(prefix) is State.COMPLETE:
                state.mark_unfinished(prefix)
            raise
        _finish_like(backup, prefix, progress)
        gitignore.cover_backup(backup)
    finally:
        recover(prefix, progress)


def restore(prefix: Path, progress: Progress) -> Path:
    """Puts the backup back. The environment that it displaces is kept, at the returned path."""
    name = state.read_record(prefix).get("backup")
    if not name or not Prefix(prefix.with_name(name)).is_environment:
        where = f" Its backup {prefix.with_name(name)} is gone." if name else ""
        message = f"There is no rebuild of {prefix} to undo.{where}"
        raise InputError("no-backup", message, ["--undo follows a rebuild of the same path"])
    displaced = _free_name(prefix, "backup")
    _begin(prefix, prefix.with_name(name))
    try:
        rename(prefix, displaced)
    finally:
        recover(prefix, progress)
    gitignore.cover_backup(displaced)
    return displaced
