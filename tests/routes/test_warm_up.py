"""The warm-up, on made-up modules and a stand-in driver that notes what it is given."""

from dataclasses import replace
from pathlib import Path

import pytest

from provisioner.lockfile import lock_file
from provisioner.lockfile.lock import default_variables
from tests.conftest import execute
from tests.packages import SITE
from tests.stand_ins.server import use_cards
from tools.fuzz.fat_binaries import module


@pytest.fixture
def verify(envforge, stack, monkeypatch):
    """The check of the warm-up, what the driver was given, and what the user was shown."""
    lock = stack.lock
    variables = default_variables(memory_growth=True)
    runtime = replace(lock.runtime, libraries=("libnone.so",), variables=variables)
    stack.path.write_text(lock_file.dumps(replace(lock, runtime=runtime)))
    assert envforge(*stack.create()).exit_code == 0
    library = module([70, 80], "80", "7.0") * 2 + module([70], "80", "7.0")
    Path("env", SITE, "tensorflow/libtensorflow_cc.so.2").write_bytes(library)

    def run(capability, *options, cards="i", **variables):
        log = use_cards(monkeypatch, cards, capability)
        for name, value in variables.items():
            monkeypatch.setenv(name, str(value))
        result = envforge("verify", "env", "--json", *options)
        found = [each for name, each in result.checks.items() if name.startswith("kernel cache")]
        loads = [each for each in log.read_text().splitlines() if each.startswith("load")]
        return next(iter(found), None), loads, result.stderr

    return run


@pytest.mark.slow
def test_only_modules_without_native_code_are_compiled_and_progress_is_shown(verify):
    assert verify(75)[:2] == (None, [])
    assert len(verify(86)[1]) == 1
    check, loads, shown = verify(90)
    assert (check["name"], check["status"]) == ("kernel cache for 9.0", "passed")
    assert loads == [f"load {2**31} EAGER"] * 3
    assert "30% of the PTX, in 1 modules" in shown
    assert "100% of the PTX, in 3 modules" in shown


@pytest.mark.slow
def test_the_user_s_size_wins_in_the_warm_up_and_in_the_hook(verify):
    code = "import os, tensorflow; print(os.environ['CUDA_CACHE_MAXSIZE'])"
    assert execute("env/bin/python", "-c", code).stdout == f"{2**31}\n"
    assert verify(86, CUDA_CACHE_MAXSIZE="1000")[1] == ["load 1000 EAGER"]
    assert execute("env/bin/python", "-c", code).stdout == "1000\n"


@pytest.mark.parametrize(
    ("variable", "value", "loaded", "detail"),
    [
        ("ENVFORGE_WARM_UP", "0", 0, "3 modules will be compiled at first use: ENVFORGE_WARM_UP"),
        ("CUDA_CACHE_DISABLE", "1", 0, "3 modules will be compiled at first use: CUDA_CACHE_DIS"),
        ("STAND_IN_REFUSES", "1", 3, "only 0 of 3 modules were compiled"),
        ("STAND_IN_FORGETS", "1", 3, "the driver compiled 3 modules, and kept none"),
        ("STAND_IN_HANGS", "1", 0, "only 0 of 3 modules were compiled"),
    ],
)
@pytest.mark.slow
def test_what_was_not_compiled_is_no_pass(verify, variable, value, loaded, detail):
    options = ["--timeout", "3"] if variable == "STAND_IN_HANGS" else []
    check, loads, _ = verify(90, *options, **{variable: value})
    assert (check["status"], len(loads)) == ("skipped", loaded)
    assert check["detail"].startswith(detail)


@pytest.mark.parametrize("cards", ["x", "hi"])
@pytest.mark.slow
def test_it_is_whole_on_an_exclusive_card_and_beside_a_held_one(verify, cards):
    check, loads, _ = verify(90, cards=cards)
    assert (check["status"], len(loads)) == ("passed", 3)


@pytest.mark.slow
def test_a_cache_that_is_warm_already_is_neither_a_pass_nor_a_skip(verify):
    assert verify(90)[0]["status"] == "passed"
    assert verify(90)[0] is None


@pytest.mark.slow
def test_the_parts_from_which_nccl_was_linked_are_left_out(verify):
    data = ",".join(map(str, module([70], "80", "7.0")))
    source = "".join(
        f'const char {name}[] __attribute__((section("{section}"))) = {{{data}}};'
        for name, section in (("whole", ".nv_fatbin"), ("part", "__nv_relfatbin"))
    )
    library = Path("env", SITE, "tensorflow/libtensorflow_cc.so.2")
    assert execute("cc", "-shared", "-xc", "-", "-o", library, input=source).exit_code == 0
    check, loads, _ = verify(90)
    assert (check["status"], len(loads)) == ("passed", 1)
