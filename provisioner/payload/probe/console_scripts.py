"""The commands that packages install start. They are all made alike, so one speaks for the rest."""

import os
import subprocess
import sysconfig

from .. import compat, runtime
from .events import SETUP, CheckFailed, check, clip

MYPY = False
if MYPY:
    from typing import Any, Dict, Optional

_SCRIPT = "f2py.exe" if os.name == "nt" else "f2py"  # NumPy's, which nearly every environment has


def find_script():
    # type: () -> Optional[str]
    return runtime.find_in([sysconfig.get_path("scripts")], _SCRIPT)


def run(job):
    # type: (Dict[str, Any]) -> None
    with check("console scripts", SETUP) as outcome:
        script = find_script() or _SCRIPT
        done = subprocess.Popen([script, "-v"], stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        output = compat.text_of(done.communicate()[0])
        if done.returncode:
            last = output.strip().rpartition("\n")[2]
            message = "{} ended with status {}: {}"
            raise CheckFailed(message.format(script, done.returncode, clip(last, 300)))
        outcome.detail = _SCRIPT + " starts"
