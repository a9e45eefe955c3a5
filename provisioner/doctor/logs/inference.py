"""Draws conclusions from a log's facts and the matrix: what fits with what."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from provisioner.compat import fit
from provisioner.compat.fit import FitKind
from provisioner.compat.gpu_names import match_models
from provisioner.compat.matrix import Matrix, Release
from provisioner.compat.request import driver_is_at_least
from provisioner.doctor.advice import advice_facts
from provisioner.doctor.logs.scanner import Observations
from provisioner.system.platforms import LINUX_64, WIN_64

# What rules may name besides signals, and NAME-outside-caps for each package that has a cap.
Conclusion = Literal[
    "stack-from-cuda-11",
    "tensorflow-1",
    "growth-variable-ignored",
    "release-lacks-windows-gpu",
    "machine-has-no-driver",
    "gpu-newer-than-stack",
    "gpu-older-than-release",
    "gpu-fits-stack",
    "driver-below-toolkit",
    "driver-sufficient",
    "memory-mostly-taken",
    "small-allocation-refused",
    "no-memory-left",
    "gpu-before-pascal",
    "gpu-from-turing",
    "gpu-from-ampere",
    "gpu-from-hopper",
    "cudatoolkit-differs",
    "cudnn-differs",
]
_Holds = dict[Conclusion, list[str]]
_MIB = {"k": 1 / 1024, "m": 1, "g": 1024}
_LITTLE_MIB = 600
_CUDA_FACTS = ("tensorflow", "cuda", "cuda_digits", "cuda_major", "cudatoolkit")
_GPU_FACTS = ("capability", "capability_major", "gpu_name")
_GENERATIONS: dict[Conclusion, str] = {
    "gpu-before-pascal": "<6",
    "gpu-from-turing": ">=7.5",
    "gpu-from-ampere": ">=8",
    "gpu-from-hopper": ">=9",
}


@dataclass(frozen=True)
class Conclusions:
    evidence: dict[str, list[str]] = field(default_factory=dict)  # for each thing that holds
    facts: dict[str, str] = field(default_factory=dict)  # for wording the findings


def _concluded(holds: _Holds, facts: dict[str, str] | None = None) -> Conclusions:
    return Conclusions({str(name): lines for name, lines in holds.items()}, facts or {})


def _mebibytes(text: str | None) -> float | None:
    match = re.match(r"(\d+(?:\.\d+)?)([kmg])", text or "")
    return float(match[1]) * _MIB[match[2]] if match else None


def _capability(seen: Observations, matrix: Matrix) -> Version | None:
    if text := seen.first("capability"):
        return Version(text)
    if major := seen.first("capability_major"):
        return Version(f"{major}.{seen.first('capability_minor')}")
    for name in seen.values.get("gpu_name", ()):
        found = {model.compute_capability for model in match_models(name, matrix.gpus)}
        if len(found) == 1:
            return found.pop()
    return None


def _candidate_releases(seen: Observations, matrix: Matrix) -> list[Release]:
    """Those that could have written this log; empty if it does not narrow them at all."""
    if (version := seen.first("tensorflow")) and (release := matrix.release_of(version)):
        return [release]
    releases = list(matrix.releases)
    digits = seen.first("cuda_digits")
    if cuda := seen.first("cuda") or (digits and f"{digits[:-1]}.{digits[-1]}"):
        releases = [each for each in releases if each.built_with.version == Version(cuda)]
    elif major := seen.first("cuda_major"):
        releases = [each for each in releases if each.built_with.version.major == int(major)]
    if "cudnn-7-or-older" in seen.evidence:
        releases = [each for each in releases if each.minimum_cudnn.major <= 7]
    if "tensorflow-before-2-2" in seen.evidence:
        releases = [each for each in releases if each.version < Version("2.2")]
    if wanted := re.match(r"\d+\.\d+", seen.first("cudnn_wanted") or ""):
        releases = [each for each in releases if each.minimum_cudnn == Version(wanted[0])]
    return releases if len(releases) < len(matrix.releases) else []


def infer(seen: Observations, matrix: Matrix) -> Conclusions:
    capability = _capability(seen, matrix)
    releases = _candidate_releases(seen, matrix)
    known = releases[0] if len(releases) == 1 else None
    stack_lines = (
        seen.lines_of(*_CUDA_FACTS)[:1]
        or [
            line
            for name in ("cudnn-7-or-older", "tensorflow-before-2-2")
            for line in seen.evidence.get(name, ())
        ][:1]
    )
    gpu_lines = [*seen.lines_of(*_GPU_FACTS)[:1], *stack_lines]
    parts = [
        Conclusions(seen.evidence, _advice(matrix, releases, capability)),
        Conclusions(facts={fact: next(iter(values)) for fact, values in seen.values.items()}),
        Conclusions(facts=dict(_reworded(seen))),
        _judge_era(seen, releases, stack_lines),
        _judge_gpu(matrix, releases, capability, gpu_lines) if capability else Conclusions(),
        _judge_driver(seen, releases, stack_lines),
        _judge_memory(seen),
        _judge_packages(seen, known) if known and seen.first("tensorflow") else Conclusions(),
    ]
    return Conclusions(
        {name: lines for part in parts for name, lines in part.evidence.items()},
        {name: fact for part in parts for name, fact in part.facts.items()},
    )


def _advice(matrix: Matrix, releases: list[Release], capability: Version | None) -> dict[str, str]:
    if len(releases) <= 1:
        return advice_facts(matrix, releases[0] if releases else None, capability)
    nearest = advice_facts(matrix, releases[-1], capability)
    shares_cuda = len({each.built_with.version for each in releases}) == 1
    shared = ("fitting", "way_out", *(["cuda"] if shares_cuda else []))
    return {
        **advice_facts(matrix, None, capability),
        **{name: nearest[name] for name in shared if name in nearest},
    }


def _reworded(seen: Observations) -> Iterator[tuple[str, str]]:
    """Facts were read in lower case and without spaces."""
    for name in ("cudnn_loaded", "cudnn_wanted"):
        if (text := (seen.first(name) or "").rstrip(".")).isdigit():
            yield name, f"{int(text) // 1000}.{int(text) % 1000 // 100}"
        elif text:
            yield name, text
    if taken := _mebibytes(seen.first("taken_memory")):
        yield "taken_memory", f"{taken:.0f} MB"
    for name in ("library", "symbol_version"):
        if text := seen.first(name) or "":
            original = re.search(re.escape(text), seen.values[name][text], re.IGNORECASE)
            yield name, original[0] if original else text


def _judge_era(seen: Observations, releases: list[Release], lines: list[str]) -> Conclusions:
    signals = seen.evidence
    holds: _Holds = {}
    if releases and all(each.built_with.version.major >= 11 for each in releases):
        holds["stack-from-cuda-11"] = lines
    if (releases and releases[-1].version < Version("2.2")) or "tensorflow-1-format" in signals:
        holds["tensorflow-1"] = lines
    if "getconvolve" in "".join(signals.get("cudnn-handle", ())).lower() or (
        releases and not any(each.has_growth_variable for each in releases)
    ):
        holds["tensorflow-1"] = holds["growth-variable-ignored"] = lines
    if "windows" in signals and releases and all(WIN_64 not in r.gpu_platforms for r in releases):
        holds["release-lacks-windows-gpu"] = lines
    # Without a driver, missing CUDA libraries are the normal state of a machine with no GPU.
    is_fatal = "traceback" in signals or any(
        "importerror" in each.lower() for each in signals.get("library-missing", ())
    )
    if (
        "driver-absent" in signals
        and not is_fatal
        and not {"gpu", "gpu-name", "driver"} & signals.keys()
    ):
        holds["machine-has-no-driver"] = signals["driver-absent"]
    return _concluded(holds)


def _judge_gpu(
    matrix: Matrix, releases: list[Release], capability: Version, lines: list[str]
) -> Conclusions:
    holds = {
        name: lines[:1] for name, span in _GENERATIONS.items() if capability in SpecifierSet(span)
    }
    kinds = [
        {
            fit.judge(matrix, each, each.last_patch.version, stack, capability).kind
            for stack in each.stacks
        }
        for each in releases
    ]
    if kinds and all(each == {FitKind.TOO_NEW} for each in kinds):
        holds["gpu-newer-than-stack"] = lines
    elif kinds and all(each == {FitKind.TOO_OLD} for each in kinds):
        holds["gpu-older-than-release"] = lines
    elif capability < Version("7.5") or (kinds and not any(FitKind.TOO_NEW in e for e in kinds)):
        holds["gpu-fits-stack"] = lines
    return _concluded(holds)


def _judge_driver(seen: Observations, releases: list[Release], lines: list[str]) -> Conclusions:
    platform = WIN_64 if "windows" in seen.evidence else LINUX_64
    floors = sorted(
        (r.built_with.minimum_driver(platform, compiles_ptx=False) for r in releases), key=Version
    )
    holds: _Holds = {}
    if driver := seen.first("driver"):
        branch, lines = driver.partition(".")[0], [*seen.lines_of("driver"), *lines]
        if floors and not driver_is_at_least(branch, floors[0]):
            holds["driver-below-toolkit"] = lines
        # A minimum within the driver's own branch proves nothing: cuDNN may need a later update.
        elif int(branch) > Version(floors[-1] if floors else "524").major:
            holds["driver-sufficient"] = lines
    return _concluded(holds, {"minimum_driver": floors[0]} if floors else {})


def _judge_memory(seen: Observations) -> Conclusions:
    holds: _Holds = {}
    facts = {}
    total = _mebibytes(seen.first("total_memory"))
    for fact in ("free_memory", "taken_memory"):
        available = _mebibytes(seen.first(fact))
        if available is not None and (available < total / 4 if total else available < _LITTLE_MIB):
            holds.setdefault("memory-mostly-taken", seen.lines_of("total_memory", fact))
    # The first request is for all that was free, so a small one shows how little that was.
    if (refused := _mebibytes(seen.first("refused_memory"))) and refused < _LITTLE_MIB:
        holds["small-allocation-refused"] = seen.lines_of("refused_memory")
    if int(seen.first("left_bytes") or 1 << 40) < 300 << 20:
        holds["no-memory-left"] = seen.lines_of("left_bytes")
    rows = seen.values.get("used_of_total", {})
    shares = [
        int(used) / max(int(size), 1) for used, size in (re.findall(r"\d+", row) for row in rows)
    ]
    # A table taken while the program runs shows its own memory, unless it could not even start.
    if shares and shares[0] > 0.85 and "device-created" not in seen.evidence:
        holds.setdefault("memory-mostly-taken", seen.lines_of("used_of_total"))
        facts["idle_gpu"] = str(shares.index(min(shares)) or 1)
    return _concluded(holds, facts)


def _judge_packages(seen: Observations, release: Release) -> Conclusions:
    faulty = {
        f"{cap.name}-outside-caps": cap.name
        for cap in release.caps
        if (version := seen.first(cap.name)) and version not in cap.specifier
    }
    # conda's own builds use other CUDA versions, so only a pip install is held to the wheel's.
    if "pypi" in seen.lines_of("tensorflow")[0]:
        if (toolkit := seen.first("cudatoolkit")) and not release.accepts_cuda(Version(toolkit)):
            faulty["cudatoolkit-differs"] = "cudatoolkit"
        if (cudnn := seen.first("cudnn")) and not release.accepts_cudnn(Version(cudnn)):
            faulty["cudnn-differs"] = "cudnn"
    return Conclusions({name: seen.lines_of("tensorflow", fact) for name, fact in faulty.items()})
