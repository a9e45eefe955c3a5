"""Rewrites matrices/conda_names.toml: python -m tools.list_conda_names MAPPING [NAME...]

MAPPING is files/v0/conda-forge/compressed_mapping.json of the repository prefix-dev/parselmouth,
which records the Python distributions that each conda-forge package holds. The table keeps the
names that it has, and gains those given. A name that MAPPING leaves open is printed and dropped.
"""

import json
import sys
import textwrap
from collections.abc import Iterable
from pathlib import Path

from packaging.utils import canonicalize_name

from provisioner.system.locations import MATRICES, read_data

_HEADER = """\
# What each conda name is. Written by `python -m tools.list_conda_names`.
source = "The metadata inside conda-forge's packages, as prefix-dev/parselmouth reads it"
"""


def _words(names: Iterable[str]) -> str:
    return '"""\n' + textwrap.fill(" ".join(names), 100, break_on_hyphens=False) + '\n"""'


def render(mapping: dict[str, list[str] | None], wanted: set[str]) -> str:
    spellings: dict[str, str] = {canonicalize_name(name): name for name in sorted(mapping)}
    same, native, renamed = [], [], []
    for name in sorted({canonicalize_name(each) for each in wanted}):
        held = {canonicalize_name(each) for each in mapping.get(spellings.get(name, "")) or ()}
        if name in held:
            same.append(name)
        elif len(held) == 1:
            renamed.append(f'{name} = "{held.pop()}"')
        elif name in spellings and not held:
            native.append(spellings[name])
        else:
            print(f"not settled: {name}", file=sys.stderr)
    sections = [
        _HEADER,
        f"# It holds the PyPI distribution of the same name.\nsame = {_words(same)}\n",
        f"# It holds none: a program or library, in conda's spelling.\nnative = {_words(native)}\n",
        "# It holds one of another name.\n[renamed]",
        *renamed,
    ]
    return "\n".join(sections) + "\n"


def main() -> None:
    table = read_data("conda_names")
    wanted = {*table["same"].split(), *table["native"].split(), *table["renamed"], *sys.argv[2:]}
    mapping = json.loads(Path(sys.argv[1]).read_bytes())
    (MATRICES / "conda_names.toml").write_text(render(mapping, wanted))


if __name__ == "__main__":
    main()
