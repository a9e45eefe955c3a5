"""Pipfile and pyproject.toml."""

import re
from typing import Any

import tomli

from provisioner.compat.requirements import parse_requirement
from provisioner.manifests.line_formats import Include, elsewhere
from provisioner.manifests.listing import Entry, LeftOut, Listing, Part, unreadable
from provisioner.manifests.specs import table_location, table_specifier

_OPTIONAL = "it is an optional or development package; add it with --with"
_MARKER_KEYS = ("sys_platform", "platform_system", "platform_machine", "os_name", "python_version")


class _Reader:
    def __init__(self, text: str, name: str) -> None:
        self._lines, self._name = text.split("\n"), name
        self.parts: list[Part] = []

    def where(self, word: str) -> str:
        """TOML parsers keep no positions, so this is the first line that starts the value."""
        pattern = re.compile(rf"""(^\s*|["']){re.escape(word)}(?![\w.-])""")
        number = next((i for i, line in enumerate(self._lines, 1) if pattern.search(line)), None)
        return f"{self._name}, line {number}" if number else self._name

    def add(self, text: str, word: str) -> None:
        where = self.where(word)
        if located := re.match(r"([\w.-]+)(\[.*\])?\s*@", text):
            self.parts.append(elsewhere(located[1], where, text))
        else:
            self.parts.append(Entry(requirement=parse_requirement(text, f"{where}: "), where=where))

    def add_python(self, specifier: object, word: str) -> None:
        if specifier is not None:
            self.add(f"python{table_specifier(str(specifier))}", word)

    def add_table(self, table: dict[str, Any]) -> None:
        for name, value in table.items():
            for choice in value if isinstance(value, list) else [value]:
                self._add_choice(name, choice if isinstance(choice, dict) else {"version": choice})

    def _add_choice(self, name: str, details: dict[str, Any]) -> None:
        if {"git", "path", "file", "url"} & details.keys():
            self.parts.append(elsewhere(name, self.where(name), table_location(name, details)))
            return
        if details.get("optional"):
            self.skip([name])
            return
        markers = [f"({details['markers']})"] if "markers" in details else []
        markers += [f"{key} {details[key]}" for key in _MARKER_KEYS if key in details]
        markers += [f"sys_platform == '{details['platform']}'"] if "platform" in details else []
        pythons = re.findall(
            r"([<>=!~]+)([\d.*]+)", table_specifier(str(details.get("python", "")))
        )
        markers += [f"python_version {operator} '{version}'" for operator, version in pythons]
        extras = f"[{','.join(details['extras'])}]" if details.get("extras") else ""
        text = f"{name}{extras}{table_specifier(str(details.get('version', '*')))}"
        self.add(text + (f"; {' and '.join(markers)}" if markers else ""), name)

    def skip(self, names: Any) -> None:
        for each in names:
            if isinstance(each, str) and (name := re.match(r"[\w.-]+", each)):
                self.parts.append(LeftOut(name[0].lower(), _OPTIONAL))


def _table(parent: dict[str, Any], *keys: str) -> Any:
    for key in keys:
        parent = next((value for name, value in parent.items() if name.lower() == key), {})
    return parent


def read_toml(text: str, name: str, include: Include) -> Listing:
    reader = _Reader(text, name)
    try:
        content = tomli.loads(text, parse_float=str)  # or python_version = 3.10 would be 3.1
        reader.add_table(_table(content, "packages"))
        requires = _table(content, "requires")
        reader.add_python(
            requires.get("python_version", requires.get("python_full_version")), "python_version"
        )
        project = _table(content, "project")
        if "dependencies" in project.get("dynamic", ()) and not _table(content, "tool", "poetry"):
            hint = "give the requirements file that it reads; envforge never runs a project's code"
            raise unreadable(reader.where("dynamic"), "its dependencies are computed.", hint)
        dependencies = project.get("dependencies", [])
        for requirement in [dependencies] if isinstance(dependencies, str) else dependencies:
            reader.add(requirement, requirement)
        reader.add_python(project.get("requires-python"), "requires-python")
        poetry = _table(content, "tool", "poetry")
        reader.add_table(_table(poetry, "dependencies"))
        for group in (
            _table(content, "dev-packages"),
            _table(poetry, "dev-dependencies"),
            *_table(project, "optional-dependencies").values(),
            *_table(content, "dependency-groups").values(),
            *(_table(each, "dependencies") for each in _table(poetry, "group").values()),
        ):
            reader.skip(group)
    except tomli.TOMLDecodeError as error:
        raise unreadable(name, f"it is not valid TOML: {error}.") from None
    except (AttributeError, TypeError, RecursionError):
        raise unreadable(
            name, "a table or list has the wrong shape.", "compare it with its tool's manual"
        ) from None
    return Listing.of(reader.parts)
