"""How TensorFlow 1's files reach an environment, on a stand-in for their wheel."""

import importlib.util
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
import yaml

from provisioner.install import bundle
from provisioner.lockfile import lock_file
from provisioner.lockfile.environment_yml import render_environment
from provisioner.lockfile.lock import originals_package
from provisioner.model.route import Route
from provisioner.payload.contrib import originals
from tests.conftest import execute
from tests.packages import SITE, sha256, wheel, zip_of

FILE = "tensorflow-1.15.5-cp37-cp37m-manylinux2010_x86_64.whl"
TAKEN = {
    "contrib/__init__.py": "",
    "contrib/layers/layers.py": "old = True\r\n",
    "examples/mnist.py": "digits = 10\n",
    "python/ops.py": "graph = True\n",
}
LEFT = {"contrib/_ops.so": "native", "core/graph.py": "", "__init__.py": ""}
FOLDER = Path("env", originals.PLACE, "tensorflow")
LAYERS = FOLDER / "contrib/layers/layers.py"


def taken(folder=FOLDER):
    return {e.relative_to(folder).as_posix(): e.read_bytes().decode() for e in folder.rglob("*.py")}


def name_in_lock(stack, data):
    stack.mirror.add_pypi("tensorflow", FILE, data)
    runtime = replace(
        stack.lock.runtime, originals=(originals_package(FILE, sha256(data), len(data)),)
    )
    stack.path.write_text(lock_file.dumps(replace(stack.lock, runtime=runtime)))


@pytest.fixture
def stand_in():
    files = {f"tensorflow_core/{path}": text for path, text in (TAKEN | LEFT).items()}
    return wheel("tensorflow", "1.15.5", files)[1]


@pytest.fixture
def hosted(stack, stand_in):
    name_in_lock(stack, stand_in)
    return stack


@pytest.fixture
def made(envforge, hosted):
    assert envforge(*hosted.create()).exit_code == 0
    return hosted


def sync(envforge, *more):
    result = envforge("sync", "env", *more, "--no-verify")
    assert result.exit_code == 0, result.stderr
    return result.stdout


def test_only_the_python_files_come_and_the_wheel_is_not_installed(made):
    assert taken() == TAKEN
    assert not (FOLDER / "contrib/_ops.so").exists()
    assert [e.name for e in Path("env", SITE).glob("tensorflow*-info")] == [
        "tensorflow-2.15.1.dist-info"
    ]
    made.assert_whole("env")


def test_the_download_resumes_and_is_made_once(envforge, hosted):
    hosted.mirror.faults[FILE].append("truncated")
    assert envforge(*hosted.create()).exit_code == 0
    count = len(hosted.mirror.downloads_of(FILE))
    LAYERS.write_text("edited")
    assert envforge(*hosted.create("other")).exit_code == 0
    assert taken(Path("other", originals.PLACE, "tensorflow")) == TAKEN
    assert len(hosted.mirror.downloads_of(FILE)) == count == 2


def test_other_bytes_are_refused(envforge, hosted):
    hosted.mirror.files[f"/files/{FILE}"] += b"!"
    assert envforge(*hosted.create()).error == (1, "hash-mismatch")
    assert not Path("env").exists()


@pytest.mark.parametrize(
    "member", ["contrib/../../../out.py", "python/..\\out.py", "python/C:out.py", "other.py"]
)
def test_a_wheel_with_odd_paths_or_without_the_files_is_refused(envforge, stack, member):
    name_in_lock(stack, zip_of({f"tensorflow_core/{member}": ""}))
    assert envforge(*stack.create()).error == (1, "wheel-failed")
    assert not list(Path().rglob("*out.py"))


def test_delete_removes_them_with_their_bytecode(envforge, made):
    assert execute("env/bin/python", "-m", "compileall", FOLDER).exit_code == 0
    assert envforge("delete", "env", "--yes").exit_code == 0
    assert not Path("env").exists()


@pytest.mark.parametrize(
    ("damage", "said"),
    [
        (lambda: LAYERS.write_bytes(b"old = None\r\n"), "layers.py was changed"),
        (LAYERS.unlink, "layers.py is missing"),
        (lambda: shutil.rmtree(FOLDER), "RECORD is missing"),
    ],
)
def test_verify_sees_damage_and_sync_mends_it(envforge, made, damage, said):
    assert "Nothing to change" in sync(envforge)
    damage()
    assert said in envforge("verify", "env", "--json").checks["Files"]["detail"]
    assert "tf.contrib, are written anew" in sync(envforge)
    assert taken() == TAKEN
    assert "Files" not in envforge("verify", "env", "--json").checks
    kept = [each.read_bytes() for each in Path("env").glob("envforge-kept/**/layers.py")]
    assert kept == ([b"old = None\r\n"] if "changed" in said else [])


def test_they_stay_untouched_when_the_hook_is_written_anew(envforge, made):
    before = LAYERS.stat().st_ino
    Path("env", SITE, "envforge.pth").unlink()
    sync(envforge)
    assert Path("env", SITE, "envforge.pth").exists()
    assert (taken(), LAYERS.stat().st_ino) == (TAKEN, before)


def test_they_go_and_come_with_the_lock(envforge, made):
    Path("plain.lock").write_text(lock_file.dumps(made.lock))
    sync(envforge, "--lock", "plain.lock")
    assert not FOLDER.exists()
    sync(envforge, "--lock", made.path)
    assert taken() == TAKEN


def test_a_pack_holds_the_wheel(envforge, hosted, monkeypatch, tmp_path):
    assert envforge("pack", "--lock", hosted.path, "-o", "a.pack").exit_code == 0
    monkeypatch.setenv("ENVFORGE_CACHE_DIR", str(tmp_path / "empty"))
    hosted.mirror.requests.clear()
    assert envforge("create", "env", "--lock", "a.pack", "--offline", "--no-verify").exit_code == 0
    assert (taken(), hosted.mirror.requests) == (TAKEN, [])


@pytest.fixture
def run_in_bare_python(envforge, stack, tmp_path):
    """An environment without the files, which borrows this Python's pip."""
    Path("plain.lock").write_text(lock_file.dumps(stack.lock))
    assert envforge("create", "env", "--lock", "plain.lock", "--no-verify").exit_code == 0
    pip = Path(importlib.util.find_spec("pip").origin).parent
    Path("env", SITE, "pip").symlink_to(pip)
    return lambda script, **variables: execute("env/bin/python", "-I", script, env=variables)


@pytest.mark.parametrize(
    ("kind", "script"),
    [("environment", "envforge_setup.py"), ("dockerfile", "originals/originals.py")],
)
@pytest.mark.slow
def test_an_export_fetches_them_with_pip(envforge, hosted, run_in_bare_python, kind, script):
    Path("out").mkdir()
    Path("limits.txt").write_text("tensorflow>=2\n")
    assert envforge("export", "--lock", hosted.path, "--format", kind, "-o", "out").exit_code == 0
    for _ in range(2):
        done = run_in_bare_python(f"out/{script}", PIP_CONSTRAINT=str(Path("limits.txt").resolve()))
        assert done.exit_code == 0, done.stderr
    assert (taken(), len(hosted.mirror.downloads_of(FILE))) == (TAKEN, 1)


@pytest.mark.slow
def test_the_script_checks_the_hash_and_takes_a_copy_from_beside_it(
    hosted, stand_in, run_in_bare_python
):
    Path("setup.py").write_text(bundle.setup_script(lock_file.read(hosted.path).runtime))
    hosted.mirror.files[f"/files/{FILE}"] += b"!"
    assert f"pip could not fetch {FILE}" in run_in_bare_python("setup.py").stderr
    Path(FILE).write_bytes(stand_in + b"!")
    assert run_in_bare_python("setup.py").exit_code == 1
    assert not FOLDER.exists()
    Path(FILE).write_bytes(stand_in)
    assert run_in_bare_python("setup.py").exit_code == 0
    assert taken() == TAKEN


def test_the_probe_fits_in_one_argument_of_a_container():
    assert len(bundle.probe_arguments([])[-1]) < 96 << 10  # Linux allows 128 KiB, with a checklist


@pytest.mark.slow
def test_an_export_keeps_pip_from_choosing_another_keras(envforge, stack, run_in_bare_python):
    stack.add_wheel("backend", "1.0", requires=["keras-nightly"])
    stack.add_wheel("keras", "2.2.4", layer="user")
    stack.mirror.add_pypi("keras-nightly", *wheel("keras-nightly", "2.5", {"keras/new.py": ""}))
    lock, route = stack.lock, Route(tf1=True)
    lock = replace(lock, plan=replace(lock.plan, route=route), runtime=lock.runtime.on(route))
    stack.path.write_text(lock_file.dumps(lock))
    assert "PIP_NO_DEPS=1" in render_environment(lock)
    notes = envforge("export", "--lock", stack.path, "--format", "environment", "--json").json[
        "notes"
    ]
    assert "installs the packages from PyPI" in notes[0]
    listed = yaml.safe_load(Path("environment.yml").read_text())["dependencies"]
    assert [each.partition("=")[0] for each in listed] == ["cudnn", "python"]
    done = run_in_bare_python("envforge_setup.py")
    assert done.exit_code == 0, done.stderr
    assert Path("env", SITE, "backend").is_dir()
    assert [each.name for each in Path("env", SITE, "keras").glob("*.py")] == ["__init__.py"]
