"""Imports modules in a process of their own, and says how that ended."""

import os
import re
import signal
import sys
import tempfile

from .. import compat
from .events import clip
from .stage_process import run_to_end

MYPY = False
if MYPY:
    from typing import IO, Dict, List, Optional

_MARKER = "@imported "
# One source for a new interpreter and for a fork, so that the two cannot disagree.
_IMPORT = """\
import importlib, json, os, sys, traceback
modules, sys.argv[:], problem = sys.argv[1:], [""], None
sys.path[:] = [each for each in sys.path if each]
try:
    for module in modules:
        importlib.import_module(module)
except BaseException as error:
    traceback.print_exc()
    try:
        said = str(error)
    except UnicodeError:  # on Python 2.7, a message may be text or bytes
        said = u"%s" % error
    said = said.decode("utf-8", "replace") if isinstance(said, bytes) else said
    problem = type(error).__name__ + ": " + " ".join(said.split())
sys.stderr.flush()
os.write(1, ("\\n@imported " + json.dumps(problem) + "\\n").encode())
os._exit(0)
"""


class ImportTrial:
    def __init__(self, output, ending):
        # type: (IO[bytes], str) -> None
        output.seek(0)
        self.log = compat.text_of(output.read())
        said = re.findall("(?m)^" + _MARKER + "(.*)", self.log)
        problem = compat.loads(said[-1]) if said else ending
        self.problem = problem and clip(problem, 400)  # type: Optional[str]


def afresh(modules, timeout):
    # type: (List[str], float) -> ImportTrial
    with tempfile.TemporaryFile() as output:
        command = [sys.executable, "-c", _IMPORT] + modules
        return ImportTrial(output, run_to_end(command, output, timeout))


def passing_in_forks(modules_by_name, workers, timeout):
    # type: (Dict[str, List[str]], int, float) -> List[str]
    """Each child starts with what this process has imported, which saves a framework's seconds."""
    waiting, passed = sorted(modules_by_name), []
    running = {}  # type: Dict[int, str]
    outputs = {}  # type: Dict[str, IO[bytes]]
    while waiting or running:
        if waiting and len(running) < workers:
            name = waiting.pop()
            outputs[name] = tempfile.TemporaryFile()  # noqa: SIM115 (closed when its child ends)
            running[_fork(modules_by_name[name], outputs[name], timeout)] = name
            continue
        name = running.pop(os.wait()[0], "")
        if name:
            with outputs.pop(name) as output:
                passed += [] if ImportTrial(output, "ended early").problem else [name]
    return passed


def _fork(modules, output, timeout):
    # type: (List[str], IO[bytes], float) -> int
    child = os.fork()
    if child == 0:
        try:
            for stream in (1, 2):
                os.dup2(output.fileno(), stream)
            signal.alarm(int(timeout) + 1)
            sys.argv[1:] = modules
            exec(_IMPORT, {"__name__": "__main__"})
        finally:
            os._exit(1)
    return child
