"""A project's scripts and notebooks, scanned."""

import ast
import re
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import PurePosixPath

from provisioner.errors import InputError
from provisioner.frameworks.api_names import PACKAGES
from provisioner.matrix.framework import FRAMEWORKS, Framework
from provisioner.model.evidence import Effect, Fact, Topic
from provisioner.readers.folder.statements import Demand, demands_in
from provisioner.readers.folder.walk import Tree, UnreadableError, place, read_text, unread
from provisioner.readers.lists.notebook import Notebook, load_notebook
from provisioner.readers.lists.scanner import Need, Scan, TooSlowError, scan

FILE_LIMIT = 20_000
SIZE_LIMITS = {".py": 2_000_000, ".ipynb": 16_000_000}
TOTAL_LIMIT = 500_000_000
_COPYRIGHT = re.compile(r"(?i)(?:copyright|created on|@?date\b)[^\n]{0,60}\b(20[1-9]\d)\b")
_OPENING = 2000
# Their names are kept, for matrices/implied.toml.
_WATCHED = {*PACKAGES, "PIL", "cv2", "librosa", "matplotlib", "numpy", "pandas", "scipy"}
_WATCHED |= {"skimage", "sklearn", "tqdm"}
_WATCHED |= {"torchtext", *(e for one in FRAMEWORKS.values() for e in (*one.modules, *one.tabled))}


@dataclass(frozen=True, kw_only=True)
class Script:
    path: PurePosixPath
    scan: Scan
    year: int | None = None  # that its heading gives
    notebook: Notebook | None = None
    demands: tuple[Demand, ...] = ()
    has_commands: bool = False  # a notebook that installs something

    @cached_property
    def _frameworks(self) -> set[Framework]:
        tops = {each.partition(".")[0] for each in self.scan.modules}
        return {each for each in FRAMEWORKS.values() if any(map(each.is_used_by, tops))}

    def uses(self, *frameworks: Framework) -> bool:
        return not self._frameworks.isdisjoint(frameworks)

    def places_of(self, names: Sequence[str]) -> Iterator[str]:
        """Where it has those signs, and then where it needs those names."""
        yield from (self.where(self.scan.signs[each]) for each in names if each in self.scan.signs)
        for use in self.scan.names:
            if use.name in names and use.need is not Need.OPTIONAL:
                yield self.where(use.line)

    def where(self, line: int) -> str:
        if not self.notebook:
            return place(self.path, line)
        return "{}, cell {}, line {}".format(place(self.path), *self.notebook.place(line))


def _notebook(path: PurePosixPath, text: str) -> Script:
    try:
        notebook = load_notebook(text, path.name)
    except InputError as error:
        raise UnreadableError(error.message.removeprefix(f"{path.name}: ").rstrip(".")) from None
    cells = list(notebook.python())
    return Script(
        path=path,
        scan=scan(cells, _WATCHED),
        notebook=notebook,
        demands=tuple(demands_in("\n".join(cells))),
        has_commands=" install " in text or "%tensorflow_version" in text,
    )


def read_script(path: PurePosixPath, text: str) -> Script:
    if path.suffix == ".ipynb":
        return _notebook(path, text)
    year = max(map(int, _COPYRIGHT.findall(text[:_OPENING])), default=None)
    demands = tuple(demands_in(text))
    found = scan([text], _WATCHED)
    if line := _mixed_indentation(text):
        found = replace(found, signs={"python_2": line, **found.signs})
    return Script(path=path, scan=found, year=year, demands=demands)


def _mixed_indentation(text: str) -> int | None:
    """The line at which Python 3 refuses a file whose tabs Python 2 took for eight spaces."""
    if "\n\t" in text and "\n  " in text:
        try:
            with warnings.catch_warnings(action="ignore"):
                ast.parse(text)
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            return error.lineno if isinstance(error, TabError) else None
    return None


def read_scripts(tree: Tree) -> tuple[list[Script], list[Fact]]:
    scripts: list[Script] = []
    facts, total = [], 0
    for path in (each for each in tree.files if each.suffix in SIZE_LIMITS):
        if len(scripts) >= FILE_LIMIT or total > TOTAL_LIMIT:
            limits = f"{FILE_LIMIT:,} files or {TOTAL_LIMIT // 10**6} MB"
            conclusion = f"has more than {limits} of code, and the deepest is not read"
            facts.append(Fact(Topic.FILE, "The folder", conclusion, effect=Effect.UNMET))
            break
        try:
            text = read_text(tree.root / path, SIZE_LIMITS[path.suffix])
            total += len(text)
            scripts.append(read_script(path, text))
        except (UnreadableError, TooSlowError) as problem:
            facts.append(unread(path, problem))
    return scripts, facts
