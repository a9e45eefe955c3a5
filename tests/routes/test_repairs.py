"""The repairs, on small made-up libraries. tests/e2e makes them on the real wheels."""

import io
import os
import re
import shutil
import zipfile
from dataclasses import asdict, replace
from pathlib import Path

import lz4.block
import pytest
from hypothesis import given
from hypothesis import strategies as st

from provisioner.install.bundle import repair_program
from provisioner.lockfile import lock_file
from provisioner.lockfile.lock import Runtime
from provisioner.matrix.releases import Repair
from provisioner.payload import repairs
from provisioner.payload.repairs import unpack_lz4
from tests.conftest import execute
from tests.packages import SITE, wheel
from tools.fatbin import read_modules
from tools.fuzz.fat_binaries import module

FILE = "kernels/lib.so"
REPAIR = Repair(
    name="opened", reason="", distribution="kernels", file=FILE, target="sm_90a", modules=2
)
LIBRARY = b"a string: .target sm_90a" + module([80], "90a", "8.5") * 2 + module([80], "90", "8.3")


@pytest.fixture
def locked(stack):
    def write(library=LIBRARY, repair=REPAIR):
        stack.add_wheel("kernels", "1.0", {FILE: library})
        lock = stack.lock
        lock = replace(
            lock,
            plan=replace(lock.plan, repairs=(repair,)),
            runtime=replace(lock.runtime, repairs=(repair,), libraries=("libnone.so",)),
        )
        Path("repaired.lock").write_text(lock_file.dumps(lock))
        return "--lock", "repaired.lock", "--json"

    return write


def library_in(prefix):
    return Path(prefix, SITE, FILE).read_bytes()


@given(st.lists(st.sampled_from([b"a", b"ab", b"mov.u32 %r1;", bytes(300), bytes(range(256))])))
def test_lz4_is_unpacked_as_the_library_does(pieces):
    text = b"".join(pieces) + b"end"
    assert unpack_lz4(lz4.block.compress(text, store_size=False)) == text


@pytest.mark.parametrize(
    ("line", "repaired"),
    [
        ("--tf 2.18 --gpu 12.0", True),
        ("--tf 2.20 --gpu 9.0 --gpu 10.0", True),
        ("--tf 2.20 --gpu 9.0", False),
        ("--tf 2.20", False),
        ("--tf 2.21 --gpu 12.0", False),
    ],
)
def test_only_a_card_that_needs_it_gets_the_repair(envforge, line, repaired):
    plan = envforge("resolve", "--json", *line.split()).json["plan"]
    assert [each["name"] for each in plan["repairs"]] == ["blackwell-ptx"] * repaired
    assert any("NCCL" in each for each in plan["warnings"]) == repaired


@pytest.mark.parametrize(("version", "has_flag"), [("2.18", True), ("2.19", False)])
def test_the_lock_names_the_repair(envforge, version, has_flag):
    assert envforge("lock", "--tf", version, "--gpu", "12.0").exit_code == 0
    runtime = lock_file.read(Path("envforge.lock")).runtime
    assert [each.target for each in runtime.repairs] == ["sm_90a"]
    assert (runtime.xla_flags.get("xla_gpu_enable_triton_gemm") == "false") == has_flag


def test_it_is_made_on_a_copy_and_alike_from_a_pack(envforge, stack, locked):
    lock = locked()
    envforge(*stack.create("before"))
    assert envforge("create", "env", *lock, "--no-verify").exit_code == 0
    envforge(*stack.create("after"))
    assert library_in("before") == library_in("after") == LIBRARY
    repaired = library_in("env")
    assert sum(old != new for old, new in zip(LIBRARY, repaired, strict=True)) == 2
    assert [ptx.suffix for each in read_modules(repaired) for ptx in each.ptx] == ["", "", ""]
    assert not list(Path("env").glob(".envforge-kept*"))
    envforge("pack", *lock, "-o", "a.pack")
    envforge("create", "packed", "--lock", "a.pack", "--no-verify", "--offline")
    assert library_in("packed") == repaired


@pytest.mark.slow
def test_a_reinstall_is_noticed_and_the_exported_script_repairs_again(envforge, stack, locked):
    def faults():
        findings = envforge("doctor", "env", "--json").json["findings"]
        checks = envforge("verify", "env", "--json").checks
        assert "Files" not in checks
        said = [each["summary"] for each in findings if each["code"] == "environment-drifted"]
        return checks["repair opened"]["status"], said

    lock = locked()
    envforge("create", "env", *lock, "--no-verify")
    envforge(*stack.create("plain"))
    for name in (FILE, "kernels-1.0.dist-info/RECORD"):
        shutil.copy(Path("plain", SITE, name), Path("env", SITE, name))
    assert faults() == ("failed", ["The repair opened has been undone, as a reinstall does."])
    envforge("export", *lock, "--format", "environment")
    assert execute("env/bin/python", "envforge_setup.py").exit_code == 0
    assert faults() == ("passed", [])


@pytest.mark.parametrize(
    ("library", "cause"),
    [
        (module([80], "90a", "8.5"), "it has 1 such modules, not 2"),
        (module([80], "90a", "8.5", rest="// .target sm_90a\n" * 9) * 2, "cannot be changed alone"),
    ],
    ids=["too few", "copied later"],
)
def test_another_file_is_refused_and_nothing_is_left(envforge, locked, library, cause):
    result = envforge("create", "env", *locked(library), "--no-verify")
    assert result.error == (1, "repair-failed")
    assert cause in result.json["error"]["message"]
    assert not Path("env").exists()


def test_a_repair_cannot_name_a_file_outside(envforge, locked):
    lock = locked(repair=replace(REPAIR, file="../../lib.so"))
    assert envforge("create", "env", *lock).error == (2, "lock-damaged")


STACK = replace(REPAIR, name="stack", target="GNU_STACK", modules=1)
RECORD = "kernels-1.0.dist-info/RECORD"


def linked(stack):
    command = ("cc", "-shared", "-fPIC", "-z", stack, "-xc", "-", "-o", "built.so")
    assert execute(*command, input="int answer(void) { return 42; }").exit_code == 0
    return Path("built.so").read_bytes()


def unpack(library, site):
    zipfile.ZipFile(io.BytesIO(wheel("kernels", "1.0", {FILE: library})[1])).extractall(site)


def stack_flags(path):
    return re.search(r"GNU_STACK.* (RW.)", execute("readelf", "-lW", path).stdout)[1].strip()


def test_the_stack_s_flag_is_cleared_once_on_a_copy_that_is_recorded(home):
    unpack(linked("execstack"), "site")
    path = Path("site", FILE)
    os.link(path, "cached.so")
    assert not repairs.is_in_effect(asdict(STACK), "site")
    repairs.apply(asdict(STACK), "site")
    assert (stack_flags("cached.so"), stack_flags(path)) == ("RWE", "RW")
    pairs = zip(Path("cached.so").read_bytes(), path.read_bytes(), strict=True)
    assert sum(old != new for old, new in pairs) == 1
    unpack(path.read_bytes(), "expected")
    assert Path("site", RECORD).read_text() == Path("expected", RECORD).read_text()
    first = path.stat().st_ino
    repairs.apply(asdict(STACK), "site")
    assert path.stat().st_ino == first


def test_a_library_that_asks_for_no_executable_stack_is_left_alone(home):
    unpack(library := linked("noexecstack"), "site")
    repairs.apply(asdict(STACK), "site")
    assert Path("site", FILE).read_bytes() == library


@pytest.mark.parametrize(("length", "cause"), [(3, "no 64-bit"), (70, "headers are damaged")])
def test_a_damaged_library_s_stack_is_not_repaired(home, length, cause):
    unpack(linked("execstack")[:length], "site")
    with pytest.raises(repairs.RepairError, match=cause):
        repairs.apply(asdict(STACK), "site")


def test_an_image_s_program_clears_the_stack_s_flag(envforge, stack):
    stack.add_wheel("kernels", "1.0", {FILE: linked("execstack")})
    envforge(*stack.create())
    Path("repair").mkdir()
    for name, text in repair_program(Runtime(repairs=(STACK,))).items():
        Path(name).write_text(text)
    assert execute("env/bin/python", "-E", "-s", "-B", "-m", "repair").exit_code == 0
    assert stack_flags(Path("env", SITE, FILE)) == "RW"
    assert "Files" not in envforge("verify", "env", "--json").checks
