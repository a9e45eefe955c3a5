"""Finds out what `create` will build before it shows a plan or names a folder."""

from collections.abc import Iterator

from provisioner.compat import alternatives
from provisioner.compat.matrix_files import load_matrix
from provisioner.compat.resolver import Resolution
from provisioner.lockfile import lock_file
from provisioner.prefix import registration, state
from provisioner.prefix.layout import Prefix
from provisioner.prefix.state import State
from provisioner.system.files import absolute
from provisioner.workflows.create import Destination, checked_prefix, default_path
from provisioner.workflows.recipe import Recipe, as_built, is_answered_by, obtain_lock
from provisioner.workflows.session import Session


def settle(recipe: Recipe, destination: Destination | None, session: Session) -> Recipe:
    """A recipe whose plan no longer moves. An image has no destination."""
    if not isinstance(recipe, Resolution):
        return recipe
    recipe = alternatives.buildable(load_matrix(), recipe)
    if not (recipe.request.requirements or recipe.request.preferred):
        return recipe
    if destination:
        checked_prefix(recipe, destination)
        prefixes = list(_places(recipe, destination))
        states = [state.state_of(prefix.path) for prefix in prefixes]
        taken = [
            p
            for p, s in zip(prefixes, states, strict=True)
            if s not in (State.EMPTY, State.INTERRUPTED)
        ]
        for prefix in taken:
            if state.state_of(prefix.path) is not State.FOREIGN:
                present = lock_file.read(prefix.lock_path)
                if is_answered_by(recipe, present, prefix):
                    return as_built(recipe, present)
        if taken == prefixes:
            return recipe  # it is refused next, so solving would be wasted
    with session.open_store() as store:
        return obtain_lock(recipe, store, session.progress)


def _places(resolution: Resolution, destination: Destination) -> Iterator[Prefix]:
    if destination.name is not None:
        yield registration.prefix_for_name(destination.name)
    elif destination.path:
        yield Prefix(absolute(destination.path))
    else:
        choices = alternatives.choices(load_matrix(), resolution.decision)
        for release in dict.fromkeys(each.release.version for each in choices):
            yield Prefix(absolute(default_path(str(release))))
