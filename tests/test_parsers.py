"""The law of tools/fuzz, for every parser."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from provisioner.errors import InputError
from tools.fuzz import law
from tools.fuzz.law import BreachError, Parser, check, mutated
from tools.fuzz.parsers import PARSERS
from tools.fuzz.seeds import JOURNAL, pack_of, source_archive


@pytest.mark.parametrize("name", PARSERS)
def test_each_seed_gives_a_value(name):
    assert all(check(PARSERS[name], seed) for seed in PARSERS[name].seeds())


@pytest.mark.slow
@pytest.mark.parametrize("name", PARSERS)
def test_any_input_gives_a_value_or_an_error(name):
    parser, seeds = PARSERS[name], PARSERS[name].seeds()

    @settings(max_examples=100)
    @given(st.builds(mutated, st.sampled_from(seeds), st.randoms(use_true_random=True)))
    def holds(data):
        check(parser, data)

    holds()


@pytest.mark.parametrize("name", PARSERS)
def test_a_digit_of_another_script_gives_a_value_or_an_error(name):
    """Python's patterns take it for a digit, and versions do not."""
    for seed in PARSERS[name].seeds():
        for found in list(re.finditer(rb"(?<=\d\.)\d", seed))[:12]:
            check(PARSERS[name], seed[: found.start()] + "\u0663".encode() + seed[found.end() :])


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("redaction", b"https://a.invalid?a#<query>"),
        ("settings", b"UV_DEFAULT_INDEX\n<login>,<login>"),
        ("nvidia-smi", "\n\u00b2, a, a, a, 1, 1, 1, 8.0\n0, a, a, a, 1, 1, 1, \u0668.0".encode()),
        ("nvidia-smi", b"<digits>\n0, a, a, a, <digits>, 1, 1, 8.0"),
        ("settings", b"PIP_CONFIG_FILE\n[global]\ncert = ~\0/a"),
        ("settings", b'CONDARC\nssl_verify: "~\\0/a"'),
        ("settings", b"CONDARC\nproxy_servers: {'<login>': 'http://proxy.invalid'}"),
        ("package-metadata", source_archive({}).replace(b"\x14\x03\x14", b"\x14\x03\xeb")),
        ("requirements.txt", b"tensorflow====a"),
        ("log", "ImportError: a requires version '2.\u0663' or newer of tensorflow".encode()),
        ("probe-output", b"srun: <login> <login>"),
        ("probe-output", b'@envforge {"event": "check", "name": "a", "status": 1, "detail": ""}'),
        ("probe-output", b"@envforge <brackets>"),
        ("environment", b'conda-meta/zlib-1.2-h0.json\n{"files": 1, "paths_data": {"paths": [1]}}'),
        ("environment", b'.envforge.json\n{"path": [1]}'),
        ("environment", b"pyvenv.cfg\nhome = a<blanks><blanks>b"),
        ("environment", f"{JOURNAL}\n".encode()),
        ("environment", b'.envforge-files\n{"format": 1e999}'),
        ("environment", b"lib/python3.9/site-packages/a-1.0.dist-info/RECORD\na\0b,,"),
        ("project-table", b'[project]\nname = "a"\nversion = "1"\ndependencies = ["a;<parens>"]'),
        ("options", b"--with\na @ git+<login>,<login>"),
        ("options", b"--with\na @ git+https://a.invalid/a#subdirectory=b <login>"),
        ("options", b"--with\na<blanks><blanks><blanks>b"),
        ("pack", pack_of(b"{}")[:100] + pack_of(b"{}")[200:]),
    ],
    ids=lambda value: ascii(value[:24]),
)
def test_inputs_that_once_broke_the_law(name, data):
    check(PARSERS[name], data)


def quote_the_start(data):
    raise InputError("bad", data.decode()[:40])


@pytest.mark.parametrize(
    ("read", "breach"),
    [(quote_the_start, "leaked"), (lambda _: sum(iter(lambda: 1, 0)), "no answer")],
)
def test_the_law_notices_a_breach(monkeypatch, read, breach):
    monkeypatch.setattr(law, "CPU_SECONDS", 0.05)
    with pytest.raises(BreachError, match=breach):
        check(Parser(read, list), b"<login>")
