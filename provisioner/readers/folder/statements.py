"""What a project states outside its lists: in its README, its CI and its tools' files."""

import functools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import PurePosixPath
from typing import NamedTuple

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from provisioner.matrix.framework import DEFAULT, FRAMEWORKS, Framework
from provisioner.model.evidence import Fact
from provisioner.readers.folder.walk import Tree, UnreadableError, place, read_text, unread
from provisioner.readers.lists import names
from provisioner.readers.lists.listing import Entry
from provisioner.readers.lists.specs import installed_entry

_SIZE_LIMIT = 1_000_000
_MOST_FILES = 50
_MOST_PER_FILE = 200
_NUMBER = r"[0-9]{1,2}\.(?:[0-9]{1,2}|[x*])(?:\.(?:[0-9]{1,2}|[x*]))?(?!\d|\.\d)"
_BY_MODULE = {each.module: each for each in FRAMEWORKS.values()}
_AFTER_A_NAME = (
    r"(?:[-_][gc]pu|3(?= ))?(?:[-_ ]?versions?)?"
    r"(?:\]\([^()\s]{0,200}\))?[\s*_`'\":|(\[,-]{0,8}(?:version |is |of )?"
    rf"(>=|<=|==|~=|=>|[=<>\u2265\u2264]|\^)?[ '\"]{{0,2}}[vr]?({_NUMBER})"
    rf"((?:['\"]?(?: ?[,/] ?| or | and | ?[-~] ?| to )['\"]?<?=? ?{_NUMBER}){{0,12}})"
    r"[*_`)]{0,3}(\+(?!cu\d|cpu)| ?\(?(?:or|and) (?:any )?(?:later|newer|above|higher|greater|up))?"
)
# A sentence about some other version than the one to use.
_DIGRESSION = re.compile(
    r"(?i)\b(prior to|before|since|starting|introduced|until|not|no longer|branch|older"
    r"|deprecated|dropped|removed|todo|instead|upgrad\w+|migrat\w+)\b|n't\b|\[ \]|/tree/"
)
_AT_LEAST = re.compile(r"(?i)at least|minimum")
_README = re.compile(r"(?i)(readme|install(ation)?)(\.(md|rst|txt|markdown))?")
_CI = re.compile(
    r"\.github/workflows/[^/]+\.ya?ml|\.circleci/config\.yml|tox\.ini"
    r"|\.?(travis|gitlab-ci|azure-pipelines|appveyor)\.ya?ml"
)
_CI_KEY = re.compile(r"(?i)[\s-]*+([a-z]++)(?:[-_]versions?)?:\s*$")
_CI_ITEM = re.compile(rf"\s*-\s*['\"]?({_NUMBER})")
# Code that checks the version for itself.
_QUOTED = r"[\w.(]{0,40}['\"]([0-9]{1,2}(?:\.[0-9]{1,2})?)"
_OWN_WORDS = {
    word: package
    for one in FRAMEWORKS.values()
    for word, package in one.words.items()
    if package == one.module
}
_OWN = f"({'|'.join(_OWN_WORDS)})"
_INSTALLED = rf"[\w.(]{{0,40}}?\b{_OWN}\.(?:__version__|VERSION|version\.VERSION)\)?"
_DEMANDS = tuple(
    (operator, re.compile(pattern))
    for operator, pattern in (
        (">=", rf"(?i)(?:min|required)\w{{0,8}}_{_OWN}_version\w{{0,8}} ?= ?{_QUOTED}"),
        (">=", rf"assert {_INSTALLED} ?>=? ?{_QUOTED}"),
        (">=", rf"if {_INSTALLED} ?< ?{_QUOTED}[^\n]{{0,20}}:\s{{1,40}}raise\b"),
        ("<", rf"assert {_INSTALLED} ?< ?{_QUOTED}"),
        ("==", rf"assert {_INSTALLED}(?: ?== ?|\.startswith){_QUOTED}"),
    )
)
# Packages that a README tells its reader to install.
_NAME = r"[A-Za-z][\w.-]{0,60}"
_COMMAND = re.compile(r"\bpip3? install ([^`#&|;<]*+)")
_PIN = re.compile(rf"(?<![\w./-])({_NAME}) ?== ?(\d{{1,4}}(?:\.\d{{1,4}}){{1,3}})(?!\.?[\w*])")
_IN_PROSE = re.compile(
    rf"(?<![\w./-])({_NAME})(?:\]\([^()\s]{{0,200}}\))?[ *_`:|(=-]{{1,6}}(?:version |v)?"
    r"(\d{1,4}(?:\.\d{1,4}){1,3})(?!\.?[\w*]|[*_`)]{0,3} ?\(?(?:\+|or |and (?:up|[a-z]+er|above)))"
)
_ARGUMENT = re.compile(rf"(?<!\S)['\"]?({_NAME})(?=$|[\s'\"\[=>~])")
_PYTHON_FILES = (".python-version", "runtime.txt", ".tool-versions")
_FLOORS, _CEILINGS = (">=", "=>", ">", "\u2265", "^"), ("<=", "<", "\u2264")


class Demand(NamedTuple):
    """A script's own check of a framework's version."""

    package: str
    operator: str
    version: str
    line: int


@dataclass(frozen=True)
class Statement:
    package: str  # a framework, a companion of one, or python
    versions: str  # as written
    allowed: tuple[SpecifierSet, ...]  # any one of them
    where: str
    exact: tuple[str, ...] = ()  # the versions that it names, if it is no range
    series: str | None = None  # the major version, if it names no more than that

    @property
    def subject(self) -> str:
        return f"{_BY_MODULE.get(self.package) or self.package.title()} {self.versions}"


def _minor(number: str) -> str:
    return ".".join(part for part in number.split(".")[:2] if part.isdecimal())


def statement_of(package: str, operator: str, numbers: list[str], where: str) -> Statement:
    first, last = _minor(numbers[0]), _minor(numbers[-1])
    if operator in _FLOORS:
        return Statement(package, f">={first}", (SpecifierSet(f">={first}"),), where)
    if operator in _CEILINGS:
        limit = f"<{first}" if operator == "<" else f"<={first}.99"
        return Statement(package, f"{operator}{first}", (SpecifierSet(limit),), where)
    if operator == "to":
        between = SpecifierSet(f">={first},<={last}.99")
        return Statement(package, f"{first} to {last}", (between,), where)
    # "TensorFlow 2.0" has long meant any 2.x.
    eras = _BY_MODULE[package].eras if package in _BY_MODULE and not operator else ()
    loose = {str(each.first): str(each.first.major) for each in eras if not each.first.minor}
    series = [loose.get(each) or _minor(each) for each in numbers]
    exact = [each for each, minor in zip(numbers, series, strict=True) if "." in minor]
    return Statement(
        package,
        ", ".join(numbers),
        tuple(SpecifierSet(f"=={each}.*") for each in series),
        where,
        tuple(re.sub(r"\.[xX*]$", "", each) for each in exact),
        None if exact else series[0],
    )


@functools.cache
def _mention(framework: Framework) -> re.Pattern[str]:
    return re.compile(rf"(?i)(?<![\w/.])({'|'.join(framework.words)}|python){_AFTER_A_NAME}")


def _mentions(line: str, where: str, framework: Framework) -> Iterator[Statement]:
    for name, operator, first, more, onwards in _mention(framework).findall(line):
        if onwards or (not operator and _AT_LEAST.search(line)):
            operator = ">="
        elif re.search(r"[-~<]|to", more):
            operator = "to"
        package = framework.words.get(name.casefold(), "python")
        yield statement_of(package, operator, [first, *re.findall(_NUMBER, more)], where)


def demands_in(source: str) -> Iterator[Demand]:
    for operator, pattern in _DEMANDS if "__version__" in source or "VERSION" in source else ():
        if found := pattern.search(source):
            before, package = source[: found.start()], _OWN_WORDS.get(found[1].casefold())
            if package and "#" not in before.rpartition("\n")[2]:
                yield Demand(package, operator, found[2], before.count("\n") + 1)


def statements_in(
    path: PurePosixPath, text: str, framework: Framework = DEFAULT
) -> Iterator[Statement]:
    key = None  # of the YAML list that this line may be an item of
    for number, line in enumerate(text.split("\n"), 1):
        line = line[:2000]
        if path.name == ".python-version":
            line = f"python {line}"
        item = _CI_ITEM.match(line) if key else None
        if item:
            line = f"{key} =={item[1]}"
        elif path.suffix in (".yml", ".yaml"):
            key = found[1] if (found := _CI_KEY.match(line)) else None
        if _mention(framework).search(line):
            for sentence in re.split(r"(?<=[.;!]) (?=[A-Z])", line):
                if not _DIGRESSION.search(sentence):
                    yield from _mentions(sentence, place(path, number), framework)


def _well_known(word: str, framework: Framework) -> str | None:
    """The package that people mean by it. The framework's `words` have statements of their own."""
    name = names.mistaken().get(canonicalize_name(word), canonicalize_name(word))
    return name if names.is_well_known(name) and name not in framework.words else None


def _packages_in(path: PurePosixPath, text: str, framework: Framework) -> Iterator[Entry]:
    """Prose may follow a command, so only an import of the same name makes one a requirement."""
    room = _MOST_PER_FILE
    for number, line in enumerate(text.split("\n"), 1):
        line = line[:2000]
        pins = _PIN.findall(line) if "==" in line else []
        if not (_DIGRESSION.search(line) or _AT_LEAST.search(line)):
            mentions = (
                (_well_known(word, framework), version) for word, version in _IN_PROSE.findall(line)
            )
            pins += [each for each in mentions if each[0]]
        bare = [(word, None) for each in _COMMAND.findall(line) for word in _ARGUMENT.findall(each)]
        for package, version in [*pins, *bare][:room]:
            room -= 1
            yield installed_entry(package.rstrip("._-"), version, place(path, number))


def read_statements(
    tree: Tree, homes: list[PurePosixPath], framework: Framework
) -> tuple[list[list[Statement]], dict[str, Entry], list[Fact]]:
    """A group for each kind of file, the most trusted first; and the README's packages by name."""
    own = [each for each in tree.files if each.parent in homes]
    for_tools = [each for each in own if each.name in _PYTHON_FILES]
    for_ci = [each for each in tree.files if _CI.fullmatch(str(each))]
    readmes = [each for each in own if _README.fullmatch(each.name)]
    groups, packages, facts = [], list[Entry](), []
    for paths in (for_tools, for_ci, readmes):
        group: list[Statement] = []
        for path in paths[:_MOST_FILES]:
            try:
                text = read_text(tree.root / path, _SIZE_LIMIT).replace("\N{NO-BREAK SPACE}", " ")
            except UnreadableError as problem:
                facts.append(unread(path, problem))
                continue
            group += islice(statements_in(path, text, framework), _MOST_PER_FILE)
            packages += _packages_in(path, text, framework) if paths is readmes else ()
        groups.append(group)
    packages.sort(key=lambda each: not each.pin)  # the first mention with a version counts
    return groups, {each.name: each for each in reversed(packages)}, facts
