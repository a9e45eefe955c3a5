"""Every release of PyTorch on every generation of card."""

import pytest
from packaging.version import Version

from provisioner.matrix.files import load_matrix
from provisioner.matrix.framework import FRAMEWORKS
from provisioner.model.request import parse_version_range
from tests.conftest import planning

MATRIX = load_matrix(FRAMEWORKS["pytorch"])
# The releases that PyPI serves, and those that need PyTorch's own index. The rest have no build.
TABLE = {
    "GTX 980": ("<=2.7", ">=2.8,<=2.14"),
    "GTX 1080": ("<=2.7", ">=2.8,<=2.14"),
    "V100": ("<=2.10", ">=2.11,<=2.14"),
    "RTX 2080": (">=1.2", "<1"),  # the files of cu100 cannot be told from PyPI's
    "A100": (">=1.13", ">=1.7,<=1.12"),
    "RTX 3090": (">=1.13", ">=1.7,<=1.12"),
    "RTX 4070": (">=1.13", ">=1.7,<=1.12"),
    "H100": (">=2.1", "2.0"),
    "B200": (">=2.8", "2.7"),
    "RTX 5090": (">=2.8", "2.7"),
}


def source_of(row):
    if row["fit"] not in ("native", "jit"):
        return None
    return "pypi" if row["build"] == "official" else "own"


@pytest.mark.parametrize("card", TABLE)
def test_where_each_release_comes_from(envforge, card):
    rows = envforge("matrix", "--torch", "--gpu", card, "--json").json["releases"]
    ranges = dict(zip(("pypi", "own"), map(parse_version_range, TABLE[card]), strict=True))
    expected = {
        str(each.version): next((n for n in ranges if each.last_patch.version in ranges[n]), None)
        for each in MATRIX.releases
    }
    assert {row["torch"]: source_of(row) for row in rows} == expected
    assert Version(rows[0]["version"]) == Version("1.0") and len(rows) >= 31


@pytest.mark.parametrize(
    ("options", "build"),
    [
        (["2.1", "--gpu", "RTX 3090", "--driver", "470"], "cu118"),
        (["2.9", "--gpu", "GTX 1080", "--driver", "580"], "cu126"),
        (["1.13", "--gpu", "RTX 3090", "--platform", "win-64"], "cu117"),
        (["1.13", "--cpu", "--platform", "win-64"], "official"),
        (["1.13", "--cpu"], "cpu"),
        (["1.13", "--cpu", "--build", "official"], "official"),
        (["2.1", "--build", "cu118"], "cu118"),
        (["2.1"], "official"),
    ],
)
def test_the_build_goes_by_the_kernels_the_driver_and_the_platform(envforge, options, build):
    plan = envforge("resolve", "--torch", *options, "--json").json["plan"]
    assert (plan["build"], plan["framework"], plan["tensorflow"]) == (build, "pytorch", None)
    assert plan["torch"] == plan["version"] and plan["version"].startswith(options[0])


@pytest.mark.parametrize(
    ("version", "card", "code", "nearest"),
    [
        ("1.13", "H100", "gpu-too-new", "2.0"),
        ("1.4", "RTX 3090", "gpu-too-new", "1.7"),
        ("2.6", "RTX 5090", "gpu-too-new", "2.7"),
        ("2.15", "V100", "gpu-too-old", "2.14"),
    ],
)
def test_what_no_build_serves_is_refused_with_the_nearest(envforge, version, card, code, nearest):
    refusal = envforge("create", "--torch", version, "--gpu", card, "--json")
    assert (refusal.error, refusal.json["error"]["alternatives"][0]) == ((3, code), nearest)
    again = envforge(*planning(refusal.json["error"]["hints"][0]), "--json")
    assert again.json["plan"]["torch"].startswith(f"{nearest}.")


@pytest.mark.parametrize("option", [["--tf1"], ["--keras2"], ["--build", "nvidia"]])
def test_tensorflow_s_routes_are_not_offered(envforge, option):
    assert envforge("resolve", "--torch", "1.4", *option, "--json").error == (2, "bad-usage")


@pytest.mark.parametrize(
    ("version", "is_repaired"), [("1.9", False), ("1.10", True), ("1.13", False)]
)
def test_the_executable_stack_is_a_repair_on_linux(envforge, version, is_repaired):
    for platform in ("linux-64", "win-64"):
        plan = envforge("resolve", "--torch", version, "--cpu", "--platform", platform, "--json")
        assert bool(plan.json["plan"]["repairs"]) == (is_repaired and platform == "linux-64")


@pytest.mark.parametrize(("platform", "exit_code"), [("linux-64", 0), ("win-64", 3)])
def test_a_cap_may_be_one_platform_s(envforge, platform, exit_code):
    options = ("--torch", "2.3", "--cpu", "--with", "numpy>=2", "--platform", platform)
    assert envforge("resolve", *options).exit_code == exit_code
