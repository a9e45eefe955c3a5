"""Real breakages: the doctor reads the error, and its first command makes the program work."""

import os
import pty
import shutil
import subprocess

import pytest
from uv import find_uv_bin

from tests.doctor.test_cures import commands
from tests.e2e.conftest import succeed

pytestmark = pytest.mark.e2e
TF = "import tensorflow as tf\n"
ADD = TF + "tf.constant(1) + 1"
DENSE = TF + "model = tf.keras.Sequential([tf.keras.layers.Dense(1, input_shape=(2,))])\n"
# The release, what is then done to the environment, the program, and the cause.
BREAKAGES = {
    "numpy-2": ("2.13.1", ["install numpy==2.2.6"], ADD, "numpy-mismatch"),
    "old-protobuf": ("2.13.1", ["install protobuf==3.19.6"], ADD, "protobuf-mismatch"),
    "keras-3": ("2.13.1", ["install keras==3.3.3 numpy<2"], DENSE, "keras-mismatch"),
    "new-probability": (
        "2.13.1",
        ["install tensorflow-probability==0.24.0 numpy<2"],
        "import tensorflow_probability as tfp\ntfp.distributions.Normal(0.0, 1.0)",
        "addon-mismatch",
    ),
    "new-text": (
        "2.13.1",
        ["install --no-deps tensorflow-text==2.18.1 tensorflow-hub==0.15.0 setuptools<81"],
        "import tensorflow_text",
        "addon-mismatch",
    ),
    "old-typing-extensions": (
        "2.13.1",
        ["install pydantic==2.5.0", "install typing-extensions==4.5.0"],
        TF + "from pydantic import BaseModel",
        "dependency-mismatch",
    ),
    "no-absl": ("2.17.1", ["uninstall absl-py"], ADD, "dependency-mismatch"),
    "no-pkg-resources": (
        "2.17.1",
        ["install --no-deps tensorflow-hub==0.16.1 tf-keras==2.17.0 setuptools>=82"],
        "import tensorflow_hub",
        "dependency-mismatch",
    ),
    "keras-2-code": ("2.17.1", [], TF + "tf.keras.optimizers.Adam(lr=0.1)", "keras-mismatch"),
    "keras-2-shape": ("2.17.1", [], TF + "tf.keras.Input(shape=(3))", "keras-mismatch"),
    "old-addons": (
        "2.17.1",
        ["install tensorflow-addons==0.23.0"],
        "import tensorflow_addons",
        "addon-mismatch",
    ),
    "no-yaml": ("2.17.1", [], TF + "import yaml", "package-missing"),
    "estimator": ("2.17.1", [], TF + "tf.estimator.ModeKeys.TRAIN", "api-removed"),
}


@pytest.fixture(scope="module")
def python(installed, module_work):
    result = installed("create", module_work / "base", "--tf", "2.15", "--cpu", "--no-verify")
    assert result.exit_code == 0, result.stderr
    return module_work / "base/bin/python"


@pytest.fixture
def folder(work):
    """The same for every test, so that TensorFlow's bytecode is compiled once."""
    (work / "cures").mkdir()
    yield work / "cures"
    shutil.rmtree(work / "cures")


@pytest.fixture
def shell(work, folder):
    """Runs a line at a terminal in which the environment is active, and agrees to any question."""

    def run(line):
        keyboard, terminal = pty.openpty()
        os.write(keyboard, b"y\n")
        variables = {
            "PATH": f"{folder}/lab/bin:{work}/tool/bin:{os.environ['PATH']}",
            "PYTHONPYCACHEPREFIX": str(work / "bytecode"),
            "PIP_COMPILE": "false",
        }
        streams = {"stdin": terminal, "stdout": terminal, "stderr": terminal}
        with subprocess.Popen(
            ["sh", "-ec", line], cwd=folder, env=os.environ | variables, **streams
        ) as process:
            os.close(terminal)
            return read_all(keyboard), process.wait()

    return run


def read_all(keyboard):
    shown = b""
    with open(keyboard, "rb", buffering=0) as screen:
        try:
            while part := screen.read(4096):
                shown += part
        except OSError:  # how a terminal says that the program has ended
            pass
    return shown.decode(errors="replace")


@pytest.mark.parametrize("name", BREAKAGES)
def test_the_first_command_mends_the_program(installed, python, folder, shell, name):
    release, changes, program, cause = BREAKAGES[name]
    succeed(find_uv_bin(), "venv", "--seed", "--python", python, folder / "lab")
    for change in (f"install tensorflow-cpu=={release}", *changes):
        succeed(find_uv_bin(), "pip", *change.split(), "--python", folder / "lab")
    (folder / "main.py").write_text(program)
    log, status = shell("python main.py")
    assert status != 0
    finding = installed("doctor", "--log", "-", "--json", input=log).json["findings"][0]
    assert finding["code"] == cause
    command = commands(finding["fix"])[0]
    # `create` ends by saying how to activate what it made.
    enter = ". tf-*/bin/activate\n" if command.startswith("envforge create") else ""
    shown, status = shell(f"{command}\n{enter}python main.py")
    assert status == 0, shown
