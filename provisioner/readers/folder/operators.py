"""The C++ and CUDA sources of a project's own operators."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from provisioner.matrix.framework import Framework
from provisioner.model.evidence import Operators, Role
from provisioner.readers.folder.contents import Folder
from provisioner.readers.folder.layout import Part, first_place, is_aside
from provisioner.readers.folder.scripts import Script
from provisioner.readers.folder.walk import Tree, place, text_if_readable
from provisioner.readers.lists.scanner import Need

_NATIVE = (".cu", ".cc", ".cpp")
_MOST_READ, _SIZE_LIMIT = 200, 1_000_000
_INCLUDE = re.compile(r"""(?m)^[ \t]*+#[ \t]*+include[ \t]*+["<]([\w./-]{1,80})""")


@dataclass(frozen=True)
class NativeCode:
    """One whose source is not there is someone else's library, and is not counted."""

    _tree: Tree
    _sources: Sequence[PurePosixPath]  # the most telling first
    operators: Operators | None

    def including(self, headers: Sequence[str]) -> str | None:
        for path in self._sources[:_MOST_READ] if headers else ():
            text = text_if_readable(self._tree.root / path, _SIZE_LIMIT)
            if not set(headers).isdisjoint(_INCLUDE.findall(text)):
                return place(path)
        return None


def native_code(folder: Folder, parts: Sequence[Part], framework: Framework) -> NativeCode:
    def loads(script: Script) -> bool:
        needed = (use.name for use in script.scan.names if use.need is not Need.OPTIONAL)
        return any(each.endswith(framework.loaders) for each in needed)

    own = [each for each in parts if each.role <= Role.OTHER and loads(each.script)]
    builds = (e for e in folder.scripts if e.path.name == "setup.py" and not is_aside(e.path))
    near = {each.path.parent for each in (*(e.script for e in own), *filter(loads, builds))}
    sources = [each for each in folder.tree.files if each.suffix in _NATIVE] if near else []
    sources.sort(key=lambda each: (near.isdisjoint(each.parents), ".cu" not in each.suffixes))
    found = [Operators(place(each), ".cu" in each.suffixes) for each in sources[:1]]
    for sign, is_cuda in (("inline_cuda_operator", True), ("inline_operator", False)):
        if where := first_place(own, sign):
            found.append(Operators(where, is_cuda))
    return NativeCode(folder.tree, sources, next(iter(found), None))
