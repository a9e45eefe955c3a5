"""Lists a project's files on a Python package index (PEP 503 and 691)."""

import contextlib
import json
from dataclasses import dataclass, field
from html.parser import HTMLParser
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote, urldefrag, urljoin, urlsplit

from packaging.utils import canonicalize_name

from provisioner.errors import EnvforgeError
from provisioner.network.url import Url

if TYPE_CHECKING:
    from provisioner.network.client import Client, Page

PAGE_LIMIT = 64 << 20
_ACCEPT = "application/vnd.pypi.simple.v1+json, text/html;q=0.1"
_UNWANTED = object()
# html.parser asserts on a declaration that it does not know.
_DAMAGE = (
    *(ValueError, KeyError, TypeError, AttributeError),
    *(OverflowError, RecursionError, AssertionError),
)


@dataclass(frozen=True, kw_only=True)
class IndexFile:
    name: str
    page: Url
    link: str = field(repr=False)  # it may hold a token
    sha256: str | None
    size: int = 0
    uploaded: str | None = None
    requires_python: str | None = None
    is_yanked: bool = False

    @property
    def url(self) -> Url:
        """Made on demand, since a page lists thousands of files and a lock takes one."""
        try:
            return Url(urldefrag(urljoin(self.page.reveal(), self.link))[0])
        except ValueError:
            raise _not_an_index(self.page) from None


def _not_an_index(page: Url) -> EnvforgeError:
    message = f"{page} does not answer as a package index."
    return EnvforgeError("network-error", message, ["check index-url in pip.conf"])


class _Links(HTMLParser):
    def __init__(self, page_url: Url, only: str | None) -> None:
        super().__init__()
        self._page_url, self._only = page_url, only
        self._has_base = False
        self.files: list[IndexFile] = []

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        attributes = dict(attrs)
        link = attributes.get("href")
        if tag == "base" and link and not self._has_base:
            self._page_url, self._has_base = Url(urljoin(self._page_url.reveal(), link)), True
        if tag != "a" or not link or (self._only and self._only not in unquote(link)):
            return
        with contextlib.suppress(ValueError):  # a link that is no URL
            url, fragment = urldefrag(link)
            self.files.append(
                IndexFile(
                    name=unquote(urlsplit(url).path.rpartition("/")[2]),
                    page=self._page_url,
                    link=url,
                    sha256=fragment[7:] if fragment.startswith("sha256=") else None,
                    uploaded=attributes.get("data-upload-time"),
                    requires_python=attributes.get("data-requires-python"),
                    is_yanked="data-yanked" in attributes,
                )
            )


def _json_file(fields: dict[str, Any], page_url: Url) -> IndexFile:
    file = IndexFile(
        name=fields["filename"],
        page=page_url,
        link=fields["url"],
        sha256=fields["hashes"].get("sha256"),
        size=int(fields.get("size") or 0),
        uploaded=fields.get("upload-time"),
        requires_python=str(fields.get("requires-python") or "") or None,
        is_yanked=bool(fields.get("yanked")),
    )
    if not all(
        isinstance(each, str)
        for each in (file.name, file.link, file.sha256 or "", file.uploaded or "")
    ):
        raise TypeError
    return file


def read_page(page: "Page", only: str | None = None) -> list[IndexFile]:
    """With `only`, files of other names may be left out. A parsed page can take 50 MB."""

    def if_wanted(fields: dict[str, Any]) -> object:
        return fields if fields.get("filename", only) == only else _UNWANTED

    try:
        if "json" in page.headers.get("Content-Type", ""):
            files = json.loads(page.content, object_hook=if_wanted if only else None)["files"]
            return [_json_file(fields, page.url) for fields in files if fields is not _UNWANTED]
        links = _Links(page.url, only)
        links.feed(page.content.decode(errors="replace"))
        return links.files
    except _DAMAGE:
        raise _not_an_index(page.url) from None


def list_files(
    client: "Client", index: Url, project: str, only: str | None = None, *, is_main: bool = True
) -> list[IndexFile]:
    from provisioner.network.client import ForbiddenError, NotFoundError  # slow to import

    url = index / f"{canonicalize_name(project)}/"
    try:
        return read_page(client.get(url, {"Accept": _ACCEPT}, PAGE_LIMIT), only)
    except NotFoundError:
        pass
    except ForbiddenError as error:
        # PyTorch's index answers so for what it lacks. One that refuses us refuses its root too.
        if is_main or error.was_logged_in:
            try:
                client.probe(index / "")
            except (NotFoundError, ForbiddenError):
                raise error from None
    return []
