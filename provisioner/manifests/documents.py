"""TOML and JSON, parsed at a bounded cost, with their faults as refusals."""

import contextlib
import json
import re
from collections.abc import Iterator
from typing import Any

import tomli

from provisioner.errors import shorten
from provisioner.manifests.listing import KNOWN_FORMATS, unreadable

# A value costs far more memory than its text, so the marks that part values are counted first.
_MOST_TOML_VALUES = 300_000
_MOST_TOML_TABLES = 100_000
_MOST_MARKER_TERMS = 50_000
_MOST_JSON_VALUES = 750_000
_LONG_KEY = re.compile(r"(?m)^(?:[^=\n.#]*+\.){16}[^=\n]*+(?:=|(?<=\])$)")
_MEND = "mend it, or have its tool write it again"


def _refuse_crowded(count: int, limit: int, name: str) -> None:
    if count > limit:
        raise unreadable(name, f"it holds more than {limit} values.", KNOWN_FORMATS)


def refuse_long_markers(text: str, name: str) -> None:
    _refuse_crowded(text.count(" or ") + text.count(" and "), _MOST_MARKER_TERMS, name)


def load_toml(text: str, name: str) -> dict[str, Any]:
    _refuse_crowded(sum(map(text.count, "\n,[{")), _MOST_TOML_VALUES, name)
    _refuse_crowded(text.count("."), 2 * _MOST_TOML_VALUES, name)
    starts = re.findall(r"(?m)^[ \t]*+[\w\"'\[][^=\n#]*+", text)
    tables = sum(each.count(".") + each.count("[") for each in starts)
    _refuse_crowded(tables, _MOST_TOML_TABLES, name)
    refuse_long_markers(text, name)
    if _LONG_KEY.search(text):
        raise unreadable(name, "it is nested too deeply.", KNOWN_FORMATS)
    try:
        return tomli.loads(text, parse_float=str)  # or python_version = 3.10 would be 3.1
    except (ValueError, RecursionError) as error:
        problem = f"it is not valid TOML: {shorten(str(error), 200)}."
        raise unreadable(name, problem, _MEND) from None


def load_json(text: str, name: str) -> Any:
    _refuse_crowded(sum(map(text.count, ",[{")), _MOST_JSON_VALUES, name)
    try:
        return json.loads(text, parse_float=str, strict=False)
    except (ValueError, RecursionError) as error:
        raise unreadable(name, f"it is not valid JSON: {error}.", _MEND) from None


@contextlib.contextmanager
def expecting_shape(name: str) -> Iterator[None]:
    """Within it, a value of the wrong type is the file's fault."""
    try:
        yield
    except (AttributeError, TypeError, LookupError, RecursionError):
        problem = "a table or list has the wrong shape."
        raise unreadable(name, problem, "compare it with its tool's manual") from None


def table(parent: dict[str, Any], *keys: str) -> Any:
    for key in keys:
        parent = next((value for name, value in parent.items() if name.lower() == key), {})
    return parent
