"""Spares tests on small packages the starts of Python that are most of their time.

The tests of `install` and `store` go without, as does every command that runs as a process.
"""

import compileall
import json

from provisioner.engines import rattler_worker
from provisioner.solver import pypi
from provisioner.store import wheel_archive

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


def take(monkeypatch):
    monkeypatch.setattr(rattler_worker, "call", _call_rattler)
    monkeypatch.setattr(wheel_archive, "_compile_bytecode", _compile_bytecode)
    monkeypatch.setattr(pypi, "run_uv", _run_uv_with_its_notes)
