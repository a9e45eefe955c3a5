"""Whether an environment's CUDA fits its framework and this machine, and is the one in use."""

import re
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from packaging.version import Version

from provisioner.doctor.advice import general_facts
from provisioner.doctor.checks import loader
from provisioner.doctor.checks.environment import Environment
from provisioner.doctor.findings import Confidence, Finding
from provisioner.host.devices import Detection
from provisioner.matrix import fit
from provisioner.matrix.cuda_owners import contested
from provisioner.matrix.releases import Release, Stack
from provisioner.model.request import driver_is_at_least
from provisioner.system.quoting import quote

_SAME_FOLDER = ("cudnn", "nccl")  # for every CUDA; most other libraries moved with CUDA 13


def _installed(environment: Environment, pattern: str) -> tuple[str, Version] | None:
    inventory = environment.inventory
    found = [(each.name, str(each.version)) for each in inventory.distributions]
    found += [(each.name, each.version) for each in inventory.conda.values()]
    for name, text in found:
        if re.fullmatch(pattern, name) and (number := re.match(r"(?a)\d+(\.\d+)*", text)):
            return name, Version(number[0])
    return None


def check_cuda(environment: Environment, host: Detection) -> Iterator[Finding]:
    release = environment.release
    lock = environment.inventory.lock
    if release and release.is_bundled:
        yield from _bundled(environment, host)
        return
    if release is None or environment.is_guest or not environment.is_cuda_wheel:
        return  # a guest that brings no CUDA is meant for the CPU
    toolkit = _installed(environment, r"cudatoolkit|cuda-cudart|nvidia-cuda-runtime(-cu\d+)?")
    cudnn = _installed(environment, r"cudnn|nvidia-cudnn-cu\d+")
    stack = release.stacks[0]
    if lock and lock.plan.cuda and lock.plan.cudnn:
        stack = environment.matrix.stack_at(stack, lock.plan.cuda, lock.plan.cudnn) or stack
    platform = environment.prefix.platform
    needed = lock.runtime.libraries if lock else stack.essential_libraries(platform)
    own = {name: path for name in needed if (path := environment.own_library(name))}
    missing = [name for name in needed if name not in own]
    needs = f"TensorFlow {environment.version} needs"
    if toolkit and not release.accepts_cuda(toolkit[1]) and any("cudnn" not in e for e in missing):
        summary = f"{needs} CUDA {release.built_with.version}."
        evidence = [environment.label, "{} {}".format(*toolkit)]
        yield environment.finding("cuda-library-missing", summary, evidence)
    if cudnn and not release.accepts_cudnn(cudnn[1]):
        summary = f"{needs} cuDNN {environment.facts['cudnn_wanted']}."
        evidence = [environment.label, "{} {}".format(*cudnn)]
        yield environment.finding("cudnn-version-mismatch", summary, evidence)
        missing = [name for name in missing if "cudnn" not in name]
    if missing and not lock:
        # With no GPU and no CUDA of its own, it is simply a CPU environment.
        missing = loader.absent_from_system(missing) if host.gpus or toolkit else []
    if missing:
        summary = "CUDA libraries that TensorFlow needs are missing."
        yield environment.finding("cuda-library-missing", summary, [", ".join(missing)])
    own_cudnn = next((path for name, path in own.items() if "cudnn" in name), None)
    if own_cudnn and loader.is_out_of_reach(environment, own_cudnn):
        summary = f"cuDNN is installed where TensorFlow {environment.version} does not look for it."
        yield environment.finding("cuda-library-missing", summary, [str(own_cudnn)])
    yield from _overwritten(environment)
    yield from _shadowing(environment, own)
    if lock and lock.plan.repairs:
        release = environment.matrix.repaired.get(release.version, release)
    yield from _gpu_fit(environment, host, release, [stack] if lock else release.stacks)


def _bundled(environment: Environment, host: Detection) -> Iterator[Finding]:
    """Its CUDA came with it, so what matters is which build it is."""
    lock, installed = environment.inventory.lock, environment.installed
    cards = [each for each in host.gpus if each.visible and each.compute_capability]
    if not environment.is_cpu_build:
        yield from _overwritten(environment)
        if build := installed and environment.build_of(installed):
            yield from _gpu_fit(environment, host, build, build.stacks)
    elif cards and not (lock and lock.plan.cuda is None):  # which was asked for
        summary = f"{environment.title} is a CPU build, so it cannot use this machine's GPU."
        advice = _advice(environment, host, Version(str(cards[0].compute_capability)))
        evidence = [environment.label, cards[0].name]
        yield environment.finding("cpu-only-build", summary, evidence, "likely", **advice)


def _advice(environment: Environment, host: Detection, capability: Version) -> dict[str, str]:
    has_builds = environment.release and environment.release.is_bundled
    driver = host.driver_version if has_builds else None
    setting = replace(environment.setting, capability=capability, driver=driver)
    return general_facts(environment.matrix, setting)


def _overwritten(environment: Environment) -> Iterator[Finding]:
    """Builds for two CUDAs share a folder, and their file names if the major version is one."""
    versions = {e.name: e.version for e in environment.inventory.distributions if e.version}
    owners = contested((), versions)
    for library in _SAME_FOLDER:
        names = owners.get(library, [])
        if len({versions[name].major for name in names}) < len(names):
            summary = f"Two packages own the files of {library}, and the later one has won."
            evidence = [f"{name} {versions[name]}" for name in names]
            yield environment.finding("cuda-duplicated", summary, evidence)


def _shadowing(environment: Environment, libraries: dict[str, Path]) -> Iterator[Finding]:
    platform, evidence = environment.prefix.platform, []
    for name, path in libraries.items():
        first = next((each / name for each in loader.search_path() if (each / name).exists()), None)
        if first and not first.samefile(path):
            evidence.append(f"{first} comes before {path}")
    if evidence:
        summary = "Another CUDA comes first on the library path."
        if environment.has_hook:
            summary += " TensorFlow still loads its own, unless something else loads CUDA first."
        confidence: Confidence = "possible" if environment.has_hook else "likely"
        facts = {"variable": platform.library_path_variable}
        yield environment.finding("cuda-shadowed", summary, evidence[:3], confidence, **facts)
    site, other = environment.inventory.site_packages, shutil.which("ptxas")
    own = site / "nvidia" / "cuda_nvcc" / "bin" / platform.program_file("ptxas") if site else None
    # The start-up hook puts the environment's ptxas first.
    if own and own.exists() and other and not own.samefile(other) and not environment.has_hook:
        summary = "XLA may take the ptxas on PATH instead of the environment's."
        evidence, facts = [f"{other} comes before {own}"], {"ptxas_folder": quote(own.parent)}
        yield environment.finding("cuda-shadowed", summary, evidence, "possible", **facts)


def _gpu_fit(
    environment: Environment, host: Detection, release: Release, stacks: Sequence[Stack]
) -> Iterator[Finding]:
    version, matrix = environment.version, environment.matrix
    assert version is not None
    for gpu in host.gpus:
        if not gpu.visible or gpu.compute_capability is None:
            continue
        capability = Version(gpu.compute_capability)
        fits = [fit.judge(matrix, release, version, each, capability) for each in stacks]
        evidence = [environment.label, f"{gpu.name}, compute capability {capability}"]
        if all(each.is_impossible for each in fits):
            advice = _advice(environment, host, capability)
            summary = f"This {matrix.framework} cannot use the GPU. {fits[0].why}"
            yield environment.finding(fits[0].kind, summary, evidence, **advice)
            continue
        floors = [
            fit.driver_floor(matrix, stack, [each], environment.prefix.platform).version
            for stack, each in zip(stacks, fits, strict=True)
            if not each.is_impossible
        ]
        minimum = min(floors, key=Version)
        if host.driver_version and not driver_is_at_least(host.driver_version, minimum):
            summary = f"Driver {host.driver_version} is older than the {minimum} that it needs."
            advice = _advice(environment, host, capability) | {"minimum_driver": minimum}
            yield environment.finding("driver-too-old", summary, evidence, **advice)
