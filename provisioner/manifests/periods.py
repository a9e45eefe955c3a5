"""When a list was written, judged from its pins with no network."""

import datetime
from collections.abc import Iterable

from packaging.version import Version

from provisioner.compat.matrix import Matrix, Release
from provisioner.manifests import names
from provisioner.manifests.listing import Entry
from provisioner.system.locations import read_data

# People pin a minor version in the months after it comes out, not on its first day.
_IN_USE_AFTER = datetime.timedelta(days=90)


def _date_of(entry: Entry) -> datetime.date | None:
    exact = [each.version for each in entry.requirement.specifier if each.operator in ("==", "~=")]
    dates = read_data("dates")["dates"].get(names.pypi_name(entry), {})
    if not (exact and dates):
        return None
    version = Version(exact[0].removesuffix(".*"))
    date: datetime.date | None = dates.get(f"{version.major}.{version.minor}")
    return date


def date_of_pins(entries: Iterable[Entry]) -> datetime.date | None:
    dates = [date for each in entries if (date := _date_of(each))]
    return max(dates) + _IN_USE_AFTER if dates else None


def first_date(release: Release) -> datetime.date:
    return min(patches[0].date for patches in release.patches.values() if patches)


def newest_release_on(matrix: Matrix, day: datetime.date) -> Release:
    """Before the first release, that one."""
    out = [each for each in matrix.releases if first_date(each) <= day]
    return out[-1] if out else matrix.releases[0]
