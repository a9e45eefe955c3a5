# ruff: noqa: E501
import json
from pathlib import Path

import pytest
import yaml

from provisioner.matrix.framework import DEFAULT
from provisioner.workflows.selection import Selection, resolve_selection
from tests.readers.lists.conftest import Reading

SHA = "0" * 64


def test_a_lock_beside_a_manifest_gives_its_versions(read):
    lock = {name: {"version": f"=={version}"} for name, version in [("tensorflow", "1.15.2"), ("tqdm", "4.40.0"), ("gone", "1.0")]}  # fmt: skip
    found = read({"Pipfile": '[packages]\ntensorflow = "*"\ntqdm = "*"', "Pipfile.lock": json.dumps({"default": lock})})  # fmt: skip
    assert (found.stack[0], found.required) == ("1.15.2", ["tqdm"])
    assert "tqdm==4.40.0" in found.preferred


@pytest.mark.parametrize(
    ("lock", "release", "warning"),
    [
        ('[[package]]\nname = "tensorflow"\nversion = "2.8.1"', "2.8.1", ""),
        ('[[package]]\nname = "tensorflow"\nversion = "2.3.0"', "2.8.4", ""),
        ("[[package]]\n<<<<<<< HEAD", "2.8.4", "the lock beside"),
    ],
)
def test_the_manifest_wins_over_a_stale_or_broken_lock(read, lock, release, warning):
    found = read({"pyproject.toml": '[tool.poetry.dependencies]\ntensorflow = "~2.8"', "poetry.lock": lock})  # fmt: skip
    assert found.stack[0] == release
    assert warning in found.warnings


def test_a_uv_lock_is_followed_through_markers_and_extras(read):
    def package(name, version, more=""):
        return f'[[package]]\nname = "{name}"\nversion = "{version}"\nsource = {{ registry = "https://example.org" }}\n{more}\n'

    text = """[[package]]\nname = "mine"\nsource = { editable = "." }\ndependencies = [
      { name = "tensorflow" }, { name = "web", extra = ["fast"] },
      { name = "colour", marker = "sys_platform == 'win32'" },
      { name = "two", version = "1.0" }, { name = "two", version = "2.0" }]\n"""
    text += package("tensorflow", "2.8.4") + package("colour", "1") + package("lint", "1")
    text += package("web", "1", 'optional-dependencies = { fast = [{ name = "loop" }] }')
    text += package("loop", "1")
    text += package("two", "1.0", """resolution-markers = ["python_full_version < '3.10'"]""")
    text += package("two", "2.0", """resolution-markers = ["python_full_version >= '3.10'"]""")
    assert read(text).preferred == ["loop==1", "two==2.0", "web==1"]


@pytest.mark.parametrize(("top_needs", "locked"), [("", ["web==1"]), ("tensorflow", [])])
def test_a_uv_workspace_that_needs_nothing_stands_for_its_members(read, top_needs, locked):
    def package(name, source, *needs, version="1"):
        edges = ", ".join(f'{{ name = "{each}" }}' for each in needs if each)
        return f'[[package]]\nname = "{name}"\nversion = "{version}"\nsource = {{ {source} }}\ndependencies = [{edges}]\n'

    index = 'registry = "https://example.org"'
    text = package("top", 'virtual = "."', top_needs)
    text += package("member", 'virtual = "member"', "tensorflow", "web")
    text += package("tensorflow", index, version="2.8.4") + package("web", index)
    assert read(text).preferred == locked


def test_a_pylock_leaves_its_other_groups_out(read):
    def package(name, more=""):
        wheel = f'{{ url = "https://example.org/{name}-2.8.4-py3-none-any.whl", hashes = {{ sha256 = "{SHA}" }} }}'
        return f'[[packages]]\nname = "{name}"\nversion = "2.8.4"\nwheels = [{wheel}]\n{more}\n'

    text = 'lock-version = "1.0"\ncreated-by = "a"\nrequires-python = "==3.9.*"\n'
    text += package("tensorflow") + package("web")
    found = read(text + package("lint", """marker = "'dev' in dependency_groups" """))
    assert (found.stack, found.preferred) == (("2.8.4", "3.9"), ["web==2.8.4"])


@pytest.mark.parametrize(
    "code",
    [
        "V = '2.8.4'\nsetup(install_requires=[f'tensorflow=={V}', 'tqdm'])",
        "V = '2.8.4'\nsetup(install_requires=['tensorflow==%s' % V, '{}'.format('tqdm')])",
        "a = ['tensorflow==2.8.4']\na.append('tqdm')\nargs = dict(install_requires=a)\nsetup(**args)",
        "with open(os.path.join(HERE, 'in', 'r.txt')) as f:\n  a = f.read().splitlines()\nsetup(install_requires=a)",
        "def needs(name):\n  return [l.strip() for l in open(name)]\nsetup(install_requires=needs('in/r.txt'))",
        "def needs():\n  a = []\n  for l in (HERE / 'in' / 'r.txt').open():\n    if l:\n      a.append(l)\n  return a\nsetup(install_requires=needs())",
        "def main():\n  print 'hello'\n  setup(install_requires='tensorflow==2.8.4 tqdm'.split())",
        "if MAC:\n  tf = 'tensorflow-macos==2.9.0'\nelse:\n  tf = 'tensorflow==2.8.4'\nsetup(install_requires=[tf, 'tqdm'])",
        "setup(install_requires=['tqdm'], extras_require={'gpu': ['tensorflow-gpu==2.8.4', 'b']})",
        "tf = []\nif MISSING:\n  tf = ['tensorflow==2.8.4']\nsetup(install_requires=['tqdm'] + tf)",
        "setup()",
    ],
)
def test_setup_py_is_followed_without_running_it(read, code):
    config = "[options]\ninstall_requires = file: in/r.txt" if code == "setup()" else ""
    found = read({"setup.py": code, "in/r.txt": "tensorflow==2.8.4\ntqdm", "setup.cfg": config})
    assert (found.stack[0], found.required, found.warnings) == ("2.8.4", ["tqdm"], "")


def test_what_setup_py_computes_is_reported(read):
    code = "a = ['tensorflow==2.8.4']\nif OLD:\n  a += ['mock']\nsetup(install_requires=a + more())"
    found = read({"setup.py": code})
    assert found.required == []
    assert "mock (setup.py, line 3)" in found.warnings
    assert "some requirements (setup.py, line 4)" in found.warnings


def test_dynamic_dependencies_are_read_from_their_file(read):
    text = '[project]\ndynamic = ["dependencies"]\n[tool.setuptools.dynamic]\ndependencies = {file = ["r.txt"]}'
    assert read({"pyproject.toml": text, "r.txt": "tensorflow==2.8.4"}).stack[0] == "2.8.4"


@pytest.mark.parametrize(
    ("text", "stack"),
    [
        ("FROM tensorflow/tensorflow:1.15.2-gpu-py3", ("1.15.2", "3.7")),
        ("FROM nvcr.io/nvidia/tensorflow:21.02-tf1-py3", ("1.15.5", "3.7")),
        ("FROM nvcr.io/nvidia/tensorflow:21.02-tf2-py3", ("2.4.4", "3.8")),
        ("FROM example.org/release/tf2-gpu.2-6", ("2.6.5", "3.9")),
        ("from python:3.8-slim\nenv TF 2.8.4\nrun python -m pip install tensorflow==$TF", ("2.8.4", "3.8")),
        ("FROM tensorflow/tensorflow:2.9.1\nRUN pip install tensorflow-gpu==2.8.4", ("2.8.4", "3.10")),
        ("FROM tensorflow/tensorflow:1.15.2 AS other\nFROM tensorflow/tensorflow:2.8.4", ("2.8.4", "3.10")),
        ('FROM a\nRUN ["pip", "install", "tensorflow==2.8.4"]', ("2.8.4", "3.10")),
        ("FROM a\nRUN <<END\npip install tensorflow==2.8.4\nEND", ("2.8.4", "3.10")),
        ("FROM a\nRUN bash -c 'conda install -y -c b python=3.9 tensorflow=2.8'", ("2.8.4", "3.9")),
    ],
)  # fmt: skip
def test_a_dockerfile_names_the_stack(read, text, stack):
    found = read(text)
    assert (found.stack, found.required) == (stack, [])


def test_a_dockerfile_s_lists_are_found_or_reported(read):
    text = "FROM a\nCOPY in/gpu.txt /tmp/r.txt\nRUN pip install -Ur /tmp/r.txt -r absent.txt $MORE flask=={{ v }}"
    found = read({"docker/Dockerfile": text, "in/gpu.txt": "tensorflow==2.8.4\ntqdm"})
    assert (found.stack[0], found.required) == ("2.8.4", ["flask", "tqdm"])
    assert all(word in found.warnings for word in ("absent.txt", "$MORE", "version of flask"))


def test_a_notebook_gives_its_installs_and_reports_other_imports(read):
    cells = [
        "%tensorflow_version 1.x\n# !pip install flask",
        "%%bash\npip install tqdm==4.40",
        "!{sys.executable} -m pip install tqdm==4.41 opencv-python-headless",
        "import os\nimport cv2\nfrom sklearn.svm import SVC\nimport helpers",
    ]
    content = {
        "cells": [{"cell_type": "code", "source": each} for each in cells],
        "metadata": {"language_info": {"version": "3.6.9"}},
    }
    found = read(json.dumps(content))
    assert found.stack == ("1.15.5", "3.6")
    assert found.required == ["opencv-python-headless", "scikit-learn", "tqdm==4.41"]
    assert "Left out helpers:" in found.warnings


def test_every_import_of_a_notebook_counts(read):
    cells = [
        "import seaborn, tqdm, librosa, tensorflow as tf; import evaluate",
        "files = !ls (\ntf.data?\npip install fire\nimport bs4",
        "print 'a bracket left open', (",
        "'''\nimport flask\n'''\ntry:\n  import ujson\nexcept ImportError:\n  pass",
        "%%bash\nimport pandas",
        "from google.colab import drive\n%time import lxml",
    ]
    content = {"cells": [{"cell_type": "code", "source": each} for each in cells]}
    found = read({"a.ipynb": json.dumps(content), "evaluate.py": ""})
    assert found.required == ["beautifulsoup4", "fire", "librosa", "lxml", "seaborn", "tqdm"]
    assert "google" not in found.warnings


def test_a_uv_lock_keeps_a_git_package_s_folder(envforge):
    Path("uv.lock").write_text(
        '[[package]]\nname = "mine"\nsource = { virtual = "." }\ndependencies = [{ name = "a" }]\n'
        '[[package]]\nname = "a"\nsource = { git = "https://example.org/m?subdirectory=research%2Fa&rev=v1#00" }'
    )
    (source,) = resolve_selection(
        Selection(files=("uv.lock",), versions={DEFAULT: "2.8"})
    ).request.sources
    assert (source.location, source.revision, source.subdirectory) == ("git+https://example.org/m", "00", "research/a")  # fmt: skip


def test_a_pylock_s_marker_may_join_groups_and_platforms(read):
    def package(name, version, marker):
        wheel = f'{{ url = "https://example.org/{name}-{version}-py3-none-any.whl", hashes = {{ sha256 = "{SHA}" }} }}'
        return f'[[packages]]\nname = "{name}"\nversion = "{version}"\nwheels = [{wheel}]\nmarker = "{marker}"\n'

    main, dev = "'default' in dependency_groups", "'dev' in dependency_groups"
    text = 'lock-version = "1.0"\ncreated-by = "a"\ndefault-groups = ["default"]\n'
    text += package("tensorflow", "2.8.4", main)
    text += package("colour", "1", f"sys_platform == 'win32' and {main}")
    text += package("two", "1", f"python_version < '3.10' and {main}")
    text += package("two", "2", f"python_version >= '3.10' and ({main} or {dev})")
    text += package("lint", "1", f"{dev} or os_name == 'nt' and {main}")
    text += package("both", "1", f"{main} and 'plots' in extras")
    text += package("slow", "1", "'fast' not in extras")
    assert read(text).preferred == ["slow==1", "two==2"]


@pytest.mark.parametrize(
    ("lines", "required"),
    [
        ("RUN python <<EOF\nfrom os import path\nEOF\nRUN pip install tqdm", ["tqdm"]),
        ("COPY <<-'A' <<B /in/\n\tFROM a\n\tA\nFROM b\npip install lxml\nB", []),
        ("RUN <<END bash\nset -e\npip install \\\n  tqdm\nEND", ["tqdm"]),
        ("RUN cat <<END > later.sh && \\\n  pip install tqdm\npip install lxml\nEND", ["tqdm"]),
        ("COPY <<END /r.txt\ntqdm\nEND\nRUN pip install -r /r.txt", ["tqdm"]),
        ("RUN cat > r.txt <<END\ntqdm\nEND\nRUN pip install -r r.txt", ["tqdm"]),
        ("RUN echo 'a <<b' $((1 << 2)) <<<c\nRUN pip install tqdm", ["tqdm"]),
    ],
)
def test_a_here_document_holds_no_instructions(read, lines, required):
    found = read(f"FROM tensorflow/tensorflow:2.6.0-gpu\n{lines}")
    assert (found.stack[0], found.required, found.warnings) == ("2.6.0", required, "")


@pytest.mark.parametrize(
    ("tag", "release"),
    [("25.02-tf2", "2.17"), ("24.05-tf2", "2.15"), ("19.12-tf2", "2.0"), ("19.10", "1.14")],
)
def test_nvidia_s_images_lag_behind_the_releases(read, tag, release):
    assert read(f"FROM nvcr.io/nvidia/tensorflow:{tag}-py3").stack[0].startswith(f"{release}.")


SELECTED = """dependencies:
  - python=3.9
  - tensorflow=2.9  # [osx]
  - tensorflow=2.8  # [linux64 or win]
  - sel(unix): lxml
  - sel(win): fire
  - ffmpeg  # [not osx and not win]
  - tqdm  # see [1]
  - pip:
    - flask  # for Apple's machines [osx and arm64]
platforms: [linux-64, osx-arm64]
"""


@pytest.mark.parametrize(
    ("platform", "stack", "packages"),
    [
        ("linux-64", ("2.8.4", "3.9"), ("ffmpeg", "lxml", "tqdm")),
        ("win-64", ("2.8.4", "3.9"), ("fire", "tqdm")),
        ("osx-arm64", ("2.9.2", "3.9"), ("flask", "lxml", "tqdm")),
    ],
)
def test_conda_s_selectors_choose_lines_by_platform(resolve, platform, stack, packages):
    plan = resolve(SELECTED, "--platform", platform, "--cpu").json["plan"]
    assert (plan["tensorflow"], plan["python"], *plan["packages"]) == (*stack, *packages)
    assert "Left out" not in " ".join(plan["warnings"])


def test_pip_s_continued_lines_variables_and_settings(read, monkeypatch):
    for name, value in {"BUILD": "tensorflow-cpu", "TF": "2.8.4", "HERE": "in"}.items():
        monkeypatch.setenv(name, value)
    text = "${BUILD}==${TF}\ntq\\\ndm>=4.\\\n1\\\n  --hash=sha256:00\nlxml -C a=b\n-r ${HERE}/r.txt"
    found = read({"list": text, "in/r.txt": "fire -Ca=b --config-settings c=d"})
    assert (found.stack[0], found.required) == ("2.8.4", ["fire", "lxml", "tqdm>=4.1"])


@pytest.mark.parametrize(
    ("platform", "expected"),
    [("linux-64", ["lxml==4.6", "tqdm==4.41"]), ("win-64", ["lxml==4.5"]), ("osx-64", ["lxml==4.6", "tqdm==4.41"])],
)  # fmt: skip
def test_a_conda_lock_file_gives_its_packages(envforge, platform, expected):
    def package(name, version, platform, manager="conda", category="main"):
        place = {"url": f"https://example.org/c/{platform}/{name}-{version}-py39_0.conda", "hash": {"md5": "0"}}  # fmt: skip
        return dict(name=name, version=version, manager=manager, platform=platform, category=category, optional=category != "main", **place)  # fmt: skip

    platforms = ["win-64", "linux-64"]
    packages = [package("lxml", "4.5", "win-64"), package("lxml", "4.6", "linux-64")]
    packages += [package("tqdm", "4.41", "linux-64", "pip"), package("black", "22", "linux-64", category="dev")]  # fmt: skip
    for each in platforms:
        packages += [package("python", "3.9.7", each), package("tensorflow", "2.8.4", each, "pip")]
        packages += [package("_libgcc_mutex", "0.1", each)]
    metadata = {"content_hash": dict.fromkeys(platforms, "0"), "channels": [{"url": "c", "used_env_vars": []}], "platforms": platforms, "sources": ["a"]}  # fmt: skip
    Path("a.yml").write_text(yaml.safe_dump({"version": 1, "metadata": metadata, "package": packages}))  # fmt: skip
    found = Reading(resolve_selection(Selection(files=("a.yml",), platform=platform, cpu=True)))
    assert (found.stack, found.preferred) == (("2.8.4", "3.9"), expected)


@pytest.mark.parametrize(
    "text",
    [
        '[packages]\na = {file = "URL"}',
        '[tool.poetry.dependencies]\na = {url = "URL"}',
        '[[package]]\nname = "a"\nversion = "1"\nsource = {type = "url", url = "URL"}',
    ],
)
def test_a_table_may_name_a_wheel_s_url(envforge, text):
    url = "https://example.org/a-1-py3-none-any.whl"
    Path("list").write_text(text.replace("URL", url))
    request = resolve_selection(Selection(files=("list",), versions={DEFAULT: "2.8"})).request
    assert [each.location for each in request.sources] == [url]
