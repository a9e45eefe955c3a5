"""Faults of the machine and the shell, which no reinstalling mends."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from provisioner.doctor.advice import cure_facts
from provisioner.doctor.checks.environment import Environment
from provisioner.doctor.findings import Finding, make_finding
from provisioner.doctor.setting import Cure, Setting, spanned
from provisioner.frameworks.tensorflow.eras import AVX_FROM
from provisioner.host import nvidia_smi
from provisioner.host.devices import Detection
from provisioner.matrix.files import load_matrix
from provisioner.model.request import driver_is_at_least
from provisioner.payload.probe.cards import is_wsl
from provisioner.system.machine import host_platform, lacks_avx
from provisioner.system.platforms import System
from provisioner.system.quoting import quote

_BUSY_SHARE = 0.75
_WSL_ABORTS_FROM = "576.02"  # tensorflow/tensorflow#92251


def check_host(host: Detection, environment: Environment | None) -> Iterator[Finding]:
    if host.problem:
        evidence = [f"{host.source} reports {host.status}", *(gpu.name for gpu in host.gpus)]
        yield make_finding("driver-not-loaded", "certain", host.problem, evidence, {})
    matrix, version = load_matrix(), environment.version if environment else None
    is_spared = environment and (
        environment.matrix is not matrix or (version and version < AVX_FROM)
    )
    if lacks_avx() and not is_spared:
        evidence = ["no avx among its features"]
        cure = Cure(releases=spanned(matrix, f"<{AVX_FROM}"))
        facts = cure_facts(matrix, Setting(platform=host_platform()), cure)
        summary = "This processor has no AVX, which TensorFlow's wheels need."
        yield make_finding("cpu-unsupported", "certain", summary, evidence, facts)
    yield from _hidden_gpus(host)
    yield from _busy_gpus(host)
    yield from _compute_cache()
    yield from _python_variables(environment)


def _hidden_gpus(host: Detection) -> Iterator[Finding]:
    chosen = os.environ.get("CUDA_VISIBLE_DEVICES")
    if chosen is None or not host.gpus or any(gpu.visible for gpu in host.gpus):
        return
    evidence = [f"CUDA_VISIBLE_DEVICES is {chosen!r}"]
    if is_wsl() and driver_is_at_least(host.driver_version or "0", _WSL_ABORTS_FROM):
        summary = "WSL2's driver is reported to abort when CUDA_VISIBLE_DEVICES hides every GPU."
        yield make_finding("wsl-driver-abort", "likely", summary, evidence, {})
    if chosen != "-1":  # people write that on purpose; schedulers leave it empty
        summary = "CUDA_VISIBLE_DEVICES hides every GPU of this machine."
        yield make_finding("gpu-hidden", "likely", summary, evidence, {})


def _busy_gpus(host: Detection) -> Iterator[Finding]:
    shares = {e: (e.memory_used_mib or 0) / e.memory_mib for e in host.gpus if e.memory_mib}
    evidence = [
        f"GPU {gpu.index}: {gpu.memory_used_mib} of {gpu.memory_mib} MiB in use"
        for gpu, share in shares.items()
        if gpu.visible and share > _BUSY_SHARE
    ]
    if evidence:
        evidence += nvidia_smi.list_processes()
        idlest = min(shares, key=lambda gpu: shares[gpu])
        has_room = shares[idlest] <= _BUSY_SHARE
        facts = {"idle_gpu": idlest.uuid or str(idlest.index)} if has_room else {}
        summary = "Other processes hold most of a GPU's memory."
        yield make_finding("gpu-busy", "likely", summary, evidence, facts)


def _is_writable(path: Path) -> bool:
    return os.access(path, os.W_OK) and bool(path.stat().st_mode & 0o222)


def _compute_cache() -> Iterator[Finding]:
    if host_platform().system is not System.LINUX or os.environ.get("CUDA_CACHE_DISABLE") == "1":
        return
    chosen = os.environ.get("CUDA_CACHE_PATH")
    top = Path(chosen) if chosen else Path.home() / ".nv"
    cache = top if chosen else top / "ComputeCache"
    problems = []
    for folder in dict.fromkeys((top, cache)):
        if os.path.lexists(folder) and not os.path.isdir(folder):
            problems.append(f"{folder} is not a folder")
        elif os.path.isdir(folder) and not _is_writable(folder):
            problems.append(f"{folder} cannot be written")
    if not problems and cache.is_dir():
        files = [path for path in (cache / "index", *cache.glob("*/*/*")) if path.is_file()]
        problems += [f"{path} is empty" for path in files if not path.stat().st_size]
        problems += [f"{path} cannot be written" for path in files if not _is_writable(path)]
    if problems:
        summary = "The driver's kernel cache is damaged or cannot be written."
        # Only the default place is known to hold nothing else, so only it is ever to be deleted.
        facts = {} if chosen else {"cache": quote(top)}
        yield make_finding("cuda-cache-unusable", "likely", summary, problems[:3], facts)


def _python_variables(environment: Environment | None) -> Iterator[Finding]:
    evidence = [f"PYTHONHOME is {home}"] if (home := os.environ.get("PYTHONHOME")) else []
    own = environment.inventory.site_packages if environment else None
    for entry in filter(os.path.isdir, os.environ.get("PYTHONPATH", "").split(os.pathsep)):
        if own and os.path.samefile(entry, own):
            continue
        module = (environment.matrix if environment else load_matrix()).framework.module
        names = (module, "numpy", "keras", "h5py", "google/protobuf")
        shadows = [n for n in names if any(os.path.exists(f"{entry}/{n}{e}") for e in ("", ".py"))]
        if shadows:
            evidence.append(f"PYTHONPATH has {entry}, with {', '.join(shadows)}")
        elif re.search(r"(site|dist)-packages", entry):
            evidence.append(f"PYTHONPATH has {entry}")
    if evidence:
        summary = "Packages from another Python come before the environment's own."
        yield make_finding("pythonpath-stray", "likely", summary, evidence, {})
