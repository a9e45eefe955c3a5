"""The GPU stages on real TensorFlow, against the loading stand-in, which computes nothing."""

import contextlib
import itertools
import os
import re
import shutil
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from uv import find_uv_bin

from provisioner.lockfile import lock_file, shipped
from provisioner.payload.probe import events
from tests.e2e.conftest import succeed
from tests.stand_ins.loading import build as stand_in
from tests.stand_ins.server import use_cards

pytestmark = pytest.mark.e2e
RUN_TIME = "run-time kernel"
STAGE_4 = [
    "convolution",
    "convolution gradient",
    "max-pooling",
    "matrix product",
    "element-wise kernel",
    "cast",
    "Keras training step",
    RUN_TIME,
    "Fourier transform",
    "XLA function",
]
STAGE_5 = [
    f"{precision} {operation}"
    for precision in ("default-precision", "float16")
    for operation in ("matrix product", "convolution and gradient")
]
# It claims to be newer than any ptxas, which is what makes XLA take it.
FOREIGN_NVLINK = """#!/bin/sh
[ "$1" = --version ] && echo 'Cuda compilation tools, release 13.0, V13.0.88' && exit
echo foreign nvlink >>"$STAND_IN_LOG"; exit 1
"""
ONLY_THE_NUMBERS = re.compile(r"wrong numbers: |the result holds NaN|\d+ of \d+ values are wrong")


@pytest.fixture(scope="module")
def on_card(module_work):
    """The variables for a stand-in card, whose log also has any use of PATH's tools."""
    folder, count = module_work / "loading", itertools.count()
    target = ("--python", sys.executable, "--target", folder)
    succeed(find_uv_bin(), "pip", "install", *target, stand_in.JUDGE_REQUIREMENT)

    def prepare(prefix, capability, warm_up=False):
        own = folder / str(next(count))
        variables = stand_in.build(prefix, folder / "nvidia/cuda_nvcc/bin/ptxas", own)
        (own / "log").touch()
        (own / "ptxas").write_text(f"#!/bin/sh\necho foreign ptxas >>{own}/log\nexit 1\n")
        (own / "nvlink").write_text(FOREIGN_NVLINK)
        for tool in ("ptxas", "nvlink"):
            (own / tool).chmod(0o755)
        return variables | {
            "STAND_IN_CAPABILITY": capability.replace(".", ""),
            "STAND_IN_LOG": str(own / "log"),
            "CUDA_CACHE_DISABLE": str(int(not warm_up)),
            "CUDA_CACHE_PATH": str(own / "cache"),
            "PATH": f"{own}:{os.defpath}",
        }

    return prepare


def seen_with(variables):
    return set(Path(variables["STAND_IN_LOG"]).read_text().splitlines())


@pytest.fixture
def verify_on(installed, on_card):
    def run(prefix, capability, warm_up=False):
        variables = on_card(prefix, capability, warm_up)
        return installed("verify", prefix, "--json", env=variables), seen_with(variables)

    return run


@pytest.fixture
def temporary(installed, tmp_path):
    """Builds an environment that no other test needs."""

    @contextlib.contextmanager
    def build(*selection):
        result = installed("create", tmp_path / "env", *selection, "--no-verify")
        assert result.exit_code == 0, result.stderr
        yield tmp_path / "env"
        shutil.rmtree(tmp_path / "env")

    return build


def assert_only_the_numbers_fail(result, seen, skipped, has_tf32=True):
    assert (result.exit_code, result.json["report"]["verdict"]) == (1, "failed")
    failed = {name: each for name, each in result.checks.items() if each["status"] == "failed"}
    is_ampere = not re.search(r"capability: [3-7]\.", result.checks["driver"]["detail"])
    names = ("cuDNN convolution", *STAGE_4, *(STAGE_5 if is_ampere else ()))
    assert list(failed) == [f"GPU 0 {name}" for name in names if name not in skipped]
    assert [each for each in failed.values() if not ONLY_THE_NUMBERS.match(each["detail"])] == []
    # So no module was refused, only stage 5 could use TF32, and no tool on PATH ran.
    others = {line for line in seen if not line.startswith("loaded")} - {"requested with TF32 on"}
    expected = {"planned a transform", "open with TF32 off"}
    assert others == expected | ({"open with TF32 on"} if is_ampere else set())
    assert has_tf32 or "requested with TF32 on" not in seen


def statuses_on(prefix, device):
    code = "from _envforge.probe import default_precision, tensorflow_gpu\n"
    code += f"for stage in tensorflow_gpu, default_precision: stage.run({{'device': '{device}'}})"
    done = succeed(prefix / "bin/python", "-c", code, env={"CUDA_VISIBLE_DEVICES": "-1"})
    found = filter(None, map(events.parse, done.stdout.splitlines()))
    return {each["name"]: each["status"] for each in found if each["event"] == "check"}


@pytest.mark.parametrize(
    ("version", "capability", "skipped"),
    [
        ("1.15", "7.5", [RUN_TIME]),
        ("2.6", "8.6", [RUN_TIME]),
        ("2.15", "8.9", []),
        ("2.15", "9.0", []),
        ("2.20", "8.9", []),
    ],
)
def test_every_check_runs_on_the_stand_in(environment, verify_on, version, capability, skipped):
    assert_only_the_numbers_fail(*verify_on(environment(version), capability), skipped)


@pytest.mark.parametrize(
    ("version", "skipped"), [("1.15", [RUN_TIME]), ("2.6", []), ("2.15", []), ("2.22", [])]
)
def test_right_numbers_pass_on_the_cpu_device(environment, version, skipped):
    expected = {name: "skipped" if name in skipped else "passed" for name in STAGE_4 + STAGE_5}
    assert statuses_on(environment(version), "/cpu:0") == expected


@pytest.mark.parametrize("version", ["1.15", "2.22"])
def test_no_check_falls_back_to_the_cpu(environment, version):
    statuses = statuses_on(environment(version), "/gpu:0")
    assert list(statuses) == STAGE_4 + STAGE_5
    assert "passed" not in statuses.values()


@pytest.mark.parametrize("version", ["2.6", "2.20"])
@pytest.mark.parametrize(("cards", "variables"), [("i", {"CUDA_VISIBLE_DEVICES": "-1"}), ("h", {})])
def test_a_driver_that_aborts_with_its_cards_hidden_fails_no_verdict(
    installed, environment, tmp_path, monkeypatch, version, cards, variables
):
    """With a card to try, the loading stand-in aborts in the same way."""
    prefix = environment(version)
    monkeypatch.chdir(tmp_path)
    log = use_cards(monkeypatch, cards)
    result = installed("verify", prefix, "--json", env=variables)
    assert (result.exit_code, result.json["report"]["verdict"]) == (0, "cpu-verified")
    assert result.checks["Keras model"]["status"] == "passed"
    assert set(log.read_text().splitlines()) == (set() if variables else {"start all", "start 0"})


@pytest.mark.parametrize("version", ["2.15", "2.20"])
def test_parallel_compilation_takes_no_foreign_nvlink(environment, on_card, version):
    variables = on_card(environment(version), "7.0")
    variables["XLA_FLAGS"] = "--xla_gpu_force_compilation_parallelism=2"
    code = (
        "import tensorflow as tf\n"
        "kernels = lambda x: (tf.sort(x), tf.cumsum(tf.sin(x)), tf.nn.softmax(x))\n"
        "tf.function(kernels, jit_compile=True)(tf.ones((64, 64)))"
    )
    succeed(environment(version) / "bin/python", "-c", code, env=variables)
    assert "loaded cubin for sm_70" in seen_with(variables)
    assert "foreign nvlink" not in seen_with(variables)


def test_2_4_takes_the_cufft_that_ada_needs(temporary, verify_on):
    with temporary("--tf", "2.4") as prefix:
        result, seen = verify_on(prefix, "8.9")
        code = "import tensorflow; print(open('/proc/self/maps').read())"
        mapped = succeed(prefix / "bin/python", "-c", code).stdout
    assert set(re.findall(r"(\w+/\w+)/libcufft\.so", mapped)) == {"cufft/lib"}
    assert_only_the_numbers_fail(result, seen, [RUN_TIME])


def test_every_check_runs_on_python_2(temporary, verify_on):
    with temporary("--tf", "1.15", "--python", "2.7") as prefix:
        assert_only_the_numbers_fail(*verify_on(prefix, "7.5"), [RUN_TIME])


def test_2_3_compiles_with_its_own_ptxas(temporary, verify_on):
    with temporary("--tf", "2.3") as prefix:
        assert_only_the_numbers_fail(*verify_on(prefix, "6.1"), [RUN_TIME])


def test_an_earlier_lock_of_2_3_builds_and_says_that_it_lacks_ptxas(temporary, verify_on, tmp_path):
    lock = lock_file.read(next(shipped.FOLDER.glob("tensorflow-2.3.*")))
    flags = {"xla_gpu_unsafe_fallback_to_driver_on_ptxas_not_found": "true"}
    earlier = replace(
        lock,
        pypi=tuple(each for each in lock.pypi if "nvcc" not in each.name),
        runtime=replace(lock.runtime, has_ptxas=False, xla_flags=flags),
    )
    (tmp_path / "earlier.lock").write_text(lock_file.dumps(earlier))
    with temporary("--lock", tmp_path / "earlier.lock") as prefix:
        result, _ = verify_on(prefix, "6.1")
    assert result.checks["ptxas"]["status"] == "skipped"
    assert "XLA aborts without one" in result.checks["ptxas"]["detail"]
    assert {f"GPU 0 {name}" for name in STAGE_4} <= result.checks.keys()  # an abort hides none


def test_2_20_as_shipped_fails_on_blackwell_in_its_generated_kernels(environment, verify_on):
    result, seen = verify_on(environment("2.20"), "12.0")
    assert "refused fat binary with PTX for sm_90a" in seen
    assert ONLY_THE_NUMBERS.match(result.checks["GPU 0 convolution"]["detail"])
    for name in ("element-wise kernel", "cast"):
        assert "CUDA_ERROR_INVALID_HANDLE" in result.checks[f"GPU 0 {name}"]["detail"]
    first = result.json["report"]["findings"][0]
    assert (first["code"], first["confidence"]) == ("gpu-too-new", "certain")


@pytest.mark.parametrize("version", ["2.18", "2.20"])
def test_a_repaired_release_loads_on_blackwell(temporary, verify_on, version):
    with temporary("--tf", version, "--gpu", "RTX 5070 Ti") as prefix:
        result, seen = verify_on(prefix, "12.0")
    assert result.checks["repair blackwell-ptx"]["status"] == "passed"
    assert_only_the_numbers_fail(result, seen, [])


def test_the_warm_up_loads_what_has_no_native_code(environment, verify_on):
    result, _ = verify_on(environment("2.15"), "8.9", warm_up=True)
    check = result.checks["kernel cache for 8.9"]
    # None is refused, though the wheel holds parts of NCCL. This stand-in has no cache.
    assert re.match(r"the driver compiled 1149 modules, and kept none", check["detail"])
    assert "100% of the PTX" in result.stderr


OLD_KERAS = ("--tf1", "--with", "keras==2.2.4")
# Keras takes cuDNN's own layout only if it finds the card.
CHANNELS_FIRST = """
import keras, tensorflow as tf
layer = keras.layers.Conv2D(2, 3, data_format="channels_first", input_shape=(3, 8, 8))
keras.models.Sequential([layer])
operations = tf.get_default_graph().get_operations()
print(*{each.get_attr("data_format").decode() for each in operations if each.type == "Conv2D"})
print(tf.config.experimental.tensor_float_32_execution_enabled())
"""


@pytest.mark.parametrize(
    ("version", "route", "capabilities", "skipped"),
    [
        ("2.5", OLD_KERAS, ["8.9"], [RUN_TIME]),
        ("2.15", OLD_KERAS, ["8.9"], []),
        ("2.21", OLD_KERAS, ["8.9", "12.0"], []),
        ("2.21", ("--keras2",), ["8.9", "12.0"], []),
    ],
)
def test_a_routed_environment_reaches_every_check(
    temporary, verify_on, on_card, version, route, capabilities, skipped
):
    card = {"8.9": "RTX 4070", "12.0": "RTX 5070"}[capabilities[-1]]
    trained = ["tf.contrib", "standalone Keras"] if route == OLD_KERAS else ["Keras 2"]
    with temporary("--tf", version, "--gpu", card, *route) as prefix:
        for capability in capabilities:
            result, seen = verify_on(prefix, capability)
            assert {result.checks[name]["status"] for name in trained} == {"passed"}
            assert_only_the_numbers_fail(result, seen, skipped, has_tf32=False)
        if route == OLD_KERAS:
            variables = on_card(prefix, capabilities[-1])
            done = succeed(prefix / "bin/python", "-c", CHANNELS_FIRST, env=variables)
            assert done.stdout.split() == ["NCHW", "False"]


def test_2_21_loads_on_blackwell(temporary, verify_on):
    with temporary("--lock", next(shipped.FOLDER.glob("tensorflow-2.21.*-cuda12.9-*"))) as prefix:
        result, seen = verify_on(prefix, "12.0")
    assert_only_the_numbers_fail(result, seen, [])
    assert {"loaded fat binary with PTX for sm_90", "loaded cubin for sm_120"} <= seen
