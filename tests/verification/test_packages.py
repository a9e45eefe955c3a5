"""The user's packages and command, beside a stand-in TensorFlow that only imports."""

import json
import os
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from provisioner.lockfile import lock_file
from provisioner.lockfile.checklist import CODE_FIELDS, checklist_for
from provisioner.model.constraint import Purpose
from provisioner.model.request import typed
from provisioner.payload.probe import modules, supervisor
from provisioner.payload.probe.events import FAILED, IMPORT, PASSED, check_event
from provisioner.prefix.layout import Prefix
from provisioner.progress import SILENT
from provisioner.verification import inherited
from provisioner.verification.report import Check, Report
from provisioner.workflows import verify
from tests.conftest import ROOT, SAMPLE_LOCK, SAMPLES, execute

BROKEN = "raise RuntimeError('cause')"
LOADED = "import sys, os\nif {!r} in sys.modules: {}"


@pytest.fixture
def probe(home, monkeypatch):
    """Installs and names packages, then runs the real stages that follow TensorFlow's."""
    monkeypatch.setenv("PYTHONPATH", f"{Path('site').resolve()}{os.pathsep}{ROOT}")

    def run(packages, *, tensorflow="", status=PASSED, check=None, timeout=120, code=None):
        for name, files in {"tensorflow": {"tensorflow.py": tensorflow}, **packages}.items():
            record = {f"{name.replace('-', '_')}-1.dist-info/RECORD": ",,\n".join([*files, ""])}
            for path, text in {**files, **record}.items():
                Path("site", path).parent.mkdir(parents=True, exist_ok=True)
                Path("site", path).write_text(text)
        options = {"releases": {}, "distributions": [], "timeout": timeout, "check": check}
        code = code and {**dict.fromkeys(CODE_FIELDS, ()), **code}
        options["checklist"] = {"packages": sorted(packages), "code": code}
        running = supervisor.Supervisor(options, lambda event: None)
        imported = check_event("TensorFlow import", status, "", kind=IMPORT)
        imported["framework"] = "TensorFlow"
        monkeypatch.setattr(running, "_check_stack", lambda: running.checks.append(imported))
        running.run()
        return {each["name"]: (each["status"], each["detail"]) for each in running.checks[1:]}

    return run


def test_each_failure_is_named_with_its_cause(probe):
    checks = probe(
        {
            "sound": {"other_name/__init__.py": ""},
            "raises": {"raises.py": BROKEN},
            "crashes": {"crashes.py": "import os; os.abort()"},
            "quits": {"quits.py": "import os; os._exit(0)"},
            "after": {"after.py": LOADED.format("tensorflow", BROKEN)},
            "before": {"before.py": ""},
            "space-part": {"space/part/__init__.py": BROKEN},
        },
        tensorflow=LOADED.format("before", BROKEN),
    )
    assert checks.pop("Your packages") == (PASSED, "these import with TensorFlow: sound")
    cause = ": RuntimeError: cause"
    assert {name.removeprefix("package "): detail for name, (_, detail) in checks.items()} == {
        "raises": f"import raises{cause}",
        "crashes": "import crashes: crashed (SIGABRT)",
        "quits": "import quits: ended early with status 0",
        "after": f"import after after TensorFlow (it imports alone){cause}",
        "before": f"import before before TensorFlow (it imports after it){cause}",
        "space-part": f"import space.part{cause}",
    }
    assert {status for status, _ in checks.values()} == {FAILED}


def test_what_is_no_fault_raises_no_alarm(probe):
    checks = probe(
        {
            "untidy": {"tidy/__init__.py": "", "tests/__init__.py": BROKEN, "setup.py": BROKEN},
            "empty": {},
            "one": {"one.py": LOADED.format("rival", BROKEN)},
            "rival": {"rival.py": LOADED.format("one", BROKEN)},
            "script": {"script.py": "import argparse; argparse.ArgumentParser().error('usage')"},
            "driven": {"driven.py": "raise ImportError('libcuda.so.1: cannot open')"},
        }
    )
    assert checks.pop("Your packages")[1].endswith(": one, rival, untidy")
    assert [status for status, _ in checks.values()] == ["skipped"] * 3


def test_tensorflow_is_imported_twice_however_many_packages_there_are(probe, tmp_path):
    counted = f"open({str(tmp_path / 'count')!r}, 'a').write('x')"
    checks = probe({f"p{n}": {f"p{n}.py": ""} for n in range(150)}, tensorflow=counted)
    assert checks["Your packages"][1].count(",") == 149
    assert Path("count").read_text() == ("xx" if sys.platform == "linux" else "x" * 151)


def test_a_plug_in_that_another_package_brought_needs_no_host(probe):
    needs = "Requires-Dist: Plots_Inline (>=1)\nRequires-Dist: other\n"
    checks = probe(
        {
            "shell": {"shell.py": "", "shell-1.dist-info/METADATA": needs},
            "plots-inline": {"plots_inline.py": "import plots"},
            "plots-chosen": {"plots_chosen.py": "import plots"},
            "other": {"other.py": "import plots"},
        }
    )
    statuses = [checks[f"package {name}"][0] for name in ("plots-inline", "plots-chosen", "other")]
    assert statuses == ["skipped", "failed", "failed"]


def test_nothing_passes_after_tensorflow_failed(probe):
    checks = probe({"a": {"a.py": ""}}, status=FAILED, check="touch ran")
    assert [status for status, _ in checks.values()] == ["skipped", "skipped"]
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (["yaml/__init__.py", "_yaml/__init__.py", "yaml/a/__init__.py"], ["yaml"]),
        (["google/protobuf/__init__.py", "google/_upb/_message.abi3.so"], ["google.protobuf"]),
        (["_cffi.cpython-39-x86_64-linux-gnu.so", "cffi.libs/libffi.so"], ["_cffi"]),
        (["a_b/__init__.py", "pylab.py", "toolkits/more/__init__.py"], ["a_b"]),
        (["socks.py", "../../../bin/run.py", "examples/train.py", "x-stubs/a.pyi"], ["socks"]),
    ],
)
def test_modules_come_from_the_record(tmp_path, files, expected):
    (tmp_path / "RECORD").write_text(",,\n".join([*files, ""]))
    assert modules.modules_of("a-b", str(tmp_path)) == expected


def test_an_editable_project_s_modules_come_from_its_folder(tmp_path):
    info, source = tmp_path / "a-1.dist-info", tmp_path / "src"
    info.mkdir()
    (info / "RECORD").write_text("a.pth,,\n")
    (info / "direct_url.json").write_text(json.dumps({"dir_info": {"editable": True}}))
    (tmp_path / "a.pth").write_text(str(source))
    with pytest.raises(modules.CheckFailed, match="is gone"):
        modules.modules_of("a", str(info))
    for name in ("code/__init__.py", "tests/__init__.py", "train.py"):
        (source / name).parent.mkdir(parents=True, exist_ok=True)
        (source / name).touch()
    assert modules.modules_of("a", str(info)) == ["code"]


def test_the_names_are_those_asked_for_that_the_lock_installs():
    lock = lock_file.read(SAMPLE_LOCK)
    wanted = tuple(map(Requirement, ["numpy[a]>=1", "absent; os_name == 'nt'"]))
    (gast,) = typed([Requirement("gast")])
    lock = replace(
        lock,
        request=replace(
            lock.request, constraints=(*typed(wanted), replace(gast, purpose=Purpose.LIMIT))
        ),
        plan=replace(lock.plan, packages=("cudnn", "typing_extensions")),
    )
    assert json.loads(checklist_for(lock))["packages"] == ["numpy", "typing-extensions"]
    stored = checklist_for(lock_file.read(SAMPLES / "format-2.lock"))
    assert json.loads(stored) == {
        "packages": ["layers", "six", "trainer"],
        "code": None,
        "frameworks": {"tensorflow": True},
    }


@pytest.mark.slow
def test_the_command_runs_here_activated_and_is_judged_by_its_status(probe):
    assert probe({}, check="command -v python > 'wh ere'")["Your command"][0] == PASSED
    assert Path("wh ere").read_text() == f"{sys.prefix}/bin/python\n"
    failed = probe({}, check="echo fine; echo cause >&2; exit 3")
    assert failed["Your command"] == (FAILED, "ended with status 3: cause")
    stuck = probe({}, check="sleep 60 & echo $! > pid; wait", timeout=2)
    assert stuck["Your command"] == (FAILED, "timed out after 2 s")
    state = execute("cat", f"/proc/{Path('pid').read_text().strip()}/status").stdout
    assert "sleeping" not in state


def test_a_check_needs_a_command_and_a_verification(envforge):
    for extra in (("--check", " "), ("--check", "true", "--no-verify")):
        assert envforge("create", "--tf", "2.6", "--json", *extra).error == (2, "bad-usage")


@pytest.mark.slow
def test_a_rebuild_answers_only_for_what_worked_before(envforge, stack):
    stack.add_wheel("sound", "1", layer="user")
    stack.add_wheel("broken", "1", {"broken.py": BROKEN}, layer="user")
    envforge(*stack.create())
    old = Prefix(Path("env").resolve())
    assert inherited.broken_in(old, {"sound", "broken"}, SILENT) == {"broken"}
    checks = [Check.of(check_event("TensorFlow", PASSED, ""))]
    checks += [Check.of(check_event(n, FAILED, "") | {"package": n}) for n in ("broken", "sound")]
    assert not inherited.excusing(Report(checks=checks[:2]), {"broken"}).has_failed
    assert inherited.excusing(Report(checks=checks), {"broken"}).has_failed
    old.interpreter.unlink()
    assert inherited.broken_in(old, {"sound"}, SILENT) == {"sound"}


def test_a_remembered_pass_never_stands_in_for_the_command(envforge, stack, monkeypatch):
    commands = []

    def stand_in_probe(prefix, matrix, options, progress):
        commands.append(options.command)
        return Report(checks=[Check.of(check_event("stand-in", PASSED, ""))])

    monkeypatch.setattr(verify, "probe", stand_in_probe)
    for extra in ((), (), ("--check", "true"), ("--check", "true")):
        assert envforge("create", "env", "--lock", stack.path, *extra).exit_code == 0
    assert commands == [None, "true", "true"]


def test_a_project_s_names_must_exist(probe):
    names = ["tensorflow.Session", "tensorflow.Session.made_later", "tensorflow.contrib.slim"]
    checks = probe({}, tensorflow="Session = 1", code={"names": names})
    assert checks["Project's names"] == (FAILED, "these do not exist: tensorflow.contrib.slim")


def test_a_project_s_imports_must_load_unless_only_side_scripts_have_them(probe):
    code = {"imports": ["json", "absent"], "side_imports": ["caffe"], "side_names": ["json.gone"]}
    checks = probe({}, code=code)
    assert {name: status for name, (status, _) in checks.items()} == {
        "import absent": FAILED,
        "import caffe": "skipped",
        "Project's imports": PASSED,
        "Project's other names": "skipped",
        "Project's own code": "skipped",
    }


def test_a_package_that_only_side_scripts_import_fails_no_verdict(probe):
    packages = {name: {f"{name}.py": BROKEN} for name in ("plots", "reader")}
    checks = probe(packages, code={"imports": ["reader"], "side_imports": ["plots"]})
    assert (checks["package plots"][0], checks["package reader"][0]) == ("skipped", FAILED)
    assert "RuntimeError: cause" in checks["package plots"][1]


def test_only_a_command_runs_the_project_s_code(probe):
    checks = probe({}, code={"names": ["json.decoder.JSONDecoder"]}, check="true")
    assert {name: status for name, (status, _) in checks.items()} == {
        "Project's names": PASSED,
        "Your command": PASSED,
    }


def test_the_checklist_has_the_project_s_code():
    code = json.loads(checklist_for(lock_file.read(SAMPLES / "format-2-folder.lock")))["code"]
    assert code["names"] == ["tensorflow.Session", "tensorflow.contrib.slim"]
    assert set(code) == {*CODE_FIELDS, "insisted_on"}


@pytest.mark.slow
def test_the_packages_are_checked_however_the_lock_is_laid_out(envforge, stack):
    stack.add_wheel("broken", "1", {"broken.py": BROKEN}, layer="user")
    lock = replace(stack.lock, plan=replace(stack.lock.plan, packages=("broken",)))
    stack.path.write_text(lock_file.dumps(lock))
    envforge(*stack.create())
    Path("env/envforge.lock").write_text(lock_file.dumps(lock).replace(" = ", "="))
    assert "failed  package broken" in execute("env/bin/python", "-m", "_envforge.probe").stdout
    Path("env/share/envforge/checklist.json").unlink()  # earlier releases wrote none
    assert envforge("verify", "env", "--json").checks["package broken"]["status"] == FAILED
