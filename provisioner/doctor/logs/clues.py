"""Works out from a log which framework, release, Python, GPU and environment wrote it."""

import datetime
import re
import shlex
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import PureWindowsPath

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from provisioner.doctor.logs.failing_name import FailingName
from provisioner.doctor.logs.inference import builds_of, driver_cuda
from provisioner.doctor.logs.installs import python_offered, requirements_in
from provisioner.doctor.logs.names import is_paired, last_offering, releases_lacking
from provisioner.doctor.logs.scanner import Observations
from provisioner.doctor.logs.tracebacks import Frame
from provisioner.doctor.setting import Setting, rules_of
from provisioner.frameworks import api_names
from provisioner.frameworks.tensorflow.eras import KERAS_APART_FROM
from provisioner.host.gpu_names import match_models
from provisioner.matrix.framework import DEFAULT, FRAMEWORKS, Framework
from provisioner.matrix.releases import Matrix, Release
from provisioner.system.locations import read_data
from provisioner.system.platforms import LINUX_64, PLATFORMS, WIN_64, Platform
from provisioner.system.quoting import quote

_PYTHON = re.compile(r"(?ai)python([23])\.?(\d{1,2})\b")
_PREFIX = re.compile(r"(?i)([\w ~:.@+/\\-]{1,300})[/\\]lib(?:64)?(?:/python[\d.]+)?")
# A system's Python and conda's base cannot be rebuilt, so the path must say that it is neither.
_ENVIRONMENT = re.compile(r"(?i)envs[/\\][^/\\]+$|env[^/\\]*$")
_MODULE_PATH = re.compile(r"-packages/(tensorflow|keras)(?:_core)?((?:/\w+)+?)(?:/__init__)?\.py$")
_SCRIPT = re.compile(r"(?!-|.*ipykernel_)[^<>]{1,300}\.py")
_IMPORTS = ("import ", "from ")
_EARLY = datetime.timedelta(days=120)  # release candidates and nightly builds come first

_Clue = tuple[Callable[[Release], bool], list[str]]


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


def _platform(seen: Observations) -> Platform:
    if "windows" in seen.evidence:
        return WIN_64
    if "macos" in seen.evidence:
        return PLATFORMS["osx-arm64" if "apple-silicon" in seen.evidence else "osx-64"]
    return LINUX_64


def installed_frames(seen: Observations) -> list[Frame]:
    """Deepest first: an outer one may be a launcher's, such as Jupyter, installed elsewhere."""
    return [f for failure in seen.chain for f in reversed(failure.frames) if f.library_folder]


def _python(seen: Observations, matrix: Matrix) -> Version | None:
    for frame in installed_frames(seen):
        if found := _PYTHON.search(frame.library_folder or ""):
            return Version(f"{found[1]}.{found[2]}")
    if minor := seen.first("python_minor"):
        return Version(f"3.{minor}")
    return python_offered(seen, matrix, _platform(seen))


def prefix_of(frame: Frame) -> str | None:
    found = _PREFIX.fullmatch(frame.library_folder or "")
    return found[1] if found else None


def _located(setting: Setting, frames: list[Frame]) -> Setting:
    path = prefix_of(frames[0]) if frames else None
    if not path or not _ENVIRONMENT.search(path):
        return setting
    if setting.platform.is_windows:
        is_absolute = re.match(r"\w:", path) and not path.endswith("\\")
        return replace(setting, prefix=quote(path, setting.platform)) if is_absolute else setting
    if not path.startswith(("/", "~/")):
        return setting
    typed = f"~{shlex.quote(path[1:])}" if path.startswith("~") else shlex.quote(path)
    return replace(setting, prefix=typed, pip=f"{typed}/bin/python -m pip")


def _with_command(setting: Setting, seen: Observations) -> Setting:
    """The outermost frame is what was started. Under python -m it is Python's own."""
    frames = next((each.frames for each in reversed(seen.chain) if each.frames), ())
    own = [e for e in frames if _SCRIPT.fullmatch(e.path) and not (e.package or e.is_plumbing)]
    command = None
    for first in (each for each in frames[:1] if each.function == "<module>"):
        path = PureWindowsPath(first.path)
        if first in own:
            command = f"python {quote(first.path, setting.platform)}"
        elif path.parent.name == "bin" and not path.name.startswith("-"):
            command = quote(path.name, setting.platform)
    is_listed = "from-a-list" in seen.evidence
    return replace(setting, command=command, has_project=bool(own) or is_listed)


def _has_part(seen: Observations) -> bool:
    return any(each.package == "tensorflow" for each in installed_frames(seen)) or any(
        re.search(r"(?i)\b(tensorflow|keras)\b", f"{e.package} {e.quote}") for e in seen.chain
    )


def _is_foreign(seen: Observations) -> bool:
    """Another framework raised it, or is the only one named, and TensorFlow had no part in it."""
    signals = seen.evidence
    if "other-framework" in signals and "tensorflow-mentioned" not in signals:
        return True
    packages = {frame.package for failure in seen.chain for frame in failure.frames}
    has_other = not packages.isdisjoint(read_data("diagnoses")["other_frameworks"])
    return (has_other or "other-framework-error" in signals) and not _has_part(seen)


def _other_framework(seen: Observations) -> Framework | None:
    """Whose a foreign failure is, if envforge knows it. The deepest frame speaks first."""
    others = read_data("diagnoses")["other_frameworks"]
    raiser = next((e.package for e in installed_frames(seen) if e.package in others), None)
    for each in FRAMEWORKS.values():
        is_named = each.module in others and f"{each.name}-mentioned" in seen.evidence
        if raiser in each.modules if raiser else is_named:
            return each
    return None


def framework_in(seen: Observations, present: Sequence[Framework]) -> Framework:
    """Whose failure it is. Of those that are `present`, the first where the log does not say."""
    found = _other_framework(seen) if _is_foreign(seen) else DEFAULT if _has_part(seen) else None
    return found if found and found in present else present[0]


def _with_cuda_limits(setting: Setting, seen: Observations, matrix: Matrix) -> Setting:
    driver, nvcc = seen.first("driver"), seen.first("nvcc")
    if cuda := driver_cuda(seen):  # the first driver to serve that CUDA stands in for it
        served = [each for each in matrix.toolkits if each.version <= cuda]
        floors = [e.minimum_driver(setting.platform, compiles_ptx=True) for e in served[-1:]]
        driver = driver or next((each.partition(".")[0] for each in floors), None)
    return replace(setting, driver=driver, nvcc=Version(nvcc) if nvcc else None)


def _build_clues(seen: Observations) -> Iterator[_Clue]:
    """By the cards that it says it has kernels for. Most people have PyPI's build."""
    if listed := re.findall(r"(\d{1,2})(\d)", seen.first("architectures") or ""):
        sass, lines = {Version(".".join(e)) for e in listed}, seen.lines_of("architectures")
        yield lambda each: {*each.kernels[0].sass} == sass, lines


def _cuda_clues(seen: Observations) -> Iterator[_Clue]:
    digits = seen.first("cuda_digits")
    lines = seen.lines_of("cuda", "cuda_digits", "cuda_major")
    if cuda := seen.first("cuda") or (digits and f"{digits[:-1]}.{digits[-1]}"):
        yield (
            lambda each: any(e.built_with.version == Version(cuda) for e in builds_of(each)),
            lines,
        )
    elif major := seen.first("cuda_major"):
        yield (
            lambda each: any(e.built_with.version.major == int(major) for e in builds_of(each)),
            lines,
        )
    if wanted := re.match(r"\d+\.\d+", seen.first("cudnn_wanted") or ""):
        yield lambda each: each.minimum_cudnn == Version(wanted[0]), seen.lines_of("cudnn_wanted")


def _among(versions: SpecifierSet | set[Version]) -> Callable[[Release], bool]:
    return lambda release: release.version in versions


def _having(frames: list[Frame], package: str) -> Iterator[set[Version]]:
    """For each frame in the package, the versions that have its module."""
    for frame in frames:
        inside = _MODULE_PATH.search(frame.path.replace("\\", "/"))
        if inside and inside[1] == package:
            found = api_names.look_up(package + inside[2].replace("/", "."))
            if found and (versions := found.confirmed if package == "keras" else found.possible):
                yield set(versions)


def _paired_with(keras: set[Version]) -> Callable[[Release], bool]:
    return lambda release: any(is_paired(release, "keras", each) for each in keras)


def _clues(
    seen: Observations, name: FailingName | None, setting: Setting, framework: Framework
) -> Iterator[_Clue]:
    """The firmest first."""
    if version := seen.first(framework.module):
        yield _among({Version(version)}), seen.lines_of(framework.module)
    yield from _build_clues(seen) if framework.index else ()
    yield from _cuda_clues(seen)
    for signal, span in rules_of(framework)["releases"].items():
        if signal in seen.evidence:
            yield _among(SpecifierSet(span)), seen.evidence[signal]
    if (python := setting.python) and f"{framework.name}-mentioned" in seen.evidence:
        yield lambda each: python in each.pythons(LINUX_64), []
    if seen.day:
        latest = seen.day + _EARLY
        yield lambda each: each.patches[each.gpu_distribution][0].date <= latest, []
    frames = installed_frames(seen)
    for versions in _having(frames, framework.module):
        yield _among(versions), []
    # A Keras that cannot be imported, or lacks something of TensorFlow, may be the wrong one.
    is_keras_sound = not (name and name.failure.package == "keras") and not any(
        each.package == "keras" and each.function == "<module>" and each.source.startswith(_IMPORTS)
        for each in frames
    )
    for versions in _having(frames, "keras") if is_keras_sound else ():
        if min(versions) >= KERAS_APART_FROM:
            yield _paired_with(versions), []
    if name:
        yield _among(releases_lacking(name, framework)), []


def _period(seen: Observations, name: FailingName | None, matrix: Matrix) -> Release | None:
    """The release that the failing code belongs with, if that is an old one."""
    last = last_offering(name, matrix.framework) if name else None
    if last and last < matrix.releases[-1].version:
        return matrix.release_of(last)
    if "standalone-keras-frame" in seen.evidence:  # 1.15 runs every Keras 2 that has backends
        return [each for each in matrix.releases if each.version.major == 1][-1]
    return None


def work_out(
    seen: Observations, name: FailingName | None, known: Setting | None, matrix: Matrix
) -> tuple[Setting, list[str]]:
    """Also gives the lines that told the release. What is `known` comes before the log."""
    setting = known or Setting()
    if setting.python is None:  # no environment is at hand
        setting = replace(setting, platform=_platform(seen), python=_python(seen, matrix))
        setting = _located(setting, installed_frames(seen))
    setting = replace(_with_command(setting, seen), quoted=(*requirements_in(seen, "quoted"),))
    if _is_foreign(seen) and _other_framework(seen) is not matrix.framework:
        return replace(setting, is_foreign=True), []  # its CUDA tells nothing of this one
    if matrix.releases[0].is_bundled:
        setting = _with_cuda_limits(setting, seen, matrix)
    releases = setting.releases or matrix.releases
    told: list[str] = []
    for fits, lines in _clues(seen, name, setting, matrix.framework):
        # A clue that nothing fits comes from an unofficial build, or from another run.
        if 0 < len(narrower := tuple(filter(fits, releases))) < len(releases):
            releases, told = narrower, [*told, *lines]
    is_narrowed = len(releases) < len(matrix.releases)
    capability = _capability(seen, matrix)
    setting = replace(setting, wanted=setting.wanted or _period(seen, name, matrix))
    return replace(setting, releases=releases if is_narrowed else (), capability=capability), told
