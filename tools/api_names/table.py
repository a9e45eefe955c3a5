"""Merges the graphs of a package's releases into the one that api_names.py reads."""

import gzip
import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from provisioner.frameworks.api_names import FORMAT, table_path
from tools.api_names.site import Node

_State = tuple[int | None, ...]  # a node in each release
_Row = tuple[int, tuple[tuple[str, int, int | None], ...]]


def _product(graphs: Sequence[list[Node]]) -> list[_Row]:
    queue: list[_State] = [(0,) * len(graphs)]
    numbers = {queue[0]: 0}
    rows = []
    for state in queue:
        complete = 0
        offered: dict[str, int] = defaultdict(int)
        below: dict[str, list[int | None]] = defaultdict(lambda: [None] * len(graphs))
        for release, number in enumerate(state):
            if number is None:
                continue
            node = graphs[release][number]
            complete |= node.is_complete << release
            for name, child in node.children.items():
                offered[name] |= 1 << release
                if child is not None:
                    below[name][release] = child
        links = {name: tuple(below[name]) for name in sorted(below)}
        for link in links.values():
            if numbers.setdefault(link, len(queue)) == len(queue):
                queue.append(link)
        names = (
            (n, offered[n], numbers[links[n]] if n in links else None) for n in sorted(offered)
        )
        rows.append((complete, tuple(names)))
    return rows


def _without_repeats(rows: list[_Row]) -> list[_Row]:
    """tf.compat.v1 and v2 repeat most of the tree several times."""
    while True:
        numbers: dict[_Row, int] = {}
        moved = [numbers.setdefault(row, len(numbers)) for row in rows]
        if len(numbers) == len(rows):
            return rows
        rows = [
            (complete, tuple((n, mask, to if to is None else moved[to]) for n, mask, to in names))
            for complete, names in numbers
        ]


def merge(graphs: Sequence[list[Node]]) -> list[Any]:
    """Each node is [complete, {name: offered or [offered, node]}], with a bit for each release."""
    return [
        [complete, {name: mask if to is None else [mask, to] for name, mask, to in names}]
        for complete, names in _without_repeats(_product(graphs))
    ]


def write(table: str, graphs: Mapping[str, list[Node]], source: str) -> None:
    header = {"format": FORMAT, "source": source, "releases": list(graphs)}
    rows = [header, *merge(list(graphs.values()))]
    text = "".join(json.dumps(each, separators=(",", ":")) + "\n" for each in rows)
    table_path(table).write_bytes(gzip.compress(text.encode(), mtime=0))
