"""export and dockerfile."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from provisioner.errors import NothingFitsError
from provisioner.exports import build_context
from provisioner.exports.formats import Export, ExportOptions, Job, format_for
from provisioner.exports.output import write_files
from provisioner.lockfile.lock import Lock, Project
from provisioner.model.plan import Plan
from provisioner.resolver.resolution import Resolution
from provisioner.sources.image_files import archive_files, carry
from provisioner.sources.omission import without_projects
from provisioner.system.destinations import is_stream, write_destination
from provisioner.workflows.recipe import choose_recipe, given_lock, obtain_lock
from provisioner.workflows.selection import Selection
from provisioner.workflows.session import Session


@dataclass(frozen=True)
class Exported:
    plan: Plan
    lock: Lock | None  # None if it lists ranges
    path: Path
    files: list[Path]
    export: Export


def export(
    selection: Selection, lock_path: Path | None, options: ExportOptions, session: Session
) -> Exported:
    chosen = format_for(options)
    if chosen.is_folder:
        selection = selection.for_image(options.base_image)
    recipe = choose_recipe(selection, lock_path, session)
    base = build_context.choose_base(options.base_image)
    if chosen.is_folder:
        build_context.require_fit(recipe.plan, given_lock(recipe), base)

    def path_for(plan: Plan) -> Path:
        path = options.path or Path(chosen.default_path.format(name=plan.name))
        return path / chosen.default_path if not chosen.is_folder and path.is_dir() else path

    def is_held(project: Project) -> bool:
        # A list can name a folder in a local archive only by an absolute path.
        is_nameable = chosen.is_folder or not (project.source.path and project.source.subdirectory)
        return bool(project.sha256 and chosen.holds_archives and is_nameable)

    plan, path = recipe.plan, path_for(recipe.plan)
    lock = None
    with session.open_store() as store:
        try:
            lock = obtain_lock(recipe, store, session.progress)
        except NothingFitsError as error:
            is_partial_mirror = error.code == "conda-unsolvable"
            if not (is_partial_mirror and chosen.make_unsolved and isinstance(recipe, Resolution)):
                raise
            # Ranges cannot stand in for what a project requires, or set a requirement aside.
            if recipe.request.sources or recipe.rules.overrides:
                raise
            mirrors = build_context.Mirrors.of(store.repositories, plan)
            made = chosen.make_unsolved(recipe.ranking.matrix, recipe, path, mirrors)
        else:
            files: Mapping[str, str | Path] = {}
            if chosen.holds_projects:
                cargo = carry(lock, store, session.progress, options.copied)
                lock, files = cargo.lock, cargo.files
            elif not chosen.takes:  # a cluster job checks what is there, and installs nothing
                lock = without_projects(lock, "The export", is_held)
                files = archive_files(lock, store, session.progress) if chosen.is_folder else {}
            if chosen.is_folder:
                files = {**files, **build_context.local_packages(lock, store, session.progress)}
            plan, path = lock.plan, path_for(lock.plan)
            made = chosen.make(Job(lock, store.repositories, options, base, path, files))
        if chosen.is_folder:  # while the store's files last
            renewed, ignored = build_context.FOLDERS, not chosen.is_for_git
            write_files(path, made.files, force=options.force, renewed=renewed, ignored=ignored)
            return Exported(plan, lock, path, [path / name for name in made.files], made)
    if is_stream(path):
        write_destination(path, str(made.files[path.name]))
        unwritten = [
            f"{name} was not written, since {path} is no plain file. Export to a file to get it."
            for name in made.files
            if name != path.name
        ]
        made = replace(made, notes=(*made.notes, *unwritten))
        return Exported(plan, lock, path, [path], made)
    write_files(path.parent, made.files, force=options.force)
    return Exported(plan, lock, path, [path.parent / name for name in made.files], made)
