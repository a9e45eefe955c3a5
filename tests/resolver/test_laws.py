"""Properties that hold for every request."""

import copy
import functools
from dataclasses import replace

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from packaging.version import Version

from provisioner.errors import NothingFitsError
from provisioner.matrix.files import build_matrix, load_matrix, read_tables
from provisioner.model.request import Gpu, Request, Target
from provisioner.resolver.resolution import resolve
from provisioner.system.locations import MATRICES
from provisioner.system.platforms import LINUX_64, WIN_64

MATRIX = load_matrix()
TABLES = read_tables(MATRICES)
requests = st.builds(
    Request,
    version=st.sampled_from([str(r.version) for r in MATRIX.releases] + ["latest", ">=2,<2.9"]),
    python=st.sampled_from([None, None, None, "3.6", "3.8", "3.10", "3.12"]),
)
gpus = st.sampled_from(MATRIX.gpus).map(
    lambda model: Gpu(name=model.name, compute_capability=model.compute_capability)
)
targets = st.builds(
    Target,
    platform=st.sampled_from([LINUX_64, LINUX_64, LINUX_64, WIN_64]),
    gpus=st.lists(gpus, max_size=2).map(tuple),
    driver_version=st.sampled_from([None, None, "418.39", "455.23", "525.60.13", "580.65.06"]),
)


def answer(matrix, request, target):
    try:
        return resolve(matrix, request, target, must_build=False).plan
    except NothingFitsError as refusal:
        return {**refusal.to_json(), "amendments": refusal.amendments}


@pytest.mark.slow
@settings(max_examples=600)
@given(requests, targets)
def test_no_plan_breaks_a_matrix_rule(request, target):
    plan = answer(MATRIX, request, target)
    if isinstance(plan, dict):
        assert plan["hints"] or plan["amendments"]
        return
    release, stack = MATRIX.release_of(plan.version), MATRIX.stacks[plan.stack_name]
    if plan.repairs:
        assert any(gpu.compute_capability.major > 9 for gpu in plan.gpus)
        release = MATRIX.repaired[release.version]
    wheels = TABLES["wheels"][plan.distribution][str(plan.version)]
    assert str(plan.python) in wheels[str(target.platform)].split()
    assert request.python in (None, str(plan.python))
    assert target.platform in release.gpu_platforms
    assert stack in release.stacks
    compiled = []
    for gpu in plan.gpus:
        capability = gpu.compute_capability
        for number, kernels in enumerate(release.kernels_of(plan.version)):
            native = any(
                s.major == capability.major and s.minor <= capability.minor for s in kernels.sass
            )
            assert number > 0 or gpu.fit == ("native" if native else "jit")
            if not native:
                assert capability in kernels.exclusive_ptx or min(kernels.ptx) <= capability
                compiled.append(kernels.ptx_version)
        assert capability >= max(stack.toolkit.lowest_capability, stack.cudnn_lowest_capability)
        assert capability.major <= stack.toolkit.highest_capability.major
        assert capability.major <= stack.cudnn_highest_capability.major
        assert not MATRIX.pair_texts(release, capability, "refuse")
    if target.driver_version:
        system = "windows" if target.platform == WIN_64 else "linux"
        floor = stack.toolkit.driver[system]
        if all(gpu.fit == "native" for gpu in plan.gpus):
            floor = stack.toolkit.compatible_driver.get(system, floor)
        assert Version(target.driver_version) >= Version(floor)
        compilable = [
            toolkit.ptx_version
            for toolkit in MATRIX.toolkits
            if Version(toolkit.driver.get(system, "999")) <= Version(target.driver_version)
        ]
        assert all(version <= max(compilable) for version in compiled)


@pytest.mark.slow
@given(requests, targets)
def test_every_offered_alternative_resolves(request, target):
    refusal = answer(MATRIX, request, target)
    assume(isinstance(refusal, dict) and refusal["alternatives"])
    for version in refusal["alternatives"]:
        assert resolve(MATRIX, replace(request, version=version), target).plan.minor == version


@functools.cache
def shuffled_matrix(seed):
    import random

    tables, order = copy.deepcopy(TABLES), random.Random(seed)
    for rows in tables.values():
        if isinstance(rows, list):
            order.shuffle(rows)
    for name, rows in tables["wheels"].items():
        tables["wheels"][name] = dict(order.sample(list(rows.items()), len(rows)))
    return build_matrix(tables)


@pytest.mark.slow
@given(requests, targets, st.integers(0, 4))
def test_row_order_changes_no_answer(request, target, seed):
    assert answer(shuffled_matrix(seed), request, target) == answer(MATRIX, request, target)
