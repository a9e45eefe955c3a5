"""Carries the payload to Pythons that do not have envforge."""

import base64
import json
import zlib
from collections.abc import Sequence
from dataclasses import asdict

from provisioner.lockfile.lock import PypiPackage, Runtime
from provisioner.system.locations import PACKAGE
from provisioner.system.templates import render

_REPAIR_MODULES = ("compat.py", "fatbin.py", "repairs.py")
REPAIR_FILES = ("repair/__main__.py", *(f"repair/{name}" for name in _REPAIR_MODULES))
_ORIGINALS = "contrib/originals.py"
_UNPACK_AND_RUN = (
    "import base64,json,os,runpy,shutil,sys,tempfile,zlib\n"
    "files,arguments=json.loads(zlib.decompress(base64.b64decode(sys.argv[1])).decode())\n"
    "native=lambda s:s.encode('utf-8') if str is bytes else s\n"  # see payload/compat.py
    "root=tempfile.mkdtemp(prefix='envforge-')\n"
    "try:\n"
    " for name in files:\n"
    "  path=os.path.join(root,'_envforge_check',native(name))\n"
    "  if not os.path.isdir(os.path.dirname(path)):os.makedirs(os.path.dirname(path))\n"
    "  with open(path,'w') as f:f.write(files[name])\n"
    " sys.path[:]=[p for p in sys.path if p]+[root]\n"
    " sys.argv[1:]=map(native,arguments)\n"
    " runpy.run_module('_envforge_check.probe',run_name='__main__')\n"
    "finally:shutil.rmtree(root,True)\n"
)


def sources() -> dict[str, str]:
    root = PACKAGE / "payload"
    return {
        path.relative_to(root).as_posix(): path.read_text(encoding="ascii")
        for path in sorted(root.rglob("*.py"))
        if path.name != "undo.py"  # each change brings its own copy
    }


def setup_script(
    runtime: Runtime, checklist: str | None = None, *, requirements: Sequence[str] = ()
) -> str:
    """One file that installs the start-up hook. Prefixes, images and exports all run this.

    It first has pip install the `requirements`, and nothing that they depend on.
    """
    settings = {
        **vars(runtime),
        "minimum_cudnn": runtime.minimum_cudnn and str(runtime.minimum_cudnn),
        "written_for": runtime.written_for and runtime.written_for.release,
        "constraints": [each.text for each in runtime.constraints],
        "repairs": list(map(asdict, runtime.repairs)),
        "originals": list(map(asdict, runtime.originals)),
        "checklist": checklist,
    }
    return render(
        "envforge_setup.py.j2", sources=sources(), settings=settings, requirements=requirements
    )


def repair_program(runtime: Runtime) -> dict[str, str]:
    """A package that only makes the repairs, so that an image's layer depends on little else."""
    repairs = json.dumps(list(map(asdict, runtime.repairs)))
    main = (
        "import json, sysconfig\n"
        "from .repairs import apply_all\n"
        f"apply_all(json.loads({repairs!a}), sysconfig.get_path('purelib'))\n"
    )
    payload = sources()
    return dict(zip(REPAIR_FILES, (main, *(payload[e] for e in _REPAIR_MODULES)), strict=True))


def originals_program(wheels: Sequence[PypiPackage]) -> str:
    """A script that only brings old libraries' files, likewise."""
    call = f"provide(json.loads({json.dumps(list(map(asdict, wheels)))!a}), __file__)"
    return f"{sources()[_ORIGINALS]}\n\nimport json\n{call}\n"


def _probe_sources() -> dict[str, str]:
    """Without the routes' packages, which it reaches only through the environment's own hook."""
    wanted = {
        name: text
        for name, text in sources().items()
        if "/" not in name or name.startswith("probe/") or name == _ORIGINALS
    }
    return {**wanted, "contrib/__init__.py": ""}


def probe_arguments(arguments: list[str]) -> list[str]:
    """What to give a Python so that it runs the probe. It needs no shared file."""
    packed = zlib.compress(json.dumps([_probe_sources(), arguments]).encode(), 9)
    return ["-c", _UNPACK_AND_RUN, base64.b64encode(packed).decode()]


def as_script(python_arguments: list[str]) -> str:
    """The result of `probe_arguments`, as a file for Python to run."""
    _, code, packed = python_arguments
    return f"import sys\nsys.argv[1:] = [{packed!r}]\n{code}"
