"""Linux's C library, whose version limits the binaries that a system can load."""

import ctypes
import os
import re

from provisioner.errors import InputError
from provisioner.system.locations import read_data
from provisioner.system.machine import host_platform
from provisioner.system.platforms import Platform

OLDEST = 17  # CentOS 7's
USUAL = 28  # RHEL 8's, which stands for a system that cannot be asked
_M_ARENA_MAX = -8


def host_minor() -> int | None:
    try:
        return int((os.confstr("CS_GNU_LIBC_VERSION") or "").split(".")[1])
    except (AttributeError, IndexError, OSError, ValueError):  # it has no glibc
        return None


def image_minor(base_image: str | None) -> int:
    default = read_data("images")
    return default["glibc_minor"] if base_image in (None, default["base_image"]) else USUAL


def target_minor(platform: Platform) -> int:
    """What packages for it may need."""
    if text := os.environ.get("CONDA_OVERRIDE_GLIBC"):
        if not (found := re.fullmatch(r"2\.([0-9]{2})(\.[0-9]+)?", text.strip())):
            message = "CONDA_OVERRIDE_GLIBC is no version of glibc."
            raise InputError("bad-configuration", message, ["set it to one such as 2.28"])
        return int(found[1])
    return platform.glibc_minor or (platform == host_platform() and host_minor()) or USUAL


def share_one_heap() -> None:
    """Call it before starting threads. It nearly halves the memory of a build's main process."""
    if host_minor():
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)  # or each thread holds on to its freed buffers


def release_free_memory() -> None:
    """By itself, glibc gives back only what lies at the heap's end."""
    if host_minor():
        ctypes.CDLL(None).malloc_trim(0)
