"""Writes docs/findings.md from the data: python -m tools.findings_page"""

import re
from pathlib import Path

from provisioner.system.locations import read_data

PAGE = Path(__file__).parent.parent / "docs" / "findings.md"
_INTRODUCTION = """\
# Finding codes

What [`envforge doctor`](doctor.md) can report. It fills in the words in capitals, and shows only
the steps that suit your release and platform. This page is written from `matrices/findings.toml`
by `python -m tools.findings_page`.
"""
_SHOWN_AS = {"build": "envforge create --tf VERSION", "pip": "pip"}


def _step(text: str) -> str:
    text = re.sub(r"@!?[\w-]+ ", "", text)
    text = re.sub(r"\{(\w+)\}", lambda found: _SHOWN_AS.get(found[1], found[1].upper()), text)
    return re.sub(r"(?m)^(\S.*)\n(?=    )", r"\1\n\n", text)


def render() -> str:
    parts = [_INTRODUCTION]
    for code, entry in sorted(read_data("findings")["findings"].items()):
        parts += [
            f"## {code}\n",
            entry["cause"] + "\n",
            *(_step(each) + "\n" for each in entry["fix"]),
        ]
    rows = [
        f"| `{note['code']}` | {_step(note['summary'])} |\n"
        for note in read_data("diagnoses")["notes"]
    ]
    return "\n".join([*parts, "## Notes\n", "| Code | Meaning |\n|---|---|\n" + "".join(rows)])


if __name__ == "__main__":
    PAGE.write_text(render())
