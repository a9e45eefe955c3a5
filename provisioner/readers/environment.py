"""An installed environment as constraints."""

from dataclasses import replace

from provisioner.lockfile.lock import Layer
from provisioner.matrix.releases import Matrix
from provisioner.model.constraint import Purpose, Reading
from provisioner.prefix.inventory import Distribution, Inventory
from provisioner.readers.lists import names
from provisioner.readers.lists.constraints import ListReader
from provisioner.readers.lists.listing import Entry, Listing
from provisioner.readers.lists.specs import installed_entry
from provisioner.requirements import applies

_WHERE = "installed"


def is_direct(distribution: Distribution, matrix: Matrix) -> bool:
    """Editable, or from a repository, folder or URL. conda's packages only seem to be."""
    is_build_folder = distribution.installer == "conda" and not distribution.is_editable
    is_framework = distribution.name in (*matrix.distributions, *matrix.framework.built_alike)
    return distribution.direct_url is not None and not is_build_folder and not is_framework


def read_environment(inventory: Inventory, matrix: Matrix, python: str | None) -> Reading:
    """A lock knows what was asked for, and what only came along."""
    reader, lock = ListReader(matrix, inventory.prefix.platform, python), inventory.lock
    found = reader.read(Listing(tuple(_entries(inventory, matrix))))
    along = {each.name for each in lock.packages} - set(lock.user_packages) if lock else set()
    constraints = (
        replace(each, purpose=Purpose.DEPENDENCY)
        if each.purpose is Purpose.OWN and (each.alias or each.name) in along
        else each
        for each in found.constraints
    )
    return replace(found, constraints=tuple(constraints))


def _entries(inventory: Inventory, matrix: Matrix) -> list[Entry]:
    """Whatever drifted from a lock goes back to it, apart from the user's own packages."""
    installed, lock = _installed(inventory, matrix), inventory.lock
    if lock is None:
        return installed
    locked = {
        each.name: each.version
        for each in lock.pypi
        if each.layer is not Layer.USER or not inventory.find(each.name)
    }
    locked["python"] = str(lock.plan.python)
    return [
        *(installed_entry(name, version, "the lock") for name, version in locked.items()),
        *(each for each in installed if each.name not in {*locked, *matrix.distributions}),
    ]


def _installed(inventory: Inventory, matrix: Matrix) -> list[Entry]:
    entries = {}
    for distribution in inventory.distributions:
        name, version = distribution.name, distribution.version
        if distribution is inventory.find(name) and not is_direct(distribution, matrix):
            entries[name] = installed_entry(name, str(version) if version else None, _WHERE)
    for distribution in inventory.distributions:
        for needed in distribution.requires if is_direct(distribution, matrix) else ():
            if not inventory.find(needed.name) and applies(
                needed, inventory.prefix.platform, inventory.python
            ):
                entries[needed.name] = installed_entry(needed.name, None, _WHERE)
    needed_by_others = {name for record in inventory.conda.values() for name in record.depends}
    for record in inventory.conda.values():
        # A Python package is already listed, under the name that PyPI knows it by.
        is_python = any("-info" in path and "site-packages" in path for path in record.files)
        entry = installed_entry(record.name, record.version, _WHERE, record.build)
        is_incidental = record.name in needed_by_others and names.is_in("programs", entry.name)
        if not is_python and not is_incidental and record.name != "python":
            entries.setdefault(names.pypi_name(entry), entry)
    if inventory.python:
        entries["python"] = installed_entry("python", str(inventory.python), _WHERE)
    return [entries[name] for name in sorted(entries)]
