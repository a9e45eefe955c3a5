"""Turns the paths and URLs of the options and lists into sources. It runs nothing."""

import contextlib
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from packaging.utils import canonicalize_name

from provisioner.errors import InputError
from provisioner.model.constraint import LeftOut, Purpose, Reading
from provisioner.model.request import Request
from provisioner.model.source import Source
from provisioner.readers.lists.constraints import ListReader
from provisioner.requirements import refuse_oversized
from provisioner.sources.notation import BUILD_FILES, UnusableError, parse_source


def with_sources(request: Request, typed: Iterable[str], reader: ListReader) -> Request:
    """`typed` are the locations given with --with."""
    wanted = (e for e in request.left_out if canonicalize_name(e.name) not in request.without)
    taken = [*map(typed_source, typed), *map(_listed_source, wanted)]
    sources = [each for each in taken if isinstance(each, Source)]
    clues = [clue for source in sources for clue in _clues(source, reader)]
    # What was typed wins over the same line in a list, which may be left out.
    unique = {(e, e.address): e for e in reversed([*sources, *request.sources])}.values()
    return replace(
        request.having(sum(clues, Reading())),
        sources=tuple(sorted(unique, key=lambda e: (e.location, e.subdirectory, e.extras))),
        left_out=tuple(each for each in taken if isinstance(each, LeftOut)),
    )


def typed_source(text: str) -> Source:
    refuse_oversized(text)
    try:
        source = parse_source(text, Path())
    except UnusableError as problem:
        hint = (
            "give a project's folder, such as --with ., a wheel, or git+https://HOST/PATH@REVISION"
        )
        message = f"{text!r} cannot be installed: {problem}."
        raise InputError("bad-requirement", message, [hint]) from None
    if source is None:
        message = (
            f"{text!r} is not from an index, a folder, a file or git, so a lock cannot hold it."
        )
        hint = "leave it out, and install it with the environment's pip afterwards"
        raise InputError("bad-requirement", message, [hint])
    return source


def _listed_source(line: LeftOut) -> Source | LeftOut:
    if line.location is None:
        return line
    try:
        # pip starts from the working folder, and a list's author from the list's.
        source = parse_source(line.location, line.folder or Path(), Path())
    except UnusableError as problem:
        return replace(line, reason=str(problem))
    if source is None:
        return line
    return replace(source, where=line.where or "a list", is_needed=line.is_needed)


def _clues(source: Source, reader: ListReader) -> Iterator[Reading]:
    """What a folder's files say of TensorFlow and Python. Its build will tell the rest."""
    from provisioner.readers.lists.files import read_manifest

    if source.is_git or source.is_archive or source.address is None or source.marker:
        return
    for path in (Path(source.address, name) for name in BUILD_FILES):
        with contextlib.suppress(InputError):  # absent, or only its build can read it
            found = reader.stack_in(read_manifest(path))
            needs = (replace(each, purpose=Purpose.DEPENDENCY) for each in found.constraints)
            yield replace(found, constraints=tuple(needs))
