"""Reads the Python sources of a published package without downloading its binaries."""

import tarfile
import zipfile
from collections.abc import Iterator
from pathlib import Path

from provisioner.network.index import IndexFile
from tools.api_names.compiled import LIBRARY, texts_of
from tools.remote_file import open_remote

_BINARIES = (".so", ".pyd")


def _members(file: IndexFile) -> Iterator[tuple[str, bytes]]:
    """Compiled modules come without their content, but for the texts of PyTorch's."""
    stream = open_remote(file)
    if file.name.endswith(".tar.gz"):
        with tarfile.open(fileobj=stream, mode="r|gz") as archive:
            for member in archive:
                if member.name.endswith(".py") and (content := archive.extractfile(member)):
                    yield member.name.partition("/")[2], content.read()
        return
    with zipfile.ZipFile(stream) as wheel:
        for entry in sorted(wheel.infolist(), key=lambda each: each.header_offset):
            path = entry.filename.rpartition(".data/purelib/")[2]
            if path.endswith((".py", ".pyi", ".dist-info/METADATA")):
                yield path, wheel.read(entry)
            elif path == LIBRARY:
                yield path, texts_of(wheel.read(entry))
            elif path.endswith(_BINARIES):
                yield path, b""


def fetch_sources(file: IndexFile, folder: Path) -> zipfile.ZipFile:
    """They are kept in the folder for the next run."""
    path = folder / f"{file.name}.zip"
    if not path.exists():
        partial = path.with_suffix(".part")
        with zipfile.ZipFile(partial, "w") as kept:
            for name, content in _members(file):
                kept.writestr(name, content)
        partial.replace(path)
    return zipfile.ZipFile(path)
