"""When a project's code for its framework was written."""

import contextlib
import datetime
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

from provisioner.model.period import Period
from provisioner.readers.folder.git import GitError, ask_git
from provisioner.readers.folder.scripts import Script
from provisioner.readers.folder.walk import Tree, place

COMMIT_LIMIT = 3000
_MOST_OF_IT = 0.9
_MOST_PATHS = 100
_CODE_LINE = r"^[[:space:]]*[A-Za-z_][^#\"']*[(=]"
_PAUSE = datetime.timedelta(days=120)
_FRESH_COPY = datetime.timedelta(days=30)
_FIRST_DAY = datetime.date(2015, 11, 9)  # TensorFlow's. An earlier date is a clock's mistake.
_CHANGE = re.compile(r"\x01(\d{1,11})|(\d{1,9}|-)\t(?:\d+|-)\t(?:\0([^\0]*)\0)?([^\0]*)\0")
_TOUCH = re.compile(r"\x01(\d{1,11})|()()\n?([^\0\n\x01]+)\0")


def _day_of(seconds: float) -> datetime.date:
    moment = datetime.datetime.fromtimestamp(min(max(seconds, 0), 1e10), datetime.UTC)
    return min(moment.date(), datetime.date.today())


def _lines_by_day(root: Path, paths: Collection[str]) -> Counter[datetime.date]:
    log = ["log", "-z", "--format=%x01%at", f"--max-count={COMMIT_LIMIT}", "--no-merges"]
    log += ["--relative", "--no-ext-diff", "--no-textconv"]
    kinds = ["--", *sorted({f"*{Path(path).suffix}" for path in paths})]
    try:
        changes = _CHANGE.findall(ask_git(root, *log, "--numstat", "--find-renames", *kinds) or "")
    except GitError:  # a partial clone has the names, and not the old contents
        changes = _TOUCH.findall(ask_git(root, *log, "--name-only", "--no-renames", *kinds) or "")
    lines: Counter[datetime.date] = Counter()
    followed, day = set(paths), _FIRST_DAY
    for seconds, added, earlier_name, path in changes:
        if seconds:
            day = _day_of(int(seconds))
        elif path in followed:
            followed.add(earlier_name)
            lines[day] += int(added) if added.isdecimal() else 1
    return +lines


def end_of_work(lines: Counter[datetime.date]) -> datetime.date:
    """The end of the stretch of work that reached nine tenths. Later touches are upkeep."""
    days, written, enough = sorted(lines), 0, _MOST_OF_IT * lines.total()
    for day, following in pairwise(days):
        written += lines[day]
        if written >= enough and following - day > _PAUSE:
            return day
    return days[-1]


def _upper_bounds(tree: Tree, scripts: Sequence[Script]) -> Iterator[Period]:
    """Unpacking an archive keeps the files' times, and copying makes them today's."""
    with contextlib.suppress(OSError):
        times = sorted((tree.root / each.path).stat().st_mtime for each in scripts)
        day = _day_of(times[int(len(times) * _MOST_OF_IT)])
        if datetime.date.today() - day > _FRESH_COPY:
            yield Period(day, "its files' times")


def _signs(scripts: Sequence[Script], pins: Period | None) -> Iterator[Period]:
    """Each shows that the project was worked on at about that time."""
    if pins:
        yield pins
    if headed := [each for each in scripts if each.year]:
        newest = max(headed, key=lambda each: each.year or 0)
        day = min(datetime.date(newest.year or 0, 12, 31), datetime.date.today())
        yield Period(day, "the year in its headings", place(newest.path))


def _last_change(root: Path, main: Sequence[Script]) -> datetime.date | None:
    """To a line with a call or an assignment, in those scripts."""
    paths = [f":(literal){each.path}" for each in main][:_MOST_PATHS]
    log = ["log", "--format=%at", "--max-count=1", "--no-merges", "--no-ext-diff", "--no-textconv"]
    log.append("--diff-filter=M")  # a file that was only moved would count as new
    with contextlib.suppress(GitError):  # a partial clone
        if paths and (said := ask_git(root, *log, f"-G{_CODE_LINE}", "--", *paths)):
            return _day_of(int(said))
    return None


def date_code(
    tree: Tree, scripts: Sequence[Script], main: Sequence[Script], pins: Period | None
) -> Period | None:
    """Both `scripts` and `main` are those that use the framework."""
    lines = _lines_by_day(tree.root, {str(each.path) for each in scripts}) if scripts else None
    if lines:
        latest = [Period(end_of_work(lines), "git's history", is_exact=True)]
        # One commit is a shallow clone or an import of older work.
        if ask_git(tree.root, "rev-list", "--count", "--max-count=2", "HEAD") != "1\n":
            period = replace(latest[0], last_change=_last_change(tree.root, main))
            return period if period.day >= _FIRST_DAY else None
    else:
        latest = list(_upper_bounds(tree, scripts)) if scripts else []
    signs = sorted(_signs(scripts, pins), key=lambda each: each.day)[-1:]
    plausible = [each for each in (*latest, *signs) if each.day >= _FIRST_DAY]
    return min(plausible, key=lambda each: each.day, default=None)
