import datetime
import shutil

import pytest

from provisioner.lockfile import lock_file
from tests.conftest import CACHE
from tests.projects.conftest import LOCK, installed, versions, write_list


def moves(result):
    return {each["name"]: each["to"] for each in result.json["changed"]}


def test_only_the_named_package_moves_and_only_as_far_as_fits(made, do):
    do("add", "plots")
    day = lock_file.read(LOCK).as_of
    assert moves(do("upgrade", "Frames")) == {"frames": "2.0"}  # 3.0 needs NumPy 2
    do("add", "bars")
    assert (installed()["bars"], lock_file.read(LOCK).as_of) == ("1.0", day)
    assert installed() == versions()


def test_what_it_needs_moves_only_where_it_must(made, do, index):
    do("add", "plots")
    index("dates", "3.0", "2025-02-01")
    assert moves(do("upgrade", "plots")) == {"plots": "2.0"}
    index("plots", "3.0", "2025-03-01", ["dates>=3"])
    assert moves(do("upgrade", "plots")) == {"plots": "3.0", "dates": "3.0"}


def test_with_no_names_all_of_the_user_s_move_and_the_stack_stays(made, do, index):
    index("helper", "2.0", "2025-01-01")
    do("add", "plots")
    assert moves(do("upgrade")) == {"frames": "2.0", "plots": "2.0"}
    assert lock_file.read(LOCK).as_of == datetime.date.today()
    do("add", "bars")
    assert installed()["bars"] == "2.0"
    assert do("upgrade").json["applied"] is False
    assert moves(do("upgrade", "helper")) == {"helper": "2.0"}
    assert {e.layer for e in lock_file.read(LOCK).pypi if e.name == "helper"} == {"framework"}


def test_a_list_s_pin_holds_and_is_named(made, do):
    write_list("frames==1.0", "plots<3")
    do("sync")
    done = do("upgrade")
    assert (moves(done), "frames==1.0 (requirements.txt)" in done.stderr) == (
        {"plots": "2.0"},
        True,
    )


def test_an_upgrade_outlasts_an_edit_of_the_list(made, do):
    do("upgrade", "frames")
    write_list("frames", "bars")
    do("sync")
    assert (installed()["frames"], installed()["bars"]) == ("2.0", "1.0")


@pytest.mark.parametrize("words", [["plots>=2"], ["plots", "--as-of", "2026-12-01"]])
def test_adding_a_late_package_moves_no_other_s_date(made, do, words):
    do("add", "plots")
    day = lock_file.read(LOCK).as_of
    assert moves(do("add", *words)) == {"plots": "2.0"}
    do("add", "bars")
    assert (installed()["bars"], lock_file.read(LOCK).as_of) == ("1.0", day)


@pytest.mark.parametrize(
    ("name", "code"),
    [("tensorflow", "bad-requirement"), ("python", "bad-requirement"), ("a>1", "not-requested")],
)
def test_the_stack_and_strangers_are_refused(made, envforge, name, code):
    assert envforge("upgrade", name, "--json").error == (2, code)


def test_conda_packages_move_too(made, do, solvable):
    solvable.add_conda("tool", "1.0", {"bin/tool": b"1"}, "user")
    do("add", "conda:tool")
    solvable.add_conda("tool", "2.0", {"bin/tool": b"2"}, "user")
    shutil.rmtree(made.parent / CACHE / "solved")  # as a day does
    assert moves(do("upgrade", "conda:tool")) == {"tool": "2.0"}
