"""Packages with no wheel: what they need, whether they build, and what is taken if they do not."""

import io
from pathlib import Path

import pytest

from provisioner.lockfile import lock_file
from provisioner.solver import builder
from provisioner.solver.sdist import read_sdist
from tests.packages import PYTHON, TENSORFLOW, sdist, wheel
from tests.readers.folder.conftest import write

BROKEN = "raise SystemExit('it needs a library that nobody has')"
EXTENSION = "setup(ext_modules=[Extension('fast', ['fast.c'])])"


def stating(requires, setup="setup(install_requires=NEEDS)"):
    info = {"a.egg-info/PKG-INFO": "Name: a\n", "a.egg-info/requires.txt": requires}
    return {"setup.py": setup, **info}


def contents(files):
    return read_sdist(io.BytesIO(sdist("a", "1", files)[1]))


def locked():
    return lock_file.read(Path("envforge.lock"))


def test_what_an_archive_states_holds_unless_its_setup_asks_which_python_runs_it():
    assert contents(stating("six\n")).needs.requires == ("six",)
    asking = "if sys.version_info < (3,): install_requires.append('futures')"
    assert contents(stating("futures\n", asking)).needs is None


@pytest.mark.parametrize(
    ("files", "conda"),
    [
        ({"src/a.c": '#include "portaudio.h"'}, ("portaudio",)),
        ({"src/a.c": '#include "portaudio.h"', "vendor/portaudio.h": ""}, ()),
        ({"src/a.i": "", "setup.py": f"{EXTENSION}\nswig_opts = []"}, ("swig",)),
        ({"CMakeLists.txt": "", "setup.py": f"{EXTENSION}\ncall(['cmake'])"}, ("cmake",)),
        ({"examples/a.c": "#include <mpi.h>", "setup.py": "setup()"}, ()),
    ],
)
def test_an_archive_tells_which_libraries_and_programs_its_build_needs(files, conda):
    assert contents({"setup.py": EXTENSION, **files}).conda == conda


def test_no_version_is_built_only_to_learn_what_its_archive_states(lock, mirror, tmp_path):
    for version, needed in (("1.0", "frames"), ("2.0", "numpy>=9")):
        mark = f"open({str(tmp_path / version)!r}, 'w')"
        files = {**stating(needed), "PKG-INFO": f"Name: plain\nVersion: {version}\n"}
        files["pyproject.toml"] = (
            '[build-system]\nrequires = ["setuptools"]\n'
            'build-backend = "backend"\nbackend-path = ["."]\n'
        )
        mirror.add_pypi("plain", *sdist("plain", version, files, [needed], mark))
    mirror.add_pypi("setuptools", *wheel("setuptools", "57.0"))
    assert lock("--with", "plain")["plain"] == "1.0"
    assert [(tmp_path / each).exists() for each in ("1.0", "2.0")] == [True, False]


def test_a_build_gets_its_header_from_conda_and_finds_it(lock, solvable):
    solvable.add_conda("portaudio", "19.7", {"include/portaudio.h": b""}, "user")
    looks = "import os; open(os.environ['CPATH'].split(':')[0] + '/portaudio.h')"
    files = {**stating("", EXTENSION), "fast.c": "#include <portaudio.h>"}
    solvable.mirror.add_pypi("sound", *sdist("sound", "1.0", files, before=looks))
    assert lock("--with", "sound")["sound"] == "1.0"
    assert [each.built_with for each in locked().pypi if each.is_sdist] == [("portaudio=19.7",)]
    assert "portaudio" in [each.name for each in locked().conda]


def test_a_machine_with_no_compiler_gets_one(lock, solvable, monkeypatch):
    monkeypatch.setattr(builder, "lacks_compiler", lambda: True)
    for name in ("gcc", "gxx", "make", "libxcrypt"):
        solvable.add_conda(name, "12.4", {f"share/{name}": b""}, "user")
    files = {**stating("", EXTENSION), "fast.c": ""}
    solvable.mirror.add_pypi("fast", *sdist("fast", "1.0", files))
    lock("--with", "fast")
    assert {"gcc", "gxx"} <= {each.name for each in locked().conda}


@pytest.mark.slow
def test_a_pin_that_does_not_build_is_refused_before_the_downloads_with_one_that_installs(
    lock, mirror
):
    mirror.add_pypi("physics", *sdist("physics", "1.0", before=BROKEN))
    mirror.add_pypi("physics", *wheel("physics", "1.1"))
    error = lock("--with", "physics==1.0").json["error"]
    assert f"physics==1.0 has no wheel for Python {PYTHON}, and its build fails" in error["message"]
    assert "--with physics==1.1" in error["hints"][0]


@pytest.mark.slow
@pytest.mark.parametrize("day", ["2023-01-01", "2025-06-01"])
def test_what_the_main_code_imports_stays_while_any_version_installs(envforge, lock, mirror, day):
    mirror.add_pypi("genes", *sdist("genes", "1.0", before=BROKEN))
    mirror.add_pypi("tqdm", *wheel("tqdm", "2.0", requires=["genes"]), uploaded="2023-06-01")
    other = "1.0" if day < "2023-06" else "3.0"
    mirror.add_pypi("tqdm", *wheel("tqdm", other), uploaded=day)
    project = write({"train.py": "import tensorflow as tf, tqdm\n"})
    result = envforge("lock", "-r", project, "--tf", TENSORFLOW, "--cpu", "--python", PYTHON)
    assert result.exit_code == 0, result.stderr
    assert {each.name: each.version for each in locked().pypi}["tqdm"] == other


def test_a_program_comes_with_the_package_that_starts_it_unless_it_is_left_out(lock, solvable):
    solvable.add_conda("ffmpeg", "4.4", {"bin/ffmpeg": b""}, "user")
    solvable.mirror.add_pypi("ffmpeg-python", *wheel("ffmpeg-python", "0.2"))
    lock("--with", "ffmpeg-python")
    assert "ffmpeg" in [each.name for each in locked().conda]
    lock("--with", "ffmpeg-python", "--without", "ffmpeg")
    assert "ffmpeg" not in [each.name for each in locked().conda]


def test_a_companion_whose_usual_match_is_after_the_day_gets_that_day_s(lock, mirror):
    mirror.add_pypi("tensorflow-text", *wheel("tensorflow-text", "2.14.0"), uploaded="2023-10-01")
    pins = lock("--with", "tensorflow-text", "--as-of", "2023-11-15")
    assert pins["tensorflow-text"] == "2.14.0"
