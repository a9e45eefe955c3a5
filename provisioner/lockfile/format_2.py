"""Lock format 2: the tables of format 1, with notes as values, and projects."""

from typing import Any

from provisioner.compat.plan import Note, NoteKind, Plan
from provisioner.lockfile import format_1
from provisioner.lockfile.format_1 import WORD, sorted_fields
from provisioner.lockfile.lock import Lock, Project
from provisioner.lockfile.table import Table

_NOTE_KINDS = {kind.name.lower().replace("_", "-"): kind for kind in NoteKind}
_KIND_NAMES = {kind: name for name, kind in _NOTE_KINDS.items()}
_LINE = r"[^\x00-\x1f]"


def is_needed_for(lock: Lock) -> bool:
    """Whether its build depends on something that format 1 cannot hold."""
    return bool(lock.projects)


def to_table(lock: Lock) -> dict[str, Any]:
    shared = format_1.to_table(lock)
    plan = {key: each for key, each in shared["plan"].items() if key not in ("reasons", "warnings")}
    changed = {
        "plan": sorted_fields(**plan, notes=[_note_fields(note) for note in lock.plan.notes]),
        "notes": [_note_fields(note) for note in lock.notes],
        "projects": [
            _project_fields(each) for each in sorted(lock.projects, key=lambda each: each.name)
        ],
    }
    return sorted_fields(**shared | changed)


def _note_fields(note: Note) -> dict[str, Any]:
    return sorted_fields(kind=_KIND_NAMES[note.kind], text=note.text, package=note.package)


def _project_fields(project: Project) -> dict[str, Any]:
    return sorted_fields(
        name=project.name,
        version=project.version,
        extras=project.extras,
        location=project.location,
        commit=project.commit,
        subdirectory=project.subdirectory,
        requires=project.requires,
    )


def from_table(fields: dict[str, Any]) -> Lock:
    """Raises ValueError unless every value has its type and shape."""
    return Table(fields).read(_lock)


def _lock(table: Table) -> Lock:
    return Lock(
        request=table.table("request", format_1.read_request),
        plan=table.table("plan", _plan),
        runtime=table.table("runtime", format_1.read_runtime),
        conda=table.tables("conda", format_1.read_conda_package),
        pypi=table.tables("pypi", format_1.read_pypi_package),
        projects=table.tables("projects", _project),
        notes=table.tables("notes", _note),
    )


def _plan(table: Table) -> Plan:
    return format_1.read_plan(table, table.tables("notes", _note))


def _note(table: Table) -> Note:
    return Note(
        _NOTE_KINDS[table.text("kind", "|".join(_NOTE_KINDS))],
        table.text("text"),
        table.optional_text("package"),
    )


def _project(table: Table) -> Project:
    return Project(
        name=table.text("name", WORD),
        version=table.text("version", WORD),
        extras=table.texts("extras", WORD),
        location=table.text("location", rf"(?![-/]){_LINE}+"),
        commit=table.optional_text("commit", "[0-9a-f]{40}|[0-9a-f]{64}"),
        subdirectory=table.text("subdirectory", rf"(?!/|(.*/)?\.\.(/|$)){_LINE}*"),
        requires=table.texts("requires", f"{_LINE}+"),
    )
