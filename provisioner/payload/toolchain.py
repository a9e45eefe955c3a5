"""The variables that a project's own compile script needs, in an environment with compilers."""

import glob
import os
import subprocess
import sys

from . import compat

MYPY = False
if MYPY:
    from typing import Dict, Mapping

FILE = "etc/conda/env_vars.d/envforge.json"  # where `conda activate` reads them too
_ASK_TENSORFLOW = """\
import json, tensorflow
c = tensorflow.sysconfig
found = {"TF_INC": c.get_include(), "TF_LIB": c.get_lib()}
if hasattr(c, "get_compile_flags"):
    found.update(TF_CFLAGS=" ".join(c.get_compile_flags()), TF_LFLAGS=" ".join(c.get_link_flags()))
print("\\n" + json.dumps(found))
"""


def for_cuda(prefix, with_wheels):
    # type: (str, bool) -> Dict[str, str]
    """`with_wheels` adds the headers of NVIDIA's wheels, such as cuBLAS's, which nvcc lacks."""
    start = compat.escape_glob(prefix)
    in_wheels = os.path.join(start, "lib", "python*", "site-packages", "nvidia", "*", "include")
    # conda links lib/python3.1 to lib/python3.10.
    more = sorted(set(map(os.path.realpath, glob.glob(in_wheels)))) if with_wheels else []
    # conda keeps CUDA's headers and libraries apart, in a folder for the processor.
    for target in glob.glob(os.path.join(start, "targets", "*"))[:1]:
        include = os.pathsep.join([os.path.join(target, "include")] + more)
        return {"CUDA_HOME": prefix, "CPATH": include, "LIBRARY_PATH": os.path.join(target, "lib")}
    return {}


def work_out():
    # type: () -> Dict[str, str]
    with open(os.devnull, "w") as nowhere:
        asked = subprocess.Popen(
            [sys.executable, "-B", "-c", _ASK_TENSORFLOW], stdout=subprocess.PIPE, stderr=nowhere
        )
        said = asked.communicate()[0].decode("ascii", "replace").strip()
    found = for_cuda(sys.prefix, with_wheels=asked.returncode != 0)
    if asked.returncode == 0:  # an early GPU build does not import without a driver
        found.update(compat.loads(said.rpartition("\n")[2]))
    return found


def read(prefix):
    # type: (str) -> Dict[str, str]
    path = os.path.join(prefix, FILE)
    return dict(compat.read_json(path)) if os.path.isfile(path) else {}


def over(variables, prefix):
    # type: (Mapping[str, str], str) -> Dict[str, str]
    """What to change in `variables`. A list of folders keeps those that it has."""
    changes = read(prefix)
    for name in [each for each in changes if each.endswith("PATH") and variables.get(each)]:
        own = changes[name].split(os.pathsep)
        others = [each for each in variables[name].split(os.pathsep) if each not in own]
        changes[name] = os.pathsep.join(own + others)
    return changes
