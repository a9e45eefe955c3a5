"""Whose project it is, when no framework is typed. A tie goes to the first of them."""

from collections.abc import Callable, Iterator, Sequence

from provisioner.matrix.framework import DEFAULT, FRAMEWORKS, Framework
from provisioner.model.evidence import Role
from provisioner.readers.folder.contents import Folder
from provisioner.readers.folder.extent import package_file
from provisioner.readers.folder.layout import ROOT, arrange, is_aside
from provisioner.readers.folder.lists import read_lists
from provisioner.readers.folder.scripts import Script
from provisioner.readers.lists.constraints import framework_of_lists
from provisioner.readers.lists.listing import Listing
from provisioner.readers.lists.scanner import Need

_CLEAR_LEAD = 2  # times as many names as the default framework has


def choose_framework(folder: Folder, given: Listing | None) -> Framework:
    """By the main code, then the lists, then examples and tests."""

    def answers() -> Iterator[Framework | None]:
        yield _of_the_code(folder, [each for each in folder.scripts if not is_aside(each.path)])
        yield framework_of_lists([given] if given else [])
        lists, _ = read_lists(folder.listing, folder.tree, folder.lists, cpu=False)
        yield framework_of_lists([each.listing for each in lists])
        yield _of_the_code(folder, folder.scripts)

    return next(filter(None, answers()), DEFAULT)


def _of_the_code(folder: Folder, scripts: Sequence[Script]) -> Framework | None:
    used = [each for each in FRAMEWORKS.values() if any(one.uses(each) for one in scripts)]
    if len(used) < 2:
        return next(iter(used), None)
    is_package = package_file(folder.tree, ROOT) is not None
    parts = arrange(folder.tree, folder.scripts, folder.live, used, (), is_package)
    weigh = _weigher([each.script for each in parts if each.role is Role.MAIN])
    leader = max(used, key=weigh)
    return leader if weigh(leader) > _CLEAR_LEAD * weigh(used[0]) else used[0]


def _weigher(main: Sequence[Script]) -> Callable[[Framework], int]:
    """Each file's different names count, but not those for logs, files and seeds."""

    def weight(framework: Framework) -> int:
        return sum(
            framework.is_used_by(use.name.partition(".")[0])
            and use.name != framework.module
            and set(framework.incidental).isdisjoint(use.name.split("."))
            for script in main
            for use in {e.name: e for e in (*script.scan.imports, *script.scan.names)}.values()
            if use.need is not Need.OPTIONAL
        )

    return weight
