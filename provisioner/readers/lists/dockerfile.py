"""A Dockerfile's base image and install lines."""

import io
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath

from provisioner.errors import shorten
from provisioner.matrix.framework import FRAMEWORKS, Framework
from provisioner.readers.lists.documents import Document, NotIncludedError
from provisioner.readers.lists.line_formats import logical_lines, read_lines
from provisioner.readers.lists.listing import Entry, Listing, Part, unreadable
from provisioner.readers.lists.shell import read_commands
from provisioner.readers.lists.specs import installed_entry, pip_entry
from provisioner.system.locations import read_data

_LONGEST_EXPANSION = 1 << 20  # of all variables together
_VARIABLE = re.compile(r"\$(?:(\w+)|\{(\w+)(?::?-([^${}]*))?\})")
_ASSIGNMENT = re.compile(r"""(?<!\S)(\w+)=(?:"([^"]*)"|'([^']*)'|(\S*))""")
_HERE_DOCUMENT = re.compile(r"""'[^']*'|"[^"]*"|(?<!\S)\d?<<-? ?["']?([A-Za-z_][\w.-]*)["']?""")
_SHELL = re.compile(r"(\S*/)?(ba|da|z)?sh\b[^<>]*|")


@dataclass(kw_only=True)
class _Stage:
    name: str
    image: str
    where: str
    sources: set[str] = field(default_factory=set)  # the stages that it copies from
    commands: list[tuple[str, str]] = field(default_factory=list)


class _Variables:
    def __init__(self) -> None:
        self._values: dict[str, str] = {}
        self._expanded = 0

    def define(self, text: str, where: str) -> None:
        name, _, rest = text.partition(" ")
        if "=" not in name and rest:  # the old form: ENV NAME VALUE
            self._values[name] = self.expand(rest.strip().strip("\"'"), where)
            return
        for name, *values in _ASSIGNMENT.findall(text):
            self._values[name] = self.expand("".join(values), where)

    def expand(self, text: str, where: str) -> str:
        def value(found: re.Match[str]) -> str:
            known = self._values.get(found[1] or found[2])
            result = known or found[3] or (found[0] if known is None else "")
            self._expanded += len(result)
            if self._expanded > _LONGEST_EXPANSION:
                raise unreadable(where, "its variables expand to more than 1 MB.")
            return result

        return _VARIABLE.sub(value, text)


def _instructions(document: Document) -> Iterator[tuple[str, str, str, str]]:
    """Each with its place, value and here-documents, of which the parser knows nothing."""
    from dockerfile_parse import DockerfileParser

    lines, bodies = document.text.split("\n"), defaultdict(list)
    start, is_continued, ends = 0, False, list[str]()
    for number, line in enumerate(lines):
        if ends and not is_continued:
            lines[number] = ""
            if line.strip() == ends[0]:
                ends.pop(0)
            else:
                bodies[start].append(line)
        elif line.strip() and not line.lstrip().startswith("#"):
            start, is_continued = start if is_continued else number, line.rstrip().endswith("\\")
            if re.match(r"(?i)\s*(onbuild\s+)?(run|copy|add)\s", lines[start][:99]):
                ends += filter(None, _HERE_DOCUMENT.findall(line))
    if ends:
        raise unreadable(document.line(start + 1), "its here-document is not closed.")
    parser = DockerfileParser(fileobj=io.BytesIO("\n".join([*lines, "\n"]).encode()))
    for each in parser.structure:
        where, body = document.line(each["startline"] + 1), "\n".join(bodies[each["startline"]])
        yield where, each["instruction"], each["value"].strip(), body


def _base_packages(stage: _Stage) -> Iterator[Entry]:
    image, where = stage.image[:300], stage.where
    repository, _, tag = image.partition("@")[0].rpartition("/")[2].lower().partition(":")
    if python := re.search(r"py(?:thon)?-?(3)\.?(\d\d?)(?!\d)", f"{repository}{tag}"):
        yield installed_entry("python", f"{python[1]}.{python[2]}", where)
    for framework in (each for each in FRAMEWORKS.values() if re.search(each.images, repository)):
        entry = pip_entry(framework.module + _version_in(framework, repository, tag), where)
        yield replace(entry, is_in_image=True)


def _version_in(framework: Framework, repository: str, tag: str) -> str:
    if monthly := re.match(r"((?:1[7-9]|[2-9]\d)\.\d\d)-(tf2)?", tag):  # NVIDIA's
        firsts = framework.monthly_images or read_data("base_images")["nvidia"][monthly[2] or "tf1"]
        month = max((each for each in firsts if each <= monthly[1]), default=min(firsts))
        return f"=={firsts[month]}.*"
    before = f"^|{framework.short}|{framework.module}-"
    version = re.search(rf"(?:{before})v?([0-2]\.\d+)(\.\d+)?(?!\d)", tag)
    version = version or re.search(r"\.([12]-\d+)()", repository)  # Google's: tf2-gpu.2-6
    return f"=={version[1].replace('-', '.')}{version[2] or '.*'}" if version else ""


def _needed(stages: list[_Stage]) -> list[_Stage]:
    """The last stage, and those that it starts or copies from."""
    wanted = {str(len(stages) - 1)}
    needed = []
    for position, stage in reversed(list(enumerate(stages))):
        if wanted & {str(position), stage.name}:
            wanted |= {stage.image, *stage.sources}
            needed.append(stage)
    return needed[::-1]


def _from_context(document: Document, copied: dict[str, str], written: dict[str, str]) -> Document:
    """The build's folder is often a level or two above the Dockerfile's."""

    def find(path: str, where: str) -> Listing:
        if path in written:
            here = replace(document, text=written[path], name=f"{where}, {shorten(path)}")
            return Listing.of(read_lines(here))
        tried = [f"{up}{copied.get(path, path)}" for up in ("", "../", "../../")]
        if (found := document.first_present(tried, where)) is None:
            raise NotIncludedError("bad-manifest", f"{where}: there is no {path}.")
        return found

    return replace(document, include=find)


def read_dockerfile(document: Document) -> Iterator[Part]:
    stages: list[_Stage] = []
    variables, copied, written = _Variables(), {}, dict[str, str]()
    for where, instruction, value, body in _instructions(document):
        if instruction in ("ARG", "ENV"):
            variables.define(value, where)
            continue
        value, body = variables.expand(value, where), variables.expand(body, where)
        if body:
            value = _HERE_DOCUMENT.sub(lambda found: "" if found[1] else found[0], value).strip()
            files = re.findall(r">\s*(\S+)", value) if instruction == "RUN" else value.split()
            written |= {PurePosixPath(each).name: body for each in files[-1:]}
        words = [each for each in value.split() if not each.startswith("--")]
        if instruction == "FROM" and words:
            stages.append(_Stage(name=words[-1].lower(), image=words[0].lower(), where=where))
        elif instruction in ("COPY", "ADD") and stages:
            stages[-1].sources.update(re.findall(r"--from=(\S+)", value.lower()))
            paths = [each.strip('[]",') for each in words]
            copied.update({PurePosixPath(each).name: each for each in paths[:-1]})
            if len(paths) == 2 and PurePosixPath(paths[1]).suffix:
                copied[PurePosixPath(paths[1]).name] = paths[0]
        elif instruction == "RUN" and stages:
            is_list = value.startswith('["')
            stages[-1].commands.append(
                (where, re.sub(r'^\[|\]$|(?<=") ?,', " ", value) if is_list else value)
            )
            if _SHELL.fullmatch(" ".join(words)) and not re.match(r"#!.*python", body):
                stages[-1].commands += ((where, line) for _, line in logical_lines(body))
    needed = _needed(stages)
    bases = {each.name: each for stage in needed for each in _base_packages(stage)}
    commands = (each for stage in needed for each in stage.commands)
    yield read_commands(commands, _from_context(document, copied, written), bases.values())
