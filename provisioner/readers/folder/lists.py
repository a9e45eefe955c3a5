"""Finds a project's dependency files and merges them, in an order of trust."""

import enum
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

from provisioner.errors import InputError
from provisioner.matrix.releases import Matrix
from provisioner.model.constraint import LeftOut
from provisioner.model.evidence import Effect, Fact, Topic
from provisioner.readers.folder.layout import is_aside
from provisioner.readers.folder.walk import Tree, is_inside, place
from provisioner.readers.lists import names
from provisioner.readers.lists.listing import Entry, Listing
from provisioner.requirements import excluding_each_other

LIST_LIMIT = 50


class Trust(enum.IntEnum):
    """The most trusted first."""

    GIVEN = enum.auto()  # with another -r
    LOCK = enum.auto()
    REQUIREMENTS = enum.auto()
    PACKAGE = enum.auto()
    CONDA = enum.auto()
    DOCKERFILE = enum.auto()
    NOTEBOOK = enum.auto()


_REQUIREMENTS = r"requirements/.*\.txt|.*(requ?ire?ments?|freeze).*\.(txt|in)"
_KINDS = {
    Trust.LOCK: r"(pipfile|poetry|pdm|uv)\.lock|pylock(\..*)?\.toml|conda-lock\.ya?ml",
    Trust.REQUIREMENTS: rf"pipfile|{_REQUIREMENTS}|(reqs?|deps|dependencies|pip[-_].*)\.txt",
    Trust.PACKAGE: r"pyproject\.toml|setup\.(py|cfg)",
    Trust.CONDA: r"(.*[-_.])?(env(ironment)?|conda|requirements)([-_.].*)?\.ya?ml",
    Trust.DOCKERFILE: r"(.*[-_.])?(docker|container)file([-_.](?!md$|dockerignore$).*)?",
}
# A list in one of these belongs to the folder above.
_ANNEX = re.compile(
    r"(?i)requirements?|\.?docker(files?)?|envs?|environments?|conda|\.?binder|\.devcontainer"
    r"|install|setup|[cg]pu"
)
_DEVELOPMENT = {"dev", "develop", "development", "test", "tests", "testing", "doc", "docs", "lint"}
_DEVELOPMENT |= {"ci", "rtd", "optional", "extra", "extras", "examples", "build"}
_OTHER_MACHINES = {"mac", "macos", "osx", "m1", "apple", "arm", "arm64", "aarch64", "jetson"}
_OTHER_MACHINES |= {"win", "windows", "rocm", "tpu", "rpi", "colab", "nightly"}
_PLAIN_IMAGE = re.compile(
    r"(docker|container)(files?)?|[cg]pu|cuda\d*|nvidia|tf\d?|(py)?torch|py\d*|\d*"
)
_PLAIN_LIST = re.compile(r"requirements|txt|in|pipfile|[cg]pu|cuda\d*|nvidia|base|lock|freeze")
_TOOLS = ("virtualenv", "pipenv", "poetry", "pip-tools", "uv")  # an image installs with these
_FOR_TRAINING = {"keras", "tensorflow", "tf", "pytorch", "torch", "train", "training"}
_FOR_A_GPU = {"gpu", "cuda", "nvidia"}


@dataclass(frozen=True)
class ListFile:
    path: PurePosixPath
    trust: Trust

    @property
    def home(self) -> PurePosixPath:
        """The folder of the project that it describes."""
        folder = self.path.parent
        while _ANNEX.fullmatch(folder.name):
            folder = folder.parent
        return folder

    @property
    def words(self) -> set[str]:
        return set(re.split(r"[^a-z0-9]+", str(self.path.relative_to(self.home)).lower()))


@dataclass(frozen=True)
class ReadList:
    trust: Trust
    listing: Listing


def find_lists(tree: Tree) -> list[ListFile]:
    found = []
    for path in tree.files:
        spellings = (path.name.lower(), f"{path.parent.name}/{path.name}".lower())
        for trust, pattern in _KINDS.items():
            is_nested = path.parent.name == "requirements" and trust is Trust.REQUIREMENTS
            if re.fullmatch(pattern, spellings[is_nested]):
                found.append(ListFile(path, trust))
                break
    return found


def _why_set_aside(file: ListFile, files: Collection[ListFile], cpu: bool) -> str | None:
    words = file.words
    if is_aside(file.path.relative_to(file.home)) or words & _OTHER_MACHINES:
        return "is for another machine or purpose"
    if file.trust is Trust.DOCKERFILE and not all(map(_PLAIN_IMAGE.fullmatch, words)):
        plain = (e for e in files if all(map(_PLAIN_IMAGE.fullmatch, e.words)))
        if any(each.trust is file.trust for each in plain):
            return "is for another image than the main one"
    unwanted = _FOR_A_GPU if cpu else {"cpu"}
    has_other = any(
        each.trust is file.trust and not each.words & (unwanted | _DEVELOPMENT | _OTHER_MACHINES)
        for each in files
    )
    if words & unwanted and has_other:
        return f"is the variant for a {'GPU' if cpu else 'CPU'}"
    return None


def _is_supplement(file: ListFile, files: Collection[ListFile]) -> bool:
    """For development; or named for a purpose, beside a plain requirements.txt."""
    is_plain = file.path.name == "requirements.txt" or all(map(_PLAIN_LIST.fullmatch, file.words))
    has_plain = any(each.path.name == "requirements.txt" for each in files)
    if any(each.path.name == "base.txt" for each in files) and not has_plain:
        is_plain, has_plain = is_plain or not file.words.isdisjoint(_FOR_TRAINING), True
    if file.trust is Trust.REQUIREMENTS and has_plain and not is_plain:
        return True
    return file.trust is not Trust.NOTEBOOK and bool(file.words & _DEVELOPMENT)


def read_lists(
    read: Callable[[PurePosixPath], Listing], tree: Tree, files: Sequence[ListFile], *, cpu: bool
) -> tuple[list[ReadList], list[Fact]]:
    """The most trusted first: by kind, the variant for this machine or training, the name."""
    wanted = {"train", "training", *({"cpu"} if cpu else _FOR_A_GPU)}
    files = sorted(
        files, key=lambda f: (f.trust, not f.words & wanted, len(f.path.parts), len(f.path.name))
    )
    lists, facts = [], []

    def note(file: ListFile, conclusion: str, effect: Effect = Effect.NOTED) -> None:
        facts.append(Fact(Topic.LIST, "A list", conclusion, place(file.path), effect))

    for file in files[:LIST_LIMIT]:
        if why := _why_set_aside(file, files[:LIST_LIMIT], cpu):
            note(file, f"{why}, and is set aside")
            continue
        try:
            listing = read(file.path)
        except InputError as error:
            conclusion = f"is not read: {error.message.replace(f'{tree.root}/', '').rstrip('.')}"
            is_minor = file.path.name in ("setup.cfg", "pyproject.toml") and len(files) > 1
            note(file, conclusion, Effect.NOTED if is_minor else Effect.UNMET)
            continue
        is_optional = _is_supplement(file, files[:LIST_LIMIT])
        note(file, "is a supplement, so it is optional" if is_optional else "is read")
        lists.append(ReadList(file.trust, listing.as_optional() if is_optional else listing))
    for file in files[LIST_LIMIT:][:1]:
        note(file, f"is past the limit of {LIST_LIMIT} lists, as are all after it", Effect.UNMET)
    return lists, facts


def _kept_omissions(tree: Tree, one: ReadList) -> Iterator[LeftOut]:
    for each in one.listing.left_out:
        path = re.sub(r"^(-e|--editable)\s*|.*file:(//)?", "", each.location or "")
        is_local = each.location is not None and "://" not in path and "git+" not in path
        if one.trust is Trust.GIVEN:
            yield each
        elif is_local and not is_inside((each.folder or tree.root) / path, tree.root):
            reason = "it lies outside the project; add it with --with"
            yield replace(each, location=None, reason=reason)
        elif one.trust < Trust.DOCKERFILE or (each.location and not is_local):
            yield each


def merge(
    matrix: Matrix, tree: Tree, lists: Sequence[ReadList], *, is_mending: bool
) -> tuple[Listing, list[Fact]]:
    """Each package as the most trusted list that gives it a version has it.

    The framework's and Python's versions are weighed with other evidence, so they are not here.
    With `is_mending`, the last of a list's lines that exclude each other stands.
    """
    chosen: dict[str, list[Entry]] = {}
    optional: list[Entry] = []
    facts, is_first = [], True
    for one in lists:
        groups = defaultdict(list)
        for entry in one.listing.entries:
            if entry.name in (*matrix.distributions, "python") or entry.is_in_image:
                continue
            if entry.name in _TOOLS and one.trust is Trust.DOCKERFILE:
                continue
            if entry.is_optional:
                optional.append(entry)
            elif entry.is_snapshot and not is_first and one.trust > Trust.PACKAGE:
                # A record of some other installation says which versions, and asks for nothing.
                groups[names.pypi_name(entry)].append(replace(entry, is_constraint=True))
            else:
                groups[names.pypi_name(entry)].append(entry)
        is_first = is_first and not groups
        for name, group in groups.items():
            standing = chosen.get(name, [])
            plain = [each for each in group if not each.requirement.marker]
            stated = [each for each in standing if each.requirement.specifier]
            if is_mending and plain and not stated and excluding_each_other(plain):
                stated, standing = plain[-1:], [*standing, plain[-1]]
                group = plain[:-1]
            if stated and excluding_each_other([stated[0], *plain]):
                loser = next((each for each in group if each.requirement.specifier), group[0])
                conclusion = f"loses to {stated[0].requirement}"
                facts.append(
                    Fact(Topic.LIST, str(loser.requirement), conclusion, loser.where, Effect.LOST)
                )
            is_asked_for = any(not each.is_constraint for each in standing)
            if stated and not is_asked_for and not all(each.is_constraint for each in group):
                standing = [replace(each, is_constraint=False) for each in standing]
            chosen[name] = standing if stated else [*standing, *group]
    omissions = dict.fromkeys(each for one in lists for each in _kept_omissions(tree, one))
    entries = [each for group in chosen.values() for each in group]
    return Listing.of([*entries, *optional, *omissions]), facts
