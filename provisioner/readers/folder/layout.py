"""Which scripts are the project's main code, and which imports are its own modules."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

from provisioner.matrix.framework import FRAMEWORKS, Framework
from provisioner.matrix.modules import ONLY_IN_PYTHON_2, distribution_of, is_standard
from provisioner.model.evidence import Role
from provisioner.readers.folder.scripts import Script
from provisioner.readers.folder.unused import LiveCode
from provisioner.readers.folder.walk import Tree, text_if_readable
from provisioner.readers.lists.scanner import Need, Scan, Use
from provisioner.system.locations import read_data

ROOT = PurePosixPath()
_TEST = re.compile(r"(?i)(^|/)(tests?|testing)/|(^|/)(test_[^/]*|[^/]*_test|conftest)\.py$")
_ASIDE = re.compile(
    r"(?i)(^|/)(docs?|examples?|samples?|demos?|tutorials?|benchmarks?|third.?party|external"
    r"|vendor|legacy|old|deprecated|archived?|contrib)/"
)
_EXAMPLE = re.compile(r"(?i)(examples?|samples?|demos?|tutorials?)/")
_BUILD_SCRIPTS = ("setup.py", "noxfile.py", "versioneer.py", "ez_setup.py", "envforge_setup.py")
_ENTRY = re.compile(r"(?i)(.*_)?(train(ing|er)?|main|run)(_.*)?")
_COMMAND = re.compile(r"\bpython[\d.]{0,4} +(?:\./)?([\w/-]{1,200}\.py)")
_MOST_PROGRAMS = 50
_README_LIMIT = 1_000_000
_MODULE_ENDINGS = (".py", ".pyx", ".so", ".pyd", ".proto", ".ipynb")
_TABLED = {each for one in FRAMEWORKS.values() for each in one.tabled}


@dataclass(frozen=True)
class Part:
    script: Script
    role: Role
    foreign: tuple[Use, ...]  # its imports that are neither Python's nor the project's
    live: Scan  # in the main code, without what nothing calls
    python_2: int | None  # a line that only Python 2 takes
    is_first: bool  # the script that a newcomer runs, or what that imports


def first_place(parts: Iterable[Part], *names: str) -> str | None:
    return next((where for part in parts for where in part.script.places_of(names)), None)


def is_aside(path: PurePosixPath) -> bool:
    return bool(_ASIDE.search(str(path)) or _TEST.search(str(path)))


def is_another_framework(package: str | None, *own: Framework) -> bool:
    is_large = package in read_data("implied")["other_frameworks"]
    return is_large and not any(each.is_used_by(package or "") for each in own)


class _OwnModules:
    def __init__(self, tree: Tree, scripts: Sequence[Script], never: Collection[str]) -> None:
        self._never = never
        packages = {each.parent for each in tree.files if each.name == "__init__.py"} - {ROOT}
        modules = [each for each in tree.files if each.suffix in _MODULE_ENDINGS]
        self._places = {each.with_suffix("") for each in modules if each.suffix != ".ipynb"}
        self._places |= packages
        self._on_some_path = {each.name for each in self._places if each.parent not in packages}
        self._anywhere = {
            *(name.partition(".")[0] for each in modules for name in each.parts),
            *(f"{each.stem}_pb2" for each in modules if each.suffix == ".proto"),
            *tree.passed_over,
            re.sub(r"-(master|main)$", "", tree.root.name).replace("-", "_"),
        }
        self._by_ending: dict[tuple[str, ...], list[Script]] = defaultdict(list)
        for script in scripts:
            parts = (tree.root.name, *script.path.with_suffix("").parts)
            parts = parts[:-1] if parts[-1] == "__init__" else parts
            for start in range(len(parts)):
                self._by_ending[parts[start:]].append(script)
        # A clone may have to be given another name, under which the code imports itself.
        dotted = {tuple(e.split(".")[:2]) for one in scripts for e in one.scan.modules if "." in e}
        tops = {each.path.with_suffix("").parts[0] for each in scripts}
        inward = Counter(top for top, below in dotted if below in tops)
        self._aliases = {
            e
            for e, count in inward.items()
            if count > 1 and not (distribution_of(e) or is_standard(e))
        }
        self._aliases -= {*self._anywhere, *_TABLED, ""}
        self._by_path = {each.path: each for each in scripts}

    def has(self, name: str, importer: Script) -> bool:
        module, *below = name.split(".")
        if module in self._never:
            return False
        is_spelt_out = below and (module, below[0]) in self._by_ending
        if not module or module in self._on_some_path or module in self._aliases or is_spelt_out:
            return True
        if distribution_of(module) is None:
            return module in self._anywhere
        return module != importer.path.stem and importer.path.parent / module in self._places

    def loaded_by(self, name: str, importer: Script) -> Iterator[Script]:
        """The scripts that an import runs: the nearest of each package on its way."""
        parts = name.lstrip(".").split(".")
        parts = parts[1:] if parts[0] in self._aliases else parts
        dots = len(name) - len(name.lstrip("."))
        bases = importer.path.parents[dots - 1 : dots] if dots else importer.path.parents
        for count in range(1, len(parts) + 1):
            stem = "/".join(parts[:count])
            paths = (base / f"{stem}{end}" for base in bases for end in (".py", "/__init__.py"))
            near = next(filter(None, map(self._by_path.get, paths)), None)
            elsewhere = () if dots else self._by_ending.get(tuple(parts[:count]), ())
            yield from [near] if near else elsewhere[:1]


def _first_role(script: Script, foreign_folders: Collection[PurePosixPath]) -> Role:
    path = script.path
    if _ASIDE.search(str(path)) or any(each in foreign_folders for each in path.parents):
        return Role.ASIDE
    return Role.TEST if _TEST.search(str(path)) else Role.OTHER


def _entries(
    core: Sequence[Script], frameworks: Sequence[Framework], is_package: bool
) -> list[Script]:
    scripts = [each for each in core if not each.notebook]
    if not any(each.uses(*frameworks) for each in scripts):
        return list(core)
    packages = [each for each in scripts if is_package and each.path.name == "__init__.py"]
    named = [each for each in scripts if _ENTRY.fullmatch(each.path.stem.strip("_"))]
    shallowest = min((len(each.path.parts) for each in packages or named), default=0)
    return [each for each in (*packages, *named) if len(each.path.parts) == shallowest]


def _first_of(tree: Tree, entries: Sequence[Script]) -> Sequence[Script]:
    """Of several programs, the one that the README runs first, or that has the plainest name.

    Failing those, any may be.
    """
    readmes = (e for e in tree.files if len(e.parts) == 1 and e.stem.lower() == "readme")
    text = "".join(text_if_readable(tree.root / each, _README_LIMIT) for each in readmes)
    for command in _COMMAND.findall(text):
        if run := [each for each in entries if f"/{each.path}".endswith(f"/{command}")]:
            return [min(run, key=lambda each: len(str(each.path)))]
    named = [each for each in entries if _ENTRY.fullmatch(each.path.stem)]
    return sorted(named, key=lambda each: len(str(each.path)))[:1] or entries


def arrange(
    tree: Tree,
    scripts: Sequence[Script],
    live: LiveCode,
    frameworks: Sequence[Framework],
    foreign_folders: Collection[PurePosixPath],
    is_package: bool,
) -> list[Part]:
    """`foreign_folders` hold projects of their own. The main code comes first."""
    own = _OwnModules(tree, scripts, {each for one in frameworks for each in one.tabled})
    scripts = [each for each in scripts if each.path.name not in _BUILD_SCRIPTS]
    roles = {each.path: _first_role(each, foreign_folders) for each in scripts}
    # In a collection of examples, those are the project.
    inmost = min(
        (roles[each.path] for each in scripts if each.uses(*frameworks)), default=Role.OTHER
    )
    roles |= {path: Role.OTHER for path, role in roles.items() if role is inmost}
    core = [each for each in scripts if roles[each.path] is Role.OTHER]

    started: set[PurePosixPath] = set()

    def runs(use: Use, script: Script) -> bool:
        """For a script of the main code."""
        return use.need >= (Need.AS_SCRIPT if script.path in started else Need.WHEN_CALLED)

    def reached_from(entries: Sequence[Script]) -> dict[PurePosixPath, Script]:
        started.update(each.path for each in entries)
        reached, waiting = {each.path: each for each in entries}, list(entries)
        while waiting:
            importer = waiting.pop()
            for use in live.scan(importer).imports:
                if runs(use, importer) and own.has(use.name, importer):
                    new = {each.path: each for each in own.loaded_by(use.name, importer)}
                    waiting += [each for path, each in new.items() if path not in reached]
                    reached |= new
        return reached

    main = reached_from(_entries(core, frameworks, is_package))
    if not any(each.uses(*frameworks) for each in main.values()):
        users = [each for each in core if each.uses(*frameworks)]
        main |= reached_from([each for each in users if not each.notebook] or users)
        # A notebook that drives those scripts is where the project starts.
        for notebook in (each for each in core if each.notebook):
            imports = (use.name for use in notebook.scan.imports if own.has(use.name, notebook))
            if any(e.path in main for name in imports for e in own.loaded_by(name, notebook)):
                main |= reached_from([notebook])

    entries = [each for each in main.values() if each.path in started]
    programs = (reached_from([each]) for each in _first_of(tree, entries)[:_MOST_PROGRAMS])
    first = main if is_package else max(programs, key=len, default=main)
    if not any(each.uses(*frameworks) for each in first.values()):
        first = main

    if not any(_ENTRY.fullmatch(each.path.stem) for each in core):
        # A library is run through its examples.
        roles |= {path: Role.OTHER for path in roles if _EXAMPLE.match(str(path))}

    def part(script: Script) -> Part:
        scan = live.scan(script) if script.path in main else script.scan
        reached = {use.name: use for use in scan.imports}
        foreign, python_2 = [], script.scan.signs.get("python_2")
        for written in (each for each in script.scan.imports if not own.has(each.name, script)):
            use = reached.get(written.name, written)
            # A package's functions are on offer, and nothing shows that anyone calls them.
            if script.path in main and use.name in reached and not is_package and runs(use, script):
                use = replace(use, need=Need.ALWAYS)
            module = use.name.partition(".")[0]
            if is_package and is_another_framework(distribution_of(module), *frameworks):
                use = replace(use, need=min(use.need, Need.LATER))  # one of several backends
            if module in ONLY_IN_PYTHON_2 and written.need is Need.ALWAYS:
                python_2 = python_2 or use.line
            elif not is_standard(module):
                foreign.append(use)
        return Part(
            script, roles[script.path], tuple(foreign), scan, python_2, script.path in first
        )

    roles |= dict.fromkeys(main, Role.MAIN)
    return sorted(map(part, scripts), key=lambda each: each.role)
