"""A pack: one zip file with a lock and every package, for machines with no network."""

import hashlib
import json
import os
import re
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from provisioner.compat.plan import Plan
from provisioner.errors import InputError
from provisioner.lockfile import lock_file
from provisioner.lockfile.lock import Lock, Package, PypiPackage
from provisioner.progress import Progress
from provisioner.store.programs import pinned_programs
from provisioner.store.store import Store
from provisioner.system.files import sha256_of

FORMAT = 1
_CONTENTS = "envforge-pack.json"
_PACKING, _READING = "Packing", "Reading the pack"
_CHUNK = 1 << 20
_DAMAGE = (zipfile.BadZipFile, KeyError, ValueError, TypeError, EOFError, NotImplementedError)


@dataclass(frozen=True, kw_only=True)
class Pack:
    lock: Lock
    path: Path
    built: Mapping[str, tuple[str, str]]  # by an sdist's sha256: its wheel's name and sha256

    @property
    def plan(self) -> Plan:
        return self.lock.plan


def is_pack(path: Path) -> bool:
    if not os.path.isfile(path) or not os.access(path, os.R_OK):
        return False
    with path.open("rb") as file:
        start = file.read(64)
    return start.startswith(b"PK") and _CONTENTS.encode() in start


def write(
    path: Path,
    lock: Lock,
    archives: Mapping[Package, Path],
    wheels: Mapping[PypiPackage, Path],
    progress: Progress,
) -> None:
    built = {sdist.sha256: (wheel.name, sha256_of(wheel)) for sdist, wheel in wheels.items()}
    members = {f"packages/{package.file}": file for package, file in archives.items()}
    members.update({f"built/{wheel.name}": wheel for wheel in wheels.values()})
    progress.start(_PACKING, sum(file.stat().st_size for file in members.values()))
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}.part")
    try:
        # Stored, not compressed: the packages already are.
        with zipfile.ZipFile(draft, "w") as pack:
            contents = json.dumps({"format": FORMAT, "built": built}, sort_keys=True)
            pack.writestr(zipfile.ZipInfo(_CONTENTS), contents)
            pack.writestr(zipfile.ZipInfo(lock_file.FILE_NAME), lock_file.dumps(lock))
            for name, file in sorted(members.items()):
                with (
                    file.open("rb") as source,
                    pack.open(zipfile.ZipInfo(name), "w", force_zip64=True) as target,
                ):
                    while chunk := source.read(_CHUNK):
                        progress.advance(_PACKING, target.write(chunk))
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    progress.finish(_PACKING)


def _damaged(path: Path, problem: object) -> InputError:
    hint = "copy it again; the transfer may have been cut short"
    return InputError("pack-damaged", f"{path} is not a whole pack: {problem}", [hint])


def read(path: Path) -> Pack:
    def text_of(pack: zipfile.ZipFile, name: str) -> str:
        with pack.open(name) as member:
            return member.read(lock_file.SIZE_LIMIT).decode()

    try:
        with zipfile.ZipFile(path) as pack:
            contents = json.loads(text_of(pack, _CONTENTS))
            if contents["format"] > FORMAT:
                message = f"{path} has format {contents['format']}; this envforge reads {FORMAT}."
                raise InputError("lock-too-new", message, ["upgrade envforge"])
            lock = lock_file.loads(text_of(pack, lock_file.FILE_NAME), str(path))
        built = {sdist: (name, digest) for sdist, (name, digest) in dict(contents["built"]).items()}
        if not all(re.fullmatch(r"\w[\w.+!-]*\.whl", name) for name, _ in built.values()):
            raise ValueError("it names a wheel oddly")
    except _DAMAGE as error:
        raise _damaged(path, error) from None
    return Pack(lock=lock, path=path, built=built)


def load_into_cache(packed: Pack, store: Store, progress: Progress) -> None:
    def copy_out(name: str, sha256: str, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        draft, digest = store.scratch / sha256, hashlib.sha256()
        with pack.open(name) as source, draft.open("wb") as target:
            while chunk := source.read(_CHUNK):
                digest.update(chunk)
                progress.advance(_READING, target.write(chunk))
        if digest.hexdigest() != sha256:
            raise ValueError(f"{name} does not match its sha256")
        draft.replace(path)

    def copy_built(sdist: PypiPackage, folder: Path) -> Path:
        name, sha256 = packed.built[sdist.sha256]
        copy_out(f"built/{name}", sha256, folder / name)
        return folder / name

    progress.start(_READING, sum(package.size for package in packed.lock.packages))
    try:
        with zipfile.ZipFile(packed.path) as pack:
            present = [
                p for p in pinned_programs().values() if f"packages/{p.file}" in pack.namelist()
            ]
            for package in (*packed.lock.packages, *present):
                store.cache.archive(
                    package, partial(copy_out, f"packages/{package.file}", package.sha256)
                )
            for sdist in packed.lock.pypi:
                if sdist.sha256 in packed.built:
                    store.keep_built(sdist, packed.plan.python, partial(copy_built, sdist))
    except _DAMAGE as error:
        raise _damaged(packed.path, error) from None
    progress.finish(_READING)
