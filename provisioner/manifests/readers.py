"""Opens a user's file, tells its format from its content, and follows its includes."""

import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from provisioner.manifests import names
from provisioner.manifests.environment_yml import read_environment
from provisioner.manifests.line_formats import Include, read_lines
from provisioner.manifests.listing import Listing, unreadable
from provisioner.manifests.toml_formats import read_toml
from provisioner.system.text import decode_text

SIZE_LIMIT = 1 << 20
DEPTH_LIMIT = 8
FILE_LIMIT = 64
ENTRY_LIMIT = 5000
_TOML = re.compile(r"(?mi)^[ \t]*\[(\[source\]|packages|dev-packages|project|build-system|tool\.)")
_YAML = re.compile(r"(?mi)^[ \t]*[\"']?(dependencies|channels)[\"']?[ \t]*:")
# What pasting brings: invisible characters, a terminal's colours, and Markdown's fences.
_PASTED = re.compile(r"(?m)[\ufeff\u200b\x1a]|\x1b\[[0-9;]{0,24}m|^```\w{0,20}(?=\r?$)")
_KNOWN_FORMATS = "give a requirements.txt, environment.yml, Pipfile, pyproject.toml or package list"


@dataclass(frozen=True)
class Reader:
    detect: Callable[[str], object]
    read: Callable[[str, str, Include], Listing]  # the text, the file's name, and its includes


# The first that recognises a file reads it.
READERS = (
    Reader(_TOML.search, read_toml),
    Reader(_YAML.search, read_environment),
    Reader(lambda text: True, read_lines),
)


def _text_of(path: Path, where: str) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(SIZE_LIMIT + 1)
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", error)
        raise unreadable(where, f"cannot read {path}: {reason}.", "check the path") from None
    if len(data) > SIZE_LIMIT:
        raise unreadable(path.name, f"it is larger than {SIZE_LIMIT >> 20} MB.", _KNOWN_FORMATS)
    try:
        text = decode_text(data)
    except UnicodeError:
        text = "\0"
    if "\0" in text:
        raise unreadable(path.name, "it is not text.", _KNOWN_FORMATS)
    return _PASTED.sub("", unicodedata.normalize("NFKC", text))


def read_manifest(path: Path) -> Listing:
    opened: list[Path] = []

    def read(path: Path, where: str, parents: tuple[Path, ...]) -> Listing:
        text = _text_of(path, where)
        opened.append(path)
        if path.resolve() in parents:
            raise unreadable(where, f"{path.name} includes itself.")
        if len(parents) > DEPTH_LIMIT or len(opened) > FILE_LIMIT:
            limits = f"{DEPTH_LIMIT} levels and {FILE_LIMIT} files"
            raise unreadable(
                where, f"includes are followed to {limits}.", "merge some of the files"
            )
        if path.suffix == ".py":
            raise unreadable(path.name, "envforge never runs a project's code.", _KNOWN_FORMATS)

        def include(name: str, line: str) -> Listing:
            if "://" in name:
                raise unreadable(
                    line, "an include from a URL is not fetched.", "save that file beside this one"
                )
            return read(path.parent / name.replace("\\", "/"), line, (*parents, path.resolve()))

        reader = next(each for each in READERS if each.detect(text))
        listing = reader.read(text, path.name, include).within(path.parent)
        if len(listing.entries) > ENTRY_LIMIT:
            raise unreadable(
                path.name, f"it lists more than {ENTRY_LIMIT} packages.", _KNOWN_FORMATS
            )
        return listing

    return _mark_freeze(read(path, "-r", ()))


def _mark_freeze(listing: Listing) -> Listing:
    """Nobody types TensorFlow's own dependencies, so a list that pins them all was printed."""
    is_pinned = all(each.is_snapshot or each.pin or each.from_conda for each in listing.entries)
    telltales = {each.name for each in listing.entries if names.is_in("framework_only", each.name)}
    printed = sum(entry.is_snapshot for entry in listing.entries)
    if is_pinned and (len(telltales) >= 3 or printed * 2 > len(listing.entries)):
        return listing.as_snapshot()
    return listing
