"""Takes a bridge unasked, where a project's own release cannot use the card."""

from collections.abc import Iterator
from dataclasses import replace

from packaging.specifiers import SpecifierSet

from provisioner.frameworks.tensorflow import bridges
from provisioner.matrix.releases import Release
from provisioner.model.evidence import Topic
from provisioner.model.route import USUAL, Route
from provisioner.resolver.operators import compiles_cuda
from provisioner.resolver.preferences import narrowed, preferences_of
from provisioner.resolver.ranking import Ranking


def _routes_for(ranking: Ranking) -> list[Route]:
    """Best first. None where the user has chosen, or there is no card to reach."""
    request, interface = ranking.request, ranking.interface
    newest = ranking.matrix.releases[-1].version
    is_open = all(each.admits_series(newest) for each in ranking.binding)
    is_free = request.version is None and is_open and request.route == USUAL
    if not (is_free and interface and ranking.target.gpus) or request.cpu or ranking.is_python_2:
        return []
    releases = [ranking.ideal]
    if interface.uses_only_keras and bridges.bridge_for(ranking.ideal):
        # Standalone Keras hides the release. An old one made graphs on 2.x too, as under --tf1.
        keras = interface.keras_for(ranking.ideal)
        is_old = keras and keras in bridges.OLD_KERAS.specifier
        releases.insert(0 if is_old else 1, ranking.allowed[0])
    return list(dict.fromkeys(filter(None, map(bridges.bridge_for, releases))))


def _over(ranking: Ranking, route: Route, version: str | None = None) -> Ranking:
    request = replace(ranking.request, version=version, route=route)
    return Ranking(ranking.matrix, request, ranking.target, needs_nvcc=ranking.needs_nvcc)


def bridged_if_needed(ranking: Ranking) -> Ranking:
    """A release beyond a break gives other numbers, even where it has every name."""
    fitting = ranking.first.release if ranking.first and not ranking.first.obstacle else None
    if fitting and fitting.version <= ranking.ideal.version:
        return ranking
    for route in _routes_for(ranking):
        if fitting and bridges.bridge_for(fitting) == route:
            break
        bridged = _over(ranking, route)
        if (found := bridged.first) and not found.obstacle and not bridged.lost(found.release):
            return bridged
    return ranking


def with_nvcc(ranking: Ranking) -> Ranking | None:
    """For CUDA operators: on a stack with a compiler, if one serves the code and the card."""
    request = ranking.request
    if request.cpu or not compiles_cuda(request):
        return None
    direct = Ranking(ranking.matrix, request, ranking.target, needs_nvcc=True)
    habits = [each for each in direct.preferences if each.constraint.topic is Topic.CODE]
    for each in (bridged_if_needed(direct), *(_over(direct, e) for e in _routes_for(direct))):
        if (found := each.first) and not (found.obstacle or each.lost(found.release)):
            is_alike = bridges.bridge_for(found.release) == bridges.bridge_for(direct.ideal)
            if each is not direct or (is_alike and all(e.admits(found.release) for e in habits)):
                return each
    return None


def obstacles(ranking: Ranking) -> Iterator[tuple[Ranking, Release, dict[str, str]]]:
    """Each host that fits the machine, with the names that keep the project from it."""
    for route in _routes_for(ranking):
        for host in bridges.hosts(ranking.matrix, route):
            bridged = _over(ranking, route, str(host.version))
            if bridged.first and (lost := bridged.lost(host)):
                yield bridged, host, lost


def written_for(ranking: Ranking) -> Release | None:
    """Under a bridge, the release of the code's own time, if the code or a list tells."""
    matrix, request = ranking.matrix, ranking.request
    if ranking.unbridged:
        return ranking.unbridged.ideal
    if not request.route.bridge:
        return None
    origins = matrix.releases_in(SpecifierSet(bridges.origins(request.route)))
    listed = narrowed(origins, preferences_of(matrix, request, ranking.target.platform))
    return listed[-1] if len(listed) < len(origins) else None
