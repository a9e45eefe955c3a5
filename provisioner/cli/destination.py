"""Keeps our own text out of a file that goes to stdout."""

import contextlib
import sys
from pathlib import Path

from provisioner.errors import InputError


def text_apart_from(path: Path | None, as_json: bool) -> contextlib.AbstractContextManager[object]:
    from provisioner.system.destinations import is_stdout

    if path is None or not is_stdout(path):
        return contextlib.nullcontext()
    if as_json:
        message = f"--json and -o {path} would both write to stdout."
        raise InputError("bad-usage", message, ["leave --json out, or give -o a file"])
    return contextlib.redirect_stdout(sys.stderr)
