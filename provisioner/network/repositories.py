"""Turns package names into URLs and files, from the user's settings or the engines' defaults."""

import hashlib
import os
import threading
from collections.abc import Callable, Container, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from provisioner.engines import rattler_worker, uv
from provisioner.errors import EnvforgeError, InputError
from provisioner.matrix.files import find_vendor
from provisioner.matrix.releases import Vendor
from provisioner.model.route import PYPI
from provisioner.network import settings
from provisioner.network.logins import with_keyring_login
from provisioner.network.url import Url
from provisioner.system.files import write_atomically

if TYPE_CHECKING:
    from provisioner.network.client import Client
    from provisioner.network.find_links import FindLinks
    from provisioner.network.index import IndexFile
    from provisioner.network.repodata import Repodata

_FOR_PIP = {
    "UV_DEFAULT_INDEX": "PIP_INDEX_URL",
    "UV_INDEX": "PIP_EXTRA_INDEX_URL",
    "UV_INSECURE_HOST": "PIP_TRUSTED_HOST",
    "UV_OFFLINE": "PIP_NO_INDEX",
    "SSL_CERT_FILE": "PIP_CERT",
    "SSL_CLIENT_CERT": "PIP_CLIENT_CERT",
}


def _variable_for(vendor: Vendor) -> str:
    return f"ENVFORGE_{vendor.owner.upper()}_INDEX_URL"


def vendor_index(name: str) -> Url | None:
    """That of who publishes another build. None for any other name, such as pypi."""
    if name == PYPI or (vendor := find_vendor(name)) is None:
        return None
    variable = _variable_for(vendor)
    index = settings.checked_url(os.environ.get(variable) or vendor.index, variable)
    return index / name if vendor.is_variant else index


class Repositories:
    """Everything is lazy: a build from a warm cache never imports requests."""

    def __init__(self, cache_root: Path, *, offline: bool = False) -> None:
        self.offline = offline
        self.stop = threading.Event()
        self.dead_indexes: dict[Url, EnvforgeError] = {}  # extra ones that did not answer
        self._cache_root = cache_root
        self._guard = threading.RLock()
        self._channel_urls: dict[str, Url] = {}
        self._clients: dict[str, Client] = {}
        self._listings: dict[str, dict[Url, list[IndexFile]]] = {}

    @cached_property
    def conda(self) -> settings.CondaSettings:
        return settings.read_conda_settings()

    @cached_property
    def pypi(self) -> settings.PypiSettings:
        return settings.read_pypi_settings()

    @cached_property
    def indexes(self) -> tuple[Url, ...]:
        """The main index first."""
        named = self.pypi.extra_indexes
        extra = [url for url in named if not url.local_path or os.path.isdir(url.local_path)]
        main = self.pypi.index or settings.checked_url(
            uv.default_index(self._cache_root / "uv"), "for the index (uv.toml)"
        )
        indexes = dict.fromkeys((main, *extra))
        return tuple(map(with_keyring_login, indexes) if self.pypi.uses_keyring else indexes)

    @cached_property
    def _find_links(self) -> "FindLinks":
        from provisioner.network.find_links import FindLinks

        client = self._client("links", self.pypi.access, (*self.indexes, *self.pypi.find_links))
        return FindLinks(client, self.pypi.find_links)

    @property
    def _live_indexes(self) -> list[Url]:
        return [index for index in self.indexes if index not in self.dead_indexes]

    def blame_dead_index(self) -> None:
        """Call it when something is missing, since an index that did not answer may have it."""
        for error in self.dead_indexes.values():
            raise error

    def channel_url(self, channel: str) -> Url:
        with self._guard:
            if channel not in self._channel_urls:
                configured = self.conda.channel_url(channel)
                url = configured or Url(rattler_worker.call("channel_url", name=channel))
                self._channel_urls[channel] = url
            return self._channel_urls[channel]

    def conda_url(self, channel: str, subdir: str, file: str) -> Url:
        return self.channel_url(channel) / subdir / file

    def download_conda(
        self, channel: str, subdir: str, path: Path, sha256: str, advance: Callable[[int], None]
    ) -> None:
        client = self._conda_client(channel, path.name)
        client.download(self.conda_url(channel, subdir, path.name), path, sha256, advance)

    def _separate_index(self, vendor: str) -> Url | None:
        """None where the user's own indexes have the build, so that theirs alone are asked."""
        if not ((index := vendor_index(vendor)) and (known := find_vendor(vendor))):
            return None
        own, mark = self.project_files(known.packages[0]), f"+{vendor}-" * known.is_variant
        return None if any(e.name.endswith(".whl") and mark in e.name for e in own) else index

    def require_project(self, project: str, vendor: str) -> None:
        if not self.project_files(project, vendor):
            message = f"{self.index_for(vendor)} does not list {project}."
            raise EnvforgeError("not-on-server", message, [self.hint_for(vendor)])

    def listings(self, project: str, vendor: str = PYPI) -> dict[Url, list["IndexFile"]]:
        """A project's files on each index that has any."""
        theirs = self._separate_index(vendor)
        key = f"{vendor} {project}" if theirs else project
        if key not in self._listings:
            found = self._ask_indexes(project, vendor)
            for index in () if theirs else self.indexes[1:]:
                digest = hashlib.sha256(f"{index} {project}".encode()).hexdigest()[:16]
                once_listed = self._cache_root / "listed" / digest
                if index in found and not once_listed.exists():
                    write_atomically(once_listed, "")
                # While a private index is down, a stranger's namesake would take over.
                if index in self.dead_indexes and (index.login or once_listed.exists()):
                    raise self.dead_indexes[index]
            self._find_links.refuse_namesake(project, chain(*found.values()))
            self._listings[key] = found
        return self._listings[key]

    def project_files(self, project: str, vendor: str = PYPI) -> list["IndexFile"]:
        return [file for files in self.listings(project, vendor).values() for file in files]

    def _ask_indexes(
        self, project: str, vendor: str, only: str | None = None
    ) -> dict[Url, list["IndexFile"]]:
        from provisioner.network.index import list_files

        client = self._pypi_client(f"The file list of {project}", vendor)
        theirs, listings = self._separate_index(vendor), {}
        for index in [theirs] if theirs else self._live_indexes:
            is_main = bool(theirs) or index == self.indexes[0]
            try:
                listings[index] = list_files(client, index, project, only, is_main=is_main)
            except EnvforgeError as error:
                if theirs:
                    error.hints = (self.hint_for(vendor), *error.hints)
                if is_main or error.code != "network-error":
                    raise
                self.dead_indexes[index] = error
        return {index: files for index, files in listings.items() if files}

    def projects_files(self, projects: Iterable[str]) -> dict[str, list["IndexFile"]]:
        names = sorted(projects)
        with ThreadPoolExecutor(8) as pool:
            return dict(zip(names, pool.map(self.project_files, names), strict=True))

    def index_for(self, vendor: str) -> Url:
        return self._separate_index(vendor) or self.indexes[0]

    def hint_for(self, vendor: str) -> str:
        """Names the setting that chose its index."""
        if self._separate_index(vendor) and (known := find_vendor(vendor)):
            return f"to take this build from another index, set {_variable_for(known)}"
        return "check index-url in pip.conf"

    def pypi_url(self, project: str, file_name: str, sha256: str | None, vendor: str = PYPI) -> Url:
        if vendor == PYPI and project not in self._listings:
            listings = self._ask_indexes(project, vendor, only=file_name)
        else:
            listings = self.listings(project, vendor)
        named = [file for files in listings.values() for file in files if file.name == file_name]
        if not named:
            self.blame_dead_index()
            raise EnvforgeError(
                "not-on-server",
                f"{self.index_for(vendor)} does not list {file_name}.",
                [f"your mirror may lack this file: {self.hint_for(vendor)}"],
            )
        return max(named, key=lambda file: (file.sha256 == sha256, file.sha256 is None)).url

    def download_pypi(
        self,
        project: str,
        path: Path,
        sha256: str,
        advance: Callable[[int], None],
        vendor: str = PYPI,
    ) -> None:
        client = self._pypi_client(path.name, vendor)
        client.download(self.pypi_url(project, path.name, sha256, vendor), path, sha256, advance)

    def read_pypi(self, url: Url, vendor: str = PYPI) -> bytes:
        return self._pypi_client(str(url), vendor).get(url, {}).content

    def repodata(self, channel: str) -> "Repodata":
        from provisioner.network.repodata import Repodata

        client = partial(self._conda_client, channel, f"The package list of {channel}")
        cache = self._cache_root / "repodata"
        return Repodata(self.channel_url(channel), client, cache, offline=self.offline)

    def uv_variables(
        self, vendored: Mapping[str, str] | None = None, first: Container[Url] = ()
    ) -> dict[str, str]:
        """The settings in uv's terms. Variables keep credentials off the command line."""
        *others, last = sorted(self._live_indexes, key=lambda index: index not in first)
        access = self.pypi.access
        # uv keeps a login out of its cache, but not a token in the path or the query.
        pages = [
            index / f"{project}/"
            for project, vendor in (vendored or {}).items()
            if (index := self._separate_index(vendor)) and self.project_files(project, vendor)
        ]
        has_token = any(url.reveal(with_login=False) != str(url) for url in (*self.indexes, *pages))
        variables = {
            # Single pages, so that no other package can come from a vendor's index.
            "UV_FIND_LINKS": ",".join(page.reveal() for page in pages),
            # For each version uv looks only at the first index that has it, and at its default
            # last. An extra index with a wheel for just one Python must not hide the others.
            "UV_INDEX": " ".join(url.reveal() for url in others),
            "UV_DEFAULT_INDEX": last.reveal(),
            "UV_INDEX_STRATEGY": "unsafe-best-match",  # what extra indexes mean to pip
            "UV_INSECURE_HOST": " ".join(access.trusted_hosts),
            "UV_OFFLINE": "1" if self.offline or self.pypi.no_index else "",
            "UV_NO_CACHE": "1" if has_token else "",
            "UV_SYSTEM_CERTS": "1",
            "SSL_CERT_FILE": access.verify if isinstance(access.verify, str) else "",
            "SSL_CLIENT_CERT": "".join(access.client_certificate[:1]),
        }
        for scheme, proxy in access.revealed_proxies().items():
            variables[f"{scheme.upper()}_PROXY"] = variables[f"{scheme}_proxy"] = proxy
        return {name: value for name, value in variables.items() if value}

    def pip_variables(self) -> dict[str, str]:
        """The same in pip's terms."""
        import ssl  # slow to import

        variables, certificates = self.uv_variables(), ssl.get_default_verify_paths().cafile
        variables.setdefault("SSL_CERT_FILE", certificates or "")
        return {_FOR_PIP.get(name, name): value for name, value in variables.items() if value}

    def _conda_client(self, channel: str, wanted: str) -> "Client":
        self._require_network(wanted)
        return self._client(channel, self.conda.access, (self.channel_url(channel),))

    def _pypi_client(self, wanted: str, vendor: str = PYPI) -> "Client":
        self._require_network(wanted)
        if self.pypi.no_index:
            message = f"{wanted} has to come from an index, and the setting no-index forbids that."
            hints = [
                "to use the indexes all the same, set PIP_NO_INDEX=0",
                "or carry a pack over from another machine: envforge pack --help",
            ]
            raise InputError("bad-configuration", message, hints)
        if theirs := self._separate_index(vendor):
            return self._client(f"index of {vendor}", self.pypi.access, (theirs,))
        with self._guard:
            return self._client("", self.pypi.access, self.indexes)

    def _client(self, key: str, access: settings.Access, urls: tuple[Url, ...]) -> "Client":
        from provisioner.network.client import Client

        with self._guard:
            if key not in self._clients:
                self._clients[key] = Client(access, urls, self.stop)
            return self._clients[key]

    def _require_network(self, wanted: str) -> None:
        if self.offline:
            raise EnvforgeError(
                "not-cached",
                f"{wanted} is not in the cache, and --offline forbids a download.",
                ["run once without --offline, or carry a pack over: envforge pack --help"],
            )
