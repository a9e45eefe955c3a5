"""No solve takes a package from find-links, so none may take that package's namesake either."""

import contextlib
import os
from collections.abc import Iterable
from urllib.parse import unquote

from packaging.utils import parse_sdist_filename, parse_wheel_filename

from provisioner.errors import InputError
from provisioner.matrix.framework import FRAMEWORKS
from provisioner.network.client import Client, NotFoundError
from provisioner.network.index import PAGE_LIMIT, IndexFile, read_page
from provisioner.network.url import Url
from provisioner.system.files import sha256_of
from provisioner.system.quoting import quote


def _project_of(file_name: str) -> str | None:
    parse = parse_wheel_filename if file_name.endswith(".whl") else parse_sdist_filename
    try:
        return parse(file_name)[0]
    except ValueError:
        return None


def _is_variant(file_name: str) -> bool:
    """Such as torch 2.1.0+cpu. The index's is no stranger's, and the card decides between them."""
    ours = {name for each in FRAMEWORKS.values() for name in (each.module, *each.built_alike)}
    return "+" in file_name and _project_of(file_name) in ours


def _files_at(client: Client, link: Url) -> list[IndexFile]:
    """A link is to one package's file, to a folder, or to a page."""
    if _project_of(name := unquote(str(link).rpartition("/")[2])):
        return [IndexFile(name=name, page=link, link="", sha256=None)]
    if (folder := link.local_path) and os.path.isdir(folder):
        names = sorted(filter(_project_of, os.listdir(folder)))
        return [IndexFile(name=name, page=link / name, link="", sha256=None) for name in names]
    with contextlib.suppress(NotFoundError):
        return read_page(client.get(link, {}, PAGE_LIMIT))
    return []


class FindLinks:
    def __init__(self, client: Client, links: Iterable[Url]) -> None:
        self._files: dict[str | None, list[IndexFile]] = {}
        for link in links:
            for file in _files_at(client, link):
                self._files.setdefault(_project_of(file.name), []).append(file)

    def refuse_namesake(self, project: str, listed: Iterable[IndexFile]) -> None:
        """One that has a file in common with an index's project is that project."""
        files = [each for each in self._files.get(project, []) if not _is_variant(each.name)]
        hashes = {file.name: file.sha256 for file in listed if file.sha256}
        if files and not any(hashes[e.name] == _hash_of(e) for e in files if e.name in hashes):
            url = files[-1].url
            raise InputError(
                "bad-configuration",
                f"find-links has its own {project}, and envforge takes packages from indexes only.",
                [
                    f"give the file itself, such as: --with {quote(url.local_path or str(url))}",
                    "or take that place out of find-links (pip.conf, uv.toml, PIP_*, UV_*)",
                ],
            )


def _hash_of(file: IndexFile) -> str | None:
    return sha256_of(path) if (path := file.url.local_path) else file.sha256
