"""Evidence that disagrees, and what a plan may promise."""

import json

import pytest

from provisioner.matrix.cuda_owners import NVCC
from provisioner.matrix.framework import DEFAULT
from provisioner.resolver.period import day_of_code
from provisioner.workflows.selection import Selection, resolve_selection
from tests.readers.folder.conftest import ANY, OLD, commit_on, write

CARD = ("--gpu", "RTX 4070")
PYTHON_2 = f"{OLD}print 'step'\n"
PACKAGE = '[build-system]\nrequires = []\n[project]\nname = "net"\nrequires-python = "{}"\n'
OPERATOR = {"train.py": f"{ANY}op = tf.load_op_library('./op.so')\n", "op.cu": ""}


@pytest.fixture
def refusal(envforge):
    def run(files, *options):
        return envforge("resolve", "-r", write(files), "--json", *options).json["error"]

    return run


def resolution(files, **options):
    return resolve_selection(Selection(files=(str(write(files)),), cpu=True, **options))


def wanted(files, **options):
    found = resolution(files, **options).wanted
    return {str(each) for each in (*found.required, *found.preferred)}


@pytest.mark.parametrize("options", [["--cpu"], CARD])
def test_an_exact_pin_beats_a_name_in_a_branch(read, options):
    code = (
        "import sys, tensorflow as tf\nif '--augment' in sys.argv:\n    tf.image.resize_images()\n"
    )
    found = read({"train.py": code, "requirements.txt": "tensorflow==2.12.1\n"}, *options)
    assert found.plan["tensorflow"] == "2.12.1"
    assert "a branch that may never run" in found.warnings


def test_requires_python_beats_a_list_s_old_companion(read):
    files = {
        "pyproject.toml": PACKAGE.format(">=3.9"),
        "net/__init__.py": f"{ANY}import tensorflow_probability\n",
        "requirements.txt": "tensorflow-probability==0.12.2\n",
    }
    assert int(read(files, "--cpu").plan["python"].split(".")[1]) >= 9


@pytest.mark.parametrize(
    ("late", "release"),
    [("names = list(tf.app.flags.FLAGS)\n", "1.10"), ("# typo (fixed)\n", "1.3")],
)
def test_the_newest_line_of_the_main_code_sets_a_floor(read, late, release):
    early = OLD + "size = 1\n" * 40
    commit_on("2017-10-01", {"main.py": early})
    commit_on("2018-09-01", {"main.py": early + late})
    assert read({}, "--cpu").release == release


def test_a_late_line_ports_nothing_to_keras_3(read):
    early = ANY + "size = 1\n" * 40
    commit_on("2021-06-01", {"main.py": early})
    commit_on("2026-01-01", {"main.py": f"{early}size = 2\n"})
    assert read({}, "--cpu").release == "2.15"


def test_a_pin_of_1_is_stale_in_compatible_code_that_is_still_worked_on(read):
    early = "import tensorflow.compat.v1 as tf\n" + "size = 1\n" * 40
    commit_on("2020-05-01", {"run.py": early, "requirements.txt": "tensorflow==1.15.4\n"})
    commit_on("2021-01-01", {"run.py": f"{early}size = 2\n"})
    assert read({}, "--cpu").release == "1.15"
    commit_on("2023-05-22", {"run.py": f"{early}size = 3\n"})
    assert read({}, "--cpu").release == "2.12"


def test_an_ordinary_name_of_1_does_not_lead_to_a_release_whose_table_has_a_gap(read):
    assert read({"a.py": "import tensorflow as tf; tf.losses.cosine_distance"}).release == "1.15"


@pytest.mark.parametrize("listed", ["", "pandas\ntqdm\n"])
@pytest.mark.parametrize(
    ("prose", "is_pin"),
    [
        ("Tested on Pandas 0.24.2.", True),
        ("Tested on Pandas\N{NO-BREAK SPACE}0.24.2", True),
        ("* [pandas](https://example.org) v0.24.2", True),
        ("pandas 0.24.2 or later", False),
        ("pandas >= 0.24.2", False),
        ("It does not work with pandas 0.24.2", False),
    ],
)
def test_a_readme_s_prose_gives_versions(home, listed, prose, is_pin):
    files = {"a.py": f"{OLD}import pandas\n", "README.md": prose, "requirements.txt": listed}
    assert ("pandas==0.24.2" in wanted(files)) is is_pin


def test_an_import_is_added_where_an_early_release_does_not_bring_it(read):
    files = {"a.py": "import h5py, pylab, tensorflow", "requirements.txt": "tensorflow==1.2.1"}
    assert {"h5py", "matplotlib"} <= {*read(files, "--cpu").packages}


def test_a_lock_s_entry_for_another_package_s_extra_stays(read):
    entries = {"atari-py": {"version": "==0.2.6", "markers": "extra == 'atari'"}}
    lock = json.dumps({"_meta": {}, "default": entries})
    assert "atari-py" in read({"a.py": OLD, "Pipfile.lock": lock}, "--cpu").packages


def test_keras_is_there_for_a_branch_that_the_card_s_release_takes(home):
    code = "import tensorflow as tf\nminor = int(tf.__version__.split('.')[1])\n"
    code += "if minor > 3:\n    import keras\n"
    assert any(
        each.startswith("keras") for each in wanted({"a.py": code}, versions={DEFAULT: "2.4"})
    )


@pytest.mark.parametrize(
    "line",
    [
        "print 'step'",
        "import cPickle",
        "raise ValueError, 'no'",
        "f = lambda (a, b): a",
        "os.chmod(path, 0755)",
        "for each in xrange(3): pass",
        "if True:\n        a = 1\n\tb = 2",
    ],
)
def test_python_2_code_gets_python_2(read, line):
    assert read({"train.py": f"{OLD}{line}\n"}, "--cpu").plan["python"] == "2.7"


@pytest.mark.parametrize(
    "files",
    [
        {"train.py": f"{OLD}from six.moves import xrange\nxrange(3)\n"},
        {"train.py": f"{OLD}def unused():\n    xrange(3)\n"},
        {"train.py": f"{OLD}try:\n    import cPickle\nexcept ImportError:\n    import pickle\n"},
        {"train.py": f"{OLD}print(f'{{session}}')\n", "README.md": "Python 2.7"},
        {"train.py": OLD, "README.md": "Python 2.7 or Python 3.3+"},
        {"train.py": OLD, "README.md": "Python 3.5"},
        {"train.py": OLD, "tools/convert.py": "print 'done'\n"},
    ],
)
def test_code_that_runs_on_python_3_gets_a_usual_one(read, files):
    assert read(files, "--cpu").plan["python"] in ("3.6", "3.7")


def test_a_list_gets_the_3_5_that_it_asks_for(read):
    files = {"a.py": OLD, "environment.yml": "dependencies: [python=3.5, tensorflow=1.4]"}
    assert read(files, "--cpu").plan["python"] == "3.5"


def test_python_2_gets_the_backports_that_it_imports(home):
    assert "pathlib" in wanted({"train.py": f"{PYTHON_2}import pathlib\n"})


def test_a_python_2_notebook_counts_beside_the_script_that_it_drives(read):
    cells = [{"cell_type": "code", "source": "import models\nprint 'step'"}]
    notebook = json.dumps({"nbformat": 4, "metadata": {}, "cells": cells})
    files = {"models.py": "from keras.layers import Dense\n", "study.ipynb": notebook}
    assert read(files, "--cpu").plan["python"] == "2.7"


def test_no_route_brings_python_2_to_a_new_card(refusal):
    error = refusal({"train.py": PYTHON_2}, *CARD)
    assert "No route brings Python 2" in error["message"]
    assert error["hints"][0].endswith("envforge create --cpu -r project --json")


def test_a_release_that_was_typed_stands_with_a_warning(read):
    assert "does not run on Python 3" in read({"a.py": PYTHON_2}, "--tf", "2.6").warnings


def test_the_checks_are_for_what_the_main_code_reaches(home):
    code = (
        "import tensorflow as tf\n"
        "def main(_):\n    import unheard_of\n    tf.Session()\n"
        "def leftover():\n    import forgotten\n    tf.nn.rnn_cell._linear\n"
        "class Model:\n    def export(self):\n        import onnx\n"
        "    def call(self):\n        tf.placeholder()\n"
        "tf.app.run(Model)\n"
    )
    found = resolution({"train.py": code}, versions={DEFAULT: "1.5"})
    checked = found.request.code
    assert (checked.imports, checked.scripts) == (("unheard_of",), ("train.py",))
    assert {"tensorflow.Session", "tensorflow.placeholder"} <= {*checked.names}
    assert "tensorflow.nn.rnn_cell._linear" in checked.side_names
    assert any("unheard_of" in each.text for each in found.plan.notes if each.is_warning)


@pytest.mark.parametrize(
    ("readme", "vital"), [("", "tqdm"), ("Run `python variant/train.py --epochs 3`.", "yaml")]
)
def test_of_several_programs_the_first_decides_the_verdict(home, readme, vital):
    files = {"net/train.py": f"{OLD}import tqdm\n", "variant/train.py": f"{OLD}import yaml\n"}
    code = resolution({**files, "README.md": readme}).request.code
    assert (code.imports, {*code.imports, *code.side_imports}) == ((vital,), {"tqdm", "yaml"})


@pytest.mark.parametrize(("release", "is_vital"), [("1.0", True), ("1.5", False)])
def test_a_name_of_no_release_fails_the_verdict_where_the_code_is_older_than_all(
    home, release, is_vital
):
    code = resolution(
        {"a.py": f"{OLD}tf.merge_all_summaries()"}, versions={DEFAULT: release}
    ).request.code
    assert ("tensorflow.merge_all_summaries" in code.names) is is_vital


def test_a_project_may_import_itself_under_another_name(read):
    files = {
        "main.py": f"{OLD}import hat.models, hat.tools.plots\n",
        "models.py": "",
        "tools/plots.py": "from tensorflow.python.keras.utils import plot_model\n",
    }
    found = read(files, "--cpu")
    assert ("pydot" in found.packages, "hat" in found.warnings) == (True, False)


def test_packages_are_no_older_than_the_numpy_of_a_late_patch(home):
    commit_on("2018-11-20", {"a.py": OLD})
    commit_on("2018-12-01", {"a.py": f"{OLD}size = 1\n"})
    found = resolution({})
    assert str(day_of_code(found.request, found.candidate.release)) == "2019-03-31"


def test_lists_for_a_purpose_are_optional_beside_a_base(read):
    lists = {"base": "tqdm", "keras": "pandas", "webui": "flask"}
    files = {f"requirements/{name}.txt": text for name, text in lists.items()}
    assert read({**files, "train.py": ANY}).packages == ["pandas", "tqdm"]


def test_a_refusal_promises_no_run_on_the_cpu(refusal):
    error = refusal({"train.py": f"{PYTHON_2}tf.contrib.cudnn_rnn.CudnnGRU(1, 1)\n"}, *CARD)
    assert (
        "where tf.contrib.cudnn_rnn.CudnnGRU (train.py, line 4) does not run" in error["hints"][0]
    )


def test_a_refusal_names_what_bars_the_bridge_even_in_a_module_that_a_function_imports(refusal):
    files = {
        "train.py": f"{OLD}def main():\n    import model\n",
        "model.py": "import tensorflow as tf\ntf.contrib.layers.crossed_column\n",
    }
    error = refusal(files, *CARD)
    assert "lacks what the code uses: tf.contrib.layers.crossed_column" in error["message"]
    assert not any("every name" in each or "envforge resolve" in each for each in error["hints"])


def test_old_keras_session_is_really_served_where_the_bridge_is_taken(home):
    files = {"train.py": "import keras.backend as K\nK.get_session()\n"}
    found = resolve_selection(Selection(files=(str(write(files)),), gpus=("RTX 4070",)))
    assert found.plan.route.tf1
    assert "keras==2.3.1" in map(str, found.wanted.preferred)


@pytest.mark.parametrize(
    ("more", "pin", "is_bridged"), [("", "2.6.0", False), (OLD, "1.12.0", True)]
)
def test_a_cuda_operator_gets_a_stack_with_nvcc(home, more, pin, is_bridged):
    files = {**OPERATOR, "main.py": more, "requirements.txt": f"tensorflow=={pin}"}
    found = resolve_selection(Selection(files=(str(write(files)),), gpus=("RTX 4070",)))
    assert (found.plan.minor, found.plan.route.tf1) == ("2.15", is_bridged)
    assert {NVCC, "gxx"} <= {each.name for each in found.wanted.conda}
    assert any("op.cu" in str(each) for each in found.plan.notes if each.is_warning)


def test_a_cuda_operator_is_said_not_to_run_on_the_cpu(read):
    assert "Its CUDA operator (op.cu) does not run on the CPU" in read(OPERATOR, "--cpu").warnings
