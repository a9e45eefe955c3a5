"""Completion and help."""

import shlex

import pytest

from tests.conftest import COMMAND, execute
from tests.manual import COMMANDS, parse


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("cr", "create"),
        ("cache cl", "clean"),
        ("create --no-v", "--no-verify"),
        ("create --tf 2.6", "2.6"),
        ("export --format kub", "kubernetes"),
    ],
)
def test_completion(home, typed, offered):
    variables = {
        "_ENVFORGE_COMPLETE": "complete_bash",
        "COMP_WORDS": f"envforge {typed}",
        "COMP_CWORD": str(len(typed.split())),
    }
    assert execute(*COMMAND, env=variables).stdout.split() == [offered]


@pytest.mark.parametrize("words", COMMANDS, ids=" ".join)
def test_every_help_has_an_example_that_parses(envforge, words):
    example = envforge(*words, "--help").stdout.partition("Example: ")[2].partition("\n\n")[0]
    program, *arguments = shlex.split(example.rpartition("|")[2])
    assert (program, *arguments[: len(words)]) == ("envforge", *words)
    parse(arguments)
