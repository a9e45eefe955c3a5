"""Which release, Python and period a folder gets, and what the plan says of it."""

import datetime
import json
import os
from pathlib import Path

import pytest

from provisioner.matrix.framework import DEFAULT
from provisioner.readers.folder.statements import statements_in
from provisioner.workflows.selection import Selection, resolve_selection
from tests.conftest import execute
from tests.readers.folder.conftest import ANY, OLD, commit_on, write

WORK = ANY + "x = 1\n" * 40


@pytest.mark.parametrize(
    ("code", "release"),
    [
        (OLD, "1.15"),
        ("import tensorflow as tf\ntf.contrib.slim.conv2d", "1.15"),
        ("import tensorflow as tf\ntf.estimator.Estimator", "2.15"),
        ("from keras.wrappers.scikit_learn import KerasClassifier", "2.12"),
        ("import tensorflow_addons", "2.15"),
        ("import tensorflow.compat.v1 as tf\ntf.placeholder(1)", "1.15"),
    ],
)
def test_the_code_bounds_the_release(read, code, release):
    reading = read({"train.py": code})
    assert reading.release == release
    assert all(
        each.startswith("train.py, line") for each in reading.facts("decided", "code").values()
    )


@pytest.mark.parametrize(
    "check",
    [
        "min_tf_version = '1.14.0'\ntf.__version__",
        "assert LooseVersion(tf.__version__) >= LooseVersion('1.14')",
        "if tf.__version__ < '1.14.0':\n    raise ImportError",
    ],
)
def test_the_code_s_own_check_of_the_version_holds(read, check):
    commit_on("2018-01-01", {"train.py": OLD + check})
    assert read({}).release == "1.14"


def test_the_date_is_that_of_the_work_and_not_of_late_touches(read):
    commit_on("2020-09-01", {"old_name.py": WORK})
    Path("project/old_name.py").rename("project/train.py")
    commit_on("2023-01-01", {})
    commit_on("2024-06-01", {"train.py": WORK + "# y = 2\n", "README.md": "news\n" * 500})
    reading = read({})
    assert (reading.release, reading.plan["python"]) == ("2.3", "3.7")
    request = resolve_selection(Selection(files=("project",))).request
    assert (request.period.day.year, request.as_of) == (2020, None)


def test_a_clone_without_old_contents_is_dated_by_its_commits(read):
    commit_on("2020-08-01", {"train.py": WORK})
    blob = execute("git", "-C", "project", "rev-parse", "HEAD:train.py").stdout.strip()
    commit_on("2020-09-01", {"train.py": ANY})
    Path("project/.git/objects", blob[:2], blob[2:]).unlink()
    assert read({}).release == "2.3"


def test_an_unpacked_archive_is_dated_too(read):
    folder = write({"repo-master/train.py": ANY, "repo-master/requirements.txt": "tqdm"})
    assert "shows no date" in read({}).warnings
    seconds = datetime.datetime(2021, 6, 1).timestamp()
    os.utime(folder / "repo-master/train.py", (seconds, seconds))
    assert (read({}).release, read({}).packages) == ("2.5", ["tqdm"])
    assert read({"repo-master/requirements.txt": "pandas==1.1.0"}).release == "2.3"


def test_each_kind_of_evidence_beats_the_next_and_the_loser_is_named(read):
    files = {"train.py": ANY}
    for name, text, release in [
        ("README.md", "Tested with TensorFlow 2.2.", "2.2"),
        (".github/workflows/ci.yml", "tf-version: ['2.3.0']", "2.3"),
        ("Dockerfile", "FROM tensorflow/tensorflow:2.4.1-gpu", "2.4"),
        ("environment.yml", "dependencies:\n- tensorflow=2.5", "2.5"),
        ("requirements.txt", "tensorflow==2.6.2", "2.6"),
        ("train.py", OLD, "1.15"),
    ]:
        reading = read(files | {name: text})
        assert reading.release == release
        lost = {where.partition(",")[0] for where in reading.facts("lost").values()}
        assert lost == files.keys() - {"train.py"}
        files[name] = text
    assert "(requirements.txt, line 1) loses to the code, which uses tf.Session" in reading.warnings


def test_the_command_line_wins(read):
    files = {"train.py": OLD, "requirements.txt": "tensorflow==1.14.0", ".python-version": "3.6.9"}
    assert read(files).plan["python"] == "3.6"
    reading = read(files, "--tf", "2.6", "--python", "3.8")
    assert (reading.release, reading.plan["python"]) == ("2.6", "3.8")
    assert "tf.Session (train.py, line 2) needs TensorFlow 1.15 or older" in reading.warnings
    Path("mine.txt").write_text("tensorflow==2.4.1")
    assert read(files, "-r", "mine.txt").plan["tensorflow"] == "2.4.1"


def test_options_leave_the_rest_to_the_evidence(read):
    assert read({"train.py": OLD}, "--tf", ">=1.14").release == "1.15"
    assert read({"train.py": ANY}, "--with", "keras==2.9.0").release == "2.9"
    assert read({"train.py": ANY}, "--as-of", "2021-01-01").release == "2.4"


def test_a_card_moves_the_release_within_what_the_code_allows(read):
    reading = read({"train.py": ANY, "requirements.txt": "tensorflow==2.2.0"}, "--gpu", "RTX 3090")
    assert reading.release == "2.4"
    assert "loses to what fits the machine" in reading.warnings


def test_a_card_that_the_code_rules_out_is_refused_with_a_route_that_works(envforge):
    code = f"{OLD}tf.contrib.layers.crossed_column\n"
    result = envforge("create", "-r", write({"train.py": code}), "--gpu", "RTX 3090", "--json")
    error = result.json["error"]
    assert result.exit_code == 3
    assert "crossed_column (train.py, line 3)" in error["message"]
    assert error["hints"][0].endswith("-r project --build nvidia --json")
    assert any(each.endswith("envforge create --cpu -r project --json") for each in error["hints"])
    assert envforge("resolve", "--cpu", "-r", "project").exit_code == 0


def test_a_build_that_cannot_load_without_a_card_is_not_chosen_without_one(read):
    files = {"train.py": OLD, "requirements.txt": "tensorflow-gpu==1.13.1"}
    assert read(files).plan["cuda"] is None
    assert read(files, "--gpu", "V100").plan["cuda"] == "10.0"


def test_a_stale_side_script_does_not_overrule_the_list(read):
    reading = read({"train.py": ANY, "convert.py": OLD, "requirements.txt": "tensorflow==2.6.2"})
    assert reading.release == "2.6"
    assert "tf.Session (convert.py, line 2) is not in what 2.6 offers" in reading.warnings


def test_a_notebook_gives_names_and_a_python(read):
    cells = [{"cell_type": kind, "source": [OLD]} for kind in ("markdown", "code")]
    notebook = {"cells": cells, "metadata": {"language_info": {"version": "3.6.9"}}}
    reading = read({"a.ipynb": json.dumps(notebook)})
    assert reading.facts("decided", "code") == {"tf.Session": "a.ipynb, cell 2, line 2"}
    assert reading.plan["python"] == "3.6"


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("* tensorflow (>0.12)", ["TensorFlow >=0.12"]),
        ("**Python >= 3.5** and `tensorflow-gpu==1.14.0`", ["Python >=3.5", "TensorFlow 1.14.0"]),
        ("[TensorFlow](https://example.org/1.2) r1.4 or later", ["TensorFlow >=1.4"]),
        ("Python 3.6-3.8, Keras 2.1.6+", ["Python 3.6 to 3.8", "Keras >=2.1"]),
        ("| TF | 2.10 |", ["TensorFlow 2.10"]),
        ("It does not run on TensorFlow 2.x. Use TensorFlow 1.x", ["TensorFlow 1.x"]),
        ("Prior to TensorFlow 1.2 there were queues", []),
        ("tensorflow-addons 0.11 and ipython 7.1", []),
    ],
)
def test_statements_in_a_readme(line, expected):
    assert [each.subject for each in statements_in(Path("README.md"), line)] == expected


KERAS = "from keras.layers import Dense\n"


@pytest.mark.parametrize(
    ("day", "code", "release"),
    [
        ("2019-06-01", ANY + "tf.GradientTape()", "2.0"),
        ("2019-07-01", ANY + "tf.enable_eager_execution()\ntf.GradientTape()", "1.14"),
        ("2021-01-01", KERAS + "import keras.backend as K\nK.get_session()", "1.15"),
        ("2023-08-01", ANY + "tf.keras.optimizers.SGD(0.1,\n  decay=1e-6)", "2.10"),
        ("2023-08-01", ANY + "tf.keras.optimizers.Adam(lr=0.1)", "2.10"),
        ("2023-08-01", ANY + "tf.keras.optimizers.legacy.Adam(lr=0.1)", "2.13"),
        ("2023-08-01", ANY + "tf.keras.optimizers.Adam(weight_decay=lr)", "2.13"),
        ("2020-03-01", KERAS, "1.15"),
        ("2020-03-01", ANY, "2.1"),
        ("2024-08-01", ANY, "2.15"),
        ("2024-08-01", KERAS + "from keras import ops", "2.17"),
        ("2025-04-01", ANY, "2.19"),
    ],
)
def test_how_the_code_is_written_says_more_than_its_date(read, day, code, release):
    commit_on(day, {"train.py": code})
    assert read({}).release == release


def test_a_readme_s_old_version_does_not_hide_its_new_series(read):
    readme = "It uses TensorFlow 2.0 now.\nThe paper used TensorFlow 1.14."
    commit_on("2020-04-01", {"train.py": ANY, "README.md": readme})
    assert read({}).release == "2.1"


def test_only_the_main_code_s_check_outweighs_a_list(read):
    check = ANY + "assert tf.__version__ >= '2.3'"
    files = {"requirements.txt": "tensorflow==2.2.0", "train.py": ANY, "convert.py": check}
    assert read(files).release == "2.2"
    assert read({"train.py": check}).release != "2.2"


LEFTOVER = "def weight(\n    shape,\n):\n\n    return tf.get_variable('w', shape)\n"


@pytest.mark.parametrize(
    ("code", "release"),
    [
        (LEFTOVER + "# weight(1)\n", "2.3"),
        (LEFTOVER + "weight(1)\n", "1.15"),
        ("@register\n" + LEFTOVER, "1.15"),
        (LEFTOVER + "tf.Session()\n", "1.15"),
    ],
)
def test_a_function_that_nothing_calls_overrules_no_list(read, code, release):
    reading = read({"train.py": ANY + code, "requirements.txt": "tensorflow==2.3.0"})
    assert reading.release == release
    assert ("tf.get_variable" in reading.facts("lost")) is (release == "2.3")


def test_a_name_fails_the_verdict_only_if_another_release_would_do_better(envforge):
    def vital(code, **options):
        folder = str(write({"train.py": ANY + code}))
        return resolve_selection(Selection(files=(folder,), **options)).request.code.names

    mixed = "tf.keras.layers.Rescaling\ndef old():\n    tf.get_variable\n"
    assert "tensorflow.get_variable" not in vital(mixed, versions={DEFAULT: "2.6"})
    assert "tensorflow.get_variable" in vital(f"{LEFTOVER}weight(1)", versions={DEFAULT: "2.6"})
    assert "tensorflow.get_variable" not in vital(LEFTOVER, versions={DEFAULT: "2.6"})
    assert "tensorflow.get_variable" in vital(mixed + "tf.get_variable", versions={DEFAULT: "2.6"})
