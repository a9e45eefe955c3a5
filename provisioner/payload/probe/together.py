"""A stage: the frameworks import into one process, whichever comes first."""

import sys

from .attempts import afresh
from .events import CheckFailed, check, show
from .frameworks import named, titles

MYPY = False
if MYPY:
    from typing import Any, Dict


def run(job):
    # type: (Dict[str, Any]) -> None
    with check(titles(named(job["imported"])) + " together") as outcome:
        for order in (job["imported"], job["imported"][::-1]):
            attempt = afresh(order, job["timeout"] / 3)
            if attempt.problem:
                show(attempt.log, sys.stdout)
                raise CheckFailed("import {}: {}".format(", ".join(order), attempt.problem))
        outcome.detail = "they import in either order"
