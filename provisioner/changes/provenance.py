"""Which of the packages that leave an environment cannot be had again."""

import contextlib
from collections.abc import Iterator
from dataclasses import replace

from packaging.utils import parse_sdist_filename, parse_wheel_filename
from packaging.version import Version

from provisioner.changes.difference import Difference
from provisioner.errors import EnvforgeError
from provisioner.network.repositories import Repositories
from provisioner.prefix import ownership
from provisioner.prefix.inventory import Distribution, Inventory


def with_irreplaceable(
    inventory: Inventory, difference: Difference, repositories: Repositories
) -> Difference:
    going = [each for each in difference.going if isinstance(each, Distribution)]
    # The source of an editable package lies elsewhere, and stays.
    doubtful = [each for each in going if each.installer != "envforge" and not each.is_editable]
    if not doubtful:
        return difference  # which spares reading the ledger
    prefix, lock, ours = inventory.prefix, inventory.lock, ownership.written_by_envforge(inventory)
    locked = {e.name for e in lock.pypi} | {e.name for e in lock.projects} if lock else set()

    def is_from_the_lock(each: Distribution) -> bool:
        record = each.metadata / "RECORD"
        is_locked = each.name in locked and record.is_file()
        return is_locked and ours.proves(prefix.path, prefix.relative(record))

    def is_from_an_index(each: Distribution) -> bool:
        is_by_name = ownership.is_by_name(each)  # so a namesake is not taken for it
        return is_by_name and each.version in set(_releases(repositories, each.name))

    found = (each for each in doubtful if not (is_from_the_lock(each) or is_from_an_index(each)))
    return replace(difference, irreplaceable=tuple(found))


def _releases(repositories: Repositories, project: str) -> Iterator[Version]:
    with contextlib.suppress(EnvforgeError):  # an index that cannot be asked vouches for nothing
        for file in repositories.project_files(project):
            parse = parse_wheel_filename if file.name.endswith(".whl") else parse_sdist_filename
            with contextlib.suppress(ValueError):
                yield parse(file.name)[1]
