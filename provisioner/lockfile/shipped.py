"""The tested locks in matrices/locks/."""

from dataclasses import replace
from pathlib import Path

from provisioner.lockfile import lock_file
from provisioner.lockfile.lock import Layer, Lock
from provisioner.matrix.releases import Release
from provisioner.model.plan import Plan
from provisioner.model.route import Route
from provisioner.system.locations import MATRICES

FOLDER = MATRICES / "locks"


def path_for(plan: Plan) -> Path:
    return FOLDER / f"{plan.framework.name}-{plan.version}-{plan.stack_name}.lock"


def find(plan: Plan) -> Lock | None:
    path = path_for(plan)
    lock = lock_file.read(path) if path.exists() else None
    return lock if lock and lock.plan.identity == plan.identity else None


def find_near(plan: Plan) -> Lock | None:
    """One to solve from. Neither a bridge nor --cuda-from changes a release's own dependencies."""
    if plan.route.cuda is None:
        return find(replace(plan, route=Route(build=plan.route.build)))
    locks = map(
        lock_file.read, sorted(FOLDER.glob(f"{plan.framework.name}-{plan.version}-cuda*.lock"))
    )
    return next((each for each in locks if each.plan.wheel == plan.wheel), None)


def dependency_names(release: Release) -> frozenset[str]:
    """What a release surely brings with it."""
    if not (paths := sorted(FOLDER.glob(f"{release.framework.name}-{release.version}.*-*.lock"))):
        return frozenset(release.framework.brings)
    return frozenset(
        each.name for each in lock_file.read(paths[0]).pypi if each.layer is Layer.FRAMEWORK
    )
