"""The manual's table of releases by card says what the resolver does."""

import re

import pytest
from packaging.version import Version

from provisioner.errors import NothingFitsError
from provisioner.model.request import Gpu, Request, Target
from provisioner.model.route import Route
from provisioner.resolver.resolution import resolve
from provisioner.system.platforms import LINUX_64
from tools.support_table import PAGE


def route_of(matrix, release, capability):
    gpus = (Gpu(name="", compute_capability=Version(capability)),)
    for build in ("official", *matrix.builds):
        request = Request(version=str(release.version), route=Route(build=build))
        try:
            found = resolve(matrix, request, Target(platform=LINUX_64, gpus=gpus), must_build=False)
        except NothingFitsError:
            continue
        if build != "official":
            return f"`--build {build}`"
        if not found.candidate.stack.is_packaged:
            return "`--cuda-from`"
        if found.plan.repairs:
            return "repair"
        return {"native": "yes", "jit": "compiles"}[found.plan.gpus[0].fit]
    return "no"


@pytest.mark.slow
def test_every_release_and_card_has_the_resolver_s_answer(matrix):
    section = PAGE.read_text().partition("## Which card fits")[2]
    lines = re.search(r"(?m)(^\|.*\n)+", section)[0].splitlines()
    heading, _, *rows = ([cell.strip() for cell in line.split("|")[1:-2]] for line in lines)
    written = {}
    for span, *cells in rows:
        ends = [Version(each) for each in span.split(" to ")]
        for release in matrix.releases:
            if ends[0] <= release.version <= ends[-1]:
                for cards, cell in zip(heading[1:], cells, strict=True):
                    for capability in re.findall(r"\d+\.\d", cards):
                        written[str(release.version), capability] = cell
    assert written == {
        (str(release.version), capability): route_of(matrix, release, capability)
        for release in matrix.releases
        for capability in re.findall(r"\d+\.\d", lines[0])
    }
