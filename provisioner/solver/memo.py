"""Keeps the answers of solves for a day, under a digest of all that went into them."""

import contextlib
import datetime
import hashlib
import json
import time
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from provisioner import __version__
from provisioner.compat.plan import Change, Note, NoteKind
from provisioner.errors import EnvforgeError
from provisioner.lockfile import lock_file
from provisioner.lockfile.lock import Lock
from provisioner.system.files import write_atomically

_LIFETIME = 24 * 3600  # seconds; a file may be yanked, or a channel's records corrected


class Memo:
    def __init__(self, cache_root: Path, kind: str, *inputs: object) -> None:
        digest = hashlib.sha256(repr((__version__, inputs)).encode(errors="replace")).hexdigest()
        self._path = cache_root / "solved" / kind / digest

    def recall(self) -> Any:
        """None if there is no answer, or it is old or damaged."""
        with contextlib.suppress(OSError, ValueError):
            if 0 <= time.time() - self._path.stat().st_mtime < _LIFETIME:
                return json.loads(self._path.read_bytes())
        return None

    def keep(self, answer: object) -> None:
        with contextlib.suppress(OSError):
            write_atomically(self._path, json.dumps(answer))

    def recall_lock(self) -> Lock | None:
        with contextlib.suppress(EnvforgeError, KeyError, TypeError, ValueError):
            kept = self.recall()
            lock = lock_file.loads(kept["lock"], str(self._path))
            plan = replace(
                lock.plan,
                as_of=datetime.date.fromisoformat(kept["as_of"]),
                packages=tuple(kept["packages"]),
                notes=tuple(map(_note, kept["plan_notes"])),
            )
            return replace(lock, plan=plan, notes=tuple(map(_note, kept["notes"])))
        return None

    def keep_lock(self, lock: Lock) -> None:
        """With what no lock file holds."""
        self.keep(
            {
                "lock": lock_file.dumps(lock),
                "as_of": str(lock.plan.as_of),
                "packages": lock.plan.packages,
                "plan_notes": list(map(_fields, lock.plan.notes)),
                "notes": list(map(_fields, lock.notes)),
            }
        )


def _fields(note: Note) -> dict[str, Any]:
    return {**asdict(note), "kind": note.kind.name}


def _note(fields: dict[str, Any]) -> Note:
    changes = tuple(Change(**each) for each in fields["changes"])
    return Note(**{**fields, "kind": NoteKind[fields["kind"]], "changes": changes})
