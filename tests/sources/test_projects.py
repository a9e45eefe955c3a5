"""Real uv and git, on small projects and a loopback mirror."""

import json
import shutil
from pathlib import Path

import pytest

from provisioner.lockfile import lock_file
from provisioner.prefix.inventory import take_inventory
from provisioner.prefix.layout import Prefix
from provisioner.prefix.records import stray_files
from tests.conftest import execute
from tests.packages import PYTHON, SITE, TENSORFLOW, wheel
from tests.readers.folder.conftest import write
from tests.sources.conftest import STACK, commit, git, project, value_of
from tests.workflows.test_rebuild import REBUILD, stand_in_probe


def written():
    return lock_file.read(Path("envforge.lock"))


@pytest.mark.parametrize("stated", [True, False])
def test_its_dependencies_are_solved_with_the_stack(lock, home, stated):
    project("pkg", "trainer", ["tensorflow>=2", "frames"], more=["modern"], stated=stated)
    assert lock("--with", "./pkg") == lock("--with", "frames")
    pins = lock("--with", "./pkg[more]")
    assert "modern" in pins
    assert "tensorflow" not in pins
    assert written().user_packages == ("trainer",)
    assert (home / "ran").exists() is not stated


def test_a_folder_is_editable_and_its_lock_moves_with_it(create, tmp_path, monkeypatch):
    project("checkout", "trainer", ["frames"])
    monkeypatch.chdir("checkout")
    assert create(*STACK, "--with", tmp_path / "checkout").json["built"]
    assert not create(*STACK, "--with", ".").json["built"]
    Path("src/trainer.py").write_text("VALUE = 'edited'")
    assert value_of("trainer") == "edited"
    text = Path("env/envforge.lock").read_text()
    assert str(tmp_path) not in text

    monkeypatch.chdir(tmp_path)
    Path("checkout").rename("moved")
    Path("alone.lock").write_text(text)
    missing = create("--lock", "alone.lock")
    assert missing.error == (2, "project-missing")
    assert "trainer" in missing.json["error"]["message"]
    assert not Path("env").exists()
    assert create("--lock", "moved/env/envforge.lock").exit_code == 0
    assert value_of("trainer") == "edited"


def test_an_environment_does_not_answer_for_a_project_that_needs_more_now(create):
    project("pkg", "trainer", stated=True)
    assert create(*STACK, "--with", "./pkg").exit_code == 0
    project("pkg", "trainer", ["frames"], stated=True)
    assert create(*STACK, "--with", "./pkg").error == (2, "path-occupied")
    Path("env").rename("old")
    assert "trainer now requires frames" in create("--lock", "old/envforge.lock").stderr


def test_a_folder_that_holds_another_project_now_fails(lock, create):
    project("pkg", "trainer")
    lock("--with", "./pkg")
    project("pkg", "other")
    assert create("--lock", "envforge.lock").error == (1, "project-failed")
    assert not Path("env").exists()


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("requirements.txt", "-e .[more]"),
        ("environment.yml", "dependencies:\n- pip:\n  - -e .[more]"),
        ("Pipfile", '[packages]\ntrainer = {path = ".", extras = ["more"]}'),
    ],
)
def test_a_list_s_paths_start_from_the_list(lock, name, text):
    (project("pkg", "trainer", more=["frames"], stated=True) / name).write_text(text)
    assert "frames" in lock("-r", f"pkg/{name}")
    assert [each.source.location for each in written().projects] == ["pkg"]


def test_resolve_runs_nothing_and_takes_the_release_from_the_project(envforge, mirror, home):
    project("pkg", "trainer", ["tensorflow==2.6.*"], stated=True)
    project("other", "other")
    sources = ("./pkg", "./other", f"git+{mirror.url}/a.git")
    result = envforge("resolve", "--json", *(f"--with={each}" for each in sources))
    assert result.json["plan"]["tensorflow"] == "2.6.5"
    assert mirror.requests == []
    assert not (home / "ran").exists()


def test_git_is_locked_to_a_commit(lock, create):
    folder = project("repository/python", "layers", ["frames"]).parent
    first = commit(folder)
    assert "frames" in lock("--with", f"git+{folder.as_uri()}#subdirectory=python")
    assert str(folder) not in Path("envforge.lock").read_text()
    (folder / "python/src/layers.py").write_text("VALUE = 'second'")
    commit(folder)
    assert create("--lock", "envforge.lock").exit_code == 0
    assert value_of("layers") == "first"
    origin = json.loads(Path("env", SITE, "layers-1.0.dist-info/direct_url.json").read_text())
    assert (origin["url"], origin["vcs_info"]["commit_id"]) == (folder.as_uri(), first)


def test_a_tag_a_branch_and_a_short_commit_are_found(lock):
    folder = project("repository", "layers", stated=True)
    first = commit(folder)
    git(folder, "tag", "--annotate", "--message=one", "v1")
    git(folder, "branch", "fix/old")
    (folder / "more").touch()
    commit(folder)
    for revision in ("v1", "fix/old", first[:8]):
        lock("--with", f"git+{folder.as_uri()}@{revision}")
        assert written().projects[0].commit == first
    assert lock("--with", f"git+{folder.as_uri()}@v2").error == (1, "git-unreachable")


def test_a_password_is_used_and_not_kept(lock, mirror, monkeypatch):
    folder = project("repository", "layers", stated=True)
    commit(folder)
    git(folder, "update-server-info")
    for file in filter(Path.is_file, (folder / ".git").rglob("*")):
        mirror.files[f"/a.git/{file.relative_to(folder / '.git')}"] = file.read_bytes()
    mirror.login, private = "me:secret", mirror.url.replace("//", "//me:${TOKEN}@")
    monkeypatch.setenv("TOKEN", "secret")
    for variable, path in (("CONDA_CHANNEL_ALIAS", ""), ("PIP_INDEX_URL", "/simple")):
        monkeypatch.setenv(variable, private.replace("${TOKEN}", "secret") + path)
    assert lock("--with", f"git+{mirror.url}/a.git").error == (1, "git-unreachable")
    for url in (private, private.replace("${TOKEN}", "secret")):
        assert "numpy" in lock("--with", f"git+{url}/a.git")
        assert written().projects[0].source.location == f"git+{mirror.url}/a.git"
        assert "secret" not in Path("envforge.lock").read_text()


@pytest.mark.parametrize("line", ["git+{}/gone.git#egg=layers", "layers @ {}/gone.zip"])
def test_a_list_s_source_that_is_gone_is_refused(create, mirror, line):
    Path("list").write_text(f"frames\n{line.format(mirror.url)}")
    result = create(*STACK, "-r", "list")
    assert result.exit_code == 3
    assert "line 2" in result.json["error"]["message"]
    assert not Path("env").exists()


def test_a_folder_s_repository_that_is_gone_is_named_every_time(create, mirror):
    listed = f"frames\ngit+{mirror.url}/gone.git#egg=layers"
    folder = write({"requirements.txt": listed, "train.py": "import tensorflow, frames"})
    for _ in range(2):
        plan = create(*STACK, "-r", folder).json["plan"]
        assert [each for each in plan["warnings"] if "Left out" in each and "gone.git" in each]


def test_projects_that_require_each_other_come_from_no_index(lock, mirror):
    repository = project("repository", "layers", ["modern"], more=["frames"], stated=True)
    commit(repository)
    mirror.add_pypi("plugin", *wheel("plugin", "1.0", requires=["trainer"]))
    project("pkg", "trainer", [f"layers[more] @ git+{repository.as_uri()}"], stated=True)
    project("fork", "helper", ["trainer"], stated=True)
    pins = lock("--with", "./pkg", "--with", "./fork", "--with", "plugin", "--with", "trainer")
    assert pins.keys() == {"tensorflow-cpu", "numpy", "modern", "frames", "plugin"}
    assert [each.name for each in written().projects] == ["helper", "layers", "trainer"]
    assert not {each.name for each in written().runtime.constraints} & {"helper", "trainer"}
    assert str(repository) not in Path("envforge.lock").read_text()


@pytest.mark.slow
def test_a_build_that_imports_the_stack_gets_it(lock):
    project("pkg", "trainer", ["frames"], build_code="import numpy")
    assert "frames" in lock("--with", "./pkg")
    project("pkg", "trainer", build_code="import nowhere")
    result = lock("--with", "./pkg")
    assert result.error == (1, "project-failed")
    assert "nowhere" in result.json["error"]["message"]


@pytest.mark.slow
def test_a_project_that_does_not_fit_says_so(envforge, lock):
    project("pkg", "trainer", ["tensorflow<2.15"])
    lock("--with", "./pkg[most]")
    assert ["no extra most" in each.text for each in written().notes] == [True, False]
    assert f"<2.15, and gets the {TENSORFLOW}" in written().notes[1].text
    free = envforge("lock", f"--tf=<={TENSORFLOW}", *STACK[2:], "--with=./pkg", "--json")
    assert free.json["error"]["alternatives"] == ["2.14.1"]
    project("pkg", "trainer", stated=True, python=f"<{PYTHON}")
    assert lock("--with", "./pkg").error == (3, "python-unsupported")
    project("pkg", "tensorflow", stated=True)
    assert lock("--with", "./pkg").error == (2, "bad-requirement")


def test_packs_and_exports_say_what_they_lack(envforge, lock, create):
    repository = project("repository", "layers", stated=True)
    first = commit(repository)
    project("pkg", "trainer", ["frames"], stated=True)
    lock("--with", "./pkg", "--with", f"git+{repository.as_uri()}")
    given = ("--lock", "envforge.lock", "--json")
    warnings = " ".join(envforge("export", "--format=environment", *given).json["plan"]["warnings"])
    assert "pip install --no-deps -e ./pkg" in warnings
    assert f"repository@{first}" in warnings
    image = envforge("dockerfile", "-o", "image", "--copy=pkg/facts.json", *given)
    assert "/opt/projects/trainer: facts.json" in envforge("dockerfile", *given).stdout
    assert image.json["plan"]["warnings"] == []
    assert Path("image/projects/packages.txt").read_text().splitlines() == [
        "1.0 /opt/projects/layers",
        "1.0 /opt/projects/trainer",
    ]
    assert "frames==" in Path("environment.yml").read_text()
    assert "Bring them along" in envforge("pack", "-o", "a.pack", *given).stdout
    shutil.rmtree("cache")
    assert create("--lock", "a.pack", "--offline").exit_code == 0
    assert value_of("trainer") == value_of("layers") == "first"


@pytest.mark.slow
def test_a_rebuild_keeps_projects_without_running_them(envforge, create, home, monkeypatch):
    stand_in_probe(monkeypatch, lambda path: "passed")
    repository = project("repository", "layers", stated=True)
    commit(repository)
    project("pkg", "trainer", stated=True)
    create(*STACK, "--with", "./pkg", "--with", f"git+{repository.as_uri()}")
    before = lock_file.read(Path("env/envforge.lock")).projects
    (home / "ran").unlink()
    assert envforge(*REBUILD, "--with", "modern").exit_code == 0
    assert lock_file.read(Path("env/envforge.lock")).projects == before
    assert value_of("trainer") == value_of("layers") == "first"
    assert not (home / "ran").exists()

    project("pkg", "trainer", ["frames"], stated=True)
    changed = {each["name"] for each in envforge(*REBUILD, "--with", "./pkg").json["changed"]}
    assert {"trainer", "frames"} <= changed
    shutil.rmtree("pkg")
    dropped = {each["name"]: each["reason"] for each in envforge(*REBUILD).json["dropped"]}
    assert "pip install -e" in dropped["trainer"]
    assert "trainer" not in lock_file.read(Path("env/envforge.lock")).user_packages


def test_a_rebuild_keeps_the_commands_of_setup_py_develop(envforge, create, monkeypatch):
    stand_in_probe(monkeypatch, lambda path: "passed")
    create(*STACK)
    info = Path("pkg/trainer.egg-info").resolve()
    info.mkdir(parents=True)
    (info / "PKG-INFO").write_text("Name: trainer\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[console_scripts]\ntrain = trainer:main\n")
    Path("env", SITE, "trainer.egg-link").write_text(f"{info.parent}\n.")
    Path("env/bin/train").write_text("#!/gone/bin/python\nprint('trained')")
    Path("env/bin/train").chmod(0o755)
    assert envforge(*REBUILD).json["strays"] == []
    assert execute("env/bin/train").stdout == "trained\n"


def test_the_cpu_build_answers_for_tensorflow_and_misleads_no_one(create):
    create(*STACK)
    asked = "from importlib.metadata import version; print(version('tensorflow'))"
    assert execute("env/bin/python", "-c", asked).stdout == f"{TENSORFLOW}+envforge\n"
    limits = Path("env/share/envforge/constraints.txt").read_text().split()
    assert {f"tensorflow=={TENSORFLOW}+envforge", "tensorflow-gpu<0"} <= set(limits)
    inventory = take_inventory(Prefix(Path("env").resolve()))
    assert inventory.find("tensorflow") is None
    assert stray_files(inventory) == []


@pytest.mark.slow
def test_what_a_project_requires_can_be_left_out_and_not_moved(lock):
    project("pkg", "trainer", ["demanding"], stated=True)
    assert "--without demanding" in lock("--with", "./pkg").json["error"]["hints"][0]
    assert "demanding" not in lock("--with", "./pkg", "--without", "demanding")
    project("other", "trainer", ["frames==3.0"], stated=True)
    (hint,) = lock("--with", "./other").json["error"]["hints"]
    assert hint == "change or remove frames in the project's metadata"
