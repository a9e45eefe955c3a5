"""Judges how the stack, GPU, driver and listed packages of a log fit with each other."""

import re
from collections.abc import Iterator

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from provisioner.doctor.logs.crash import Conclusion
from provisioner.doctor.logs.scanner import Observations
from provisioner.doctor.setting import Setting, rules_of
from provisioner.matrix import fit
from provisioner.matrix.fit import FitKind
from provisioner.matrix.releases import CPU, Matrix, Release
from provisioner.model.request import driver_is_at_least
from provisioner.system.locations import read_data
from provisioner.system.platforms import LINUX_64, WIN_64

_MIB = {"k": 1 / 1024, "m": 1, "g": 1024}
_LITTLE_MIB = 600
_ABOUT_THE_GPU = re.compile(r"(?i)gpu|cuda|cudnn|libcu|dll load")
_GPU_FACTS = ("capability", "capability_major", "gpu_name")


def _mebibytes(text: str | None) -> float | None:
    match = re.match(r"(\d+(?:\.\d+)?)([kmg])", text or "")
    return float(match[1]) * _MIB[match[2]] if match else None


def builds_of(release: Release) -> list[Release]:
    """Those for a GPU. A log seldom says which one it is."""
    return [each for each in (release, *release.variants) if each.build != CPU]


def driver_cuda(seen: Observations) -> Version | None:
    """The newest CUDA that the driver serves, which it gives as 11040 for 11.4."""
    number = int(seen.first("driver_cuda") or 0)
    return Version(f"{number // 1000}.{number % 1000 // 10}") if number else None


def _official(seen: Observations, setting: Setting) -> list[Release]:
    """NVIDIA and conda build releases for another CUDA, of which the matrix says nothing."""
    major = seen.first("cuda_major")
    builds = (build for each in setting.releases for build in builds_of(each))
    return [e for e in builds if major in (None, str(e.built_with.version.major))]


def _driver_floors(seen: Observations, setting: Setting) -> list[str]:
    platform = WIN_64 if "windows" in seen.evidence else LINUX_64
    toolkits = (each.built_with for each in _official(seen, setting))
    return sorted((e.minimum_driver(platform, compiles_ptx=False) for e in toolkits), key=Version)


def judge_stack(
    seen: Observations, setting: Setting, told: list[str], matrix: Matrix
) -> Iterator[Conclusion]:
    """`told` holds the line that gave the release away."""
    yield from _judge_spans(seen, setting, told, matrix)
    yield from _judge_era(seen, setting.releases, told)
    capability = setting.capability
    if capability and (fits := _gpu_fit(matrix, _official(seen, setting), capability)):
        yield Conclusion(fits, [*seen.lines_of(*_GPU_FACTS)[:1], *told])
    if driver := seen.first("driver"):
        lines = [*seen.lines_of("driver"), *told]
        yield from _judge_driver(driver, _driver_floors(seen, setting), lines)
    yield from _judge_memory(seen)
    first_nvcc = read_data("sdists")["compilers"]["nvcc_from"]
    if setting.nvcc and Version(seen.first("cuda") or "0").major >= first_nvcc:
        yield Conclusion("nvcc-is-packaged", [])
    if setting.release and seen.first(matrix.framework.module) == str(setting.release.version):
        yield from _judge_packages(seen, setting.release)


def stack_facts(seen: Observations, setting: Setting) -> Iterator[tuple[str, str]]:
    """Later ones replace earlier ones, which were read in lower case and without spaces."""
    yield from ((fact, next(iter(values))) for fact, values in seen.values.items())
    # Of several builds, the one that failed need not be the one that asks least.
    if not driver_cuda(seen) and (floors := _driver_floors(seen, setting)):
        yield "minimum_driver", floors[0]
    if cuda := driver_cuda(seen):
        yield "driver_cuda", str(cuda)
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


def _judge_spans(
    seen: Observations, setting: Setting, told: list[str], matrix: Matrix
) -> Iterator[Conclusion]:
    own = rules_of(matrix.framework).get("spans", {})
    spans = {**read_data("diagnoses")["spans"], "release": {}, "cuda": {}, **own}
    subjects: dict[str, tuple[list[Version | None], list[str]]] = {
        "release": ([each.version for each in setting.releases], told),
        "cuda": ([each.built_with.version for each in setting.releases], told),
        "capability": ([setting.capability], seen.lines_of(*_GPU_FACTS)[:1]),
        "python": ([setting.python], []),
    }
    for subject, (versions, lines) in subjects.items():
        for name, span in spans[subject].items():
            if versions and all(each and each in SpecifierSet(span) for each in versions):
                yield Conclusion(name, lines)


def _judge_era(
    seen: Observations, releases: tuple[Release, ...], lines: list[str]
) -> Iterator[Conclusion]:
    signals = seen.evidence
    is_growth_ignored = "getconvolve" in "".join(signals.get("cudnn-handle", ())).lower() or (
        releases and not any(each.has_growth_variable for each in releases)
    )
    if is_growth_ignored:
        yield Conclusion("growth-variable-ignored", lines)
    if is_growth_ignored or "tensorflow-1-format" in signals:
        yield Conclusion("tensorflow-1", lines)
    if (seen.first("tensorflow") or "").startswith("0.") and seen.chain:
        yield Conclusion("tensorflow-0", [*seen.lines_of("tensorflow"), seen.chain[-1].quote])
    if "windows" in signals and releases and all(WIN_64 not in r.gpu_platforms for r in releases):
        yield Conclusion("release-lacks-windows-gpu", lines)
    if releases and all(each.gpu_distribution != each.framework.module for each in releases):
        yield Conclusion("plain-name-lacks-cuda", lines)
    # Without a driver, missing CUDA libraries are the normal state of a machine with no GPU.
    is_fatal = any(_ABOUT_THE_GPU.search(each.message) for each in seen.chain)
    has_gpu = {"gpu", "gpu-name", "driver"} & signals.keys()
    if "driver-absent" in signals and not (is_fatal or has_gpu):
        yield Conclusion("machine-has-no-driver", signals["driver-absent"])


def _gpu_fit(matrix: Matrix, releases: list[Release], capability: Version) -> str | None:
    kinds = {
        fit.judge(matrix, each, each.last_patch.version, stack, capability).kind
        for each in releases
        for stack in each.stacks
    }
    if kinds == {FitKind.TOO_NEW}:
        return "gpu-newer-than-stack"
    if kinds == {FitKind.TOO_OLD}:
        return "gpu-older-than-release"
    fits = capability < Version("7.5") or (kinds and FitKind.TOO_NEW not in kinds)
    return "gpu-fits-stack" if fits else None


def _judge_driver(driver: str, floors: list[str], lines: list[str]) -> Iterator[Conclusion]:
    branch = driver.partition(".")[0]
    if floors and not driver_is_at_least(branch, floors[0]):
        yield Conclusion("driver-below-toolkit", lines)
    # A minimum within the driver's own branch proves nothing: cuDNN may need a later update.
    elif int(branch) > Version(floors[-1] if floors else "524").major:
        yield Conclusion("driver-sufficient", lines)
    elif floors and Version(driver).release < Version(floors[-1]).release[:2]:
        yield Conclusion("driver-below-update", lines, facts={"minimum_driver": floors[-1]})


def _judge_memory(seen: Observations) -> Iterator[Conclusion]:
    """Of two conclusions with one name the later counts, so the best evidence comes last."""
    rows = (re.findall(r"\d+", row) for row in seen.values.get("used_of_total", {}))
    shares = [int(used) / max(int(size), 1) for used, size in rows]
    # A table taken while the program runs shows its own memory, unless it could not even start.
    if shares and shares[0] > 0.85 and "device-created" not in seen.evidence:
        facts = {"idle_gpu": str(shares.index(min(shares)) or 1)}
        yield Conclusion("memory-mostly-taken", seen.lines_of("used_of_total"), facts=facts)
    total = _mebibytes(seen.first("total_memory"))
    for fact in ("taken_memory", "free_memory"):
        available = _mebibytes(seen.first(fact))
        if available is not None and available < (total / 4 if total else _LITTLE_MIB):
            yield Conclusion("memory-mostly-taken", seen.lines_of("total_memory", fact))
    # The first request is for all that was free, so a small one shows how little that was.
    if (refused := _mebibytes(seen.first("refused_memory"))) and refused < _LITTLE_MIB:
        yield Conclusion("small-allocation-refused", seen.lines_of("refused_memory"))
    if int(seen.first("left_bytes") or 1 << 40) < 300 << 20:
        yield Conclusion("no-memory-left", seen.lines_of("left_bytes"))


def _judge_packages(seen: Observations, release: Release) -> Iterator[Conclusion]:
    module = release.framework.module
    for cap in release.caps:
        if (version := seen.first(cap.name)) and version not in cap.specifier:
            yield Conclusion(f"{cap.name}-outside-caps", seen.lines_of(module, cap.name))
    # conda's own builds use other CUDA versions, so only a pip install is held to the wheel's.
    if "pypi" in seen.lines_of(module)[0] and not release.is_bundled:
        if (toolkit := seen.first("cudatoolkit")) and not release.accepts_cuda(Version(toolkit)):
            yield Conclusion("cudatoolkit-differs", seen.lines_of("tensorflow", "cudatoolkit"))
        if (cudnn := seen.first("cudnn")) and not release.accepts_cudnn(Version(cudnn)):
            yield Conclusion("cudnn-differs", seen.lines_of("tensorflow", "cudnn"))
