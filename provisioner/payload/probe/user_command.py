"""The last check: the user's own command, in the activated environment."""

import contextlib
import os
import signal
import subprocess
import sys
import tempfile
from typing import Any, Dict, Tuple

from .events import FAILED, PASSED, check_event, clip

NAME = "Your command"
_LOG_LIMIT = 16000


def _activated():
    # type: () -> Dict[str, str]
    dropped = ("VIRTUAL_ENV", "CONDA_PREFIX", "PYTHONHOME")
    variables = {name: value for name, value in os.environ.items() if name not in dropped}
    inside = ("", "Library/bin", "Scripts") if os.name == "nt" else ("bin",)
    folders = [os.path.normpath(os.path.join(sys.prefix, each)) for each in inside]
    variables["PATH"] = os.pathsep.join([*folders, os.environ.get("PATH", os.defpath)])
    is_conda = os.path.isdir(os.path.join(sys.prefix, "conda-meta"))
    variables["CONDA_PREFIX" if is_conda else "VIRTUAL_ENV"] = sys.prefix
    return variables


def run_command(command, timeout):
    # type: (str, float) -> Tuple[Dict[str, Any], str]
    """Its check and the end of its output. The check does not repeat it: it may hold a token."""
    with tempfile.TemporaryFile() as output:
        process = subprocess.Popen(
            # As bytes: an old Python in an image has an ASCII locale.
            command if os.name == "nt" else command.encode("utf-8", "surrogateescape"),
            shell=True,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            env=_activated(),
            start_new_session=True,
        )
        try:
            detail = "ended with status {}".format(process.wait(timeout))
        except subprocess.TimeoutExpired:
            detail = "timed out after {:g} s".format(timeout)
        finally:
            has_passed = process.poll() == 0
            if sys.platform != "win32":
                with contextlib.suppress(OSError):
                    os.killpg(process.pid, signal.SIGKILL)  # with whatever it started
            process.kill()
            process.wait()
        output.seek(max(output.seek(0, os.SEEK_END) - _LOG_LIMIT, 0))
        log = output.read().decode("utf-8", "replace").strip()
    if log and not has_passed:
        detail += ": " + clip(log.splitlines()[-1], 400)
    return check_event(NAME, PASSED if has_passed else FAILED, detail), log
