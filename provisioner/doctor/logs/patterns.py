"""The patterns of matrices/signals.toml, and the plain text that rules each one out quickly."""

import functools
import itertools
import re
import sys
from dataclasses import dataclass

from provisioner.system.locations import read_data

_LITERAL = re.compile(r"(?:(?:\\[^a-z]|\\n|[^\\.\[(){?*+|^$])(?![?*{]))+")
_TOKEN = re.compile(r"\\.|\[(?:\\.|[^\]])+\]|\{[\d,]+\}|.", re.DOTALL)


def _unescaped(literal: str) -> bytes:
    return re.sub(r"\\(.)", lambda found: found[1].replace("n", "\n"), literal).encode()


@dataclass(frozen=True)
class Pattern:
    signal: str
    source: str
    keeps_spaces: bool

    @functools.cached_property
    def anchor(self) -> bytes:
        """The literal start. Searching for it is a hundred times faster than the pattern."""
        literal = _LITERAL.match(self.source)
        return _unescaped(literal[0] if literal else "")

    @functools.cached_property
    def literals(self) -> list[bytes]:
        """What every match holds: the plain text outside groups and classes."""
        depth, runs = 0, [""]
        for token, following in itertools.pairwise([*_TOKEN.findall(self.source), "."]):
            depth += token == "("
            if token == "|" and not depth:
                return []
            if not depth and _LITERAL.fullmatch(token) and following[0] not in "?*{":
                runs[-1] += token
            else:
                runs.append("")
            depth -= token == ")"
        return [_unescaped(run) for run in runs if run]

    @functools.cached_property
    def words(self) -> frozenset[int]:
        """The anchor's last 8-byte word at each of the four alignments."""
        tail = self.anchor[-11:]
        if self.keeps_spaces or len(tail) < 11:
            return frozenset()
        return frozenset(int.from_bytes(tail[i : i + 8], sys.byteorder) for i in range(4))

    @functools.cached_property
    def regex(self) -> re.Pattern[bytes]:
        return re.compile(self.source.encode())


@functools.cache
def patterns() -> list[Pattern]:
    data = read_data("signals")
    squeezed = [
        Pattern(name, re.sub(r" \??", "", source), False)
        for name, sources in data["signals"].items()
        for source in sources
    ]
    spaced = [
        Pattern(name, each, True)
        for name, sources in data["line_signals"].items()
        for each in sources
    ]
    return squeezed + spaced
