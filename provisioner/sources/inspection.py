"""Finds what each source is and requires, following the sources that those name in turn."""

import functools
import tempfile
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.requirements import Requirement

from provisioner.errors import EnvforgeError, InputError, NothingFitsError
from provisioner.install.packages import Installation, temporary_python
from provisioner.lockfile.lock import Layer, Lock, Project
from provisioner.model.plan import Change, Note, NoteKind, Plan
from provisioner.model.source import Source
from provisioner.prefix.layout import Prefix
from provisioner.progress import SILENT, Progress
from provisioner.requirements import applies
from provisioner.sources import archives, copies, git, metadata
from provisioner.sources.metadata import Metadata
from provisioner.sources.notation import UnusableError, is_project, parse_source
from provisioner.store.store import Store
from provisioner.system.archives import ARCHIVE_DAMAGE
from provisioner.system.files import absolute, sha256_of
from provisioner.system.machine import host_platform


@dataclass(frozen=True)
class Inspected:
    source: Source
    commit: str | None
    folder: Path
    metadata: Metadata
    sha256: str | None = None  # of an archive
    size: int = 0

    @property
    def needs(self) -> list[Requirement]:
        return self.metadata.needs(self.source.extras)

    @property
    def project(self) -> Project:
        return Project(
            name=self.metadata.name,
            version=self.metadata.version,
            source=self.source,
            commit=self.commit,
            sha256=self.sha256,
            size=self.size,
            requires=recorded(self.needs),
        )


def recorded(needs: list[Requirement]) -> tuple[str, ...]:
    """A URL may hold a password or a path of this machine, so only its package is named."""
    return tuple(sorted({each.name if each.url else str(each) for each in needs}))


class Inspection:
    """`stack` is the plan's lock with none of the user's packages; `listed` has their lists'."""

    def __init__(
        self,
        plan: Plan,
        store: Store,
        progress: Progress,
        stack: Callable[[], Lock],
        listed: Callable[[], Lock],
        from_copies: bool,
    ) -> None:
        self._plan, self._store, self._stack, self._listed = plan, store, stack, listed
        self._progress, self._from_copies = progress, from_copies
        self.found: dict[str, Inspected] = {}
        self.notes: list[Note] = []

    def add(self, sources: tuple[Source, ...]) -> None:
        waiting = deque(sources)
        while waiting:
            source = waiting.popleft()
            condition = Requirement(source.name or "project")
            condition.marker = source.marker
            if self._applies(condition) and (one := self._inspect(source)):
                waiting.extend(self._further_sources(one))

    def _applies(self, requirement: Requirement) -> bool:
        return applies(requirement, self._plan.platform, self._plan.python)

    def _inspect(self, source: Source) -> Inspected | None:
        """None if there is nothing new."""
        known = next((e for e in self.found.values() if _is_same(e.source, source)), None)
        try:
            one = known or self._read(source)
        except git.UnreachableError as error:
            if source.where is None:
                raise
            if source.is_needed:
                how = f"--without {source.name}" if source.name else "removing that line"
                hints = [*error.hints, f"or do without it, by {how}"]
                message = f"{source.where}: {error.message}"
                raise NothingFitsError(error.code, message, hints) from None
            self._leave_out(source, "it could not be fetched", error)
            return None
        except EnvforgeError as error:
            if source.is_needed or error.code != "project-failed":
                raise
            self._leave_out(source, "its build fails", error)
            return None
        name = one.metadata.name
        if not known and (other := self.found.get(name)):
            message = f"{other.source.location} and {source.location} both provide {name}."
            raise InputError("bad-requirement", message, ["keep one of them"])
        extras = tuple(sorted({*one.source.extras, *source.extras}))
        if known and extras == known.source.extras:
            return None
        self.found[name] = replace(one, source=replace(one.source, name=name, extras=extras))
        return self.found[name]

    def _leave_out(self, source: Source, reason: str, error: EnvforgeError) -> None:
        # The error may name this machine's proxy or paths, so no lock holds it.
        text = f"Left out {source.location}: {reason}."
        cited = f"Left out {source.label} ({source.where}). {error.message}"
        change = Change(source.name or source.location, reason)
        self.notes.append(Note(NoteKind.LEFT_OUT, text, source.name, cited, (change,)))

    def _further_sources(self, one: Inspected) -> Iterator[Source]:
        for needed in filter(self._applies, one.needs):
            if other := self.found.get(needed.name):  # the user's choice of it wins
                yield replace(other.source, extras=tuple(needed.extras))
            elif needed.url:
                yield self._source_of(needed, one)

    def _source_of(self, needed: Requirement, one: Inspected) -> Source:
        hint = f"give {needed.name}'s folder, wheel or git URL to --with"
        try:
            if (source := parse_source(str(needed), one.folder)) is None:
                raise UnusableError("envforge cannot use its URL")
        except UnusableError as problem:
            message = f"{one.metadata.name} requires {needed.name}, and {problem}."
            raise InputError("bad-requirement", message, [hint]) from None
        is_inside = (one.commit or one.sha256) and source.path and not source.is_git
        return _beside(one, source) if is_inside else source

    def _read(self, source: Source) -> Inspected:
        if source.is_archive:
            return self._read_archive(source)
        commit, folder = None, Path(source.address or "")
        if source.is_git:
            checkout = git.check_out(source, source.revision, self._store)
            commit, folder = checkout.commit, checkout.folder
            if not is_project(folder):
                message = f"{source.location} has no pyproject.toml or setup.py there."
                hint = "name the project's folder in it, by adding #subdirectory=FOLDER"
                raise InputError("bad-requirement", message, [hint])
        return Inspected(source, commit, folder, self._metadata(source, folder))

    def _read_archive(self, source: Source) -> Inspected:
        store, plan = self._store, self._plan
        file = folder = Path(tempfile.mkdtemp(dir=store.scratch), "archive")
        is_wheel = source.location.endswith(".whl")
        if is_wheel:
            archives.require_fit(source.file_name, plan)
        archives.download(source, source.revision, store, self._progress, file)
        if is_wheel:
            try:
                found = metadata.from_wheel(file)
            except ARCHIVE_DAMAGE as error:
                raise archives.unusable(source, error) from None
            if found.name != source.name:
                raise archives.unusable(source, f"it holds {found.name}, not {source.name}")
        else:
            folder = archives.unpack(source, file, store)
            found = self._metadata(source, folder)
        one = Inspected(source, None, folder, found, sha256_of(file), file.stat().st_size)
        assert one.project.package
        store.cache.archive(one.project.package, functools.partial(archives.keep, file))
        return one

    def _metadata(self, source: Source, folder: Path) -> Metadata:
        if found := metadata.stated(folder):
            return found
        if self._store.dry_run:
            self._progress.say(f"--dry-run does not run the build of {source.label}.")
            reason = f"only its build knows all that {source.label} needs"
            text = f"The plan may lack packages: {reason}."
            self.notes.append(Note(NoteKind.WARNING, text, source.name))
            return metadata.partly_stated(folder, source.name)
        self._progress.say(f"Running the build of {source.label}, to learn what it requires.")
        if self._from_copies and not (source.is_git or source.is_archive):
            folder = copies.copy_of(folder, self._store.scratch)
        return self._ask_build(folder, source.label)

    def _ask_build(self, folder: Path, label: str) -> Metadata:
        if self._plan.platform != host_platform():
            message = f"Only its build knows what {label} requires, and this is not its platform."
            raise InputError("wrong-platform", message, [f"lock it on {self._plan.platform}"])
        interpreter, python = self._bare_python, self._plan.python
        try:
            return metadata.from_build(folder, label, interpreter, python, self._store)
        except EnvforgeError as error:
            if error.code != "project-failed":
                raise
        # Many a setup.py imports NumPy, or its own package and so TensorFlow.
        return metadata.from_build(folder, label, self._full_python, python, self._store)

    @functools.cached_property
    def _bare_python(self) -> Path:
        layer = [each for each in self._stack().conda if each.layer is Layer.PYTHON]
        folder = Path(tempfile.mkdtemp(dir=self._store.scratch))
        return temporary_python(self._store, folder, self._plan.python, layer)

    @functools.cached_property
    def _full_python(self) -> Path:
        lock = self._listed()
        prefix = Prefix(Path(tempfile.mkdtemp(dir=self._store.scratch), "python"))
        conda = [each for each in lock.conda if each.layer is not Layer.CUDA]
        is_linked = bool(lock.plan.framework.index)  # then it does not import without its CUDA
        pypi = [each for each in lock.pypi if is_linked or each.layer is not Layer.CUDA]
        Installation(self._store, prefix, lock.plan.python, conda, pypi).run(SILENT)
        return prefix.interpreter


def _is_same(one: Source, other: Source) -> bool:
    is_same_place = one.path is None or one.address == other.address
    return is_same_place and replace(one, extras=()) == replace(other, extras=())


def _beside(one: Inspected, source: Source) -> Source:
    """A folder that a project from git or an archive requires, as a part of the same source."""
    depth = len(Path(one.source.subdirectory).parts)
    top = absolute(one.folder.parents[depth - 1] if depth else one.folder)
    folder = Path(source.address or "")
    if source.is_archive or not folder.is_relative_to(top):
        message = f"{one.metadata.name} requires {source.name} by a path that a lock cannot hold."
        hint = f"give {source.name}'s folder or git URL to --with"
        raise InputError("bad-requirement", message, [hint])
    inside = "/".join(folder.relative_to(top).parts)
    return replace(one.source, subdirectory=inside, name=source.name, extras=source.extras)
