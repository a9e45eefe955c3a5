"""Where in a folder the project is, whether it is one, and whether it is a package."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from provisioner.errors import InputError
from provisioner.matrix.framework import Framework
from provisioner.readers.folder.contents import Folder
from provisioner.readers.folder.layout import ROOT, is_aside
from provisioner.readers.folder.lists import ListFile, Trust
from provisioner.readers.folder.walk import Tree, place, text_if_readable
from provisioner.system.quoting import quote

_MOST_SHOWN = 10
_SIZE_LIMIT = 1_000_000


@dataclass(frozen=True)
class Extent:
    homes: list[PurePosixPath]  # the folders whose lists and README speak for it, outermost first
    foreign: set[PurePosixPath]  # folders in it that hold other projects


def _several_projects(given: Path, folders: Sequence[PurePosixPath]) -> InputError:
    hints = [f"-r {quote(place(str(given / each)))}" for each in folders[:_MOST_SHOWN]]
    more = [f"and {len(folders) - _MOST_SHOWN} more"] if len(folders) > _MOST_SHOWN else []
    message = f"{given} holds {len(folders)} separate projects. Which one?"
    return InputError("several-projects", message, [*hints, *more])


def find_extent(whole: Folder, framework: Framework) -> Extent:
    scripts, lists = whole.scripts, whole.lists
    users = [each.path for each in scripts if each.uses(framework) and each.path.name != "setup.py"]
    users = [each for each in users if not is_aside(each)] or users
    holding = Counter(folder for path in users for folder in path.parents)
    shared = {ROOT, *(each for each, count in holding.items() if count == len(users))}
    homes = sorted(shared, key=lambda each: len(each.parts))
    inner = {each.home for each in lists} - shared
    if any(each.home in shared and each.trust <= Trust.CONDA for each in lists):
        return Extent(homes, inner)
    if users:
        owners = [next((e for e in reversed(path.parents) if e in inner), None) for path in users]
        is_mostly_owned = owners.count(None) * 2 < len(owners)
        projects = sorted({each for each in owners if each and is_mostly_owned})
    else:
        projects = sorted(each for each in inner if inner.isdisjoint(each.parents))
    if len(projects) > 1:
        raise _several_projects(whole.given, projects)
    homes += projects or _stray_list(inner, lists)
    return Extent(homes, inner - set(homes) if users else set())


def _stray_list(inner: set[PurePosixPath], lists: Sequence[ListFile]) -> list[PurePosixPath]:
    """The project's only list counts wherever it lies, unless it is a package's."""
    found = [each for each in lists if each.home in inner and not is_aside(each.path)]
    is_plain = all(each.trust in (Trust.REQUIREMENTS, Trust.CONDA) for each in found)
    homes = {each.home for each in found}
    return list(homes) if is_plain and len(homes) == 1 else []


def package_file(tree: Tree, home: PurePosixPath) -> PurePosixPath | None:
    """The file that makes it a package. Many only compile an extension, or set up a linter."""
    paths = (home / name for name in ("setup.py", "setup.cfg", "pyproject.toml"))
    script, settings, table = (
        text_if_readable(tree.root / e, _SIZE_LIMIT) if e in tree.files else "" for e in paths
    )
    named = re.search(r"""(?m)^name *= *["']?([\w.-]+)""", f"{table}\n{settings}")
    has_code = re.search(r"packages|py_modules|pbr|\*\*\w", script)
    if re.search(r"package(-mode)? *= *false", table):
        return None
    if re.search(r"\bsetup\s*\(", script) and (named or (has_code and "name" in script)):
        return home / "setup.py"
    if not named or "[build-system]" not in table:
        return None
    module = re.sub(r"[-.]", "_", named[1]).lower()
    tops = {each.relative_to(home).parts[0] for each in tree.files if each.is_relative_to(home)}
    is_laid_out = {module, f"{module}.py", "src"} & {each.lower() for each in tops}
    return home / "pyproject.toml" if is_laid_out or "packages" in table + settings else None
