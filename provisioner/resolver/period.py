"""The release, Python and packages of a project's time."""

import datetime
from collections.abc import Iterable

from packaging.version import Version

from provisioner.frameworks.tensorflow import eras
from provisioner.matrix.releases import Patch, Release
from provisioner.model.constraint import Strength
from provisioner.model.evidence import Topic
from provisioner.model.period import Period, period_of_pins
from provisioner.model.request import Request

IN_USE = datetime.timedelta(days=180)  # people go on installing a version for about this long
_CATCHING_UP = datetime.timedelta(days=60)  # for other packages, after a release


def period_of(request: Request) -> Period | None:
    listed = (
        each.requirement
        for each in request.constraints
        if each.topic is Topic.LIST and each.strength > Strength.TYPED
    )
    return request.period or (None if request.code else period_of_pins(listed))


def day_of_code(request: Request, release: Release) -> datetime.date | None:
    """Brought near to the release, which the card may have moved."""
    if not (period := request.period):
        return release.ready if request.code and request.route.tf1 else None
    earliest = release.first_date + _CATCHING_UP
    if release.era is None:  # a late patch of 1.x brings the NumPy of its own day
        earliest = max(earliest, release.last_patch.date)
    earliest = release.ready or min(earliest, eras.supported_by(release))
    latest = datetime.date.max if period.is_exact else release.last_patch.date + IN_USE
    return max(min(period.day, latest), earliest)


def last_day(
    request: Request,
    release: Release,
    patch: Patch,
    pins: Iterable[datetime.date],
    ranges: Iterable[datetime.date],
) -> datetime.date | None:
    """For unpinned packages, given the first day on which each line could be met. None is today."""
    if day := day_of_code(request, release):
        # A pin holds whatever the day, and a bot may have raised it years after the code's.
        end = max([day, *ranges])
    else:
        end = max([patch.date, *pins, *ranges]) + IN_USE
    return end if end < datetime.date.today() else None


def in_common_use(python: Version) -> datetime.date:
    """A year after it came out, when the packages have wheels. Since 3.8 that is each October."""
    if python < Version("3.6"):
        return datetime.date.min
    early = {6: datetime.date(2017, 12, 23), 7: datetime.date(2019, 6, 27)}
    return early.get(python.minor) or datetime.date(2012 + python.minor, 10, 15)
