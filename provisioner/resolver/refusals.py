"""Says why nothing fits, with the amendments under which something does."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice

from packaging.version import Version

from provisioner.matrix.releases import Release
from provisioner.model.amendment import AmendableInputError, Amendment, RefusalError
from provisioner.model.constraint import Constraint
from provisioner.model.evidence import Effect
from provisioner.model.route import USUAL
from provisioner.requirements import excluding_each_other, named, overlap
from provisioner.resolver import bridging, offers
from provisioner.resolver.candidate import NO_ROUTE, Candidate, Obstacle
from provisioner.resolver.facts import code_facts, span
from provisioner.resolver.local_stack import how_to_get_cuda
from provisioner.resolver.operators import needing_a_gpu
from provisioner.resolver.packages import Wanted, written_groups
from provisioner.resolver.ranking import Ranking
from provisioner.resolver.rules import clashes

_MOST_ALTERNATIVES = 5
_MOST_NAMED = 3


def _on_the_cpu(ranking: Ranking) -> Amendment:
    """Nothing has been run, so nothing is promised."""
    reason = "to build it for the CPU"
    for subject, where in islice(needing_a_gpu(ranking.request.usage), 1):
        reason += f", where {subject} ({where}) does not run"
    return Amendment(cpu=True, reason=reason)


def require_a_release(ranking: Ranking) -> None:
    """Refuses lists that name no release, one that does not exist, or two."""
    matrix, request, own = ranking.matrix, ranking.request, ranking.matrix.framework
    stated = [each for each in ranking.binding if each.name != "python"]
    for each in (e for e in stated if not matrix.releases_in(e.requirement.specifier)):
        lowest = min(Version(e.version.removesuffix(".*")) for e in each.requirement.specifier)
        earlier = [e for e in matrix.releases if e.version <= lowest] or matrix.releases[:1]
        known = f"envforge knows {matrix.releases[0].version} to {matrix.releases[-1].version}"
        message = f"No {own} release matches {each.cited}; {known}."
        ways = _nearest(ranking, earlier[-1], "the nearest that builds here")
        raise AmendableInputError("unknown-version", message, ways)
    if not ranking.open:
        last = matrix.releases_in(stated[-1].requirement.specifier)[-1]
        clashing = excluding_each_other(stated) or stated
        raise _contradiction(f"{own} releases", clashing, _nearest(ranking, last, ""))
    names = (each.name for each in request.constraints)
    is_told = request.version is not None or request.usage
    if not (is_told or any(e in matrix.distributions or e.startswith(own.family) for e in names)):
        reason = "name the release that it was written for, or take the newest that fits"
        if period := ranking.period:
            reason = f"its pins date from about {period.day:%B %Y}"
        ways = _nearest(ranking, ranking.first.release if ranking.first else ranking.ideal, reason)
        message = f"Nothing in the list says which {own} it needs."
        raise AmendableInputError("bad-usage", message, ways, [f"or give another {own.option}"])


def _nearest(ranking: Ranking, release: Release, reason: str) -> list[Amendment]:
    """The card is given up last."""
    for way in (Amendment(reason=reason), Amendment(reason=reason, cpu=True)):
        if found := next(offers.nearest(ranking, [release], way, may_move_python=True), None):
            return [found.amendment]
    return []


def _contradiction(
    subject: str, lines: Sequence[Constraint], ways: Sequence[Amendment]
) -> AmendableInputError:
    heading = f"The list asks for {subject} that exclude each other:"
    message = "\n".join([heading, *(each.cited for each in lines)])
    chosen = (replace(each, reason="remove one, or choose") for each in ways)
    return AmendableInputError("bad-manifest", message, chosen)


def require_packages(wanted: Wanted, candidate: Candidate) -> None:
    """Refuses what no index could mend."""
    for group in written_groups(wanted):
        if found := excluding_each_other(group):
            ranges = [e.requirement.specifier for e in found if overlap(e.requirement.specifier)]
            choice = Amendment(requirements=(named(group[0].name, ranges[-1] if ranges else ""),))
            raise _contradiction(f"versions of {group[0].name}", found, [choice])
    fixed = [each for each in wanted.required if each.name not in wanted.movable]
    if clashing := clashes(fixed, candidate):
        lines = (
            f"{asked} conflicts with {candidate.title}, which needs {limit}."
            for asked, limit in clashing
        )
        limits = tuple(limit for _, limit in clashing)
        way = Amendment(requirements=limits, reason="take what it needs")
        option = candidate.release.framework.option
        hint = f"ask for {limits[0].name} without a version, or choose another {option}"
        raise RefusalError("requirements-conflict", "\n".join(lines), [way], [hint])
    if missing := [each for each in wanted.left_out if each.is_needed]:
        lines = (f"{e.label(cited=True)} cannot be installed: {e.reason}." for e in missing)
        names = frozenset(each.name for each in missing)
        way = Amendment(without=names, reason="to build all the same")
        raise RefusalError("package-unavailable", "\n".join(lines), [way])


def _unserved(ranking: Ranking, release: Release, lost: Mapping[str, str]) -> str:
    names = [f"{label} ({where})" for label, where in sorted(lost.items())[:_MOST_NAMED]]
    more = f", and {len(lost) - len(names)} more" if len(lost) > len(names) else ""
    bridge = f"--{ranking.request.route.bridge}"
    return f"{bridge} on {release.version} lacks what the code uses: {', '.join(names)}{more}."


def require_served(ranking: Ranking, release: Release) -> None:
    """Refuses a bridge that was asked for, and lacks a name of the main code's."""
    own, route = ranking.unbridged, ranking.request.route
    if ranking.request.allow_unsupported or not (own and (lost := ranking.lost(release))):
        return
    is_too_new = offers.is_outdated(ranking, route)
    reason = _on_the_cpu(ranking).reason if is_too_new else "its own release has those names"
    itself = Amendment(version=str(own.ideal.version), route=USUAL, cpu=is_too_new, reason=reason)
    found = offers.for_old_code(ranking, own.allowed) or offers.over_bridge(ranking, route)
    ways = [found.amendment] if found else []
    ways += _working(ranking, itself) or _working(ranking, replace(itself, cpu=True))
    hints = ["--allow-unsupported builds it anyway"]
    message = _unserved(ranking, release, lost)
    if route.tf1:
        raise RefusalError("tf1-unfit", message, ways, hints)
    raise RefusalError("keras2-unfit", message, ways, hints)


def _working(ranking: Ranking, amendment: Amendment) -> list[Amendment]:
    found = offers.offer(ranking, amendment, may_move_python=True)
    return [found.amendment] if found else []


def nothing_fits(ranking: Ranking) -> RefusalError:
    request = ranking.request
    is_for_code = bool(ranking.interface and not (request.version or ranking.binding))
    # Within a range, the releases that the route has nothing for say the least.
    tried = [(each, ranking.why_not(each)) for each in reversed(ranking.allowed)]
    release, obstacle = min(tried, key=lambda each: bool(each[1] and each[1].code == NO_ROUTE))
    assert obstacle
    lines, anyway = list(filter(None, (obstacle.summary, obstacle.cause))), list[Amendment]()
    if is_for_code:
        needs = (
            f"This project's code needs {release.framework} {span(ranking.matrix, ranking.allowed)}"
        )
        causes = (e.cited for e in code_facts(ranking, ranking.ideal) if e.effect is Effect.DECIDED)
        lines = [f"{needs}, and none of those fits.", *causes, " ".join(lines)]
        for bridged, host, lost in islice(bridging.obstacles(ranking), 1):
            lines.append(_unserved(bridged, host, lost))
            route, reason = bridged.request.route, "if the run never needs those names"
            anyway = [Amendment(version=str(host.version), route=route, anyway=True, reason=reason)]
    elif len(ranking.allowed) > 1:
        asked = request.version or span(ranking.matrix, ranking.allowed)
        lines.insert(0, f"No release that matches {asked!r} fits.")
    if ranking.is_python_2 and ranking.target.gpus and obstacle.code != "python-unsupported":
        code = "".join(f"{each.cited} needs Python 2. " for each in ranking.demands[:1])
        lines.append(f"{code}No route brings Python 2 to a card that its releases cannot use.")
        if is_for_code:
            ways = [*_local_cudas(ranking), *_working(ranking, _on_the_cpu(ranking))]
            hint = "to use the card, port the code to Python 3; envforge does not translate it"
            return RefusalError(obstacle.code, "\n".join(lines), ways, [hint])
    others = _other_releases(ranking)
    routes = list(_other_routes(ranking))
    on_python = _working(ranking, Amendment(reason="envforge installs another Python"))
    is_for_python = on_python and obstacle.code == "python-unsupported"
    is_cpu_moot = request.cpu or request.route.cuda or is_for_python
    on_cpu = [] if is_cpu_moot else _working(ranking, _on_the_cpu(ranking))
    moves = [_other_release(ranking, others, is_for_code)] if others else []
    if is_for_code or obstacle.code == "cuda-unavailable":
        ways = [*routes, *on_cpu, *anyway, *moves]
    elif request.route.cuda or any(each.route and each.route.bridge for each in routes):
        ways = [*routes, *moves, *on_cpu]
    else:
        ways = [*moves, *routes, *on_cpu]
    ways = ways or on_python
    hints = [each if ways else each.removeprefix("or ") for each in obstacle.hints]
    if obstacle.code == "cuda-unavailable" and not routes:
        hints.insert(0, how_to_get_cuda(release))
    offered = ranking.offered(release)
    if not isinstance(offered, Obstacle) and obstacle is offered[0].obstacle:
        hints.append("--allow-unsupported builds it anyway")
    hints = hints or ([] if ways else ["`envforge matrix` lists the releases"])
    alternatives = [] if is_for_code else [str(e.version) for e in others[:_MOST_ALTERNATIVES]]
    return RefusalError(obstacle.code, "\n".join(lines), ways, hints, alternatives)


def _other_releases(ranking: Ranking) -> list[Amendment]:
    """A vendor's build or a CUDA of the user's is given up only if no release fits with it."""
    for route in dict.fromkeys([ranking.request.route, ranking.request.route.only_bridge]):
        if found := list(offers.nearest(ranking, ranking.allowed, Amendment(route=route))):
            return [each.amendment for each in found]
    return []


def _other_release(ranking: Ranking, others: Sequence[Amendment], is_for_code: bool) -> Amendment:
    if not (is_for_code and (interface := ranking.interface)):
        return replace(others[0], reason=f"{others[0].version} is the nearest release that fits")
    by_version = {each.version: each for each in others}
    fitting = [each for each in ranking.matrix.releases if str(each.version) in by_version]
    best = interface.best(fitting, roles=1)[0]
    count = len({each.label for each in interface.lacking(best)})
    reason = f"to port the code to {best.version}, which lacks {count} of its names"
    return replace(by_version[str(best.version)], reason=reason)


def _local_cudas(ranking: Ranking) -> Iterator[Amendment]:
    given = ranking.request.route
    if given.cuda or (ranking.target.gpus and not ranking.request.cpu):
        releases = sorted(ranking.allowed, key=lambda each: each is not ranking.ideal)
        unpackaged = [each for each in releases if given.cuda or not each.stacks[0].is_packaged]
        yield from offers.local_cudas(ranking, unpackaged)


def _other_routes(ranking: Ranking) -> Iterator[Amendment]:
    given = ranking.request.route
    yield from _local_cudas(ranking)
    for route in (e for e in dict.fromkeys([replace(given, cuda=None), USUAL]) if e != given):
        dropped = [word for word in given.options if word not in route.options]
        amendment = Amendment(route=route, reason=f"it fits without {dropped[0]}")
        if offers.offer(ranking, amendment):
            yield amendment
            break
    if (found := offers.for_old_code(ranking, ranking.allowed)) and found.amendment.route != given:
        yield found.amendment
