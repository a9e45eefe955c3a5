"""Whether an environment's Python and packages fit its framework, and are as installed."""

import os
from collections.abc import Iterator
from dataclasses import asdict

from packaging.version import Version

from provisioner.doctor.checks.environment import Environment
from provisioner.doctor.findings import Confidence, Finding
from provisioner.frameworks.companions import goes_with
from provisioner.frameworks.tensorflow.eras import PLACEHOLDER_FROM
from provisioner.lockfile.lock import Layer
from provisioner.matrix.framework import DEFAULT
from provisioner.matrix.releases import CPU, Release, minor_of
from provisioner.payload import repairs
from provisioner.prefix.inventory import Distribution, venv_settings
from provisioner.prefix.records import changed_files
from provisioner.prefix.state import built_at
from provisioner.requirements import applies, series
from provisioner.system.quoting import quote

_FRAGILE = ("protobuf", "numpy", "keras", "h5py")  # in the order that their faults appear


def check_packages(environment: Environment) -> Iterator[Finding]:
    yield from _interpreter(environment)
    yield from _distributions(environment)
    yield from _limits(environment)
    yield from _companions(environment)
    if not environment.is_guest:
        yield from _repairs(environment)
        yield from _drift(environment)


def _interpreter(environment: Environment) -> Iterator[Finding]:
    inventory, python = environment.inventory, environment.prefix.interpreter
    if inventory.was_moved:
        evidence = [f"made at {inventory.made_at}", f"now at {environment.prefix}"]
        yield environment.finding("environment-moved", "The environment has been moved.", evidence)
    target = os.path.realpath(python)
    if not inventory.has_interpreter:
        missing = inventory.base if python.exists() else target
        summary = "The environment's Python no longer exists."
        yield environment.finding("interpreter-missing", summary, [f"{missing} is missing"])
        return
    running = os.path.basename(target).removeprefix("python").rstrip("m")
    version, release, installed = inventory.python, environment.release, environment.installed
    if "." in running and version and running not in (str(version), ".exe"):
        summary = f"Its packages are for Python {version}, and its Python is now {running}."
        yield environment.finding("interpreter-missing", summary, [f"{python} leads to {target}"])
    if version and release and installed and environment.is_cuda_wheel:
        patches, platform = release.patches.get(installed.name, ()), environment.prefix.platform
        offered = {each for patch in patches for each in patch.pythons.get(platform, ())}
        if offered and version not in offered:
            summary = f"{environment.title} has no build for Python {version}."
            yield environment.finding("python-unsupported", summary, [environment.label], "likely")


def _distributions(environment: Environment) -> Iterator[Finding]:
    inventory = environment.inventory
    if environment.matrix.framework is not DEFAULT:  # another goes by one name, and is there
        return
    late = inventory.version_of("tensorflow-gpu")
    if not environment.builds and late and late >= PLACEHOLDER_FROM:
        summary = "Only the empty tensorflow-gpu placeholder is installed."
        yield environment.finding("placeholder-package", summary, [f"tensorflow-gpu {late}"])
    elif not environment.builds and not any(
        each.name in environment.matrix.distributions for each in inventory.distributions
    ):
        evidence = [f"nothing named tensorflow in {inventory.site_packages or environment.prefix}"]
        summary = "TensorFlow is not installed here."
        yield environment.finding("tensorflow-missing", summary, evidence)
    if len(environment.builds) > 1:
        # From 2.1 the plain and GPU wheels of one version hold the same files.
        is_harmless = len({each.version for each in environment.builds}) == 1 and all(
            environment.release
            and each.name in (environment.release.gpu_distribution, "tensorflow-gpu")
            for each in environment.builds
        )
        summary = "Two TensorFlow distributions are installed over each other."
        evidence = [f"{each.name} {each.version}" for each in environment.builds]
        confidence: Confidence = "possible" if is_harmless else "certain"
        yield environment.finding("tensorflow-duplicated", summary, evidence, confidence)


def _limits(environment: Environment) -> Iterator[Finding]:
    if environment.installed is None:
        return
    inventory = environment.inventory
    declared = environment.setting.declared
    release, platform = environment.release, environment.prefix.platform
    caps = [e for e in (release.caps if release else ()) if applies(e, platform, inventory.python)]
    # A release that brings its CUDA is capped only where it is known to break.
    known = [each.name for each in caps if release and release.is_bundled]
    for name in dict.fromkeys([*_FRAGILE, *known]):
        version = inventory.version_of(name)
        limits = [each for each in (*caps, *declared) if each.name == name]
        broken = [each for each in limits if version and not each.specifier.contains(version, True)]
        if broken:
            summary = f"{environment.title} does not work with {name} {version}."
            needs = f"{name} {version}, where it needs {name}{broken[0].specifier}"
            is_fragile = name in _FRAGILE  # the others break only a part of it
            confidence: Confidence = "certain" if broken[0] in caps and is_fragile else "likely"
            code = f"{name if is_fragile else 'dependency'}-mismatch"
            evidence, facts = [environment.label, needs], environment.facts_to_match(name)
            yield environment.finding(code, summary, evidence, confidence, **facts)
    borrows = venv_settings(environment.prefix).get("include-system-site-packages") == "true"
    absent = [e.name for e in declared if not (inventory.find(e.name) or e.name in inventory.conda)]
    if absent and not (borrows or environment.is_guest):
        summary = f"Packages that {environment.matrix.framework} requires are missing."
        yield environment.finding("dependency-mismatch", summary, [", ".join(absent)], "likely")


def _companions(environment: Environment) -> Iterator[Finding]:
    framework = environment.matrix.framework
    names = {each.name for release in environment.matrix.releases for each in release.companions}
    for found in filter(None, map(environment.inventory.find, sorted(names - {"keras"}))):
        for what, why in _misfits(environment, found):
            summary = f"{found.name} {found.version} was made for another {what} of {framework}."
            evidence, facts = [environment.label, why], environment.facts_to_match(found.name)
            yield environment.finding("addon-mismatch", summary, evidence, "likely", **facts)


def _misfits(environment: Environment, found: Distribution) -> Iterator[tuple[str, str]]:
    """A companion's own word counts. One that is built with the framework may have none."""
    framework, release, own = (
        environment.matrix.framework,
        environment.release,
        environment.installed,
    )
    stated = [e for e in found.requires if e.name == framework.module and e.marker is None]
    for needed in stated if own else ():
        if not needed.specifier.contains(str(environment.version), prereleases=True):
            yield "release", f"{found.name} requires {needed}"
    if not (release and own and found.version and found.name in framework.built_alike):
        return
    for match in () if any(each.specifier for each in stated) else release.companions:
        if match.name == found.name and not goes_with(
            release, found.name, series(minor_of(found.version))
        ):
            yield "release", f"its match is {match}"
    ours, theirs = environment.build_of(own), environment.build_of(found)
    if ours and theirs and _cuda_of(ours) != _cuda_of(theirs):
        yield "build", f"it is for {_cuda_of(ours)}, and {found.name} for {_cuda_of(theirs)}"


def _cuda_of(build: Release) -> str:
    return "the CPU" if build.build == CPU else f"CUDA {build.built_with.version.major}"


def _repairs(environment: Environment) -> Iterator[Finding]:
    lock, site = environment.inventory.lock, environment.inventory.site_packages
    for repair in lock.runtime.repairs if lock else ():
        if not repairs.is_in_effect(asdict(repair), str(site)):
            summary = f"The repair {repair.name} has been undone, as a reinstall does."
            yield environment.finding("environment-drifted", summary, [repair.file])


def _drift(environment: Environment) -> Iterator[Finding]:
    inventory, lock = environment.inventory, environment.inventory.lock
    evidence = []
    if lock:
        for package in lock.pypi:
            found = inventory.version_of(package.name)
            if package.layer is not Layer.USER and found != Version(package.version):
                now = found or "missing"
                evidence.append(f"{package.name} is {now}; the lock has {package.version}")
        if not environment.has_hook:
            evidence.append("envforge.pth, the start-up hook, is missing")
        for each in lock.conda:
            now = inventory.conda[each.name].version if each.name in inventory.conda else "missing"
            if now != each.version:
                evidence.append(f"{each.name} is {now}; the lock has {each.version}")
        # Upgrading these with pip is routine, and replaces the files that conda recorded.
        owners = {package.name for package in lock.packages} - {"pip", "setuptools", "wheel"}
        since = built_at(environment.prefix.path)
    elif environment.installed and len(environment.builds) == 1:
        owners = {environment.installed.name}
        since = environment.installed.metadata.stat().st_mtime + 60
    else:
        return
    changes = changed_files(inventory, owners, since)
    if not lock:  # PyTorch edited it in some wheels for PyPI, and left their RECORD as it was
        changes = [each for each in changes if not each[0].endswith("METADATA")]
    evidence += [f"{environment.prefix.shown(path)} {what}" for path, what in changes]
    halves = (each for each in inventory.distributions if not each.is_whole)
    evidence += [f"{each.metadata.name} is half written" for each in halves]
    if evidence:
        shown = [*evidence[:5], f"and {len(evidence) - 5} more"] if len(evidence) > 5 else evidence
        summary = f"The environment differs from {'its lock' if lock else 'what was installed'}."
        can_sync = lock and not inventory.was_moved
        facts = {"sync": f"envforge sync {quote(environment.prefix)}"} if can_sync else {}
        yield environment.finding("environment-drifted", summary, shown, "likely", **facts)
