"""What of a project's folder leaves the machine."""

import json
import os
import shutil
import tarfile
from pathlib import Path

import pytest

from tests.packages import TENSORFLOW
from tests.readers.folder.conftest import write
from tests.sources.conftest import STACK, commit, git, project
from tests.sources.planted import SHARED, TOKEN, notebook, plant


@pytest.fixture
def dockerfile(envforge, lock):
    def run(*more, folder="project", output="image"):
        write({"train.py": "import tensorflow\n"}, folder)
        return envforge("dockerfile", "-r", folder, *STACK, "-o", output, "--json", *more)

    return run


def held(output="image"):
    with tarfile.open(f"{output}/projects/files.tar") as archive:
        return {
            each.name.partition("/")[2]: each.linkname or archive.extractfile(each).read()
            for each in archive
        }


def test_no_planted_token_leaves_by_any_route(envforge, dockerfile, home):
    folder = plant("mono", home / ".config", TENSORFLOW)
    result = dockerfile(folder=folder)
    assert held().keys() == {*SHARED, "labels.txt", ".dockerignore"}
    assert json.loads(held()["plots.ipynb"])["cells"][0]["source"] == ["print(1)"]
    assert "labels.txt" in result.stderr
    assert "config.yaml" in " ".join(result.json["plan"]["warnings"])
    assert "config.yaml" not in Path("image/envforge.lock").read_text()
    given = ("--lock", "image/envforge.lock")
    assert envforge("pack", *given, "-o", "image/a.pack").exit_code == 0
    for kind in ("environment", "conda-lock", "devcontainer", "apptainer"):
        assert envforge("export", *given, "--format", kind, "-o", f"image/{kind}").exit_code == 0
    files = filter(Path.is_file, Path("image").rglob("*"))
    assert [each for each in files if TOKEN.encode() in each.read_bytes()] == []


def test_without_git_only_code_and_lists_are_copied(dockerfile, home):
    folder = plant("mono", home / ".config", TENSORFLOW)
    shutil.rmtree("mono/.git")
    write({".gitignore": "above.py\nmine.py\nexcluded.py\n"}, folder)
    dockerfile(folder=folder)
    assert held().keys() == SHARED


def test_a_package_without_git_has_the_files_that_builds_read(dockerfile):
    project("project", "trainer", stated=True)
    write({"README.md": "", "LICENSE": "", "notes.md": "", "docs/README.md": ""})
    dockerfile()
    assert {"README.md", "LICENSE", "pyproject.toml"} <= held().keys()
    assert not {"notes.md", "docs/README.md"} & held().keys()


@pytest.mark.parametrize(
    ("patterns", "kept"),
    [
        ("a.py", "b/a.py b/c/a.py b/d.py"),
        ("**/a.py", "b/d.py"),
        ("**a.py", "b/d.py"),
        ("*/a.py", "a.py b/c/a.py b/d.py"),
        ("  ./b/c/  \r\n", "a.py b/a.py b/d.py"),
        ("\ufeffb/d.py/", "a.py b/a.py b/c/a.py"),
        ("b\\c\\\r\n", "a.py b/a.py b/d.py"),
        ("**/c", "a.py b/a.py b/d.py"),
        ("b/*", "a.py"),
        ("*\n!train.py\n!b/c", "b/c/a.py"),
        ("!b/c\nb", "a.py"),
        ("# a.py\n.\n", "a.py b/a.py b/c/a.py b/d.py"),
    ],
)
def test_dockerignore_is_read_as_docker_reads_it(dockerfile, patterns, kept):
    write(dict.fromkeys(["a.py", "b/a.py", "b/d.py", "b/c/a.py"], "") | {".dockerignore": patterns})
    dockerfile()
    assert held().keys() == {"train.py", *kept.split()}


def test_the_dockerignore_at_a_repository_s_top_counts(dockerfile):
    write({".dockerignore": "ml/a.py\n", "ml/a.py": ""})
    commit("project")
    dockerfile(folder="project/ml")
    assert held().keys() == {"train.py"}


@pytest.mark.parametrize(
    "name", ["ml/.gitignore", ".gitignore", "ml/.dockerignore", "../home/.config/git/ignore"]
)
@pytest.mark.parametrize("content", [None, "秘密.py".encode("shift_jis"), b"a\0b"])
def test_an_ignore_file_that_cannot_be_read_stops_the_copy(dockerfile, name, content):
    write({"ml/train.py": ""})
    commit("project")
    path = Path("project", name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content) if content else path.symlink_to("gone")
    result = dockerfile(folder="project/ml")
    assert result.error == (2, "ignore-unreadable")
    assert path.name in result.json["error"]["message"]
    assert not Path("image").exists()


def test_a_pattern_that_git_passes_over_costs_only_itself(dockerfile):
    write({".gitignore": ".idea\\\n!\n[z-a]\na.py\n", "a.py": ""})
    assert dockerfile().exit_code == 0
    assert held().keys() == {"train.py"}


def test_a_link_to_what_is_copied_stays_a_link(dockerfile):
    write({"lab/a.py": "x = 1"})
    os.symlink(Path("project/lab/a.py").resolve(), "project/b.py")
    os.symlink("lab", "project/lib")
    commit("project")
    dockerfile()
    assert (held()["b.py"], held()["lib"]) == ("lab/a.py", "lab")


def test_a_submodule_is_tracked_and_a_stray_clone_is_not(dockerfile):
    for name in ("inner", "project/clone"):
        write({"table.csv": "", "a.py": ""}, name)
        commit(name)
    git("project", "init", "--quiet")
    git("project", "-c", "protocol.file.allow=always", "submodule", "add", Path("inner").resolve())
    git("project", "commit", "--message=first")
    dockerfile()
    assert held().keys() == {
        "train.py",
        ".gitmodules",
        "inner/a.py",
        "inner/table.csv",
        "clone/a.py",
    }


def test_copy_adds_what_it_names(dockerfile):
    files = dict.fromkeys(["w/a.h5", "w/.env", "w/b.key", "c.yaml", "d.yaml"], "")
    write(files | {".gitignore": "w", ".dockerignore": "**/*.key", "e.ipynb": notebook("shown")})
    os.symlink("../d.yaml", "project/w/link")
    os.truncate("project/w/a.h5", 21_000_000)
    result = dockerfile("--copy=project/w", "--copy=c.yaml", "--copy=e.ipynb")
    assert result.exit_code == 0
    assert held().keys() == {"train.py", "w/a.h5", "c.yaml", "e.ipynb"}
    assert b"shown" in held()["e.ipynb"]
    for path in ("project/w/b.key", "project/w/link", "absent", "home"):
        assert dockerfile("--copy", path).error == (2, "bad-usage")


@pytest.mark.slow
def test_a_folder_of_which_nothing_is_shared_is_refused(dockerfile):
    write({".gitignore": "ml\n"})
    commit("project")
    assert dockerfile(folder="project/ml").error == (2, "project-missing")
    assert dockerfile("--copy=project/ml", folder="project/ml").exit_code == 0


@pytest.mark.parametrize("output", ["project/image", "project"])
def test_an_image_s_folder_is_not_copied_into_the_next(dockerfile, output):
    for _ in range(2):
        assert dockerfile(output=output).exit_code == 0
        assert {name for name in held(output) if name.endswith((".py", ".tar"))} == {"train.py"}
        git("project", "init", "--quiet")
        git("project", "add", "--force", ".")
        git("project", "commit", "--message=all", "--allow-empty")


@pytest.mark.parametrize("kind", ["dockerfile", "apptainer"])
def test_an_image_s_folder_ignores_its_own_files_in_git(envforge, lock, kind):
    write({"out/mine.txt": ""})
    git("project", "init", "--quiet")
    command = ("export", "--format", kind, *STACK, "-o", "project/out")
    assert envforge(*command).exit_code == 0
    assert git("project", "add", "-A", "-n") == "add 'out/mine.txt'"
    Path("project/out/.gitignore").write_text("# to be committed\n")
    assert envforge(*command).exit_code == 0
    assert "out/install-layer.sh" in git("project", "add", "-A", "-n")
