"""Finds a lock's projects on this machine, and tells whether an environment still has them."""

import os
from dataclasses import replace
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from provisioner.errors import InputError
from provisioner.lockfile.lock import Lock, Project
from provisioner.model.request import Request
from provisioner.prefix.inventory import Inventory, take_inventory
from provisioner.prefix.layout import Prefix
from provisioner.prefix.state import project_of
from provisioner.sources import metadata
from provisioner.sources.inspection import recorded
from provisioner.sources.notation import is_project
from provisioner.system.files import absolute, sha256_of

_LEVELS = 2  # a lock lies in its project, in locks/ or .venv/, or in envs/NAME/


def with_code_located(lock: Lock, lock_path: Path) -> Lock:
    beside = absolute(lock_path).parent
    if code := lock.request.code:
        bases = (project_of(beside), beside, *beside.parents[:_LEVELS], Path())
        places = (base / code.folder for base in bases if base)
        home = next((each for each in places if os.path.isfile(each / code.landmark)), None)
        code = replace(code, address=str(home.resolve()) if home else None)
        lock = replace(lock, request=replace(lock.request, code=code))
    return lock


def located(lock: Lock, lock_path: Path) -> Lock:
    """A project that is not found keeps no address, which matters only if it is installed."""
    lock, beside = with_code_located(lock, lock_path), absolute(lock_path).parent
    if not lock.projects:
        return lock
    inventory = take_inventory(Prefix(beside)) if Prefix(beside).is_environment else None

    def locate(project: Project) -> Project:
        if (path := project.source.path) is None:
            return project
        places = [base / path for base in (beside, *beside.parents[:_LEVELS])]
        if inventory and (installed := installed_from(inventory, project.name)):
            places.append(installed)
        found = next((each for each in (*places, Path(path)) if _holds(each, project)), None)
        address = str(absolute(found)) if found else None
        return replace(project, source=replace(project.source, address=address))

    return replace(lock, projects=tuple(map(locate, lock.projects)))


def _holds(folder: Path, project: Project) -> bool:
    if project.sha256:
        return os.path.isfile(folder)
    if project.source.is_git:
        return os.path.exists(folder / ".git") or os.path.isfile(folder / "HEAD")
    return is_project(folder) and metadata.stated_name(folder) in (None, project.name)


def require_located(lock: Lock) -> None:
    """An archive is not asked for, since the cache or a pack may have it."""
    for project in lock.projects:
        if (path := project.source.path) and project.source.address is None and not project.sha256:
            what = "repository" if project.source.is_git else "folder"
            raise InputError(
                "project-missing",
                f"The lock installs {project.name} from the {what} {path!r}, and that is neither "
                "beside the lock nor in the working folder.",
                [f"run this command in the folder from which {path!r} leads to {project.name}"],
            )


def installed_from(inventory: Inventory, name: str) -> Path | None:
    found = inventory.find(name)
    url = found.direct_url.url if found and found.direct_url else ""
    return absolute(Path(url2pathname(urlsplit(url).path))) if url.startswith("file:") else None


def are_current(prefix: Prefix, present: Lock, wanted: Lock | Request) -> bool:
    """Whether its editable projects are these very folders, and need no new lock."""
    if not present.projects:
        return True
    inventory, is_locked = take_inventory(prefix), isinstance(wanted, Lock)
    sources = [e.source for e in wanted.projects] if isinstance(wanted, Lock) else wanted.sources
    for source in sources:
        if source.is_git or source.path is None or source.address is None:
            continue
        folder = Path(source.address)
        for project in present.projects:
            if project.source.location != source.location:
                continue
            if project.sha256:
                if not is_locked and sha256_of(folder) != project.sha256:
                    return False
                continue
            origin = installed_from(inventory, project.name)
            now = None if is_locked else metadata.stated(folder)
            # `setup.py develop` names the folder that holds the code, such as src.
            if origin is None or not origin.is_relative_to(folder):
                return False
            if now and recorded(now.needs(project.source.extras)) != project.requires:
                return False
    return True
