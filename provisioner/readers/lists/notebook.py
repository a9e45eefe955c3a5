"""A Jupyter notebook's install commands and imports."""

import bisect
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, islice
from pathlib import Path

from provisioner.frameworks.api_names import PACKAGES
from provisioner.matrix.modules import HOSTED, distribution_of, is_standard, top_of
from provisioner.model.constraint import LeftOut
from provisioner.readers.lists import names
from provisioner.readers.lists.documents import Document, expecting_shape, load_json, table
from provisioner.readers.lists.listing import Part, unreadable
from provisioner.readers.lists.scanner import Need, TooSlowError, scan
from provisioner.readers.lists.shell import read_commands
from provisioner.readers.lists.specs import installed_entry, pip_entry

_MOST_CODE = 2 << 20
_SHELL_CELL = re.compile(r"\s*%%(bash|sh|shell|system|script +(ba)?sh)\b")
_FOREIGN_CELL = re.compile(r"\s*%%(?!time|capture|prun)")
# IPython takes a bare `pip install` for its %pip.
_ESCAPED = re.compile(r"(?m)^[ \t]*+(?:[!%]++|(?=(?:pip3?|conda) +install ))(.+)")
# What IPython adds to Python: timing a statement, and commands, magics and help.
_TIMED = re.compile(r"(?m)^([ \t]*+)%time ++")
_NOT_PYTHON = re.compile(
    r"(?m)^([ \t]*+)(?:(?:[\w, ]++= *+)?(?:![^=\n]|%++[a-z])|(?:pip3?|conda|cd|ls) ++[\w/.~-]"
    r"|[\w.]++\?).*"
)
_COLAB_RELEASE = re.compile(r"tensorflow_version +([12])\b")


@dataclass(frozen=True)
class Notebook:
    cells: dict[int, str]  # those that hold code, by number
    kernel: str  # its Python's version

    def python(self) -> Iterator[str]:
        """Each cell, line for line."""
        for code in self.cells.values():
            is_foreign = _FOREIGN_CELL.match(code)
            plain = _NOT_PYTHON.sub(r"\1pass", _TIMED.sub(r"\1", code))
            yield "\n" * code.count("\n") if is_foreign else plain

    def place(self, line: int) -> tuple[int, int]:
        """The cell, and the line in it, for a line that counts on from cell to cell."""
        before, number = self._starts[bisect.bisect_left(self._starts, (line,)) - 1]
        return number, line - before

    @cached_property
    def _starts(self) -> list[tuple[int, int]]:
        lines = accumulate((code.count("\n") + 1 for code in self.cells.values()), initial=0)
        return list(zip(lines, self.cells, strict=False))


def load_notebook(text: str, name: str) -> Notebook:
    content = load_json(text, name)
    with expecting_shape(name):
        sheets = content.get("worksheets", [content])  # the format before 2015 has these
        every = enumerate((each for sheet in sheets for each in sheet["cells"]), 1)
        cells = {
            number: "".join(cell.get("source", cell.get("input", ""))).replace("\\\n", " ")
            for number, cell in islice(every, _MOST_CODE // 100 + 1)
            if cell["cell_type"] == "code"
        }
        kernel = str(table(content, "metadata", "language_info").get("version", ""))
    if sum(len(code) + 100 for code in cells.values()) > _MOST_CODE:
        raise unreadable(name, f"it has more than {_MOST_CODE >> 20} MB of code.", "split it")
    return Notebook(cells, kernel)


def _commands(notebook: Notebook, name: str) -> Iterator[tuple[str, str]]:
    for number, code in notebook.cells.items():
        for line in code.split("\n") if _SHELL_CELL.match(code) else _ESCAPED.findall(code):
            colab = _COLAB_RELEASE.match(line)
            command = f"pip install tensorflow=={colab[1]}.*" if colab else line
            yield f"{name}, cell {number}", command


def _imports(notebook: Notebook, name: str, installed: set[str], folder: Path) -> Iterator[Part]:
    """Hosted notebooks have many packages without installing them."""
    try:
        uses = scan(notebook.python(), ()).imports
    except TooSlowError as error:
        raise unreadable(name, f"{error}.", "split it") from None
    lines = {top_of(e.name): e.line for e in reversed(uses) if e.need is not Need.OPTIONAL}
    for module, line in sorted(lines.items()):
        is_own = any(os.path.exists(folder / f"{module}{end}") for end in (".py", "/__init__.py"))
        is_had = is_standard(module) or module in HOSTED or names.holder_among(module, installed)
        if not module or is_had or (is_own and module not in PACKAGES):
            continue
        if package := distribution_of(module):
            yield pip_entry(package, f"{name}, cell {notebook.place(line)[0]}")
        else:
            reason = "the notebook imports it, and no cell installs it; add its package with --with"
            yield LeftOut(module, reason, True)


def read_notebook(document: Document) -> Iterator[Part]:
    notebook, name = load_notebook(document.text, document.name), document.name
    installs = read_commands(_commands(notebook, name), document)
    installed = names.with_variants([names.pypi_name(each) for each in installs.entries])
    yield installs
    yield from _imports(notebook, name, installed, document.folder)
    if "python" not in installed and re.match(r"[23]\.\d", notebook.kernel):
        yield installed_entry("python", notebook.kernel, name)
