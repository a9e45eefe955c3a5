"""Each export format: its files, how to use them, and what it cannot carry."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote as quote_url

from provisioner.errors import InputError
from provisioner.exports.build_context import Mirrors, check_reference, render_context, url_of
from provisioner.install.bundle import setup_script
from provisioner.lockfile.environment_yml import render_specs
from provisioner.lockfile.lock import CHANNEL, Layer, Lock
from provisioner.matrix.releases import Matrix
from provisioner.network.repositories import Repositories
from provisioner.payload.probe import limits
from provisioner.prefix.layout import Prefix
from provisioner.requirements import as_written, conda_spec
from provisioner.resolver.resolution import Resolution
from provisioner.resolver.runtime import runtime_for
from provisioner.solver.catalog import Catalog
from provisioner.sources.archives import link
from provisioner.sources.image_files import PROJECT_FILES
from provisioner.system.files import absolute
from provisioner.system.platforms import LINUX_64
from provisioner.system.quoting import quote
from provisioner.system.templates import render

SETUP = "envforge_setup.py"
_START_UP_SECONDS = 900  # a node may first have to pull the image
_HOOK = (
    f"This format cannot carry the start-up hook. Run {SETUP} once with the new environment's "
    "Python; without it, TensorFlow may not find CUDA."
)


@dataclass(frozen=True)
class ExportOptions:
    format_name: str
    path: Path | None = None
    base_image: str | None = None
    force: bool = False
    image: str | None = None  # what a cluster job verifies
    prefix: Path | None = None
    copied: tuple[Path, ...] = ()  # what --copy names


@dataclass(frozen=True)
class Job:
    lock: Lock
    repositories: Repositories
    options: ExportOptions
    base_image: str
    path: Path  # as the user would type it
    cargo: Mapping[str, str | Path]

    @property
    def quoted(self) -> str:
        return quote(self.path)

    @property
    def name(self) -> str:
        return self.lock.plan.name

    @property
    def mirrors(self) -> Mirrors:
        return Mirrors.of(self.repositories, self.lock.plan, self.lock.conda)

    def with_setup(self, text: str, requirements: Sequence[str] = ()) -> dict[str, str]:
        script = setup_script(self.lock.runtime, requirements=requirements)
        return {self.path.name: text, SETUP: script}

    def context(self, *recipes: str) -> dict[str, str | Path]:
        return render_context(self.lock, self.base_image, self.mirrors, *recipes, cargo=self.cargo)

    def archives(self, start: Path) -> dict[str, str]:
        """As lines for a pip that runs in `start`, by their sha256."""
        lines = {}
        for each in self.lock.projects:
            line = f"{each.name} @ {link(each, each.source.location)}"
            if path := each.source.path:
                path = Path(os.path.relpath(each.source.address or path, start)).as_posix()
                line = path if path.startswith("../") else f"./{path}"
                # pip would split such a path, or take a part of it for an option or a marker.
                line = line if quote_url(line, "/+") == line else f"file:{quote_url(line)}"
            lines[each.sha256 or ""] = line
        return lines


@dataclass(frozen=True)
class Export:
    files: Mapping[str, str | Path]
    command: str
    notes: tuple[str, ...] = ()


def _setup_note(lock: Lock, deferred: Sequence[str] = ()) -> str:
    jobs = ["installs the packages from PyPI"] if deferred else []
    jobs += ["fetches tf.contrib"] if lock.runtime.originals else []
    return f"{_HOOK} It also {' and '.join(jobs)}, with pip." if jobs else _HOOK


def _environment(job: Job) -> Export:
    lock, archives = job.lock, job.archives(job.path.parent).values()
    pip = [*job.mirrors.pip_options, *(each.pin for each in lock.pypi), *archives]
    # The format has no way to say --no-deps.
    listed, deferred = ([], pip) if lock.has_own_keras else (pip, [])
    text = render_specs(
        lock.plan,
        channels=sorted({each.channel for each in lock.conda}),
        conda=[f"{each.name}={each.version}={each.build}" for each in lock.conda],
        pip=listed,
        has_own_keras=lock.has_own_keras,
    )
    no_hashes = "It pins versions and builds, but holds no hashes."
    files = job.with_setup(text, deferred)
    return Export(
        files, f"conda env create -f {job.quoted}", (_setup_note(lock, deferred), no_hashes)
    )


def _environment_from_ranges(
    matrix: Matrix, resolution: Resolution, path: Path, mirrors: Mirrors
) -> Export:
    """A mirror may lack another platform's packages, which that machine's conda can still find."""
    plan, choice, rules = resolution.plan, resolution.candidate, resolution.rules
    wanted = {requirement.name for requirement in rules.user}
    companions = [each for each in rules.constraints if each.name in wanted]
    pip = (*rules.stack, *choice.release.caps, *rules.user, *companions)
    text = render_specs(
        plan,
        channels=[CHANNEL],
        conda=[
            f"python {plan.python}.*",
            *matrix.conda_tools(resolution.candidate.release, plan.python),
            *(choice.stack.conda if choice.stack else ()),
            *map(conda_spec, resolution.wanted.conda),
        ],
        pip=[*mirrors.pip_options, *dict.fromkeys(map(as_written, pip))],
    )
    files = {path.name: text, SETUP: setup_script(runtime_for(resolution))}
    notes = (
        f"The channel here lacks some packages for {plan.platform}, so this lists ranges.",
        f"Run {SETUP} once with the new environment's Python to add the start-up hook.",
    )
    return Export(files, f"conda env create -f {quote(path)}", notes)


def _conda_lock(job: Job) -> Export:
    from provisioner.lockfile import conda_lock

    files = job.with_setup(conda_lock.dumps(job.lock, lambda each: url_of(each, job.repositories)))
    hosts = "It holds the URLs of the mirrors in use here, without their credentials."
    return Export(
        files, f"conda-lock install -n {job.name} {job.quoted}", (_setup_note(job.lock), hosts)
    )


def _requirements(job: Job) -> Export:
    lock, plan = job.lock, job.lock.plan
    # TensorFlow depends on these two, and pip's hash mode wants every dependency listed.
    tools = {each.name: each.version for each in lock.conda if each.name in ("setuptools", "wheel")}
    layers = dict.fromkeys(tools, Layer.PYTHON)
    extra = Catalog(job.repositories, plan.platform).locate(tools, layers, plan.python)
    notes = [f"It needs Python {plan.python} on {plan.platform}, which pip cannot install."]
    if missing := [
        f"{p.name} {p.version}" for p in lock.conda if p.layer in (Layer.CUDA, Layer.USER)
    ]:
        notes.append(f"It cannot carry these conda packages: {', '.join(missing)}.")
    text = render(
        "requirements.txt.j2",
        comments=[f"{plan.summary}. Written by envforge.", *notes],
        packages=sorted((*lock.pypi, *extra), key=lambda package: package.name),
    )
    archives = (f"{line} --hash=sha256:{sha256}" for sha256, line in job.archives(Path()).items())
    text += "".join(f"{line}\n" for line in (*archives, *job.mirrors.pip_options))
    return Export(
        job.with_setup(text), f"pip install --no-deps -r {job.quoted}", (_setup_note(lock), *notes)
    )


def _dockerfile(job: Job) -> Export:
    stale = "It holds a copy of the project as it is now. Run this command again after a change."
    notes = (stale,) if PROJECT_FILES in job.cargo else ()
    command = f"docker build --tag {job.name} {job.quoted}"
    return Export(job.context("Dockerfile"), command, notes)


def _devcontainer(job: Job) -> Export:
    files = job.context("Dockerfile", "devcontainer.json")
    return Export(files, "devcontainer up --workspace-folder .")


def _apptainer(job: Job) -> Export:
    command = f"cd {job.quoted} && apptainer build {job.name}.sif apptainer.def"
    untried = "Its steps are those of the Dockerfile; building it with Apptainer is untried."
    return Export(job.context("apptainer.def"), command, (untried,))


def _job_values(job: Job) -> dict[str, object]:
    """The scheduler's limit outlasts the probe's, so that a hang is named and not just killed."""
    gpu_count = 1 if job.lock.plan.cuda else 0
    return {
        "plan": job.lock.plan,
        "name": f"verify-{job.name.replace('.', '-')}",
        "stage_seconds": limits.STAGE_SECONDS,
        "job_seconds": limits.longest_run_seconds(gpu_count, len(job.lock.frameworks))
        + _START_UP_SECONDS,
    }


def _kubernetes(job: Job) -> Export:
    image = check_reference(job.name if job.options.image is None else job.options.image)
    text = render("kubernetes.yaml.j2", **_job_values(job), image=image)
    notes = (
        f"It runs {image}: build that with `envforge create --image`, and push it to a registry.",
        "The manifest fits Kubernetes' published models; no cluster has run it.",
    )
    return Export({job.path.name: text}, f"kubectl apply -f {job.quoted}", notes)


def _slurm(job: Job) -> Export:
    image = job.options.image
    if image is not None and image.endswith(".sif"):
        image = str(absolute(Path(image)))
    elif image is not None:
        image = f"docker://{check_reference(image)}"
    prefix = Prefix(absolute(job.options.prefix or Path(job.name)), LINUX_64)
    text = render("slurm.sbatch.j2", **_job_values(job), image=image, python=prefix.interpreter)
    note = f"It checks {image or prefix}, which envforge must have built and the nodes must see."
    return Export({job.path.name: text}, f"sbatch {job.quoted}", (note,))


@dataclass(frozen=True)
class Format:
    make: Callable[[Job], Export]
    default_path: str
    is_folder: bool = False
    holds_projects: bool = False
    holds_archives: bool = True
    is_for_git: bool = True  # otherwise its files ignore themselves
    takes: tuple[str, ...] = ()  # of --image and --prefix
    make_unsolved: Callable[[Matrix, Resolution, Path, Mirrors], Export] | None = None


FORMATS = {
    "environment": Format(_environment, "environment.yml", make_unsolved=_environment_from_ranges),
    "conda-lock": Format(_conda_lock, "conda-lock.yml", holds_archives=False),
    "requirements": Format(_requirements, "requirements.txt"),
    "dockerfile": Format(
        _dockerfile, "{name}-image", is_folder=True, holds_projects=True, is_for_git=False
    ),
    "devcontainer": Format(_devcontainer, ".devcontainer", is_folder=True),
    "apptainer": Format(_apptainer, "{name}-apptainer", is_folder=True, is_for_git=False),
    "kubernetes": Format(_kubernetes, "verify-job.yaml", takes=("--image",)),
    "slurm": Format(_slurm, "verify.sbatch", takes=("--image", "--prefix")),
}


def format_for(options: ExportOptions) -> Format:
    if options.format_name not in FORMATS:
        message = f"There is no format {options.format_name!r}."
        raise InputError("bad-usage", message, [f"choose from {', '.join(FORMATS)}"])
    chosen = FORMATS[options.format_name]
    for option, value in (("--image", options.image), ("--prefix", options.prefix)):
        if value is not None and option not in chosen.takes:
            names = [name for name, each in FORMATS.items() if option in each.takes]
            message = f"{option} goes with --format {' or '.join(names)}."
            raise InputError("bad-usage", message, [f"leave {option} out"])
    return chosen
