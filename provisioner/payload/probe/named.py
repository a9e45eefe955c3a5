"""Which packages the user named, from the environment's lock."""

import os
import re
from typing import List

from .. import runtime


def canonical(name):
    # type: (str) -> str
    return re.sub(r"[-_.]+", "-", name).lower()


def named_packages():
    # type: () -> List[str]
    """Python 3.5 has no TOML parser, and envforge writes its locks in one layout."""
    try:
        with open(os.path.join(runtime.PREFIX, "envforge.lock"), encoding="utf-8") as file:
            text = file.read()
    except (OSError, UnicodeError):
        return []
    lists = re.findall(r"(?m)^(?:packages|requirements) = \[\n((?: .*\n)+)", text)
    asked = re.findall(r'(?m)^ +"([\w.-]+)', "".join(lists))
    # Not conda's programs, nor what a marker or the solver left out.
    locked = re.findall(r'(?m)^\[\[(?:pypi|projects)\]\]\n(?:\w.*\n)*?name = "(.*)"', text)
    return sorted(set(map(canonical, asked)) & set(map(canonical, locked)))
