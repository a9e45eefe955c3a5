"""Checks this environment's frameworks, CUDA libraries and GPUs."""

import argparse
import os
import signal
import socket
import sys

from .. import compat
from . import events
from .limits import STAGE_SECONDS
from .supervisor import Supervisor

MYPY = False
if MYPY:
    from typing import Any, Dict, List

_RANK_VARIABLES = ("OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "SLURM_PROCID")


def _print_check(event):
    # type: (Dict[str, Any]) -> None
    if event["event"] == "check":
        events.show("{status:8}{name}: {detail}".format(**event), sys.stdout)
    elif event["event"] == "say":
        events.show(event["text"], sys.stderr)


def main(arguments):
    # type: (List[str]) -> int
    parser = argparse.ArgumentParser(prog="python -m _envforge.probe", description=__doc__)
    parser.add_argument("--require-gpu", action="store_true", help="fail if no GPU is tried")
    parser.add_argument(
        "--timeout", type=float, default=STAGE_SECONDS, help="seconds for each stage"
    )
    parser.add_argument("--check", metavar="COMMAND", help="your own command, as the last check")
    parser.add_argument("--only-packages", nargs="+", help=argparse.SUPPRESS)
    parser.add_argument("--checklist", type=compat.loads, help=argparse.SUPPRESS)
    parser.add_argument("--expect-gpu", action="store_true", help=argparse.SUPPRESS)
    parser.add_argument("--transient", action="store_true", help=argparse.SUPPRESS)
    parser.add_argument("--events", action="store_true", help=argparse.SUPPRESS)
    parser.add_argument("--releases", type=compat.loads, default={}, help=argparse.SUPPRESS)
    parser.add_argument("--distributions", nargs="*", default=[], help=argparse.SUPPRESS)
    options = vars(parser.parse_args(arguments))
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))  # unwinding ends the running stage

    node = os.environ.get("SLURMD_NODENAME") or socket.gethostname()
    rank = next((os.environ[name] for name in _RANK_VARIABLES if name in os.environ), None)
    sender = "{}:{}:{}".format(node, rank, os.getpid())

    def send(event):
        # type: (Dict[str, Any]) -> None
        events.emit(dict(event, sender=sender))

    report = send if options["events"] else _print_check
    sizes = ("OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS")
    size = next((os.environ[name] for name in sizes if name in os.environ), None)
    nodes = os.environ.get("SLURM_STEP_NODELIST")
    report({"event": "hello", "node": node, "rank": rank, "size": size, "nodes": nodes})
    supervisor = Supervisor(options, report)
    supervisor.run()
    report({"event": "done"})
    if options["events"]:
        return 0  # a launcher would kill the other ranks on any other status
    verdict = events.verdict(supervisor.checks)
    events.show("{} on {}".format(verdict, node), sys.stdout)
    return 1 if verdict == "failed" else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
