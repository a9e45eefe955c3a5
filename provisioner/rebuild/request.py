"""What a rebuild asks for: the command line, over the old lock, over what is installed."""

from dataclasses import replace

from provisioner.compat.compilers import has_compilers, with_compilers
from provisioner.compat.request import Gpu
from provisioner.compat.requirements import in_order
from provisioner.compat.resolver import Decision
from provisioner.doctor.checks.environment import Environment
from provisioner.lockfile.lock import Lock
from provisioner.manifests.interpretation import Interpretation, interpret
from provisioner.manifests.query import Query
from provisioner.rebuild.installed import entries_to_keep, is_direct


def interpret_rebuild(
    environment: Environment, query: Query, *, keep_dependencies: bool
) -> Interpretation:
    """Without `keep_dependencies`, TensorFlow's own go to the versions that it was tested with."""
    matrix, inventory = environment.matrix, environment.inventory
    lock, version = inventory.lock, environment.version
    if lock:
        query = _with_earlier_options(query, lock)
    found = interpret(matrix, query, entries_to_keep(inventory, matrix))
    decision = found.decision
    if lock:
        decision = _with_earlier_requirements(decision, environment, lock, named_in(query))
    is_same_patch = version and str(decision.choice.patch.version) == version.base_version
    if not (keep_dependencies and is_same_patch):
        request = decision.request
        unbounded = {each.name for each in request.requirements if str(each) == each.name}
        preferred = tuple(each for each in request.preferred if each.name in unbounded)
        decision = replace(decision, request=replace(request, preferred=preferred))
    if query.wants_compilers or (lock and has_compilers(lock.request)):
        decision = with_compilers(decision)
    return replace(found, decision=decision)


def named_in(query: Query) -> set[str]:
    entries = query.listing.entries if query.listing else ()
    return {
        *(each.name for each in query.request.requirements),
        *(each.name for each in entries if not each.is_constraint),
    }


def _with_earlier_options(query: Query, lock: Lock) -> Query:
    request, target = query.request, query.target
    cpu = request.cpu or (lock.plan.cuda is None and not target.is_named)
    # On a login node no GPU is in sight, and the environment is still meant for these.
    earlier_gpus = tuple(
        Gpu(name=gpu.name, compute_capability=gpu.compute_capability)
        for gpu in lock.plan.gpus
        if gpu.compute_capability
    )
    return replace(
        query,
        request=replace(
            request,
            cpu=cpu,
            allow_unsupported=request.allow_unsupported or lock.request.allow_unsupported,
            memory_growth=request.memory_growth and lock.request.memory_growth,
        ),
        target=replace(target, gpus=target.gpus or earlier_gpus),
        host_notes=() if cpu else query.host_notes,
    )


def _with_earlier_requirements(
    decision: Decision, environment: Environment, lock: Lock, named: set[str]
) -> Decision:
    """The lock knows what was asked for, and what only came along. `named` is asked for now."""
    request, choice = decision.request, decision.choice
    incidental = {each.name for each in lock.packages} - {*lock.user_packages, *named}
    # A pin was written for one release and Python, and ends when the user installs past it.
    if (str(choice.release.version), choice.python) == (lock.plan.minor, lock.plan.python):
        standing = [
            each
            for each in lock.request.requirements
            if each.name not in named
            and (found := environment.inventory.find(each.name))
            and not is_direct(found, environment.matrix)
            and (found.version is None or each.specifier.contains(found.version, prereleases=True))
        ]
        request = replace(request, requirements=in_order([*request.requirements, *standing]))
    return replace(decision, request=request, packages=decision.packages - incidental)
