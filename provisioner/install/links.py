"""Links unpacked packages into a prefix."""

import json
import os
import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from packaging.version import Version

from provisioner.engines import rattler_worker
from provisioner.errors import path_too_long
from provisioner.install.scripts import is_unreadable_shebang, pointed_at, repoint
from provisioner.install.sharing import Sharing, place, unshare_new
from provisioner.lockfile.lock import CondaPackage
from provisioner.prefix.construction import Construction
from provisioner.prefix.layout import Prefix
from provisioner.prefix.ledger import Written
from provisioner.store.store import Store
from provisioner.store.unpacked import UnpackedPackage
from provisioner.system import win32
from provisioner.system.files import present_at

_RATTLER_S_OWN = ("conda-meta/", "__clobbers__/", ".trash/", "CACHEDIR.TAG")


@dataclass(frozen=True, kw_only=True)
class LinkTarget:
    prefix: Prefix
    home: Prefix  # where the files will be used, if they are only prepared in `prefix`
    python: Version
    construction: Construction
    sharing: Sharing
    is_scratch: bool = False  # so nobody will edit it


def _as_rattler_places(target: LinkTarget, entry: UnpackedPackage) -> Iterator[Written]:
    prefix = target.prefix
    moves = {
        "site-packages": prefix.relative(prefix.site_packages(target.python)),
        "python-scripts": prefix.relative(prefix.scripts),
    }
    for file in entry.written():
        top, _, rest = file.path.partition("/")
        if top in moves:
            yield file._replace(path=f"{moves[top]}/{rest}")
        elif top != "info":
            yield file


def _entry_points(prefix: Prefix, entry: UnpackedPackage) -> list[str]:
    """The scripts that rattler writes for a noarch package."""
    try:
        noarch = json.loads((entry.tree / "info/link.json").read_bytes())["noarch"]
        names = [each.partition("=")[0].strip() for each in noarch["entry_points"]]
    except (OSError, ValueError, LookupError, TypeError):
        return []
    files = (file for name in names for file in prefix.platform.script_files(name))
    return [f"{prefix.scripts.name}/{file}" for file in files]


def link_conda(
    target: LinkTarget, packages: Mapping[CondaPackage, UnpackedPackage], store: Store
) -> None:
    """rattler gets a cache of its own that points into the store, so builds never wait on it."""
    prefix, construction = target.prefix, target.construction
    view = Path(tempfile.mkdtemp(dir=store.scratch))
    described, commands = [], []
    files: list[Written] = []
    for package, entry in packages.items():
        folder = f"{package.name}-{package.version}-{package.build}"
        is_linked = construction.has_written(f"conda-meta/{folder}.json")
        _point_at(entry.tree, view / folder, is_linked=is_linked)
        url = store.repositories.conda.public_channel_url(package.channel)
        described.append({**vars(package), "folder": folder, "channel_url": url})
        if not is_linked:
            files += _as_rattler_places(target, entry)
            commands += _entry_points(prefix, entry)
    _require_short_paths(target.home, files)
    construction.expect(files)
    with construction.writing([*_RATTLER_S_OWN, *commands]):
        try:
            rattler_worker.call(
                "link",
                prefix=str(prefix),
                home=str(target.home),
                unpacked=str(view),
                packages=described,
                hard_links=target.sharing is Sharing.HARD_LINK,
                reflinks=target.sharing is Sharing.REFLINK,
            )
            for name in commands if is_unreadable_shebang(target.home, target.python) else ():
                repoint(target.home, target.python, prefix / name)
            if target.sharing is Sharing.HARD_LINK and not target.is_scratch:  # rattler links all
                clobbered = present_at(prefix.path, ["__clobbers__/"])
                paths = [*(file.path for file in files), *clobbered]
                unshare_new(prefix.path, paths, view / "spare")
        finally:
            construction.record(file.path for file in files)  # it pastes the prefix into some
    for entry in packages.values():
        entry.note_linked()


def _point_at(tree: Path, view: Path, *, is_linked: bool) -> None:
    def link(source: str, target: str) -> None:
        place(source, target, Sharing.HARD_LINK, os.stat(source).st_mode)

    try:
        view.symlink_to(tree, target_is_directory=True)
    except OSError:  # Windows grants symbolic links only to some users
        part = "info" if is_linked else ""  # all that rattler reads of a package that is in place
        shutil.copytree(
            tree / part, win32.unlimited(view / part), symlinks=True, copy_function=link
        )


def _require_short_paths(prefix: Prefix, files: Sequence[Written]) -> None:
    limit = win32.longest_path()
    if limit is None or not files:
        return
    # A folder's path must leave room for a name of 8.3 characters.
    longest = max(max(len(each.path), each.path.rfind("/") + 12) for each in files)
    if len(str(prefix)) + 1 + longest > limit:
        raise path_too_long(
            f"These packages leave {limit - 1 - longest} for the environment's own, "
            f"and {prefix} has {len(str(prefix))}."
        )


def link_wheel(target: LinkTarget, entry: UnpackedPackage) -> None:
    prefix, construction, sharing = target.prefix, target.construction, target.sharing
    tree, root = f"{entry.tree}{os.sep}", f"{prefix}{os.sep}"
    scripts, made, files = prefix.scripts.name, set(), entry.written()
    _require_short_paths(target.home, files)
    construction.expect(files)
    for name, _, _, mode, _ in entry.files:
        folder, source = name.rpartition("/")[0], tree + name.replace("/", os.sep)
        if folder not in made:
            os.makedirs(root + folder, exist_ok=True)
            made.add(folder)
        if folder == scripts and (
            script := pointed_at(target.home, target.python, Path(source).read_bytes())
        ):
            with construction.writing([name]):
                (prefix / name).unlink(missing_ok=True)
                (prefix / name).touch(construction.mode_for(mode))
                (prefix / name).write_bytes(script)
        else:
            place(source, root + name, sharing, construction.mode_for(mode))
    entry.note_linked()
