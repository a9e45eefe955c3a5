"""Each patch and Python of one release, on its best stack; or what prevents them all."""

import datetime
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from provisioner.frameworks.tensorflow import bridges
from provisioner.matrix.fit import DriverFloor, Fit, FitKind, driver_floor, judge
from provisioner.matrix.releases import CPU, OFFICIAL, Matrix, Patch, Release, Stack
from provisioner.model.request import Gpu, Request, Target, driver_is_at_least
from provisioner.model.route import LocalCuda
from provisioner.requirements import Rule, admits_minor
from provisioner.resolver.local_stack import local_stack
from provisioner.system.platforms import Platform, System

NO_ROUTE = "route-unavailable"


@dataclass(frozen=True)
class Obstacle:
    code: str
    summary: str
    cause: str = ""
    hints: tuple[str, ...] = ()


@dataclass(frozen=True)
class Candidate:
    release: Release
    distribution: str
    patch: Patch
    python: Version
    platform: Platform
    stack: Stack | None = None
    fits: tuple[Fit, ...] = ()
    driver: DriverFloor | None = None
    obstacle: Obstacle | None = None  # one that --allow-unsupported may pass

    @property
    def title(self) -> str:
        return f"{self.release.framework} {self.patch.version}"

    @property
    def version(self) -> Version:
        """As its wheel has it."""
        release, version = self.release, self.patch.version
        return Version(f"{version}+{release.build}") if release.is_variant else version

    @property
    def minimum_driver(self) -> str | None:
        return self.driver.version if self.driver else None

    @property
    def cuda_rules(self) -> tuple[Rule, ...]:
        return (*self.stack.pypi, *self.release.cuda_packages) if self.stack else ()


def candidates_of(
    matrix: Matrix,
    release: Release,
    request: Request,
    target: Target,
    versions: SpecifierSet,
    pythons: SpecifierSet,
    *,
    old_keras: bool = False,
) -> list[Candidate] | Obstacle:
    """The best patch first, and within it the newest Python."""
    platform = target.platform
    cpu = request.cpu or not (platform.has_cuda_builds or target.is_named or request.route.cuda)
    builds = _builds(matrix, release, replace(request, cpu=cpu), target)
    if isinstance(builds, Obstacle):
        return builds
    request, outcomes = replace(request, cpu=cpu), list[list[Candidate] | Obstacle]()
    for each in builds:
        found = _of_build(matrix, each.on(platform), request, target, versions, pythons, old_keras)
        if isinstance(found, list) and not found[0].obstacle:
            return found
        outcomes.append(found)
    offered = [each for each in outcomes if isinstance(each, list)]
    return min(offered, key=lambda each: _unusable_gpus(each[0])) if offered else outcomes[0]


def _of_build(
    matrix: Matrix,
    release: Release,
    request: Request,
    target: Target,
    versions: SpecifierSet,
    pythons: SpecifierSet,
    old_keras: bool,
) -> list[Candidate] | Obstacle:
    platform, local, cpu = target.platform, request.route.cuda, request.cpu
    release = replace(release, repairs=release.repairs_on(platform)) if release.repairs else release
    if not cpu and platform not in release.gpu_platforms:
        return _no_gpu_build(release, platform)
    distribution = release.distribution(platform, cpu=cpu)
    patches = _patches(release, distribution, platform, versions, request.as_of)
    if isinstance(patches, Obstacle):
        return patches
    found: list[Candidate] = []
    for patch in by_preference(release, patches, () if cpu else target.gpus):
        fitting = [e for e in patch.pythons[platform] if admits_minor(pythons, e)]
        if not fitting:
            continue
        bare = Candidate(release, distribution, patch, fitting[0], platform)
        judged = bare if cpu else _with_cuda(matrix, bare, local, target)
        if isinstance(judged, Obstacle):
            return judged
        if request.route.bridge:
            changed = bridges.bridged(matrix, judged.release, old_keras=old_keras)
            judged = replace(judged, release=changed)
        found += (replace(judged, python=each) for each in reversed(fitting))
    return found or _no_wheel_for(release, patches, platform, pythons)


def in_words(versions: SpecifierSet) -> str:
    return re.sub(r"^==([^,]*?)(\.\*)?$", r"\1", str(versions)) or "latest"


def _with_cuda(
    matrix: Matrix, bare: Candidate, local: LocalCuda | None, target: Target
) -> Candidate | Obstacle:
    candidate = _on_best_stack(matrix, bare, target)
    if _unusable_gpus(candidate) and (repaired := matrix.repaired.get(bare.release.version)):
        mended = _on_best_stack(matrix, replace(bare, release=repaired), target)
        candidate = min(candidate, mended, key=_unusable_gpus)
    return _on_local_cuda(matrix, candidate, local, target) if local else candidate


def _builds(
    matrix: Matrix, release: Release, request: Request, target: Target
) -> list[Release] | Obstacle:
    """The best first: PyPI's, unless a variant spares a CPU plan its CUDA or is there already."""
    route, platform = request.route, target.platform
    if route.bridge and not bridges.serves(route, release):
        hosts, gift = ("2.x", "that interface") if route.tf1 else ("2.16 and later", "Keras 2")
        summary = f"--{route.bridge} is for {hosts}; {release.title} has {gift} already."
        return Obstacle(code=NO_ROUTE, summary=summary)
    if route.build not in matrix.builds and not request.is_build_typed:
        own = [] if target.is_pypi_only else [e for e in release.variants if e.pythons(platform)]
        if request.cpu:
            has_cuda = platform in release.gpu_platforms
            return [*(each for each in own if each.build == CPU and has_cuda), release]
        every = [e for e in (release, *own) if e.build != CPU and platform in e.gpu_platforms]
        return sorted(every, key=lambda each: each.build != route.build) or [release]
    if route.build == OFFICIAL:
        return [release]
    built = matrix.build_of(release, route.build)
    if built is None or request.cpu != (built.build == CPU) or not built.pythons(platform):
        what = "the CPU" if request.cpu else str(platform)
        summary = f"--build {route.build} has no {release.title} for {what}."
        return Obstacle(code=NO_ROUTE, summary=summary)
    return [built]


def _on_local_cuda(
    matrix: Matrix, candidate: Candidate, local: LocalCuda, target: Target
) -> Candidate | Obstacle:
    assert candidate.stack is not None
    release, platform = candidate.release, target.platform
    # A release's stacks differ in their lists of libraries.
    likes = [each for each in (candidate.stack, *release.stacks) if platform in each.libraries]
    outcomes = [local_stack(matrix, release, like, local, platform) for like in likes]
    if stack := next((each for each in outcomes if isinstance(each, Stack)), None):
        return on_stack(matrix, candidate, stack, target)
    faults = ("\n".join(each) for each in outcomes if isinstance(each, list))
    return Obstacle(
        code="cuda-from-unfit",
        summary=f"{candidate.release.title} cannot use the CUDA in {local}.",
        cause=min(faults, key=len),
        hints=("--cuda-from can be given again, for a cuDNN or libraries in another folder",),
    )


def by_preference(release: Release, patches: Sequence[Patch], gpus: Sequence[Gpu]) -> list[Patch]:
    """The newest first, unless it has dropped native code that spares these GPUs a long wait."""
    capabilities = [gpu.compute_capability for gpu in gpus if gpu.compute_capability]

    def without_code(patch: Patch) -> int:
        kernels = release.kernels_of(patch.version)[0]
        return sum(not kernels.has_native_code(each) for each in capabilities)

    newest_first = patches[::-1]
    return sorted(newest_first, key=without_code)


def _on_best_stack(matrix: Matrix, bare: Candidate, target: Target) -> Candidate:
    stacks = (each for each in bare.release.stacks if target.platform in each.libraries)
    candidates = (on_stack(matrix, bare, each, target) for each in stacks)
    return min(candidates, key=lambda candidate: _drawbacks(candidate, target))


def _unusable_gpus(candidate: Candidate) -> int:
    return sum(fit.is_impossible for fit in candidate.fits)


def on_stack(matrix: Matrix, candidate: Candidate, stack: Stack, target: Target) -> Candidate:
    """The same wheel with this CUDA, judged for the target's GPUs and driver."""
    release = candidate.release
    fits = tuple(
        judge(matrix, release, candidate.patch.version, stack, gpu.compute_capability)
        for gpu in target.gpus
    )
    driver = driver_floor(matrix, stack, fits, target.platform)
    obstacle = _gpu_obstacle(matrix, release, target.gpus, fits) or _driver_obstacle(
        release, stack, target, driver, fits
    )
    return replace(candidate, stack=stack, fits=fits, driver=driver, obstacle=obstacle)


def predates(stack: Stack, gpu: Gpu) -> bool:
    return gpu.compute_capability is not None and gpu.compute_capability > stack.highest_capability


def _drawbacks(candidate: Candidate, target: Target) -> tuple[int, bool, int]:
    """Ties go to the release's first stack, so a GPU moves it only when it must."""
    assert candidate.stack is not None
    too_new = sum(predates(candidate.stack, gpu) for gpu in target.gpus)
    return _unusable_gpus(candidate), candidate.obstacle is not None, too_new


def _no_gpu_build(release: Release, platform: Platform) -> Obstacle:
    if platform.is_windows:
        return Obstacle(
            code="windows-gpu-unsupported",
            summary=f"{release.title} has no GPU build for native Windows.",
            cause="Its Linux build can use the GPU in WSL2, through the driver that Windows has.",
            hints=(
                "for WSL2, run `wsl --install`, install envforge inside it, and run there: "
                f"envforge create {release.framework.option} {release.version}",
            ),
        )
    return Obstacle(
        code="platform-unsupported",
        summary=f"{release.title} has no CUDA build for {platform}.",
        cause=without_cuda(release, platform),
        hints=("to plan for an x86 Linux machine from here, add --platform linux-64",),
    )


def without_cuda(release: Release, platform: Platform) -> str:
    if platform.system is System.MACOS:
        return f"No {release.framework} for macOS can use an NVIDIA GPU."
    if release.is_bundled:
        return "envforge knows its builds for NVIDIA's GPUs on x86-64 only."
    return (
        "The official wheel for Arm cannot use the GPU of a GH200 or a Jetson; "
        "NVIDIA publishes its own builds for those."
    )


def _title(release: Release, patches: Sequence[Patch]) -> str:
    return f"{release.framework} {patches[0].version if len(patches) == 1 else release.version}"


def _patches(
    release: Release,
    distribution: str,
    platform: Platform,
    versions: SpecifierSet,
    as_of: datetime.date | None,
) -> list[Patch] | Obstacle:
    offered = release.patches.get(distribution, ())
    patches = [each for each in offered if each.version in versions and platform in each.pythons]
    name = _title(release, patches)
    if not patches:
        summary = f"{name} has no wheel for {platform} that matches {in_words(versions)}."
        return Obstacle(code="platform-unsupported", summary=summary)
    if as_of and patches[0].date > as_of:
        summary = f"{name} came out on {patches[0].date}, after {as_of}."
        return Obstacle("not-yet-released", summary, hints=("give a later --as-of date",))
    return [each for each in patches if not as_of or each.date <= as_of]


def _no_wheel_for(
    release: Release, patches: Sequence[Patch], platform: Platform, pythons: SpecifierSet
) -> Obstacle:
    offered = sorted({python for patch in patches for python in patch.pythons[platform]})
    return Obstacle(
        code="python-unsupported",
        summary=f"{_title(release, patches)} has no wheel for Python {in_words(pythons)}.",
        cause=f"It has wheels for Python {', '.join(map(str, offered))}.",
        hints=(f"use --python {offered[-1]}; envforge installs that Python for you",),
    )


def _gpu_obstacle(
    matrix: Matrix, release: Release, gpus: tuple[Gpu, ...], fits: tuple[Fit, ...]
) -> Obstacle | None:
    for gpu, fit in zip(gpus, fits, strict=True):
        if fit.is_impossible and gpu.compute_capability:
            hints = matrix.pair_texts(release, gpu.compute_capability, "hint")
            if not all(each.is_impossible for each in fits):
                hints.append("plan for the other GPUs alone, with --gpu or CUDA_VISIBLE_DEVICES")
            summary = f"{release.title} cannot be used with {gpu}."
            return Obstacle(code=fit.kind, summary=summary, cause=fit.why, hints=tuple(hints))
    return None


def _driver_obstacle(
    release: Release, stack: Stack, target: Target, floor: DriverFloor, fits: tuple[Fit, ...]
) -> Obstacle | None:
    minimum = floor.version
    if target.driver_version is None or driver_is_at_least(target.driver_version, minimum):
        return None
    cause = f"CUDA {stack.toolkit.version} needs driver {minimum} or newer"
    if floor.ptx_version:
        cause = (
            f"Many of its kernels for this GPU are PTX {floor.ptx_version}, "
            f"which needs driver {minimum} or newer"
        )
    elif any(fit.kind is FitKind.JIT for fit in fits):
        cause += " to compile the kernels for this GPU"
    summary = f"{release.title} cannot be used with driver {target.driver_version}."
    hint = f"or update the NVIDIA driver to {minimum} or newer"
    return Obstacle("driver-too-old", summary, f"{cause}.", (hint,))
