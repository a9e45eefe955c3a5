"""environment.yml. Nodes are read as text, so `python: 3.10` never becomes 3.1."""

import re
from collections.abc import Iterator

import yaml

from provisioner.manifests.line_formats import Include, read_line
from provisioner.manifests.listing import LeftOut, Listing, Part, unreadable
from provisioner.manifests.specs import conda_entry

_DESCRIPTIVE = ("name", "channels", "prefix")
_DEEPEST = 10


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

    def parts() -> Iterator[Part]:
        for key, value in _compose(text, name).value:
            field = scalar(key).lower()
            if field == "python":
                yield pair(key, value)
            elif field == "dependencies":
                for item in items(value):
                    if isinstance(item, yaml.MappingNode):
                        yield from (pair(*each) for each in item.value)
                    else:
                        yield conda_entry(scalar(item), place(item))
            elif field not in _DESCRIPTIVE:
                yield LeftOut(field[:40], "it lists no packages", True, where=place(key))

    return Listing.of(parts())


def _compose(text: str, name: str) -> yaml.MappingNode:
    try:
        # An alias can make a small file stand for a huge one, and no package list needs any.
        depth = 0
        for event in yaml.parse(text, yaml.BaseLoader):
            depth += isinstance(event, yaml.CollectionStartEvent)
            depth -= isinstance(event, yaml.CollectionEndEvent)
            if depth > _DEEPEST:
                raise unreadable(name, "it is nested too deeply.", "give an environment.yml")
            if isinstance(event, yaml.AliasEvent) and event.start_mark:
                raise unreadable(
                    f"{name}, line {event.start_mark.line + 1}", "YAML aliases are not read."
                )
        root = yaml.compose(text, yaml.BaseLoader)
    except yaml.YAMLError as error:
        line = re.findall(r"line (\d+)", str(error))
        where = f"{name}, line {line[-1]}" if line else name
        raise unreadable(
            where, f"it is not valid YAML: {getattr(error, 'problem', 'bad text')}."
        ) from None
    if not isinstance(root, yaml.MappingNode):
        raise unreadable(name, "it has no `dependencies:` list.", "give an environment.yml")
    return root
