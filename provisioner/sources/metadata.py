"""A project's name, version and requirements: from its files, or else from its build."""

import contextlib
import re
import tempfile
import warnings
import zipfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from packaging.markers import Marker
from packaging.metadata import parse_email
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from provisioner.engines.uv import OLDEST_PYTHON, run_uv
from provisioner.errors import EnvforgeError, InputError, shorten
from provisioner.payload import toolchain
from provisioner.readers.lists.documents import load_toml
from provisioner.readers.lists.listing import ENTRY_LIMIT
from provisioner.requirements import refuse_oversized, renamed
from provisioner.sources.setup_script import project_table
from provisioner.store.store import Store
from provisioner.system import processes
from provisioner.system.text import decode_text

_SIZE_LIMIT = 1 << 20
_EXTRA = re.compile(r'extra == "([^"]*)"')
_ALWAYS, _NEVER = 'python_version >= "0"', 'python_version < "0"'
_PLAIN_TOOL = re.compile(r"(?i)(setuptools|wheel|cython|(oldest-supported-)?numpy)(?![\w.-])")
# As pip does it, so that a script written for distutils gets setuptools' commands.
_RUN_SETUP = (
    "import setuptools, sys; sys.argv[0] = __file__ = 'setup.py'; "
    "exec(compile(open(__file__, 'rb').read(), __file__, 'exec'))"
)
_STATED = {"name", "version", "dependencies", "optional-dependencies", "requires-python"}


@dataclass(frozen=True, kw_only=True)
class Metadata:
    name: str
    version: str
    python: SpecifierSet
    extras: frozenset[str]
    requires: tuple[Requirement, ...]

    def needs(self, extras: Iterable[str]) -> list[Requirement]:
        """With these extras. Other markers stay, since the Python may still change."""
        chosen = set(extras)

        def settle(found: re.Match[str]) -> str:
            return _ALWAYS if canonicalize_name(found[1]) in chosen else _NEVER

        needed = []
        for each in self.requires:
            marker = _EXTRA.sub(settle, str(each.marker or ""))
            if marker != _NEVER:
                copy = renamed(each, canonicalize_name(each.name))
                copy.url = each.url
                copy.marker = Marker(marker) if marker not in ("", _ALWAYS) else None
                needed.append(copy)
        return needed


def _metadata(
    name: str, version: str, python: str, extras: Iterable[str], requires: Iterable[Requirement]
) -> Metadata:
    return Metadata(
        name=canonicalize_name(name, validate=True),
        version=str(Version(version)),
        python=SpecifierSet(re.sub(r"(?<=[<>]=)([\d.]+)\.\*", r"\1", python)),  # once allowed
        extras=frozenset(map(canonicalize_name, extras)),
        requires=tuple(requires),
    )


def _pyproject(folder: Path) -> dict[str, Any]:
    path = folder / "pyproject.toml"
    if not path.is_file():
        return {}
    try:
        if path.stat().st_size > _SIZE_LIMIT:
            raise ValueError(f"it is larger than {_SIZE_LIMIT >> 20} MB")
        return load_toml(decode_text(path.read_bytes()), str(path))
    except ValueError as error:
        raise _malformed(path, error) from None


def _malformed(path: Path, error: Exception) -> InputError:
    problem = shorten(str(error).partition("\n")[0], 200)
    return InputError("bad-manifest", f"{path} is not valid: {problem}.", ["mend that file"])


def declares_build_tools(folder: Path) -> bool:
    return "build-system" in _pyproject(folder)


def stated_name(folder: Path) -> str | None:
    project = _pyproject(folder).get("project")
    name = project.get("name") if isinstance(project, dict) else None
    return canonicalize_name(name) if isinstance(name, str) else None


def _setup_table(folder: Path) -> dict[str, Any]:
    paths = [folder / "setup.py", folder / "setup.cfg"]
    if any(each.is_file() and each.stat().st_size > _SIZE_LIMIT for each in paths):
        return {}
    return project_table(*(decode_text(e.read_bytes()) if e.is_file() else "" for e in paths))


def stated(folder: Path) -> Metadata | None:
    """None if only its build can say."""
    document = _pyproject(folder)
    if "project" in document:
        return _from_table(folder, document["project"])
    # What looks wrong here, setuptools may still accept. Its plug-ins may change anything.
    with contextlib.suppress(InputError, AttributeError, TypeError):
        build = document.get("build-system", {})
        is_plain = build.get("build-backend", "setuptools.").startswith("setuptools.")
        if is_plain and all(map(_PLAIN_TOOL.match, build.get("requires", ()))):
            return _from_table(folder, _setup_table(folder))
    return None


def partly_stated(folder: Path, name: str | None) -> Metadata:
    """As much as its files tell, with version 0 if they name none."""
    name = name or "-".join(re.findall(r"[a-z0-9]+", folder.name.lower())) or "project"
    least = {"name": name, "version": "0"}
    with contextlib.suppress(InputError):
        table = least | _setup_table(folder) | _pyproject(folder).get("project", {})
        if found := _from_table(folder, table | {"dynamic": ()}):
            return found
    return _metadata(name, "0", "", (), ())


def _from_table(folder: Path, project: Any) -> Metadata | None:
    try:
        if "version" not in project or _STATED & {*project.get("dynamic", ())}:
            return None
        groups = project.get("optional-dependencies", {})
        lists = [project.get("dependencies", []), *groups.values()]
        if not all(isinstance(each, list) for each in lists):
            raise ValueError("its dependencies are not lists")
        if sum(map(len, lists)) > ENTRY_LIMIT:
            raise ValueError(f"it lists more than {ENTRY_LIMIT:,} packages")
        requires = [_requirement(text) for text in lists[0]]
        requires += [_for_extra(text, name) for name, texts in groups.items() for text in texts]
        if any(each.url and "{root" in each.url for each in requires):
            return None  # its build fills the path in
        python = project.get("requires-python", "")
        refuse_oversized(python, "pyproject.toml: ")
        return _metadata(project["name"], project["version"], python, groups, requires)
    except (ValueError, TypeError, AttributeError, KeyError) as error:
        raise _malformed(folder / "pyproject.toml", error) from None


def _requirement(text: str) -> Requirement:
    refuse_oversized(text, "pyproject.toml: ")
    return Requirement(text)


def _for_extra(text: str, extra: str) -> Requirement:
    requirement = _requirement(text)
    canonicalize_name(extra, validate=True)
    condition = f"({requirement.marker}) and " if requirement.marker else ""
    requirement.marker = Marker(f'{condition}extra == "{extra}"')
    return requirement


def _from_email(data: bytes) -> Metadata:
    fields, _ = parse_email(data)
    return _metadata(
        fields.get("name", ""),
        fields.get("version", ""),
        fields.get("requires_python", ""),
        fields.get("provides_extra", ()),
        map(_requirement, fields.get("requires_dist", ())),
    )


def from_wheel(path: Path) -> Metadata:
    """Raises one of ARCHIVE_DAMAGE."""
    with zipfile.ZipFile(path) as wheel:
        names = [e for e in wheel.namelist() if re.fullmatch(r"[^/]+\.dist-info/METADATA", e)]
        if len(names) != 1:
            raise ValueError("it does not hold exactly one METADATA file")
        with wheel.open(names[0]) as file:
            return _from_email(file.read(_SIZE_LIMIT))  # the description comes last


def from_build(
    folder: Path, label: str, interpreter: Path, python: Version, store: Store
) -> Metadata:
    """Runs the project's code."""
    from build import BuildBackendException, BuildException, ProjectBuilder

    work = Path(tempfile.mkdtemp(dir=store.scratch))
    tools = work / "tools"
    problem = f"The build of {label} could not say what it requires."
    hints = ["check that pip can install it, and that it names all its build tools"]

    def must_work(done: processes.Finished) -> None:
        if done.exit_code:
            raise done.failure("project-failed", problem, hints)

    def run(cmd: Sequence[str], cwd: str | None = None, extra_environ: Any = None) -> None:
        env = processes.isolated_environment() | {"PYTHONPATH": str(tools)} | (extra_environ or {})
        env |= toolchain.for_cuda(str(interpreter.parent.parent), with_wheels=False)
        must_work(processes.run(cmd, timeout=3600, env=env, cwd=folder))

    def install(names: set[str]) -> None:
        if names:
            command = ["pip", "install", f"--python={interpreter}", f"--target={tools}", "--"]
            variables = store.repositories.uv_variables()
            cache = store.cache.uv
            must_work(run_uv([*command, *names], cache=cache, cwd=work, variables=variables))

    try:
        if python < OLDEST_PYTHON:  # nor do build's hooks run there
            run([str(interpreter), "-c", _RUN_SETUP, "dist_info", f"--egg-base={work}"])
            return _from_email(b"".join(map(Path.read_bytes, work.glob("*.dist-info/METADATA"))))
        builder = ProjectBuilder(folder, str(interpreter), run)
        has_own_tools = declares_build_tools(folder)  # otherwise it is setuptools, which is there
        install(builder.build_system_requires if has_own_tools else set())
        with warnings.catch_warnings(action="ignore"):  # the backend's, for the project's author
            more = builder.get_requires_for_build("wheel")
            install(more - (set() if has_own_tools else {"wheel"}))
            return _from_email(Path(builder.metadata_path(work), "METADATA").read_bytes())
    except (BuildBackendException, BuildException, ValueError) as error:
        if isinstance(error, BuildBackendException) and isinstance(error.exception, EnvforgeError):
            raise error.exception from None
        # A backend that fails on import comes with the traceback of its own process.
        cause = str(getattr(getattr(error, "exception", None), "traceback", None) or "")
        message = "\n".join([problem, str(error), *cause.splitlines()[-1:]])
        raise EnvforgeError("project-failed", message, hints) from None
