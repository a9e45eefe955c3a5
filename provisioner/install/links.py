"""Links unpacked packages into a prefix."""

import json
import os
import shlex
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from packaging.version import Version

from provisioner.engines import rattler_worker
from provisioner.install.sharing import Sharing, place
from provisioner.lockfile.lock import CondaPackage
from provisioner.network.settings import CondaSettings
from provisioner.prefix.construction import Construction
from provisioner.prefix.layout import Prefix
from provisioner.prefix.ledger import DIGEST_LENGTH, Written
from provisioner.store.entry import Entry

_LONGEST_SHEBANG = 127
_ANY_PYTHON = b"#!python\n"  # how the store's scripts begin
_RATTLER_S_OWN = ("conda-meta/", "__clobbers__/", ".trash/", "CACHEDIR.TAG")


@dataclass(frozen=True, kw_only=True)
class Target:
    prefix: Prefix
    python: Version
    construction: Construction
    sharing: Sharing


def _files_of(entry: Entry) -> list[Written]:
    files = [
        Written(name, size, modified, mode, digest[:DIGEST_LENGTH])
        for name, size, modified, mode, digest in entry.files
    ]
    return files + [Written(name, content=to) for name, to in entry.symlinks.items()]


def _as_rattler_places(target: Target, entry: Entry) -> Iterator[Written]:
    prefix = target.prefix
    moves = {
        "site-packages": prefix.relative(prefix.site_packages(target.python)),
        "python-scripts": prefix.relative(prefix.scripts),
    }
    for file in _files_of(entry):
        top, _, rest = file.path.partition("/")
        if top in moves:
            yield file._replace(path=f"{moves[top]}/{rest}")
        elif top != "info":
            yield file


def _entry_points(prefix: Prefix, entry: Entry) -> list[str]:
    """The scripts that rattler writes for a noarch package."""
    try:
        declared = json.loads((entry.tree / "info/link.json").read_bytes())["noarch"][
            "entry_points"
        ]
        names = [each.partition("=")[0].strip() for each in declared]
    except (OSError, ValueError, LookupError, TypeError):
        return []
    endings = (".exe", "-script.py") if prefix.platform.is_windows else ("",)
    return [f"{prefix.scripts.name}/{name}{ending}" for name in names for ending in endings]


def link_conda(
    target: Target, packages: Mapping[CondaPackage, Entry], settings: CondaSettings, scratch: Path
) -> None:
    """rattler gets a cache of its own that points into the store, so builds never wait on it."""
    prefix, construction = target.prefix, target.construction
    view = Path(tempfile.mkdtemp(dir=scratch))
    described, places = [], list(_RATTLER_S_OWN)
    files: list[Written] = []
    for package, entry in packages.items():
        folder = f"{package.name}-{package.version}-{package.build}"
        _point_at(entry.tree, view / folder)
        described.append(
            {
                **vars(package),
                "folder": folder,
                "channel_url": settings.public_channel_url(package.channel),
            }
        )
        if not construction.has_written(f"conda-meta/{folder}.json"):
            files += _as_rattler_places(target, entry)
            places += _entry_points(prefix, entry)
    construction.expect(files)
    with construction.writing(places):
        try:
            rattler_worker.call(
                "link",
                prefix=str(prefix),
                unpacked=str(view),
                packages=described,
                hard_links=target.sharing is Sharing.HARD_LINK,
                reflinks=target.sharing is Sharing.REFLINK,
            )
        finally:
            construction.record(file.path for file in files)  # it pastes the prefix into some
    for entry in packages.values():
        entry.note_linked()


def _point_at(tree: Path, view: Path) -> None:
    def link(source: str, target: str) -> None:
        place(source, target, Sharing.HARD_LINK, os.stat(source).st_mode)

    try:
        view.symlink_to(tree, target_is_directory=True)
    except OSError:  # Windows grants symbolic links only to some users
        shutil.copytree(tree, view, symlinks=True, copy_function=link)


def shebang_for(interpreter: Path) -> bytes:
    path = str(interpreter)
    if len(os.fsencode(path)) + 2 <= _LONGEST_SHEBANG and not any(map(str.isspace, path)):
        return os.fsencode(f"#!{path}\n")
    return os.fsencode(f"#!/bin/sh\n'''exec' {shlex.quote(path)} \"$0\" \"$@\"\n' '''\n")


def link_wheel(target: Target, entry: Entry) -> None:
    prefix, construction, sharing = target.prefix, target.construction, target.sharing
    source, root = f"{entry.tree}{os.sep}", f"{prefix}{os.sep}"
    scripts, made = prefix.scripts.name, set()
    construction.expect(_files_of(entry))
    for name, _, _, mode, _ in entry.files:
        folder = name.rpartition("/")[0]
        if folder not in made:
            os.makedirs(root + folder, exist_ok=True)
            made.add(folder)
        if folder == scripts and (script := Path(source + name).read_bytes()).startswith(
            _ANY_PYTHON
        ):
            with construction.writing([name]):
                (prefix / name).unlink(missing_ok=True)
                (prefix / name).touch(construction.mode_for(mode))
                shebang = shebang_for(prefix.interpreter)
                (prefix / name).write_bytes(shebang + script.removeprefix(_ANY_PYTHON))
        else:
            place(source + name, root + name, sharing, construction.mode_for(mode))
    entry.note_linked()
