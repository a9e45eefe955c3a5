"""HTTP with the user's settings: retries, resumed downloads and checked hashes."""

import hashlib
import io
import os
import re
import ssl
import threading
import warnings
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import urlsplit
from urllib.request import url2pathname

import requests
import truststore
import zstandard
from requests.adapters import BaseAdapter, HTTPAdapter
from urllib3.exceptions import LocationValueError

from provisioner import __version__
from provisioner.errors import EnvforgeError, InputError, shorten
from provisioner.network.settings import Access
from provisioner.network.url import Origin, Url
from provisioner.system.files import rename

T = TypeVar("T")
ATTEMPTS = 5
FIRST_WAIT = 0.5  # seconds, doubled after each failure
_CHUNK = 1 << 17  # also the most that a kill loses of what was read
_NETWORK_HINTS = (
    "check the connection and run the same command again; downloads resume",
    "behind a proxy or mirror, set it in .condarc and pip.conf (see docs/networks.md)",
)
_CERTIFICATE_SETTINGS = (
    "name your organisation's CA bundle; the first one set counts: "
    "cert (pip.conf) or ssl_verify (.condarc), REQUESTS_CA_BUNDLE, CURL_CA_BUNDLE, SSL_CERT_FILE"
)
_MALFORMED = (
    requests.exceptions.InvalidURL,
    requests.exceptions.InvalidSchema,
    LocationValueError,
    UnicodeError,
)


class NotFoundError(EnvforgeError):
    """The server answered that it has no such file."""


class ForbiddenError(EnvforgeError):
    """HTTP 403, which is also how a bucket says that it has no such file."""

    was_logged_in = False


@dataclass(frozen=True, kw_only=True)
class Page:
    url: Url  # after any redirect
    status_code: int
    headers: Mapping[str, str]
    content: bytes


class _PassingError(Exception):
    """A fault that another attempt may not meet."""

    def __init__(self, reason: str, code: str = "network-error", wait: float = 0) -> None:
        super().__init__(reason)
        self.code = code
        self.wait = wait


class _FolderAdapter(BaseAdapter):
    """Serves file: URLs, which is how mirrors on a shared disk are named."""

    def send(self, request: requests.PreparedRequest, *_: Any, **__: Any) -> requests.Response:
        path = Path(url2pathname(urlsplit(request.url or "").path))
        path = path / "index.html" if path.is_dir() else path
        response = requests.Response()
        response.url = request.url or ""
        response.status_code = 200 if path.is_file() else 404
        response.raw = path.open("rb") if path.is_file() else io.BytesIO()
        return response

    def close(self) -> None:
        pass


class _SystemTrustAdapter(HTTPAdapter):
    """Trusts the system's certificates beside the bundle, as pip does."""

    def __init__(self) -> None:
        super().__init__()
        self._context = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)

    def build_connection_pool_key_attributes(
        self, request: requests.PreparedRequest, verify: Any, cert: Any = None
    ) -> Any:
        host, pool = super().build_connection_pool_key_attributes(request, verify, cert)
        return host, {**pool, "ssl_context": self._context} if verify else pool


class Client:
    def __init__(self, access: Access, base_urls: Iterable[Url], stop: threading.Event) -> None:
        _require_certificate_files(access)
        if not access.verify or access.trusted_hosts:  # the user's own choice, as in pip and conda
            warnings.filterwarnings("ignore", "Unverified HTTPS request")
        self._access = access
        self._stop = stop
        self._timeout = _idle_timeout()
        self._session = requests.Session()
        self._session.mount("file://", _FolderAdapter())
        self._session.mount("https://", _SystemTrustAdapter())
        self._session.headers["User-Agent"] = f"envforge/{__version__}"
        # An index's password also opens the files that it lists on the same host.
        self._logins: dict[Origin, Any] = {url.origin: url.login for url in base_urls if url.login}

    def get(
        self, url: Url, headers: Mapping[str, str], limit: int = 0, *, compress: bool = False
    ) -> Page:
        """`limit` is in bytes. `compress` packs the content with zstd as it arrives."""
        return self._persist(url, lambda: self._read(url, headers, limit, compress))

    def probe(self, url: Url) -> None:
        """Raises what `get` would, and reads no content."""
        self._persist(url, lambda: self._request(url, {}).close())

    def _read(self, url: Url, headers: Mapping[str, str], limit: int, compress: bool) -> Page:
        content, packer = io.BytesIO(), zstandard.ZstdCompressor(1).compressobj()
        with self._request(url, headers) as response:
            for chunk in response.iter_content(_CHUNK):
                content.write(packer.compress(chunk) if compress else chunk)
                if limit and content.tell() > limit:
                    message = f"The page at {url} is larger than {limit >> 20} MB."
                    raise EnvforgeError("network-error", message, ["check index-url in pip.conf"])
        content.write(packer.flush() if compress else b"")
        return Page(
            url=Url(response.url),
            status_code=response.status_code,
            headers=response.headers,
            content=content.getvalue(),
        )

    def download(self, url: Url, path: Path, sha256: str, advance: Callable[[int], None]) -> None:
        """The file appears at `path` only once its hash is right. An empty one fits any."""
        partial = path.with_name(path.name + ".part")
        partial.parent.mkdir(parents=True, exist_ok=True)
        partial.touch()
        advance(partial.stat().st_size)
        self._persist(
            url,
            lambda: self._fetch_rest(url, partial, sha256, advance),
            position=lambda: partial.stat().st_size,
        )
        rename(partial, path)

    def _fetch_rest(
        self, url: Url, partial: Path, sha256: str, advance: Callable[[int], None]
    ) -> None:
        with partial.open("r+b") as file:
            digest = hashlib.file_digest(file, "sha256")
            if digest.hexdigest() == sha256:
                return
            offset = file.tell()
            headers = {"Accept-Encoding": "identity"}
            if offset:
                headers["Range"] = f"bytes={offset}-"
            with self._request(url, headers) as response:
                if response.status_code != 206:
                    file.truncate(file.seek(0))
                    digest = hashlib.sha256()
                    advance(-offset)
                if response.status_code == 416:
                    raise _PassingError("the server would not resume")
                for chunk in response.iter_content(_CHUNK):
                    self._pause(0)
                    file.write(chunk)
                    digest.update(chunk)
                    advance(len(chunk))
            if sha256 and digest.hexdigest() != sha256:
                advance(-file.tell())
                file.truncate(0)
                reason = f"its sha256 is {digest.hexdigest()}, and the lock says {sha256}"
                raise _PassingError(reason, code="hash-mismatch")

    def _request(self, url: Url, headers: Mapping[str, str]) -> requests.Response:
        _, host, port = url.origin
        access = self._access
        trusted = {host, f"{host}:{port}"} & set(access.trusted_hosts)
        bypass = host is None or requests.utils.should_bypass_proxies(str(url), None)
        certificate: Any = access.client_certificate
        # Some servers label such a file as encoded, and its hash is that of the packed bytes.
        is_gzip = host and str(url).endswith((".gz", ".tgz"))
        response = self._session.get(
            url.reveal(with_login=False),
            headers={**headers, "Accept-Encoding": "identity"} if is_gzip else headers,
            stream=True,
            timeout=self._timeout,
            auth=self._logins.get(url.origin),
            proxies={} if bypass else access.revealed_proxies(),
            verify=False if trusted else access.verify,
            cert=certificate[0] if len(certificate) == 1 else certificate or None,
        )
        status = response.status_code
        if is_gzip:
            response.raw.headers.discard("Content-Encoding")
        if status < 400 or status == 416:
            return response
        response.close()
        if status in (408, 429) or status >= 500:
            wait = response.headers.get("Retry-After", "")
            seconds = min(float(wait), 60) if wait.isdecimal() else 0
            raise _PassingError(f"HTTP {status}", wait=seconds)
        message = f"{url} answered HTTP {status}."
        if status in (401, 403, 407):
            hint = "check the credentials in your index or channel URL, proxy setting or netrc"
            if status != 403:
                raise EnvforgeError("access-denied", message, [hint])
            error = ForbiddenError("access-denied", message, [hint])
            error.was_logged_in = "Authorization" in response.request.headers
            raise error
        hint = "your mirror may lack this file: check .condarc and pip.conf"
        raise NotFoundError("not-on-server", message, [hint])

    def _persist(
        self, url: Url, attempt: Callable[[], T], position: Callable[[], int] = lambda: 0
    ) -> T:
        failures = furthest = 0
        while True:
            try:
                return attempt()
            except requests.exceptions.SSLError as error:
                if re.search("CERTIFICATE_VERIFY_FAILED|CertVerificationError", str(error)):
                    raise _untrusted(url, self._access) from None
                fault = _PassingError("the secure connection broke")
            except _MALFORMED:  # its own text quotes the URL
                message = f"Cannot ask for {url}: its address, or the proxy's, is not usable."
                hint = "check the mirror and proxy settings, HTTPS_PROXY and HTTP_PROXY too"
                raise InputError("bad-configuration", message, [hint]) from None
            except requests.RequestException as error:
                fault = _PassingError(_cause(error))
            except _PassingError as error:
                fault = error
            # A flaky line that keeps delivering bytes is worth waiting for.
            failures = 1 if position() > furthest else failures + 1
            furthest = max(furthest, position())
            if failures >= (2 if fault.code == "hash-mismatch" else ATTEMPTS):
                hints: Iterable[str] = _NETWORK_HINTS
                if fault.code == "hash-mismatch":
                    hints = ["the server's copy is damaged or altered: try another mirror"]
                raise EnvforgeError(fault.code, f"Could not download {url}: {fault}.", hints)
            self._pause(max(fault.wait, FIRST_WAIT * 2 ** (failures - 1)))

    def _pause(self, seconds: float) -> None:
        if self._stop.wait(seconds):
            raise EnvforgeError("cancelled", "The download was cancelled.")


def _idle_timeout() -> float:
    text = os.environ.get("ENVFORGE_HTTP_TIMEOUT", "30")
    try:
        if 0 < float(text) < 1e6:
            return float(text)
    except ValueError:
        pass
    message = f"ENVFORGE_HTTP_TIMEOUT is {shorten(text)!r}, which is no number of seconds."
    raise InputError("bad-configuration", message, ["set it to a number such as 30"])


def _require_certificate_files(access: Access) -> None:
    for path in (access.verify, *access.client_certificate):
        if isinstance(path, str) and not os.path.exists(path):
            message = f"The certificate file {path} does not exist."
            raise InputError("bad-configuration", message, [_CERTIFICATE_SETTINGS])


def _untrusted(url: Url, access: Access) -> EnvforgeError:
    bundle = f" by {access.verify}" if isinstance(access.verify, str) else ""
    return EnvforgeError(
        "certificate-untrusted",
        f"The certificate of {url.origin[1]} is not trusted{bundle}.",
        [_CERTIFICATE_SETTINGS],
    )


def _cause(error: requests.RequestException) -> str:
    if isinstance(error, requests.exceptions.ProxyError):
        return "the proxy cannot be reached"
    if isinstance(error, requests.Timeout) or "timed out" in str(error):
        return "the server stopped answering"
    if isinstance(error, requests.exceptions.ChunkedEncodingError):
        return "the connection broke part way"
    return "the server cannot be reached"
