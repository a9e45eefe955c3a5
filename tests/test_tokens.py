"""A token planted in each input reaches no file and no stream."""

import itertools
import json
import sys
from pathlib import Path

import pytest

from provisioner.doctor.logs.text import BLOCK
from provisioner.errors import redact
from provisioner.exports.formats import FORMATS
from provisioner.payload.probe import events
from provisioner.solver.conflict import ConflictError
from tests.conftest import SAMPLE_LOCK, execute
from tests.packages import PYTHON, TENSORFLOW
from tests.wrecks import add_package, make_venv
from tools.fuzz.seeds import PACKAGE_LISTS

PIECE = "zq7xk"  # in lower case, as names and logs are read
TOKEN = PIECE * 80  # longer than any text that is cut, so a cut leaves a piece
URLS = [
    f"https://me:{TOKEN}@index.invalid/simple",
    f"https://{TOKEN}@index.invalid/simple",
    f"https://me:{TOKEN}/{TOKEN}@index.invalid/simple",
    f"https://me:12/{TOKEN}@index.invalid/simple",
    f"https://index.invalid/t/{TOKEN}",
    f"https://index.invalid/simple?auth={TOKEN}",
    f"me:{TOKEN}@index.invalid/simple",
]
SETTINGS = {
    **dict.fromkeys(("PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL", "PIP_PROXY", "PIP_CERT"), ("URL",)),
    **dict.fromkeys(("UV_DEFAULT_INDEX", "UV_INDEX", "ENVFORGE_HTTP_TIMEOUT"), ("URL",)),
    **dict.fromkeys(("CONDA_CHANNEL_ALIAS", "CONDA_SSL_VERIFY"), ("URL",)),
    "PIP_CONFIG_FILE": ("[global]\nindex-url = URL", "index-url = URL"),
    "CONDARC": (
        "channels: ['URL']",
        "custom_channels: {conda-forge: 'URL'}",
        "mirrored_channels: {conda-forge: ['URL']}",
        "proxy_servers: {https: 'URL'}",
        "channels: [URL: :",
    ),
}
LISTS = {
    "requirements.txt": [
        *("-iURL", "-i URL", "--index-url=URL", "--extra-index-urlURL", "-fURL", "-r URL", "URL"),
        *("a @ URL", "-e git+URL#egg=a", "a==URL", "URL/linux-64/a-1-0.conda", "URL::a=1"),
    ],
    "environment.yml": [
        "channels: ['URL']\ndependencies: ['URL::numpy', {pip: ['-iURL']}]",
        *("dependencies: ['a URL']", "dependencies: ['URL']", "dependencies: []\n'URL': 1"),
        "dependencies: [URL: :",
    ],
    "Pipfile": [
        "[[source]]\nurl = 'URL'\n[packages]\na = {git = 'URL'}",
        *("[packages]\na = 'URL'", "[packages]\n'URL' = '*'", "[packages]\n'URL' = {git = ''}"),
    ],
    "pyproject.toml": [
        "[project]\ndependencies = ['a @ URL']\n[dependency-groups]\ndev = ['URL']",
        "[tool.poetry.dependencies]\na = {version = '1', markers = 'URL'}",
    ],
}
LOGS = [
    "ValueError: URL",
    "ModuleNotFoundError: No module named 'keras.engine' URL",
    "Could not load dynamic library 'libcudnn.so.8' from URL",
    "URL Could not load dynamic library 'libcudnn.so.8'",
    "2024-01-01 10:00:00.1: I Adding visible gpu devices: URL\n2024-01-01 10:09:00.1: I URL",
]


@pytest.fixture
def quietly(envforge, tmp_path):
    """Runs a command with and without --json. Inputs go in `given`, which is not searched."""
    Path("given").mkdir()

    def run(*arguments):
        results = [envforge(*arguments), envforge(*arguments, "--json")]
        for result in results:
            assert PIECE not in (result.stdout + result.stderr).lower(), arguments
        assert execute("grep", "-rli", "--exclude-dir=given", PIECE, tmp_path).stdout == ""
        return results[1]

    return run


def planted(texts):
    return [text.replace("URL", url) for text, url in itertools.product(texts, URLS)]


@pytest.mark.slow
@pytest.mark.parametrize("name", SETTINGS)
def test_in_a_setting(quietly, mirror, monkeypatch, name):
    if name in ("CONDARC", "PIP_CONFIG_FILE"):
        monkeypatch.delenv("CONDA_CHANNEL_ALIAS" if name == "CONDARC" else "PIP_INDEX_URL")
    for text in planted(SETTINGS[name]):
        Path("given/settings").write_text(text)
        monkeypatch.setenv(name, "given/settings" if SETTINGS[name] != ("URL",) else text)
        quietly("dockerfile", "--lock", SAMPLE_LOCK)


def test_an_index_with_no_scheme_is_not_taken_for_a_folder(quietly, mirror, monkeypatch):
    monkeypatch.setenv("PIP_INDEX_URL", f"me:{TOKEN}@index.invalid/simple")
    assert quietly("dockerfile", "--lock", SAMPLE_LOCK).error == (2, "bad-configuration")


@pytest.mark.parametrize(
    "form", ["http://me:{token}@{host}{path}", "http://{host}{path}?auth={token}"]
)
def test_in_a_working_mirror(quietly, lock, stack, monkeypatch, form):
    for name, path in (("CONDA_CHANNEL_ALIAS", ""), ("PIP_INDEX_URL", "/simple")):
        host = stack.mirror.url.removeprefix("http://")
        monkeypatch.setenv(name, form.format(token=TOKEN, host=host, path=path))
    solve = ("lock", "--tf", TENSORFLOW, "--cpu", "--python", PYTHON, "--with")
    assert quietly(*solve, "frames").exit_code == 0
    assert quietly(*stack.create()[:-1]).exit_code == 0
    assert quietly("pack", "--lock", stack.path, "-o", "pack").exit_code == 0
    for kind in FORMATS:
        assert quietly("export", "--lock", stack.path, "--format", kind, "-o", kind).exit_code == 0
    stack.mirror.login = "me:changed"
    assert quietly(*solve, "modern").error == (1, "access-denied")


@pytest.mark.parametrize("name", PACKAGE_LISTS)
def test_in_a_list(quietly, name):
    Path("given/base.txt").write_text("six\n")
    usual = [text.replace("<login>", "URL") for text in PACKAGE_LISTS[name]]
    for text in planted([*usual, *LISTS.get(name, ())]):
        Path("given", name).write_text(f"{text}\n")
        quietly("resolve", "--tf", "2.6", "-r", f"given/{name}")


def test_an_option_line_in_a_list_stays_out_of_the_lock(quietly):
    Path("given/list.txt").write_text(f"tensorflow==2.6.5\n-i{URLS[0]}\n")
    assert quietly("lock", "-r", "given/list.txt").exit_code == 0


@pytest.mark.parametrize(
    "words",
    [
        *(f"resolve --tf 2.6 --{option}" for option in ("with", "gpu", "python", "driver")),
        *("resolve --tf 2.6 --as-of", "resolve --tf 2.6 --platform", "resolve --tf", "resolve -r"),
        *("create --lock", "doctor --log", "verify", "verify --timeout", "export --format", ""),
        "dockerfile --tf 2.6 --base-image",
    ],
)
def test_on_the_command_line(quietly, mirror, words):
    for url in URLS:
        accepted = (0, 2) if words.endswith("--with") else (2,)  # it may name an archive
        assert quietly(*words.split(), url).exit_code in accepted


def test_in_a_lock(quietly, mirror):
    sample = SAMPLE_LOCK.read_text()
    edits = [('file = "', 'file = "URL'), ("requirements = []", "requirements = ['a==URL']")]
    texts = [sample.replace(old, new, 1) for old, new in edits]
    texts += ["package: [URL: :", "package: ['URL']", "package:\n- {url: 'URL'}"]
    for text in planted(texts):
        Path("given/lock").write_text(text)
        assert quietly("dockerfile", "--lock", "given/lock").error == (2, "lock-damaged")


def test_in_a_log(quietly):
    for text in planted(LOGS):
        Path("given/log").write_text(text)
        found = quietly("doctor", "--log", "given/log").json
        assert found["findings"] or found["unrecognised"] or "Adding" in text


@pytest.mark.parametrize("before_the_end", [200, 4096 + 200])
def test_in_a_log_where_it_is_cut_into_blocks(quietly, before_the_end):
    fault = "Could not load dynamic library 'libcudnn.so.8'"
    line = f"{fault} {URLS[0]} {fault.replace('dnn', 'blas')} "
    Path("given/log").write_text(f"{'x' * (BLOCK - before_the_end - 1)} {line}{'y ' * 5000}")
    assert quietly("doctor", "--log", "given/log").json["findings"]


def test_in_an_environment(quietly, lock):
    site = make_venv("given/old", f"tensorflow=={TENSORFLOW}")
    for number, url in enumerate(URLS):
        info = add_package(site, f"private{number}", "1.0")
        (info / "direct_url.json").write_text(json.dumps({"url": url, "archive_info": {}}))
        (site / f"private{number}/__init__.py").unlink(missing_ok=True)
        (info / "RECORD").write_text("gone.py,,\n")
    quietly("doctor", "given/old")
    assert quietly("rebuild", "given/old", "--cpu", "--dry-run").exit_code == 0


def test_in_an_error_that_the_probe_cuts_short(capfd):
    with events.check("download"):
        raise OSError(f"cannot fetch {URLS[0]}")
    assert PIECE not in redact(capfd.readouterr().out)


def test_in_a_solver_s_long_explanation():
    assert PIECE not in ConflictError(f"{'a ' * 200}{URLS[0]} {'b ' * 600}").message


def test_in_the_traceback_of_a_bug():
    script = (
        "import sys; from provisioner.cli import main; from provisioner.host import detection;"
        "url, sys.argv[1] = sys.argv[1], 'detect'; "
        "detection.detect = lambda _: {}[url]; main.main()"
    )
    result = execute(sys.executable, "-c", script, URLS[0])
    assert "KeyError: 'https://****@index.invalid/simple'" in result.stderr
