"""Lists, folders and hints all go through one chooser, so they agree."""

import contextlib
import shlex
import tempfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, Phase, assume, example, given, settings
from hypothesis import strategies as st

from tests.readers.folder.conftest import ANY, OLD, write

# Each example has a folder of its own, and is too slow to shrink.
SHARING = {"suppress_health_check": list(HealthCheck), "phases": [Phase.explicit, Phase.generate]}
FRAMEWORKS = [
    *("tensorflow", "tensorflow-gpu", "tensorflow-cpu", "tensorflow>=1.4", "tensorflow>=2,<2.9"),
    *("tensorflow==0.12.0", "tensorflow==1.9.0", "tensorflow-gpu==1.13.1", "tensorflow==2.2.0"),
    *("tensorflow==2.6.5", "tensorflow~=2.15.0", "tensorflow==9.1", "keras==2.2.4", "tqdm"),
]
OTHERS = [
    *("pandas==0.24.2", "scikit-learn==0.21.2", "numpy==1.16.2", "numpy==1.19.5", "numpy>=2"),
    *("keras==2.9.0", "tensorflow-addons", "h5py<3", "six", "tqdm<4", "tqdm==4.64.1", "./absent"),
]
MACHINES = [
    *([], ["--cpu"], ["--gpu", "GTX 1080"], ["--gpu", "RTX 3090"], ["--gpu", "RTX 5090"]),
    *(["--gpu", "Tesla K80", "--driver", "390.116"], ["--gpu", "H100", "--driver", "535.104.05"]),
]
lists = st.builds(
    lambda first, rest: [first, *rest],
    st.sampled_from(FRAMEWORKS),
    st.lists(st.sampled_from(OTHERS), max_size=3, unique=True),
)
options = st.builds(
    lambda machine, more: [*machine, *more],
    st.sampled_from(MACHINES),
    st.sampled_from([[], [], [], ["--python", "3.8"], ["--python", "3.5"], ["--tf1"]]),
)


@contextlib.contextmanager
def in_a_new_folder():
    with contextlib.chdir(tempfile.mkdtemp(dir=".")):
        yield


def answer(result):
    if result.exit_code:
        return result.error, result.json["error"].get("alternatives")
    kept = (
        "tensorflow",
        "distribution",
        "python",
        "cuda",
        "cudnn",
        "packages",
        "moved",
        "left_out",
    )
    return {key: result.json["plan"][key] for key in kept}


@pytest.mark.slow
@settings(max_examples=60, **SHARING)
@example(["tensorflow", "pandas==0.24.2", "scikit-learn==0.21.2"], [], None)
@given(lists, options, st.sampled_from([None, None, "3.6", "3.8"]))
def test_a_list_gets_the_same_plan_alone_and_in_its_folder(envforge, lines, words, python):
    name, text = "requirements.txt", "\n".join(lines)
    if python:
        name = "environment.yml"
        text = f"dependencies:\n- python={python}\n- pip:\n" + "".join(f"  - {e}\n" for e in lines)
    with in_a_new_folder():
        Path(name).write_text(text)
        alone, in_folder = (envforge("resolve", "-r", e, "--json", *words) for e in (name, "."))
    assert answer(alone) == answer(in_folder)


def follow_first_hint(envforge, lines, code, words):
    """`lines` are the project's list; with neither that nor code, `words` name a release."""
    with in_a_new_folder():
        write({"requirements.txt": "\n".join(lines)} if lines else {}, ".")
        write({"train.py": code + "import yaml\n"} if code else {}, ".")
        refused = envforge("create", "--dry-run", "--json", "--with", "fire", *words)
        assume(refused.exit_code and ": envforge " in refused.json["error"]["hints"][0])
        hint = refused.json["error"]["hints"][0]
        followed = envforge(*shlex.split(hint.partition(": envforge ")[2]))
    assert followed.exit_code == 0, (hint, followed.stdout)
    expected = {"fire", *(["pyyaml"] if code else [])}
    expected |= {name for name in ("pandas", "tqdm") for each in lines if each.startswith(name)}
    assert expected <= set(followed.json["plan"]["packages"]), hint


requests = st.one_of(
    st.tuples(lists, st.sampled_from([None, ANY, OLD]), options),
    st.tuples(
        st.just([]),
        st.none(),
        st.builds(
            lambda release, more: ["--tf", release, *more],
            st.sampled_from(["1.4", "1.12", "1.15", "2.3", "2.6", "2.16", "2.22", "<2.4"]),
            options,
        ),
    ),
)


@pytest.mark.slow
@settings(max_examples=60, **SHARING)
@example(([], None, ["--tf", "2.6", "--gpu", "Tesla K80", "--driver", "390.116"]))
@example((["tqdm"], OLD, ["--gpu", "RTX 4090"]))
@given(requests)
def test_a_first_hint_works_and_keeps_the_user_s_packages(envforge, stand_in_solver, asked):
    follow_first_hint(envforge, *asked)


def test_no_release_is_offered_that_cannot_be_built(envforge):
    words = ("--tf", "2.6", "--gpu", "Tesla K80", "--driver", "390.116", "--dry-run", "--json")
    assert envforge("create", *words).json["error"]["alternatives"] == []


def test_old_pins_date_a_list(envforge):
    Path("list.txt").write_text("tensorflow\npandas==0.24.2\nscikit-learn==0.21.2\n")
    assert envforge("resolve", "-r", "list.txt", "--json").json["plan"]["tensorflow"] == "1.14.0"
