"""Writes docs/errors.md from the codes in the source: python -m tools.errors_page"""

import ast
import re
import tomllib
from collections.abc import Iterator
from pathlib import Path

from provisioner.matrix.fit import FitKind
from provisioner.resolver.candidate import NO_ROUTE
from provisioner.system.locations import PACKAGE

PAGE = Path(__file__).parent.parent / "docs" / "errors.md"
MEANINGS = Path(__file__).with_name("error_meanings.toml")
_INTRODUCTION = """\
# Error codes

With `--json`, a command that fails prints one of these as `error.code`, beside a message and hints
for the case at hand. [Formats](formats.md#exit-codes) has the exit codes, and the doctor has
[codes of its own](findings.md). `python -m tools.errors_page` writes this whole page.

| Code | Meaning |
|---|---|
"""
_TAKES_A_CODE = re.compile(r".*(Error|\.failure|\.__init__|Obstacle)")
_CODE = re.compile(r"[a-z0-9]+(-[a-z0-9]+)*")


def _codes_in(module: Path) -> Iterator[str]:
    for call in ast.walk(ast.parse(module.read_bytes())):
        if isinstance(call, ast.Call) and _TAKES_A_CODE.fullmatch(ast.unparse(call.func)):
            before_a_message = call.args[:-1][:1]
            named = [each.value for each in call.keywords if each.arg == "code"]
            for each in (*before_a_message, *named):
                if isinstance(each, ast.Constant) and _CODE.fullmatch(str(each.value)):
                    yield str(each.value)


def codes() -> set[str]:
    written = {code for module in PACKAGE.rglob("*.py") for code in _codes_in(module)}
    return written | {NO_ROUTE, str(FitKind.TOO_OLD), str(FitKind.TOO_NEW)}


def meanings() -> dict[str, str]:
    return tomllib.loads(MEANINGS.read_text(encoding="utf-8"))


def render() -> str:
    known = meanings()
    return _INTRODUCTION + "".join(f"| `{code}` | {known[code]} |\n" for code in sorted(codes()))


if __name__ == "__main__":
    PAGE.write_text(render())
