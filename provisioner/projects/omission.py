"""What cannot carry a project has its dependencies, and says how to add the project itself."""

import shlex
from dataclasses import replace

from provisioner.compat.plan import Note, NoteKind
from provisioner.compat.sources import GIT
from provisioner.lockfile.lock import Lock, Project


def without_projects(lock: Lock, carrier: str, *, keep_folders: bool = False) -> Lock:
    """`carrier` starts a sentence: "The image"."""
    kept = tuple(each for each in lock.projects if keep_folders and each.source.path)
    omitted = {each.name: each for each in lock.projects if each not in kept}
    texts = {
        name: f"{carrier} holds what {name} requires, but not {name} itself. "
        f"Add it there with: {pip_command(each)}"
        for name, each in omitted.items()
    } | {
        each.name: f"{carrier} does not hold the files of {each.name}. "
        f"Bring them along, as {each.source.path!r} beside it."
        for each in kept
    }
    sources = tuple(each for each in lock.request.sources if keep_folders and each.path)
    return replace(
        lock,
        request=replace(lock.request, sources=sources),
        plan=replace(lock.plan, packages=tuple(n for n in lock.plan.packages if n not in omitted)),
        projects=kept,
        notes=(*(Note(NoteKind.WARNING, text, name) for name, text in texts.items()), *lock.notes),
    )


def pip_command(project: Project) -> str:
    source = project.source
    if project.commit is None:
        path = source.location if source.location.startswith(".") else f"./{source.location}"
        return f"pip install --no-deps -e {shlex.quote(path)}"
    inside = f"#subdirectory={source.subdirectory}" if source.subdirectory else ""
    if source.path is None:
        target = shlex.quote(f"{source.location}@{project.commit}{inside}")
    else:
        target = (
            GIT + 'file:///"${PWD#/}"/' + shlex.quote(f"{source.path}@{project.commit}{inside}")
        )
    return f"pip install --no-deps {target}"
