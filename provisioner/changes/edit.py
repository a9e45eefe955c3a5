"""The arguments of add and remove, as amendments of a lock's request."""

import datetime
from collections.abc import Sequence
from pathlib import Path

from packaging.utils import canonicalize_name

from provisioner.errors import InputError, shorten
from provisioner.lockfile.lock import Layer, Lock
from provisioner.matrix.releases import Matrix
from provisioner.model.amendment import Amendment
from provisioner.model.constraint import ASKING
from provisioner.prefix.inventory import Inventory
from provisioner.sources.additions import after_prefix, parse_additions
from provisioner.sources.lines import typed_source
from provisioner.sources.notation import is_location
from provisioner.system import quoting


def _refuse_stack(matrix: Matrix, name: str, lock: Lock, prefix: Path) -> None:
    fixed = {"python", *matrix.distributions}
    fixed.update(each.name for each in lock.packages if each.layer is Layer.CUDA)
    if name in fixed:
        message = f"{name} is part of the stack ({lock.plan.summary}), which only a rebuild moves."
        option = (
            f"--python {lock.plan.python}"
            if name == "python"
            else f"{matrix.framework.option} {lock.plan.minor}"
        )
        command = f"envforge rebuild {quoting.quote(prefix)} {option}"
        raise InputError(
            "bad-requirement", message, [f"put the version that you want in: {command}"]
        )


def adding(
    matrix: Matrix, lock: Lock, prefix: Path, texts: Sequence[str], as_of: datetime.date | None
) -> Amendment:
    added = parse_additions(texts)
    for name in sorted(added.names):
        _refuse_stack(matrix, name, lock, prefix)
    sources = tuple(map(typed_source, filter(is_location, texts)))
    return Amendment(requirements=added.pypi, conda=added.conda, sources=sources, as_of=as_of)


def removing(matrix: Matrix, lock: Lock, inventory: Inventory, texts: Sequence[str]) -> Amendment:
    request, path = lock.request, quoting.quote(inventory.prefix)
    asked = {each.name for each in request.constraints if each.purpose in ASKING}
    asked -= {"python", *matrix.distributions}
    asked |= {*lock.user_packages, *(each.name for each in lock.projects)}
    of_conda = {e.name for e in request.constraints if e.is_conda and e.purpose in ASKING}
    of_pypi = {e.name for e in request.constraints if not e.is_conda and e.purpose in ASKING}
    prefixed = {name.lower() for name in map(after_prefix, texts) if name is not None}
    plain = (text for text in texts if after_prefix(text) is None)
    bare = [text if text in asked else canonicalize_name(text.strip()) for text in plain]
    for name in prefixed & asked - of_conda:
        hint = f"envforge remove {path} {name}"
        raise InputError("not-requested", f"{name} did not come from conda-forge.", [hint])
    names = [*bare, *sorted(prefixed)]
    for name in names:
        _refuse_stack(matrix, name, lock, inventory.prefix.path)
        if name in asked:
            continue
        listed = f"your packages are: {', '.join(sorted(asked))}" if asked else "you added none"
        if name in {each.name for each in lock.packages}:
            needing = ", ".join(dependants(inventory, name)) or "the stack"
            message, hint = f"{name} is there because {needing} needs it.", listed
        elif inventory.find(name):
            message = f"{name} was installed by hand, and is not in the lock."
            hint = f"this removes all such packages: envforge sync {path}"
        else:
            message, hint = f"{inventory.prefix} has no package {shorten(name)!r}.", listed
        raise InputError("not-requested", message, [hint])
    aliased = (each.name for each in request.constraints if each.alias in names)
    both = of_conda & of_pypi
    return Amendment(
        without=frozenset({*names, *aliased}),
        only_conda=frozenset(both & prefixed - {*bare}),
        only_pypi=frozenset(both & {*bare} - prefixed),
    )


def upgrading(matrix: Matrix, lock: Lock, prefix: Path, texts: Sequence[str]) -> set[str]:
    locked, names = {each.name for each in lock.packages}, set()
    for text in texts:
        name = (after_prefix(text) or text).strip()
        name = name if name in locked else canonicalize_name(name)
        _refuse_stack(matrix, name, lock, prefix)
        if project := next((each for each in lock.projects if each.name == name), None):
            message = f"{name} comes from {project.source.location}, and not from an index."
            raise InputError("not-requested", message, ["give that to `envforge add` again"])
        if name not in locked:
            message = f"{prefix} has no package {shorten(text)!r}."
            hint = "give names alone; `envforge add` takes a new package, or a version"
            raise InputError("not-requested", message, [hint])
        names.add(name)
    return names


def dependants(inventory: Inventory, name: str) -> list[str]:
    return sorted(
        each.name
        for each in inventory.distributions
        if any(need.name == name and "extra" not in str(need.marker) for need in each.requires)
    )
