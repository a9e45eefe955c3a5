"""environment.yml. Nodes are read as text, so `python: 3.10` never becomes 3.1."""

import re
from collections.abc import Iterator

import yaml

from provisioner.errors import shorten
from provisioner.manifests import names
from provisioner.manifests.line_formats import read_line
from provisioner.manifests.listing import ENTRY_LIMIT, Include, LeftOut, Listing, Part, unreadable
from provisioner.manifests.specs import conda_entry

_DESCRIPTIVE = ("name", "channels", "prefix")
_DEEPEST = 10
_MOST_EVENTS = 4 * ENTRY_LIMIT
_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_EXPORTED = re.compile(r"(?:\S+::)?([\w.-]+)==?(\d[\w.+!]*)(=\S+)?")


def read_environment(text: str, name: str, include: Include) -> Listing:
    def place(node: yaml.Node) -> str:
        return f"{name}, line {node.start_mark.line + 1}"

    def scalar(node: yaml.Node) -> str:
        if not isinstance(node, yaml.ScalarNode):
            raise unreadable(place(node), "a package was expected here.")
        return str(node.value).strip()

    def items(node: yaml.Node) -> list[yaml.Node]:
        if isinstance(node, yaml.SequenceNode):
            return list(node.value)
        if isinstance(node, yaml.ScalarNode) and not node.value:
            return []
        raise unreadable(place(node), "a list was expected here, each entry after a dash.")

    def pair(key: yaml.Node, value: yaml.Node) -> Part:
        if scalar(key).lower() != "pip" or (isinstance(value, yaml.ScalarNode) and value.value):
            return conda_entry(f"{scalar(key)} {scalar(value)}", place(key))
        return Listing.of(read_line(scalar(each), place(each), include) for each in items(value))

    def dependencies(nodes: list[yaml.Node]) -> Listing:
        specs = [scalar(each) for each in nodes if isinstance(each, yaml.ScalarNode)]
        is_export = _is_export(specs, has_prefix=any(scalar(k) == "prefix" for k, _ in fields))
        listing = Listing.of(
            Listing.of(pair(*each) for each in node.value)
            if isinstance(node, yaml.MappingNode)
            else conda_entry(scalar(node), place(node), is_export=is_export)
            for node in nodes
            if node.value
        )
        if is_export:
            return listing.as_snapshot()
        # conda runs pip last, so pip's version of a package is the one that stays.
        by_pip = {e.name for e in listing.entries if e.requirement.specifier and not e.from_conda}
        standing = (
            each
            for each in listing.entries
            if not each.from_conda or names.native_name(each) or names.pypi_name(each) not in by_pip
        )
        return Listing(tuple(standing), listing.left_out)

    def parts() -> Iterator[Part]:
        for key, value in fields:
            field = scalar(key).lower()
            if field in ("python", "pip"):
                yield pair(key, value)
            elif field == "dependencies":
                yield dependencies(items(value))
            elif field not in _DESCRIPTIVE:
                yield LeftOut(shorten(field, 40), "it lists no packages", True, where=place(key))

    fields = _compose(text, name).value
    if sum(scalar(key).lower() == "dependencies" for key, _ in fields) > _DEEPEST:
        raise unreadable(name, "it has many `dependencies:` lists.", "merge them into one")
    return Listing.of(parts())


def _is_export(specs: list[str], *, has_prefix: bool) -> bool:
    """conda printed it, with or without builds, though a few lines may have been added since."""
    exact = [found for each in specs if (found := _EXPORTED.fullmatch(each[:200]))]
    has_patch = all(each[2].count(".") > 1 for each in exact if each[1] == "python")
    unasked = sum(names.is_plumbing(each[1]) for each in exact)
    return has_patch and len(exact) >= 0.8 * len(specs) and unasked >= (1 if has_prefix else 3)


def _compose(text: str, name: str) -> yaml.MappingNode:
    try:
        # An alias can make a small file stand for a huge one, and no package list needs any.
        depth = 0
        for count, event in enumerate(yaml.parse(text, _LOADER)):
            depth += isinstance(event, yaml.CollectionStartEvent)
            depth -= isinstance(event, yaml.CollectionEndEvent)
            if depth > _DEEPEST:
                raise unreadable(name, "it is nested too deeply.", "give an environment.yml")
            if count > _MOST_EVENTS:
                problem = f"it lists more than {ENTRY_LIMIT} packages."
                raise unreadable(name, problem, "give an environment.yml")
            if isinstance(event, yaml.AliasEvent) and event.start_mark:
                raise unreadable(
                    f"{name}, line {event.start_mark.line + 1}", "YAML aliases are not read."
                )
        root = yaml.compose(text, _LOADER)
    except yaml.YAMLError as error:
        line = re.findall(r"line (\d+)", str(error))
        where = f"{name}, line {line[-1]}" if line else name
        raise unreadable(
            where, f"it is not valid YAML: {getattr(error, 'problem', 'bad text')}."
        ) from None
    if not isinstance(root, yaml.MappingNode):
        raise unreadable(name, "it has no `dependencies:` list.", "give an environment.yml")
    return root
