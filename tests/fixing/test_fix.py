"""`fix` on small packages from a loopback mirror, with real runs."""

import os
import signal
import subprocess
import time
from pathlib import Path

import pytest

from provisioner.lockfile import lock_file
from provisioner.model.constraint import Strength
from provisioner.payload.probe import user_command
from provisioner.prefix.layout import Prefix
from provisioner.verification.report import Check, Report, Status
from provisioner.workflows.verify import explain
from tests.changes.conftest import CREATE, ENV, files, index, install_by_hand, locked  # noqa: F401
from tests.conftest import COMMAND, execute
from tests.readers.folder.conftest import commit_on

# A name comes with 2.0 and goes with 5.0, and the result changes its shape there too.
OLD = "def step(): return 1, 2\ndef save(): pass\n"
VERSIONS = {
    "tqdm": {"1.0": "", **dict.fromkeys(["2.0", "3.0"], OLD)}
    | dict.fromkeys(["5.0", "6.0", "7.0", "8.0"], "def step(): return 1, 2, 3\n"),
    "joblib": {"2.0": "import toolz\nkeep = toolz.keep\n", "8.0": "import toolz\n"},
    "toolz": {"2.0": "keep = 1\n", "8.0": ""},
    "addict": {"2.0": "", "8.0": ""},
}


@pytest.fixture
def make(envforge, index):  # noqa: F811
    """Version N is of the year 2015 + N."""
    for name, versions in VERSIONS.items():
        for version, source in versions.items():
            needs, day = ["toolz"] * (name == "joblib"), f"{2015 + int(version[0])}-03-01"
            index(name, version, day, needs, files={f"{name}/__init__.py": source})

    def create(script, *packages, written=None):
        Path("train.py").write_text(script)
        if written:
            commit_on(written, {}, ".")
        options = (word for each in packages for word in ("--with", each))
        assert envforge(*CREATE, *options).exit_code == 0

    return create


@pytest.fixture
def fix(envforge):
    return lambda *more: envforge("fix", "--yes", "--json", *more, "--", "python", "train.py")


def tried(result):
    return [{e["name"]: e["to"] for e in each["changes"]} for each in result.json["attempts"]]


def learnt():
    constraints = lock_file.read(ENV / "envforge.lock").request.constraints
    return {str(e.requirement): e.origin for e in constraints if e.strength is Strength.LEARNT}


def test_the_package_goes_back_to_the_day_of_the_failing_line(envforge, make, fix):
    make("import tqdm\ntqdm.save()\n", "tqdm", written="2018-06-01")
    result = fix()
    assert (result.exit_code, result.json["outcome"]) == (0, "works")
    assert tried(result) == [{}, {"tqdm": "3.0"}]
    assert learnt() == {"tqdm==3.0": "the code is of June 2018"}
    # A colleague's build has it, and the first command still knows its environment.
    envforge("create", "other", "--lock", ENV / "envforge.lock", "--no-verify")
    assert execute("other/bin/python", "train.py").exit_code == 0
    assert envforge(*CREATE, "--with", "tqdm").json["built"] is False


@pytest.mark.parametrize("written", [None, "2016-06-01"], ids=["no date", "too early"])
def test_it_bisects_where_the_first_guess_misses(make, fix, written):
    make("import tqdm\ntqdm.save()\n", "tqdm", written=written)
    assert fix().json["outcome"] == "works"
    assert locked()["tqdm"] in ("2.0", "3.0")


def test_an_error_that_names_nothing_is_cured_by_only_the_change_that_it_needs(make, fix):
    script = "import addict\nfrom tqdm import step\nstate, reward = step()\n"
    make(script, "tqdm", "addict", written="2018-06-01")
    result = fix()
    assert tried(result)[1] == {"addict": "2.0", "tqdm": "3.0"}
    assert (result.json["outcome"], list(learnt())) == ("works", ["tqdm==3.0"])


@pytest.mark.slow
def test_faults_in_a_row_are_mended_in_a_row(make, fix):
    make("import addict, joblib\njoblib.keep\n", "joblib", written="2018-06-01")
    assert fix().json["outcome"] == "works"
    assert sorted(learnt()) == ["addict", "joblib==2.0", "toolz==2.0"]


def test_a_missing_program_comes_from_conda(make, fix, solvable):
    solvable.add_conda("sox", "14.4", {"bin/sox": b"#!/bin/sh\n"}, "user")
    make("import os, sys\nif not os.path.exists('env/bin/sox'): sys.exit('sh: sox: not found')\n")
    assert tried(fix()) == [{}, {"sox": "14.4"}]


@pytest.mark.parametrize(
    ("script", "runs"),
    [
        ("import tqdm\nprint(undefined)\n", 1),
        ("import tqdm\nopen('data.csv')\n", 1),
        ("import unheard_of\n", 1),
        ("import tqdm\n{}['key']\n", 2),
        ("import tqdm\ntqdm.save()\n[][0]\n", 2),
    ],
)
def test_a_bug_of_the_program_s_own_leaves_all_as_it_was(make, fix, script, runs):
    make(script, "tqdm", written="2018-06-01")
    before, result = files(), fix()
    assert (result.exit_code, result.json["outcome"]) == (1, "unfixed")
    assert len(tried(result)) == runs
    assert files() == before


def test_what_the_user_typed_stays(make, fix):
    make("import tqdm\ntqdm.save()\n", "tqdm>=6", written="2018-06-01")
    result = fix()
    assert result.json["outcome"] == "unfixed"
    assert {each["tqdm"] for each in tried(result)[1:]} == {"6.0", "7.0"}


def test_it_stops_at_its_bound(make, fix):
    make("import tqdm\ntqdm.nothing()\n", "tqdm")
    assert len(tried(fix("--tries", "1"))) == 2


def test_a_version_that_was_changed_by_hand_is_put_back(make, fix):
    make("import tqdm\ntqdm.save()\n", "tqdm==3.0")
    execute("rm", "-r", *ENV.glob("lib/*/site-packages/tqdm*"))
    install_by_hand("tqdm", "8.0")
    assert tried(fix()) == [{}, {"tqdm": "3.0"}]
    assert execute(ENV / "bin/python", "train.py").exit_code == 0


def has_ended(pid):
    """Waits for it, since a signal takes a moment."""
    for _ in range(600):
        stat = Path(f"/proc/{pid}/stat")
        if not stat.exists() or ") Z " in stat.read_text():
            return True
        time.sleep(0.05)
    return False


LONG = """import os, subprocess, time, tqdm
tqdm.save()
child = subprocess.Popen(["sleep", "600"])
open("pid.new", "w").write(str(child.pid)); os.rename("pid.new", "pid")
time.sleep(600)
"""


@pytest.mark.slow
def test_a_long_run_counts_as_still_running_and_its_whole_group_ends(make, fix):
    make(LONG, "tqdm", written="2018-06-01")
    result = fix("--patience", "4")
    assert (result.exit_code, result.json["outcome"]) == (0, "still-running")
    assert has_ended(Path("pid").read_text())


@pytest.mark.slow
def test_a_kill_during_a_trial_ends_the_run_and_leaves_the_old_environment(make):
    make(LONG, "tqdm", written="2018-06-01")
    before = files()
    with subprocess.Popen([*COMMAND, "fix", "env", "-y", "--", "python", "train.py"]) as process:
        while not Path("pid").exists() and process.poll() is None:
            time.sleep(0.05)
        os.kill(process.pid, signal.SIGKILL)
    assert has_ended(Path("pid").read_text())
    assert "no attribute 'save'" in execute(ENV / "bin/python", "train.py").stderr
    assert files() == before


def test_it_asks_first_and_runs_nothing(envforge, make):
    make("open('ran', 'w')")
    result = envforge("fix", "env", "--", "python", "train.py")
    assert "runs several times" in result.stderr
    assert (result.exit_code, Path("ran").exists()) == (2, False)


def test_an_environment_of_another_s_making_is_offered_a_rebuild(envforge, make):
    make("")
    (ENV / ".envforge.json").unlink()
    error = envforge("fix", "env", "-y", "--json", "--", "python", "train.py").json["error"]
    assert "envforge rebuild" in error["hints"][0]


def test_a_failed_check_offers_it(make):
    make("")
    failed = Check(name=user_command.NAME, status=Status.FAILED, detail="ended with status 1")
    assert "envforge fix" in explain(Report(checks=[failed]), Prefix(ENV.absolute())).hints[0]
