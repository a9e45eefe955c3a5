"""The pinned programs of matrices/programs.toml."""

import functools

from provisioner.lockfile.lock import CondaPackage, Layer
from provisioner.system.locations import read_data


@functools.cache
def pinned_programs() -> dict[str, CondaPackage]:
    return {
        name: CondaPackage(name=name, **entry, layer=Layer.PYTHON)
        for name, entry in read_data("programs").items()
    }
