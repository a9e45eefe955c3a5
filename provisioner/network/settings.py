"""Reads the mirrors, proxies and certificates that people set for pip, uv and conda."""

import configparser
import os
import re
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from provisioner.errors import InputError
from provisioner.system.text import decode_text


@dataclass(frozen=True, kw_only=True)
class Access:
    """How to reach one family of servers."""

    proxies: dict[str, str] = field(default_factory=dict)
    verify: bool | str = True
    client_certificate: tuple[str, ...] = ()
    trusted_hosts: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class PypiSettings:
    index: str | None
    extra_indexes: tuple[str, ...]
    access: Access


@dataclass(frozen=True, kw_only=True)
class CondaSettings:
    alias: str | None
    channels: dict[str, str]
    access: Access

    def channel_url(self, name: str) -> str | None:
        """None leaves the choice to rattler's default."""
        if name in self.channels:
            return _checked_url(self.channels[name], f"for {name} (.condarc)").rstrip("/")
        return f"{self.alias.rstrip('/')}/{name}" if self.alias else None

    def public_channel_url(self, name: str) -> str | None:
        url = self.channel_url(name)
        return url and without_credentials(url)


def without_credentials(url: str) -> str:
    """Safe to write into a file: no user, password, conda token or query."""
    parts = urlsplit(url)
    path = re.sub(r"/t/[^/]+(?=/)", "", parts.path) if parts.netloc else parts.path
    return parts._replace(netloc=parts.netloc.rpartition("@")[2], path=path, query="").geturl()


def _first_variable(*names: str) -> str | None:
    return next((os.environ[name] for name in names if os.environ.get(name)), None)


def _general_ca_bundle() -> str | bool:
    return _first_variable("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE") or True


def _unreadable(path: Path, error: Exception) -> InputError:
    # The parser's own text quotes the line, which may hold a password.
    return InputError(
        "bad-configuration",
        f"{path} cannot be read ({type(error).__name__}).",
        ["mend the file, or move it aside"],
    )


def _checked_url(url: object, setting: str) -> str:
    try:
        parts = urlsplit(str(url))
        if parts.scheme == "file" or (parts.scheme in ("http", "https") and parts.hostname):
            _ = parts.port  # raises when it is no number
            return str(url)
    except ValueError:
        pass
    # Not quoted: no password can be told apart in a URL that does not parse.
    raise InputError(
        "bad-configuration",
        f"The setting {setting} is not an http, https or file URL.",
        ["write it as https://HOST/PATH, with any / ? # @ in a password percent-encoded"],
    )


def _pip_files() -> list[Path]:
    """In pip's order, the last one winning."""
    chosen = os.environ.get("PIP_CONFIG_FILE")
    if chosen == os.devnull:
        return []
    home = Path.home()
    if sys.platform == "win32":
        system = [Path(os.environ.get("PROGRAMDATA", "C:/ProgramData"), "pip/pip.ini")]
        user = [home / "pip/pip.ini", Path(os.environ.get("APPDATA", home), "pip/pip.ini")]
    else:
        folders = os.environ.get("XDG_CONFIG_DIRS", "/etc/xdg").split(os.pathsep)
        system = [*(Path(folder, "pip/pip.conf") for folder in folders), Path("/etc/pip.conf")]
        user = [
            home / ".pip/pip.conf",
            Path(os.environ.get("XDG_CONFIG_HOME", home / ".config"), "pip/pip.conf"),
            home / "Library/Application Support/pip/pip.conf",
        ]
    return [*system, *user, Path(sys.prefix, "pip.conf"), *([Path(chosen)] if chosen else [])]


def _pip_options() -> dict[str, str]:
    sections: dict[str, dict[str, str]] = {"global": {}, "install": {}}
    for path in filter(os.path.isfile, _pip_files()):
        parser = configparser.RawConfigParser(strict=False, inline_comment_prefixes=["#"])
        try:
            parser.read_string(_read_text(path))
        except (configparser.Error, UnicodeError, OSError) as error:
            raise _unreadable(path, error) from None
        for name, options in sections.items():
            if parser.has_section(name):
                options.update({key.replace("_", "-"): value for key, value in parser.items(name)})
    variables = {
        name.removeprefix("PIP_").lower().replace("_", "-"): value
        for name, value in os.environ.items()
        if name.startswith("PIP_") and value
    }
    return {**sections["global"], **sections["install"], **variables}


def read_pypi_settings() -> PypiSettings:
    pip = _pip_options()
    extra = _first_variable("UV_INDEX", "UV_EXTRA_INDEX_URL") or pip.get("extra-index-url", "")
    index = _first_variable("UV_DEFAULT_INDEX", "UV_INDEX_URL") or pip.get("index-url")
    trusted = _first_variable("UV_INSECURE_HOST") or pip.get("trusted-host", "")
    certificate = pip.get("client-cert") or _first_variable("SSL_CLIENT_CERT")
    return PypiSettings(
        index=_index_url(index) if index else None,
        extra_indexes=tuple(map(_index_url, extra.split())),
        access=Access(
            proxies=dict.fromkeys(("http", "https"), pip["proxy"]) if pip.get("proxy") else {},
            verify=os.path.expanduser(pip["cert"]) if pip.get("cert") else _general_ca_bundle(),
            client_certificate=(certificate,) if certificate else (),
            trusted_hosts=tuple(trusted.split()),
        ),
    )


def _index_url(text: str) -> str:
    name, equals, rest = text.partition("=")
    url = rest if equals and "/" not in name else text  # uv allows NAME=URL
    if "://" not in url:
        return Path(url).expanduser().absolute().as_uri()
    return _checked_url(url, "index-url or extra-index-url (pip.conf, PIP_*, UV_*)").rstrip("/")


def _condarc_files() -> list[Path]:
    home = Path.home()
    folders = [
        Path("/etc/conda"),
        *(Path(os.environ[name]) for name in ("CONDA_ROOT",) if name in os.environ),
        *(Path(os.environ[name]).parent.parent for name in ("CONDA_EXE",) if name in os.environ),
        Path(os.environ.get("XDG_CONFIG_HOME", home / ".config"), "conda"),
        home / ".conda",
    ]
    files = [folder / name for folder in folders for name in (".condarc", "condarc")]
    chosen = [Path(os.environ[name]) for name in ("CONDARC", "MAMBARC") if os.environ.get(name)]
    return [*files, home / ".condarc", home / ".mambarc", *chosen]


def condarc_options() -> dict[str, Any]:
    options: dict[str, Any] = {}
    for path in filter(os.path.isfile, _condarc_files()):
        import yaml

        try:
            loaded = dict(yaml.safe_load(os.path.expandvars(_read_text(path))) or {})
            for key in ("custom_channels", "mirrored_channels", "proxy_servers"):
                loaded[key] = {**options.get(key, {}), **(loaded.get(key) or {})}
            if "channels" in loaded:
                loaded["channels"] = list(loaded["channels"] or ())
        except (yaml.YAMLError, ValueError, TypeError, OSError) as error:
            raise _unreadable(path, error) from None
        options.update(loaded)
    for key in ("channel_alias", "ssl_verify"):
        if value := _first_variable(f"CONDA_{key.upper()}", f"MAMBA_{key.upper()}"):
            options[key] = value
    return options


def read_conda_settings() -> CondaSettings:
    options = condarc_options()
    listed = [str(url).rstrip("/") for url in options.get("channels") or () if "://" in str(url)]
    channels = {url.rpartition("/")[2]: url for url in reversed(listed)}
    for name, base in options.get("custom_channels", {}).items():
        channels[name] = f"{str(base).rstrip('/')}/{name}"
    for name, mirrors in options.get("mirrored_channels", {}).items():
        if mirrors:
            channels[name] = mirrors if isinstance(mirrors, str) else str(mirrors[0])
    verify: bool | str = str(options.get("ssl_verify", True))
    if str(verify).lower() in ("false", "no", "off", "0"):
        verify = False
    elif str(verify).lower() in ("true", "yes", "on", "1", "truststore", "<system>", "none", ""):
        verify = _general_ca_bundle()
    else:
        verify = os.path.expanduser(str(verify))
    certificate = (options.get("client_ssl_cert"), options.get("client_ssl_cert_key"))
    alias = options.get("channel_alias")
    return CondaSettings(
        alias=_checked_url(alias, "channel_alias (.condarc)") if alias else None,
        channels=channels,
        access=Access(
            proxies={key: url for key, url in options.get("proxy_servers", {}).items() if url},
            verify=verify,
            client_certificate=tuple(os.path.expanduser(str(c)) for c in certificate if c),
        ),
    )


def _read_text(path: Path) -> str:
    return decode_text(path.read_bytes())
