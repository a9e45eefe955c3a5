"""The breaks in TensorFlow's history, from matrices/tensorflow.toml."""

import datetime

from packaging.version import Version

from provisioner.matrix.framework import FRAMEWORKS
from provisioner.matrix.releases import Release
from provisioner.system.locations import read_data

_DATA = read_data("tensorflow")
TENSORFLOW_2, KERAS_3_FROM = (each.first for each in FRAMEWORKS["tensorflow"].eras)
LAST_WITH_KERAS_2 = Version(_DATA["last_with_keras_2"])
KERAS_2 = f">={TENSORFLOW_2},<{KERAS_3_FROM}"  # the releases of 2.x that have it
AVX_FROM = Version(_DATA["avx_from"])
MISSES_PREFIX_FROM = Version(_DATA["misses_prefix_from"])
FINDS_CUDA_WHEELS_FROM = Version(_DATA["finds_cuda_wheels_from"])
KERAS_APART_FROM = Version(_DATA["keras_apart_from"])
NEW_OPTIMIZERS_FROM = Version(_DATA["new_optimizers_from"])
PLACEHOLDER_FROM = Version(_DATA["placeholder_from"])


def was_in_use(release: Release, day: datetime.date, *, by_standalone_keras: bool) -> bool:
    era = release.era
    return (
        not era or day >= era.in_use or (era.only_for_standalone_keras and not by_standalone_keras)
    )


def supported_by(release: Release) -> datetime.date:
    """A day by which other packages worked with it, if that is before it came out."""
    # A vendor's build of 1.x needs a Python and a NumPy of its own day.
    is_early = release.era is None and not release.last_patch.version.local
    return _DATA["ready_for_all_of_1"] if is_early else datetime.date.max
