"""A project's folder on real TensorFlow, as an environment and as an image."""

import os
import shutil

import pytest

from tests.conftest import envforge_process, execute
from tests.readers.folder.conftest import commit_on, state_of, write

FILES = {
    "setup.py": "from setuptools import setup\nsetup(name='lab', version='1', packages=['lab'])",
    "requirements.txt": "tensorflow>=1.15",
    "lab/__init__.py": "import tensorflow as tf, tqdm\nslim = tf.contrib.slim\n",
    "train.py": "import tensorflow as tf, lab\nassert tf.Session().run(tf.constant(2) * 3) == 6\n",
    "convert.py": "import caffe\n",
}


@pytest.fixture
def folder(tmp_path):
    commit_on("2020-01-01", FILES, tmp_path / "clone")
    return tmp_path / "clone"


def statuses(result):
    wanted = ("Your packages", "Project's names", "import caffe", "Your command")
    return [result.checks[name]["status"] for name in wanted]


@pytest.mark.e2e
def test_an_environment_is_chosen_built_and_judged(folder, tmp_path):
    before, prefix = state_of(folder), tmp_path / "env"
    command = ("create", prefix, "--cpu", "--json")
    made = envforge_process(*command, "--check", "python -B train.py", cwd=folder)
    assert statuses(made) == ["passed", "passed", "skipped", "passed"]
    now = state_of(folder)
    assert now.pop(folder / "envforge.lock")
    assert now == before
    (folder / "lab/__init__.py").write_text(FILES["lab/__init__.py"] + "import unheard_of\n")
    edited = envforge_process(*command, cwd=folder)
    assert (edited.exit_code, edited.json["built"]) == (1, False)
    assert edited.checks["import unheard_of"]["status"] == "failed"
    shutil.rmtree(prefix)


@pytest.mark.engine
def test_an_image_holds_the_project_and_runs_it(folder, images_are_removed):
    tag, base = "envforge-test/folder", os.environ["TEST_BASE_IMAGE"]
    options = ("--image", tag, "--base-image", base, "--network", "none", "--json")
    made = envforge_process("create", "-r", folder, "--cpu", *options, "--check", "python train.py")
    assert made.exit_code == 0, made.stdout
    assert statuses(made) == ["passed", "passed", "skipped", "passed"]
    script = "touch lab/mine && cd / && python -c 'import lab; print(lab.__file__)'"
    done = execute("docker", "run", "--rm", "--network=none", tag, "sh", "-c", script)
    assert done.stdout.strip() == "/opt/project/lab/__init__.py", done.stderr


@pytest.mark.e2e
def test_the_verdict_fails_only_for_what_keeps_the_main_code_from_starting(installed, tmp_path):
    dead = "def leftover():\n    import forgotten\n    tf.nn.rnn_cell._linear\n"
    start = f"import tensorflow as tf\n{dead}def main():\n    tf.Session()\n"
    files = {"train.py": start, "requirements.txt": "qtpy==1.9.0\n"}
    folder, prefix = write(files, tmp_path / "clone"), tmp_path / "env"

    def failures(script):
        (folder / "train.py").write_text(script)
        made = installed("create", prefix, "--tf", "1.5", "--cpu", "-r", folder, "--json")
        return {name for name, each in made.checks.items() if each["status"] == "failed"}

    assert failures(start) == set()
    assert failures(f"{start}    import unheard_of\n") == {"import unheard_of"}
    assert failures(f"{start}    print(end='', 1)\n") == {"Project's syntax"}
    shutil.rmtree(prefix)
