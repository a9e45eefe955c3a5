"""The run-time settings that a plan calls for."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from packaging.specifiers import SpecifierSet

from provisioner.lockfile.lock import PypiPackage, Runtime, default_variables, originals_package
from provisioner.requirements import Rule, overlap
from provisioner.resolver.resolution import Resolution
from provisioner.system.locations import read_data


def _originals(resolution: Resolution, pins: Mapping[str, str]) -> Iterator[PypiPackage]:
    """On a host of --tf1: TensorFlow's, and those that the project asked for and could not have."""
    matrix, wanted = resolution.ranking.matrix, resolution.wanted
    if not (resolution.plan.route.tf1 and matrix.host_of(resolution.candidate.release)):
        return
    for wheel in (originals_package(**vars(each)) for each in matrix.originals):
        its_time = SpecifierSet(f"<={wheel.version}")
        asked = (e.specifier for e in (*wanted.required, *wanted.preferred) if e.name == wheel.name)
        taken = pins.get(wheel.name, wheel.version)
        is_missed = taken not in its_time and any(
            overlap(each, its_time) and taken not in each for each in asked
        )
        if is_missed or wheel.name in matrix.distributions:
            yield wheel


def runtime_for(resolution: Resolution, pins: Mapping[str, str] | None = None) -> Runtime:
    """`pins` are the versions that the user's packages were solved to."""
    release, stack = resolution.candidate.release, resolution.candidate.stack
    rules = resolution.rules
    # No version is below 0, so pip refuses to put a second build over this one.
    limits = (*rules.constraints, *(Rule(f"{name}<0") for name in rules.excluded))
    by_text = {each.text: each for each in limits}
    constraints = tuple(by_text[text] for text in sorted(by_text))
    originals = tuple(_originals(resolution, pins or {}))
    has_compilers = resolution.wanted.has_compilers
    plain = Runtime(constraints=constraints, originals=originals, has_compilers=has_compilers)
    plain = replace(plain, repairs=release.repairs)
    if stack is None or stack.is_bundled:
        cards = sorted(filter(None, {each.compute_capability for each in resolution.plan.gpus}))
        if has_compilers and cards:  # or it compiles only on a machine that has them
            name = read_data("extensions")[release.framework.module]["cards"]
            plain = replace(plain, variables={name: ";".join(map(str, cards))})
        return plain.on(resolution.plan.route)
    return replace(
        plain,
        libraries=(*stack.libraries[resolution.plan.platform], *release.extra_libraries),
        minimum_cudnn=release.minimum_cudnn,
        needs_driver=release.needs_driver,
        has_ptxas=any("cuda-nvcc" in pin.name for pin in resolution.candidate.cuda_rules),
        variables=default_variables(memory_growth=resolution.request.memory_growth),
        xla_flags=dict(release.xla_flags),
    ).on(resolution.plan.route)
