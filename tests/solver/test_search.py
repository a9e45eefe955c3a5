"""The search over free choices, with real uv and small packages on a loopback mirror."""

import json
import shlex
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from provisioner.lockfile import lock_file
from provisioner.matrix import files as matrix_files
from provisioner.matrix.framework import DEFAULT
from provisioner.model.constraint import Constraint, Strength
from provisioner.model.plan import Change
from provisioner.model.request import Request, Target
from provisioner.network import client
from provisioner.progress import SILENT
from provisioner.resolver.resolution import resolve
from provisioner.solver import services
from provisioner.solver.precedent import NO_PRECEDENT
from provisioner.solver.search import Search
from provisioner.workflows.selection import Selection, resolve_selection
from provisioner.workflows.session import Session
from tests.conftest import CACHE
from tests.mirror import Mirror
from tests.packages import PYTHON, TENSORFLOW, sdist, wheel

PINNED = f"tensorflow-cpu=={TENSORFLOW}\n"


@pytest.fixture
def publish(lock, mirror):
    def add(name, version, requires=(), day="2023-11-01", **options):
        mirror.add_pypi(name, *wheel(name, version, requires=requires, **options), uploaded=day)

    return add


@pytest.fixture
def lock_list(envforge, lock):
    def solve(text, *extra, command="lock"):
        Path("list.txt").write_text(text)
        return envforge(command, "-r", "list.txt", "--python", PYTHON, "--json", *extra)

    return solve


@pytest.fixture
def later_release(publish, solvable):
    """2.16.1 needs another helper than 2.15.0 does."""
    wheels = matrix_files.read_tables(matrix_files.MATRICES)["wheels"]["tensorflow-cpu"]
    wheels["2.16.1"][str(solvable.lock.plan.platform)] = PYTHON
    for other in ("2.16.2", "2.15.1"):
        del wheels[other]
    matrix_files.load_matrix.cache_clear()
    publish("helper", "1.5", day="2024-01-01")
    publish("tensorflow-cpu", "2.16.1", ["numpy", "helper>=1.5"], day="2024-03-09")
    return "tensorflow-cpu>=2.15,<2.17\nhelper<1.5\n"


def pins():
    return {each.name: each.version for each in lock_file.read(Path("envforge.lock")).pypi}


def moves(result):
    return {each["name"]: (each["from"], each["to"]) for each in result.json["plan"]["moved"]}


def follow_hint(envforge, result):
    assert result.exit_code == 3
    command = result.json["error"]["hints"][0].partition(": envforge ")[2]
    followed = envforge(*shlex.split(command))
    assert followed.exit_code == 0, followed.stdout
    return followed


def test_a_free_release_moves_and_gives_its_cause(lock_list, later_release):
    result = lock_list(later_release)
    assert moves(result) == {"tensorflow": ("2.16.1", TENSORFLOW)}
    assert "helper>=1.5" in result.json["plan"]["moved"][0]["reason"]
    assert "Trying TensorFlow 2.15" in result.stderr


def test_create_names_shows_and_recognises_what_it_built(lock_list, later_release):
    first, second = (lock_list(later_release, "--no-verify", command="create") for _ in range(2))
    assert [Path(each.json["path"]).name for each in (first, second)] == ["tf-2.15"] * 2
    assert (first.json["built"], second.json["built"]) == (True, False)
    assert second.json["plan"]["tensorflow"] == TENSORFLOW
    assert "TensorFlow 2.16.1, Python" not in first.stderr + second.stderr


def test_an_export_reports_the_plan_that_was_solved(lock_list, later_release):
    result = lock_list(later_release, "--format", "environment", command="export")
    assert result.json["plan"]["tensorflow"] == TENSORFLOW


def test_pins_date_a_release_that_the_list_leaves_open(lock_list, later_release, publish):
    publish("tool", "1.0", day="2023-07-01")
    publish("tool", "1.1", day="2023-08-01")
    result = lock_list("tensorflow-cpu>=2.15,<2.17\ntool==1.0\n")
    assert moves(result) == {"tensorflow": ("2.16.1", TENSORFLOW)}


def test_a_pin_moves_the_period_of_what_is_not_pinned(lock_list):
    assert lock_list(PINNED + "frames\n").json["plan"]["as_of"] == "2024-05-12"
    assert pins()["frames"] == "1.0"
    lock_list(PINNED + "frames\nhelper==2.0\n")
    assert pins()["frames"] == "2.0"


def test_the_date_moves_when_nothing_of_the_period_fits(lock_list, publish):
    publish("early", "1.0", ["late>=1"])
    publish("late", "0.1")
    publish("late", "1.0", day="2024-12-01")
    assert moves(lock_list(PINNED + "early\n")) == {"as_of": ("2024-05-12", "2025-05-12")}


def test_a_dependency_that_was_uploaded_again_does_not_move_the_period(lock_list, publish):
    publish("runner", "1.0", ["atomic"])
    publish("atomic", "1.4", day="2025-07-08")
    assert lock_list(PINNED + "runner\nframes\n").json["plan"]["as_of"] == "2024-05-12"
    assert (pins()["atomic"], pins()["frames"]) == ("1.4", "1.0")


def test_a_dependency_on_sklearn_gets_the_version_that_installs(lock_list, publish):
    publish("older", "1.0", ["sklearn"])
    publish("sklearn", "0.0", ["frames"])
    publish("sklearn", "0.0.post12")
    lock_list(PINNED + "older\n")
    assert pins()["sklearn"] == "0.0"


def test_a_version_that_is_known_to_be_faulty_is_taken_only_if_pinned(lock_list, publish):
    publish("pillow", "8.2.0")
    publish("pillow", "8.3.0")
    for line, version in (("pillow", "8.2.0"), ("pillow==8.3.0", "8.3.0")):
        lock_list(f"{PINNED}{line}\n")
        assert pins()["pillow"] == version


def test_a_frozen_list_moves_only_what_contradicts(lock_list, publish):
    publish("plots", "1.0", ["colours<2"])
    for version in ("1.0", "2.0"):
        publish("colours", version)
    lines = "plots==1.0\ncolours==2.0\nnumpy==2.0.0\nframes==0.9\nhelper==1.0\n"
    result = lock_list(PINNED + lines)
    assert moves(result) == {
        "colours": ("2.0", "1.0"),
        "frames": ("0.9", "1.0"),
        "numpy": ("2.0.0", "1.26.0"),
    }
    lines = lines.replace("frames==0.9", "frames==1.0")
    solved, remembered = (lock_list(PINNED + lines) for _ in range(2))
    assert (remembered.json, "Solving" in remembered.stderr) == (solved.json, False)


@pytest.mark.parametrize(
    ("lines", "options"),
    [
        ("numpy==2.0.0\n", []),
        ("frames==3.0\n", []),
        ("demanding\nframes\n", []),
        ("frames\n", ["--with", "framse"]),
        ("frames==2.0\n", ["--as-of", "2024-01-01"]),
    ],
)
def test_a_refusal_gives_a_command_that_works(envforge, lock_list, lines, options):
    follow_hint(envforge, lock_list(PINNED + lines, *options))
    assert {"frames", "numpy"} & set(lines.replace("=", " ").split()) <= pins().keys()


def test_source_is_preferred_to_a_wheel_from_years_before(lock_list, publish, mirror):
    publish("pure", "0.1", day="2015-01-01")
    mirror.add_pypi("pure", *sdist("pure", "1.0"), uploaded="2023-01-01")
    lock_list(PINNED + "pure\n")
    assert pins()["pure"] == "1.0"


def test_requirements_that_only_an_old_pip_could_parse_are_read_as_meant(lock_list, publish):
    publish("loose", "1.0", ["frames (>=1.,<2.0x)", "modern ; implementation_name === 'pypy'"])
    lock_list(PINNED + "loose==1.0\n")
    assert (pins()["loose"], pins()["frames"], pins().get("modern")) == ("1.0", "1.0", None)


@pytest.mark.parametrize(("version", "is_added"), [("0.10.3", True), ("0.12.1", False)])
def test_a_library_that_a_wheel_lacks_comes_from_conda(
    lock_list, publish, solvable, version, is_added
):
    solvable.add_conda("libsndfile", "1.2", {"lib/libsndfile.so": b""}, "user")
    publish("soundfile", version)
    publish("audio", "1.0", ["soundfile"])
    lock_list(PINNED + "audio\n")
    conda = [each.name for each in lock_file.read(Path("envforge.lock")).conda]
    assert ("libsndfile" in conda) == is_added


def test_a_search_ends_at_its_limit(lock_list, monkeypatch):
    monkeypatch.setattr(services, "MOST_SECONDS", 0)
    refused = lock_list(PINNED + "frames\n")
    assert refused.error == (1, "solve-failed")
    assert "stopped at its limit" in refused.json["error"]["message"]


def test_a_solve_of_wheels_downloads_no_python(lock_list, mirror):
    lock_list(PINNED + "frames\n")
    assert "frames" in pins()
    assert not list(CACHE.glob("archives/*/python-*"))


def test_an_older_setuptools_comes_from_conda_when_a_wheel_caps_it(lock_list, publish, solvable):
    solvable.add_conda("setuptools", "0.0.5", {"share/setuptools": b""}, "python")
    for version in ("0.0.5", "0.1"):
        publish("setuptools", version)
    publish("capped", "1.0", ["setuptools<0.1"])
    lock_list(PINNED + "capped\n")
    conda = {each.name: each.version for each in lock_file.read(Path("envforge.lock")).conda}
    assert conda["setuptools"] == "0.0.5"
    assert "setuptools" not in pins()


def test_a_conda_program_is_solved_together_with_python(lock_list, solvable, mirror):
    solvable.add_conda("pip", "0.0.9", {"share/pip": b""}, "python")
    file = solvable.add_conda("graphviz", "2.0", {"bin/dot": b""}, "user")
    mirror.repodata[str(solvable.lock.plan.platform)]["packages.conda"][file]["depends"] = [
        "pip <0.1"
    ]
    listed = json.dumps([f"tensorflow-cpu={TENSORFLOW}", "graphviz=9.9"])
    result = lock_list(f"dependencies: {listed}\n")
    conda = {each.name: each for each in lock_file.read(Path("envforge.lock")).conda}
    assert (conda["pip"].version, conda["pip"].layer) == ("0.0.9", "python")
    assert (conda["graphviz"].layer, moves(result)) == ("user", {"graphviz": ("==9.9.*", "2.0")})


def test_a_dead_extra_index_stops_only_a_solve_that_may_need_it(lock_list, monkeypatch):
    monkeypatch.setattr(client, "FIRST_WAIT", 0)
    with Mirror() as gone:
        monkeypatch.setenv("PIP_EXTRA_INDEX_URL", f"{gone.url}/simple")
    result = lock_list(PINNED + "frames\n")
    assert (result.exit_code, "does not answer" in result.stderr) == (0, True)
    assert lock_list(PINNED + "private\n").error == (1, "network-error")


def test_the_python_moves_to_one_that_a_pin_has_a_wheel_for(matrix, home, mirror):
    mirror.add_pypi("native", "native-1.0-cp39-cp39-manylinux1_x86_64.whl", b"")
    Path("list.txt").write_text(PINNED + "native==1.0\n")
    resolution = resolve_selection(Selection(files=("list.txt",), platform="linux-64", cpu=True))
    with Session(SILENT).open_store() as store:
        plan = Search(resolution, store, SILENT, NO_PRECEDENT).start().plan
    (change,) = [change for note in plan.notes for change in note.changes]
    assert change == Change("python", "native==1.0 has no wheel for Python 3.11", "3.11", "3.9")


@pytest.mark.parametrize(
    "forked",
    [
        [("backport", "1.0", ">= '3.11'", "cp311")],
        [("frames", "2.0", ">= '3.11'", "cp311"), ("frames", "1.0", "< '3.11'", "cp310")],
    ],
)
def test_each_python_is_judged_by_the_pins_that_a_lock_has_for_it(matrix, home, mirror, forked):
    text = "version = 1\n"
    for name, version, pythons, tag in [("native", "1.0", ">= '3'", "cp310"), *forked]:
        mirror.add_pypi(name, f"{name}-{version}-{tag}-{tag}-manylinux1_x86_64.whl", b"")
        text += f'[[package]]\nname = "{name}"\nversion = "{version}"\n'
        text += f'source = {{ registry = "{mirror.url}/simple" }}\n'
        text += f'resolution-markers = ["python_full_version {pythons}"]\n'
    Path("uv.lock").write_text(text)
    selection = Selection(
        versions={DEFAULT: str(TENSORFLOW)}, files=("uv.lock",), platform="linux-64", cpu=True
    )
    resolution = resolve_selection(selection)
    with Session(SILENT).open_store() as store:
        plan = Search(resolution, store, SILENT, NO_PRECEDENT).start().plan
    changes = [change for note in plan.notes for change in note.changes]
    assert Change("python", "native==1.0 has no wheel for Python 3.11", "3.11", "3.10") in changes


def test_a_release_whose_cuda_is_not_packaged_is_for_the_cpu_unless_a_gpu_is_named(
    matrix, envforge
):
    plan = resolve_selection(Selection(versions={DEFAULT: "1.9"})).plan
    assert (plan.cuda, plan.distribution) == (None, "tensorflow")
    assert any(note.is_warning and "CPU" in note.text for note in plan.notes)
    refused = envforge("lock", "--tf", "1.9", "--gpu", "6.1", "--json")
    assert refused.error == (3, "cuda-unavailable")
    assert refused.json["error"]["hints"][0].endswith(": envforge lock --tf 1.9 --cpu --json")


def test_a_wheel_with_a_requirement_that_uv_cannot_parse_is_kept(lock_list, publish):
    publish("pandas", "0.23.4", ["pytz (>=2011k)"])
    publish("pytz", "2018.5")
    publish("python-dateutil", "2.7.3")
    assert moves(lock_list(PINNED + "pandas==0.23.4\n")) == {}
    assert pins()["pytz"] == "2018.5"


def test_a_package_gets_what_it_imports_and_does_not_ask_for(lock_list, publish):
    publish("scikit-learn", "0.19.1")
    publish("scipy", "1.0.0")
    assert moves(lock_list(PINNED + "scikit-learn==0.19.1\n")) == {}
    assert pins()["scipy"] == "1.0.0"


def test_an_installed_keras_within_the_cap_is_not_held_to_the_usual_match(matrix):
    keras = Constraint(
        requirement=Requirement("keras==2.2.4"), strength=Strength.RECORDED, origin="installed"
    )
    request = Request(version="1.14", constraints=(keras,))
    limits = resolve(matrix, request, Target()).rules.constraints
    assert [str(each) for each in limits if each.name == "keras"] == ["keras<2.4"]


def test_a_conda_program_keeps_the_series_that_was_asked_for(lock_list, solvable):
    for version in ("4.2.1", "4.2.3", "5.0"):
        solvable.add_conda("ffmpeg", version, {"bin/ffmpeg": b""}, "user")
    text = f"dependencies: [ffmpeg=4.2, {{pip: [tensorflow-cpu=={TENSORFLOW}]}}]"
    assert lock_list(text).json["plan"]["moved"] == []
    lock = lock_file.read(Path("envforge.lock"))
    assert [each.version for each in lock.conda if each.name == "ffmpeg"] == ["4.2.3"]


def test_compilers_come_from_conda_in_the_version_that_builds_old_c(lock, solvable):
    for name, version in [("gcc", "12.4"), ("gcc", "14.1"), ("gxx", "12.4"), ("make", "4.4")]:
        solvable.add_conda(name, version, {f"bin/{name}": b""}, "user")
    solvable.add_conda("libxcrypt", "4.4", {"include/crypt.h": b""}, "user")
    lock("--compilers")
    added = {each.name: each.version for each in lock_file.read(Path("envforge.lock")).conda}
    assert {
        "gcc": "12.4",
        "gxx": "12.4",
        "make": "4.4",
        "libxcrypt": "4.4",
    }.items() <= added.items()


@pytest.mark.parametrize(("release", "nvcc"), [("2.15", ["<12.3,>=12"]), ("2.6", [])])
def test_compilers_include_the_nvcc_of_the_stack_where_it_is_packaged(release, nvcc):
    selection = Selection(
        versions={DEFAULT: release}, gpus=("8.6",), platform="linux-64", compilers=True
    )
    resolution = resolve_selection(selection)
    added = resolution.wanted.conda
    assert [str(each.specifier) for each in added if "nvcc" in each.name] == nvcc
    assert any("no nvcc" in each.text for each in resolution.plan.notes) == (not nvcc)
