"""Builds a wheel from an sdist, with the tools of its day if the environment's own fail."""

import datetime
import os
import re
import shutil
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import tomli_w
from packaging.utils import canonicalize_name
from packaging.version import Version

from provisioner.engines import uv
from provisioner.errors import EnvforgeError
from provisioner.matrix.modules import distribution_of
from provisioner.network.repositories import Repositories
from provisioner.store.extensions import Against
from provisioner.system import processes
from provisioner.system.files import rename
from provisioner.system.locations import read_data
from provisioner.system.processes import Finished

if TYPE_CHECKING:
    from provisioner.network.index import IndexFile

LONGEST_BUILD = 3600  # seconds
_JOBS = "4"  # each compiler takes gigabytes for a framework's headers
# GCC 10 and 14 refuse what old C code was allowed.
_LENIENT = "-fcommon -Wno-error=implicit-function-declaration -Wno-error=implicit-int"
_NO_COMPILER = re.compile(
    r"(?:unable to execute|No such file or directory:) '[^']*(?:cc|\+\+|clang)'"
    r"|command '[^']*(?:cc|\+\+|clang)' failed: No such file"
    r"|(?:cc|\+\+|clang): (?:command )?not found|cannot execute .cc1|Unknown compiler\(s\)"
    r"|No CMAKE_C(?:XX)?_COMPILER|Microsoft Visual C\+\+ .* is required"
)
_MISFIT = re.compile(
    r"(?m)^AttributeError: module '[\w.]*\b_\w+' has no|^ImportError: .*undefined symbol"
)
_BAD_METADATA = re.compile(r"Metadata for .* could not be parsed|Failed to parse metadata")


@dataclass(frozen=True)
class Tools:
    requires: tuple[str, ...]
    numpy: str


def tools_of(sdist: "IndexFile | None") -> Tools:
    """One with no upload time is taken to be new."""
    day = (sdist and sdist.uploaded) or str(datetime.date.max)
    rows = read_data("sdists")["tools"]
    row = next((each for each in rows if day[:10] <= str(each["until"])), rows[-1])
    return Tools(tuple(row["requires"]), row["numpy"])


def missing_tool(output: str) -> str | None:
    """The package that holds a module which setup.py imported and did not find."""
    found = re.search(r"No module named '?(\w+)", output)
    usual = read_data("sdists")["undeclared"]["modules"]
    return distribution_of(found[1]) if found and found[1] in usual else None


class SlowBuildError(EnvforgeError):
    pass


def build_variables(interpreter: Path) -> dict[str, str]:
    """The environment's own compilers, headers and libraries come first."""

    def first(name: str, folder: Path) -> tuple[str, str]:
        return name, os.pathsep.join(filter(None, [str(folder), os.environ.get(name)]))

    prefix = interpreter.parent.parent
    path = os.pathsep.join([str(interpreter.parent), os.environ.get("PATH", os.defpath)])
    if sys.platform != "linux":
        return {"PATH": path}
    # conda's Python names the compiler that built it, an old linker, and its own path. With no
    # path in it, a module finds its libraries through whichever Python loads it.
    c, cxx = os.environ.get("CC", "gcc"), os.environ.get("CXX", "g++")
    folders = {"CPATH": "include", "LIBRARY_PATH": "lib", "PKG_CONFIG_PATH": "lib/pkgconfig"}
    return {
        "PATH": path,
        **dict(first(name, prefix / each) for name, each in folders.items()),
        **dict([first("CMAKE_PREFIX_PATH", prefix)]),
        **{"CC": c, "MPICH_CC": c, "OMPI_CC": c, "LDSHARED": f"{c} -shared"},
        **{"CXX": cxx, "LDCXXSHARED": f"{cxx} -shared"},
        "CPPFLAGS": f"{_LENIENT} {os.environ.get('CPPFLAGS', '')}".strip(),
        "CMAKE_POLICY_VERSION_MINIMUM": "3.5",  # CMake 4 refuses projects that ask for less
    }


class Build:
    def __init__(
        self,
        sdist: Path,
        interpreter: Path,
        python: Version,
        repositories: Repositories,
        seconds: float = LONGEST_BUILD,
        against: Against | None = None,
    ) -> None:
        self._sdist, self._interpreter, self._python = sdist, interpreter, python
        self._repositories, self._deadline = repositories, time.monotonic() + seconds
        self._variables, self._against = build_variables(interpreter), against

    def wheel(self, output: Path) -> Path:
        """In the folder `output`, which appears only when it is whole."""
        output.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix="envforge-", dir=output.parent) as folder:
            draft = Path(folder, "wheel")
            against = self._against
            done = self._with_framework(draft, against) if against else self._in_place(draft)
            is_hopeless = against or self._repositories.offline or _NO_COMPILER.search(done.stderr)
            if done.exit_code and not is_hopeless:
                is_old = self._python < uv.OLDEST_PYTHON
                done = self._with_tools(draft) if is_old else self._isolated(draft)
            if done.exit_code or (done := self._loaded(draft)).exit_code:
                raise _explain(self._sdist, done, against)
            shutil.rmtree(output, ignore_errors=True)
            rename(draft, output)
        return next(output.glob("*.whl"))

    def _loaded(self, draft: Path) -> Finished:
        """What a later swig or compiler made may not fit the package's own Python code."""
        wheel, folder = next(draft.glob("*.whl")), draft.with_name("unpacked")
        fine = Finished(0, "", "")
        if wheel.name.endswith("-any.whl"):
            return fine
        shutil.unpack_archive(wheel, folder, "zip")
        for package in sorted(each.parent.name for each in folder.glob("*/__init__.py"))[:3]:
            command = [str(self._interpreter), "-E", "-S", "-B", "-c", f"import {package}"]
            done = (
                processes.run(command, timeout=20, cwd=folder) if package.isidentifier() else fine
            )
            if _MISFIT.search(
                done.stderr
            ):  # its dependencies are not there, so no other fault counts
                return done
        return fine

    def _in_time(self, run: Callable[..., Finished], *command: str, **options: object) -> Finished:
        left = max(self._deadline - time.monotonic(), 0.1)
        done = run(command, timeout=left, as_group=True, **options)
        if done.exit_code == processes.TIMED_OUT:
            message = f"The build of {self._sdist.name} did not end in time."
            raise SlowBuildError("build-failed", message, ["take a version that has a wheel"])
        return done

    def _pip(self, folder: Path, *command: str, **variables: str) -> Finished:
        env = {**processes.isolated_environment("PIP_"), **self._variables, **variables}
        env["PIP_CONFIG_FILE"] = os.devnull
        pip = [str(self._interpreter), "-s", "-m", "pip", *command, "--no-cache-dir"]
        return self._in_time(processes.run, *pip, env=env, cwd=folder)

    def _pip_wheel(self, draft: Path, modules: Path, **variables: str) -> Finished:
        command = ["wheel", "--no-deps", "--no-index", "--no-build-isolation", "-w", str(draft)]
        variables["PYTHONPATH"] = str(modules)
        return self._pip(draft.parent, *command, str(self._sdist), **variables)

    def _in_place(self, draft: Path) -> Finished:
        """The environment's own setuptools builds nearly every old sdist, with no network."""
        # The wheel is shared with other environments, so it must not depend on this one's NumPy.
        hidden = draft.with_name("hidden")
        hidden.mkdir()
        for module in ("numpy", "Cython"):
            (hidden / f"{module}.py").write_text(f"raise ImportError('No module named {module}')")
        # Or setup_requires would fetch the newest NumPy, from an index that the user did not name.
        return self._pip_wheel(draft, hidden, PIP_NO_INDEX="1")

    def _with_framework(self, draft: Path, against: Against) -> Finished:
        """Only the environment has that build, so there is no second way."""
        asking = f"import {against.module} as own; print(own.__version__)"
        done = processes.run([str(self._interpreter), "-I", "-B", "-c", asking], timeout=300)
        found, wanted = (each.strip().partition("+")[0] for each in (done.stdout, against.version))
        if done.exit_code or Version(found.rpartition("\n")[2]).release != Version(wanted).release:
            message = f"{self._sdist.name} needs {against.module} {wanted} to be built against."
            raise done.failure("build-failed", message, ["build the environment anew with create"])
        variables = against.variables(self._interpreter.parent.parent, self._variables)
        variables.setdefault("MAX_JOBS", os.environ.get("MAX_JOBS", _JOBS))
        return self._pip_wheel(draft, draft.with_name("nothing"), PIP_NO_INDEX="1", **variables)

    def _with_tools(self, draft: Path) -> Finished:
        """For the Pythons that uv does not know."""
        tools, settings = draft.with_name("tools"), self._repositories.pip_variables()

        def attempt(requires: list[str]) -> Finished:
            install = ["install", "--only-binary=:all:", "--upgrade", f"--target={tools}"]
            done = self._pip(draft.parent, *install, *requires, **settings)
            return done if done.exit_code else self._pip_wheel(draft, tools, **settings)

        return _with_missing(attempt, list(read_data("sdists")["old_python_tools"]))

    def _isolated(self, draft: Path) -> Finished:
        sdist, repositories = self._sdist, self._repositories
        name = canonicalize_name(sdist.name.rpartition("-")[0])
        listed = (each for each in repositories.project_files(name) if each.name == sdist.name)
        tools, cache = tools_of(next(listed, None)), draft.with_name("uv")

        def run(*command: str, **variables: str) -> Finished:
            options = [f"--python={self._interpreter}", "--build-constraints=build.txt"]
            variables = {**repositories.uv_variables(), **self._variables, **variables}
            return self._in_time(
                uv.run_uv, *command, *options, cache=cache, cwd=draft.parent, variables=variables
            )

        def attempt(requires: list[str]) -> Finished:
            settings = tomli_w.dumps({"extra-build-dependencies": {name: requires}})
            draft.with_name("uv.toml").write_text(settings, encoding="utf-8")
            # uv solves again for what setup.py asks for, and only constraints hold then.
            draft.with_name("build.txt").write_text("\n".join(requires), encoding="utf-8")
            # `uv build` cannot add to what an sdist declares. Installing can, and caches the wheel.
            command = ["--config-file=uv.toml", "pip", "install", "--no-deps", "--target=installed"]
            return run(*command, f"{name} @ {sdist.resolve().as_uri()}")

        done = _with_missing(attempt, [*tools.requires, tools.numpy])
        if _BAD_METADATA.search(done.stderr):  # which only installing reads
            folder = str(draft.with_name("tools"))
            run("pip", "install", f"--target={folder}", "--requirements=build.txt")
            command = ["build", "--wheel", f"--out-dir={draft}", str(sdist.resolve())]
            return run(*command, PYTHONPATH=folder)
        if done.exit_code and "No solution found" in done.stderr:  # it declares other tools
            done = attempt([])
        if done.exit_code == 0:
            draft.mkdir(exist_ok=True)
            for built in cache.glob("sdists-*/path/**/*.whl"):
                if built.is_file() and "src" not in built.relative_to(cache).parts:
                    shutil.copy(built, draft)
        return done


def _with_missing(attempt: Callable[[list[str]], Finished], requires: list[str]) -> Finished:
    """Again, for as long as setup.py asks for one more tool."""
    done = attempt(requires)
    while done.exit_code and (missing := missing_tool(done.stderr)) and missing not in requires:
        requires.append(missing)
        done = attempt(requires)
    return done


def _explain(sdist: Path, done: Finished, against: Against | None) -> EnvforgeError:
    if _NO_COMPILER.search(done.stdout + done.stderr):
        hint = "add --compilers to the command that chose the packages, to get one from conda-forge"
        message = f"{sdist.name} has C code to compile, and this machine has no compiler for it."
        return done.failure("build-failed", message, [hint])
    hint = "it may need a system library or its headers; a version with a wheel needs none"
    if against:
        hint = f"take a version of it that is for {against.module} {against.version}, with --with"
    return done.failure("build-failed", f"{sdist.name} could not be built.", [hint])
