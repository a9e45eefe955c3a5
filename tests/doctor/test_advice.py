# ruff: noqa: E501
"""Advice that would do harm, go in a circle, or be for somebody else."""

import datetime
import io
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest
from packaging.version import Version

from provisioner.doctor.logs.rules import diagnose_log
from provisioner.doctor.setting import Setting
from provisioner.model.plan import GpuFit
from provisioner.model.route import Route
from tests.doctor.test_cures import ENV, FIX, PIP, absent, called, commands, lacks, traceback
from tests.doctor.test_logs import diagnose
from tests.wrecks import add_package, make_venv

NO_SUCH = "ERROR: Could not find a version that satisfies the requirement "
OWN_BUILD = "error: audio-1.0.tar.gz could not be built.\n{}\n\nhint: it may need a system library or its headers\n"


def built(matrix, release, python="3.9", **more):
    """The setting of an environment that envforge made."""
    releases = (matrix.release_of(release),)
    return Setting(releases=releases, python=Version(python), prefix=ENV, is_locked=True, **more)


def judged(matrix, text, setting):
    return diagnose_log(io.BytesIO(text.encode()), matrix, setting)


def advice(diagnosis):
    return [line for each in diagnosis.findings for line in commands(each.fix)]


@pytest.mark.parametrize(
    ("source", "error"),
    [
        ('print "x"', "SyntaxError: Missing parentheses in call to 'print'. Did you mean print(...)?"),
        ("except Exception, e:", "SyntaxError: invalid syntax"),
        ("raise ValueError, 'no'", "SyntaxError: invalid syntax"),
        ("reload(sys)", "NameError: name 'reload' is not defined"),
        ("import Queue", absent("Queue")),
    ],
)  # fmt: skip
def test_python_2_code_gets_python_2_and_not_the_same_environment(matrix, source, error):
    diagnosis = judged(matrix, traceback(source, error), built(matrix, "1.14", "3.6"))
    assert advice(diagnosis) == [f"envforge rebuild {ENV} --tf 1.14 --python 2.7"]
    assert [(each.version, each.python) for each in diagnosis.amendments] == [("1.14", "2.7")]


def test_a_slip_of_syntax_is_not_python_2(matrix):
    diagnosis = diagnose(matrix, traceback("print(x", "SyntaxError: invalid syntax"))
    assert (diagnosis.findings, diagnosis.unrecognised.fix) == ([], "envforge fix ENV -- python run.py")  # fmt: skip


@pytest.mark.parametrize(
    ("code", "text"),
    [
        ("tf1-code", "Loading\nmodule 'tensorflow' has no attribute 'Session'\n"),
        ("tensorflow-missing", "No module named 'tensorflow'\n"),
        ("keras-mismatch", traceback("", "ImportError: cannot import name '_obtain_input_shape' from 'keras.applications.imagenet_utils'")),
        ("package-uninstallable", "No matching distribution found for tensorflow==0.8.0\n"),
    ],
)  # fmt: skip
def test_a_fragment_is_judged_as_the_whole_would_be(matrix, code, text):
    assert diagnose(matrix, text).findings[0].code == code


def test_a_name_that_python_dropped_gets_the_last_python_with_it(matrix):
    text = traceback("collections.Mapping", lacks("collections", "Mapping"))
    diagnosis = judged(matrix, text, built(matrix, "2.13", "3.11"))
    assert advice(diagnosis) == [f"envforge rebuild {ENV} --tf 2.13 --python 3.9"]
    assert "a Python before 3.10" in diagnose(matrix, text).findings[0].fix


@pytest.mark.parametrize(
    ("cuda", "card", "leaves"), [("11.2", "8.9", False), ("11.2", None, False), (None, None, True)]
)
def test_a_bridge_is_left_only_where_it_serves_no_card(matrix, cuda, card, leaves):
    gpus = [GpuFit(name="", compute_capability=Version(card), fit=None)] if card else []
    lock = SimpleNamespace(plan=SimpleNamespace(cuda=cuda, gpus=gpus), request=SimpleNamespace(period=None))  # fmt: skip
    inventory = SimpleNamespace(lock=lock, site_packages=None, distributions=())
    setting = built(matrix, "2.5", route=Route(tf1=True), inventory=inventory)
    text = traceback("tf.contrib.tensorrt", lacks("tensorflow", "contrib"))
    diagnosis = judged(matrix, text, setting)
    assert advice(diagnosis) == [f"envforge rebuild {ENV} --tf 1.15" if leaves else FIX]
    assert bool(diagnosis.amendments) == leaves


@pytest.mark.parametrize(
    ("code", "cure", "text"),
    [
        ("tool-missing", "--with conda:portaudio", OWN_BUILD.format("a.c:3:10: fatal error: portaudio.h: No such file or directory")),
        ("tool-missing", "--compilers", OWN_BUILD.format("Python.h:44:10: fatal error: crypt.h: No such file or directory")),
        ("tool-missing", "the library that has odd/one.h", OWN_BUILD.format("a.c:1:1: fatal error: odd/one.h: No such file or directory")),
        ("tool-missing", "--with conda:swig", OWN_BUILD.format("error: command 'swig' failed: No such file or directory")),
        ("tool-missing", "--compilers", "error: a-1.zip has C code to compile, and this machine has no compiler for it.\n"),
        ("tool-missing", "--with conda:ffmpeg", traceback("run(words)", "FileNotFoundError: [Errno 2] No such file or directory: 'ffmpeg'")),
        ("package-uninstallable", "--without", OWN_BUILD.format("error: Failed building wheel for audio")),
        ("package-uninstallable", "create --tf 1.0", NO_SUCH + "tensorflow==0.9.0 (from versions: 1.13.1)"),
        ("package-uninstallable", "create --tf 2.0", NO_SUCH + "tensorflow-gpu==2.0.0b1 (from versions: 2.5.0)"),
        ("package-uninstallable", "pip install opencv-python", NO_SUCH + "cv2 (from versions: none)"),
        ("package-uninstallable", "comes with Python", NO_SUCH + "pickle (from versions: none)"),
        ("python-unsupported", "create --tf 2.5", "on an Apple M2 MacBook\n" + NO_SUCH + "tensorflow==1.14.0 (from versions: none)"),
        ("python-unsupported", "install --upgrade pip", "/usr/lib/python3.6/site-packages\n" + NO_SUCH + "tensorflow==2.3.0 (from versions: 1.13.1)"),
        ("install-blocked", "proxy", "Retrying after connection broken by 'ProxyError'\n" + NO_SUCH + "tensorflow (from versions: none)"),
        ("install-blocked", "CONDA_OVERRIDE_CUDA", "Could not solve for environment specs\nnothing provides __cuda needed by tensorflow-2.15.0\n"),
    ],
    ids=range(15),
)  # fmt: skip
def test_why_an_install_failed(matrix, code, cure, text):
    (finding,) = diagnose(matrix, text).findings
    assert finding.code == code
    assert cure in finding.fix
    assert "-r ." not in "".join(commands(finding.fix))


@pytest.mark.parametrize(
    "text",
    [
        "jaxlib/gpu/solver.cc: cudaGetErrorString symbol not found.\n",
        "import torch\nImportError: libcudnn.so.8: cannot open shared object file\n",
        traceback("import yaml", absent("yaml"), "torch/hub.py"),
        traceback("np.float", lacks("numpy", "float"), "torch/a.py"),
        "pip install torch\nerror: externally-managed-environment\n",
    ],
    ids=range(5),
)
def test_another_framework_s_user_is_not_sent_to_tensorflow(matrix, text):
    diagnosis = diagnose(matrix, text)
    said = " ".join(f"{each.summary} {each.fix}" for each in diagnosis.findings).lower()
    assert "tensorflow" not in said
    assert "--tf" not in said
    if "torch" not in text:
        assert "envforge" not in said
        assert not (diagnosis.unrecognised and diagnosis.unrecognised.fix)


def test_no_project_is_assumed_at_a_prompt(matrix):
    text = traceback("import tensorflow", absent("tensorflow"))
    assert advice(diagnose(matrix, text))[-1] == "envforge create -r ."
    at_prompt = diagnose(matrix, text.replace("run.py", "<stdin>"))
    assert advice(at_prompt)[-1] == "envforge create --tf latest"


def test_what_is_there_already_is_not_advised(matrix):
    text = traceback("import x", absent("keras.api"), "tensorflow/a.py")
    setting = built(matrix, "2.13", packages={"keras": Version("2.13.1")})
    assert advice(judged(matrix, text, setting)) == [FIX]
    text = traceback("opt.get_updates()", "ValueError: decay is deprecated in the new Keras optimizer")  # fmt: skip
    assert advice(judged(matrix, text, built(matrix, "2.9"))) == [FIX]


@pytest.mark.parametrize(
    ("quoted", "expected"),
    [(">=1.21", f'{PIP} --upgrade "numpy<1.24,>=1.21"'), (">=1.25", FIX)],
)
def test_a_requirement_that_the_log_quotes_is_kept(matrix, quoted, expected):
    told = f"plots 3.0 requires numpy{quoted}, but you have numpy 1.20.0 which is incompatible.\n"
    text = traceback("np.float", lacks("numpy", "float"), "old/a.py")
    assert advice(diagnose(matrix, told + text))[0] == expected


def test_pip_s_complaint_about_an_install_that_ended_well_is_no_fault(matrix):
    told = "ERROR: tensorflow 2.1.0 has requirement six==1.12.0, but you'll have six 1.15.0\n"
    assert diagnose(matrix, told).findings
    diagnosis = diagnose(matrix, told + "Successfully installed six-1.15.0\n")
    assert (diagnosis.findings, diagnosis.unrecognised) == ([], None)


def test_a_guess_comes_with_the_command_that_tries_it(matrix):
    error = "ImportError: cannot import name 'Monitor' from 'gym.wrappers'"
    direct = traceback("from gym.wrappers import Monitor", error)
    assert not diagnose(matrix, direct).findings
    inner = direct.replace("last):", 'last):\n  File "my main.py", line 1, in <module>\n    import run')  # fmt: skip
    assert advice(diagnose(matrix, inner))[0] == "envforge fix ENV -- python 'my main.py'"
    tool = called("convert", "TypeError: Expected a Config", "tensorflow/a.py")
    tool = tool.replace('"run.py"', f'"{ENV}/lib/python3.10/site-packages/exporter/a.py"')
    tool = tool.replace("last):", f'last):\n  File "{ENV}/bin/export", line 1, in <module>\n    main()')  # fmt: skip
    assert advice(diagnose(matrix, tool)) == [f"envforge fix {ENV} -- export"]


@pytest.mark.parametrize(
    ("caller", "requires", "numpy", "expected"),
    [
        ("boxes==1.0", ["numpy<1.22"], "1.23.5", ("likely", "numpy<1.22")),
        ("boxes==1.0", ["numpy>=1.20"], "1.23.5", None),
        ("pandas==1.2.5", [], "1.23.5", ("possible", "numpy<1.20")),
        ("pandas==1.5.3", [], "1.23.5", None),
    ],
)
def test_a_caller_is_compared_with_what_it_called(envforge, caller, requires, numpy, expected):
    site = make_venv("lab", f"numpy=={numpy}", "3.9")
    name, version = caller.split("==")
    add_package(site, name, version, requires=requires)
    text = called("stack", "TypeError: expected a sequence", "numpy/core.py")
    between = f'  File "{ENV}/lib/python3.10/site-packages/{name}/a.py", line 1, in f\n    g()\n'
    Path("log").write_text(text.replace(f'  File "{ENV}', f'{between}  File "{ENV}'))
    findings = envforge("doctor", "lab", "--log", "log", "--json").json["findings"]
    drifts = [each for each in findings if each["code"] == "package-mismatch"]
    found = [(each["confidence"], commands(each["fix"])[0].split('"')[1]) for each in drifts]
    assert found == ([expected] if expected else [])


@pytest.mark.parametrize(("pin", "is_apart"), [("2.8.0", False), ("2.4.1", True)])
def test_a_project_s_list_is_compared_with_the_release_that_ran(envforge, pin, is_apart):
    Path("project").mkdir()
    Path("project/requirements.txt").write_text(f"tensorflow=={pin}\n")
    Path("log").write_text(called("f", "TypeError: odd", "tensorflow/a.py", release="2.8"))
    findings = envforge("doctor", "project", "--log", "log", "--json").json["findings"]
    assert ["--tf 2.4" in each["fix"] for each in findings] == [True] * is_apart


def test_a_project_s_date_is_compared_with_the_release_that_ran(matrix):
    text = called("f", "TypeError: odd", "tensorflow/a.py", release="2.13")
    setting = Setting(project="here", written=datetime.date(2021, 1, 1))
    assert [each.version for each in judged(matrix, text, setting).amendments][-1] == "2.4"
    assert not judged(matrix, text, replace(setting, written=datetime.date(2023, 6, 1))).findings
