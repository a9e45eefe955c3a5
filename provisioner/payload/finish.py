"""Adds envforge's start-up hook and pip's limits to an environment whose packages are in place."""

import json
import os
import shutil
import sys

from . import alias, compat, repairs, runtime, toolchain

MYPY = False
if MYPY:
    from typing import Any, Dict, Optional

_START = "import {0}.{1}; {0}.{1}.start()\n"
_PIP_CONFIGURATION = """\
# Holds `pip install` to versions that keep the framework working. Delete this file to lift that.
[install]
constraint = {}
"""
_DECLINING_PTXAS = """\
#!/bin/sh
echo "envforge: no ptxas is packaged for this CUDA, so the driver compiles instead" >&2
exit 1
"""
_HIDDEN_ALIAS = """\
# Here these are only other names for the build that is installed.
[freeze]
exclude = {}
"""


def _write(path, text):
    # type: (str, str) -> None
    compat.make_folders(os.path.dirname(path))
    if os.path.lexists(path):
        os.remove(path)  # it may be a hard link into a package cache
    with open(path, "wb") as file:
        file.write(compat.bytes_of(text.replace("\n", os.linesep)))


def _lay_out_libdevice(outside):
    # type: (Optional[str]) -> None
    """conda's cudatoolkit keeps libdevice where XLA does not look."""
    if runtime.find_in(runtime.tool_folders(), runtime.LIBDEVICE):
        return
    loose = [os.path.join(sys.prefix, folder) for folder in ("lib", "DLLs", "Library/bin")]
    loose += [os.path.dirname(outside)] if outside else []
    source = runtime.find_in(loose, os.path.basename(runtime.LIBDEVICE))
    if source:
        target = os.path.join(sys.prefix, runtime.OWN_TOOLS, runtime.LIBDEVICE)
        compat.make_folders(os.path.dirname(target))
        shutil.copyfile(source, target)


def _keep_foreign_ptxas_out():
    # type: () -> None
    """XLA would take any that the machine has, whose output the driver may be too old to load."""
    path = os.path.join(sys.prefix, runtime.OWN_TOOLS, runtime.PTXAS)
    _write(path, _DECLINING_PTXAS)
    os.chmod(path, 0o755)


def finish(settings):
    # type: (Dict[str, Any]) -> None
    package = os.path.dirname(os.path.abspath(__file__))
    repairs.apply_all(settings["repairs"], os.path.dirname(package))
    checklist = settings.pop("checklist", None)
    if checklist:
        _write(os.path.join(sys.prefix, runtime.CHECKLIST), checklist)
    _write(os.path.join(package, runtime.SETTINGS_FILE), json.dumps(settings, sort_keys=True))
    # The hook comes last, so that its finder goes in front of those of the routes.
    modules = [name for name in ("tf1", "keras2") if settings[name]] + ["hook"]
    start = "".join(_START.format(runtime.PACKAGE, name) for name in modules)
    limits, more_settings = settings["constraints"], ""
    shutil.rmtree(os.path.join(package, alias.FOLDER), ignore_errors=True)
    aliased = alias.alias_for(limits, os.path.dirname(package))
    if aliased:
        limits, more_settings = aliased[0], _HIDDEN_ALIAS.format(" ".join(aliased[2]))
        start += "{}/{}\n".format(runtime.PACKAGE, alias.FOLDER)
        for name, text in aliased[1].items():
            _write(os.path.join(package, alias.FOLDER, name), text)
    _write(os.path.join(os.path.dirname(package), "envforge.pth"), start)
    _lay_out_libdevice(settings["libdevice"])
    lacks_ptxas = settings["libraries"] and not settings["has_ptxas"]
    if lacks_ptxas and os.name != "nt" and not runtime.aborts_without_ptxas():
        _keep_foreign_ptxas_out()
    if settings["has_compilers"] and os.name != "nt":
        variables = json.dumps(toolchain.work_out(), sort_keys=True)
        _write(os.path.join(sys.prefix, toolchain.FILE), variables)
    constraints = os.path.join(sys.prefix, "share", "envforge", "constraints.txt")
    _write(constraints, "".join(line + "\n" for line in limits))
    # pip splits this setting at spaces, so the path goes in as a URL.
    _write(
        os.path.join(sys.prefix, "pip.ini" if os.name == "nt" else "pip.conf"),
        _PIP_CONFIGURATION.format(compat.file_url(constraints)) + more_settings,
    )
