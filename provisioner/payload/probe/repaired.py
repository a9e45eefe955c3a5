"""A stage: each repair that the lock names is in effect."""

import sysconfig

from .. import repairs
from .events import SETUP, CheckFailed, check

MYPY = False
if MYPY:
    from typing import Any, Dict


def run(job):
    # type: (Dict[str, Any]) -> None
    for repair in job.get("repairs", []):
        with check("repair " + repair["name"], SETUP) as outcome:
            if not repairs.is_in_effect(repair, sysconfig.get_path("purelib")):
                message = "{} has lost it, as a reinstall does; `envforge rebuild` makes it again"
                raise CheckFailed(message.format(repair["file"]))
            outcome.detail = "in effect"
