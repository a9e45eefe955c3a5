"""Reads the commands in help texts and the manual."""

import re

from tools.commands_page import COMMANDS


def parse(arguments):
    """Raises unless the command and its options exist."""
    used = max((each for each in COMMANDS if tuple(arguments[: len(each)]) == each), key=len)
    assert used, arguments
    COMMANDS[used].make_context("envforge", arguments[len(used) :])


def blocks(page, kinds="sh|console"):
    return re.findall(rf"(?s)```(?:{kinds})\n(.*?)```", page.read_text())
