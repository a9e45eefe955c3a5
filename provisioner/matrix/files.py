"""Reads and validates the files in matrices/."""

import csv
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import MISSING, fields, replace
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar, cast, get_args

import tomli
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from provisioner.errors import EnvforgeError
from provisioner.matrix import releases as model
from provisioner.matrix.framework import DEFAULT, FRAMEWORKS, Framework
from provisioner.matrix.variants import Variant, with_variants
from provisioner.requirements import Rule, pin_of
from provisioner.system.locations import MATRICES
from provisioner.system.platforms import PLATFORMS, Platform

T = TypeVar("T")
Row = dict[str, Any]
_Toolkits = Mapping[str, model.Toolkit]
_Stacks = Mapping[str, model.Stack]
_Releases = Mapping[str, model.Release]
_Patches = dict[str, dict[str, list[model.Patch]]]  # by minor version, then by distribution

_COMMON = ("cuda", "cudnn", "tools")
_OF_A_FRAMEWORK = (
    "releases",
    "wheels",
    "stacks",
    "kernels",
    "variants",
    "pairs",
    "packages",
    "routes",
)
_VARIANTS = ("measured", "variant")
_version = cache(Version)
_rule = cache(Rule)


@cache
def load_matrix(framework: Framework | None = None) -> model.Matrix:
    if framework is None:
        return load_matrix(DEFAULT)
    return build_matrix(read_tables(MATRICES / framework.folder), framework)


def find_vendor(name: str) -> model.Vendor | None:
    found = (load_matrix(each).vendors.get(name) for each in FRAMEWORKS.values())
    return next(filter(None, found), None)


def read_tables(folder: Path) -> Row:
    """A framework's own files, and those on the hardware that lie there or in the folder above."""
    tables: Row = {}
    common = folder if (folder / "gpus.csv").exists() else folder.parent
    own = (folder / f"{name}.toml" for name in _OF_A_FRAMEWORK)
    for path in (*(common / f"{name}.toml" for name in _COMMON), *filter(Path.exists, own)):
        try:
            tables.update(tomli.loads(path.read_text(encoding="utf-8")))
        except (OSError, ValueError) as error:
            raise _invalid(path.name, error) from None
    with (common / "gpus.csv").open(encoding="utf-8", newline="") as file:
        tables["gpu"] = list(csv.DictReader(file))
    return tables


def build_matrix(tables: Row, framework: Framework = DEFAULT) -> model.Matrix:
    toolkits = _unique(_parse(tables, "toolkit", _toolkit), "version")
    ranges = _parse(tables, "cudnn", _cudnn_range)
    stacks = _unique(_parse(tables, "stack", _stack, toolkits, ranges), "name")
    patches = _patches(tables["wheels"])
    variants = [e for kind in _VARIANTS for e in _parse(tables, kind, _variant, toolkits, ranges)]
    repairs = _parse(tables, "common_repair", _common_repair)
    found = _parse(
        tables, "release", _release, framework, toolkits, stacks, patches, variants, repairs
    )
    releases = _unique(found, "version")
    repaired = _parse(tables, "repair", _repaired, releases, stacks)
    origins = _parse(tables, "distributions", _distributions)
    additions = _parse(tables, "addition", partial(_take, model.Addition))
    gpus = _parse(tables, "gpu", _gpu)
    return model.Matrix(
        framework=framework,
        releases=tuple(sorted(releases.values(), key=lambda each: each.version)),
        toolkits=tuple(sorted(toolkits.values(), key=lambda each: each.version)),
        cudnn_ranges=tuple(ranges),
        stacks=stacks,
        gpus=tuple(sorted(gpus, key=lambda each: (each.name, each.compute_capability))),
        pairs=tuple(sorted(_parse(tables, "pair", _pair), key=lambda each: each.text)),
        additions=tuple(sorted(additions, key=repr)),
        distributions={name: origin for origin, names in origins for name in names},
        tools=tuple(_parse(tables, "tools", _tools)),
        repaired={each.version: each for found in repaired for each in found},
        hosts=_unique(_parse(tables, "host", partial(_take, model.Host)), "version"),
        originals=tuple(_parse(tables, "originals", partial(_take, model.Originals))),
        builds=_unique(_parse(tables, "build", _build, releases, toolkits, stacks), "name"),
    )


def _invalid(where: str, problem: object) -> EnvforgeError:
    hint = "mend the entry in matrices/, or reinstall envforge"
    return EnvforgeError("matrix-invalid", f"The matrix is invalid at {where}: {problem}", [hint])


def _parse(tables: Row, kind: str, parse: Callable[..., T], *known: object) -> list[T]:
    """Parsers pop what they use, so whatever is left over is a typo."""
    parsed = []
    for number, original in enumerate(tables.get(kind, ()), 1):
        row = dict(original)
        try:
            if not row.pop("source"):
                raise ValueError("its source is empty")
            parsed.append(parse(row, *known))
            if row:
                raise ValueError(f"unknown field {', '.join(map(str, row))}")
        except (KeyError, ValueError, TypeError) as error:
            problem = f"{error} is missing" if isinstance(error, KeyError) else error
            raise _invalid(f"{kind} {original.get('version', number)}", problem) from None
    return parsed


def _unique(items: Iterable[T], field: str) -> dict[str, T]:
    by_key: dict[str, T] = {}
    for item in items:
        key = str(getattr(item, field))
        if by_key.setdefault(key, item) is not item:
            raise _invalid(key, "it appears twice")
    return by_key


@cache
def _versions(text: str) -> tuple[Version, ...]:
    return tuple(sorted(map(_version, text.split())))


def _rules(lines: Iterable[str]) -> tuple[Rule, ...]:
    return tuple(map(_rule, lines))


def _kernels(row: Row) -> model.Kernels:
    targets = row["ptx"].split()
    return model.Kernels(
        patches=SpecifierSet(row.get("patches", "")),
        sass=_versions(row["sass"]),
        ptx=tuple(_version(each) for each in targets if not each.endswith("a")),
        exclusive_ptx=tuple(_version(each[:-1]) for each in targets if each.endswith("a")),
        ptx_version=_version(row["ptx_version"]),
    )


# How a file's value becomes a field of each type. Any other is taken as it is.
_READERS: dict[object, Callable[[Any], object]] = {
    Version: _version,
    Version | None: _version,
    SpecifierSet: SpecifierSet,
    model.Kernels | None: _kernels,
    tuple[str, ...]: tuple,
    tuple[Rule, ...]: _rules,
    tuple[model.Kernels, ...]: lambda rows: tuple(map(_kernels, rows)),
    tuple[Platform, ...]: lambda names: tuple(PLATFORMS[name] for name in names),
    Mapping[Platform, tuple[Rule, ...]]: lambda table: {
        PLATFORMS[e]: _rules(table[e]) for e in table
    },
    Mapping[Platform, str]: lambda table: {PLATFORMS[name]: table[name] for name in table},
}


def _take(kind: type[T], row: Row, **values: object) -> T:
    """Pops each field that is not among `values` from the row, which has it by the same name."""
    for field in fields(cast(Any, kind)):
        has_default = field.default is not MISSING or field.default_factory is not MISSING
        if field.name not in values and (field.name in row or not has_default):
            read, value = _READERS.get(field.type), row.pop(field.name)
            values[field.name] = read(value) if read else value
    return kind(**values)


def _distributions(row: Row) -> tuple[model.Origin, list[str]]:
    return model.Origin(row.pop("origin")), row.pop("names")


def _toolkit(row: Row) -> model.Toolkit:
    row["lowest_capability"], row["highest_capability"] = row.pop("capabilities")
    return _take(model.Toolkit, row)


def _cudnn_range(row: Row) -> model.CudnnRange:
    row["lowest_capability"], row["highest_capability"] = row.pop("capabilities")
    return _take(model.CudnnRange, row, toolkits=SpecifierSet(row.pop("cuda")))


def _stack(row: Row, toolkits: _Toolkits, ranges: list[model.CudnnRange]) -> model.Stack:
    toolkit, cudnn = toolkits[row.pop("cuda")], _version(row.pop("cudnn"))
    found = [each for each in ranges if each.covers(cudnn, toolkit)]
    if len(found) != 1:
        raise ValueError(f"{len(found)} entries of cudnn.toml cover it, and one must")
    return _take(
        model.Stack,
        row,
        toolkit=toolkit,
        cudnn=cudnn,
        cudnn_lowest_capability=found[0].lowest_capability,
        cudnn_highest_capability=found[0].highest_capability,
        libraries={PLATFORMS[name]: tuple(each) for name, each in row.pop("libraries").items()},
        supplies={PLATFORMS[name]: _supply(**each) for name, each in row.pop("on", {}).items()},
    )


def _supply(
    conda: Iterable[str] = (), pypi: Iterable[str] = (), preference: str = ""
) -> model.Supply:
    return model.Supply(conda=tuple(conda), pypi=_rules(pypi), preference=preference)


def _patch(number: str, row: Row) -> model.Patch:
    pythons = {each: _versions(row[name]) for name, each in PLATFORMS.items() if name in row}
    return model.Patch(version=_version(number), date=row["date"], pythons=pythons)


def _patches(wheels: Row) -> _Patches:
    by_minor: _Patches = defaultdict(lambda: defaultdict(list))
    for distribution, rows in wheels.items():
        for number, row in rows.items():
            try:
                by_minor[number.rpartition(".")[0]][distribution].append(_patch(number, row))
            except (KeyError, ValueError, AttributeError) as error:
                raise _invalid(f"wheels of {distribution} {number}", error) from None
    return by_minor


def _variant(row: Row, toolkits: _Toolkits, ranges: list[model.CudnnRange]) -> Variant:
    stack = None
    if "cuda" in row:
        own = {name: row.pop(name) for name in ("cuda", "cudnn")}
        own |= {"libraries": dict.fromkeys(row["platforms"], ()), "is_bundled": True}
        stack = _stack(own, toolkits, ranges)
        stack = replace(stack, preference=f"Its wheel brings {stack}.")
    return _take(Variant, row, stack=stack, **({} if stack else {"kernels": None}))


def _common_repair(row: Row) -> tuple[SpecifierSet, model.Repair]:
    """One that is made whatever the card."""
    return SpecifierSet(row.pop("releases")), _take(model.Repair, row)


def _release(
    row: Row,
    framework: Framework,
    toolkits: _Toolkits,
    stacks: _Stacks,
    patches: _Patches,
    variants: list[Variant],
    repairs: list[tuple[SpecifierSet, model.Repair]],
) -> model.Release:
    number = row["version"]
    known: Row = {
        "framework": framework,
        "repairs": tuple(repair for releases, repair in repairs if _version(number) in releases),
        "patches": {
            distribution: tuple(sorted(found, key=lambda patch: patch.version))
            for distribution, found in patches.get(number, {}).items()
        },
    }
    if own := [each for each in variants if number in each.releases]:
        official = {each.build: each for each in own}[model.OFFICIAL]
        known |= dict.fromkeys(("gpu_distribution", "cpu_distribution"), framework.module)
        known |= dict.fromkeys(
            ("gpu_platforms", "built_with", "minimum_cudnn", "stacks", "kernels")
        )
        release = with_variants(official.of(_take(model.Release, row, **known)), own)
    else:
        release = _take(
            model.Release,
            row,
            built_with=toolkits[row.pop("cuda")],
            minimum_cudnn=_version(row.pop("cudnn")),
            stacks=tuple(stacks[name] for name in row.pop("stacks")),
            **known,
        )
    _check_release(release)
    newest_ptx = max(each.ptx_version for each in toolkits.values())
    for kernels in filter(None, (*release.kernels, release.generated_kernels)):
        if kernels.ptx_version > newest_ptx:
            raise ValueError(f"no entry of cuda.toml compiles PTX {kernels.ptx_version}")
    return release


def _check_release(release: model.Release) -> None:
    names = {release.gpu_distribution, release.cpu_distribution}
    if not names.union(release.platform_distributions.values()) <= release.patches.keys():
        raise ValueError("wheels.toml lists no wheels for it")
    if any(each.marker for each in (*release.caps, *release.companions)):
        raise ValueError("a lock holds no marker, so a platform's own caps go in caps_on")
    if not release.kernels or release.kernels[-1].patches:
        raise ValueError("its last entry of kernels must cover every patch")
    if not release.stacks or not set(release.gpu_platforms) <= release.stacks[0].libraries.keys():
        raise ValueError("its first stack must list libraries for each of its GPU platforms")
    for stack in release.stacks:
        wanted = release.minimum_cudnn
        if not release.accepts_cudnn(stack.cudnn):
            raise ValueError(f"{stack.name} lacks cuDNN {wanted} or a later {wanted.major}.x")
        if not release.accepts_cuda(stack.toolkit.version):
            raise ValueError(
                f"{stack.name} lacks the libraries of CUDA {release.built_with.version}"
            )
        if release.minimum_ptxas and not any(
            "cuda-nvcc" in each.name and Version(pin_of(each) or "0") >= release.minimum_ptxas
            for each in stack.pypi
        ):
            raise ValueError(f"{stack.name} lacks ptxas {release.minimum_ptxas} or later")


def _repaired(row: Row, releases: _Releases, stacks: _Stacks) -> list[model.Release]:
    repair = _take(model.Repair, row)
    wanted, flags = SpecifierSet(row.pop("releases")), row.pop("xla_flags", {})
    more, warning = [stacks[name] for name in row.pop("stacks")], row.pop("warning")
    opened = _version(f"{repair.target[3:-2]}.{repair.target[-2]}")
    found = []
    for number, release in releases.items():
        if release.version in wanted:
            kernels = release.generated_kernels
            if kernels is None or kernels.exclusive_ptx != (opened,):
                raise ValueError(f"{number} has no generated kernels for {repair.target}")
            changed = replace(
                release,
                generated_kernels=replace(kernels, ptx=(*kernels.ptx, opened), exclusive_ptx=()),
                stacks=(*release.stacks, *more),
                xla_flags={**release.xla_flags, **flags.get(number, {})},
                repairs=(repair,),
                warnings=(warning,),
            )
            _check_release(changed)
            found.append(changed)
    return found


def _build(row: Row, releases: _Releases, toolkits: _Toolkits, stacks: _Stacks) -> model.Build:
    wheel, packages = row.pop("wheel"), tuple(row.pop("packages"))
    patch = _patch(wheel["version"], wheel)
    release = replace(
        releases[str(model.minor_of(patch.version))],
        build=row["name"],
        gpu_distribution=packages[0],
        cpu_distribution=packages[0],
        platform_distributions={},
        gpu_platforms=tuple(patch.pythons),
        built_with=toolkits[row.pop("cuda")],
        minimum_cudnn=_version(row.pop("cudnn")),
        stacks=tuple(stacks[name] for name in row.pop("stacks")),
        kernels=tuple(map(_kernels, row.pop("kernels"))),
        patches={packages[0]: (patch,)},
        cuda_packages=_rules(row.pop("cuda_packages")),
        extra_libraries=tuple(row.pop("extra_libraries")),
        caps=_rules(row.pop("caps")),
        note="",
        warnings=(row.pop("warning"),),
    )
    _check_release(release)
    return _take(model.Build, row, owner=row["name"], packages=packages, release=release)


def _gpu(row: Row) -> model.GpuModel:
    return _take(model.GpuModel, row, pci_device_ids=tuple(row.pop("pci_device_ids").split()))


def _pair(row: Row) -> model.Pair:
    if row["effect"] not in get_args(model.Effect):
        raise ValueError(f"unknown effect {row['effect']}")
    return _take(model.Pair, row)


def _tools(row: Row) -> tuple[SpecifierSet, tuple[str, ...]]:
    return SpecifierSet(row.pop("python")), tuple(row.pop("conda"))
