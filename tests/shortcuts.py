"""Spares tests on small packages the starts of Python that are most of their time.

A test marked `real_workers` goes without, as does every command that runs as a process.
"""

import compileall
import json
import sys
import sysconfig
from pathlib import Path
from types import SimpleNamespace

import pytest

from provisioner.engines import rattler_worker
from provisioner.install import build
from provisioner.solver import pypi
from provisioner.store import wheel_archive
from provisioner.system import processes
from tests.packages import SITE

_call_worker, _run_uv = rattler_worker.call, pypi.run_uv
_uv_s_notes = {}  # on this interpreter, by their path in its cache


def _call_rattler(operation, **arguments):
    work = getattr(rattler_worker, f"_{operation}")
    try:
        return json.loads(json.dumps(work(**json.loads(json.dumps(arguments)))))
    except Exception:  # a real worker fails too, and envforge reports that in its own way
        return _call_worker(operation, **arguments)


def _compile_bytecode(site, *_):
    compileall.compile_dir(site, quiet=2)  # the stand-in Python is this one


def _run_uv_with_its_notes(arguments, *, cache, **options):
    for path, data in _uv_s_notes.items():
        if not (cache / path).exists():
            (cache / path).parent.mkdir(parents=True, exist_ok=True)
            (cache / path).write_bytes(data)
    done = _run_uv(arguments, cache=cache, **options)
    if not _uv_s_notes:
        for path in cache.glob("interpreter-*/**/*.msgpack"):
            _uv_s_notes[path.relative_to(cache)] = path.read_bytes()
    return done


def _run_set_up(command, **options):
    """The real script, on the environment's own copy of the payload."""
    interpreter, script = Path(command[0]), Path(command[-1])
    prefix, text = interpreter.parent.parent, script.read_text()
    site = str(prefix / SITE)
    starts_others = 'has_compilers\\": true' in text or ").provide(" in text
    if starts_others or not (prefix / "pyvenv.cfg").exists():
        return processes.run(command, **options)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "prefix", str(prefix))
        patch.setattr(sys, "dont_write_bytecode", False)
        patch.setattr(sys, "path", [*sys.path, site])
        patch.setattr(sysconfig, "get_path", lambda _: site)
        try:
            exec(text, {"__file__": str(script)})
        finally:
            for name in [each for each in sys.modules if each.startswith("_envforge")]:
                del sys.modules[name]
            for path in [each for each in sys.path_importer_cache if each.startswith(site)]:
                del sys.path_importer_cache[path]
    return processes.Finished(0, "", "")


def take(monkeypatch):
    monkeypatch.setattr(rattler_worker, "call", _call_rattler)
    monkeypatch.setattr(wheel_archive, "_compile_bytecode", _compile_bytecode)
    monkeypatch.setattr(
        build, "processes", SimpleNamespace(**vars(processes) | {"run": _run_set_up})
    )
    monkeypatch.setattr(pypi, "run_uv", _run_uv_with_its_notes)
