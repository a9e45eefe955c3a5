"""Keeps the results of tools.build_locks, and shows them in docs/support.md."""

import json
import re
from pathlib import Path
from typing import Any

from packaging.version import Version

from provisioner.system.text import format_size

RESULTS = Path(__file__).with_name("lock_results.json")
PAGE = Path(__file__).parent.parent / "docs" / "support.md"
_HEADING = """\
| TensorFlow | Python | CUDA | cuDNN | Download | Lock | Trains on CPU | Lists the stand-in GPU |
|---|---|---|---|---|---|---|---|
"""


def render(results: dict[str, dict[str, Any]]) -> str:
    rows = sorted(results.values(), key=lambda r: (Version(r["tensorflow"]), Version(r["cuda"])))
    lines = [
        (
            *(row[column] for column in ("tensorflow", "python", "cuda", "cudnn")),
            format_size(row["size"]),
            "shipped" if row["shipped"] else "solved",
            "yes" if row["trains"] and not row["failures"] else "no",
            "yes" if row["lists_gpu"] else "no",
        )
        for row in rows
    ]
    return _HEADING + "".join(f"| {' | '.join(cells)} |\n" for cells in lines)


def record(name: str, result: dict[str, Any]) -> None:
    results = json.loads(RESULTS.read_text()) if RESULTS.exists() else {}
    results[name] = result
    rows = [f" {json.dumps(key)}: {json.dumps(results[key])}" for key in sorted(results)]
    RESULTS.write_text("{\n" + ",\n".join(rows) + "\n}\n")
    table = re.compile(r"^\| TensorFlow \| Python.*\n(\|.*\n)*", re.MULTILINE)
    PAGE.write_text(table.sub(render(results), PAGE.read_text()))
