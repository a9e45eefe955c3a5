"""Would a driver load the module on stdin? Usage: judge.py PTXAS

Appends the verdict to the log and exits with the driver's result code. It stays apart from the
audit's reader of fat binaries, so that each can catch the other's mistakes.
"""

import os
import re
import struct
import subprocess
import sys
import tempfile
from typing import NamedTuple

import lz4.block
import zstandard

SUCCESS, NO_BINARY_FOR_GPU, INVALID_PTX = 0, 209, 218
FATBIN_MAGIC = struct.pack("<I", 0xBA55ED50)
# Kind, header size, padded size, packed size, architecture, flags, unpacked size.
ENTRY = struct.Struct("<H2xIQI8xI8xQ8xQ")
PTX, CUBIN = 1, 2
LZ4, ZSTANDARD = 0x2000, 0x8000
ONE_CAPABILITY, ONE_FAMILY = 0x100000, 0x200000  # the suffixes of sm_90a and sm_100f
# A C++ module can take minutes to assemble. Beyond this size, only its header is.
WHOLE_PTX_BYTES = 300_000
PTX_HEADER = re.compile(rb"^\.version\s+\S+\s+\.target\s+(\w+).*\s+\.address_size\s+\d+", re.M)


def is_binary_compatible(architecture, capability):
    return architecture // 10 == capability // 10 and architecture <= capability


class Image(NamedTuple):
    kind: int
    architecture: int
    flags: int
    payload: bytes
    unpacked_size: int

    def suits(self, capability):
        """By its label alone. PTX text can contradict the label, and only ptxas will notice."""
        if self.flags & ONE_CAPABILITY:
            return self.architecture == capability
        if self.kind == CUBIN or self.flags & ONE_FAMILY:
            return is_binary_compatible(self.architecture, capability)
        return self.architecture <= capability

    def unpack(self):
        if self.flags & LZ4:
            return lz4.block.decompress(self.payload, self.unpacked_size)
        if self.flags & ZSTANDARD:
            return zstandard.decompress(self.payload, self.unpacked_size)
        return self.payload


def images(fatbin):
    offset = 16
    while offset < len(fatbin):
        kind, header, size, packed, architecture, flags, unpacked = ENTRY.unpack_from(
            fatbin, offset
        )
        assert header >= ENTRY.size
        start = offset + header
        if kind in (PTX, CUBIN):
            yield Image(
                kind, architecture, flags, fatbin[start : start + (packed or size)], unpacked
            )
        offset = start + size


def judge_ptx(text, capability, ptxas):
    text = text.partition(b"\0")[0]
    header = PTX_HEADER.search(text)
    with tempfile.TemporaryDirectory() as folder:
        done = subprocess.run(
            [ptxas, f"-arch=sm_{capability}", "-O0", "-"],
            input=header[0] + b"\n" if len(text) > WHOLE_PTX_BYTES else text,
            cwd=folder,
            capture_output=True,
        )
    assert done.returncode >= 0, "ptxas was killed, which says nothing about the PTX"
    return INVALID_PTX if done.returncode else SUCCESS, f"PTX for {header[1].decode()}"


def judge_cubin(elf_header, capability):
    (flags,) = struct.unpack_from("<I", elf_header, 48)
    # Version 8 of the ABI moved the architecture to the second byte of the flags.
    architecture = (flags >> 8 if elf_header[8] >= 8 else flags) & 0xFF
    suits = is_binary_compatible(architecture, capability)
    return SUCCESS if suits else NO_BINARY_FOR_GPU, f"cubin for sm_{architecture}"


def judge(module, capability, ptxas):
    if module.startswith(b"\x7fELF"):
        return judge_cubin(module, capability)
    if not module.startswith(FATBIN_MAGIC):
        return judge_ptx(module, capability, ptxas)
    suitable = [image for image in images(module) if image.suits(capability)]
    if not suitable:
        return NO_BINARY_FOR_GPU, "fat binary with nothing for this card"
    image = max(suitable, key=lambda image: (image.kind == CUBIN, image.architecture))
    if image.kind == CUBIN:
        return SUCCESS, f"fat binary with code for sm_{image.architecture}"
    result, description = judge_ptx(image.unpack(), capability, ptxas)
    return result, f"fat binary with {description}"


if __name__ == "__main__":
    card = int(os.environ["STAND_IN_CAPABILITY"])
    result, description = judge(sys.stdin.buffer.read(), card, sys.argv[1])
    with open(os.environ["STAND_IN_LOG"], "a") as log:
        log.write(f"{'refused' if result else 'loaded'} {description}\n")
    sys.exit(result)
