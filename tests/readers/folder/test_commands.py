"""A folder through each command, on the small stand-in stack."""

import tarfile
from pathlib import Path

import pytest

from provisioner.lockfile import lock_file
from tests.conftest import envforge_process
from tests.readers.folder.conftest import ANY, commit_on, state_of, write
from tests.sources.conftest import STACK, project, value_of
from tests.workflows.test_rebuild import stand_in_probe

LITTER = "open('litter', 'w').close()"


@pytest.fixture
def folder(lock):
    project("project", "trainer", ["frames"], build_code=LITTER)
    commit_on("2024-01-01", {"train.py": ANY + "import mystery"})
    write({"weights.pem": "secret", ".gitignore": "*.pem"})
    commit_on("2024-02-01", {"README.md": ""})
    with open("project/pyproject.toml", "a") as file:
        file.write('[tool.other]\nname = "trainer"\n')
    return Path("project").resolve()


def test_the_lock_has_the_code_s_uses_and_no_path_of_this_machine(lock, folder, tmp_path):
    assert lock("-r", folder)["frames"] == "1.0"
    text = Path("envforge.lock").read_text()
    code = lock_file.loads(text).request.code
    assert (code.folder, code.imports) == ("project", ("mystery",))
    assert "tensorflow.keras.layers.Dense" in code.names
    assert str(tmp_path) not in text
    assert ", line " not in text


@pytest.mark.slow
def test_packages_are_of_the_project_s_time(lock):
    commit_on("2025-01-01", {"train.py": ANY, "requirements.txt": "frames"})
    commit_on("2025-02-01", {"train.py": ANY + "x = 1"})
    assert lock()["numpy"] == "1.26.0"
    assert lock("--with", "frames")["frames"] == "1.0"
    assert lock("-r", "project")["frames"] == "2.0"
    assert (
        lock_file.read(Path("envforge.lock")).request.period.day.year == 2025
    )  # for a later `add`


def test_a_bare_create_installs_the_package_and_writes_only_its_lock(envforge, folder, monkeypatch):
    before = state_of(folder)
    monkeypatch.chdir(folder)
    command = ("create", "../env", "--no-verify", "--json", *STACK[2:])
    write({"requirements.txt": f"tensorflow=={STACK[1]}"}, ".")
    assert envforge(*command).json["built"]
    assert envforge(*command).json["built"] is False
    for each in ("requirements.txt", "envforge.lock"):
        Path(each).unlink()
    assert state_of(folder) == before
    Path("src/trainer.py").write_text("VALUE = 'edited'")
    assert value_of("trainer", "../env") == "edited"


@pytest.mark.slow
def test_a_project_whose_own_build_fails_gets_its_packages(envforge, solvable, lock, monkeypatch):
    setup = "import nowhere, setuptools\nsetuptools.setup(name='old', packages=nowhere.ALL)\n"
    files = {"setup.py": setup, "train.py": "import tensorflow, frames\n"}
    write(files | {"requirements.txt": f"tensorflow=={STACK[1]}\nframes\n"}, "old")
    monkeypatch.chdir("old")
    assert envforge("create", "--with", ".", "--json", *STACK[2:]).error == (1, "project-failed")
    made = envforge("create", "--no-verify", "--json", *STACK[2:])
    assert made.json["plan"]["left_out"] == [{"name": ".", "reason": "its build fails"}]
    assert "nowhere" in " ".join(made.json["plan"]["warnings"])
    assert envforge_process("run", "python", "-c", "import frames").exit_code == 0
    assert envforge("create", "--no-verify", "--json", *STACK[2:]).json["built"] is False
    assert envforge("sync", "--no-verify", "--locked").exit_code == 0


def test_a_dockerfile_holds_the_project_and_not_its_secrets(envforge, lock, folder):
    lock("-r", folder)
    result = envforge("dockerfile", "--lock", "envforge.lock", "-o", "image", "--json")
    assert "weights.pem" in " ".join(result.json["plan"]["warnings"])
    with tarfile.open("image/projects/files.tar") as archive:
        held = set(archive.getnames())
    assert {"project/train.py", "project/src/trainer.py"} <= held
    assert not any(".git/" in name or name.endswith(".pem") for name in held)
    assert Path("image/projects/packages.txt").read_text() == "1.0 /opt/project\n"
    assert "WORKDIR /opt/project" in Path("image/Dockerfile").read_text()
    folder.rename("elsewhere")
    assert envforge("dockerfile", "--lock", "envforge.lock", "--json").error[1] == "project-missing"


@pytest.mark.parametrize("command", [("pack", "-o", "a.pack"), ("export", "--format=environment")])
def test_other_commands_take_a_folder(envforge, folder, command):
    plan = envforge(*command, "-r", folder, *STACK, "--json").json["plan"]
    assert "mystery" in [each["subject"] for each in plan["evidence"]]


def test_a_rebuild_takes_a_folder(envforge, folder, monkeypatch):
    stand_in_probe(monkeypatch, lambda path: "passed")
    assert envforge("create", "env", "--no-verify", *STACK).exit_code == 0
    before = state_of(folder)
    assert envforge("rebuild", "env", "--yes", "-r", folder, *STACK).exit_code == 0
    assert lock_file.read(Path("env/envforge.lock")).request.code.imports == ("mystery",)
    assert (value_of("trainer"), state_of(folder)) == ("first", before)
