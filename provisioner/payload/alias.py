"""Lets tensorflow-cpu or tensorflow-gpu answer for `tensorflow`, which most projects require.

The alias is a distribution with no files. Its version has a local part that no index offers, so
pip accepts it for any range that holds the release, and can never fetch the real wheel instead.
It lies outside site-packages proper, so whatever lists that folder sees one TensorFlow.
"""

import os
import re
from typing import Dict, List, Optional, Tuple

FOLDER = "aliases"
_NAME = "tensorflow"
_BARRED = _NAME + "<0"
_BUILD = re.compile(_NAME + r"-[cg]pu==([\w.]+)$")
_METADATA = """\
Metadata-Version: 2.1
Name: {name}
Version: {version}
Summary: Another name for {build}, added by envforge. It holds no files.
Requires-Dist: {build}
"""


def alias_for(constraints, site):
    # type: (List[str], str) -> Optional[Tuple[List[str], Dict[str, str]]]
    """The constraints that admit it, and its files, by path within FOLDER.

    None where the name needs no alias.
    """
    build = next(filter(None, map(_BUILD.match, constraints)), None)
    if build is None or _BARRED not in constraints:
        return None
    version = build.group(1) + "+envforge"
    folder = "{}-{}.dist-info".format(_NAME, version)
    if any(name.startswith(_NAME + "-") for name in os.listdir(site)):
        return None  # the real one is there
    files = {
        "METADATA": _METADATA.format(name=_NAME, version=version, build=build.group(0)),
        "INSTALLER": "envforge\n",
        "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    files["RECORD"] = "".join("{}/{},,\n".format(folder, n) for n in [*sorted(files), "RECORD"])
    admitted = [_NAME + "==" + version if line == _BARRED else line for line in constraints]
    return admitted, {os.path.join(folder, name): files[name] for name in files}
