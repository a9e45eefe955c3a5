"""Puts the reasons for a candidate, and its risks, into words."""

from collections.abc import Iterator
from dataclasses import replace

from provisioner.frameworks.tensorflow import bridges
from provisioner.frameworks.tensorflow.eras import NEW_OPTIMIZERS_FROM
from provisioner.matrix.fit import FitKind, may_lack_virtual_memory
from provisioner.matrix.releases import OFFICIAL
from provisioner.model.plan import METAL
from provisioner.model.request import Request, Target
from provisioner.model.route import USUAL
from provisioner.resolver.bridging import written_for
from provisioner.resolver.candidate import Candidate, by_preference, predates, without_cuda
from provisioner.resolver.packages import Wanted
from provisioner.resolver.ranking import Ranking
from provisioner.system.platforms import LINUX_64, System

_TRIED_ONLY = {"win-64": "under Wine", "linux-aarch64": "under emulation"}


def newest(ranking: Ranking, candidate: Candidate) -> Iterator[str]:
    """Of the patch and the Python, where nothing named them."""
    request, release, patch = ranking.request, candidate.release, candidate.patch
    last, python = release.patches[candidate.distribution][-1], candidate.python
    listed = (each.constraint.requirement.specifier for each in ranking.preferences)
    if f"=={patch.version}" not in map(str, (ranking.versions, *listed)):
        is_limited = request.python or python not in last.pythons.get(candidate.platform, ())
        limits = [f" with a wheel for Python {python}"] if is_limited else []
        limits += [f" as of {request.as_of}"] if request.as_of else []
        gpus = ranking.target.gpus if candidate.stack else ()
        if by_preference(release, [patch, last], gpus)[0] is not last:
            limits.append(" with native code for your GPU")
        yield f"{patch.version} is the newest {release.version} patch{''.join(limits)}."
    is_named = request.python or any(each.exact for each in ranking.python_constraints)
    if not is_named and python == patch.pythons[candidate.platform][-1]:
        yield f"Python {python} is the newest that it has a wheel for."


def reasons(ranking: Ranking, candidate: Candidate, wanted: Wanted) -> Iterator[str]:
    request, target = ranking.request, ranking.target
    release, stack = candidate.release, candidate.stack
    is_plain = request.code and request.route.build == OFFICIAL
    if release.is_variant:
        yield f"Its build is {release.build}, from {release.framework}'s own index."
    elif release.is_bundled and not stack and candidate.platform in release.gpu_platforms:
        yield "Its wheel on PyPI brings CUDA all the same, which makes it large."
    elif candidate.distribution != release.framework.module and not is_plain:
        build = "GPU build" if stack else "CPU build"
        if candidate.platform in release.platform_distributions:
            build = f"build for {candidate.platform}"
        if request.route.build != OFFICIAL:
            build = f"{request.route.build} build, from its vendor's index,"
        yield f"Its {build} is published as {candidate.distribution}."
    if request.route.bridge:
        yield from _bridge(ranking, candidate)
    for repair in release.repairs:
        yield f"It gets the repair {repair.name}: {repair.reason}."
    if stack is None:
        if _falls_back_to_cpu(request, wanted, target) and not target.gpus:
            yield f"This is a CPU build. {without_cuda(release, target.platform)}"
        return
    if candidate.driver and candidate.driver.ptx_version:
        yield (
            f"Many of its kernels are PTX {candidate.driver.ptx_version} here, "
            f"which a driver before {candidate.driver.version} cannot compile."
        )
    if stack.is_local:
        yield f"{stack} comes from {request.route.cuda}, which the lock then depends on."
        return
    if stack not in release.stacks:
        own = release.framework
        yield f"Your packages bring NVIDIA's wheels, so they and {own} share {stack}."
        return
    usual = release.stacks[0]
    if stack is not usual:
        yield f"{stack} replaces the usual {usual}, which does not cover every GPU here."
    elif stack.preference:
        yield stack.preference
    elif release.note:
        yield release.note
    elif stack.cudnn == release.minimum_cudnn:
        yield f"{stack} is what it was built and tested with."
    else:
        yield f"It was built for CUDA {stack.toolkit.version} and cuDNN {release.minimum_cudnn}+."
    if not target.gpus:
        yield (
            "No GPU is in sight, so this is the default CUDA stack. "
            "Use --gpu NAME to plan for another machine, or --cpu for a smaller build."
        )


def _bridge(ranking: Ranking, candidate: Candidate) -> Iterator[str]:
    route, release, own = ranking.request.route, candidate.release, ranking.unbridged
    if own:
        origin = f"The code is for TensorFlow {own.ideal.version}"
        native = replace(ranking.request, version=str(own.ideal.version), python=None, route=USUAL)
        gpus = ranking.target.gpus if candidate.stack else ()
        if gpus and Ranking(ranking.matrix, native, ranking.target).first is None:
            origin += f", which cannot use {' and '.join(each.name for each in gpus)} here"
        yield f"{origin}, so {release.version} runs it under --{route.bridge}."
    if route.tf1:
        contrib = "1.15's own tf.contrib and " if ranking.matrix.host_of(release) else ""
        keras = "the standalone Keras of its time" if release.overrides else "Keras 2"
        gift = f"`import tensorflow` gives the 1.x interface, with {contrib}{keras}"
    else:
        is_old = (its_own := written_for(ranking)) and its_own.version < NEW_OPTIMIZERS_FROM
        optimizers = f", with the optimizers of before {NEW_OPTIMIZERS_FROM}" if is_old else ""
        gift = f"`keras` and `tf.keras` are Keras 2{optimizers}"
    yield f"{gift}. TF32 is off, to keep the numbers."


def _has_metal(wanted: Wanted, target: Target) -> bool:
    names = (each.name for each in (*wanted.required, *wanted.preferred))
    return target.platform.system is System.MACOS and METAL in names


def _falls_back_to_cpu(request: Request, wanted: Wanted, target: Target) -> bool:
    return not (request.cpu or target.platform.has_cuda_builds or _has_metal(wanted, target))


def warnings(ranking: Ranking, candidate: Candidate, wanted: Wanted) -> Iterator[str]:
    matrix, request, target = ranking.matrix, ranking.request, ranking.target
    release, stack = candidate.release, candidate.stack
    if obstacle := candidate.obstacle:
        yield f"Unsupported, and expected to fail: {obstacle.summary} {obstacle.cause}"
    if target.problem and not request.cpu:
        yield target.problem
    if how := _TRIED_ONLY.get(str(target.platform)):
        yield f"Building for {target.platform} has been tried only {how}."
    elif target.platform != LINUX_64:
        yield f"Building on {target.platform} is untried."
    if _falls_back_to_cpu(request, wanted, target) and target.gpus:
        unused, why = target.gpus[0].name, without_cuda(release, target.platform)
        yield f"This is a CPU build, so {unused} stays unused. {why}"
    if _has_metal(wanted, target):
        yield f"{METAL} may give it Apple's GPU. envforge checks only what runs on the CPU."
    yield from release.warnings
    if release.is_variant:
        yield "That index is untried: envforge has built only from a stand-in for it."
    if request.route.tf1 and not request.usage and (lacks := bridges.lacks(matrix, release)):
        yield f"--tf1 does not serve code that uses {' or '.join(lacks)}."
    if stack is None:
        return
    if not stack.is_supplied:
        yield f"conda-forge has no CUDA {stack.toolkit.version}; it needs --cuda-from or --cpu."
    if request.memory_growth and not release.has_growth_variable:
        yield "This release ignores TF_FORCE_GPU_ALLOW_GROWTH; set allow_growth in your session."
    for gpu, fit in zip(target.gpus, candidate.fits, strict=True):
        if fit.kind is FitKind.UNKNOWN or gpu.compute_capability is None:
            yield f"The compute capability of {gpu} is unknown; give it with --gpu, such as 8.6."
            continue
        if fit.is_impossible:
            continue
        yield from matrix.pair_texts(release, gpu.compute_capability, "warn")
        if fit.kind is FitKind.JIT:
            yield (
                f"The driver must compile the kernels for {gpu}, "
                "which can take many minutes. Verifying does it once; later runs use its cache."
            )
            best = by_preference(release, release.patches[candidate.distribution], [gpu])[0]
            if release.kernels_of(best.version)[0].has_native_code(gpu.compute_capability):
                yield f"{release.framework.option} {best.version} has native code for {gpu}."
        elif predates(stack, gpu):
            yield f"{stack} predates {gpu}, which runs the code of earlier cards of its generation."
        if release.needs_virtual_memory and may_lack_virtual_memory(gpu.name):
            yield (
                f"{gpu.name} is a vGPU, and those are reported to lack the virtual memory "
                f"management that {release.version} needs. If the checks fail, use an earlier --tf."
            )
