"""What a project that compiles operators, or uses the GPU's alone, needs and has to be told."""

import datetime
from collections.abc import Iterable, Iterator
from itertools import islice

from provisioner.frameworks.extensions import Extension, extensions_of
from provisioner.matrix.files import load_matrix
from provisioner.matrix.releases import Toolkit
from provisioner.model.constraint import ASKING, Constraint, Strength
from provisioner.model.evidence import Effect, Fact, Role, Topic, Usage
from provisioner.model.request import Request
from provisioner.resolver.candidate import Candidate
from provisioner.system.locations import read_data


def _is_packaged(toolkit: Toolkit) -> bool:
    return bool(toolkit.version.major >= read_data("sdists")["compilers"]["nvcc_from"])


def has_nvcc(candidate: Candidate) -> bool:
    return bool(candidate.stack and _is_packaged(candidate.stack.toolkit))


def extensions_among(
    request: Request, constraints: Iterable[Constraint], day: datetime.date | None
) -> Iterator[tuple[Constraint, Extension]]:
    """Those that are asked for by name. One from a file or from git is the user's own choice."""
    known, settled = extensions_of(request.framework), {each.name for each in request.sources}
    for each in (e for e in constraints if e.name in known and e.purpose in ASKING):
        is_settled = each.name in settled or each.name in request.without or each.is_conda
        if not is_settled and known[each.name].is_among(each.requirement.specifier, day):
            yield each, known[each.name]


def is_insisted_on(wanted: Constraint) -> bool:
    """Typed, or imported by the main code; or listed, where no code shows that it is idle."""
    is_written = wanted.strength <= Strength.WRITTEN and not wanted.is_unimported
    return is_written or wanted.is_vital


def compiles_cuda(request: Request) -> bool:
    day = request.as_of or (request.period.day if request.period else None)
    wanted = extensions_among(request, request.constraints, day)
    own = request.usage and request.usage.operators
    return bool(own and own.is_cuda) or any(
        is_insisted_on(e) and not x.repository for e, x in wanted
    )


def why_not_built(extension: Extension, candidate: Candidate, *, anyway: bool) -> str | None:
    """With the ways out."""
    framework, stack = candidate.release.framework, candidate.stack
    if extension.repository:
        return f"PyPI does not have it; give its source, as in --with git+{extension.repository}"
    if extension.needs_cuda and not stack:
        return "it needs CUDA, and this plan is for the CPU"
    if not stack or has_nvcc(candidate) or anyway:
        return None
    later = (e for e in load_matrix(framework).releases if _is_packaged(e.built_with))
    ways = [f"{framework.option} {each.version} has one" for each in islice(later, 1)]
    ways += [] if extension.needs_cuda else ["--cpu needs none"]
    ways += ["--allow-unsupported uses this machine's"]
    ways += [f"--with takes a wheel from {extension.wheels}"] if extension.wheels else []
    lack = f"conda-forge has no nvcc for CUDA {stack.toolkit.version}"
    return f"it is compiled for each {framework}, and {lack} ({'; '.join(ways)})"


def needing_a_gpu(usage: Usage | None) -> Iterator[tuple[str, str]]:
    """Each with its place."""
    if usage and usage.operators and usage.operators.is_cuda:
        yield "its CUDA operator", usage.operators.source
    starts = tuple(read_data("tensorflow")["gpu_only"])
    for used in usage.names if usage else ():
        words = used.name.split(".")
        if used.role is Role.MAIN and used.is_reached and any(e.startswith(starts) for e in words):
            yield used.name.replace("tensorflow.", "tf.", 1), used.where
            return


def operator_facts(usage: Usage | None, candidate: Candidate) -> Iterator[Fact]:
    for subject, where in () if candidate.stack else needing_a_gpu(usage):
        subject = subject.replace("its ", "Its ", 1)
        yield Fact(Topic.CODE, subject, "does not run on the CPU", where, Effect.UNMET)
    if usage and (operators := usage.operators):
        conclusion = "has to be compiled, by the project's own script in the activated environment"
        if operators.is_cuda and candidate.stack and not has_nvcc(candidate):
            conclusion += f", with an nvcc of yours for CUDA {candidate.stack.toolkit.version}"
        yield Fact(Topic.CODE, "An operator of its own", conclusion, operators.source, Effect.UNMET)
