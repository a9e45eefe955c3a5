"""Writes docs/commands.md from the command line's own help: python -m tools.commands_page"""

import inspect
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import typer

from provisioner.cli.main import app

PAGE = Path(__file__).parent.parent / "docs" / "commands.md"
_INTRODUCTION = """\
# Commands and options

`python -m tools.commands_page` writes this whole page from the texts of `--help`.
"""
_SHARED = "Stack options"


def _commands(command: Any, words: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Any]]:
    yield words, command
    for name, each in getattr(command, "commands", {}).items():
        yield from _commands(each, (*words, name))


COMMANDS = dict(_commands(typer.main.get_command(app)))


def _row(parameter: Any) -> str:
    is_option = parameter.param_type_name == "option"
    names = ", ".join(sorted(parameter.opts, key=len)) if is_option else ""
    value = parameter.metavar or ("" if is_option else parameter.name.upper())
    meaning = parameter.help or ""
    if parameter.default and parameter.show_default:
        meaning += f" Default: {parameter.default}."
    return f"| `{f'{names} {value}'.strip()}` | {meaning.strip()} |\n"


def _table(rows: Iterable[str]) -> str:
    body = "".join(rows)
    return body and f"\n| Argument or option | Meaning |\n|---|---|\n{body}"


def render() -> str:
    """Typer's own generator would repeat the stack's options under each of seven commands."""
    shared = [_row(each) for each in COMMANDS["resolve",].params if "--json" not in each.opts]
    parts = [_INTRODUCTION]
    for words, command in COMMANDS.items():
        text = re.sub(r"Example: (.*)", r"```sh\n\1\n```", inspect.cleandoc(command.help))
        rows = [_row(each) for each in command.params if not each.hidden]
        if set(shared) <= set(rows):
            rows = [row for row in rows if row not in shared]
            text += f"\n\nIt also takes the [{_SHARED.lower()}](#stack-options)."
        parts.append(f"## {' '.join(('envforge', *words))}\n\n{text}\n{_table(rows)}")
    return "\n".join([*parts, f"## {_SHARED}\n{_table(shared)}"])


if __name__ == "__main__":
    PAGE.write_text(render())
