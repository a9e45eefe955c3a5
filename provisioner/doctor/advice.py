"""The commands and figures that fixes are worded from. The resolver accepts every command."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from provisioner.doctor.findings import Spelt
from provisioner.doctor.setting import Cure, Setting, has_keras_3
from provisioner.frameworks.tensorflow import bridges, served
from provisioner.frameworks.tensorflow.eras import FINDS_CUDA_WHEELS_FROM, KERAS_3_FROM
from provisioner.matrix.releases import CPU, OFFICIAL, Matrix, Release
from provisioner.model.amendment import Amendment
from provisioner.model.request import Gpu, Request, Target
from provisioner.model.route import USUAL, Route
from provisioner.requirements import Rule, as_written, overlap
from provisioner.resolver import offers
from provisioner.resolver.offers import Offer
from provisioner.resolver.ranking import Ranking
from provisioner.resolver.rules import clashes

_FRAGILE = ("numpy", "protobuf", "h5py")  # pip leaves these too new for an older release
_MOST_CHOICES = 3


def _command(setting: Setting, offer: Offer) -> str:
    amendment = offer.amendment
    words = [f"rebuild {setting.prefix}" if setting.prefix else "create"]
    words += [f"-r {setting.project}"] if setting.project else []
    words += [
        f"{offer.candidate.release.framework.option} {amendment.version}",
        *(amendment.route or USUAL).options,
    ]
    words += [f"--python {amendment.python}"] if amendment.python else []
    if offer.candidate.stack is None:
        words.append("--cpu")
    elif setting.capability:
        words.append(f"--gpu {setting.capability}")
    words += [f"--driver {setting.driver}"] if setting.driver and offer.candidate.stack else []
    words += [f"--with {_quoted(each)}" for each in amendment.requirements]
    command = " ".join(["envforge", *words])
    loses_card = setting.capability and offer.candidate.stack is None
    amendment = replace(amendment, cpu=False, framework=offer.candidate.release.framework)
    return command if loses_card else Spelt.of(command, amendment)


def _quoted(requirement: Requirement) -> str:
    """Double quotes suit cmd and PowerShell too."""
    text = as_written(requirement)
    return text if text == requirement.name else f'"{text}"'


def _ranking(matrix: Matrix, setting: Setting, *, is_build_typed: bool = False) -> Ranking:
    gpus = (Gpu(name="", compute_capability=setting.capability),) if setting.capability else ()
    target = Target(platform=setting.platform, gpus=gpus, driver_version=setting.driver)
    request = Request(framework=matrix.framework, is_build_typed=is_build_typed)
    return Ranking(matrix, request, target)


def _build_title(offer: Offer) -> str:
    found = offer.candidate
    return f"{found.release.framework} {found.version} with CUDA {found.release.built_with.version}"


def _nvcc_facts(matrix: Matrix, setting: Setting, nvcc: Version) -> Iterator[tuple[str, str]]:
    ranking = _ranking(matrix, setting, is_build_typed=True)
    for release in matrix.nearest_first(matrix.releases, setting.releases or matrix.releases[-1:]):
        builds = (
            e for e in (release, *release.variants) if e.build != CPU and e.accepts_cuda(nvcc)
        )
        for build in builds:
            amendment = Amendment(version=str(release.version), route=Route(build=build.build))
            if found := offers.offer(ranking, amendment):
                yield "nvcc_build", _build_title(found)
                yield "for_nvcc", str(_command(setting, found))
                return


def _bridge_facts(
    matrix: Matrix, setting: Setting, wanted: Sequence[Release], name: str | None = None
) -> Iterator[tuple[str, str]]:
    """For code that runs on the `wanted` releases, and failed for lack of `name`."""
    route = bridges.bridge_for(wanted[-1]) if wanted else None
    if route is None or setting.route.bridge:
        return
    ranking = _ranking(matrix, setting)
    # The release that is there stays, if it serves.
    for release in (*filter(None, [setting.release]), *bridges.hosts(matrix, route)):
        found = offers.offer(ranking, Amendment(version=str(release.version), route=route))
        if found and not (name and served.lack(name, release.version, route, None)):
            yield f"as_{route.bridge}", _command(setting, found)
            if route.tf1 and (lacks := bridges.lacks(matrix, release)):
                yield "tf1_lacks", " or ".join(lacks)
            return
    if found := offers.vendor_build(ranking, wanted):
        yield "vendor_reason", found.amendment.reason
        yield "vendor_build", _command(setting, found)


def _nearest(
    matrix: Matrix,
    setting: Setting,
    releases: Iterable[Release],
    packages: Sequence[Requirement] = (),
    *,
    near: Release | None = None,
    pythons: SpecifierSet | None = None,
    needs_gpu: bool = False,
) -> Offer | None:
    """An environment keeps its route where that applies. A card that is there is given up last."""
    ranking, own = _ranking(matrix, setting), setting.route
    ranked = matrix.nearest_first(releases, [near or (setting.releases or matrix.releases)[-1]])
    tries = [(each, cpu) for each in ranked for cpu in ([False] if needs_gpu else [False, True])]
    for release, cpu in sorted(tries, key=lambda each: bool(each[1] and setting.capability)):
        build = own.build if matrix.build_of(release, own.build) else OFFICIAL
        route = replace(own.only_bridge if bridges.serves(own, release) else USUAL, build=build)
        version, wanted = str(release.version), tuple(packages)
        amendment = Amendment(version=version, cpu=cpu, route=route, requirements=wanted)
        if pythons:
            if not (fitting := list(pythons.filter(release.pythons(setting.platform)))):
                continue
            amendment = replace(amendment, python=str(max(fitting)))
        found = offers.offer(ranking, amendment)
        if found and not clashes(wanted, found.candidate):
            return found
    return None


def _build(matrix: Matrix, setting: Setting, refit: Offer | None) -> str:
    """Mends the release that is there, unless the card cannot run it."""
    release = setting.release
    if release and refit and refit.candidate.release.version != release.version:
        return _command(setting, refit)
    if setting.prefix:
        return f"envforge rebuild {setting.prefix}"
    offer = _nearest(matrix, setting, [release]) if release and not setting.project else None
    latest = f"envforge create {matrix.framework.option} latest"
    return _command(setting, offer) if offer else _anew(setting) or latest


def _anew(setting: Setting) -> str | None:
    """For a project that is there, unless envforge has already made this of it."""
    folder = setting.project or ("." if setting.has_project else None)
    return f"envforge create -r {folder}" if folder and not setting.is_locked else None


def _cuda_facts(setting: Setting) -> Iterator[tuple[str, str]]:
    releases, release = setting.releases, setting.release
    if releases and releases[0].is_bundled:  # its CUDA goes by the build, and is not to install
        return
    if len({each.built_with.version for each in releases}) == 1:
        yield "cuda", str(releases[0].built_with.version)
    if release:
        minimum = release.minimum_cudnn
        yield "cudnn_wanted", f"{minimum} or a later {minimum.major}.x"
    if len({each.stacks[0].name for each in releases}) != 1:
        return
    stack = releases[0].stacks[0]
    yield "cudnn_tested", str(stack.cudnn)
    if not stack.is_packaged:
        yield "cuda_unpackaged", ""
    if setting.is_locked or setting.platform not in releases[0].gpu_platforms:
        return
    if releases[0].version >= FINDS_CUDA_WHEELS_FROM:
        for rule in stack.pypi:
            if "cudnn" in rule.name:
                yield "cudnn_wheel", _quoted(rule)
        if release:
            yield "cuda_extra", f'"tensorflow[and-cuda]=={release.last_patch.version}"'
    elif any(each.startswith("cudnn") for each in stack.conda):
        pins = (each.replace(" ", "=").removesuffix(".*") for each in stack.conda)
        yield "cuda_conda", " ".join(pins)


def _legacy_keras(setting: Setting) -> Iterator[tuple[str, str]]:
    """tf-keras must be of TensorFlow's own release."""
    wanted = [e for r in setting.releases for e in r.companions if e.name == "tf-keras"]
    if setting.release and wanted and setting.release.version >= KERAS_3_FROM:
        install = f"{setting.pip} install --no-deps {_quoted(wanted[0])}"
        assign = " && export TF_USE_LEGACY_KERAS=1"
        if setting.platform.is_windows:
            assign = (
                "\n    set TF_USE_LEGACY_KERAS=1\nIn PowerShell:\n    $env:TF_USE_LEGACY_KERAS = 1"
            )
        yield "legacy_keras", install + assign


def fix_command(setting: Setting) -> str:
    return f"envforge fix {setting.prefix or 'ENV'} -- {setting.command or 'COMMAND'}"


def general_facts(matrix: Matrix, setting: Setting) -> dict[str, str]:
    """What any fix may use."""
    facts = {"pip": setting.pip, "idle_gpu": "1", **dict(_cuda_facts(setting))}
    framework = matrix.framework
    facts |= {"framework": framework.title, "matrix": "envforge matrix"}
    if setting.is_foreign:  # every envforge command would bring TensorFlow
        return facts
    if matrix.releases[0].is_bundled:
        facts |= {"bundled": "", "matrix": f"envforge matrix {framework.option}"}
    if setting.prefix:
        facts["prefix"] = setting.prefix
    if setting.nvcc:
        facts.update(_nvcc_facts(matrix, setting, setting.nvcc))
    if anew := _anew(setting):
        facts["anew"] = anew
    elif not (setting.prefix or setting.release):
        facts["nothing_known"] = ""
    if setting.is_locked and setting.prefix:
        facts["add"] = f"envforge add {setting.prefix}"
    if not setting.route.bridge:
        facts.update(_legacy_keras(setting))
    refit = None
    if setting.capability or setting.driver:
        refit = _nearest(matrix, setting, matrix.releases, needs_gpu=True)
    if refit:
        facts |= {"refit": _command(setting, refit), "refit_build": _build_title(refit)}
        if has_keras_3(refit.candidate.release):
            facts["refit_changes_keras"] = ""
    if setting.python:
        facts["python"] = str(setting.python)
    if setting.capability:
        facts["capability"] = str(setting.capability)
        near = (setting.releases or matrix.releases)[-1]
        if not refit or bridges.bridge_for(refit.candidate.release) != bridges.bridge_for(near):
            facts.update(_bridge_facts(matrix, setting, setting.releases))
        for way_out in matrix.pair_texts(near, setting.capability, "hint"):
            facts["way_out"] = way_out
    if setting.release:
        facts["release"] = str(setting.release.version)
        if version := setting.packages.get(setting.distribution or ""):
            facts["reinstall"] = f"{setting.distribution}=={version}"
    return {**facts, "build": str(_build(matrix, setting, refit))}  # no change, so no amendment


def _limit(release: Release, needs: Requirement) -> SpecifierSet | None:
    """The release's own range for the package, if that has room for what is needed."""
    ranges = [e.specifier for e in (*release.companions, *release.caps) if e.name == needs.name]
    if not ranges and release.is_bundled and needs.name not in release.framework.built_alike:
        return SpecifierSet()  # such a release is capped only where it is known to break
    return next((each for each in ranges if overlap(each, needs.specifier)), None)


def _tightest(name: str, specifiers: Iterable[SpecifierSet]) -> Requirement:
    """One requirement, without the clauses that others imply."""
    clauses = sorted({str(clause) for each in specifiers for clause in each})
    for clause in list(clauses):
        rest = SpecifierSet(",".join(each for each in clauses if each != clause))
        if rest.is_subset(SpecifierSet(clause)):
            clauses.remove(clause)
    return Requirement(name + ",".join(clauses))


def _suited(matrix: Matrix, needs: Requirement) -> tuple[Release, ...] | None:
    """The releases that go with it; None for a package that goes with any."""
    named = {each.name for release in matrix.releases for each in release.caps + release.companions}
    if needs.name not in named:
        return None
    return tuple(each for each in matrix.releases if _limit(each, needs) is not None)


def _installable(matrix: Matrix, setting: Setting, cure: Cure) -> Requirement | None:
    """What mends the fault without changing the release."""
    needs = cure.needs
    if needs is None or cure.releases:
        return None
    declared = [each.specifier for each in setting.declared if each.name == needs.name]
    if _suited(matrix, needs) is None:
        return needs if needs.specifier else _tightest(needs.name, declared)
    limits = [limit for each in setting.releases if (limit := _limit(each, needs)) is not None]
    if limits and len(limits) == len(setting.releases) and overlap(needs.specifier, *limits):
        wanted = [needs.specifier, *limits]
        return _tightest(needs.name, wanted + declared if overlap(*wanted, *declared) else wanted)
    return cure.otherwise if limits or not setting.releases else None


def _pip_switch(setting: Setting, offer: Offer) -> str | None:
    """Only where pip can do it all: the Python stays, and so does the CUDA that a card uses."""
    release = offer.candidate.release
    keeps_cuda = setting.capability is None or all(
        each.built_with == release.built_with for each in setting.releases
    )
    keeps_python = setting.python in release.pythons(setting.platform)
    if setting.is_locked or not (keeps_cuda and keeps_python):
        return None
    distribution = setting.distribution or release.framework.module
    # Companions that are built with it must move too, and only an environment shows which it has.
    is_unsure = release.framework.built_alike and not setting.inventory
    if distribution not in release.patches or release.is_variant or setting.variant or is_unsure:
        return None
    wanted: dict[str, Requirement] = {e.name: e for e in release.caps if e.name in _FRAGILE}
    wanted |= {each.name: each for each in release.companions if each.name in setting.packages}
    for each in offer.amendment.requirements:
        limit = _limit(release, each) or each.specifier
        wanted[each.name] = _tightest(each.name, [each.specifier, limit])
    every = [Rule(f"{distribution}=={release.version}.*"), *wanted.values()]
    if not all(overlap(each.specifier, *_also_required(setting, each)) for each in every):
        return None
    return f"{setting.pip} install {' '.join(map(_quoted, every))}"


def _also_required(setting: Setting, requirement: Requirement) -> list[SpecifierSet]:
    return [each.specifier for each in setting.quoted if each.name == requirement.name]


def _is_on_card(setting: Setting) -> bool:
    """A bridge is there for the card's sake, so no cure gives that up."""
    lock = setting.inventory.lock if setting.inventory else None
    return bool(setting.route.bridge and (setting.capability or not lock or lock.plan.cuda))


def _switch_facts(matrix: Matrix, setting: Setting, cure: Cure) -> Iterator[tuple[str, str]]:
    needs, releases = cure.needs, cure.releases
    # With no hint of the release and no bound on the package, any choice would be a guess.
    if not releases and needs and (setting.releases or needs.specifier):
        releases = _suited(matrix, needs) or ()
    if _is_on_card(setting) and not setting.capability:
        releases = tuple(each for each in releases if bridges.serves(setting.route, each))
    packages, offer = [needs] if needs else [], None
    if needs and setting.route.bridge:  # a host takes the Keras of an earlier release
        offer = _nearest(matrix, setting, setting.releases, packages)
    near, stays = cure.near or setting.wanted, _is_on_card(setting)
    offer = offer or _nearest(
        matrix, setting, releases, packages, near=near, pythons=cure.python, needs_gpu=stays
    )
    if offer is None:
        return
    if not cure.python:
        yield from _bridge_facts(matrix, setting, cure.releases, cure.facts.get("old_name"))
    yield "target", str(offer.candidate.release.version)
    yield "target_pythons", _span(sorted(offer.candidate.release.pythons(setting.platform)))
    yield "switch", _command(setting, offer)
    if setting.has_project and not (setting.prefix or setting.project):
        yield "starts_empty", ""
    if not cure.python and (command := _pip_switch(setting, offer)):
        yield "pip_switch", command
    if setting.capability and offer.candidate.stack is None:
        yield "loses_card", ""
        for way_out in matrix.pair_texts(offer.candidate.release, setting.capability, "hint"):
            yield "target_way_out", way_out


def _unsure_facts(matrix: Matrix, setting: Setting, needs: Requirement) -> dict[str, str]:
    """For a package that must match a release of which the log allows several."""
    groups: dict[str, list[Version]] = {}
    for release in setting.releases:
        if (limit := _limit(release, needs)) is not None:
            groups.setdefault(_quoted(_tightest(needs.name, [limit])), []).append(release.version)
    is_whole = sum(map(len, groups.values())) == len(setting.releases)
    if groups and is_whole and len(groups) <= _MOST_CHOICES:
        steps = (
            f"With {matrix.framework} {_span(versions)}:\n    {setting.pip} install {wanted}"
            for wanted, versions in reversed(groups.items())
        )
        return {"choices": "\n".join(steps)}
    # Only Keras goes with every release; a companion may have none for the one that is there.
    if setting.prefix and (is_whole or needs.name == "keras") and _suited(matrix, needs):
        return {"rematch": f"envforge rebuild {setting.prefix} --with {needs.name}"}
    return {}


def _span(versions: Sequence[Version]) -> str:
    return str(versions[0]) if len(versions) == 1 else f"{versions[0]} to {versions[-1]}"


def _numpy_hold(setting: Setting, install: Requirement) -> str:
    """pip would gladly bring another package's NumPy 2 to a release that cannot use it."""
    two = Requirement("numpy>=2")
    is_held = setting.releases and all(_limit(each, two) is None for each in setting.releases)
    return ' "numpy<2"' if is_held and install.name != "numpy" else ""


def cure_facts(matrix: Matrix, setting: Setting, cure: Cure) -> dict[str, str]:
    if install := _installable(matrix, setting, cure):
        required = _also_required(setting, install)
        if not overlap(install.specifier, *required):
            return {**cure.facts, "contested": install.name}
        installed = setting.packages.get(install.name)
        if installed and install.specifier and installed in install.specifier:  # it is so already
            return dict(cure.facts)
        install = _tightest(install.name, [install.specifier, *required]) if required else install
        spelt = Spelt.of(_quoted(install), Amendment(requirements=(install,)))
        facts = {"install": spelt, "hold": _numpy_hold(setting, install), "from_index": ""}
        if setting.variant and install.name in matrix.framework.built_alike:
            facts["from_index"] = f" --index-url {matrix.framework.index}/{setting.variant}"
        return {**cure.facts, **facts}
    if setting.is_foreign:
        return dict(cure.facts)
    facts = {**cure.facts, **dict(_switch_facts(matrix, setting, cure))}
    if cure.needs and not (cure.needs.specifier or cure.releases or setting.release):
        facts |= _unsure_facts(matrix, setting, cure.needs)
    return facts
