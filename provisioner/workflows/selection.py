"""The options that choose a stack, from --tf to --no-memory-growth -> a plan."""

import contextlib
import functools
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from packaging.utils import canonicalize_name

from provisioner.errors import InputError, shorten
from provisioner.host.detection import detect, visible_gpus
from provisioner.host.gpu_names import parse_gpu
from provisioner.matrix.files import load_matrix
from provisioner.matrix.framework import DEFAULT, FRAMEWORKS, Framework
from provisioner.matrix.releases import CPU, OFFICIAL, Matrix
from provisioner.model.request import (
    Request,
    Target,
    parse_date,
    parse_driver,
    parse_python,
    parse_version_range,
)
from provisioner.model.route import LocalCuda, Route
from provisioner.progress import SILENT
from provisioner.readers.lists.listing import Listing
from provisioner.readers.models.formats import is_model
from provisioner.resolver.resolution import Resolution, resolve
from provisioner.sources.additions import Additions, after_prefix, parse_additions, second_build
from provisioner.sources.notation import BUILD_FILES, is_location
from provisioner.system import glibc
from provisioner.system.files import absolute
from provisioner.system.machine import host_platform
from provisioner.system.platforms import PLATFORMS, Platform

if TYPE_CHECKING:
    from provisioner.readers.folder.contents import Folder
    from provisioner.workflows.session import Session

_OF_THE_MACHINE = ("gpus", "driver", "cpu", "platform", "allow_unsupported", "build", "cuda_from")


@dataclass(frozen=True, kw_only=True)
class Selection:
    """The options as they were typed."""

    versions: Mapping[Framework, str] = field(default_factory=dict)  # the first is the plan's own
    python: str | None = None
    gpus: tuple[str, ...] = ()
    driver: str | None = None
    cpu: bool = False
    platform: str | None = None
    requirements: tuple[str, ...] = ()
    files: tuple[str, ...] = ()
    without: tuple[str, ...] = ()
    as_of: str | None = None
    allow_unsupported: bool = False
    no_memory_growth: bool = False
    compilers: bool = False
    build: str | None = None
    tf1: bool = False
    keras2: bool = False
    cuda_from: tuple[str, ...] = ()
    implied: tuple[str, ...] = ()  # not typed: the packages that another option needs
    image_glibc_minor: int | None = None  # not typed: it comes with the base image

    def for_image(self, base_image: str | None) -> "Selection":
        return replace(self, image_glibc_minor=glibc.image_minor(base_image))

    @property
    def is_empty(self) -> bool:
        return replace(self, image_glibc_minor=None) == Selection()

    @property
    def without_machine(self) -> "Selection":
        """Less the options that only say where it is to run."""
        kept = {name: each for name, each in vars(self).items() if name not in _OF_THE_MACHINE}
        return Selection(**kept)

    @property
    def locations(self) -> tuple[str, ...]:
        return tuple(filter(is_location, self.requirements))

    @property
    def names_no_framework(self) -> bool:
        return not self.versions and not self.files and not self.locations


def find_target(matrix: Matrix, selection: Selection) -> Target:
    name = selection.platform or str(host_platform())
    if name not in PLATFORMS:
        message = f"There is no {matrix.framework} for the platform {name!r}."
        raise InputError("bad-platform", message, [f"use --platform with {', '.join(PLATFORMS)}"])
    platform = replace(PLATFORMS[name], glibc_minor=selection.image_glibc_minor)
    platform = replace(platform, glibc_minor=glibc.target_minor(platform))
    driver = None if selection.driver is None else parse_driver(selection.driver)
    if selection.cpu and selection.gpus:
        raise InputError("bad-usage", "--cpu and --gpu contradict each other.", ["give only one"])
    if selection.gpus or selection.cpu or platform != host_platform():
        gpus = tuple(dict.fromkeys(parse_gpu(name, matrix.gpus) for name in selection.gpus))
        return Target(platform=platform, gpus=gpus, driver_version=driver, is_named=bool(gpus))
    found = detect(matrix)
    gpus = tuple(dict.fromkeys(visible_gpus(found)))
    detected_driver = found.driver_version if gpus else None
    driver = driver or detected_driver
    return Target(platform=platform, gpus=gpus, driver_version=driver, problem=found.problem)


class _Files:
    """What -r names. Each is opened once, when it is first asked for."""

    def __init__(self, selection: Selection) -> None:
        self.paths = list(dict.fromkeys(map(Path, selection.files)))
        self.models = list(filter(is_model, self.paths))
        self._folders = [e for e in self.paths if e not in self.models and os.path.isdir(e)]
        self._locations = selection.locations

    @functools.cached_property
    def listing(self) -> Listing | None:
        from provisioner.readers.lists.files import read_manifest

        files = [each for each in self.paths if each not in (*self.models, *self._folders)]
        return Listing.of(map(read_manifest, files)) if files else None

    @functools.cached_property
    def folder(self) -> "Folder | None":
        if len(self._folders) > 1:
            hint = "keep one; to install another project beside it, give that to --with"
            raise InputError("bad-usage", "-r takes one folder at a time.", [hint])
        if not self._folders:
            return None
        from provisioner.readers.folder.contents import Folder

        return Folder(self._folders[0])

    def framework(self) -> Framework:
        if self.models or not (self.paths or self._locations):
            return DEFAULT
        if self.folder:
            from provisioner.readers.choice import choose_framework

            return choose_framework(self.folder, self.listing)
        from provisioner.readers.lists.constraints import framework_of_lists

        return framework_of_lists([self.listing or Listing(), *self._projects()]) or DEFAULT

    def _projects(self) -> Iterator[Listing]:
        """The lists of the folders that --with names."""
        from provisioner.readers.lists.files import read_manifest
        from provisioner.sources.lines import typed_source

        addresses = (each.address for each in map(typed_source, self._locations))
        for folder in filter(os.path.isdir, filter(None, addresses)):
            for name in BUILD_FILES:
                with contextlib.suppress(InputError):  # absent, or only its build can read it
                    yield read_manifest(Path(folder, name))

    def read(self, matrix: Matrix, request: Request, platform: Platform) -> Request:
        if not (self.paths or self._locations):
            return request
        from provisioner.readers.lists.constraints import ListReader
        from provisioner.sources.lines import with_sources

        reader = ListReader(matrix, platform, request.python)
        if self.folder:
            from provisioner.readers.folder.reading import read_folder

            reading = read_folder(matrix, self.folder, reader, self.listing, request)
        else:
            reading = reader.read(self.listing or Listing())
        if self.models:
            from provisioner.readers.models.reading import read_models

            reading += read_models(self.models, request, is_all=self.models == self.paths)
        request = replace(request, is_from_files=bool(self.paths))
        return with_sources(request.having(reading), self._locations, reader)


def read_selection(
    selection: Selection, framework: Framework | None = None
) -> tuple[Request, Target]:
    """The options, with what their lists and folder say. Those choose a framework if none is."""
    files = _Files(selection)
    matrix = load_matrix(framework or next(iter(selection.versions), None) or files.framework())
    target = replace(
        find_target(matrix, selection), find_cudas=functools.partial(_cudas_here, matrix)
    )
    return files.read(matrix, parse_options(matrix, selection), target.platform), target


def read_files(
    matrix: Matrix, selection: Selection, request: Request, platform: Platform
) -> Request:
    return _Files(selection).read(matrix, request, platform)


def parse_options(matrix: Matrix, selection: Selection) -> Request:
    versions = {each: text.strip() for each, text in selection.versions.items()}
    version = versions.pop(matrix.framework, None)
    guests = (f"{each.module}{parse_version_range(text)}" for each, text in versions.items())
    additions = parse_additions((*selection.requirements, *selection.implied, *guests))
    _refuse_stack(matrix, additions)
    without = frozenset(after_prefix(e) or canonicalize_name(e.strip()) for e in selection.without)
    for name in without & {"python", *matrix.distributions, *additions.names}:
        hint = "give --without only what a list or the code asks for"
        raise InputError("bad-usage", f"--without cannot leave out {name}.", [hint])
    if not all(each and each.isprintable() for each in without):
        raise InputError("bad-usage", "--without was given no name.", ["give a package's name"])
    route = _parse_route(matrix, selection)
    return Request(
        framework=matrix.framework,
        version=version,
        python=None if selection.python is None else parse_python(selection.python),
        cpu=selection.cpu or route.build == CPU,
        constraints=additions.constraints,
        evidence=additions.facts,
        without=without,
        as_of=None if selection.as_of is None else parse_date(selection.as_of),
        allow_unsupported=selection.allow_unsupported,
        memory_growth=not selection.no_memory_growth,
        compilers=selection.compilers,
        route=route,
        is_build_typed=selection.build is not None,
    )


def _cudas_here(matrix: Matrix) -> Iterator[LocalCuda]:
    from provisioner.host.cuda_search import find_cudas

    return find_cudas(matrix)


def _parse_route(matrix: Matrix, selection: Selection) -> Route:
    build, cuda = OFFICIAL if selection.build is None else selection.build.strip().lower(), None
    if build not in (OFFICIAL, *matrix.vendors):
        hint = f"use --build with {' or '.join((OFFICIAL, *matrix.vendors))}"
        raise InputError("bad-usage", f"There is no build {shorten(build)!r}.", [hint])
    for option, is_given in (
        ("--cuda-from", selection.cuda_from),
        ("--build", build not in (OFFICIAL, CPU)),
    ):
        if is_given and selection.cpu:
            raise InputError(
                "bad-usage", f"--cpu and {option} contradict each other.", ["give one"]
            )
    known = {f"--{each.bridge}" for each in matrix.framework.eras}
    known.update([] if matrix.releases[0].is_bundled else ["--cuda-from"])
    given = {
        "--tf1": selection.tf1,
        "--keras2": selection.keras2,
        "--cuda-from": selection.cuda_from,
    }
    for option in (each for each in given if given[each] and each not in known):
        raise InputError("bad-usage", f"{option} is not for {matrix.framework}.", ["leave it out"])
    if selection.cuda_from:
        from provisioner.host.cuda_folders import parse_cuda_from

        cuda = parse_cuda_from(matrix, selection.cuda_from)
    keras2 = selection.keras2 and not selection.tf1  # which includes it
    return Route(build=build, tf1=selection.tf1, keras2=keras2, cuda=cuda)


def _which_tensorflow(*facts: str) -> InputError:
    hints = [
        "give a version, such as --tf 2.6 or --torch 1.13; `envforge matrix` lists them",
        "or give a project's folder or a saved model: -r PATH",
    ]
    return InputError("bad-usage", "\n".join(["Which TensorFlow?", *facts]), hints)


def _read_here(selection: Selection) -> tuple[Request, Target] | InputError:
    """With the working folder as the project; or why it is none."""
    if absolute(Path.home()).is_relative_to(absolute(Path())):  # nobody's project, and slow to read
        return _which_tensorflow()
    try:
        return read_selection(replace(selection, files=(".",)))
    except InputError as error:
        if error.code == "no-tensorflow":
            return _which_tensorflow(error.message)
        if error.code == "several-projects":
            return error
        raise


def has_project_here() -> bool:
    return not isinstance(_read_here(Selection(cpu=True)), InputError)


def resolve_here(selection: Selection, session: "Session | None" = None) -> Resolution:
    """With the working folder as the project, or failing that the packages of --with."""
    found = _read_here(selection)
    if isinstance(found, InputError):
        return _resolve_tools(selection, session, found)
    return resolve(load_matrix(found[0].framework), *found)


def resolve_selection(
    selection: Selection, session: "Session | None" = None, *, must_build: bool = True
) -> Resolution:
    """The `session` serves where the packages of --with are all that there is to go by."""
    if not selection.names_no_framework:
        request, target = read_selection(selection)
        return resolve(load_matrix(request.framework), request, target, must_build=must_build)
    if selection.requirements and has_project_here():  # `create` would go by that
        raise _which_tensorflow("This folder holds a project, which -r . reads.")
    return _resolve_tools(selection, session, _which_tensorflow(), must_build)


def _resolve_tools(
    selection: Selection,
    session: "Session | None",
    refusal: InputError,
    must_build: bool = True,
) -> Resolution:
    """Raises the `refusal` if none of them has to do with a framework."""
    if not (wanted := parse_additions(selection.requirements).pypi):
        raise refusal
    from provisioner.workflows.session import Session
    from provisioner.workflows.tool import ToolReader, resolve_tools

    session, passed_over = session or Session(SILENT), list[str]()
    step = f"Reading {shorten(', '.join(each.name for each in wanted))}"
    for matrix in map(load_matrix, FRAMEWORKS.values()):
        request, target = read_selection(selection, matrix.framework)
        session.progress.start(step)
        with session.open_store() as store:
            reader = ToolReader(matrix, request, target, store)
            reading = reader.read(wanted)
        session.progress.finish(step)
        if reading is not None:
            return resolve_tools(matrix, request.having(reading), target, must_build=must_build)
        passed_over = passed_over or reader.passed_over
    raise InputError(refusal.code, "\n".join([refusal.message, *passed_over]), refusal.hints)


def _refuse_stack(matrix: Matrix, additions: Additions) -> None:
    for each in (*additions.pypi, *additions.conda):
        if each.name in matrix.distributions:
            raise second_build(f"--with {each}", matrix.framework)
    if any(each.name == "python" for each in additions.conda):
        message = f"--with cannot choose the Python, which must suit {matrix.framework}."
        raise InputError("bad-requirement", message, ["choose it with --python"])
