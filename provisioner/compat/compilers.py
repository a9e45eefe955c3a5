"""--compilers: the conda packages that it adds to a request."""

from dataclasses import replace

from provisioner.compat.request import Request
from provisioner.compat.requirements import in_order, parse_requirement
from provisioner.compat.resolver import Decision
from provisioner.system.locations import read_data


def with_compilers(decision: Decision) -> Decision:
    request = decision.request
    texts = read_data("sdists")["compilers"][decision.choice.platform.system]
    named = {each.name for each in request.conda_packages}
    added = [each for each in map(parse_requirement, texts) if each.name not in named]
    conda = in_order([*request.conda_packages, *added])
    return replace(decision, request=replace(request, conda_packages=conda))


def has_compilers(request: Request) -> bool:
    return any(each.name in ("gcc", "c-compiler") for each in request.conda_packages)
