"""Times a command and watches the memory of its whole process tree."""

import contextlib
import os
import subprocess
import tempfile
import threading
import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

_FORKED_WITHOUT_EXEC = 0x40  # the kernel's PF_FORKNOEXEC


@dataclass(frozen=True)
class Measurement:
    seconds: float
    cpu_seconds: float
    peak_bytes: int


def _tree_memory(root: int) -> int:
    """Resident memory that is not a mapped file, summed over a process and its descendants."""
    children = defaultdict(list)
    for process in filter(str.isdecimal, os.listdir("/proc")):
        with contextlib.suppress(OSError, IndexError):
            fields = Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()
            # Between vfork and exec, a child shows its parent's memory as its own.
            children[int(fields[1])].append((int(process), int(fields[6]) & _FORKED_WITHOUT_EXEC))
    total, tree = 0, [(root, 0)]
    for member, is_starting in tree:
        tree += children[member]
        with contextlib.suppress(OSError):
            _, resident, shared, *_ = map(int, Path(f"/proc/{member}/statm").read_text().split())
            total += 0 if is_starting else (resident - shared) * os.sysconf("SC_PAGE_SIZE")
    return total


def measure(
    command: Sequence[str | Path],
    env: Mapping[str, str] | None = None,
    accepted: Sequence[int] = (0,),
) -> Measurement:
    peak, ended = 0, threading.Event()

    def watch() -> None:
        nonlocal peak
        while not ended.wait(0.2):
            peak = max(peak, _tree_memory(process.pid))

    with tempfile.TemporaryFile() as output:
        start = time.perf_counter()
        process = subprocess.Popen(
            command,
            env={**os.environ, **(env or {})},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
        threading.Thread(target=watch, daemon=True).start()
        _, ending, usage = os.wait4(process.pid, 0)
        status = process.returncode = os.waitstatus_to_exitcode(ending)
        seconds = time.perf_counter() - start
        ended.set()
        if status not in accepted:
            output.seek(0)
            raise RuntimeError(f"{command} failed:\n{output.read().decode()[-3000:]}")
    return Measurement(seconds, usage.ru_utime + usage.ru_stime, peak)
