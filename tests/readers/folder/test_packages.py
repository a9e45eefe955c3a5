"""Lists and imports -> packages."""

import pytest

from provisioner.workflows.selection import Selection, resolve_selection
from tests.readers.folder.conftest import ANY, OLD, commit_on, write


@pytest.fixture(autouse=True)
def _isolated(envforge):
    """With no GPU, in a folder of its own."""


def required(files, **options):
    found = resolve_selection(Selection(files=(str(write(files)),), **options))
    return {str(each) for each in (*found.rules.user, *found.wanted.preferred)}


def test_an_import_becomes_a_package_only_on_evidence(read):
    imports = "import cv2, yaml, os, cPickle, utils, datasets, mystery\nfrom sklearn import svm\n"
    optional = "try:\n    import pandas\nexcept ImportError:\n    pass\n"
    reading = read(
        {
            "train.py": ANY + imports + optional,
            "utils.py": "",
            "lib/datasets/__init__.py": "",
            "examples/plot.py": "import seaborn",
        }
    )
    assert reading.packages == ["opencv-python-headless", "pyyaml", "scikit-learn"]
    assert reading.facts("unmet", "import") == {"mystery": "train.py, line 3"}


def test_a_listed_package_serves_its_import(read):
    files = {
        "train.py": ANY + "import cv2, mystery, sklearn",
        "requirements.txt": "opencv-contrib-python\nMystery\nsklearn",
    }
    assert read(files).packages == ["mystery", "opencv-contrib-python", "scikit-learn"]


@pytest.mark.parametrize(
    ("package", "module"),
    [("neptune-client", "neptune"), ("pycrypto", "Crypto"), ("nvidia-ml-py3", "pynvml")],
)
def test_no_second_holder_of_a_module_is_added_beside_the_listed_one(read, package, module):
    files = {"train.py": f"{ANY}import {module}", "requirements.txt": package}
    assert read(files).packages == [package]


def test_names_imply_what_no_import_shows():
    found = required({"train.py": OLD + "import cv2, scipy.misc\ncv2.imshow(scipy.misc.imread())"})
    assert {"scipy<1.3", "pillow", "opencv-python"} <= found


@pytest.mark.parametrize(
    ("name", "wanted"), [("data.Field", "torchtext==0.6.0"), ("vocab.vocab", "torchtext>=0.9")]
)
def test_the_code_tells_which_torchtext_it_is_for(name, wanted):
    assert wanted in required({"train.py": f"import torch, torchtext\ntorchtext.{name}()"})


def test_the_more_trusted_list_gives_the_version_and_all_give_packages(read):
    files = {
        "train.py": ANY,
        "requirements.txt": "tqdm==4.50.0\nlxml",
        "docker/Dockerfile": "FROM python:3.8\nRUN pip install tqdm==4.1.0 lxml==4.6.1 fire",
        "requirements-dev.txt": "black",
        "docs/requirements.txt": "sphinx",
    }
    assert required(files) == {"tqdm==4.50.0", "lxml", "lxml==4.6.1", "fire"}
    assert read({}).facts("lost") == {"tqdm==4.1.0": "docker/Dockerfile, line 2"}


@pytest.mark.parametrize(("options", "release"), [((), "2.5"), (("--cpu",), "2.4")])
def test_the_variant_for_the_machine_is_taken(read, options, release):
    files = {
        "requirements-gpu.txt": "tensorflow-gpu==2.5.0",
        "requirements.txt": "tensorflow==2.4.0",
        "requirements-macos.txt": "tensorflow-macos==2.9.0",
    }
    assert read(files, *options).release == release


def test_keras_has_the_version_that_offers_the_code_s_names():
    assert "keras==2.1.6" in required({"train.py": OLD + "from keras.layers import Merge"})
    assert "keras>=3.1" in required({"train.py": "import keras\nkeras.ops.selu, keras.quantizers"})


def test_lines_with_markers_and_supplements(read):
    files = {
        "train.py": ANY + "import retinaface",
        "requirements.txt": "retina-face\nlxml<5; os_name == 'posix'\nlxml>=5; os_name == 'nt'",
        "requirements_additional.txt": "torch",
    }
    reading = read(files)
    assert (reading.packages, reading.facts("unmet", "import")) == (["lxml", "retina-face"], {})


def test_a_bad_line_costs_only_that_line(read):
    reading = read({"train.py": ANY, "requirements.txt": "lxml\nthen run make!\nfire"})
    assert reading.packages == ["fire", "lxml"]
    assert "a line (requirements.txt, line 2: then run make!)" in reading.warnings


@pytest.mark.parametrize(
    ("files", "is_package"),
    [
        ({"setup.py": "from setuptools import setup\nsetup(name='a', packages=['a'])"}, True),
        ({"setup.py": "from setuptools import setup\nsetup(ext_modules=[])"}, False),
        ({"pyproject.toml": "[tool.black]\nline-length = 99"}, False),
        ({"pyproject.toml": "[build-system]\n[project]\nname = 'a'", "a/__init__.py": ""}, True),
    ],
)
def test_only_a_package_is_installed(envforge, files, is_package):
    folder = write({"train.py": ANY, **files})
    assert bool(resolve_selection(Selection(files=(str(folder),))).request.sources) is is_package


def test_the_readme_names_and_pins_only_what_is_imported(read):
    readme = "Run `pip install -U my-stery lxml` and wait\n\n* tqdm == 4.50.0\n* fire==0.3.x"
    files = {"train.py": ANY + "import mystery, tqdm, fire, wait", "README.md": readme}
    assert required(files) == {"my-stery", "tqdm", "tqdm==4.50.0", "fire"}
    assert read({}).facts("decided", "statement") == {"tqdm==4.50.0": "README.md, line 3"}


def test_a_namespace_and_an_optional_reader_have_their_packages():
    code = "import mpl_toolkits.mplot3d, pandas as pd\nfrom ruamel import yaml\npd.read_hdf()"
    assert required({"train.py": ANY + code}) == {"matplotlib", "pandas", "ruamel-yaml", "tables"}


def test_a_side_script_adds_nothing_whose_build_may_stop_the_rest():
    assert required({"train.py": ANY, "serve.py": "import pycuda, fire"}) == {"fire"}
    assert "mpi4py" in required({"train.py": ANY + "import mpi4py"})


def test_the_only_list_counts_wherever_it_lies():
    assert required({"train.py": ANY, "utils/pip-requirements.txt": "lxml"}) == {"lxml"}
    assert required({"requirements.txt": "fire"}) == {"fire"}


def test_an_early_keras_can_save():
    assert "h5py" in required({"train.py": "import keras.layers", "README": "TensorFlow 1.2"})


def test_a_keras_that_its_date_may_move_back_can_save():
    commit_on("2017-11-01", {"train.py": "import keras.layers"})
    commit_on("2019-01-01", {"README": "Keras 2.2.4"})
    assert {"keras==2.2.4", "h5py"} <= {*required({})}


def test_keras_goes_no_further_ahead_of_its_tensorflow_than_the_code_needs():
    code = "from keras.utils import multi_gpu_model"
    assert "keras==2.0.9" in required({"train.py": code, "README": "TensorFlow 1.2, Keras 2.0.7"})


@pytest.mark.parametrize(
    ("code", "limits"),
    [
        ("import gym\nstate, reward, done, _ = self.env.step(a)", {"gym<0.26"}),
        ("import gym\nstate, reward, done, cut, _ = env.step(a)", set()),
        ("state, reward, done, _ = env.step(a)", set()),
        ("import yaml\nyaml.load(open(name, 'r'))", {"pyyaml<6"}),
        ("import yaml\nyaml.load(file, Loader=yaml.SafeLoader)", set()),
        ("import pandas\nframe.ix[0]", {"pandas<1"}),
        ("import pandas\n# frame.ix[0]", set()),
    ],
)
def test_a_call_that_was_removed_limits_its_package(code, limits):
    assert {each for each in required({"train.py": ANY + code}) if "<" in each} == limits


@pytest.mark.parametrize(
    ("day", "files", "is_newer"),
    [
        ("2017-09-01", {}, True),
        ("2019-09-01", {}, False),
        ("2017-09-01", {"plots.py": "import matplotlib\nmatplotlib.use('Agg')"}, False),
        ("2017-09-01", {"requirements.txt": "matplotlib==2.0.2"}, False),
    ],
)
def test_an_early_project_draws_with_no_display(day, files, is_newer):
    commit_on(day, {"train.py": OLD + "import matplotlib.pyplot as plt", **files})
    assert ({"matplotlib==3.0.3", "kiwisolver==1.0.1"} <= required({})) is is_newer


def test_plain_test_functions_get_pytest():
    assert required({"train.py": ANY, "tests/test_a.py": "class A:\n def test_a(self): 1"}) == set()
    assert required({"tests/test_b.py": "def test_b(): 1"}) == {"pytest"}


def test_examples_count_where_nothing_else_runs_a_library():
    assert required({"layers.py": ANY, "examples/iris.py": "import fire"}) == {"fire"}
    assert required({"tests/test_layers.py": "import layers"}) == {"fire"}
    assert required({"train.py": "import layers"}) == set()


def test_the_list_for_training_comes_first():
    files = {"eval_env.yml": "dependencies: [tqdm==4.1.0]", "train.py": ANY}
    files["train_env.yml"] = "dependencies: [tqdm==4.50.0]"
    assert "tqdm==4.50.0" in required(files)


@pytest.mark.parametrize("header", ["def main():", "if __name__ == '__main__':"])
def test_what_the_main_code_imports_when_it_runs_is_needed(read, header):
    files = {
        "train.py": f"{ANY}{header}\n  import mystery, fire, model\n  if x:\n    import seaborn",
        "model.py": "import enigma\nif __name__ == '__main__':\n  import riddle",
        "plot.py": "def main():\n  import plotly",
        "requirements.txt": "lxml\ntqdm",
    }
    reading = read(files)
    assert reading.packages == ["fire", "lxml", "tqdm"]
    assert reading.facts("unmet", "import").keys() == {"mystery", "enigma"}
    request = resolve_selection(Selection(files=("project",))).request
    assert request.code.imports == ("enigma", "fire", "mystery")


@pytest.mark.parametrize("code", ["{} if hasattr(x, 'shape') else x", "if hasattr(x, 'a'): {}"])
def test_asking_about_a_value_excuses_no_name(read, code):
    assert read({"train.py": ANY + code.format("tf.contrib.slim.conv2d(x)")}).release == "1.15"


def test_what_a_package_s_function_imports_is_added_and_cannot_fail_the_verdict():
    files = {
        "a/__init__.py": ANY + "def play():\n  import mystery, fire",
        "setup.py": "setup(name='a', packages=['a'], install_requires=['lxml', 'tqdm'])",
    }
    assert required(files) == {"fire", "lxml", "tqdm"}
    code = resolve_selection(Selection(files=("project",))).request.code
    assert (code.imports, code.side_imports) == ((), ("fire", "mystery"))


def test_a_path_that_the_project_has_is_its_own_whatever_package_shares_its_first_name(read):
    files = {"train.py": ANY, "lib/__init__.py": "", "lib/datasets/voc.py": ""}
    assert read(files | {"tool.py": "from datasets.voc import boxes\n"}).packages == []
    assert read(files | {"tool.py": "from datasets import load_dataset\n"}).packages == ["datasets"]
