"""Old Keras on each host against 1.15, and Keras 2 on its route against 2.8: the same numbers."""

import functools
import json
import tempfile
from pathlib import Path

import numpy as np
import pytest

from tests.e2e.conftest import succeed
from tests.readers.folder.conftest import write

pytestmark = pytest.mark.e2e

PROGRAMS = Path(__file__).parent / "keras_programs"
TOLERANCE = 1e-4
# Code from 2.11 on keeps its own optimizers, unless a call shows that it means an old one.
MIXED_OPTIMIZERS = """
import keras, numpy, tensorflow as tf
from tensorflow.python.keras.layers import Dense

for optimizer in keras.optimizers.SGD(learning_rate=0.25), tf.keras.optimizers.SGD(lr=0.25):
    model = tf.keras.Sequential([Dense(1, use_bias=False, kernel_initializer="ones")])
    model.compile(optimizer, "mse")
    model.train_on_batch(numpy.ones((1, 1)), numpy.zeros(1))
    model.save("model.keras")
    weight = keras.models.load_model("model.keras").get_weights()[0].item()
    print(isinstance(optimizer, keras.optimizers.legacy.SGD), weight)
"""
IMAGES = """
import numpy, scipy.misc, scipy.ndimage, tensorflow as tf
tf.placeholder(tf.float32)
scipy.misc.imsave("a.png", numpy.sin(numpy.arange(48.0)).reshape(4, 4, 3))
small = scipy.misc.imresize(scipy.misc.imread("a.png"), (2, 2), "nearest")
print(scipy.__version__, small.tolist(), scipy.ndimage.imread("a.png").sum(), scipy.misc.comb(4, 2))
"""
TF32 = """
import tensorflow as tf
settings = tf.config.experimental
print(settings.tensor_float_32_execution_enabled())
settings.enable_tensor_float_32_execution(True)
import keras
print(settings.tensor_float_32_execution_enabled())
"""


@pytest.fixture(scope="module")
def build(installed, module_work):
    """The environment's Python, and what `create` checked."""

    @functools.cache
    def create(*selection):
        prefix = Path(tempfile.mkdtemp(dir=module_work), "env")
        result = installed("create", prefix, "--cpu", "--json", *selection)
        assert result.exit_code == 0, result.stdout + result.stderr
        passed = {name for name, each in result.checks.items() if each["status"] == "passed"}
        return prefix / "bin" / "python", passed

    return create


@pytest.fixture(scope="module")
def results(work):
    """Each case's numbers. Runs that name one folder start from the files of the first."""

    @functools.cache
    def run(python, program, folder):
        saved, written = work / folder, python.parent / "results.json"
        saved.mkdir(exist_ok=True)
        succeed(python, PROGRAMS / program, saved, written, env={"KERAS_HOME": str(saved / "home")})
        return json.loads(written.read_text())

    return run


def assert_alike(actual, expected):
    errors = [each for each in (*expected.values(), *actual.values()) if isinstance(each, str)]
    assert not errors, "\n".join(errors)
    assert actual.keys() == expected.keys()
    for name, numbers in actual.items():
        assert numbers, name
        np.testing.assert_allclose(
            numbers, expected[name], TOLERANCE, TOLERANCE / 100, equal_nan=False, err_msg=name
        )


@pytest.mark.parametrize(
    ("keras", "host"),
    [
        ("2.0.8", "2.21"),
        ("2.2.4", "2.5"),
        ("2.2.4", "2.15"),
        ("2.2.4", "2.21"),
        ("2.3.1", "2.5"),
        ("2.3.1", "2.21"),
    ],
)
def test_standalone_keras_gives_the_numbers_of_1_15(build, results, keras, host):
    packages = ("--with", f"keras=={keras}", "--with", "pillow", "--with", "h5py")
    original, _ = build("--tf", "1.15", *packages)
    expected = dict(results(original, "standalone.py", f"keras-{keras}"))
    if host == "2.21":
        del expected["estimator_beside_it"]
    python, passed = build("--tf", host, "--tf1", *packages)
    assert {"TensorFlow 1 interface", "tf.contrib", "standalone Keras"} <= passed
    assert_alike(results(python, "standalone.py", f"keras-{keras}"), expected)


def test_keras_2_code_gives_the_numbers_of_2_8(build, results, tmp_path):
    expected = results(build("--tf", "2.8")[0], "keras_2.py", "keras-2")
    (tmp_path / "requirements.txt").write_text("tensorflow==2.8.4\n")
    python, passed = build("-r", tmp_path / "requirements.txt", "--tf", "2.21", "--keras2")
    assert "Keras 2" in passed
    assert_alike(results(python, "keras_2.py", "keras-2"), expected)


def test_later_code_is_never_trained_at_another_rate(build, tmp_path):
    (tmp_path / "requirements.txt").write_text("tensorflow==2.15.1\n")
    python, _ = build("-r", tmp_path / "requirements.txt", "--tf", "2.21", "--keras2")
    assert succeed(python, "-c", MIXED_OPTIMIZERS, cwd=tmp_path).stdout == "False 0.5\nTrue 0.5\n"
    assert succeed(python, "-c", TF32).stdout.split() == ["False", "True"]


def test_scipy_s_image_functions_give_their_old_pixels_on_the_newest_host(build, tmp_path):
    project = write({"train.py": IMAGES}, tmp_path / "project")
    old, new = (
        succeed(build("-r", project, *stack)[0], project / "train.py", cwd=tmp_path).stdout.split()
        for stack in (["--tf", "1.15"], ["--tf", "2.21", "--tf1"])
    )
    assert (old[0], new[0]) == ("1.2.3", "1.10.1")
    assert old[1:] == new[1:]
