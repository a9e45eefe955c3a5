"""Writes and reads conda-lock.yml through conda-lock's own models."""

import hashlib
import json
import re
from collections.abc import Callable, Sequence
from typing import Any
from urllib.parse import unquote, urlsplit

import yaml
from packaging.utils import canonicalize_name
from packaging.version import Version

from provisioner.errors import InputError, redact, shorten
from provisioner.lockfile import lock_file
from provisioner.lockfile.lock import (
    CondaPackage,
    Layer,
    Lock,
    Package,
    PypiPackage,
    Runtime,
    default_variables,
)
from provisioner.matrix.files import load_matrix
from provisioner.matrix.framework import FRAMEWORKS
from provisioner.matrix.releases import Matrix, Origin, Stack, minor_of
from provisioner.model.plan import Note, NoteKind, Plan
from provisioner.model.request import Request
from provisioner.system.platforms import PLATFORMS, Platform
from provisioner.system.yaml_text import load_yaml

PACKAGE_LIMIT = 5000
_OWN_KEY = "envforge"
_NOT_CHOSEN = "The packages are those of the conda-lock file, which envforge did not choose."


def dumps(lock: Lock, url_of: Callable[[Package], str]) -> str:
    from conda_lock.lockfile.v1 import models

    platform = str(lock.plan.platform)
    packages = [
        models.LockedDependency(
            name=package.name,
            version=package.version,
            manager="conda" if isinstance(package, CondaPackage) else "pip",
            platform=platform,
            dependencies=_dependencies(package),
            url=url_of(package),
            hash=models.HashModel(md5=getattr(package, "md5", None), sha256=package.sha256),
            category="main",
            optional=False,
        )
        for package in lock.packages
    ]
    own = lock_file.dumps(lock)
    metadata = models.LockMeta(
        content_hash={platform: hashlib.sha256(own.encode()).hexdigest()},
        channels=sorted({package.channel for package in lock.conda}),
        platforms=[platform],
        sources=[lock_file.FILE_NAME],  # micromamba refuses an empty list
        # What the format has no field for, so that envforge reads back all that it wrote.
        custom_metadata={_OWN_KEY: json.dumps(own)},
    )
    content = models.Lockfile(package=packages, metadata=metadata).dict_for_output()
    header = f"# {lock.plan.summary}. Written by envforge.\n"
    return header + str(yaml.safe_dump(content, sort_keys=False, width=10**9))


def _dependencies(package: Package) -> dict[str, str]:
    specs = package.depends if isinstance(package, CondaPackage) else ()
    return dict(spec.partition(" ")[::2] for spec in specs)


def parse(text: str) -> Any:
    """conda-lock's model of the file. Raises ValueError."""
    content = load_yaml(text)
    # Importing conda-lock takes a second, which a file past the limits need not wait for.
    from conda_lock.lockfile.v1 import models

    try:
        return models.Lockfile.model_validate(content)
    except ValueError as error:
        # pydantic's own text quotes the middle of each value, where redaction cannot tell a URL.
        first = error.errors()[0]  # type: ignore[attr-defined]
        raise ValueError(f"{'.'.join(map(str, first['loc']))}: {first['msg']}") from None
    except (TypeError, AttributeError, KeyError):  # its validators assume a shape
        raise ValueError("a table or list has the wrong shape") from None


def loads(text: str, name: str, host: Platform) -> Lock:
    try:
        content = parse(text)
        platforms = content.metadata.platforms
        platform = str(host) if str(host) in platforms else platforms[0]
        entries = {
            (entry.manager, entry.name): entry
            for entry in content.package
            if entry.platform == platform and entry.category in ("main", "dev")
        }
        if len(entries) > PACKAGE_LIMIT:
            raise ValueError(f"it lists more than {PACKAGE_LIMIT:,} packages for {platform}")
        packages = [_package(entry) for _, entry in sorted(entries.items())]
        if own := (content.metadata.custom_metadata or {}).get(_OWN_KEY):
            lock = lock_file.loads(str(json.loads(own)), name)
            if {each.sha256 for each in lock.packages} == {each.sha256 for each in packages}:
                return lock
        names, every = {each.name for each in packages}, map(load_matrix, FRAMEWORKS.values())
        matrix = next((e for e in every if names & e.distributions.keys()), load_matrix())
        # Through the lock's own checks, since these values end up in paths and commands.
        return lock_file.validated(_describe(matrix, PLATFORMS[platform], packages))
    except (ValueError, LookupError, RecursionError) as error:
        problem = shorten(" ".join(str(error).split()), 300)
        hint = "write it again with conda-lock, or start from `envforge lock --tf VERSION`"
        message = f"{name} cannot be built as a conda-lock file: {problem}"
        raise InputError("lock-damaged", message, [hint]) from None


def build_of(file: str) -> str:
    return re.sub(r"\.(conda|tar\.bz2)([?#].*)?$", "", file).rpartition("-")[2]


def _package(entry: Any) -> Package:
    if not entry.hash.sha256 or entry.source:
        raise ValueError(f"{entry.name} has no sha256, or does not come from an index")
    *folders, file = map(unquote, urlsplit(redact(entry.url)).path.split("/"))
    shared = {"version": entry.version, "file": file, "sha256": entry.hash.sha256}
    if entry.manager == "pip":
        name = canonicalize_name(entry.name)
        return PypiPackage(name=name, layer=_layer_of(name, is_conda=False), **shared)
    return CondaPackage(
        name=entry.name,
        build=build_of(file),
        channel=folders[-2],
        subdir=folders[-1],
        md5=entry.hash.md5,
        layer=_layer_of(entry.name, is_conda=True),
        depends=tuple(f"{name} {spec}".strip() for name, spec in entry.dependencies.items()),
        **shared,
    )


def _layer_of(name: str, *, is_conda: bool) -> Layer:
    if re.match(r"nvidia-|cuda|cudnn|libcu(blas|dnn|fft|rand|solver|sparse)|nccl", name):
        return Layer.CUDA
    return Layer.PYTHON if is_conda else Layer.FRAMEWORK


def _minor(packages: Sequence[Package], pattern: str) -> Version | None:
    found = [package.version for package in packages if re.fullmatch(pattern, package.name)]
    return minor_of(Version(found[0])) if found else None


def _nearest_stack(matrix: Matrix, cuda: Version, cudnn: Version) -> Stack | None:
    alike = [
        stack
        for stack in matrix.stacks.values()
        if (stack.toolkit.version.major, stack.cudnn.major) == (cuda.major, cudnn.major)
        and stack.toolkit.version <= cuda
    ]
    return max(alike, key=lambda stack: (stack.toolkit.version, stack.cudnn), default=None)


def _describe(matrix: Matrix, platform: Platform, packages: Sequence[Package]) -> Lock:
    """The plan and run-time settings for packages that another tool solved."""
    names = matrix.distributions_from(Origin.OFFICIAL, Origin.PLATFORM, Origin.PORT)
    builds = [package for package in packages if package.name in names]
    python = _minor(packages, "python")
    if not builds or python is None:
        raise ValueError(f"it lists no {matrix.framework} or no Python for {platform}")
    framework = max(builds, key=lambda package: package.name == "tensorflow-gpu")
    cuda = _minor(packages, r"cudatoolkit|cuda-cudart|nvidia-cuda-runtime-cu\d+")
    cudnn = _minor(packages, r"cudnn|nvidia-cudnn-cu\d+")
    release = matrix.release_of(framework.version)
    is_wheel = isinstance(framework, PypiPackage)
    runtime = Runtime()
    if cuda and cudnn and not matrix.releases[0].is_bundled:
        # A wheel loads the libraries that it was built for, whatever the file lists.
        stack = release.stacks[0] if release and is_wheel else _nearest_stack(matrix, cuda, cudnn)
        runtime = Runtime(
            libraries=stack.essential_libraries(platform) if stack else (),
            minimum_cudnn=release.minimum_cudnn if release and is_wheel else None,
            needs_driver=bool(release and release.needs_driver),
            has_ptxas=any(package.name.startswith("nvidia-cuda-nvcc") for package in packages),
            variables=default_variables(memory_growth=True),
        )
    plan = Plan(
        framework=matrix.framework,
        version=Version(framework.version.partition("+")[0]),
        distribution=framework.name,
        python=python,
        cuda=cuda if cudnn else None,
        cudnn=cudnn if cuda else None,
        platform=platform,
        notes=(Note(NoteKind.REASON, _NOT_CHOSEN),),
    )
    return Lock(
        request=Request(framework=matrix.framework, version=str(plan.version)),
        plan=plan,
        runtime=runtime,
        conda=tuple(package for package in packages if isinstance(package, CondaPackage)),
        pypi=tuple(package for package in packages if isinstance(package, PypiPackage)),
    )
