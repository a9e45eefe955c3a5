"""What an environment holds, read from its files without running anything in it."""

import json
import locale
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from email.parser import HeaderParser
from pathlib import Path
from typing import Any, TypeVar

from packaging.direct_url import DirectUrl, DirectUrlValidationError, DirInfo
from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name, is_normalized_name
from packaging.version import Version

from provisioner.errors import InputError
from provisioner.lockfile import lock_file
from provisioner.lockfile.lock import Lock
from provisioner.matrix.files import load_matrix
from provisioner.matrix.framework import FRAMEWORKS, Framework
from provisioner.prefix import state
from provisioner.prefix.layout import Prefix
from provisioner.requirements import renamed

T = TypeVar("T")
_IN_ACTIVATE = re.compile(r"""(?m)^[ \t]*(?:export )?VIRTUAL_ENV=["']?(/[^"'\n]*)""")
# As venv and virtualenv write it, and as uv does.
_IN_ACTIVATE_BAT = re.compile(r"""(?:VIRTUAL_ENV=|for %%i in \()"?((?:\w:|\\)\\[^"\r\n]*)""")
_SITES = ("lib64/python*/site-packages", "lib/python*/site-packages", "Lib/site-packages")
_FOLDER_NAME = re.compile(r"(.+?)(?:-(\d[^-]*))?(?:-py\d.*)?\.(?:dist-info|egg-info|egg)$")


@dataclass(frozen=True, kw_only=True)
class Distribution:
    name: str
    version: Version | None
    metadata: Path
    requires: tuple[Requirement, ...] = ()
    installer: str = ""
    direct_url: DirectUrl | None = None  # where it came from, if not from an index
    is_whole: bool = True

    @property
    def is_editable(self) -> bool:
        return bool(
            self.direct_url and self.direct_url.dir_info and self.direct_url.dir_info.editable
        )


@dataclass(frozen=True, kw_only=True)
class CondaRecord:
    name: str
    version: str
    build: str
    depends: tuple[str, ...]
    files: tuple[str, ...]
    paths: tuple[dict[str, Any], ...]

    @property
    def file(self) -> str:
        return f"conda-meta/{self.name}-{self.version}-{self.build}.json"


@dataclass(frozen=True, kw_only=True)
class Inventory:
    prefix: Prefix
    python: Version | None
    site_packages: Path | None
    distributions: tuple[Distribution, ...]
    conda: dict[str, CondaRecord]
    lock: Lock | None
    made_at: Path | None  # where it was created, if its files say

    def find(self, name: str) -> Distribution | None:
        """The most recently written, should an interrupted upgrade have left two."""
        found = [each for each in self.distributions if each.name == name]
        return max(
            found, key=lambda each: (each.is_whole, each.metadata.lstat().st_mtime), default=None
        )

    def version_of(self, name: str) -> Version | None:
        found = self.find(name)
        return found.version if found else None

    @property
    def frameworks(self) -> list[Framework]:
        """Those that are installed, after that of its lock."""
        names = {each.name for each in self.distributions}
        found = (e for e in FRAMEWORKS.values() if names & load_matrix(e).distributions.keys())
        return list(dict.fromkeys([*([self.lock.plan.framework] if self.lock else []), *found]))

    @property
    def was_moved(self) -> bool:
        return self.made_at is not None and os.path.realpath(self.made_at) != str(self.prefix)

    @property
    def base(self) -> str | None:
        """Where a virtualenv's Python is from. Before release 20, virtualenv had its own note."""
        note = self.site_packages and _read(self.site_packages.with_name("orig-prefix.txt"))
        return venv_settings(self.prefix).get("home", note or None)

    @property
    def has_interpreter(self) -> bool:
        home = self.base
        return self.prefix.interpreter.exists() and (home is None or os.path.isdir(home))


def _read(path: Path, encoding: str = "utf-8") -> str:
    try:
        with path.open("rb") as file:
            return file.read(32 << 20).decode(encoding, "replace").replace("\0", "")
    except OSError:
        return ""


def _read_json(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(_read(path)))
    except (ValueError, TypeError, RecursionError):
        return {}


def _items(table: object, key: str, kind: type[T]) -> tuple[T, ...]:
    """A record may hold anything, and the rest of a broken environment must still be read."""
    found = table.get(key) if isinstance(table, dict) else None
    return (
        tuple(each for each in found if isinstance(each, kind)) if isinstance(found, list) else ()
    )


def _is_path(value: object) -> bool:
    try:
        return isinstance(value, str) and b"\0" not in os.fsencode(value)
    except UnicodeError:
        return False


def venv_settings(prefix: Prefix) -> dict[str, str]:
    found = re.findall(r"(?m)^([\w-]+) *=(.*)", _read(prefix / "pyvenv.cfg"))
    return {name: value.strip() for name, value in found}


def _version(text: str | None) -> Version | None:
    try:
        return Version(text or "")
    except ValueError:
        return None


def _requirements(lines: list[str]) -> tuple[Requirement, ...]:
    parsed = []
    for line in lines:
        try:
            requirement = Requirement(line)
        except (InvalidRequirement, RecursionError):
            # Old metadata allowed more; the name still counts.
            name = re.match(r"[A-Za-z0-9]([\w.-]*[A-Za-z0-9])?", line, re.ASCII)
            if name is None or "extra" in line:
                continue
            requirement = Requirement(name[0])
        parsed.append(renamed(requirement, canonicalize_name(requirement.name)))
    return tuple(parsed)


def _direct_url(path: Path) -> DirectUrl | None:
    try:
        return DirectUrl.from_dict(_read_json(path / "direct_url.json"))
    except DirectUrlValidationError:  # absent, or half written
        return None


def _distribution(path: Path, direct_url: DirectUrl | None = None) -> Distribution | None:
    named = _FOLDER_NAME.match(path.name)
    if named is None or path.name.startswith(("~", "-", ".")):  # pip's leftovers
        return None
    folder = path / "EGG-INFO" if path.suffix == ".egg" else path
    text = _read(folder / "METADATA") or _read(folder / "PKG-INFO") or _read(path)
    headers = HeaderParser().parsestr(text.replace("\r\n", "\n").partition("\n\n")[0])
    name = canonicalize_name(str(headers.get("Name") or named[1]).strip())
    if not is_normalized_name(name):
        return None
    requires = (
        headers.get_all("Requires-Dist") or _read(folder / "requires.txt").partition("[")[0].split()
    )
    return Distribution(
        name=name,
        version=_version(str(headers.get("Version", ""))) or _version(named[2]),
        metadata=path,
        requires=_requirements([str(each) for each in requires]),
        installer=_read(path / "INSTALLER").strip(),
        direct_url=direct_url or _direct_url(path),
        is_whole="Version" in headers,
    )


def _developed(link: Path) -> Distribution | None:
    """`setup.py develop` keeps the metadata in the source, to which an .egg-link points."""
    linked = _read(link, locale.getencoding()).partition("\n")[0].strip()
    source = Path(os.path.normpath(link.parent / linked))
    editable = DirectUrl(url=source.as_uri(), dir_info=DirInfo(editable=True))
    if metadata := next(source.glob("*.egg-info"), None):
        return _distribution(metadata, editable)
    name = canonicalize_name(link.stem)
    return Distribution(name=name, version=None, metadata=link, direct_url=editable)


def _distributions(site_packages: Path, conda: Iterable[CondaRecord]) -> Iterator[Distribution]:
    """Some conda packages name no installer, and their RECORD has the builder's paths."""
    of_conda = {
        path.split("/")[-2] for each in conda for path in each.files if path.endswith("/RECORD")
    }
    for path in sorted(site_packages.iterdir()):
        if found := _developed(path) if path.suffix == ".egg-link" else _distribution(path):
            is_conda_s = not found.installer and found.metadata.name in of_conda
            yield replace(found, installer="conda") if is_conda_s else found


def conda_records(prefix: Prefix) -> dict[str, CondaRecord]:
    records = {}
    for path in sorted(prefix.path.glob("conda-meta/*-*-*.json")):
        name, version, build = path.stem.rsplit("-", 2)  # true even of a half-written file
        content = _read_json(path)
        records[name] = CondaRecord(
            name=name,
            version=version,
            build=build,
            depends=tuple(spec.partition(" ")[0] for spec in _items(content, "depends", str)),
            files=tuple(filter(_is_path, _items(content, "files", str))),
            paths=_items(content.get("paths_data"), "paths", dict),
        )
    return records


def made_at(prefix: Prefix) -> Path | None:
    if (path := _read_json(prefix / state.COMPLETE).get("path")) and _is_path(path):
        return Path(path)
    if prefix.platform.is_windows:
        found = _IN_ACTIVATE_BAT.search(_read(prefix.activation_script))
        # A path in another code page than UTF-8 cannot be compared.
        return Path(found[1]) if found and "\ufffd" not in found[1] else None
    if assigned := _IN_ACTIVATE.findall(_read(prefix.scripts / "activate")):
        return Path(assigned[-1])
    shebang = re.match(r"#!(/\S+)/bin/python[\d.]*\n", _read(prefix.scripts / "pip"))
    return Path(shebang[1]) if shebang else None


def _read_lock(prefix: Prefix) -> Lock | None:
    try:
        return lock_file.read(prefix.lock_path)
    except InputError as error:
        if error.code == "lock-too-new":
            raise
        return None


def take_inventory(prefix: Prefix) -> Inventory:
    folders = {
        folder.resolve(): folder
        for pattern in _SITES
        for folder in prefix.path.glob(pattern)
        if folder.is_dir() and not folder.parent.is_symlink()  # conda links python3.1 to python3.10
    }
    # After an upgrade of the base Python, the packages stay under the old version's name.
    site_packages = max(
        folders.values(),
        key=lambda each: (
            [any(each.glob(f"{e.module}*")) for e in FRAMEWORKS.values()],
            len(os.listdir(each)),
        ),
        default=None,
    )
    conda, settings = conda_records(prefix), venv_settings(prefix)
    clues = [
        site_packages.parent.name if site_packages else "",
        conda["python"].version if "python" in conda else "",
        settings.get("version") or settings.get("version_info", ""),
    ]
    python = re.search(r"(?a)\d\.\d+", " ".join(clues))
    return Inventory(
        prefix=prefix,
        python=Version(python[0]) if python else None,
        site_packages=site_packages,
        distributions=tuple(_distributions(site_packages, conda.values()) if site_packages else ()),
        conda=conda,
        lock=_read_lock(prefix),
        made_at=made_at(prefix),
    )
