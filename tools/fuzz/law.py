"""Any input gives a value or an EnvforgeError: no other exception, no hang, no leaked token."""

import contextlib
import random
import re
import signal
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

from provisioner.errors import EnvforgeError

CPU_SECONDS = 10
_PIECE = "zq7xk"
# Put in after mutation, so that a URL stays whole and a long run costs the fuzzer a few bytes.
_PLANTED = {
    b"<login>": f"https://me:{_PIECE * 40}@index.invalid/simple".encode(),
    b"<query>": f"https://index.invalid/simple?auth={_PIECE * 40} ".encode(),
    b"<digits>": b"1" * 5000,
    b"<brackets>": b"[" * 5000,
    b"<parens>": b"(" * 1500,
    b"<blanks>": b" " * 50_000,
    b"<word>": b"a" * 50_000,
}
_VALUES = [
    *b"""[] {} [1] [[]] ["a"] {"a":1} {a=1} "" "a" "/" ".." null true 0 -1 1e999 1.5""".split(),
    *(b'"%s"' % each for each in (*_PLANTED, rb"\u0000", rb"\ud800", rb"\u00b2", b"9" * 30)),
    *(b"9999-12-31", b"9" * 30),
]
_FRAGMENTS = [
    *_PLANTED,
    *rb"""( ) [ ] { } " ' , : ; = == === ~= ^ * @ # - . .. / \ ~ $ &a *a !!int 0 1..2""".split(),
    *(b"", b" ", b"\n", b"\r", b"\0", b"\xff", "\u00b2".encode(), "\u0663".encode()),
]
_VALUE = re.compile(rb'(?<=[:=] )(?:"[^"\n]*"|\[[^][]*\]|\{[^{}]*\}|[\w.]+)')
_TOKEN = re.compile(rb"(?s)<\w+>|\w+|.")


@dataclass(frozen=True)
class Parser:
    """`read` runs in an empty folder, and returns what envforge would print or write."""

    read: Callable[[bytes], object]
    seeds: Callable[[], Sequence[bytes]]


class BreachError(BaseException):
    """Not an Exception, so that no parser takes it for bad input."""


def mutated(data: bytes, chance: random.Random) -> bytes:
    """Changes whole words and values, which gets further than changing bytes."""
    if chance.random() < 0.4 and (values := list(_VALUE.finditer(data))):
        start, end = chance.choice(values).span()
        return data[:start] + chance.choice(_VALUES) + data[end:]
    tokens = _TOKEN.findall(data) or [b""]
    for _ in range(chance.choice((1, 1, 2, 4))):
        at, new = chance.randrange(len(tokens)), chance.choice(chance.choice((_FRAGMENTS, tokens)))
        tokens[at] = chance.choice((new, new, new + tokens[at]))
    return b"".join(tokens)


def _hung(*_: object) -> None:
    raise BreachError(f"no answer within {CPU_SECONDS} CPU seconds")


def check(parser: Parser, data: bytes) -> bool:
    """Raises where the law is broken, and otherwise says whether the input was accepted."""
    for mark, planted in _PLANTED.items():
        data = data.replace(mark, planted, 3)
    signal.signal(signal.SIGPROF, _hung)
    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.chdir(Path(folder)),
        mock.patch("socket.getaddrinfo", side_effect=BreachError("it used the network")),
    ):
        signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS)
        try:
            shown, is_accepted = parser.read(data), True
        except EnvforgeError as error:
            shown, is_accepted = error.to_json(), False
        finally:
            signal.setitimer(signal.ITIMER_PROF, 0)
    if _PIECE in repr(shown).lower():
        raise BreachError("it leaked the token")
    return is_accepted
