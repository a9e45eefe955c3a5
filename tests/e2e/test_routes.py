"""The routes on real TensorFlow. tests/e2e/test_gpu_stage.py loads the repaired releases."""

import os
import re
import shutil
from collections import defaultdict

import pytest

from provisioner.lockfile import lock_file
from tests.conftest import execute
from tests.e2e.conftest import succeed
from tests.stand_ins.cuda_folder import cudnn, toolkit
from tools.stand_in_driver import compile_driver, list_gpus

# As it would have been written for 1.12.
PROGRAM = """
import tempfile
import numpy as np
import tensorflow as tf
from tensorflow.python.client import device_lib

tf.set_random_seed(1)
inputs = np.random.RandomState(0).randn(64, 3).astype("float32")
targets = inputs.dot([[1.0], [-2.0], [3.0]])
x, y = tf.placeholder(tf.float32, [None, 3]), tf.placeholder(tf.float32, [None, 1])
with tf.variable_scope("model"):
    loss = tf.losses.mean_squared_error(y, tf.layers.dense(x, 1))
step = tf.train.GradientDescentOptimizer(0.1).minimize(loss)
saver, feed = tf.train.Saver(), {x: inputs, y: targets}
with tf.Session() as session:
    session.run(tf.global_variables_initializer())
    for _ in range(200):
        session.run(step, feed)
    saved = saver.save(session, tempfile.mkdtemp() + "/model")
with tf.Session() as session:
    saver.restore(session, saved)
    print(np.rint(session.run("model/dense/kernel:0")).astype(int).ravel().tolist())
"""
KERAS = """
import keras
model = keras.models.Sequential([keras.layers.Dense(1, input_shape=(3,))])
model.compile(keras.optimizers.SGD(0.1), "mse")
model.fit(inputs, targets, epochs=60, verbose=0)
print(np.rint(model.get_weights()[0]).astype(int).ravel().tolist())
"""
ESTIMATOR = """
def model_fn(features, labels, mode):
    loss = tf.losses.mean_squared_error(labels, tf.layers.dense(features, 1))
    step = tf.train.GradientDescentOptimizer(0.1).minimize(loss, tf.train.get_global_step())
    return tf.estimator.EstimatorSpec(mode, loss=loss, train_op=step)
estimator = tf.estimator.Estimator(model_fn)
estimator.train(lambda: (tf.constant(inputs), tf.constant(targets)), steps=200)
print(np.rint(estimator.get_variable_value("dense/kernel")).astype(int).ravel().tolist())
"""
CONTRIB = """
import tensorflow.contrib.slim as slim
options = tf.contrib.training.HParams(rate=0.1)
with tf.Graph().as_default(), tf.Session() as session:
    outputs = tf.contrib.layers.fully_connected(inputs, 1, activation_fn=None, scope="fit")
    loss = tf.losses.mean_squared_error(targets, outputs)
    step = slim.learning.create_train_op(loss, tf.train.GradientDescentOptimizer(options.rate))
    session.run(tf.global_variables_initializer())
    for _ in range(200):
        session.run(step)
    print(np.rint(session.run("fit/weights:0")).astype(int).ravel().tolist())
"""
IS_KERAS_2_2 = """
import keras, keras.engine.topology
assert keras.__version__ == "2.2.4", keras.__file__
"""
ALL_OF_2018 = PROGRAM + CONTRIB + IS_KERAS_2_2 + KERAS
WITH_KERAS_2_2 = ("--tf1", "--cpu", "--with", "keras==2.2.4")
# Keras 3 refuses the sum of an input, and the folder.
KERAS_2 = """
import tempfile
import numpy as np
import tensorflow as tf

inputs = np.random.RandomState(0).randn(64, 3).astype("float32")
x = tf.keras.Input((3,))
model = tf.keras.Model(x, tf.reduce_sum(tf.keras.layers.Dense(1)(x), axis=1))
model.compile(tf.keras.optimizers.SGD(0.1), "mse")
model.fit(inputs, inputs.dot([1.0, -2.0, 3.0]), epochs=60, verbose=0)
saved = tempfile.mkdtemp() + "/model"
model.save(saved)
print(np.rint(tf.keras.models.load_model(saved).get_weights()[0]).astype(int).ravel().tolist())
"""
LEARNT = "[1, -2, 3]\n"
IN_A_CONTAINER = ("docker", "run", "--rm", "--network=none")


@pytest.fixture
def folder(tmp_path):
    yield tmp_path
    shutil.rmtree(tmp_path)


@pytest.fixture
def image(installed, images_are_removed):
    tag = "envforge-test/route"

    def build(*selection):
        base = ("--base-image", os.environ["TEST_BASE_IMAGE"], "--network=none")
        result = installed("create", "--image", tag, *base, *selection, "--json")
        assert result.exit_code == 0, result.stdout
        assert result.json["report"]["verdict"] == "cpu-verified"
        return tag

    yield build
    execute("docker", "rmi", tag)


@pytest.mark.e2e
@pytest.mark.parametrize(("version", "more"), [("2.15", [KERAS, ESTIMATOR]), ("2.21", [KERAS])])
def test_a_tensorflow_1_program_trains_unchanged(installed, folder, version, more):
    result = installed("create", folder / "env", "--tf", version, "--tf1", "--json")
    assert result.exit_code == 0, result.stdout
    assert result.json["report"]["verdict"] == "cpu-verified"
    done = succeed(folder / "env/bin/python", "-c", "".join([PROGRAM, *more]))
    assert done.stdout == LEARNT * (1 + len(more))
    assert installed("doctor", folder / "env", "--json").json["findings"] == []


@pytest.mark.engine
def test_it_trains_in_an_image_too(image):
    tag = image("--tf", "2.21", *WITH_KERAS_2_2)
    assert succeed(*IN_A_CONTAINER, tag, "python", "-c", ALL_OF_2018).stdout == LEARNT * 3
    search = ("find", "/opt", "/tmp", "-name", "tensorflow-1.15.5*")
    assert succeed(*IN_A_CONTAINER, tag, *search).stdout == ""


@pytest.mark.e2e
def test_a_pack_brings_contrib_and_old_keras_offline(installed, folder):
    pack, prefix = folder / "a.pack", folder / "env"
    assert installed("pack", "--tf", "2.15", *WITH_KERAS_2_2, "-o", pack).exit_code == 0
    empty = {"ENVFORGE_CACHE_DIR": str(folder / "cache")}
    result = installed("create", prefix, "--lock", pack, "--offline", "--no-verify", env=empty)
    assert result.exit_code == 0, result.stderr
    assert installed("add", prefix, "tqdm", "--no-verify").exit_code == 0
    assert succeed(prefix / "bin/python", "-c", ALL_OF_2018).stdout == LEARNT * 3
    assert "Nothing to change" in installed("sync", prefix, "--no-verify").stdout
    assert installed("delete", prefix, "--yes", "--json").json["left"] == []


@pytest.mark.e2e
def test_an_export_brings_them_without_envforge(installed, micromamba, work, folder):
    selection, prefix = ("--tf", "2.5", "--python", "3.7", *WITH_KERAS_2_2), folder / "env"
    assert installed("export", *selection, "--format", "environment", "-o", folder).exit_code == 0
    command = (micromamba, "create", "-yp", prefix, "-f", folder / "environment.yml")
    succeed(*command, env={"MAMBA_ROOT_PREFIX": str(work / "mamba")})
    succeed(prefix / "bin/python", folder / "envforge_setup.py")
    assert not list(prefix.glob("lib/python3.7/site-packages/keras_nightly*"))
    assert succeed(prefix / "bin/python", "-c", ALL_OF_2018).stdout == LEARNT * 3


@pytest.mark.engine
def test_the_repaired_library_is_the_same_in_a_folder_a_pack_and_an_image(installed, image, folder):
    selection, pack = ("--tf", "2.20", "--gpu", "RTX 5070 Ti"), folder / "a.pack"
    library = "lib/python3.13/site-packages/tensorflow/libtensorflow_cc.so.2"

    def created(name, *options):
        assert installed("create", folder / name, *options, "--no-verify").exit_code == 0
        return succeed("sha256sum", folder / name / library).stdout.split()[0]

    repaired = created("env", *selection)
    assert installed("pack", *selection, "-o", pack).exit_code == 0
    assert created("packed", "--lock", pack, "--offline") == repaired
    # The image's build needs their room.
    pack.unlink()
    for name in ("env", "packed"):
        assert installed("delete", folder / name, "--yes").exit_code == 0
    assert installed("cache", "prune").exit_code == 0
    inside = succeed(*IN_A_CONTAINER, image(*selection), "sha256sum", f"/opt/envforge/{library}")
    assert inside.stdout.split()[0] == repaired


@pytest.mark.e2e
def test_real_cuda_is_mapped_from_another_folder(installed, environment, listing_driver, folder):
    cuda, prefix = folder / "cuda-10.0", folder / "env"
    (cuda / "lib64").mkdir(parents=True)
    for library in environment("1.15").glob("lib/libcu*"):
        os.link(library, cuda / "lib64" / library.name, follow_symlinks=False)
    result = installed("create", prefix, "--tf", "1.15", "--cuda-from", cuda, "--json")
    assert result.exit_code == 0, result.stdout
    assert result.json["report"]["verdict"] == "cpu-verified"
    assert not list(prefix.rglob("libcudnn*"))
    assert list_gpus(prefix, listing_driver) == (1, {(cuda / "lib64/libcudnn.so.7").resolve()})
    code = "import tensorflow; print(open('/proc/self/maps').read())"
    maps = succeed(prefix / "bin/python", "-c", code).stdout
    names = lock_file.read(prefix / lock_file.FILE_NAME).runtime.libraries
    assert len(names) >= 7
    assert [name for name in names if str((cuda / "lib64" / name).resolve()) not in maps] == []


def stand_in_for_cuda_9(root, linked_by):
    """Each function that TensorFlow links is there, and says that the driver is too old."""
    libraries = linked_by.glob("lib/python*/site-packages/tensorflow/**/*.so")
    listing = succeed("nm", "--dynamic", "--undefined-only", *libraries).stdout
    sources = defaultdict(str)
    for name, soname in set(re.findall(r" U (\w+)@+(libcu\S+)", listing)):
        if name != "cudnnGetVersion":
            sources[soname] += f"long {name}(void) {{ return 35; }}\n"
    return cudnn(toolkit(root, sources=sources), source=sources["libcudnn.so.7"])


@pytest.mark.e2e
def test_a_virtualenv_of_1_12_keeps_its_stand_in_cuda_9(installed, micromamba, work, folder):
    base, prefix = folder / "base", folder / "venv"
    command = (micromamba, "create", "-yp", base, "-c", "conda-forge", "python=3.6")
    succeed(*command, env={"MAMBA_ROOT_PREFIX": str(work / "mamba")})
    succeed(base / "bin/python", "-m", "venv", prefix)
    pip = (prefix / "bin/python", "-m", "pip", "install", "--no-compile", "--no-cache-dir")
    succeed(*pip, "--no-deps", "tensorflow-gpu==1.12.0", "numpy==1.15.4")
    cuda = stand_in_for_cuda_9(folder / "cuda-9.0", prefix)
    driver = compile_driver(folder / "driver", linked_by=prefix)
    with (prefix / "bin/activate").open("a") as script:
        script.write(f"export LD_LIBRARY_PATH={cuda}/lib64:$LD_LIBRARY_PATH\n")

    result = installed("rebuild", prefix, "--gpu", "GTX 1060", "--yes", "--json")
    assert result.exit_code == 0, result.stdout
    plan = result.json["plan"]
    assert (plan["tensorflow"], plan["cuda"], plan["cuda_from"]) == ("1.12.0", "9.0", [str(cuda)])
    assert (plan["distribution"], plan["gpus"][0]["fit"]) == ("tensorflow-gpu", "native")
    code = PROGRAM + "print(open('/proc/self/maps').read())"
    done = succeed(prefix / "bin/python", "-c", code, env=driver | {"CUDA_VISIBLE_DEVICES": "-1"})
    assert done.stdout.startswith(LEARNT)
    for name in ("libcudart.so.9.0.176", "libcublas.so.9.0.176", "libcudnn.so.7.6.5"):
        assert f"{cuda}/lib64/{name}" in done.stdout
