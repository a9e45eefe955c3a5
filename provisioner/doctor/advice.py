"""The facts that fixes are worded from, for one release and GPU."""

from packaging.version import Version

from provisioner.compat.choice import Choice, choose
from provisioner.compat.matrix import Matrix, Release
from provisioner.compat.request import Gpu, Request, Target


def _fitting_release(matrix: Matrix, near: Release, capability: Version) -> Release | None:
    target = Target(gpus=(Gpu(name="", compute_capability=capability),))
    position = matrix.releases.index(near)
    by_distance = sorted(
        enumerate(matrix.releases), key=lambda each: (abs(each[0] - position), -each[0])
    )
    for _, release in by_distance:
        outcome = choose(matrix, release, Request(), target)
        if isinstance(outcome, Choice) and not outcome.obstacle and release.stacks[0].is_packaged:
            return release
    return None


def advice_facts(
    matrix: Matrix, release: Release | None, capability: Version | None
) -> dict[str, str]:
    """With `release` None the commands hold a placeholder: guessing one would mislead."""
    version = str(release.version) if release else "VERSION"
    facts = {
        "suggested": version,
        "build": f"envforge create --tf {version}",
        "pip": "pip",
        "idle_gpu": "1",
    }
    if release:
        facts.update({f"{cap.name}_cap": cap.text for cap in release.caps})
        facts["cudnn_wanted"] = (
            f"{release.minimum_cudnn} or a later {release.minimum_cudnn.major}.x"
        )
        facts["cuda"] = str(release.built_with.version)
    if capability:
        facts["capability"] = str(capability)
        near = release or matrix.releases[-1]
        if fitting := _fitting_release(matrix, near, capability):
            facts["fitting"] = str(fitting.version)
        for way_out in matrix.pair_texts(near, capability, "hint"):
            facts["way_out"] = way_out
    return facts
