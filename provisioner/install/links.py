"""Links unpacked packages into a prefix."""

import errno
import os
import shlex
import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path

from provisioner.engines import rattler_worker
from provisioner.lockfile.lock import CondaPackage
from provisioner.network.settings import CondaSettings
from provisioner.prefix.layout import Prefix
from provisioner.store.entry import Entry
from provisioner.system.files import write_atomically

_CANNOT_LINK = (errno.EXDEV, errno.EPERM, errno.EMLINK, errno.ENOTSUP, errno.EINVAL, errno.ENOSYS)
_LONGEST_SHEBANG = 127
_ANY_PYTHON = b"#!python\n"  # how the store's scripts begin


def link_conda(
    prefix: Prefix, packages: Mapping[CondaPackage, Entry], settings: CondaSettings, scratch: Path
) -> None:
    """rattler gets a cache of its own that points into the store, so builds never wait on it."""
    view = Path(tempfile.mkdtemp(dir=scratch))
    described = []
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
    rattler_worker.call("link", prefix=str(prefix), unpacked=str(view), packages=described)
    for entry in packages.values():
        entry.note_linked()


def _point_at(tree: Path, view: Path) -> None:
    try:
        view.symlink_to(tree, target_is_directory=True)
    except OSError:  # Windows grants symbolic links only to some users
        shutil.copytree(tree, view, symlinks=True, copy_function=_link_or_copy)


def _link_or_copy(source: str, target: str) -> None:
    try:
        os.link(source, target)
    except FileExistsError:
        os.unlink(target)  # as with pip, the later of two packages that share a file wins
        _link_or_copy(source, target)
    except OSError as error:
        if error.errno not in _CANNOT_LINK:
            raise
        shutil.copy2(source, target)


def shebang_for(interpreter: Path) -> bytes:
    path = str(interpreter)
    if len(os.fsencode(path)) + 2 <= _LONGEST_SHEBANG and not any(map(str.isspace, path)):
        return os.fsencode(f"#!{path}\n")
    return os.fsencode(f"#!/bin/sh\n'''exec' {shlex.quote(path)} \"$0\" \"$@\"\n' '''\n")


def link_wheel(prefix: Prefix, entry: Entry) -> None:
    source, target = f"{entry.tree}{os.sep}", f"{prefix}{os.sep}"
    scripts, made = prefix.scripts.name, set()
    for name, *_ in entry.files:
        folder = name.rpartition("/")[0]
        if folder not in made:
            os.makedirs(target + folder, exist_ok=True)
            made.add(folder)
        if folder == scripts and (script := Path(source + name).read_bytes()).startswith(
            _ANY_PYTHON
        ):
            shebang = shebang_for(prefix.interpreter)
            write_atomically(prefix / name, shebang + script.removeprefix(_ANY_PYTHON))
            (prefix / name).chmod(0o755)
        else:
            _link_or_copy(source + name, target + name)
    entry.note_linked()
