# ruff: noqa: E501
import ast
import io
import re
import textwrap
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from provisioner.doctor import logs
from provisioner.doctor.findings import CONFIDENCES
from provisioner.doctor.logs.patterns import patterns
from provisioner.doctor.logs.rules import diagnose_log
from provisioner.doctor.logs.scanner import LONG_STALL
from provisioner.doctor.logs.text import BLOCK
from provisioner.doctor.setting import rules_of
from provisioner.matrix.framework import FRAMEWORKS
from provisioner.system.locations import read_data
from tests.conftest import envforge_process
from tools import findings_page

HANDLE = "E cuda_dnn.cc:329] Could not create cudnn handle: CUDNN_STATUS_INTERNAL_ERROR\n"
NO_KERNEL = "Internal: no kernel image is available for execution on the device\n"
CUDA_10 = "I dso_loader.cc:44] Successfully opened dynamic library libcudart.so.10.0\n"
NO_CUDART = "W Could not load dynamic library 'libcudart.so.11.0'; dlerror: no such file\n"
NO_DRIVER = "W Could not load dynamic library 'libcuda.so.1'\nI kernel driver does not appear to be running on this host\n"
LOGS = [
    # One loud line, many causes.
    ("gpu-memory-preallocation", "totalMemory: 7.79GiB freeMemory: 7.50GiB\n" + HANDLE),
    ("gpu-busy", "totalMemory: 7.79GiB freeMemory: 210.44MiB\n" + HANDLE),
    ("cudnn-version-mismatch", "Loaded runtime CuDNN library: 8.0.5 but source was compiled with: 8.1.0.\n" + HANDLE),
    ("cudnn-version-mismatch", HANDLE + "tensorflow   2.10.1  pypi_0 pypi\ncudnn   7.6.5  0\n"),
    ("driver-too-old", CUDA_10 + HANDLE + "kernel reported version is: 390.116.0\n"),
    ("gpu-too-new", CUDA_10 + "name: GeForce RTX 3070 major: 8 minor: 6\n" + HANDLE),
    ("gpu-too-new", "name: NVIDIA GeForce RTX 4090, pci bus id\n" + NO_KERNEL),
    ("gpu-too-old", "name: Tesla K40m computeCapability: 3.5\n" + NO_KERNEL),
    ("gpu-out-of-memory", "ResourceExhaustedError: OOM when allocating tensor with shape[64,512] by allocator GPU_0_bfc\n"),
    ("gpu-busy", "failed call to cuDevicePrimaryCtxRetain: CUDA_ERROR_OUT_OF_MEMORY\n"),
    ("cuda-library-missing", "ImportError: libcublas.so.9.0: cannot open shared object file\n"),
    ("cuda-library-missing", "Could not load library cudnn_ops_infer64_8.dll. Error code 126\n"),
    ("zlib-missing", "Could not load library cudnn_cnn_infer64_8.dll. Error code 193\n"),
    ("xla-toolchain-missing", "INTERNAL: libdevice not found at ./libdevice.10.bc\n"),
    ("driver-too-old", "Status: the provided PTX was compiled with an unsupported toolchain.\n"),
    ("driver-not-loaded", "E failed call to cuInit: CUDA_ERROR_UNKNOWN: unknown error\n"),
    ("container-no-gpu", "libcuda reported version is: Not found\nkernel reported version is: 450.51.6\n"),
    ("cpu-unsupported", "Illegal instruction (core dumped)\n"),
    ("system-library-missing", "ImportError: /lib64/libstdc++.so.6: version `GLIBCXX_3.4.29' not found\n"),
    ("python-unsupported", "ERROR: No matching distribution found for tensorflow==1.15\n"),
    ("windows-gpu-unsupported", "C:\\Users\\me>pip list\ntensorflow   2.13.0\nNum GPUs Available:  0\n"),
    ("placeholder-package", 'Exception: The "tensorflow-gpu" package has been removed!\n'),
    ("numpy-mismatch", "AttributeError: module 'numpy' has no attribute 'object'.\n"),
    ("protobuf-mismatch", "ImportError: cannot import name 'builder' from 'google.protobuf.internal'\n"),
    ("keras-mismatch", "ModuleNotFoundError: No module named 'keras.engine'\n"),
    ("h5py-mismatch", "in load_model_from_hdf5\nAttributeError: 'str' object has no attribute 'decode'\n"),
    ("tf1-code", "AttributeError: module 'tensorflow' has no attribute 'placeholder'\n"),
    # The same faults in other words.
    ("gpu-too-old", "Could not create cudnn handle: CUDNN_STATUS_ARCH_MISMATCH\n"),
    ("gpu-too-new", "name: NVIDIA GeForce RTX 4090,\nCUDNN_STATUS_ARCH_MISMATCH\n"),
    ("gpu-too-new", "LLVM ERROR: PTX version 8.5 does not support target 'sm_100a'.\n"),
    ("gpu-no-virtual-memory", "Device 0 does not support CUDA Virtual Memory Management (VMM).\n"),
    ("gpu-too-new", CUDA_10 + "on my RTX3080\n"),
    ("gpu-too-new", CUDA_10 + "on an NVIDIA A100\n"),
    ("gpu-busy", "failed to allocate 112.00M (117440512 bytes) from device: CUDA_ERROR_OUT_OF_MEMORY\n"),
    ("gpu-memory-preallocation", "failed to allocate 7.00G (7516192768 bytes) from device: CUDA_ERROR_OUT_OF_MEMORY\n"),
    ("gpu-out-of-memory", "ResourceExhaustedError: Graph execution error\n"),
    ("cudnn-version-mismatch", "undefined symbol: cudnnGetVersion\n"),
    ("cuda-library-missing", "Unable to load cuDNN DSO\nundefined symbol: cudnnGetVersion\n"),
    ("cuda-library-missing", "Status: cudaGetErrorString symbol not found.\n"),
    ("cuda-library-missing", "GeForce GTX 1660\nCould not find cuda drivers on your machine\n"),
    ("xla-toolchain-missing", "NotFoundError: ./bin/ptxas not found\n"),
    ("container-no-gpu", "root@0123456789ab:/# python\nImportError: libcuda.so.1: cannot open\n"),
    ("system-library-missing", "in _pywrap_tensorflow_internal\nImportError: DLL load failed: Module introuvable\n"),
    ("python-unsupported", "_pywrap_tensorflow.so: undefined symbol: PyUnicodeUCS4_FromString\n"),
    ("numpy-mismatch", "FutureWarning: as a synonym of type is deprecated\nAttributeError: module 'numpy' has no attribute 'bool'\n"),
    ("numpy-mismatch", "tensorflow 2.3.0 has requirement numpy<1.19.0, but you'll have numpy 1.21.0\n"),
    ("numpy-mismatch", "ValueError: numpy.ndarray size changed, may indicate binary incompatibility.\n"),
    ("protobuf-mismatch", "TypeError: expected bytes, Descriptor found\n"),
    ("keras-mismatch", "in keras/backend/tensorflow_backend.py\nTypeError: reduce_sum() got an unexpected keyword argument\n"),
    ("keras-mismatch", "ValueError: Argument(s) not recognized: {'lr': 0.1}\n"),
    (None, "GeForce GTX 1660\nCould not find cuda drivers on your machine\n/physical_device:GPU:0\n"),
    (None, "TypeError: train() got an unexpected keyword argument 'steps'\n"),
    (None, "Not found: ./bin/ptxas not found\nRelying on driver to perform ptx compilation.\nEpoch 1/5\n"),
    (None, "Could not find cuda drivers on your machine, GPU will not be used.\n"),
    (None, "RuntimeWarning: numpy.ufunc size changed, may indicate binary incompatibility. Expected 192 from C header\n"),
    (None, "import cv2\nImportError: DLL load failed: Module introuvable\n"),
    (None, "AttributeError: 'str' object has no attribute 'decode'\n"),
    ("addon-mismatch", "ERROR: No matching distribution found for tensorflow-addons\n"),
    (None, "ValueError: Shapes (32, 1) and (32, 10) are incompatible\n"),
    (None, NO_CUDART + NO_DRIVER + "W Cannot dlopen some GPU libraries.\n"),
    (None, "Allocator (GPU_0_bfc) ran out of memory trying to allocate 2.1GiB. The caller indicates that this is not a failure\n"),
    (None, "OOM when allocating tensor with shape[9] on /device:CPU:0 by allocator cpu\n"),
    (None, CUDA_10 + "name: GeForce RTX 2080 major: 7 minor: 5\nProcess finished with exit code -1073740791 (0xC0000409)\n"),
    (None, ""),
]  # fmt: skip


def chopped(text, label):
    return "".join(
        f"{label}{line[i : i + 37]}\n"
        for line in text.splitlines()
        for i in range(0, len(line), 37)
    )


PASTED_AS = {
    "plain": str.encode,
    "powershell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "coloured": lambda text: re.sub(r"(\w+Error)", "\x1b[0;31m\\1\x1b[0m", text).encode(),
    "compose, cut mid-word": lambda text: chopped(text, "train_1  | ").encode(),
    "slurm, cut mid-word": lambda text: chopped(text, " 3: ").encode(),
    "quoted in prose": lambda text: (
        f"It fails:\n```\n{textwrap.indent(text, '> ')}```\nAny ideas?".encode()
    ),
}


def diagnose(matrix, data):
    return diagnose_log(io.BytesIO(data if isinstance(data, bytes) else data.encode()), matrix)


@pytest.mark.parametrize(("code", "text"), LOGS, ids=lambda value: str(value)[:24])
def test_the_first_finding_however_the_log_was_pasted(matrix, code, text):
    for name, paste in PASTED_AS.items():
        findings = diagnose(matrix, paste(text)).findings
        assert (findings[0].code if findings else None) == code, name
        assert all(each.evidence and each.fix and "{" not in each.summary for each in findings)


@pytest.mark.parametrize(
    "version",
    ["### TensorFlow version\n\ntf 2.14.0", "- TensorFlow version (use command below): 2.14.0"],
)
@pytest.mark.parametrize(
    "symptom",
    [
        "GPU available? []",
        ">>> tf.test.is_built_with_cuda()\nFalse",
        "[PhysicalDevice(name='/physical_device:CPU:0', device_type='CPU')]",
    ],
)
def test_a_filled_in_bug_report_gives_the_release_and_platform(matrix, version, symptom):
    def first(system):
        report = f"### OS platform and distribution\n\n{system}\n\n{version}\n\n{symptom}\n"
        return [(each.code, each.confidence) for each in diagnose(matrix, report).findings]

    assert first("Windows") == [("windows-gpu-unsupported", "certain")]
    assert first("Debian") == []


def test_a_fix_suits_the_release_and_platform(matrix):
    old_windows = diagnose(
        matrix, "E c:\\tf_jenkins\\tensorflow\\x] " + HANDLE + "cudart64_80.dll"
    ).findings[0]
    assert "allow_growth = True" in old_windows.fix
    assert "TF_FORCE_GPU_ALLOW_GROWTH" not in old_windows.fix
    assert "    set TF_FORCE" in diagnose(matrix, "cudart64_110.dll\n" + HANDLE).findings[0].fix
    assert "    export TF_FORCE" in diagnose(matrix, HANDLE).findings[0].fix
    ampere = diagnose(matrix, CUDA_10 + "computeCapability: 8.6").findings[0]
    assert "envforge create --tf 2.4 --gpu 8.6" in ampere.fix


def test_harmless_lines_and_stalls_become_notes(matrix):
    text = (
        "2022-01-01 10:00:00.1: I a.cc:1] Adding visible gpu devices: 0\n"
        "2022-01-01 10:09:30.1: I a.cc:1] successful NUMA node read from SysFS had negative value\n"
        "W TF-TRT Warning: Could not find TensorRT\nE Unable to register cuDNN factory\n"
    )
    diagnosis = diagnose(matrix, text)
    assert diagnosis.findings == []
    assert {note.code for note in diagnosis.notes} == {
        "numa",
        "tensorrt",
        "duplicate-factory",
        "long-stall",
    }
    assert "cuda_dnn.cc:329 is only" in diagnose(matrix, HANDLE).notes[0].summary


@pytest.mark.parametrize("shift", range(40, 48))
def test_a_message_across_two_blocks_of_one_huge_line_is_found(matrix, shift):
    (finding,) = diagnose(matrix, "x" * (BLOCK - shift) + HANDLE.strip() + "y" * BLOCK).findings
    assert "Could not create cudnn handle" in finding.evidence[0]
    assert len(finding.evidence[0]) < 400


def test_the_command_reads_a_pipe_and_keeps_log_text_as_text(home):
    text = "\x1b]0;x\x07[bold]{build} https://me:secret@example.org " + HANDLE
    result = envforge_process("doctor", "--log", "-", input=text)
    assert result.exit_code == 1
    assert "\\x1b]0;x\\x07[bold]{build} https://****@example.org" in result.stdout
    assert envforge_process("doctor", "--log", "-", input="all is well").exit_code == 0


@pytest.mark.parametrize(
    "data", [b"\x7fELF\x02\x01\x01" + bytes(range(256)) * 9, b"\x1f\x8b\x08abc", bytes(999)]
)
def test_binary_input_is_refused(envforge, data):
    Path("log").write_bytes(data)
    assert envforge("doctor", "--log", "log", "--json").error == (2, "binary-log")
    assert envforge("doctor", "--log", "absent", "--json").error == (2, "log-unreadable")


def test_every_pattern_has_an_anchor_and_only_bounded_repeats():
    for pattern in patterns():
        assert re.match(r"(\\[^a-z]|\\n|[^\\.\[(){?*+|^$]){4}(?![?*{])", pattern.source)
        assert pattern.regex
        bare = re.sub(r"\[[^\]]*\]", "", re.sub(r"\\.", "", pattern.source))
        assert not re.search(r"[*+]|,\}", bare), pattern.source


@given(st.data())
def test_every_match_holds_its_pattern_s_literals(data):
    pattern = data.draw(st.sampled_from([each for each in patterns() if each.literals]))
    match = data.draw(st.from_regex(pattern.regex))
    assert all(literal in match.replace(b" ", b"") for literal in pattern.literals)


def test_a_fault_is_found_among_many_near_misses(matrix):
    fault = "tensorflow 2.6.0 requires a different Python"
    (finding,) = diagnose(matrix, "tensorflow step\n" * 1000 + fault).findings
    assert fault in finding.evidence[0]


def concluded_names():
    """The names that the judges give to Conclusion, blame or matching, or keep for that."""
    places = {"Conclusion": 0, "blame": 1, "matching": 1}
    trees = (ast.parse(each.read_text("utf-8")) for each in Path(logs.__file__).parent.glob("*.py"))
    given = []
    for node in (each for tree in trees for each in ast.walk(tree)):
        match node:
            case ast.Call(func=ast.Name(id=called)) if called in places:
                given.append(node.args[places[called]])
            case ast.Assign(targets=[ast.Name(id="verdict")]):
                given.append(node.value)
            case ast.FunctionDef(name="_gpu_fit"):
                given += [each.value for each in ast.walk(node) if isinstance(each, ast.Return)]
    ends = (end for e in given for end in ((e.body, e.orelse) if isinstance(e, ast.IfExp) else [e]))
    return {each.value for each in ends if isinstance(each, ast.Constant) and each.value}


def test_every_conclusion_is_named_by_a_rule():
    data = read_data("diagnoses")
    rules = data["rules"] + data["notes"]
    named = {n for e in rules for n in "|".join(e["when"] + e.get("unless", [])).split("|")}
    # These serve only the wording of fixes.
    assert concluded_names() - named == {
        "generated-elsewhere",
        "growth-variable-ignored",
        "nvcc-is-packaged",
    }


@pytest.mark.parametrize("framework", FRAMEWORKS.values(), ids=repr)
def test_every_rule_names_things_that_exist(matrix, framework):
    known = {pattern.signal for pattern in patterns()} | concluded_names()
    known |= {name for spans in read_data("diagnoses")["spans"].values() for name in spans}
    known |= {
        LONG_STALL,
        *(f"{cap.name}-outside-caps" for each in matrix.releases for cap in each.caps),
    }
    data, catalogue = rules_of(framework), read_data("findings")["findings"]
    assert data["releases"].keys() <= known
    for rule in data["rules"] + data.get("notes", []):
        for name in "|".join(rule["when"] + rule.get("unless", [])).split("|"):
            assert name in known
    assert all(
        rule["code"] in catalogue and rule["confidence"] in CONFIDENCES for rule in data["rules"]
    )


def test_the_page_of_findings_is_in_step_with_the_data():
    assert findings_page.PAGE.read_text() == findings_page.render()
