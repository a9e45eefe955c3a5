"""The larger changes: a route, another Python, another release."""

import re
from collections.abc import Iterator
from dataclasses import replace

from packaging.version import Version

from provisioner.fixing.drifts import day_of_code, script_of
from provisioner.fixing.runs import Run
from provisioner.frameworks.tensorflow import bridges, eras
from provisioner.lockfile.lock import Lock
from provisioner.matrix.modules import is_standard
from provisioner.matrix.releases import Matrix, Release
from provisioner.model.amendment import Amendment
from provisioner.model.request import Request, Target, parse_version_range
from provisioner.model.route import Route
from provisioner.requirements import overlap
from provisioner.resolver import offers
from provisioner.resolver.pythons import PYTHON_2, USUAL_FROM
from provisioner.resolver.ranking import Ranking

_MODULE = re.compile(r"(?:named|module|from) '(\w+)")
_NEWER = ("match", "walrus", "python_3_6", "python_3")


def is_allowed(amendment: Amendment, matrix: Matrix, lock: Lock) -> bool:
    """Whether it leaves alone what the user typed."""
    request, route = lock.request, lock.plan.route
    if amendment.cpu or amendment.as_of or amendment.anyway:
        return False
    if request.python and amendment.python not in (None, request.python):
        return False
    if amendment.version and amendment.framework is not matrix.framework:
        return False
    if amendment.route and _source(amendment.route, matrix) != _source(route, matrix):
        return False
    typed = [e for e in request.constraints if e.origin == "--with" and not e.is_conda]
    for each in amendment.requirements:
        if any(e.name == each.name and not overlap(each.specifier, *e.ranges) for e in typed):
            return False
    release = matrix.release_of(amendment.version) if amendment.version else None
    return not release or release.has_patch_in(parse_version_range(request.version or "latest"))


def _source(route: Route, matrix: Matrix) -> tuple[object, object]:
    """A variant is the chooser's to pick, and changes with the release."""
    return matrix.builds.get(route.build) and route.build, route.cuda


def _fitting(matrix: Matrix, lock: Lock, release: Release) -> Release:
    """The nearest with a build for the lock's cards, where no bridge could bring it to them."""
    if not (release.is_bundled and lock.plan.cuda):
        return release
    target = Target(platform=lock.plan.platform, gpus=lock.gpus)
    ranking = Ranking(matrix, Request(framework=matrix.framework), target)
    found = offers.nearest(ranking, [release], Amendment())
    return next((matrix.release_of(e.candidate.version) for e in found), None) or release


def stacks(run: Run, matrix: Matrix, lock: Lock) -> Iterator[Amendment]:
    release, framework = matrix.release_of(lock.plan.version), matrix.framework
    assert release
    yield from _pythons(run, matrix, release, lock)
    texts = [f"{each.message[:2000]} {each.source}" for each in run.chain]
    texts += (frame.package or "" for each in run.chain for frame in each.frames)
    words = "|".join([framework.short, *(rf"{each}\w*" for each in framework.modules)])
    if not any(re.search(rf"(?i)\b({words})\b", each) for each in texts):
        return
    route, day = lock.plan.route, day_of_code(run, lock)
    earlier = [each for each in matrix.releases if each.era != release.era]
    earlier = [each for each in earlier if each.version < release.version]
    bridge = bridges.bridge_for(earlier[-1]) if earlier else None
    # TensorFlow 1's code says so plainly enough for the doctor.
    if bridge and bridge.keras2 and not route.bridge:
        yield Amendment(route=replace(route, keras2=True), reason="the run fails on Keras 3")
    of_its_day = [each for each in matrix.releases if day and each.first_date <= day][-1:]
    alike = [each for each in matrix.releases if each.era == release.era]
    last_break = eras.NEW_OPTIMIZERS_FROM if release.era else Version(str(release.version.major))
    before_a_break = [e for e in alike if e.version < last_break <= release.version]
    for wish in (*of_its_day, *(before_a_break[-1:] or earlier[-1:]), alike[-1]):
        other = _fitting(matrix, lock, wish)
        if other is not release:
            kept = (
                route if bridges.serves(route, other) else replace(route, tf1=False, keras2=False)
            )
            reason = f"the run fails on {release.version}"
            yield Amendment(
                framework=framework, version=str(other.version), route=kept, reason=reason
            )


def _pythons(run: Run, matrix: Matrix, release: Release, lock: Lock) -> Iterator[Amendment]:
    if not run.chain:
        return
    failure, python = run.chain[-1], lock.plan.python
    offered = sorted(each for each in release.pythons(lock.plan.platform) if each >= USUAL_FROM)
    wanted: list[Version] = []
    if failure.kind in ("SyntaxError", "TabError", "NameError") and failure.frames:
        script = script_of(failure.frames[-1])
        signs = script.scan.signs.keys() if script else set[str]()
        if signs & {"python_2", "python_2_name"}:
            wanted = [PYTHON_2]
        elif failure.kind == "SyntaxError":
            wanted = (
                offered[:1] if "async_name" in signs else offered[-1:] * bool(signs & {*_NEWER})
            )
    elif any(map(is_standard, _MODULE.findall(failure.message[:2000]))):
        wanted = [offered[0], offered[-1]]
    for each in (e for e in wanted if e != python):
        with_it = [e for e in matrix.releases if each in e.pythons(lock.plan.platform)]
        nearest = matrix.nearest_first(with_it, [release])[0]
        reason = f"the run fails on Python {python}"
        yield Amendment(
            framework=matrix.framework,
            version=str(nearest.version),
            python=str(each),
            reason=reason,
        )
