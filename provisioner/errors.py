"""Every failure that envforge expects, each with a stable code and a next step."""

import errno
import re
from collections.abc import Iterable
from functools import partial

_HIDDEN = "****"
# Every repeat here is bounded, or starts only where its run of characters does: lines can be long.
_SUSPECT_WORD = re.compile(r"(?<!\S)\S*?(?:[@?]|/t/)\S*")
_URL_START = re.compile(r"(?<=://)|(?:(?<=http:/)|(?<=https:/))(?!/)")  # a Path drops one slash
_HOST = re.compile(r"(?:[\w.-]*|\[[\w:.]*\])(?::\d*)?")
_DOTTED_HOST = re.compile(r"[\w.-]{1,253}\.[A-Za-z]{2,}|\d+\.\d+\.\d+\.\d+")
_CONDA_TOKEN = re.compile(r"(?<=/t/)[^/?#]+")
_QUERY = re.compile(r"(?<=\?)[^#]+")
_SHARING_VIOLATIONS, _FILENAME_EXCED_RANGE = (32, 33), 206  # from winerror.h
_CLOSING = "\"'`)]>.,:;"


def login_length(address: str) -> int:
    """How much of what follows :// is a user and password, with the @ that ends them."""
    authority = re.split(r"[/?#]", address, maxsplit=1)[0]
    host, last = authority.rpartition("@")[2], address.rfind("@") + 1
    # A password with a bare / ? or # leaves no host in the host's place. Other URLs have an @ in
    # their path by right: a git revision, or a view of a feed.
    is_split = (":" in host and not _HOST.fullmatch(host)) or (
        host and "." not in host and _DOTTED_HOST.match(address, last)
    )
    return last if is_split else len(authority) - len(host)


def _hide_logins(word: str) -> str:
    bare, *addresses = pieces = _URL_START.split(word)
    login, at, host = bare.rpartition("@")
    # With no scheme, only USER:PASSWORD@ can be told from a mail address or an image's digest.
    if ":" in login and ":\\" not in login and not host.startswith("sha256:"):
        opening = len(login) - len(login.lstrip("\"'`(["))
        bare = f"{login[:opening]}{_HIDDEN}{at}{host}"
    for number, address in enumerate(addresses):
        length = login_length(address)
        # Over ssh a user alone names the service's account, and commands need it.
        is_account = pieces[number].endswith("ssh://") and ":" not in address[:length]
        if length and not is_account:
            address = f"{_HIDDEN}@{address[length:]}"
        is_local = address.startswith("/")
        addresses[number] = address if is_local else _CONDA_TOKEN.sub(_HIDDEN, address)
    return bare + "".join(addresses)


def _hide_query(found: re.Match[str], *, is_url: bool) -> str:
    if not is_url and "=" not in found[0]:
        return found[0]
    fields = (field.partition("=") for field in found[0].split("&"))
    # A base64 token with no name ends in = too.
    return "&".join(
        f"{name}={_HIDDEN}" if value.strip("=") else _HIDDEN for name, _, value in fields
    )


def _redact_word(found: re.Match[str]) -> str:
    word = found[0].rstrip(_CLOSING)
    hide_query = partial(_hide_query, is_url="://" in word)
    return _QUERY.sub(hide_query, _hide_logins(word)) + found[0][len(word) :]


def redact(text: str) -> str:
    """Hide the user, password, conda token and query values of any URL that the text holds."""
    return _SUSPECT_WORD.sub(_redact_word, text)


def shorten(text: str, width: int = 80) -> str:
    """The one way to cut outside text: half of a URL no longer shows which part is secret."""
    text = redact(text)
    return text if len(text) <= width else f"{text[: width - 3]}..."


class EnvforgeError(Exception):
    """The job failed."""

    exit_code = 1

    def __init__(self, code: str, message: str, hints: Iterable[str] = ()) -> None:
        self.code = code
        self.message = redact(message)
        self.hints = tuple(redact(hint) for hint in hints)
        super().__init__(self.message)

    def to_json(self) -> dict[str, object]:
        return {"code": self.code, "message": self.message, "hints": list(self.hints)}


class InputError(EnvforgeError):
    """What the user gave cannot be used."""

    exit_code = 2


class NothingFitsError(EnvforgeError):
    """The request is well formed, and no stack satisfies it."""

    exit_code = 3

    def __init__(
        self, code: str, message: str, hints: Iterable[str] = (), alternatives: Iterable[str] = ()
    ) -> None:
        super().__init__(code, message, hints)
        self.alternatives = tuple(alternatives)

    def to_json(self) -> dict[str, object]:
        return {**super().to_json(), "alternatives": list(self.alternatives)}


class HeldOpenError(PermissionError):
    """Windows goes on refusing to rename or delete a file, as it does while one is in use."""


def disk_full(detail: str) -> EnvforgeError:
    return EnvforgeError(
        "disk-full",
        f"There is not enough disk space. {detail}",
        [
            "free some space, as `envforge cache prune` does, then run the same command again",
            "choose another path, or move the cache by setting ENVFORGE_CACHE_DIR",
        ],
    )


def path_too_long(detail: str) -> EnvforgeError:
    return InputError(
        "path-too-long",
        f"Windows allows a path 259 characters. {detail}",
        [
            r"choose a shorter path, such as C:\envs\tf; ENVFORGE_CACHE_DIR moves the cache",
            "or lift the limit, in a terminal that runs as administrator: reg add "
            r"HKLM\SYSTEM\CurrentControlSet\Control\FileSystem "
            "/v LongPathsEnabled /t REG_DWORD /d 1 /f",
        ],
    )


def explain_os_error(error: OSError) -> EnvforgeError:
    path = error.filename2 or error.filename
    detail = f"{path}: {error.strerror}" if path else str(error.strerror or error)
    if error.errno in (errno.ENOSPC, errno.EDQUOT):
        return disk_full(detail)
    if isinstance(error, HeldOpenError) or getattr(error, "winerror", None) in _SHARING_VIOLATIONS:
        hint = (
            "close any notebook, terminal or editor that uses it, or let the virus scanner "
            "finish, then run the same command again"
        )
        message = f"Another program is using {error.filename}: {error.strerror}"
        return EnvforgeError("path-in-use", message, [hint])
    if getattr(error, "winerror", None) == _FILENAME_EXCED_RANGE:
        return path_too_long(detail)
    unusable = (errno.EACCES, errno.EPERM, errno.EROFS, errno.ENOTDIR, errno.EISDIR)
    if error.errno in (*unusable, errno.ENAMETOOLONG, errno.ELOOP, errno.EEXIST):
        hint = "choose a path that you can write to; ENVFORGE_CACHE_DIR moves the cache"
        return InputError("path-unusable", f"Cannot use {detail}", [hint])
    return EnvforgeError("system-error", detail, ["check the path, then run the command again"])
