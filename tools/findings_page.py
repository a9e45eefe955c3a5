"""Writes docs/findings.md from the data: python -m tools.findings_page"""

import textwrap
from pathlib import Path

from provisioner.system.locations import read_data

PAGE = Path(__file__).parent.parent / "docs" / "findings.md"
_INTRODUCTION = """\
# Finding codes

What [`envforge doctor`](failures.md#ask-the-doctor) can report: each code's cause, then its
cure. The doctor itself prints the commands, for your release and platform. This whole page is
written from `matrices/findings.toml` by `python -m tools.findings_page`.
"""


def render() -> str:
    parts = [_INTRODUCTION]
    for code, entry in sorted(read_data("findings")["findings"].items()):
        text = textwrap.fill(f"{entry['cause']} {entry['cure']}", 100, break_on_hyphens=False)
        parts += [f"## {code}\n", f"{text}\n"]
    rows = [
        f"| `{note['code']}` | {note.get('meaning', note['summary'])} |\n"
        for note in read_data("diagnoses")["notes"]
    ]
    return "\n".join([*parts, "## Notes\n", "| Code | Meaning |\n|---|---|\n" + "".join(rows)])


if __name__ == "__main__":
    PAGE.write_text(render())
