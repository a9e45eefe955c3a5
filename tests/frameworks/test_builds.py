"""Small stand-ins for PyTorch's wheels, on a loopback PyPI and a loopback index of its variants."""

import os
from pathlib import Path

import pytest

from provisioner.lockfile import lock_file
from provisioner.matrix.files import load_matrix
from provisioner.requirements import pin_of
from tests.changes.conftest import index  # noqa: F401
from tests.conftest import planning
from tests.mirror import Mirror
from tests.packages import PYTHON, TENSORFLOW, wheel
from tests.projects.conftest import LOCK, MARCH_2024, do, installed, versions  # noqa: F401

pytestmark = pytest.mark.skipif(PYTHON != "3.11", reason="the stand-in Python is this one")
OLD_DRIVER = ("--gpu", "RTX 3090", "--driver", "470")
ENV = Path("torch-2.1")


@pytest.fixture
def pypi(index):  # noqa: F811
    for tool in ("setuptools", "wheel"):
        index(tool, "0.1", "2020-01-01")
    index("pillow", "9.0", "2022-01-01")
    index("nvidia-cudnn-cu12", "8.9.2.26", "2023-06-01")
    index("nvidia-cudnn-cu11", "8.5.0.96", "2022-08-01")
    for version, day, vision, cudnn in [
        ("2.0.1", "2023-05-08", "0.15.2", "nvidia-cudnn-cu11==8.5.0.96"),
        ("2.1.2", "2023-12-14", "0.16.2", "nvidia-cudnn-cu12==8.9.2.26"),
    ]:
        index("torch", version, day, [cudnn, "dates"])
        index("torchvision", vision, day, [f"torch=={version}", "pillow"])
    index("torchvision", "0.29.0", "2026-09-01", ["torch"])
    return index


@pytest.fixture
def own_index(pypi, monkeypatch):
    """One server for each variant would do too; this one answers with the folder's own files."""

    class Variants(Mirror):
        def content(self, path):
            parts = path.strip("/").split("/")
            if parts[0] == "files":
                return super().content(path)
            return super().content(f"/simple/{parts[0]}.{parts[-1]}")

    with Variants() as server:
        server.html_only = True
        for build in ("cpu", "cu118"):
            server.add_pypi(f"{build}.torch", *wheel("torch", f"2.1.2+{build}"))
            vision = wheel("torchvision", f"0.16.2+{build}", requires=["torch==2.1.2", "pillow"])
            server.add_pypi(f"{build}.torchvision", *vision)
            server.add_pypi(f"{build}.pillow", *wheel("pillow", "9.5"))
        monkeypatch.setenv("ENVFORGE_PYTORCH_INDEX_URL", server.url)
        yield server


def test_pypi_s_wheel_brings_its_cuda_and_its_period(pypi, do):  # noqa: F811
    made = do("create", "--torch", "2.1", "--gpu", "RTX 4070", "--with", "torchvision").json
    assert Path(made["path"]).name == ENV.name
    assert (installed(ENV)["torchvision"], installed(ENV)["numpy"]) == ("0.16.2", "1.26.0")
    layers = {each.name: each.layer for each in lock_file.read(ENV / LOCK).pypi}
    assert (layers["nvidia-cudnn-cu12"], layers["torch"]) == ("cuda", "framework")


def test_the_daily_commands(pypi, do, envforge):  # noqa: F811
    do("create", "--torch", "2.1")
    assert do("create", "--torch", "2.1").json["built"] is False
    assert do("add", "torchvision", "frames").json["plan"]["torch"] == "2.1.2"
    assert [each["name"] for each in do("upgrade").json["changed"]] == ["frames"]
    assert envforge("add", "numpy>=2", "--json").error == (3, "requirements-conflict")
    assert "--torch 2.1" in envforge("add", "torch", "--json").json["error"]["hints"][0]
    do("remove", "torchvision")
    assert do("sync").json["applied"] is False
    (listed,) = envforge("list", "--json").json["environments"]
    assert (listed["torch"], listed["tensorflow"]) == ("2.1.2", None)


@pytest.mark.parametrize(("options", "build"), [(OLD_DRIVER, "cu118"), (["--cpu"], "cpu")])
def test_a_variant_comes_from_its_index_and_nothing_else_does(own_index, do, options, build):  # noqa: F811
    do("create", "--torch", "2.1", *options)
    do("add", "torchvision")
    found = installed(ENV)
    assert (found["torch"], found["torchvision"]) == (f"2.1.2+{build}", f"0.16.2+{build}")
    assert (found["pillow"], "nvidia-cudnn-cu12" in found) == ("9.0", False)
    assert own_index.url not in (ENV / LOCK).read_text()
    assert do("create", "again", "--lock", ENV / LOCK).json["plan"]["build"] == build


def test_without_that_index_the_cpu_still_gets_pypi_s(pypi, do):  # noqa: F811
    plan = do("create", "--torch", "2.1", "--cpu").json["plan"]
    assert (plan["build"], plan["cuda"], installed(ENV)["torch"]) == ("official", None, "2.1.2")
    assert any("out of reach" in each for each in plan["warnings"])
    assert do("create", "--torch", "2.1", "--cpu").json["built"] is False
    do("add", "frames")
    assert "nvidia-cudnn-cu12" in installed(ENV)


def test_without_it_a_card_that_needs_a_variant_is_refused_with_a_way_out(pypi, envforge, do):  # noqa: F811
    error = envforge("create", "--torch", "2.1", *OLD_DRIVER, "--json").json["error"]
    assert "cu118" in error["message"] and "ENVFORGE_PYTORCH_INDEX_URL" in error["hints"][-1]
    assert do("create", *planning(error["hints"][0])[1:]).json["plan"]["torch"] == "2.0.1"


@pytest.mark.slow
def test_one_lock_serves_the_cpu_and_each_card(own_index, do):  # noqa: F811
    Path("project").mkdir()
    os.chdir("project")
    Path("train.py").write_text("import torch, torchvision\n")
    Path("requirements.txt").write_text("torch==2.1.2\ntorchvision\nframes\n")
    do("create", "-r", ".", "--torch", "2.1", "--python", PYTHON, "--cpu")
    text = LOCK.read_text()
    for options, local in [(OLD_DRIVER, "+cu118"), (["--gpu", "H100"], ""), (["--cpu"], "+cpu")]:
        assert do("create", *options).json["plan"]["moved"] == []
        found = installed(ENV)
        assert (found["torch"], found["torchvision"]) == (f"2.1.2{local}", f"0.16.2{local}")
        assert ("nvidia-cudnn-cu12" in found, LOCK.read_text()) == (not local, text)


@pytest.mark.parametrize("kind", ["environment", "conda-lock", "requirements", "apptainer"])
def test_exports_name_the_variant_and_its_index(own_index, envforge, kind):
    done = envforge(
        "export", "--torch", "2.1", *OLD_DRIVER, "--format", kind, "-o", "out", "--json"
    )
    assert done.exit_code == 0, done.stdout
    texts = (Path(each).read_text() for each in done.json["files"] if not each.endswith(".py"))
    text = "".join(texts)
    assert "cu118" in text and own_index.url in text and "TensorFlow" not in text


def test_a_pack_builds_with_no_network(own_index, envforge, do, monkeypatch, tmp_path):  # noqa: F811
    assert envforge("pack", "--torch", "2.1", *OLD_DRIVER, "-o", "a.pack").exit_code == 0
    monkeypatch.setenv("ENVFORGE_CACHE_DIR", str(tmp_path / "empty"))
    do("create", "--lock", "a.pack", "--offline")
    assert installed(ENV)["torch"] == "2.1.2+cu118"


@pytest.fixture
def both(pypi):
    """TensorFlow 2.15 on its tested CUDA, and a torch of each kind that shares that."""
    release = load_matrix().release_of(TENSORFLOW)
    pypi("tensorflow", TENSORFLOW, "2023-11-14", ["numpy"])
    for rule in (*release.stacks[0].pypi, *release.cuda_packages):
        pypi(rule.name, pin_of(rule), "2023-10-01")
    pypi("torch", "1.9.1", "2021-09-21")
    pypi("torch", "2.2.2", "2024-03-27", ["nvidia-cudnn-cu12"])
    pypi("old-model", "1.0", "2021-10-01", ["torch<1.10"])
    return ("--tf", TENSORFLOW, "--python", PYTHON, "--json")


def test_both_share_one_cuda(both, envforge):
    plan = envforge("lock", *both, "--torch", "2.2", "--gpu", "RTX 4070").json["plan"]
    assert (plan["framework"], plan["tensorflow"], plan["torch"]) == (
        "tensorflow",
        TENSORFLOW,
        "2.2.2",
    )
    assert [name for name in versions() if "cudnn" in name] == ["nvidia-cudnn-cu12"]


@pytest.mark.parametrize(
    "asked", [["--torch", "1.9"], ["--with", "torch==1.9.1"], ["--with", "old-model"]]
)
def test_a_second_framework_needs_kernels_for_the_card(both, envforge, asked):
    refusal = envforge("lock", *both, *asked, "--gpu", "RTX 4070")
    assert refusal.exit_code == 3
    assert "PyTorch 1.9 cannot be used with" in refusal.json["error"]["message"]
    assert envforge("lock", *both, *asked, "--gpu", "RTX 2080").json["plan"]["torch"] == "1.9.1"


def test_add_asks_that_too(both, envforge, do):  # noqa: F811
    do("create", *both, "--gpu", "RTX 4070")
    assert envforge("add", "old-model", "--json").exit_code == 3


def test_its_own_dependencies_give_way_to_the_user_s_packages(pypi, do):  # noqa: F811
    pypi("loader", "1.0", "2020-01-01", ["dates"])
    pypi("loader", "2.0", "2023-06-01", ["dates<2"])
    do("create", "--torch", "2.1", "--with", "plots")
    assert installed(ENV)["dates"] == "2.0"
    do("add", "loader")
    assert (installed(ENV)["loader"], installed(ENV)["dates"]) == ("2.0", "1.0")
