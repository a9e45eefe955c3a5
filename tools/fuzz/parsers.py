"""Every parser of outside input, as a function from bytes."""

import base64
import contextlib
import hashlib
import io
import os
import tempfile
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from unittest import mock

from packaging.requirements import Requirement

from provisioner.doctor.logs.rules import diagnose_log
from provisioner.errors import EnvforgeError, redact, shorten
from provisioner.exports.build_context import Mirrors, check_reference, render_context
from provisioner.host import cuda_search, detection, nvidia_smi
from provisioner.lockfile import lock_file
from provisioner.lockfile.lock import CHANNEL
from provisioner.matrix.files import load_matrix
from provisioner.matrix.framework import DEFAULT
from provisioner.network import index, settings
from provisioner.network.client import Page
from provisioner.network.url import Url
from provisioner.payload import fatbin, repairs
from provisioner.prefix import records, replacement, state
from provisioner.prefix.inventory import take_inventory
from provisioner.prefix.layout import Prefix
from provisioner.progress import Progress
from provisioner.readers.environment import read_environment
from provisioner.rebuild import old_cuda
from provisioner.rebuild.unindexed import restore_command
from provisioner.solver import loose_metadata, sdist
from provisioner.sources import metadata
from provisioner.store import pack
from provisioner.system.platforms import LINUX_64
from provisioner.system.processes import Finished
from provisioner.verification import launcher, transcript
from provisioner.verification.integrity import file_faults
from provisioner.workflows.recipe import given_lock, read_recipe
from provisioner.workflows.selection import Selection, resolve_selection
from tools.fuzz import seeds
from tools.fuzz.law import Parser

_MACHINE = Selection(gpus=("7.5",), platform="linux-64")  # so that nothing is detected


def _argument(data: bytes) -> str:
    """As Python receives an argument or a variable."""
    return os.fsdecode(data.replace(b"\0", b""))


def _labelled(data: bytes) -> tuple[str, bytes]:
    """Where one target has several inputs, the first line says which this is."""
    label, _, content = data.partition(b"\n")
    return _argument(label), content


def _resolved(selection: Selection) -> object:
    resolution = resolve_selection(selection)
    return resolution.plan, resolution.request


def _option(data: bytes) -> object:
    label, content = _labelled(data)
    text, base = _argument(content), replace(_MACHINE, versions={DEFAULT: "2.6"})
    if label == "--base-image":
        return check_reference(text)
    if label == "--launcher":
        return len(launcher.parse_launcher(text))
    selections = {
        "--python": replace(base, python=text),
        "--gpu": replace(base, gpus=(text,)),
        "--driver": replace(base, driver=text),
        "--platform": replace(base, platform=text),
        "--as-of": replace(base, as_of=text),
        "--with": replace(base, requirements=(text,)),
    }
    return _resolved(selections.get(label.rstrip("=")) or replace(base, versions={DEFAULT: text}))


def _package_list(name: str, data: bytes) -> object:
    Path(name).write_bytes(data)
    Path("base.txt").write_text("six\n")
    Path("own").mkdir()
    Path("own/setup.py").touch()
    return _resolved(replace(_MACHINE, files=(name,)))


def _project_folder(data: bytes) -> object:
    label, content = _labelled(data)
    name = label.rstrip("=") if label.rstrip("=") in seeds.FOLDER_FILES else "train.py"
    with tempfile.TemporaryDirectory(dir=".") as folder:
        Path(folder, "model.py").write_text("import tensorflow\n")
        Path(folder, name).write_bytes(content)
        return _resolved(replace(_MACHINE, files=(folder,)))


def _project_table(data: bytes) -> object:
    Path("pyproject.toml").write_bytes(data)
    found = metadata.stated(Path())
    needs = [each.name for each in found.needs(["x"])] if found else []
    return needs, metadata.declares_build_tools(Path()), redact(metadata.stated_name(Path()) or "")


def _package_metadata(data: bytes) -> object:
    """An archive as it is, or one file of it. Its requirements go to uv, and are not shown."""
    label, content = _labelled(data)
    is_archive = label not in seeds.PACKAGE_METADATA
    archive = io.BytesIO(data if is_archive else seeds.source_archive({label: content}))
    sdist.read_sdist(archive)
    needs = loose_metadata.needs_of(archive)
    return needs and [Requirement(each).name for each in needs.requires]


def _lock(data: bytes) -> None:
    """What is accepted must also be written and rendered."""
    Path("given").write_bytes(data)
    lock = given_lock(read_recipe(Path("given")))
    assert lock is not None
    assert lock_file.loads(lock_file.dumps(lock)).builds_same_as(lock)
    mirrors = Mirrors(channels={}, indexes=("https://example.org",))
    render_context(lock, "debian", mirrors, "Dockerfile")


def _pack(data: bytes) -> object:
    """A zip file as it is, or its table of contents, which a checksum would otherwise shield."""
    Path("given").write_bytes(data if data.startswith(b"PK") else seeds.pack_of(data))
    return len(pack.read(Path("given")).built)


def _settings(data: bytes) -> object:
    label, content = _labelled(data)
    Path("given").write_bytes(content)
    is_file = label in ("CONDARC", "PIP_CONFIG_FILE")
    name = label if label.isidentifier() and label.isascii() else "PIP_INDEX_URL"
    variables = {"HOME": os.getcwd(), name: "given" if is_file else _argument(content)}
    with mock.patch.dict(os.environ, variables, clear=True):
        pypi, conda = settings.read_pypi_settings(), settings.read_conda_settings()
    channel = conda.channel_url(CHANNEL)
    return pypi.index, pypi.extra_indexes, pypi.access.proxies, conda.access.proxies, channel


def _index_page(data: bytes) -> object:
    headers = {"Content-Type": "application/json" if data.startswith(b"{") else "text/html"}
    url = Url("https://example.org/simple/a/")
    page = Page(url=url, status_code=200, headers=headers, content=data)
    return [file.url.origin for file in index.read_page(page)]


def _log(data: bytes) -> object:
    return diagnose_log(io.BytesIO(data), load_matrix())


def _environment(data: bytes) -> object:
    label, content = _labelled(data)
    prefix = Prefix(Path("env").absolute(), LINUX_64)
    for name, text in seeds.ENVIRONMENT.items():
        (prefix / name).parent.mkdir(parents=True, exist_ok=True)
        (prefix / name).write_bytes(content if name == label else text.encode())
    assert replacement.recover(prefix.path, Progress())
    file_faults(prefix)
    state.read_record(prefix.path)
    inventory = take_inventory(prefix)
    commands = [redact(restore_command(each, prefix)) for each in inventory.distributions]
    facts = (inventory.was_moved, inventory.has_interpreter, len(records.stray_files(inventory)))
    changed = records.changed_files(inventory, {"a", "zlib"}, 0)
    return (
        commands,
        facts,
        len(changed),
        len(read_environment(inventory, load_matrix(), None).constraints),
    )


def _fat_binary(data: bytes) -> object:
    """A repair changes one byte of each module, or nothing at all."""
    for binary in fatbin.fat_binaries(data):
        assert all(binary.start < e.start <= e.end <= binary.end for e in binary.images)
    library, record = Path(seeds.REPAIR.file), Path("a-1.dist-info/RECORD")
    library.write_bytes(data)
    digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).decode().rstrip("=")
    record.parent.mkdir()
    record.write_text(f"{library},sha256={digest},{len(data)}\n")
    try:
        repairs.apply(asdict(seeds.REPAIR), ".")
    except repairs.RepairError as error:
        assert library.read_bytes() == data
        raise EnvforgeError("repair-failed", str(error)) from None
    changed = [new for old, new in zip(data, library.read_bytes(), strict=True) if old != new]
    assert changed in ([], [ord(" ")])
    return changed


def _cuda_folder(data: bytes) -> object:
    """It is also an old environment's folder, and HOME. `answer` is what its cuDNN says."""
    label, content = _labelled(data)
    needed = load_matrix().stacks["cuda11.2-cudnn8.1"].essential_libraries(LINUX_64)
    for name, text in (
        {f"lib64/{each}": f"{each}\0" for each in needed} | seeds.CUDA_FOLDER
    ).items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_bytes(content if name == label else text.encode())
    answer = content.decode(errors="replace") if label == "answer" else ""

    def run(command: list[object], **_: object) -> Finished:
        return Finished(0, answer if "libcudnn" in str(command[-1]) else "", "")

    with (
        mock.patch("provisioner.system.processes.run", run),
        mock.patch.object(cuda_search, "USUAL_PLACES", ()),
        mock.patch.dict(os.environ, {"HOME": os.getcwd(), "PATH": ""}, clear=True),
    ):
        named = old_cuda.named_folders(Prefix(Path().absolute(), LINUX_64))
        ours = [each for each in named if os.path.abspath(each).startswith(os.getcwd())]
        found = list(cuda_search.find_cudas(load_matrix(), ours))
        selection = replace(_MACHINE, versions={DEFAULT: "2.6"}, cuda_from=(".",))
        return len(found), _resolved(selection)


def _nvidia_smi(data: bytes) -> object:
    """The first line is CUDA_VISIBLE_DEVICES."""
    visible, output = _labelled(data)
    answer = Finished(0, output.decode(errors="replace"), "")
    with (
        mock.patch.object(nvidia_smi, "find_program", return_value="nvidia-smi"),
        mock.patch("provisioner.system.processes.run", return_value=answer),
        mock.patch("provisioner.host.nvml.query", return_value=None),
        mock.patch.dict(os.environ, CUDA_VISIBLE_DEVICES=visible),
    ):
        return len(detection.visible_gpus(detection.detect(load_matrix())))


def _probe_output(data: bytes) -> object:
    heard = transcript.read(data.decode(errors="replace").split("\n"), Progress())
    with mock.patch("shutil.which", return_value=None):
        reports = (heard.single_report(), launcher.judge(heard, 2))
    return [(each.verdict, [redact(check.detail) for check in each.checks]) for each in reports]


def _any_text(data: bytes) -> object:
    text = data.decode(errors="replace")
    with contextlib.suppress(ValueError):
        url = Url(text) / "a"
        _ = str(url), url.login, url.origin
    return redact(text), shorten(text)


PARSERS = {
    "options": Parser(_option, seeds.options),
    "project-table": Parser(_project_table, seeds.project_tables),
    "project-folder": Parser(_project_folder, seeds.project_folders),
    "package-metadata": Parser(_package_metadata, seeds.package_metadata),
    "lock": Parser(_lock, seeds.locks),
    "conda-lock": Parser(_lock, seeds.conda_locks),
    "conda-lock.yml": Parser(partial(_package_list, "conda-lock.yml"), seeds.conda_locks),
    "pack": Parser(_pack, seeds.packs),
    "settings": Parser(_settings, seeds.settings),
    "index-page": Parser(_index_page, seeds.index_pages),
    "log": Parser(_log, seeds.logs),
    "environment": Parser(_environment, seeds.environments),
    "fat-binary": Parser(_fat_binary, seeds.fat_binaries),
    "cuda-folder": Parser(_cuda_folder, seeds.cuda_folders),
    "nvidia-smi": Parser(_nvidia_smi, seeds.nvidia_smi_outputs),
    "probe-output": Parser(_probe_output, seeds.probe_outputs),
    "redaction": Parser(_any_text, seeds.urls),
    **{
        name: Parser(partial(_package_list, name), partial(seeds.package_lists, name))
        for name in seeds.PACKAGE_LISTS
    },
}
