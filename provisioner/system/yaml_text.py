"""Loads other tools' YAML, after one quick pass has shown that it stands for nothing huge."""

import contextlib
import gc
from collections.abc import Iterator
from typing import Any

import yaml

VALUE_LIMIT = 300_000
DEPTH_LIMIT = 20
WORD_LIMIT = 10_000  # for unquoted text, which may be read as a number
_CHARACTERS_PER_VALUE = 200  # long text counts for more, since aliases repeat it too
_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)  # ten times as fast, and in every wheel


@contextlib.contextmanager
def _collector_paused() -> Iterator[None]:
    """It would walk the growing tree again and again, which doubles the time for a large file."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


def load_yaml(text: str) -> Any:
    """Raises ValueError with a clause that quotes nothing, since a line may hold a password."""
    try:
        if excess := _excess(text):
            raise ValueError(excess)
        try:
            with _collector_paused():
                return yaml.load(text, _LOADER)
        except (ValueError, LookupError, AttributeError, TypeError, OverflowError):
            raise yaml.YAMLError from None  # PyYAML lets a bad date or tagged value through
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        where = f" at line {mark.line + 1}" if mark else ""
        raise ValueError(f"it is not valid YAML{where}") from None


def _excess(text: str) -> str | None:
    """Counts values as if every alias were written out."""
    count = 0
    sizes: dict[str | None, int] = {}
    opened: list[tuple[str | None, int]] = []
    for event in yaml.parse(text, _LOADER):
        if isinstance(event, yaml.ScalarEvent):
            if len(event.value) > WORD_LIMIT and not event.style:
                return f"it has an unquoted value longer than {WORD_LIMIT:,} characters"
            sizes[event.anchor] = 1 + len(event.value) // _CHARACTERS_PER_VALUE
            count += sizes[event.anchor]
        elif isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, count))
            count += 1
            if len(opened) > DEPTH_LIMIT:
                return f"it is nested more than {DEPTH_LIMIT} levels deep"
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start = opened.pop()
            sizes[anchor] = count - start
        elif isinstance(event, yaml.AliasEvent):
            if any(event.anchor == anchor for anchor, _ in opened):
                return "it refers to itself"
            count += sizes.get(event.anchor, 0)
        if count > VALUE_LIMIT:
            return f"it stands for more than {VALUE_LIMIT:,} values"
    return None
