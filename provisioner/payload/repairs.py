"""Changes single bytes of a wheel's library.

A repair is a table: its `name`, the `distribution` and its `file`, the `target`, and the number of
`modules` that have it. A target such as sm_90a opens PTX that names one GPU to the later ones, by
blanking the suffix. GNU_STACK withdraws the request for an executable stack, which glibc refuses
from 2.41.
"""

import base64
import glob
import hashlib
import os
import re
import shutil
import struct

from . import compat, fatbin

MYPY = False
if MYPY:
    from typing import Any, Dict, Iterator, List, Optional, Tuple

DRAFT = ".repairing"
_HEAD = 1024  # PTX begins with a comment, its version and its target
_STACK = "GNU_STACK"
_PT_GNU_STACK, _PF_X = 0x6474E551, 1  # from elf.h


class RepairError(Exception):
    """The file is not what the repair was made for. It has been left as it is."""


def _extended(block, position, length):
    # type: (bytearray, int, int) -> Tuple[int, int]
    is_open = length == 15
    while is_open:
        length, is_open = length + block[position], block[position] == 255
        position += 1
    return position, length


def unpack_lz4(block, limit=None):
    # type: (bytes, Optional[int]) -> bytes
    """At least `limit` bytes, if the block holds them. No environment is sure to have lz4."""
    try:
        return _unpacked(bytearray(block), limit)
    except (IndexError, ZeroDivisionError):
        raise RepairError("one of its modules is damaged")


def _unpacked(block, limit):
    # type: (bytearray, Optional[int]) -> bytes
    text, position = bytearray(), 0
    while limit is None or len(text) < limit:
        token = block[position]
        position, length = _extended(block, position + 1, token >> 4)
        text += block[position : position + length]
        position += length
        if position >= len(block):
            break
        distance = block[position] | block[position + 1] << 8
        position, length = _extended(block, position + 2, token & 15)
        length, start = length + 4, len(text) - distance
        if length <= distance:
            text += text[start : start + length]
        else:
            text += (text[start:] * (length // distance + 1))[:length]
    return bytes(text)


def _modules_for(library, directive):
    # type: (Any, bytes) -> Iterator[fatbin.Image]
    for binary in fatbin.fat_binaries(library):
        for image in binary.images:
            is_packed_ptx = image.kind == fatbin.PTX and image.flags & fatbin.LZ4
            if is_packed_ptx and directive in unpack_lz4(library[image.start : image.end], _HEAD):
                yield image


def _directive(repair):
    # type: (Dict[str, Any]) -> bytes
    return ".target {}".format(repair["target"]).encode()


def _suffix_at(library, image, directive):
    # type: (Any, fatbin.Image, bytes) -> int
    """The one byte to blank. Later text may be a copy of it, so the result is unpacked too."""
    block = library[image.start : image.end]
    wanted = unpack_lz4(block).replace(directive, directive[:-1] + b" ", 1)
    for found in re.finditer(re.escape(directive[-2:]), block[: 2 * _HEAD]):
        with compat.suppress(RepairError):  # that byte was no literal
            if unpack_lz4(block[: found.end() - 1] + b" " + block[found.end() :]) == wanted:
                return int(image.start + found.end() - 1)
    raise RepairError("its module at byte {} cannot be changed alone".format(image.start))


def _stack_changes(library):
    # type: (Any) -> Iterator[Tuple[int, bytes]]
    if library[:6] != b"\x7fELF\x02\x01":
        raise RepairError("it is no 64-bit, little-endian ELF file")
    try:
        table, size, count = struct.unpack_from("<32xQ14x2H", library)
        for start in (table + number * size for number in range(count)):
            kind, flags = struct.unpack_from("<IB", library, start)
            if kind == _PT_GNU_STACK and flags & _PF_X:
                yield start + 4, struct.pack("B", flags & ~_PF_X)
    except (struct.error, OverflowError):
        raise RepairError("its program headers are damaged")


def _faults(library, repair):
    # type: (Any, Dict[str, Any]) -> Iterator[Any]
    if repair["target"] == _STACK:
        return _stack_changes(library)
    return _modules_for(library, _directive(repair))


def _changes(library, repair):
    # type: (Any, Dict[str, Any]) -> List[Tuple[int, bytes]]
    """Each position, and the byte to put there."""
    faults = _faults(library, repair)
    if repair["target"] == _STACK:
        return list(faults)
    return [(_suffix_at(library, each, _directive(repair)), b" ") for each in faults]


def _digest(path):
    # type: (str) -> str
    with fatbin.mapped(path) as content:
        return base64.urlsafe_b64encode(hashlib.sha256(content).digest()).decode().rstrip("=")


def files_of(repair, site):
    # type: (Dict[str, Any], str) -> List[str]
    """The library, and the record of its wheel."""
    metadata = repair["distribution"].replace("-", "_") + "-[0-9]*.dist-info"
    records = glob.glob(os.path.join(compat.escape_glob(site), metadata, "RECORD"))
    return [os.path.join(site, repair["file"])] + records


def is_in_effect(repair, site):
    # type: (Dict[str, Any], str) -> bool
    """False where the vendor's file is back, as after `pip install --force-reinstall`."""
    try:
        with fatbin.mapped(os.path.join(site, repair["file"])) as library:
            return next(_faults(library, repair), None) is None
    except (EnvironmentError, ValueError, RepairError):  # gone, empty or damaged
        return False


def apply(repair, site):
    # type: (Dict[str, Any], str) -> None
    """Replaces the file with a copy, since it may be a hard link into a package cache."""
    if is_in_effect(repair, site):
        return
    files = files_of(repair, site)
    path, records = files[0], files[1:]
    if len(records) != 1 or not (os.path.isfile(path) and os.path.getsize(path)):
        raise RepairError("{} is not installed".format(repair["distribution"]))
    with open(records[0], "rb") as file:
        record = file.read()
    row = "{},sha256={{}},".format(repair["file"]).format
    before = row(_digest(path)).encode()
    if before not in record:
        raise RepairError("it is not the file that its wheel recorded")
    with fatbin.mapped(path) as library:
        changes = _changes(library, repair)
    if len(changes) != repair["modules"]:
        raise RepairError("it has {} such modules, not {}".format(len(changes), repair["modules"]))
    try:
        shutil.copyfile(path, path + DRAFT)  # a shared library is read-only
        with open(path + DRAFT, "r+b") as draft:
            for position, byte in changes:
                draft.seek(position)
                draft.write(byte)
        if not is_in_effect(dict(repair, file=repair["file"] + DRAFT), site):
            raise RepairError("its copy was not written whole")
        with open(records[0] + DRAFT, "wb") as changed:
            changed.write(record.replace(before, row(_digest(path + DRAFT)).encode()))
        for each in (path, records[0]):
            shutil.copymode(each, each + DRAFT)
            compat.replace(each + DRAFT, each)
    finally:
        for each in (path, records[0]):
            if os.path.exists(each + DRAFT):
                os.remove(each + DRAFT)


def apply_all(repairs, site):
    # type: (List[Dict[str, Any]], str) -> None
    """For the scripts that finish an environment."""
    for repair in repairs:
        try:
            apply(repair, site)
        except (RepairError, EnvironmentError) as error:
            message = "envforge: cannot make the repair {} to {}: {}"
            raise SystemExit(message.format(repair["name"], repair["file"], error))
