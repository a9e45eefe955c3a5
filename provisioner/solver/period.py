"""What the index's upload times say of a request's period."""

import datetime
from collections.abc import Callable, Iterator

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from provisioner.model.period import Period
from provisioner.resolver.period import IN_USE, last_day
from provisioner.resolver.resolution import Resolution
from provisioner.solver.catalog import Catalog, day_of


def last_day_of(
    resolution: Resolution, catalog: Catalog, counts: Callable[[Requirement], bool] = bool
) -> datetime.date | None:
    """The last day that the user's packages may be from, by each line that `counts`.

    None means today.
    """
    request, candidate = resolution.request, resolution.candidate
    is_newest = candidate.release.version == resolution.ranking.matrix.releases[-1].version
    if request.as_of or (is_newest and not (candidate.release.ready and request.period)):
        return request.as_of
    if not catalog.has_dates(candidate.distribution):
        return None
    pins, ranges = (_first_days(resolution, catalog, counts, pinned=each) for each in (True, False))
    return last_day(request, candidate.release, candidate.patch, pins, ranges)


def _first_days(
    resolution: Resolution, catalog: Catalog, counts: Callable[[Requirement], bool], *, pinned: bool
) -> Iterator[datetime.date]:
    """The list is no older than the first version that each of its lines allows."""
    limits = {each.name: each.specifier for each in resolution.rules.constraints}
    every = (*resolution.rules.user, *resolution.wanted.preferred)
    # What a host demands says nothing of the code's time.
    undated = {*resolution.rules.undated, *(limits if resolution.candidate.release.ready else ())}
    wishes = [each for each in every if each.name not in undated and counts(each)]
    pins = {each.name for each in wishes if catalog.pinned(each)}
    for each in (wish for wish in wishes if (wish.name in pins) is pinned):
        history = catalog[each.name]
        allowed = history.matching(each.specifier & limits.get(each.name, SpecifierSet()))
        files = (history.file(version, resolution.candidate.python) for version in allowed)
        if (first := next(filter(None, files), None)) and (day := day_of(first)):
            yield day


def period_of_newest_pin(resolution: Resolution, catalog: Catalog) -> Period | None:
    """The last day on which it was likely to be written, unless more is known already."""
    wanted, known = resolution.wanted, resolution.ranking.period
    dated = [
        (day, each.name, version)
        for each in (*wanted.required, *wanted.preferred)
        if (version := catalog.pinned(each)) and (day := catalog[each.name].released(version))
    ]
    if resolution.request.period or not dated:
        return None
    day, name, version = max(dated)
    superseded = catalog[name].superseded(version) or datetime.date.today()
    if known and known.day >= day:
        return None
    return Period(max(superseded, day + IN_USE), f"its newest pin, {name}=={version}")
