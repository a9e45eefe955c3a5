"""Solves PyPI requirements with uv, for the target's Python and platform."""

import datetime
import re
import sys
import time
from collections.abc import Container, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import tomli_w
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from provisioner.engines.uv import run_uv
from provisioner.errors import EnvforgeError
from provisioner.requirements import as_written
from provisioner.solver.builder import Builder
from provisioner.solver.conflict import ConflictError, Diagnostics, read_diagnostics
from provisioner.solver.problem import BUILD_TOOLS, Pins, Problem
from provisioner.solver.services import Services
from provisioner.system import glibc
from provisioner.system.locations import read_data
from provisioner.system.platforms import OLDEST_MACOS, Platform, System
from provisioner.system.processes import Finished, keep_log

_WEEK = datetime.timedelta(7)
_SLOW_RUN = 2  # seconds
_AS_PYPI_ALLOWS = "max-age=600"
_THIS_MACHINE = (None, "localhost", "127.0.0.1")
_MOST_REREAD = 40
_MOST_SDISTS = 8  # of one package, since reading each takes another run
_UV_GLIBC_MINORS = (17, 28, *range(31, 41))  # those that --python-platform takes


def _triple(platform: Platform, glibc_minor: int) -> str:
    known = max(each for each in _UV_GLIBC_MINORS if each <= max(glibc_minor, glibc.OLDEST))
    system = {
        System.LINUX: f"manylinux_2_{known}",
        System.WINDOWS: "pc-windows-msvc",
        System.MACOS: "apple-darwin",
    }[platform.system]
    return f"{platform.machine.replace('arm64', 'aarch64')}-{system}"


def _admitting(name: str, day: datetime.date) -> str:
    return f"--exclude-newer-package={name}={day + _WEEK}T23:59:59Z"


def _cached_index(url: str) -> dict[str, object]:
    """As uv's settings name it. One on this machine is quick, and is often being changed."""
    is_local = urlsplit(url).hostname in _THIS_MACHINE
    kept = dict.fromkeys(("api", "files"), _AS_PYPI_ALLOWS)
    return {"url": url} if is_local else {"url": url, "cache-control": kept}


class UvSolver:
    """uv builds nothing: it stops at each sdist, and is then told what that needs."""

    def __init__(
        self, services: Services, builder: Builder, platform: Platform, glibc_minor: int
    ) -> None:
        self._services, self._builder, self._scratch = services, builder, services.new_folder()
        self._repositories, self._catalog = services.store.repositories, services.catalog
        self._platform, self._glibc_minor = platform, glibc_minor
        self._mended: dict[tuple[str, str], dict[str, object]] = {}
        for row in read_data("sdists")["metadata"]:
            for version in row["versions"]:
                self._mend(row["name"], version, row["requires"])
        self._read: set[tuple[str, str]] = set()

    def solve(self, problem: Problem) -> Pins:
        pinned, until, minor = problem.pinned, problem.until, problem.minor
        inputs: dict[str, Iterable[str]] = {
            "requirements.in": map(as_written, problem.requirements),
            "constraints.txt": map(as_written, problem.limits),
            "excluded.txt": problem.excluded,
            "overrides.txt": map(as_written, problem.overrides),
            "build.txt": ["setuptools<0"],
        }
        for name, lines in inputs.items():
            (self._scratch / name).write_text("\n".join(lines) + "\n", encoding="utf-8")
        triple = _triple(self._platform, max(problem.glibc_minor, self._glibc_minor))
        arguments = ["--constraints=constraints.txt", "--excludes=excluded.txt"]
        arguments += ["--build-constraints=build.txt", f"--python-platform={triple}"]
        arguments += [f"--python-version={problem.python}", "--overrides=overrides.txt"]
        exempt = {*problem.undated, *self._catalog.vendored}
        if until:
            arguments.append(f"--exclude-newer={until}T23:59:59Z")
            arguments += [f"--exclude-newer-package={name}=false" for name in sorted(exempt)]
        specifiers = {each.name: each.specifier for each in problem.requirements}

        def wheel_options(name: str) -> list[str]:
            """What holds a package to its wheels; nothing if it has none that could serve."""
            if name in pinned:
                return []
            day = self._catalog[name].first_wheel_day(specifiers.get(name, SpecifierSet()), minor)
            if not (day and until and day > until and name not in exempt):
                return [f"--only-binary={name}"] if day else []
            if problem.is_date_firm:
                return []
            if name in undated:
                barred[name] = self._catalog[name].barred(day + _WEEK)
            return [f"--only-binary={name}", _admitting(name, day)]

        # Source is allowed, or uv would go back years for a version whose dependencies all have
        # wheels. A package that turns out to need a compiler is then held to its wheels.
        free = specifiers.keys() - pinned.keys()
        barred: dict[str, SpecifierSet] = {}
        undated: set[str] = set()

        def bar(names: Iterable[str]) -> bool:
            """Judges packages by their own indexes. True if uv has to be told more."""
            before = len(barred)
            self._catalog.fetch(fresh := set(names) - barred.keys())
            for name in sorted(fresh):
                history = self._catalog[name]
                if until and name not in exempt and not history.is_dated:
                    undated.add(name)
                if name in undated or (name in self._catalog.owners and name not in pinned):
                    barred[name] = history.barred(until if name in undated else None)
            return len(barred) > before

        bar({*free, *self._catalog.owners})
        newest = {n: self._catalog[n].newest(specifiers[n], minor, until) for n in sorted(free)}
        compiled_here = {n: v for n, v in newest.items() if v and self._catalog[n].is_compiled(v)}
        held = {name: wheel_options(name) for name in compiled_here}
        # These have a wheel of their time, and a conflict must not dig through their old sources.
        firm = {n for n, v in compiled_here.items() if self._catalog[n].has_wheel(v, minor)}
        expected = {**{n: str(v) for n, v in newest.items() if v and not held.get(n)}, **pinned}
        self._read_sdists(expected, minor)
        # Source may be built to learn its needs, so a first run that keeps to private indexes
        # wherever they have a name finds the private packages before it can meet a stranger's.
        is_survey = bool(self._catalog.private_indexes)
        while True:
            options = [*arguments, *(option for each in held.values() for option in each)]
            options += [f"--exclude-newer-package={name}=false" for name in sorted(undated)]
            done = self._compile(options, problem, barred, is_survey)
            said = read_diagnostics(done.stderr)
            found = re.findall(r"^([\w.-]+)==(\S+)", done.stdout, re.MULTILINE)
            pins: Pins = {canonicalize_name(name): version for name, version in found}
            failed, conflict = said.failed_build, said.conflict
            met = {*pins, *(conflict.needed if conflict else ()), failed.name if failed else ""}
            if bar(met - {"", *pinned, *BUILD_TOOLS} | said.undated):
                continue
            if failed and failed.name:
                name, version = failed.name, Version(failed.version)
                to_wheels = [] if name in held else wheel_options(name)
                if to_wheels and self._catalog[name].needs_compiler(version, minor):
                    held[name] = to_wheels
                elif sum(each == name for each, _ in self._read) >= _MOST_SDISTS:
                    if f"--only-binary={name}" in held.get(name, ()):
                        raise self._explain(done, said)
                    held[name] = [f"--only-binary={name}"]
                    firm.add(name)
                elif not self._learn([(name, failed.version)], minor):
                    raise self._explain(done, said)
            elif is_survey:
                is_survey = False
            elif done.exit_code == 0:
                compiled = self._needing_compiler(pins, {*held, *pinned, *BUILD_TOOLS}, minor)
                more = {name: wheel_options(name) for name in compiled}
                if not any(more.values()):
                    return pins
                held |= more
            elif not self._learn(
                said.bad_metadata[: max(_MOST_REREAD - len(self._read), 0)], minor
            ):
                named = conflict.words if conflict and conflict.lacks_wheels else []
                is_firm = problem.is_date_firm
                if in_the_way := [name for name in named if held.get(name) and name not in firm]:
                    held[in_the_way[0]] = []
                elif not is_firm and (late := self._late(conflict, until, {*held, *undated})):
                    held |= late
                else:
                    raise self._explain(done, said)

    def _late(
        self, conflict: ConflictError | None, until: datetime.date | None, settled: Container[str]
    ) -> dict[str, list[str]]:
        """Options that admit dependencies whose files were all deleted and uploaded again."""
        late = {}
        for name in conflict.needed if conflict and until else ():
            history = self._catalog[name]
            first = min(filter(None, map(history.released, history.versions)), default=None)
            if first and until and first > until and name not in settled:
                late[name] = [_admitting(name, first)]
        return late

    def _read_sdists(self, pins: Mapping[str, str], python: Version) -> None:
        """Together, which spares a run of uv for each."""
        pins = dict(sorted(pins.items() - self._services.known_wheels))
        self._catalog.fetch(pins)
        files = {pin: self._catalog[pin[0]].file(Version(pin[1]), python) for pin in pins.items()}
        sources = (pin for pin, file in files.items() if file and not file.name.endswith(".whl"))
        self._learn([e for e in sources if e[0] not in self._catalog.owners], python)

    def _learn(self, pins: Iterable[tuple[str, str]], python: Version) -> bool:
        """False if there is nothing new to tell uv."""

        def learn(pin: tuple[str, str]) -> None:
            if needs := self._builder.needs(pin[0], Version(pin[1]), python):
                self._mend(*pin, needs.requires, needs.extras)

        fresh = [each for each in pins if each not in self._read and each not in self._mended]
        self._read.update(fresh)
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(learn, fresh))
        return bool(fresh)

    def _mend(
        self, name: str, version: str, requires: Sequence[str], extras: Sequence[str] = ()
    ) -> None:
        needs = {"requires-dist": requires, "provides-extra": extras}
        self._mended[name, version] = {"name": name, "version": version, **needs}

    def _needing_compiler(self, pins: Pins, settled: set[str], python: Version) -> list[str]:
        names = sorted(pins.keys() - settled)
        self._catalog.fetch(names)
        return [n for n in names if self._catalog[n].needs_compiler(Version(pins[n]), python)]

    def _compile(
        self,
        options: Sequence[str],
        problem: Problem,
        barred: Mapping[str, SpecifierSet],
        is_survey: bool,
    ) -> Finished:
        lines = [f"{name}{versions}" for name, versions in barred.items()]
        for name, versions in self._catalog.unbuildable(problem.minor).items():
            lines += (f"{name}!={each}" for each in versions)
        (self._scratch / "barred.txt").write_text("\n".join(lines))
        owners = [index for name in barred for index in self._catalog.owners.get(name, ())]
        preferred = map("==".join, problem.preferred.items())
        (self._scratch / "pins.txt").write_text("\n".join(preferred))
        command = ["--config-file=uv.toml", "pip", "compile", "requirements.in", "-cbarred.txt"]
        command.append(f"--python={sys.executable}")
        first = self._catalog.private_indexes if is_survey else owners
        variables = self._repositories.uv_variables(self._catalog.vendored, first)
        variables |= {"UV_INDEX_STRATEGY": "first-index"} if is_survey else {}
        settings = {"dependency-metadata": list(self._mended.values())}
        has_secret = any(each.reveal() != str(each) for each in self._repositories.indexes)
        # Some mirrors have uv ask for every page and file anew, which costs seconds a run.
        if self._services.is_index_slow and not has_secret:
            default = _cached_index(variables.pop("UV_DEFAULT_INDEX")) | {"default": True}
            others = map(_cached_index, variables.pop("UV_INDEX", "").split())
            settings["index"] = [*others, default]
        (self._scratch / "uv.toml").write_text(tomli_w.dumps(settings), encoding="utf-8")
        start = time.monotonic()
        done = run_uv(
            [*command, "--output-file=pins.txt", "--no-header", "--no-annotate", *options],
            cache=self._services.store.cache.uv,
            cwd=self._scratch,
            variables={**variables, "MACOSX_DEPLOYMENT_TARGET": OLDEST_MACOS},
            timeout=self._services.seconds_left(),
        )
        self._services.is_index_slow |= time.monotonic() - start > _SLOW_RUN
        if done.exit_code:
            self._services.seconds_left()  # raises if that is why it ended
        return done

    def _explain(self, done: Finished, said: Diagnostics) -> EnvforgeError:
        if conflict := said.conflict:
            text = conflict.explanation
            if said.needs_network:
                hint = "solve once with the network: envforge lock ..., then create --lock"
                return EnvforgeError("not-cached", f"Cannot solve offline.\n{text}", [hint])
            for name in sorted(self._catalog.owners.keys() & conflict.subjects):
                index = self._catalog.owners[name][0]
                text += f" {name} comes only from {index}, since the public one is unrelated."
            return self._catalog.with_failed_builds(ConflictError(text))
        if failed := said.failed_build:
            what = failed.requirement
            what += f", which {failed.wanted_by} needs," if failed.wanted_by else ""
            error = ConflictError(f"{what} has no wheel here, and what it needs cannot be read.")
            error.hints = (*error.hints, *keep_log("solve", done.stderr))
            return error
        hint = "check the connection and your index settings (see docs/networks.md)"
        return done.failure("solve-failed", "uv could not solve the requirements.", [hint])
