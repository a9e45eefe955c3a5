"""lock."""

from pathlib import Path

from provisioner.errors import InputError
from provisioner.lockfile import lock_file
from provisioner.lockfile.lock import Lock
from provisioner.system.destinations import has_content, write_destination
from provisioner.system.files import absolute
from provisioner.workflows.following import Locks
from provisioner.workflows.recipe import obtain_lock
from provisioner.workflows.selection import Selection, resolve_here, resolve_selection
from provisioner.workflows.session import Session
from provisioner.workflows.workspace import Workspace


def write_lock(selection: Selection, output: Path, session: Session) -> Lock:
    """With no options it brings the project's lock up to date. With any, it solves afresh."""
    if has_content(output) and not lock_file.is_lock(output):
        message = f"{output} exists and is not an envforge lock."
        raise InputError("output-exists", message, ["choose another file with -o"])
    with session.open_store() as store:
        if selection.is_empty and (shared := _project_s_lock(output)):
            locks = Locks.of(shared, Workspace(absolute(Path())))
            lock = locks.relisted(store, session.progress).shared or shared
        else:
            is_bare = selection.without_machine.is_empty
            resolution = (resolve_here if is_bare else resolve_selection)(selection, session)
            lock = obtain_lock(resolution, store, session.progress)
    write_destination(output, lock_file.dumps(lock))
    return lock


def _project_s_lock(output: Path) -> Lock | None:
    """A damaged one, as a merge leaves it, is written anew. Another project's is not."""
    workspace = Workspace(absolute(Path()))
    try:
        shared = workspace.own_lock()
    except InputError as error:
        if error.code != "lock-damaged":
            raise
        return None
    if shared is None and has_content(output) and absolute(output) == workspace.lock_path:
        message = f"{output} was not made from this folder."
        raise InputError("output-exists", message, ["to replace it: envforge lock -r ."])
    return shared
