"""Reads the kernel modules of a shared library from its CUDA fat binaries."""

import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass

import lz4.block
import zstandard
from packaging.version import Version

_MAGIC = struct.pack("<IHH", 0xBA55ED50, 1, 16)  # magic, version, header size
_HEADER = struct.Struct("<8xQ")  # the size of the entries that follow
# Kind, header size, padded size, packed size, architecture, flags, unpacked size.
_ENTRY = struct.Struct("<H2xIQI8xI8xQ8xQ")
_PTX, _CUBIN = 1, 2
_LZ4, _ZSTANDARD = 0x2000, 0x8000
_DIRECTIVES = re.compile(rb"^\s*\.version\s+(\d+\.\d+)\s+\.target\s+sm_(\d+)([a-z]?)", re.MULTILINE)


@dataclass(frozen=True, kw_only=True, order=True)
class Ptx:
    """What the text says. Its entry's header has no version, and can omit the suffix."""

    target: Version
    suffix: str  # the `a` of sm_90a, which no other capability can compile
    version: Version


@dataclass(frozen=True, kw_only=True)
class Module:
    """One set of kernels, of which a driver loads a single image."""

    sass: frozenset[Version]
    ptx: frozenset[Ptx]

    def __str__(self) -> str:
        """As releases.toml has it."""
        sass = " ".join(map(str, sorted(self.sass)))
        ptx = " ".join(f"{each.target}{each.suffix}" for each in sorted(self.ptx))
        versions = " ".join(map(str, sorted({each.version for each in self.ptx})))
        return f'sass = "{sass}", ptx = "{ptx}", ptx_version = "{versions}"'


def read_modules(library: bytes) -> Iterator[Module]:
    start = library.find(_MAGIC)
    while 0 <= start <= len(library) - _HEADER.size:
        (size,) = _HEADER.unpack_from(library, start)
        position, end = start + _HEADER.size, start + _HEADER.size + size
        sass, ptx = set(), set()
        while position + _ENTRY.size <= end <= len(library):
            kind, header_size, padded_size, packed_size, architecture, flags, unpacked_size = (
                _ENTRY.unpack_from(library, position)
            )
            if kind not in (_PTX, _CUBIN) or header_size < _ENTRY.size:
                break
            position += header_size
            if kind == _CUBIN:
                sass.add(_capability(architecture))
            else:
                payload = library[position : position + (packed_size or padded_size)]
                ptx.add(_read_ptx(_unpack(payload, flags, unpacked_size)))
            position += padded_size
        if sass or ptx:
            yield Module(sass=frozenset(sass), ptx=frozenset(ptx))
        start = library.find(_MAGIC, position)


def _capability(architecture: int) -> Version:
    return Version(f"{architecture // 10}.{architecture % 10}")


def _unpack(payload: bytes, flags: int, size: int) -> bytes:
    if flags & _LZ4:
        return bytes(lz4.block.decompress(payload, size))
    if flags & _ZSTANDARD:
        return zstandard.decompress(payload, size)
    return payload


def _read_ptx(text: bytes) -> Ptx:
    directives = _DIRECTIVES.search(text)
    if directives is None:
        raise ValueError(f"PTX without a version and a target: {text[:80]!r}")
    version, architecture, suffix = (each.decode() for each in directives.groups())
    return Ptx(target=_capability(int(architecture)), suffix=suffix, version=Version(version))
