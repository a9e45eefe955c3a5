"""Keeps the results of tools.build_locks. python -m tools.support_table writes docs/support.md."""

import json
from collections.abc import Iterable
from itertools import groupby
from pathlib import Path
from typing import Any

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from provisioner.matrix.files import load_matrix
from provisioner.matrix.fit import FitKind
from provisioner.matrix.framework import FRAMEWORKS
from provisioner.matrix.releases import OFFICIAL, Matrix, Release
from provisioner.model.request import Gpu, Request, Target
from provisioner.model.route import Route
from provisioner.resolver.candidate import candidates_of
from provisioner.system.platforms import LINUX_64
from provisioner.system.text import format_size

RESULTS = Path(__file__).with_name("lock_results.json")
PAGE = Path(__file__).parent.parent / "docs" / "support.md"
_CARDS = {
    "K40": ("3.5",),
    "K80": ("3.7",),
    "Maxwell": ("5.2",),
    "Pascal": ("6.0", "6.1"),
    "Volta": ("7.0",),
    "Turing": ("7.5",),
    "Ampere, Ada": ("8.0", "8.6", "8.9"),
    "Hopper": ("9.0",),
    "B200, B300": ("10.0", "10.3"),
    "RTX 50": ("12.0",),
}
_TEXT = """\
# Releases and cards

`python -m tools.support_table` writes this whole page, from the resolver's answers for Linux and
the results of `make locks`. No cell was [tried on a real card](evidence.md#gpus).

## Which card fits

The numbers in the headings are compute capabilities. `envforge matrix --gpu NAME` answers for one
card, and gives the oldest driver that will do.

{tensorflow}
{pytorch}
"Yes" means native code, and "compiles" that the driver
[compiles PTX once](cards.md#compiling-once).
"Variant" is a build from [PyTorch's own index](cards.md#pytorch). [A new card](cards.md) explains
the repair, the options, and how old code gets the cards of a later row.

## Releases that were built

"Trains" means that a Keras model fits, saves and reloads. The stand-in GPU is a driver that lists a
device and computes nothing; "yes" means that the unactivated Python lists it and has loaded its own
cuDNN. TensorFlow 1.13 has no call that only lists GPUs. The "solved" rows are patches that plain
pip or `[and-cuda]` gets wrong. A release's second row is for cards that its first does not cover.

{built}"""
_BUILT = (
    *("TensorFlow", "Python", "CUDA", "cuDNN", "Download", "Lock"),
    *("Trains on CPU", "Lists the stand-in GPU"),
)


def _table(heading: tuple[str, ...], rows: Iterable[tuple[str, ...]]) -> str:
    first, *rest = (f"| {' | '.join(cells)} |\n" for cells in (heading, *rows))
    return "".join([first, "|---" * len(heading) + "|\n", *rest])


def _answer(matrix: Matrix, release: Release, capability: str) -> str:
    gpu = Gpu(name="", compute_capability=Version(capability))
    target = Target(platform=LINUX_64, gpus=(gpu,))
    for build in (OFFICIAL, *matrix.builds):
        request = Request(framework=matrix.framework, route=Route(build=build))
        found = candidates_of(matrix, release, request, target, SpecifierSet(), SpecifierSet())
        best = found[0] if isinstance(found, list) else None
        if not best or best.obstacle or not best.stack:
            continue
        if build != OFFICIAL:
            return f"`--build {build}`"
        if best.release.is_variant:
            return "variant"
        if not best.stack.is_packaged:
            return "`--cuda-from`"
        if set(best.release.repairs) - set(release.repairs):
            return "repair"
        return "yes" if best.fits[0].kind is FitKind.NATIVE else "compiles"
    return "no"


def _span(versions: list[Version]) -> str:
    return " to ".join(dict.fromkeys(map(str, (min(versions), max(versions)))))


def _cards(matrix: Matrix) -> str:
    def cells(release: Release) -> tuple[str, ...]:
        return tuple(
            " or ".join(dict.fromkeys(_answer(matrix, release, each) for each in column))
            for column in _CARDS.values()
        )

    rows = []
    for answers, alike in groupby(sorted(matrix.releases, key=lambda each: each.version), cells):
        releases = list(alike)
        runtimes = _span([each.built_with.version for each in releases])
        rows.append((_span([each.version for each in releases]), *answers, runtimes))
    cards = (f"{name} ({', '.join(column)})" for name, column in _CARDS.items())
    return _table((matrix.framework.title, *cards, "Built with CUDA"), rows)


def render(results: dict[str, dict[str, Any]]) -> str:
    rows = sorted(results.values(), key=lambda r: (Version(r["tensorflow"]), Version(r["cuda"])))
    lines = [
        (
            *(row[column] for column in ("tensorflow", "python", "cuda", "cudnn")),
            format_size(row["size"]),
            "shipped" if row["shipped"] else "solved",
            "yes" if row["trains"] and not row["failures"] else "no",
            "yes" if row["lists_gpu"] else "no",
        )
        for row in rows
    ]
    return _table(_BUILT, lines)


def page() -> str:
    cards = {name: _cards(load_matrix(each)) for name, each in FRAMEWORKS.items()}
    return _TEXT.format(**cards, built=render(json.loads(RESULTS.read_text())))


def record(name: str, result: dict[str, Any]) -> None:
    results = json.loads(RESULTS.read_text()) if RESULTS.exists() else {}
    results[name] = result
    rows = [f" {json.dumps(key)}: {json.dumps(results[key])}" for key in sorted(results)]
    RESULTS.write_text("{\n" + ",\n".join(rows) + "\n}\n")
    PAGE.write_text(page())


if __name__ == "__main__":
    PAGE.write_text(page())
