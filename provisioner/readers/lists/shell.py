"""The pip and conda commands of a Dockerfile or a notebook."""

import re
import shlex
from collections.abc import Iterable, Iterator
from itertools import groupby, tee
from pathlib import PurePosixPath

from provisioner.errors import InputError, shorten
from provisioner.matrix.framework import FRAMEWORKS
from provisioner.model.constraint import LeftOut
from provisioner.readers.lists import names
from provisioner.readers.lists.documents import Document
from provisioner.readers.lists.line_formats import elsewhere, pip_option, read_requirement
from provisioner.readers.lists.listing import Entry, Listing, Part, unreadable
from provisioner.readers.lists.specs import conda_entry
from provisioner.system.locations import read_data

_LONGEST_COMMAND = 20_000
_RELEVANT = re.compile(r"install|(?:conda|mamba) +(?:env|create)|uv +sync")
_PIP = re.compile(r"pip[\d.]*")
_CONDA = ("conda", "mamba", "micromamba")
_SYSTEM = ("apt", "apt-get", "yum", "dnf")
_PROJECT_FILES = {"pipenv": "Pipfile", "poetry": "pyproject.toml", "uv": "pyproject.toml"}
_REDIRECTION = re.compile(r"\d?[<>]+")
_VARIABLE = "it holds a variable that has no value in this file; add the package with --with"


def _commands(line: str, where: str) -> Iterator[list[str]]:
    """< and > stay in their words: whoever wrote `pip install a>=1` meant a version."""
    if len(line) > _LONGEST_COMMAND:
        raise unreadable(where, f"it is longer than {_LONGEST_COMMAND} characters.")
    line = re.sub(
        r"(^|\s)#.*|\$\([^()]*\)|`[^`]*`", lambda m: "" if "#" in m[0][:2] else "$_", line
    )
    line = re.sub(r"\{\{[^{}]*\}\}", "$_", line)  # a template's variable
    lexer = shlex.shlex(line, posix=True, punctuation_chars=";&|()")
    lexer.whitespace_split, lexer.commenters = True, ""
    try:
        words = list(lexer)
    except ValueError:
        raise unreadable(where, "a quotation mark is not closed.") from None
    for is_separator, group in groupby(words, lambda word: not word.strip(";&|()")):
        command = list(group)
        if is_separator:
            continue
        shell = next(
            (i for i, w in enumerate(command) if w.endswith(("bash", "/sh")) or w == "sh"), 0
        )
        if command[shell + 1 : shell + 2] in (["-c"], ["-lc"]) and command[shell + 2 :]:
            yield from _commands(command[shell + 2], where)
        else:
            ends = (i for i, word in enumerate(command) if _REDIRECTION.match(word))
            yield command[: next(ends, None)]


def _arguments(words: list[str], program: str) -> Iterator[tuple[str, str]]:
    """Each option with its value. An argument by itself has the option ""."""
    rest, takes_value = iter(words), read_data("installers")[program]["takes_value"]
    for word in rest:
        if not word.startswith("-"):
            yield "", word
        elif word in takes_value:
            yield word, next(rest, "")
        elif word.startswith("--"):
            yield word.partition("=")[::2]
        else:  # -Ur FILE, or -rFILE
            flags = word[1:].lstrip("Uqvy")
            option = f"-{flags[:1]}"
            yield option, flags[1:] or (next(rest, "") if option in takes_value else "")


def _file(path: str, where: str, document: Document) -> Listing:
    """The path is the container's, so ever shorter ends of it are tried beside this file."""
    steps = [each for each in PurePosixPath(path).parts if each != "/"][-4:]
    ends = ["/".join(steps[start:]) for start in range(len(steps))]
    found = None if "://" in path else document.first_present(ends, where)
    reason = "that file is not beside this one; give it with another -r"
    return found or Listing(left_out=(LeftOut(shorten(path), reason, True, where=where),))


def _package(word: str, where: str, *, from_conda: bool = False) -> Part:
    if re.search(r"[${]", word):
        name = re.match(r"([\w.-]+)(?:\[[\w,-]*\])?[<>=~]", word)
        if name is None:
            return LeftOut(shorten(word), _VARIABLE, True, where=where)
        unknown = LeftOut(f"the version of {name[1]}", "its variable has no value here", True)
        return Listing.of([_package(name[1], where, from_conda=from_conda), unknown])
    try:
        return conda_entry(word, where) if from_conda else read_requirement(word, where)
    except InputError:  # a notebook goes on after a command that fails
        return LeftOut(shorten(word), "it is not a package requirement", True, where=where)


def _pip_install(words: list[str], where: str, document: Document) -> Iterator[Part]:
    joined = re.sub(r"\0?([=~!]=|@)\0", r"\1", "\0".join(words))  # a == 1, and a @ URL
    for option, value in _arguments(joined.split("\0") if words else [], "pip"):
        if not option:
            yield _package(value.rstrip(","), where)
        elif option in ("-r", "--requirement"):
            yield _file(value, where, document)
        elif option in ("-c", "--constraint"):
            yield _file(value, where, document).as_constraints()
        elif option in ("-e", "--editable"):
            name = re.search(r"egg=([\w.-]+)", value)
            yield elsewhere(name[1] if name else "a package", where, f"-e {value}")
        elif option in ("-i", "--index-url", "--extra-index-url", "-f", "--find-links"):
            yield pip_option(f"{option} {value}", where)


def _conda_install(words: list[str], where: str, document: Document) -> Iterator[Part]:
    arguments = list(_arguments(words, "conda"))
    verbs = [value for option, value in arguments if not option][:2]
    if verbs[:1] == ["env"] and verbs[1:] in (["create"], ["update"]):
        files = [value for option, value in arguments if option in ("-f", "--file")]
        yield from (_file(path, where, document) for path in files or ["environment.yml"])
    elif verbs[:1] in (["install"], ["create"]):
        for option, value in arguments:
            if option in ("-f", "--file"):
                yield _file(value, where, document)
            elif not option and value != verbs[0]:
                yield _package(value, where, from_conda=True)


def _installs(words: list[str], where: str, document: Document) -> Iterator[Part]:
    for position, word in enumerate(words[:12]):  # after sudo, python -m and the like
        program, rest = word.rpartition("/")[2], words[position + 1 :]
        after = rest[rest.index("install") + 1 :] if "install" in rest else None
        if program in ("echo", "printf"):
            return
        if program in _CONDA and rest[:1] != ["run"]:
            yield from _conda_install(rest, where, document)
        elif after is not None and (_PIP.fullmatch(program) or re.match(r"(?i)\$\{?pip", word)):
            yield from _pip_install(after, where, document)
        elif after is not None and program in _SYSTEM:
            reason = "it is a system package, which is no part of an environment"
            wanted = (each.partition("=")[0] for each in after if re.match(r"[a-z]", each))
            yield from (LeftOut(shorten(each), reason) for each in wanted)
        elif program in _PROJECT_FILES and rest[:1] in (["install"], ["sync"]):
            yield _file(_PROJECT_FILES[program], where, document)
        else:
            continue
        return


def read_commands(
    lines: Iterable[tuple[str, str]], document: Document, before: Iterable[Entry] = ()
) -> Listing:
    """`lines` are places and their commands. A later version of a package replaces an earlier."""

    def steps() -> Iterator[Listing]:
        yield Listing.of(before)
        for where, line in lines:
            if _RELEVANT.search(line):
                for words in _commands(line, where):
                    yield Listing.of(_installs(words, where, document))

    counted, taken = tee(steps())
    left_out = Listing.of(counted).left_out  # which stops at the limit
    installs = [(entry, step) for step in taken for entry in step.entries]
    latest = {_slot(entry): step for entry, step in installs}
    standing = (e for e, step in installs if _slot(e) is None or latest[_slot(e)] is step)
    return Listing(tuple(standing), left_out)


def _slot(entry: Entry) -> str | None:
    """The package whose version it sets, if any. TensorFlow's builds overwrite each other."""
    if entry.is_constraint or not entry.requirement.specifier:
        return None
    name = names.pypi_name(entry)
    name = name if any(name == each.module for each in FRAMEWORKS.values()) else entry.name
    return re.sub(r"^(tensorflow|tf-nightly)(-[gc]pu)?$", "tensorflow", name)
