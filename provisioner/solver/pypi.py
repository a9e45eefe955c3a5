"""Solves PyPI requirements with uv, for the target's Python and platform."""

import datetime
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from provisioner.compat.requirements import as_written
from provisioner.engines.uv import run_uv
from provisioner.errors import EnvforgeError, NothingFitsError
from provisioner.network.repositories import Repositories
from provisioner.system.platforms import Platform, System
from provisioner.system.processes import Finished, keep_log

Pins = dict[str, str]

# They build the sdists that old releases depend on, so no date may hold them back.
_BUILD_TOOLS = ("setuptools", "wheel", "pip")
_NEEDS_SOURCE = re.compile(r"Wheels are required for `([^`]+)`")


def _triple(platform: Platform, glibc_minor: int) -> str:
    system = {
        System.LINUX: f"manylinux_2_{glibc_minor}",
        System.WINDOWS: "pc-windows-msvc",
        System.MACOS: "apple-darwin",
    }[platform.system]
    return f"{platform.machine.replace('arm64', 'aarch64')}-{system}"


class ConflictError(NothingFitsError):
    """No versions satisfy the requirements."""

    def __init__(self, explanation: str) -> None:
        hint = "loosen or remove the requirement named above, or choose another --tf or --python"
        brief = (
            explanation
            if len(explanation) < 1200
            else f"{explanation[:600]} ... {explanation[-500:]}"
        )
        message = f"The requirements cannot all be met.\n{brief}"
        super().__init__("requirements-conflict", message, [hint])
        self.explanation = explanation


class PypiSolver:
    def __init__(
        self,
        repositories: Repositories,
        *,
        platform: Platform,
        python: str,
        glibc_minor: int,
        interpreter: Path,
        cache: Path,
        scratch: Path,
    ) -> None:
        self._repositories = repositories
        self._cache = cache
        self._scratch = scratch
        self._platform, self._glibc_minor = platform, glibc_minor
        # Old setup.py files run only on the Python of their day, hence a real interpreter.
        self._options = [f"--python={interpreter}"]
        self._options += [f"--python-version={python}", "--no-header", "--no-annotate"]

    def solve(
        self,
        requirements: Sequence[Requirement],
        *,
        constraints: Iterable[Requirement] = (),
        pinned: Mapping[str, str] | None = None,
        excluded: Iterable[str] = (),
        preferred: Mapping[str, str] | None = None,
        until: datetime.date | None = None,
        undated: Iterable[str] = (),
        glibc_minor: int = 0,
    ) -> Pins:
        """`until` hides later uploads, except of the packages in `undated`."""
        inputs: dict[str, Iterable[str]] = {
            "requirements.in": map(as_written, requirements),
            "constraints.txt": [
                *map(as_written, constraints),
                *map("==".join, (pinned or {}).items()),
            ],
            "excluded.txt": excluded,
            "build.txt": ["setuptools<80"],
            "pins.txt": [f"{name}=={version}" for name, version in (preferred or {}).items()],
        }
        for name, lines in inputs.items():
            (self._scratch / name).write_text("\n".join(lines) + "\n", encoding="utf-8")
        arguments = ["pip", "compile", "requirements.in", "--output-file=pins.txt", *self._options]
        arguments += ["--constraints=constraints.txt", "--excludes=excluded.txt"]
        arguments += ["--build-constraints=build.txt", "--only-binary=:all:"]
        triple = _triple(self._platform, max(glibc_minor, self._glibc_minor))
        arguments.append(f"--python-platform={triple}")
        if until:
            arguments.append(f"--exclude-newer={until}T23:59:59Z")
            arguments += [f"--exclude-newer-package={n}=false" for n in (*_BUILD_TOOLS, *undated)]
        done = self._compile(arguments)
        if done.exit_code:
            raise self._explain(done)
        found = re.findall(r"^([\w.-]+)==(\S+)", done.stdout, re.MULTILINE)
        return {canonicalize_name(name): version for name, version in found}

    def _compile(self, arguments: list[str]) -> Finished:
        """Wheels first: otherwise an old Python gets the newest sdist, which needs a compiler."""
        from_source: set[str] = set()
        while True:
            done = run_uv(
                [*arguments, *(f"--no-binary={name}" for name in sorted(from_source))],
                cache=self._cache,
                cwd=self._scratch,
                variables=self._repositories.uv_variables(),
            )
            wanted = set(_NEEDS_SOURCE.findall(done.stderr)) - from_source
            if done.exit_code == 0 or not wanted:
                return done
            from_source |= wanted

    def _explain(self, done: Finished) -> EnvforgeError:
        if "No solution found" in done.stderr:
            cause = done.stderr.partition("No solution found")[2].partition("\n")[2]
            text = " ".join(cause.partition("\nhint:")[0].split()).removeprefix("cause: ")
            if "network was disabled" in done.stderr or "not found in the cache" in text:
                hint = "solve once with the network: envforge lock ..., then create --lock"
                return EnvforgeError("not-cached", f"Cannot solve offline.\n{text}", [hint])
            return ConflictError(text)
        if failed := re.search(r"Failed to (?:download and )?build `([^`]+)`", done.stderr):
            error = ConflictError(f"{failed[1]} has no wheel here, and its source does not build.")
            error.hints = (*error.hints, *keep_log("solve", done.stderr))
            return error
        hint = "check the connection and your index settings (see docs/networks.md)"
        return done.failure("solve-failed", "uv could not solve the requirements.", [hint])
